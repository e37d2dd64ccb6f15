package rollout

import (
	corev1 "k8s.io/api/core/v1"
)

// failuresPerRetry bounds the failed attempts to place pending pods in one step. The next step goes on with the
// others, and a budget's own pods are always retried before its drain counts as blocked.
const failuresPerRetry = 16

// pending is the part of a rehearsal that finds nodes for pods.
type pending struct {
	// groups has the pending pods by pod.representative, and retryOrder the order in which the groups are tried.
	groups     map[*corev1.Pod][]*pod
	retryOrder []*corev1.Pod
}

// outage is a moment at which none of an app's pods was ready.
type outage struct {
	// pool is nil if there was no such moment.
	pool *pool
	// noNode is set if no replacement had a node to go to.
	noNode bool
}

func (r *run) addPending(p *pod) {
	if r.groups == nil {
		r.groups = map[*corev1.Pod][]*pod{}
	}
	if _, listed := r.groups[p.representative]; !listed {
		r.retryOrder = append(r.retryOrder, p.representative)
	}
	r.groups[p.representative] = append(r.groups[p.representative], p)
}

func (r *run) podGone(p *pod, from *machines) {
	if !r.isReady[p.index] {
		return
	}
	r.isReady[p.index] = false
	r.ready[p.app.index]--
	if outage := &r.outages[p.app.index]; r.ready[p.app.index] == 0 && !outage.noNode {
		outage.pool = from.pool
	}
}

// recreate finds a node for the replacement of a pod, or leaves it pending.
func (r *run) recreate(p *pod) {
	if !p.isBare() && !p.local && !r.waitsForLowerOrdinal(p) && !r.place(p, false) {
		r.addPending(p)
	}
}

func (r *run) place(p *pod, grow bool) bool {
	nodes, attempts := r.newNodes[max(len(r.newNodes)-2*nodesTried, 0):], 0
	if r.anyNode {
		nodes = r.allNodes
	}
	if r.random != nil && len(nodes) > 0 {
		attempts = min(nodesTried, 2*len(nodes)-1)
	}
	choose := func(int) string { return nodes[r.random.IntN(len(nodes))] }
	if !placeOnAny(r.sim, p, attempts, choose) && (!grow || !r.autoscale(p)) {
		return false
	}
	if !p.becomesReady() {
		p.setReadiness(r.sim)
		return true
	}
	r.isReady[p.index] = true
	r.ready[p.app.index]++
	if len(r.notCreated[p.app]) > 0 {
		r.resumable = append(r.resumable, p.app)
	}
	for _, b := range p.budgets {
		if q := &r.queues[b.index]; !q.recovered && len(q.evictions) > 0 {
			q.recovered, r.recovered = true, append(r.recovered, b)
		}
	}
	return true
}

// placeGroup places pods that are alike until one finds no node, and reports whether any did.
func (r *run) placeGroup(representative *corev1.Pod, grow bool) bool {
	group, listed := r.groups[representative]
	before := len(group)
	for len(group) > 0 && r.place(group[0], grow) {
		group = group[1:]
	}
	if listed {
		r.groups[representative] = group
	}
	return len(group) < before
}

// retryPending tries the pending pods again, and reports whether any was placed.
func (r *run) retryPending(grow bool) (progress bool) {
	if len(r.retryOrder) <= failuresPerRetry {
		shuffle(r, r.retryOrder)
	}
	failures := 0
	for left := len(r.retryOrder); left > 0 && failures < failuresPerRetry; left-- {
		representative := r.retryOrder[0]
		r.retryOrder = r.retryOrder[1:]
		progress = r.placeGroup(representative, grow) || progress
		if len(r.groups[representative]) == 0 {
			delete(r.groups, representative)
		} else {
			r.retryOrder = append(r.retryOrder, representative)
			failures++
		}
	}
	return progress
}

func (r *run) retryPodsOf(b *budget) (progress bool) {
	for i, p := range b.pods {
		if i == 0 || p.representative != b.pods[i-1].representative {
			progress = r.placeGroup(p.representative, true) || progress
		}
	}
	return progress
}
