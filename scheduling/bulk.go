package scheduling

import (
	"cmp"
	"slices"
)

// This file packs pods a node at a time: those that need only room.

// A wave is the groups that would make the same pools grow.
type wave struct {
	// pools are equal in rank and priority. There are none when the tier cannot grow.
	pools   []*site
	groups  []*group
	choices int
}

func (r *run) packInBulk(groups []*group) {
	for len(groups) > 0 && !r.stopped {
		for _, w := range r.waves(groups) {
			r.packWave(w)
			if len(w.pools) == 0 {
				for _, g := range w.groups {
					g.tier++
				}
			}
		}
		groups = slices.DeleteFunc(groups, func(g *group) bool { return g.left == 0 || g.tier == len(g.nodeRules.tiers) })
	}
}

// waves puts those with the fewest choices first, so that the others can use the room they leave.
func (r *run) waves(groups []*group) (waves []*wave) {
	byPools := map[string]*wave{}
	var pools []*site
	for _, g := range groups {
		pools, r.buffer = pools[:0], r.buffer[:0]
		for _, pool := range g.nodeRules.tiers[g.tier].pools {
			if len(pools) > 0 && pool.priority() < pools[0].priority() {
				break
			}
			if pool.holds(g.demand) && r.canGrow(pool) {
				pools, r.buffer = append(pools, pool), r.buffer.number(pool.index)
			}
		}
		w := byPools[string(r.buffer)]
		if w == nil {
			w = &wave{pools: slices.Clone(pools)}
			byPools[string(r.buffer)], waves = w, append(waves, w)
		}
		w.groups, w.choices = append(w.groups, g), max(w.choices, g.choices)
	}
	slices.SortStableFunc(waves, func(a, b *wave) int {
		return cmp.Or(min(len(a.pools), 1)-min(len(b.pools), 1), a.choices-b.choices)
	})
	return waves
}

func (r *run) packWave(w *wave) {
	if len(w.pools) == 0 && len(r.nodes) == 0 {
		return
	}
	var reference *site
	if len(w.pools) > 0 {
		reference = w.pools[0]
	} else {
		reference = r.nodes[0].site
	}
	stock := newStock(w.groups, &reference.allocatable, r.index.none())
	var pattern, trial []pick

	for _, n := range r.nodes {
		if stock.left == 0 || r.cancelled() {
			return
		}
		if stock.sites.has(n.site.index) && !r.isFull(n) {
			r.scratch.copyFrom(&n.room)
			pattern = stock.fill(pattern[:0], n.site, &r.scratch)
			r.apply(stock, pattern, n)
		}
	}

	var tried []*site
	for stock.left > 0 && !r.cancelled() {
		var best *site
		var bestEfficiency float64
		tried = tried[:0]
		for _, pool := range w.pools {
			// Pools of one size, as in several zones, would be filled alike.
			if !r.canGrow(pool) || slices.ContainsFunc(tried, func(other *site) bool { return other.equal(&pool.room) && other.allocatable.equal(&pool.allocatable) }) {
				continue
			}
			tried = append(tried, pool)
			r.scratch.copyFrom(&pool.room)
			trial = stock.fill(trial[:0], pool, &r.scratch)
			// Of two pools that waste the same share, the larger needs fewer nodes.
			efficiency := r.efficiency(pool, &r.scratch)
			if best == nil || efficiency > bestEfficiency*(1+1e-4) || efficiency > bestEfficiency*(1-1e-4) && pool.cpu > best.cpu {
				best, bestEfficiency, pattern, trial = pool, efficiency, trial, pattern
			}
		}
		if best == nil {
			return
		}
		repeats := unlimited
		for _, p := range pattern {
			repeats = min(repeats, p.item.group.left/p.count)
		}
		for ; repeats > 0 && r.canGrow(best) && !r.cancelled(); repeats-- {
			r.apply(stock, pattern, r.grow(best))
		}
	}
}

func (r *run) apply(s *stock, pattern []pick, n *node) {
	for _, p := range pattern {
		g := p.item.group
		r.record(g, n, p.count, g.nodeRules.tiers[g.tier].rank, 0)
		if s.left -= p.count; g.left == 0 {
			p.item.remove()
		}
	}
}
