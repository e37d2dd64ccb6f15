package schedcheck

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/scheduling"
)

// Simulation is a Cluster that changes. A pod is identified by the pointer that the caller gave.
type Simulation struct {
	*Cluster
	// current has the admitted pod, or its replacement, for each that was given.
	current map[*corev1.Pod]*corev1.Pod
	pending []*corev1.Pod
}

// NewSimulation starts from the existing nodes of a valid cluster.
func NewSimulation(given scheduling.Cluster) *Simulation {
	s := &Simulation{Cluster: New(given), current: map[*corev1.Pod]*corev1.Pod{}}
	for i, n := range given.Nodes {
		for j, pod := range n.Pods {
			s.current[pod] = s.Nodes[i].Pods[j]
		}
	}
	return s
}

// NodeOf returns nil for a pod that is on no node.
func (s *Simulation) NodeOf(pod *corev1.Pod) *Node {
	return find(s.Nodes, func(n *Node) bool { return slices.Contains(n.Pods, s.current[pod]) })
}

// Replacement returns the admitted pod that would be placed for one that was given.
func (s *Simulation) Replacement(pod *corev1.Pod) *corev1.Pod {
	fresh := s.Admit(pod)
	fresh.DeletionTimestamp, fresh.Status = nil, corev1.PodStatus{Phase: corev1.PodPending}
	if slices.ContainsFunc(s.given.Nodes, func(n scheduling.Node) bool { return slices.Contains(n.Pods, pod) }) {
		fresh.Spec.NodeName = ""
	}
	return fresh
}

// Delete takes a pod away, and reports whether a controller replaces it.
func (s *Simulation) Delete(pod *corev1.Pod) bool {
	old := s.current[pod]
	s.remove(pod)
	owner := metav1.GetControllerOf(pod)
	if old == nil || owner == nil || StaysOnNode(pod) || isFinishedOrTerminating(pod) && owner.Kind != "StatefulSet" {
		return false
	}
	s.current[pod] = s.Replacement(pod)
	s.pending = append(s.pending, s.current[pod])
	return true
}

func (s *Simulation) remove(pod *corev1.Pod) {
	isCurrent := func(other *corev1.Pod) bool { return other == s.current[pod] }
	s.pending = slices.DeleteFunc(s.pending, isCurrent)
	for _, n := range s.Nodes {
		n.Pods = slices.DeleteFunc(n.Pods, isCurrent)
	}
	delete(s.current, pod)
}

// Bind puts a pod's replacement on a node, whether or not it fits.
func (s *Simulation) Bind(pod *corev1.Pod, n *Node) {
	s.remove(pod)
	fresh := s.Replacement(pod)
	fresh.Status.Phase = corev1.PodRunning
	if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
		fresh.Status.Conditions = pod.Status.Conditions
	}
	s.current[pod], n.Pods = fresh, append(n.Pods, fresh)
}

// Taint adds a taint, unless the node has one of that key and effect.
func (s *Simulation) Taint(n *Node, taint corev1.Taint) {
	n.Node = n.DeepCopy()
	if !slices.ContainsFunc(n.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }) {
		n.Spec.Taints = append(n.Spec.Taints, taint)
	}
}

// Cordon also adds the taint.
func (s *Simulation) Cordon(n *Node) {
	s.Taint(n, cordonTaint)
	n.Spec.Unschedulable = true
}

// RemoveNode deletes a node and its pods.
func (s *Simulation) RemoveNode(n *Node) {
	for pod, current := range maps.Clone(s.current) {
		if slices.Contains(n.Pods, current) {
			if s.Delete(pod) && isFinished(current) {
				s.remove(pod)
			}
		}
	}
	s.Nodes = slices.DeleteFunc(s.Nodes, func(other *Node) bool { return other == n })
}

// StaysOnNode reports whether a drain leaves the pod alone: a DaemonSet's, or a static one.
func StaysOnNode(pod *corev1.Pod) bool {
	_, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return isMirror || owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

func isFinishedOrTerminating(pod *corev1.Pod) bool {
	return isFinished(pod) || pod.DeletionTimestamp != nil
}
