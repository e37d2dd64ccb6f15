package scheduling

import (
	"cmp"
	"slices"
)

// This file chooses the pool that grows for a pod that is placed by itself.

// bestPool returns the pool to add a node to, if one beats what the nodes offer.
func (r *run) bestPool(g *group, hasNode bool, offered rank) (*site, rank) {
	var buffer [8]*site
	equals, best := buffer[:0], offered
	for _, l := range g.search.lanes {
		if (hasNode || len(equals) > 0) && g.outranks(l, best, 0) || hasNode && len(g.softSite) == 0 && l.compare(offered) >= 0 {
			break
		}
		for _, pool := range l.pools {
			at := r.nextSpot(pool)
			if !pool.holds(g.demand) || !passAll(g.hardSite, at) || !passAll(g.hardHost, at) || !r.canGrow(pool) {
				continue
			}
			rank := l.rank
			rank.weight += metWeight(g.softSite, at)
			order := rank.compare(best)
			switch {
			case len(equals) > 0:
				order = cmp.Or(order, cmp.Compare(equals[0].priority(), pool.priority()))
			case !hasNode:
				order = -1
			case order == 0:
				order = 1
			}
			if order < 0 {
				equals, best = append(equals[:0], pool), rank
			} else if order == 0 {
				equals = append(equals, pool)
			}
		}
	}
	switch len(equals) {
	case 0:
		return nil, best
	case 1:
		return equals[0], best
	}
	chosen, most := equals[0], -1.0
	for _, pool := range equals {
		if efficiency := r.foresee(g, pool); efficiency > most || efficiency == most && pool.index < chosen.index {
			chosen, most = pool, efficiency
		}
	}
	return chosen, best
}

// foresee estimates how well the pods still to come would use a new node of the pool.
func (r *run) foresee(g *group, pool *site) float64 {
	left := &r.scratch
	left.copyFrom(&pool.room)
	take := func(g *group) {
		n := g.left
		if g.isSolitary() {
			n = 1
		} else if g.ties != nil {
			for _, c := range g.hardSite {
				if c.kind == spread {
					domains := max(len(c.counter.spread.domains), 1)
					n = min(n, (g.left+domains-1)/domains)
				} else if c.kind == antiAffinity && c.self == 1 {
					n = 1
				}
			}
		}
		if left.holdsSize(g.cpu, g.memory) {
			left.subtract(g.demand, min(n, left.capacity(g.demand)))
		}
	}
	take(g)
	for _, other := range r.upcoming(pool) {
		if other != g {
			take(other)
		}
	}
	return r.efficiency(pool, left)
}

// An outlook is the next groups of the level that have a pool as a first choice.
type outlook struct {
	groups []*group
	// seen is the number of the level's groups that were considered.
	seen int
}

func (r *run) upcoming(pool *site) []*group {
	const horizon = 32
	o := &r.outlooks[pool.index]
	o.groups = slices.DeleteFunc(o.groups, func(g *group) bool { return g.left == 0 })
	for ; o.seen < len(r.level) && len(o.groups) < horizon; o.seen++ {
		if g := r.level[o.seen]; g.left > 0 && g.nodeRules.tiers[0].sites.has(pool.index) {
			o.groups = append(o.groups, g)
		}
	}
	return o.groups
}

// claimsHost reports whether the next pod chooses the one host that all the group must share.
func (g *group) claimsHost() bool {
	for i := range g.hardHost {
		if c := &g.hardHost[i]; c.kind == affinity && c.self == 1 && c.counter.total == 0 {
			return true
		}
	}
	return false
}

// roomiest swaps the chosen node, or pool, for one of the same rank that holds more of the group.
func (r *run) roomiest(g *group, same rank, chosen *node, pool *site) (*node, *site) {
	var most int
	if pool != nil {
		most = pool.capacity(g.demand)
	} else {
		most = chosen.capacity(g.demand)
	}
	better := func(v *vacancy, at spot) bool {
		n := min(v.capacity(g.demand), g.left)
		if n <= most || !v.holds(g.demand) || g.broken(at) != nil || g.rankAt(at) != same {
			return false
		}
		most = n
		return true
	}
	for _, n := range r.nodes {
		if g.nodeRules.allowed.has(n.site.index) && better(&n.vacancy, n.spot()) {
			chosen, pool = n, nil
		}
	}
	for _, p := range r.pools {
		if g.nodeRules.allowed.has(p.index) && r.canGrow(p) && better(&p.vacancy, r.nextSpot(p)) {
			chosen, pool = nil, p
		}
	}
	return chosen, pool
}
