package scheduling

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling/internal/binpack"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// Solution is the outcome of [Scheduler.Solve]. It refers to a pod by its index in the batch.
type Solution struct {
	// Pods has an entry for each pod of the batch.
	Pods []Placement
	// Nodes has every node, with pods or without: the existing ones, then the
	// empty ones that pools start with, then the new ones.
	Nodes []PlannedNode
	// NewNodes is the number of nodes added to each pool. A pool that did not grow is left out.
	NewNodes map[string]int
	// Cost is the sum of the prices of the new nodes. One without a price adds nothing.
	Cost float64
	// Order lists the placed pods. With all of Nodes and their daemons in
	// place, kube-scheduler accepts each pod on its node when they come in this
	// order. Spread and affinity can forbid another order.
	Order []int
}

// Placement is what became of one pod.
type Placement struct {
	// Node points into [Solution.Nodes]. It is nil for a pod that was not placed.
	Node *PlannedNode
	// Steps are what the pod gave up.
	Steps        []Step
	NotEvaluated []Caveat
	// Invalid is the result of [Validate]. An invalid pod is not placed.
	Invalid field.ErrorList

	unplaced *unplaced
}

// Rejections says why a valid pod was not placed: one entry for each pool, and
// then one for each existing node that is in none, as they are at the end of
// the batch. It is nil for any other pod. The list is built by each call.
func (p Placement) Rejections() []Rejection {
	if p.unplaced == nil {
		return nil
	}
	return p.unplaced.rejections()
}

// PlannedNode is a node of a [Solution].
type PlannedNode struct {
	// Name is <pool>-sim-<n> for a simulated node, and is its hostname too.
	Name string
	Pool string
	// InstanceType and Price are those of a simulated node of a pool that has
	// instance types. Object has the labels that tell types of one name apart.
	InstanceType string
	Price        float64
	// Existing is set for a node of [Cluster.Nodes], and New for one that has to
	// be added. One that a pool's MinNodes provides has neither.
	Existing, New bool
	// Pods are the pods of the batch that go here, in the order of placement.
	Pods []int
	// DaemonSets are those that room was set aside for.
	DaemonSets []*appsv1.DaemonSet

	template *filter.Template
}

// Object returns the node as a new Node object: a copy of an existing node, or
// what a node of the pool would register.
func (n *PlannedNode) Object() *corev1.Node { return nodeObject(n.template, n.Name) }

func nodeObject(t *filter.Template, name string) *corev1.Node {
	switch {
	case t == nil:
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	case !t.IsSimulated():
		return t.Object.DeepCopy()
	}
	labels := map[string]string{}
	maps.Copy(labels, t.Pool.Labels)
	maps.Copy(labels, t.InstanceType.Labels)
	labels[corev1.LabelHostname] = name
	return (&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.NodeSpec{Taints: t.Taints},
		Status:     corev1.NodeStatus{Capacity: t.InstanceType.Allocatable, Allocatable: t.InstanceType.Allocatable},
	}).DeepCopy()
}

// newSolution takes the number of the result's nodes that were there before the batch.
func newSolution(b *batch, result *binpack.Result, started int) *Solution {
	s := &Solution{Pods: make([]Placement, b.pods), NewNodes: map[string]int{}}
	end := &finalNodes{Snapshot: result.Snapshot, names: nodeNames(result.Snapshot)}
	planned := s.addNodes(result, end.names, started)

	caveats := make([][]Caveat, len(b.classes))
	for i, c := range b.classes {
		caveats[i] = newCaveats(c.Pod.Caveats)
	}
	steps := stepCache{}
	left := slices.Clone(b.members)
	for _, binding := range result.Bindings {
		to := planned[binding.Node]
		given := steps.get(b.classes[binding.Class].Pod.NodeRules, to.template, result.Unmet[binding.Unmet])
		for _, pod := range left[binding.Class][:binding.Count] {
			s.Pods[pod].Node = to
			if given != nil || caveats[binding.Class] != nil {
				s.Pods[pod].Steps, s.Pods[pod].NotEvaluated = given, caveats[binding.Class]
			}
			to.Pods, s.Order = append(to.Pods, int(pod)), append(s.Order, int(pod))
		}
		left[binding.Class] = left[binding.Class][binding.Count:]
	}
	for i, pods := range left {
		if len(pods) == 0 {
			continue
		}
		end.findExamples()
		why := &unplaced{end, b.classes[i].Pod, result.Constraints[i]}
		for _, pod := range pods {
			s.Pods[pod] = Placement{NotEvaluated: caveats[i], unplaced: why}
		}
	}
	for _, c := range b.invalid {
		for _, pod := range c.Members {
			s.Pods[pod].Invalid = c.Invalid
		}
	}
	return s
}

// addNodes returns the PlannedNode of each node of the result, with room for its pods.
func (s *Solution) addNodes(result *binpack.Result, names []string, started int) []*PlannedNode {
	pods, placed := make([]int, len(result.Nodes)), 0
	for _, binding := range result.Bindings {
		pods[binding.Node] += int(binding.Count)
		placed += int(binding.Count)
	}
	s.Nodes, s.Order = make([]PlannedNode, 0, len(result.Nodes)), make([]int, 0, placed)
	planned, indexes := make([]*PlannedNode, len(result.Nodes)), make([]int, placed)
	for i, n := range result.Nodes {
		if n.Removed {
			continue
		}
		t := n.Template
		p := PlannedNode{
			Name: names[i], Pool: t.PoolName(), Existing: !t.IsSimulated(), New: i >= started,
			DaemonSets: slices.Clip(t.DaemonSets), template: t,
		}
		p.Pods, indexes = indexes[:0:pods[i]], indexes[pods[i]:]
		if t.IsSimulated() {
			p.InstanceType, p.Price = t.InstanceType.Name, t.InstanceType.Price
		}
		if p.New {
			s.NewNodes[p.Pool]++
			s.Cost += p.Price
		}
		s.Nodes = append(s.Nodes, p)
		planned[i] = &s.Nodes[len(s.Nodes)-1]
	}
	return planned
}

func nodeNames(snapshot *filter.Snapshot) []string {
	names, serials := make([]string, len(snapshot.Nodes)), make([]int, len(snapshot.Pools))
	for i, n := range snapshot.Nodes {
		t := n.Template
		names[i] = t.NodeName()
		if t.IsSimulated() && !n.Removed {
			names[i] = snapshot.NextName(t.Pool, &serials[t.Pool.Index])
		}
	}
	return names
}
