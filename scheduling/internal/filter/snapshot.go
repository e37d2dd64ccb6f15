package filter

import (
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A Snapshot is the nodes of a Cluster at one moment. It is not safe for concurrent edits.
// A Topology that was made from it follows no edit, unless it is told of it.
type Snapshot struct {
	*Cluster
	// Nodes begins with the existing nodes, in the order of their templates. A node keeps its place for good.
	Nodes []*Node

	// headroom is what is left of the limits of each pool in turn.
	headroom []int64
}

// A Node is an existing or a simulated node of a Snapshot.
type Node struct {
	Available
	Template *Template
	Index    int
	// BoundPods leaves out those of a batch, for which Available.Take sets room aside.
	BoundPods []*BoundPod
	// Cordoned may be set at any time.
	Cordoned bool
	// Removed is set by Snapshot.RemoveNode.
	Removed bool
}

// A Candidate is a node, or the node that a pool would add next.
type Candidate struct {
	Template *Template
	Node     int
	// New is set for a node that is not there yet, so that its daemons are not counted yet.
	New bool
}

// Candidate returns the node as a place for a pod.
func (n *Node) Candidate() Candidate { return Candidate{Template: n.Template, Node: n.Index} }

// Next returns the node that AddNode would add.
func (s *Snapshot) Next(t *Template) Candidate { return Candidate{t, len(s.Nodes), true} }

// Fits reports whether the node takes a pod that its template allows, rules between pods apart.
func (n *Node) Fits(p *Pod) bool {
	return n.Holds(p.Requests) && n.admits(p.NodeRules)
}

func (c *Cluster) newSnapshot() *Snapshot {
	s := &Snapshot{Cluster: c}
	for _, pool := range c.Pools {
		for _, limit := range pool.limits {
			s.headroom = append(s.headroom, limit.Value)
		}
	}
	for _, t := range c.Templates[len(c.Simulated):] {
		s.AddNode(t).Cordoned = t.Object.Spec.Unschedulable
	}
	for _, pool := range c.Pools {
		for s.Size(pool) < pool.MinNodes {
			t, nodes := s.typeOfEmptyNodes(pool, pool.MinNodes-s.Size(pool))
			if nodes == 0 {
				break
			}
			for range nodes {
				s.AddNode(t)
			}
		}
	}
	return s
}

// typeOfEmptyNodes returns the type of which the limits allow most nodes, up to a number, and how many those are.
// Among equals it takes the cheapest that holds its daemons, if any does.
func (s *Snapshot) typeOfEmptyNodes(pool *Pool, nodes int) (best *Template, most int) {
	for _, t := range pool.Templates {
		allowed := min(nodes, s.addable(t))
		if allowed > most || allowed == most && best != nil && best.isOvercommitted() && !t.isOvercommitted() {
			best, most = t, allowed
		}
	}
	return best, most
}

// addable returns the number of nodes of the instance type that the pool's limits leave room for.
func (s *Snapshot) addable(t *Template) int {
	nodes := int64(Unlimited)
	for i, usage := range t.Usage {
		if usage > 0 {
			nodes = min(nodes, max(s.headroom[t.Pool.offset+i], 0)/usage)
		}
	}
	return int(nodes)
}

// Clone returns a copy that can be edited by itself.
func (s *Snapshot) Clone() *Snapshot {
	clone := &Snapshot{
		Cluster: s.Cluster, Nodes: make([]*Node, len(s.Nodes)),
		headroom: slices.Clone(s.headroom),
	}
	width := len(s.dimensions) + 1
	nodes, other := make([]Node, len(s.Nodes)), make([]int64, len(s.Nodes)*width)
	for i, original := range s.Nodes {
		n := &nodes[i]
		*n = *original
		n.Other = other[i*width:][:0:width]
		n.copyFrom(&original.Available)
		clone.Nodes[i] = n
	}
	return clone
}

// AddNode adds a node of an instance type, whatever its pool's limits say.
func (s *Snapshot) AddNode(t *Template) *Node {
	n := &Node{Template: t, Index: len(s.Nodes), BoundPods: t.BoundPods}
	n.copyFrom(&t.Available)
	s.Nodes = append(s.Nodes, n)
	s.charge(t, 1)
	return n
}

// RemoveNode takes a node away with its pods.
func (s *Snapshot) RemoveNode(n *Node) {
	if !n.Removed {
		n.Removed = true
		s.charge(n.Template, -1)
	}
}

// CanRetype reports whether the pools' limits let a node have another instance type.
func (s *Snapshot) CanRetype(n *Node, t *Template) bool {
	s.charge(n.Template, -1)
	defer s.charge(n.Template, 1)
	return s.CanAdd(t)
}

// Retype gives a simulated node another instance type, with the same daemons and room for its pods.
func (s *Snapshot) Retype(n *Node, t *Template) {
	s.charge(n.Template, -1)
	s.charge(t, 1)
	n.resize(&n.Template.Allocatable, &t.Allocatable)
	n.Template = t
}

func (s *Snapshot) charge(t *Template, nodes int64) {
	for i, usage := range t.Usage {
		left := &s.headroom[t.Pool.offset+i]
		*left = min(max(*left-nodes*usage, -podspec.TooLarge), podspec.TooLarge)
	}
}

// Headroom returns what is left of a pool's limits, in the order of Template.Usage. It is the Snapshot's own.
func (s *Snapshot) Headroom(p *Pool) []int64 { return s.headroom[p.offset:][:len(p.limits)] }

// Size returns the number of a pool's nodes.
func (s *Snapshot) Size(p *Pool) int { return p.MaxNodes - int(s.headroom[p.offset]) }

// CanAdd reports whether the pool's limits leave room for a node of the instance type.
func (s *Snapshot) CanAdd(t *Template) bool { return s.exceededLimit(t) < 0 }

func (s *Snapshot) exceededLimit(t *Template) int {
	for i, usage := range t.Usage {
		if usage > max(s.headroom[t.Pool.offset+i], 0) {
			return i
		}
	}
	return -1
}

// DescribeLimit says which limit keeps a node of the instance type out, or returns "".
func (s *Snapshot) DescribeLimit(t *Template) string {
	i := s.exceededLimit(t)
	switch {
	case i < 0:
		return ""
	case i == 0:
		return "is at its maximum of " + count(t.Pool.MaxNodes, "node")
	}
	limit := t.Pool.limits[i]
	return "has " + podspec.FormatUnits(limit.Name, max(s.Headroom(t.Pool)[i], 0)) + " left of its limit of " +
		podspec.FormatUnits(limit.Name, limit.Value) + " " + string(limit.Name) +
		", where a node has " + podspec.FormatUnits(limit.Name, t.Usage[i])
}
