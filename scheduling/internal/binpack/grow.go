package binpack

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// This file chooses the node to add for a pod that is placed by itself.

// canAddFor reports whether a new node of a template in the group's tiers would take the pod.
func (r *run) canAddFor(g *group, t *filter.Template) bool {
	at := r.Next(t)
	return t.Holds(g.Pod.Requests) && g.Required.Pass(at) && g.RequiredOnHost.Pass(at) && r.canGrow(t)
}

// bestTemplate returns the instance type to add a node of, or nil unless one ranks better than offered, which is the
// best rank among the existing nodes.
func (r *run) bestTemplate(g *group, hasNode bool, offered filter.Rank) (*filter.Template, filter.Rank) {
	var buffer [8]*filter.Template
	equals, best := buffer[:0], offered
	for _, set := range g.search.nodeSets {
		if (hasNode || len(equals) > 0) && g.outranks(set, best, 0) ||
			hasNode && len(g.Preferred) == 0 && set.Compare(offered) >= 0 {
			break
		}
		for _, t := range set.growable {
			rank := set.Rank
			rank.Weight += g.Preferred.Weight(r.Next(t))
			order := rank.Compare(best)
			switch {
			case len(equals) > 0:
				order = cmp.Or(order, cmp.Compare(equals[0].Priority(), t.Priority()))
			case !hasNode:
				order = -1
			case order == 0:
				order = 1
			}
			switch {
			case order > 0 || !r.canAddFor(g, t):
			case order < 0:
				equals, best = append(equals[:0], t), rank
			default:
				equals = append(equals, t)
			}
		}
	}
	return r.bestValue(g, equals), best
}

// bestValue returns the instance type that the pods still to come would use best for its cost, or nil.
func (r *run) bestValue(g *group, templates []*filter.Template) (best *filter.Template) {
	if len(templates) == 1 {
		return templates[0]
	}
	most := -1.0
	for _, t := range templates {
		value := r.expectedUse(g, t)
		if !r.largestTypes {
			value /= t.InstanceType.Cost
		}
		if value > most || value == most && t.Index < best.Index {
			best, most = t, value
		}
	}
	return best
}

// expectedUse estimates how much of a new node the group and the pods still to come would use, in cores.
func (r *run) expectedUse(g *group, t *filter.Template) (used float64) {
	left := &r.scratch
	left.CopyFrom(&t.Resources)
	take := func(g *group) {
		if left.HoldsSize(g.Pod.CPU, g.Pod.Memory) {
			n := min(g.expectedPerNode(), left.Capacity(g.Pod.Requests))
			left.Subtract(g.Pod.Requests, n)
			used += float64(float64(n) * g.Pod.Cores())
		}
	}
	take(g)
	for _, other := range r.upcomingOn(t) {
		if other != g {
			take(other)
		}
	}
	return used
}

// expectedPerNode is how many of the group's pods its own rules would let one node have.
func (g *group) expectedPerNode() int {
	if g.isOnePerNode() || slices.ContainsFunc(g.Required, repelsSelf) {
		return 1
	}
	n := g.left
	for _, c := range g.Required {
		if isSpread(c) {
			domains := max(len(c.Counter.Domains()), 1)
			n = min(n, (g.left+domains-1)/domains)
		}
	}
	return n
}

// upcoming is the next groups of the current priority that have one instance type in their best tier.
type upcoming struct {
	groups []*group
	// seen is the number of the level's groups that were considered.
	seen int
}

func (r *run) upcomingOn(t *filter.Template) []*group {
	const horizon = 32
	if r.sequential.upcoming == nil {
		r.sequential.upcoming = map[*filter.Template]*upcoming{}
	}
	u := r.sequential.upcoming[t]
	if u == nil {
		u = &upcoming{}
		r.sequential.upcoming[t] = u
	}
	u.groups = slices.DeleteFunc(u.groups, func(g *group) bool { return g.left == 0 })
	for ; u.seen < len(r.level) && len(u.groups) < horizon; u.seen++ {
		if g := r.level[u.seen]; g.left > 0 && g.tiers[0].Templates.Has(t.Index) {
			u.groups = append(u.groups, g)
		}
	}
	return u.groups
}
