package simulation

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// Nodes returns those that are not removed, in the order in which they came.
func (s *Simulation) Nodes() []*filter.Node {
	return slices.DeleteFunc(slices.Clone(s.live.Nodes), func(n *filter.Node) bool { return n.Removed })
}

// Name returns that of a node.
func (s *Simulation) Name(n *filter.Node) string { return s.names.list[n.Index] }

// Node returns a node as it is now. The result is out of date after the next change to it.
func (s *Simulation) Node(name string) (*filter.Node, error) {
	i, ok := s.names.simulated[name]
	if !ok {
		i, ok = s.live.ExistingNode(name)
	}
	if !ok || s.live.Nodes[i].Removed {
		return nil, fmt.Errorf("there is no node %q", name)
	}
	return s.live.Nodes[i], nil
}

// AddNode adds a node, whatever its pool's limits say.
func (s *Simulation) AddNode(t *filter.Template) *filter.Node {
	n := s.live.Reserve(t)
	s.names.add(n)
	s.setNode(n)
	return n
}

// Taint refuses another value for a key and effect that the node has.
func (s *Simulation) Taint(n *filter.Node, taint corev1.Taint) error {
	i := slices.IndexFunc(n.Template.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
	if i < 0 {
		s.setNode(n.WithTaint(taint))
	} else if other := n.Template.Taints[i]; other.Value != taint.Value {
		return fmt.Errorf("node %q already has the taint %s", s.Name(n), other.ToString())
	}
	return nil
}

// Cordon also adds the taint that the node lifecycle controller would.
func (s *Simulation) Cordon(n *filter.Node) {
	cordoned := *n
	cordoned.Cordoned = true
	s.setNode(&cordoned)
	// A taint of that key and effect does the same, whatever its value.
	_ = s.Taint(&cordoned, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

// RemoveNode deletes a node with its pods, and returns those whose replacements are pending.
func (s *Simulation) RemoveNode(n *filter.Node) (recreated []*corev1.Pod) {
	s.setNode(n.AsRemoved())
	for _, pod := range n.BoundPods {
		if pod.Object != nil && s.Delete(s.registry.podOf(pod)) {
			recreated = append(recreated, pod.Object)
		}
	}
	for _, object := range n.Template.Finished {
		if p := s.Pod(object); s.NodeOf(p) == nil {
			s.Remove(p)
		}
	}
	return recreated
}
