package scheduling

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling"
)

// compile describes a world to the engine.
func compile(w *world) (*scheduling.Scheduler, error) {
	c := scheduling.Cluster{Namespaces: namespaceObjects(), PriorityClasses: priorityClasses()}
	c.RuntimeClasses = append(c.RuntimeClasses, sandbox())
	c.PersistentVolumes, c.PersistentVolumeClaims = storage()
	for _, p := range w.Pools {
		limits := map[string]int{}
		for driver, limit := range p.AttachLimits {
			limits[driver] = int(limit)
		}
		pool := scheduling.Pool{
			Name: p.Name, Labels: p.Labels, Taints: p.Taints, Allocatable: p.Allocatable,
			AttachLimits: limits, Priority: p.Priority, MinNodes: len(p.Nodes) + p.Spare,
		}
		if p.Growth != unlimited {
			pool.MaxNodes = new(pool.MinNodes + p.Growth)
		}
		c.Pools = append(c.Pools, pool)
		for _, e := range p.Nodes {
			n := p.existingNode(e)
			c.Nodes = append(c.Nodes, scheduling.Node{Object: n.Node, Pool: p.Name, Pods: n.pods, AttachLimits: limits})
		}
	}
	for _, pod := range w.Daemons {
		c.DaemonSets = append(c.DaemonSets, &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace},
			Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}},
		})
	}
	s, errs := scheduling.New(c)
	return s, errs.ToAggregate()
}

// solve returns the engine's solution as a plan, once its parts agree with each other.
func solve(ctx context.Context, w *world) (plan, error) {
	s, err := compile(w)
	if err != nil {
		return plan{}, err
	}
	solution, err := s.Solve(ctx, w.Pending)
	if err != nil {
		return plan{}, err
	}
	p := plan{objects: map[string]*corev1.Node{}}
	added := map[string]int{}
	for i := range solution.Nodes {
		n := &solution.Nodes[i]
		p.Nodes = append(p.Nodes, plannedNode{Name: n.Name, Pool: n.Pool, New: n.New})
		p.objects[n.Name] = n.Object()
		if n.New {
			added[n.Pool]++
		}
		want := slices.DeleteFunc(slices.Clone(solution.Order), func(pod int) bool { return solution.Pods[pod].Node != n })
		if !slices.Equal(n.Pods, want) {
			return p, fmt.Errorf("node %s lists pods %v, and the order has %v there", n.Name, n.Pods, want)
		}
	}
	if fmt.Sprint(added) != fmt.Sprint(solution.NewNodes) {
		return p, fmt.Errorf("NewNodes is %v, and the nodes add up to %v", solution.NewNodes, added)
	}
	for _, pod := range solution.Order {
		p.Bindings = append(p.Bindings, binding{Pod: pod, Node: solution.Pods[pod].Node.Name})
	}
	for i, placement := range solution.Pods {
		if err := checkPlacement(w, w.Pending[i], placement, slices.Contains(solution.Order, i)); err != nil {
			return p, fmt.Errorf("pod %s: %w", w.Pending[i].Name, err)
		}
	}
	return p, nil
}

func checkPlacement(w *world, pod *corev1.Pod, placement scheduling.Placement, ordered bool) error {
	switch {
	case len(placement.Invalid) > 0:
		return placement.Invalid.ToAggregate()
	case ordered != (placement.Node != nil):
		return fmt.Errorf("it is placed, and not in the order")
	case ordered:
		return checkSteps(pod, w.pool(placement.Node.Pool).newNode(""), placement.Steps)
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
func checkSteps(pod *corev1.Pod, n *node, steps []scheduling.Step) error {
	taints := slices.DeleteFunc(slices.Clone(steps), func(s scheduling.Step) bool { return s.Kind != scheduling.StepTolerateTaint })
	if len(taints) != softTaints(pod, n) || softTaints(scheduling.Relax(pod, steps), n) > 0 {
		return fmt.Errorf("steps %v do not answer the soft taints among %v", steps, n.Spec.Taints)
	}
	return nil
}

var rulesOfReason = map[scheduling.Reason][]rule{
	scheduling.ReasonUnschedulable:   {ruleCordon},
	scheduling.ReasonNodeSelector:    {ruleNodeAffinity},
	scheduling.ReasonNodeAffinity:    {ruleNodeAffinity},
	scheduling.ReasonTaint:           {ruleTaint},
	scheduling.ReasonResources:       {ruleResources, rulePodSlots},
	scheduling.ReasonVolumeLimit:     {ruleAttachLimit},
	scheduling.ReasonHostPort:        {ruleHostPort},
	scheduling.ReasonTopologySpread:  {ruleSpread},
	scheduling.ReasonPodAntiAffinity: {ruleAntiAffinity, ruleOthersAntiAffine},
	scheduling.ReasonPodAffinity:     {ruleAffinity},
}

// question is Scheduler.Explain or Scheduler.ExplainNodes.
type question func(*corev1.Pod) (scheduling.Explanation, field.ErrorList)

// site returns the node that an answer speaks of, and the cluster around it.
type site func(pool, node string) (cluster, *node)

// checkExplanation holds an answer about a pod, which may be a template or
// admitted, to the checker, and returns the sorted names of the feasible nodes.
func checkExplanation(ask question, pod *corev1.Pod, places int, at site) ([]string, error) {
	e, errs := ask(pod)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	if got := len(e.Feasible) + len(e.Rejected); got != places {
		return nil, fmt.Errorf("%d verdicts for %d places", got, places)
	}
	pod = admit(pod)
	var names []string
	fewest := 0
	for _, fit := range e.Feasible {
		c, n := at(fit.Pool, fit.Node)
		if broken := c.broken(pod, n); len(broken) > 0 {
			return nil, fmt.Errorf("%s is called feasible, against: %q", n.Name, broken)
		}
		if softTaints(pod, n) < fewest {
			return nil, fmt.Errorf("%s is listed after a place with more soft taints", n.Name)
		}
		if err := checkSteps(pod, n, fit.Steps); err != nil {
			return nil, err
		}
		fewest = softTaints(pod, n)
		names = append(names, n.Name)
	}
	for _, r := range e.Rejected {
		c, n := at(r.Pool, r.Node)
		broken := c.broken(pod, n)
		if !slices.ContainsFunc(broken, func(b rule) bool { return slices.Contains(rulesOfReason[r.Reason], b) }) {
			return nil, fmt.Errorf("%s is rejected with %s (%s), and the broken rules are: %q", n.Name, r.Reason, r.Message(), broken)
		}
		if !strings.Contains(r.Message(), r.Pool) {
			return nil, fmt.Errorf("message %q does not name %s", r.Message(), r.Pool)
		}
	}
	slices.Sort(names)
	return names, nil
}

// explainNodes asks which existing nodes can take the pod.
func explainNodes(s *scheduling.Scheduler, w *world, pod *corev1.Pod) ([]string, error) {
	c := w.existing()
	return checkExplanation(s.ExplainNodes, pod, len(c), func(_, name string) (cluster, *node) { return c, c.node(name) })
}

// explainPools asks which pools can take the pod on one more node.
func explainPools(s *scheduling.Scheduler, w *world, pod *corev1.Pod) ([]string, error) {
	return checkExplanation(s.Explain, pod, len(w.Pools), func(pool, _ string) (cluster, *node) {
		n := w.freshNode(w.pool(pool))
		return append(w.existing(), n), n
	})
}
