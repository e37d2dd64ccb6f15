package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/workload"
)

// cannotBeMet reports whether a budget blocks the rollout for every placement and order, because the
// remaining nodes lack capacity.
//
// If the rollout ends, one of the budget's ready pods is the last to be evicted. As many as the
// budget needs are then ready, on nodes that stay. So it cannot end if those nodes could not
// hold so many, even with nothing else on them and with the autoscaler at its maximum.
func (a *analysis) cannotBeMet(b *budget) bool {
	if b.isManaged() || b.mayGainReplicas() || b.hasOtherPods || b.ExpectedPods > len(b.pods) {
		return false
	}
	// Replacements may land on any old node on their way, so these are all the pools whose drain may be the last.
	drained := sets.New[*pool]()
	mustGo, ready := false, 0
	for _, p := range distinctPods(b.pods) {
		if a.mayEscapeBudget(p) {
			return false
		}
		evicting := a.drainsOf(p, nodepool.Evict)
		for _, of := range a.oldPoolsFor(p) {
			if of.losesNodes() {
				drained.Insert(of)
			}
		}
		mustGo = mustGo || p.startsReady() && loseAllNodes(evicting) && a.isConfinedTo(p, evicting)
	}
	for _, p := range b.pods {
		if p.startsReady() {
			ready++
		}
	}
	capacity := 0
	for _, pods := range byWorkload(b.pods) {
		capacity += a.capacityFor(pods, b.DesiredHealthy-capacity, drained)
		if capacity >= b.DesiredHealthy {
			return false
		}
	}
	return mustGo || ready > capacity
}

// mayEscapeBudget reports whether a pod may leave a node without an eviction, or count as ready
// on a node that would not take it at the end.
func (a *analysis) mayEscapeBudget(p *pod) bool {
	if p.finishes() || p.toleratesCordon() || a.mayRunElsewhere(p) {
		return true
	}
	for _, of := range a.oldPoolsFor(p) {
		switch {
		case of.changesInPlace():
			return true
		case !of.losesNodes():
		case of.settings == nil, of.settings.DrainTimeout > 0, a.drainRule(of, p).Behavior != nodepool.Evict:
			return true
		}
	}
	return false
}

func byWorkload(pods []*pod) (groups [][]*pod) {
	var last *workload.Workload
	for _, p := range pods {
		if p.workload != last {
			last, groups = p.workload, append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], p)
	}
	return groups
}

// capacityFor returns an upper bound, up to enough, on how many pods of one workload the nodes that stay can hold.
func (a *analysis) capacityFor(pods []*pod, enough int, drained sets.Set[*pool]) int {
	staying, moving := 0, 0
	for _, p := range pods {
		switch of := a.start.poolOf[p.node]; {
		case p.bound && (of == nil || !of.losesAllNodes()):
			staying++
		case p.lost, p.isBare() && p.bound:
		case p.representative == p.workload.Pod || a.after.fits(p.representative): // its own volumes may be out of reach
			moving++
		}
	}
	template := withoutOrderRules(pods[0].workload.Pod)
	// The last node to be drained still exists, so without a surge the pool has one new node fewer.
	limits := map[*pool]int{}
	for _, p := range a.after.poolsFor(template) {
		// The engine adds the cheapest node for each pod, and larger ones may hold more within the same limits.
		if launch := p.After.Node.Launch; launch != nil && len(launch.Limits) > 0 {
			return enough
		}
		limits[p] = max(p.target(), p.After.Max)
		if p.isReplaced() && drained.Len() == 1 && drained.Has(p) {
			surge, _ := p.limitsAt(limits[p])
			limits[p] -= max(1-surge, 0)
		}
	}
	sim := a.after.Simulate()
	placed := 0
	for ; placed < moving && staying+placed < enough; placed++ {
		replica := *template
		if _, err := sim.Place(&replica); err == nil {
			continue
		}
		var growing []string
		for _, p := range a.after.poolsFor(template) {
			if limits[p] > 0 {
				growing = append(growing, p.name)
			}
		}
		if len(growing) == 0 {
			break
		}
		fit, err := sim.Grow(&replica, growing...)
		if err != nil {
			break
		}
		limits[a.byName[fit.Pool]]--
	}
	return staying + placed
}

// oldPoolsFor returns the pools on whose old nodes a pod, or its replacement, may be. Some may come twice.
func (a *analysis) oldPoolsFor(p *pod) []*pool {
	return slices.Concat(a.poolsOf(p), a.before.poolsFor(p.representative))
}

// withoutOrderRules returns a pod without the rules that make its placement depend on the order of earlier pods.
// Without them, no order can fit more replicas than the engine's does.
func withoutOrderRules(object *corev1.Pod) *corev1.Pod {
	object = object.DeepCopy()
	object.Spec.NodeName, object.Spec.TopologySpreadConstraints = "", nil
	if object.Spec.Affinity != nil {
		object.Spec.Affinity.PodAffinity = nil
	}
	return object
}
