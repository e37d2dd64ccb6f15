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

func compile(w *schedgen.World) (*scheduling.Scheduler, error) {
	s, errs := scheduling.New(w.Cluster())
	return s, errs.ToAggregate()
}

func newAuditor(w *schedgen.World) schedcheck.Auditor {
	return schedcheck.NewAuditor(schedcheck.New(w.Cluster()), w.Pending)
}

// solved is the engine's solution, and the checker's reading of it.
type solved struct {
	schedcheck.Plan
	solution *scheduling.Solution
}

func solve(ctx context.Context, w *schedgen.World) (p solved, err error) {
	s, err := compile(w)
	if err != nil {
		return p, err
	}
	if p.solution, err = s.Solve(ctx, w.Pending); err != nil {
		return p, err
	}
	if p.Plan, err = schedcheck.NewPlan(schedcheck.New(w.Cluster()), p.solution); err != nil {
		return p, err
	}
	for i, placement := range p.solution.Pods {
		if err := checkPlacement(w, w.Pending[i], placement); err != nil {
			return p, fmt.Errorf("pod %s: %w", w.Pending[i].Name, err)
		}
	}
	return p, nil
}

func checkPlacement(w *schedgen.World, pod *corev1.Pod, placement scheduling.Placement) error {
	switch {
	case len(placement.Invalid) > 0:
		return placement.Invalid.ToAggregate()
	case placement.Node != nil:
		return checkSteps(pod, &schedcheck.Node{Node: placement.Node.Object()}, placement.Steps)
	}
	rejections := placement.Rejections()
	if len(rejections) != len(w.Pools) {
		return fmt.Errorf("%d rejections for %d pools", len(rejections), len(w.Pools))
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

// A question is an Explain or ExplainNodes method.
type question func(*corev1.Pod) (scheduling.Explanation, field.ErrorList)

// checkExplanation holds an answer about a pod, which may be a template or
// admitted, to the checker. It takes the nodes that each place stands for, by
// the name of the pool or node, and returns the sorted names of the feasible places.
func checkExplanation(ask question, c *schedcheck.Cluster, pod *corev1.Pod, places map[string][]*schedcheck.Node) ([]string, error) {
	e, errs := ask(pod)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	if got := len(e.Feasible) + len(e.Rejected); got != len(places) {
		return nil, fmt.Errorf("%d verdicts for %d places", got, len(places))
	}
	pod = c.Admit(pod)
	judge := func(place string) (fits bool, broken []schedcheck.Rule) {
		for _, n := range places[place] {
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
		if fits, broken := judge(name); !fits {
			return nil, fmt.Errorf("%s is called feasible, against: %q", name, broken)
		}
		n := places[name][0]
		if schedcheck.SoftTaints(pod, n) < fewest {
			return nil, fmt.Errorf("%s is listed after a place with more soft taints", name)
		}
		if err := checkSteps(pod, n, fit.Steps); err != nil {
			return nil, err
		}
		fewest = schedcheck.SoftTaints(pod, n)
		names = append(names, name)
	}
	for _, r := range e.Rejected {
		name := cmp.Or(r.Node, r.Pool)
		fits, broken := judge(name)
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
func explainNodes(ask question, c *schedcheck.Cluster, pod *corev1.Pod) ([]string, error) {
	places := map[string][]*schedcheck.Node{}
	for _, n := range c.Nodes {
		places[n.Name] = []*schedcheck.Node{n}
	}
	return checkExplanation(ask, c, pod, places)
}

// freshNodes returns one more node of each instance type, by pool, under names that no rule mentions.
func freshNodes(c *schedcheck.Cluster, w *schedgen.World) map[string][]*schedcheck.Node {
	nodes := map[string][]*schedcheck.Node{}
	for _, p := range w.Pools {
		for i, t := range schedcheck.Types(c.Pool(p.Name)) {
			nodes[p.Name] = append(nodes[p.Name], c.NewNode(c.Pool(p.Name), t, fmt.Sprintf("%s-fresh-%d", p.Name, i)))
		}
	}
	return nodes
}
