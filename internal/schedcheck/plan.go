package schedcheck

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling"
)

// Plan is a solved batch: every node, and the bindings in the order they are made.
type Plan struct {
	Nodes    []PlannedNode
	Bindings []Binding
	Cost     float64
}

// PlannedNode is a node of a [Plan].
type PlannedNode struct {
	Name, Pool    string
	Existing, New bool
	// Type is the index of a simulated node's type in [Types].
	Type  int
	Price float64
}

// Binding puts a pod of the batch on a node.
type Binding struct {
	Pod  int
	Node string
}

// NewPlan converts a solution. It returns an error if the solution's fields contradict each other.
func NewPlan(c *Cluster, solution *scheduling.Solution) (Plan, error) {
	p := Plan{Cost: solution.Cost}
	for _, pod := range solution.Order {
		if pod < 0 || pod >= len(solution.Pods) || solution.Pods[pod].Node == nil {
			return p, fmt.Errorf("pod %d is in the order, and has no node", pod)
		}
		p.Bindings = append(p.Bindings, Binding{Pod: pod, Node: solution.Pods[pod].Node.Name})
	}
	for i, placement := range solution.Pods {
		if placement.Node != nil && p.BindingIndex(i) < 0 {
			return p, fmt.Errorf("pod %d is placed, and not in the order", i)
		}
	}
	added := map[string]int{}
	for i := range solution.Nodes {
		n := &solution.Nodes[i]
		planned := PlannedNode{Name: n.Name, Pool: n.Pool, Existing: n.Existing, New: n.New, Price: n.Price}
		if !n.Existing {
			if planned.Type = typeOf(c.Pool(n.Pool), n); planned.Type < 0 {
				return p, fmt.Errorf("node %s is of no instance type of pool %q", n.Name, n.Pool)
			}
		}
		p.Nodes = append(p.Nodes, planned)
		if n.New {
			added[n.Pool]++
		}
		want := slices.DeleteFunc(slices.Clone(solution.Order), func(pod int) bool { return solution.Pods[pod].Node != n })
		if !slices.Equal(n.Pods, want) {
			return p, fmt.Errorf("node %s lists pods %v, and the order has %v there", n.Name, n.Pods, want)
		}
	}
	if !maps.Equal(added, solution.NewNodes) {
		return p, fmt.Errorf("NewNodes is %v, and the nodes add up to %v", solution.NewNodes, added)
	}
	return p, nil
}

// typeOf returns the index of the node's instance type, or -1. Types of one name differ by their labels.
// A PlannedNode that the engine did not make has no labels, and gets the first type of its name.
func typeOf(pool *scheduling.Pool, n *scheduling.PlannedNode) int {
	if pool == nil {
		return -1
	}
	labels := n.Object().Labels
	return slices.IndexFunc(Types(pool), func(t scheduling.InstanceType) bool {
		return t.Name == n.InstanceType && (labels == nil || maps.Equal(labels, NodeObject(pool, t, n.Name).Labels))
	})
}

// Count returns the number of a pool's nodes that are new, or that are not.
func (p Plan) Count(pool string, isNew bool) int {
	count := 0
	for _, n := range p.Nodes {
		if n.Pool == pool && n.New == isNew {
			count++
		}
	}
	return count
}

// BindingIndex returns the position of a pod among the bindings, or -1.
func (p Plan) BindingIndex(pod int) int {
	return slices.IndexFunc(p.Bindings, func(b Binding) bool { return b.Pod == pod })
}

// Auditor checks the plans for one batch of valid pods.
type Auditor struct {
	start *Cluster
	// Admitted are the pods of the batch.
	Admitted []*corev1.Pod
}

// NewAuditor takes the cluster as it is before the batch.
func NewAuditor(c *Cluster, pods []*corev1.Pod) Auditor {
	a := Auditor{start: c}
	for _, template := range pods {
		a.Admitted = append(a.Admitted, c.Admit(template))
	}
	return a
}
