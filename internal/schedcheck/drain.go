package schedcheck

import (
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/scheduling"
)

// The rules of a drain.
const (
	RuleBudget   Rule = "evicted within the budgets"
	RuleSteps    Rule = "steps of a drain"
	RuleBlockers Rule = "blockers accounted for"
)

// drain is the state of [Simulation.AuditDrain] between steps.
type drain struct {
	*Simulation
	nodes []string
	// toEvict are still on the drained nodes. toPlace are evicted, and their replacements are pending.
	toEvict, toPlace, notRecreated sets.Set[*corev1.Pod]
}

// AuditDrain carries out a drain's steps on the Simulation. It returns the first
// step that is not allowed, or else the first fault in the drain's blockers and NotRecreated.
func (s *Simulation) AuditDrain(nodes []string, result scheduling.Drain) *Violation {
	d := drain{s, nodes, sets.New[*corev1.Pod](), sets.New[*corev1.Pod](), sets.New[*corev1.Pod]()}
	for _, name := range nodes {
		n := s.Node(name)
		if n == nil {
			return violated(RuleNodes, "there is no node %s", name)
		}
		s.Cordon(n)
		for pod, current := range s.current {
			if slices.Contains(n.Running(), current) && !StaysOnNode(pod) {
				d.toEvict.Insert(pod)
			}
		}
	}
	for i, step := range result.Steps {
		n := s.Node(step.Node)
		if n == nil || (step.Pod == nil) != (step.Action == scheduling.DrainRemove) {
			return violated(RuleSteps, "step %d lacks its node or its pod", i)
		}
		if v := d.applyStep(step, n); v != nil {
			return v
		}
	}
	if !d.notRecreated.Equal(sets.New(result.NotRecreated...)) {
		return violated(RuleBlockers, "%d pods are not re-created, and others are listed", d.notRecreated.Len())
	}
	return d.checkEnd(result.Blockers)
}

func (d *drain) applyStep(step scheduling.DrainStep, n *Node) *Violation {
	pod, isDrained := step.Pod, slices.Contains(d.nodes, n.Name)
	switch {
	case step.Action == scheduling.DrainEvict && d.toEvict.Has(pod) && d.NodeOf(pod) == n:
		if code := d.Eviction(pod); code != http.StatusCreated {
			return violated(RuleBudget, "the eviction of %s gets %d", pod.Name, code)
		}
		d.toEvict.Delete(pod)
		if d.Delete(pod) {
			d.toPlace.Insert(pod)
		} else if metav1.GetControllerOf(pod) == nil && !isFinishedOrTerminating(pod) {
			d.notRecreated.Insert(pod)
		}
	case step.Action == scheduling.DrainPlace && d.toPlace.Has(pod) && !isDrained:
		if broken := d.Broken(d.Replacement(pod), n); len(broken) > 0 {
			return violated(broken[0], "%s may not go on %s", pod.Name, n.Name)
		}
		d.toPlace.Delete(pod)
		d.Bind(pod, n)
	case step.Action == scheduling.DrainRemove && isDrained && d.isEmpty(n):
		d.RemoveNode(n)
	default:
		return violated(RuleSteps, "%s on %s is out of turn", step.Action, n.Name)
	}
	return nil
}

func (d *drain) isEmpty(n *Node) bool {
	return !slices.ContainsFunc(d.toEvict.UnsortedList(), func(pod *corev1.Pod) bool { return d.NodeOf(pod) == n })
}

// checkEnd requires that nothing more can be done, and that the blockers are exactly the pods that are left.
func (d *drain) checkEnd(blockers []scheduling.Blocker) *Violation {
	for _, name := range d.nodes {
		if n := d.Node(name); n != nil && d.isEmpty(n) {
			return violated(RuleSteps, "%s is empty, and is not removed", name)
		}
	}
	for _, b := range blockers {
		switch {
		case b.Eviction != nil && d.toEvict.Has(b.Pod):
			if code := d.Eviction(b.Pod); code == http.StatusCreated || code != b.Eviction.Code {
				return violated(RuleBlockers, "the eviction of %s gets %d, not %d", b.Pod.Name, code, b.Eviction.Code)
			}
			d.toEvict.Delete(b.Pod)
		case b.Eviction == nil && d.toPlace.Has(b.Pod):
			for _, name := range d.Feasible(d.Replacement(b.Pod)) {
				if !slices.Contains(d.nodes, name) {
					return violated(RulePlaceAll, "%s is not placed, and could go on %s", b.Pod.Name, name)
				}
			}
			d.toPlace.Delete(b.Pod)
		default:
			return violated(RuleBlockers, "a blocker on %s is not one", b.Node)
		}
	}
	if left := d.toEvict.Len() + d.toPlace.Len(); left > 0 {
		return violated(RuleBlockers, "%d pods are left, and are not listed", left)
	}
	return nil
}
