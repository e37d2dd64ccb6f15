package binpack

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// This file lets pods with a spread over zones be packed in bulk. They are divided
// among the domains first, and get their turns once all of them have a node.

// maxDomains is the number of domains up to which a spread is divided.
const maxDomains = 16

// spread returns the group's one rule on a label other than the hostname, if that
// is a spread of these pods alone. Otherwise it returns nil.
func (g *group) spread() *filter.Check {
	if len(g.Required)+len(g.Preferred) != 1 {
		return nil
	}
	checks := g.Required
	if len(checks) == 0 {
		checks = g.Preferred
	}
	if c := checks[0]; isOwnSpread(c) && len(c.Counter.Domains()) <= maxDomains {
		return c
	}
	return nil
}

func isOwnSpread(c *filter.Check) bool {
	return isSpread(c) && c.SelectsSelf && c.Counter.Classes == 1 && !c.Counter.CountsDaemons()
}

// divideSpreads uses the room that nodes have, and returns the demands of each group for
// the rest. The groups that cannot be divided are placed one at a time.
func (r *run) divideSpreads(groups []*group) (divided [][]*demand) {
	if slices.ContainsFunc(r.Nodes, func(n *filter.Node) bool { return !r.isFull(n) }) {
		for _, g := range groups {
			r.searchOf(g).noNewNodes = true
		}
		r.placeSequentially(slices.Clone(groups))
		for _, g := range groups {
			g.search.noNewNodes = false
		}
	}
	var others []*group
	for _, g := range groups {
		if g.left == 0 {
			continue
		}
		if parts := r.divide(g); parts != nil {
			divided = append(divided, parts)
		} else {
			others = append(others, g)
		}
	}
	r.placeSequentially(others)
	return divided
}

// A domain is one that a group could add a node to.
type domain struct {
	index, count, quota int
	// template is the cheapest of the highest priority.
	template *filter.Template
	hasRoom  bool
}

// divide returns a demand for each domain, or nil unless all the pods can be in their best tier and in balance.
func (r *run) divide(g *group) []*demand {
	check := g.spread()
	if check == nil || r.pessimistic {
		return nil
	}
	domains := r.domainsOf(g, check.Counter)
	// The domains that the group cannot add to hold the minimum down.
	floor, known := filter.Unlimited, len(domains)
	for _, index := range check.Counter.Domains() {
		if !slices.ContainsFunc(domains, func(d domain) bool { return d.index == int(index) }) {
			floor, known = min(floor, check.Counter.Count(int(index))), known+1
		}
	}
	if known < check.MinDomains {
		floor = 0
	}
	for range g.left {
		minimum := floor
		for i := range domains {
			minimum = min(minimum, domains[i].count)
		}
		i := slices.IndexFunc(domains, func(d domain) bool { return d.count+1-minimum <= check.MaxSkew })
		if i < 0 {
			return nil
		}
		domains[i].count++
		domains[i].quota++
	}
	var parts []*demand
	for _, d := range domains {
		if d.quota > 0 {
			parts = append(parts, &demand{
				group: g, left: d.quota, label: check.Counter.Label, domain: int32(d.index), reserved: make([]int32, 0, d.quota),
			})
		}
	}
	return parts
}

// domainsOf returns the domains of the group's best tier, the best first. There are none if one is not known.
func (r *run) domainsOf(g *group, counter *filter.Counter) (domains []domain) {
	find := func(t *filter.Template) int {
		return slices.IndexFunc(domains, func(d domain) bool { return d.index == int(counter.Label.Domains[t.Index]) })
	}
	order := func(a, b *filter.Template) int {
		return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), cmp.Compare(a.InstanceType.Cost, b.InstanceType.Cost))
	}
	for _, t := range g.tiers[0].growable {
		index, i := int(counter.Label.Domains[t.Index]), find(t)
		switch {
		case index == filter.NoDomain || i >= 0 && order(t, domains[i].template) >= 0:
		case !t.Holds(g.Pod.Requests) || !g.RequiredOnHost.Pass(r.Next(t)) || !r.canGrow(t):
		case index == filter.UnknownDomain || len(domains) == maxDomains:
			return nil
		case i >= 0:
			domains[i].template = t
		default:
			domains = append(domains, domain{index: index, count: counter.Count(index), template: t})
		}
	}
	if g.search != nil {
		for i, l := range g.search.lanes {
			if d := find(l.at.Template); d >= 0 && l.Rank == g.tiers[0].Rank {
				n, _ := r.bestNode(g, i)
				domains[d].hasRoom = n != nil
			}
		}
	}
	slices.SortStableFunc(domains, func(a, b domain) int {
		return cmp.Or(one(b.hasRoom)-one(a.hasRoom), order(a.template, b.template))
	})
	return domains
}

// hold counts pods that wait for their turn, so that the pods that are packed meanwhile keep away from them.
func (g *group) hold(n *filter.Node, count int) {
	for _, c := range g.Counters {
		if c.Label.IsHost && !c.IsSpread() {
			c.Add(n.Candidate(), count)
		}
	}
}

// bindSpread gives the pods of a divided group their turns, going round the domains.
func (r *run) bindSpread(parts []*demand) {
	g := parts[0].group
	for _, d := range parts {
		for _, n := range d.reserved {
			g.hold(r.Nodes[n], -1)
		}
	}
	for before := -1; before != len(r.bindings); {
		before = len(r.bindings)
		for _, d := range parts {
			if len(d.reserved) == 0 {
				continue
			}
			if n := r.Nodes[d.reserved[0]]; g.Failed(n.Candidate()) == nil && g.Preferred.Pass(n.Candidate()) {
				r.bind(g, n, 1)
				d.reserved = d.reserved[1:]
			}
		}
	}
	r.unbalanced = r.unbalanced || slices.ContainsFunc(parts, func(d *demand) bool { return len(d.reserved) > 0 })
}
