package scheduling

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// This file makes a run hold on its final set of nodes.

// A plan says how one run goes about the batch.
type plan struct {
	order order
	// ahead are the pools of the nodes to add before any pod is placed.
	ahead []*site
	// sizing ignores hard spreads over hosts. Its result only says which nodes the pods need.
	sizing bool
	// nodesOnly leaves pools without nodes out of spreads.
	nodesOnly bool
	// cautious adds no node that would upset a placed pod.
	cautious bool
	// pessimistic takes every domain that could be added to be there, and empty.
	pessimistic bool
}

// maxReruns is how often a run is repeated with its own nodes before caution takes over.
const maxReruns = 4

// settle returns the best run that it finds for an order.
func (s *Scheduler) settle(ctx context.Context, classes []*class, order order) *run {
	onHost := func(soft bool) bool {
		return slices.ContainsFunc(classes, func(c *class) bool {
			return slices.ContainsFunc(c.podRules, func(r podRule) bool {
				return r.term.key == corev1.LabelHostname && r.soft == soft && (soft || r.kind == spread)
			})
		})
	}
	canGrow := slices.ContainsFunc(s.pools, func(pool *site) bool { return pool.size < pool.limit })
	best := s.converge(ctx, classes, plan{order: order, sizing: canGrow && onHost(false)})
	if ctx.Err() != nil {
		return best
	}
	try := func(p plan, mayGrow bool) {
		if r := s.converge(ctx, classes, p); (mayGrow || len(r.added()) <= len(p.ahead)) && r.outcome().compare(best.outcome()) <= 0 {
			best = r
		}
	}

	// A node that never came to be must not keep a pod out, nor push it onto a soft taint.
	repeated := len(best.ahead) > 0
	if (best.leftSomeOut() || best.softTaints > 0) && best.countedAbsentNodes() {
		try(plan{order: order, ahead: best.added(), nodesOnly: true}, true)
	}
	// Nor may a node that was added ahead for one pod cost another its place.
	if repeated && best.leftSomeOut() {
		try(plan{order: order, nodesOnly: true, cautious: true}, true)
	}
	// Pods that prefer hosts of their own come first, and so miss the nodes that are added for others.
	if added := best.added(); len(best.unmet) > 0 && len(added) > len(best.ahead) && onHost(true) {
		try(plan{order: order, ahead: added, nodesOnly: best.nodesOnly}, false)
	}
	if best.cautious && best.softTaints > 0 {
		best = best.probeCleanPools(classes)
	}
	if best.leftSomeOut() && (best.cautious || best.countedAbsentNodes()) {
		return best.mopUp(classes)
	}
	return best
}

// converge returns a run whose placements hold with all its nodes there from
// the start. A node that is added late is a new, empty domain, and can put
// earlier pods out of balance. Such a run is repeated with its nodes added ahead.
func (s *Scheduler) converge(ctx context.Context, classes []*class, p plan) *run {
	r := s.newRun(ctx, classes, p).execute()
	for reruns := 0; (r.sizing || r.upset) && ctx.Err() == nil; reruns++ {
		p.ahead, p.sizing = r.added(), false
		p.cautious, p.pessimistic = reruns == maxReruns, reruns == maxReruns
		r = s.newRun(ctx, classes, p).execute()
	}
	return r
}

// maxProbes bounds the runs that are spent on nodes that only look upsetting.
const maxProbes = 32

// probeCleanPools repeats a cautious run with a node ahead of each pool that it
// refused to grow, and that would have spared a pod a soft taint.
func (r *run) probeCleanPools(classes []*class) *run {
	for i, probes := 0, 0; i < len(r.pools) && probes < maxProbes && r.ctx.Err() == nil; i++ {
		pool := r.pools[i]
		if r.sizes[pool.index] >= pool.limit || !r.upsets(pool) || !slices.ContainsFunc(r.log, func(e entry) bool {
			g := &r.groups[e.group]
			return g.softTaints > 0 && g.nodeRules.allowed.has(pool.index) && pool.holds(g.demand) &&
				g.nodeRules.rankAt(pool).softTaints < g.nodeRules.rankAt(r.nodes[e.node].site).softTaints
		}) {
			continue
		}
		probes++
		next := r.converge(r.ctx, classes, plan{order: r.order, ahead: append(r.added(), pool), nodesOnly: true, cautious: true})
		if slices.Compare(next.outcome().losses, r.outcome().losses) < 0 {
			r, i = next, -1
		}
	}
	return r
}

// mopUp tries the unplaced pods once more, on just the nodes that the run ended
// up with. Caution errs on the safe side, so each node that it refuses is then
// put to the test.
func (r *run) mopUp(classes []*class) *run {
	r = r.resume(classes)
	for i, probes := 0, 0; i < len(r.pools) && probes < maxProbes && len(r.waiting) > 0 && !r.stopped; i++ {
		pool := r.pools[i]
		if r.sizes[pool.index] >= pool.limit || !slices.ContainsFunc(r.waiting, func(g *group) bool {
			return g.nodeRules.allowed.has(pool.index) && pool.holds(g.demand) && g.broken(r.nextSpot(pool)) == nil
		}) {
			continue
		}
		probes++
		if next := r.resume(classes, pool); next != nil && next.outcome().compare(r.outcome()) < 0 {
			r, i = next, -1
		}
	}
	return r
}

// resume repeats a run's placements with extra nodes and without spare ones,
// and goes on from there. It returns nil if an extra node upsets a placement.
func (r *run) resume(classes []*class, extra ...*site) *run {
	next := r.newRun(r.ctx, classes, plan{ahead: append(r.added(), extra...), nodesOnly: true, cautious: true})
	moved, kept := make([]*node, len(r.nodes)), next.nodes
	for i, n := range r.nodes {
		if !r.isSpare(n) {
			moved[i], kept = kept[0], kept[1:]
		}
	}
	for _, e := range r.log {
		g, n := &next.groups[e.group], moved[e.node]
		for range e.count {
			if len(extra) > 0 && g.broken(n.spot()) != nil {
				return nil
			}
			next.commit(g, n)
		}
	}
	for i := range next.groups {
		if g := &next.groups[i]; g.left > 0 && g.choices > 0 {
			g.search, next.waiting = next.newSearch(g), append(next.waiting, g)
		}
	}
	next.retry()
	return next
}

// isSettled reports whether a run needs none of the retries of settle.
func (r *run) isSettled() bool {
	return !r.cautious && (!r.leftSomeOut() && r.softTaints == 0 || !r.countedAbsentNodes())
}

// countedAbsentNodes reports whether a spread had a domain that ends up with no node.
func (r *run) countedAbsentNodes() bool {
	return len(r.start)+len(r.added()) < len(r.nodes) ||
		slices.ContainsFunc(r.counters, func(c *counter) bool { return c.spread != nil && len(c.spread.promised) > 0 })
}
