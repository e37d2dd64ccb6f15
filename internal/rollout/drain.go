package rollout

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/internal/nodepool"
)

// drains is the part of a rehearsal that empties nodes. A pod whose eviction a budget refuses waits in that budget's
// queue, and is retried only once the budget has gained a ready pod.
type drains struct {
	draining map[string]*drain
	// uncordoned are those that have yet to begin.
	uncordoned []*drain
	// due are the pods to evict in the next round. unevictable are those that no retry can evict.
	due, unevictable []eviction
	// queues are by the budget's index. waiting has the budgets that have had a queue, and recovered those that have
	// gained a ready pod since their last try.
	queues             []evictionQueue
	waiting, recovered []*budget
	drained            []*drain
}

type drain struct {
	node string
	pool *machines
	// later are the pods of the batches to come, and left counts those of this one.
	later []eviction
	left  int
}

type eviction struct {
	pod   *pod
	from  *drain
	order int
	// waitedFor is set for a pod that the drain does not evict.
	waitedFor bool
}

type evictionQueue struct {
	evictions         []eviction
	listed, recovered bool
	// ignored is set once the budget has stopped a drain. It is ignored from then on, to find the other blockers.
	ignored bool
}

func (r *run) deleteMachine(m *machines, node string) {
	d := &drain{node: node, pool: m}
	m.draining++
	r.draining[node], r.uncordoned = d, append(r.uncordoned, d)
}

// cordon begins the drains of the machines that are being deleted.
func (r *run) cordon() {
	count := len(r.uncordoned)
	if r.slowCordon {
		count = min(count, 1)
	}
	for _, d := range r.uncordoned[:count] {
		r.beginDrain(d)
	}
	r.uncordoned = r.uncordoned[count:]
}

func (r *run) beginDrain(d *drain) {
	r.recordError(r.sim.Cordon(d.node))
	for _, object := range r.sim.Pods(d.node) {
		p := r.byObject[object]
		if p == nil { // a DaemonSet's, or a static one
			continue
		}
		if rule := r.drainRule(d.pool.pool, p); rule.Behavior != nodepool.Skip {
			d.later = append(d.later, eviction{p, d, rule.Order, rule.Behavior == nodepool.Wait})
		}
	}
	slices.SortStableFunc(d.later, func(a, b eviction) int { return cmp.Compare(a.order, b.order) })
	r.nextBatch(d)
}

func (r *run) nextBatch(d *drain) {
	if len(d.later) == 0 {
		r.drained = append(r.drained, d)
		return
	}
	for d.left < len(d.later) && d.later[d.left].order == d.later[0].order {
		d.left++
	}
	r.due, d.later = append(r.due, d.later[:d.left]...), d.later[d.left:]
}

// evict evicts all that the budgets allow at one moment, and then places the replacements.
func (r *run) evict() (progress bool) {
	due, recovered := r.due, r.recovered
	r.due, r.recovered = nil, nil
	var gone []eviction
	for _, b := range recovered {
		q := &r.queues[b.index]
		q.recovered = false
		for len(q.evictions) > 0 && r.sim.Evict(q.evictions[0].pod.object).Allowed() {
			gone, q.evictions = append(gone, q.evictions[0]), q.evictions[1:]
		}
	}
	shuffle(r, due)
	for _, e := range due {
		switch {
		case !e.waitedFor && e.pod.failsToStart(): // no budget protects a pending pod
			r.sim.Delete(e.pod.object)
			gone = append(gone, e)
		case !e.waitedFor && r.sim.Evict(e.pod.object).Allowed():
			gone = append(gone, e)
		case e.waitedFor || e.pod.refused || len(e.pod.budgets) != 1 || r.queues[e.pod.budgets[0].index].ignored:
			r.unevictable = append(r.unevictable, e)
		default:
			r.enqueue(e)
		}
	}
	r.evicted(gone)
	return len(gone) > 0
}

func (r *run) enqueue(e eviction) {
	b := e.pod.budgets[0]
	q := &r.queues[b.index]
	if e.pod.isUnready() { // a budget lets it go no later than a ready one
		q.evictions = slices.Insert(q.evictions, 0, e)
	} else {
		q.evictions = append(q.evictions, e)
	}
	if !q.listed {
		q.listed, r.waiting = true, append(r.waiting, b)
	}
}

// evicted advances the drains that waited for these pods, and replaces the pods.
func (r *run) evicted(gone []eviction) {
	for _, e := range gone {
		e.from.left--
		if e.from.left == 0 {
			r.nextBatch(e.from)
		}
	}
	r.replace(gone)
}

// replace creates the replacements of pods that left their nodes at the same moment, and records any outage.
func (r *run) replace(gone []eviction) {
	for _, e := range gone {
		r.podGone(e.pod, e.from.pool)
	}
	shuffle(r, gone)
	for _, e := range gone {
		r.recreate(e.pod)
	}
	r.createInOrder()
	for _, e := range gone {
		if index := e.pod.app.index; r.ready[index] == 0 && r.outages[index].pool != nil {
			r.outages[index].noNode = true
		}
	}
}

// deleteDrained deletes the nodes whose drain has ended, with the pods that are still on them.
func (r *run) deleteDrained() bool {
	drained := r.drained
	r.drained = nil
	var lost []eviction
	for _, d := range drained {
		for _, object := range r.sim.Pods(d.node) {
			if p := r.byObject[object]; p != nil {
				lost = append(lost, eviction{pod: p, from: d})
			}
		}
		_, err := r.sim.RemoveNode(d.node)
		r.recordError(err)
		delete(r.draining, d.node)
		d.pool.draining--
	}
	if len(drained) == 0 {
		return false
	}
	r.replace(lost)
	r.retryPending(false)
	return true
}

// forcePastBlocker is called when no drain can progress. It records why, and deletes the blocking
// pods so that the rehearsal can find further blockers. Unevictable pods go first, since another
// budget may only be waiting for their node.
func (r *run) forcePastBlocker() {
	if unevictable := r.unevictable; len(unevictable) > 0 {
		r.unevictable = nil
		r.force(unevictable)
		return
	}
	b := r.waiting[0]
	q := &r.queues[b.index]
	if len(q.evictions) > 0 && r.retryPodsOf(b) {
		return
	}
	evictions := q.evictions
	q.evictions, q.listed, r.waiting = nil, false, r.waiting[1:]
	if len(evictions) > 0 {
		q.ignored, r.stalls[b.index] = true, r.newStall(b)
		for _, e := range evictions {
			e.from.pool.stalled = true
		}
		r.force(evictions)
	}
}

func (r *run) force(evictions []eviction) {
	for _, e := range evictions {
		if m := e.from.pool; m.stoppedBy == nil {
			m.record(r.describeWait(e))
			m.stoppedBy = e.pod
		}
		if len(e.pod.budgets) == 1 && r.stalls[e.pod.budgets[0].index] != nil {
			r.stalls[e.pod.budgets[0].index].addPool(e.from.pool.pool)
		}
		r.sim.Delete(e.pod.object)
	}
	r.evicted(evictions)
}

func (r *run) describeWait(e eviction) string {
	if e.waitedFor {
		return "the drain waits for " + e.pod.name() + " to finish"
	}
	return e.pod.name() + " cannot be evicted"
}
