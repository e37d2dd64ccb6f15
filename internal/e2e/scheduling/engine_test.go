package scheduling

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/schedcheck"
	"github.com/nodekit/nodekit/internal/schedgen"
	"github.com/nodekit/nodekit/scheduling"
)

func compile(sc *schedgen.Scenario) (*scheduling.Scheduler, error) {
	s, errs := scheduling.New(sc.Cluster())
	return s, errs.ToAggregate()
}

func newAuditor(sc *schedgen.Scenario) schedcheck.Auditor {
	return schedcheck.NewAuditor(schedcheck.New(sc.Cluster()), sc.Pending)
}

// solved is the engine's solution, and the same as the checker's Plan.
type solved struct {
	schedcheck.Plan
	solution *scheduling.Solution
}

func solve(ctx context.Context, sc *schedgen.Scenario) (p solved, err error) {
	s, err := compile(sc)
	if err != nil {
		return p, err
	}
	if p.solution, err = s.Solve(ctx, sc.Pending); err != nil {
		return p, err
	}
	if p.Plan, err = schedcheck.NewPlan(schedcheck.New(sc.Cluster()), p.solution); err != nil {
		return p, err
	}
	for i, placement := range p.solution.Pods {
		if err := checkPlacement(sc, sc.Pending[i], placement); err != nil {
			return p, fmt.Errorf("pod %s: %w", sc.Pending[i].Name, err)
		}
	}
	return p, nil
}

func checkPlacement(sc *schedgen.Scenario, pod *corev1.Pod, placement scheduling.Placement) error {
	switch {
	case len(placement.Invalid) > 0:
		return placement.Invalid.ToAggregate()
	case placement.Node != nil:
		return checkSteps(pod, &schedcheck.Node{Node: placement.Node.Object()}, placement.Steps)
	}
	rejections := placement.Rejections()
	if len(rejections) != len(sc.Pools) {
		return fmt.Errorf("%d rejections for %d pools", len(rejections), len(sc.Pools))
	}
	for _, r := range rejections {
		if r.Reason == "" || !strings.Contains(r.Message(), r.Pool) {
			return fmt.Errorf("pool %s is rejected for reason %q with %q", r.Pool, r.Reason, r.Message())
		}
	}
	return nil
}

// checkSteps requires a step for each untolerated soft taint, and no more.
func checkSteps(pod *corev1.Pod, n *schedcheck.Node, steps []scheduling.Step) error {
	taints := slices.DeleteFunc(slices.Clone(steps), func(s scheduling.Step) bool { return s.Kind != scheduling.StepTolerateTaint })
	if len(taints) != schedcheck.SoftTaints(pod, n) || schedcheck.SoftTaints(scheduling.Relax(pod, steps), n) > 0 {
		return fmt.Errorf("steps %v do not answer the soft taints among %v", steps, n.Spec.Taints)
	}
	return nil
}

// An explainFunc is an Explain or ExplainNodes method.
type explainFunc func(*corev1.Pod) (scheduling.Explanation, field.ErrorList)

// checkExplanation compares the engine's answer about a pod, admitted or not, with the checker's.
// The candidates are the pools or nodes by name, each with the nodes that stand for it.
// It returns the sorted names of the feasible ones.
func checkExplanation(ask explainFunc, c *schedcheck.Cluster, pod *corev1.Pod, candidates map[string][]*schedcheck.Node) ([]string, error) {
	e, errs := ask(pod)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	if got := len(e.Feasible) + len(e.Rejected); got != len(candidates) {
		return nil, fmt.Errorf("%d verdicts for %d candidates", got, len(candidates))
	}
	pod = c.Admit(pod)
	evaluate := func(candidate string) (fits bool, broken []schedcheck.Rule) {
		for _, n := range candidates[candidate] {
			around := c
			if c.Node(n.Name) == nil {
				around = c.With(n)
			}
			rules := around.Broken(pod, n)
			fits, broken = fits || len(rules) == 0, append(broken, rules...)
		}
		return fits, broken
	}
	var names []string
	fewest := 0
	for _, fit := range e.Feasible {
		name := cmp.Or(fit.Node, fit.Pool)
		if fits, broken := evaluate(name); !fits {
			return nil, fmt.Errorf("%s is called feasible, against: %q", name, broken)
		}
		n := candidates[name][0]
		if schedcheck.SoftTaints(pod, n) < fewest {
			return nil, fmt.Errorf("%s is listed after a candidate with more soft taints", name)
		}
		if err := checkSteps(pod, n, fit.Steps); err != nil {
			return nil, err
		}
		fewest = schedcheck.SoftTaints(pod, n)
		names = append(names, name)
	}
	for _, r := range e.Rejected {
		name := cmp.Or(r.Node, r.Pool)
		fits, broken := evaluate(name)
		if fits || !slices.ContainsFunc(broken, func(b schedcheck.Rule) bool { return b.Explains(r.Reason) }) {
			return nil, fmt.Errorf("%s is rejected with %s (%s), and the broken rules are: %q", name, r.Reason, r.Message(), broken)
		}
		if !strings.Contains(r.Message(), name) {
			return nil, fmt.Errorf("message %q does not name %s", r.Message(), name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// explainNodes asks which of the cluster's nodes can take the pod.
func explainNodes(ask explainFunc, c *schedcheck.Cluster, pod *corev1.Pod) ([]string, error) {
	candidates := map[string][]*schedcheck.Node{}
	for _, n := range c.Nodes {
		candidates[n.Name] = []*schedcheck.Node{n}
	}
	return checkExplanation(ask, c, pod, candidates)
}

// freshNodes returns one more node of each instance type, by pool, under names that no rule mentions.
func freshNodes(c *schedcheck.Cluster, sc *schedgen.Scenario) map[string][]*schedcheck.Node {
	nodes := map[string][]*schedcheck.Node{}
	for _, p := range sc.Pools {
		for i, t := range schedcheck.Types(c.Pool(p.Name)) {
			nodes[p.Name] = append(nodes[p.Name], c.NewNode(c.Pool(p.Name), t, fmt.Sprintf("%s-fresh-%d", p.Name, i)))
		}
	}
	return nodes
}
