package rollout

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling"
)

// stall is a drain that stopped in a rehearsal, since a budget was used up by pods that did not come back.
type stall struct {
	budget *budget
	pools  []*pool
	// missing is a pod of the budget that was not ready, or nil if none was.
	missing *pod
	hasNode bool
	// rejection is why it had no node. Its reason is empty if it was not looking for one.
	rejection scheduling.Rejection
	message   string
	// cordonCounts is set if a spread kept it off a node, and counted the cordoned one.
	cordonCounts bool
}

func (s *stall) addPool(p *pool) {
	if !slices.Contains(s.pools, p) {
		s.pools = append(s.pools, p)
	}
}

func (r *run) newStall(b *budget) *stall {
	s := &stall{budget: b}
	for _, p := range b.pods {
		if r.notCreated[p.app][p] {
			p = r.firstNotReady(p.app)
		}
		// Prefer a pod without a node: it explains the stall better than one that is not ready.
		if !r.isReady[p.index] && (s.missing == nil || s.hasNode) {
			s.missing, s.hasNode = p, r.sim.NodeOf(p.object) != ""
		}
	}
	p := s.missing
	if p == nil || p.isBare() || p.local || s.hasNode {
		return s
	}
	explanation, _ := r.sim.ExplainNodes(p.object)
	for _, rejection := range explanation.Rejected {
		if reasonRank(rejection.Reason) >= reasonRank(s.rejection.Reason) {
			s.rejection = rejection
		}
	}
	s.cordonCounts = s.rejection.Reason == scheduling.ReasonTopologySpread &&
		slices.ContainsFunc(p.object.Spec.TopologySpreadConstraints, ignoresTaints)
	if s.rejection.Reason != "" {
		s.message = s.rejection.Message() // while the node is as it was
	}
	return s
}

func ignoresTaints(c corev1.TopologySpreadConstraint) bool {
	honors := c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
	return c.WhenUnsatisfiable == corev1.DoNotSchedule && !honors
}

// reasonRank ranks the reasons by how close the node came to taking the pod.
func reasonRank(reason scheduling.Reason) int {
	return slices.Index([]scheduling.Reason{
		"", scheduling.ReasonNodeSelector, scheduling.ReasonNodeAffinity, scheduling.ReasonTaint, scheduling.ReasonUnschedulable,
		scheduling.ReasonVolumeTopology, scheduling.ReasonResources, scheduling.ReasonVolumeLimit, scheduling.ReasonHostPort,
		scheduling.ReasonPodAffinity, scheduling.ReasonPodAntiAffinity, scheduling.ReasonTopologySpread,
	}, reason)
}

func (a *analysis) reportStalls(ctx context.Context, stalls []*stall) {
	for _, s := range stalls {
		if s == nil || ctx.Err() != nil {
			continue
		}
		b := s.budget
		_, text := budgetLimit(b.Object)
		at, cause, fix := a.locateLimit(b.Object), "", ""
		switch p := s.missing; {
		case p == nil:
			cause, fix = text+" leaves the budget no pod to spare", "set "+b.looserLimit()+" in place of "+text
		case p.isBare():
			cause, fix = "nothing creates "+p.name()+" again", "give the pod a controller, or take it out of the budget"
		case p.local:
			cause, fix = p.name()+" cannot run without its local volume", "move the data, and delete the pod's claim after each drain"
		case s.hasNode:
			cause, fix = p.name()+" is not ready", "make the pod ready"
		default:
			cause, fix = "the replacement of "+p.name()+" finds no node"+s.detail(), a.fixForNoNode(s)
			if s.cordonCounts {
				at = p.workload.Location(p.workload.Field("spec.topologySpreadConstraints"))
			}
		}
		if s.missing != nil {
			cause += fmt.Sprintf(", and %s (%s) allows no further eviction", b.name(), text)
		}
		var certainIn *pool
		consequence := "the drain may never end"
		if a.cannotBeMet(b) {
			certainIn, consequence = s.pools[0], "the drain never ends"
		}
		for _, p := range b.pods {
			p.app.reported = true
		}
		a.reportBlocked(s.pools, certainIn, at, cause, consequence, fix)
	}
}

func (s *stall) detail() string {
	switch {
	case s.cordonCounts:
		return " (the cordoned node still counts in its spread)"
	case reasonRank(s.rejection.Reason) <= reasonRank(scheduling.ReasonUnschedulable):
		return ""
	}
	return " (" + s.message + ")"
}

func (a *analysis) fixForNoNode(s *stall) string {
	p, from := s.missing, s.pools[0]
	surge, _ := from.limits()
	fitsAfter := a.after.poolsFor(p.representative)
	switch {
	case !a.after.fits(p.representative):
		return "keep a pool that the pod can run on"
	case from.isReplaced() && surge == 0 && from.settings.SurgeFix != "" && slices.Contains(fitsAfter, from):
		if s.cordonCounts {
			return "set nodeTaintsPolicy: Honor in the constraint, and give the pool a surge if it has no other node with room"
		}
		return from.settings.SurgeFix
	case s.cordonCounts:
		return "set nodeTaintsPolicy: Honor in the constraint"
	case s.rejection.Reason == scheduling.ReasonTopologySpread:
		return "set whenUnsatisfiable: ScheduleAnyway in the pod's spread constraint"
	case s.rejection.Reason == scheduling.ReasonPodAntiAffinity, s.rejection.Reason == scheduling.ReasonPodAffinity:
		return "add a node where the pod's affinity allows it, or make that rule a preferred one"
	}
	return "add nodes that the pod fits, or let the autoscaler add them"
}
