package binpack

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// This file lets pods with a topology spread over zones be packed in bulk. They are divided among the domains first.
// Once each has a node, they are bound in an order that keeps maxSkew.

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

// divideSpreads first fills the existing nodes, and then returns the subgroups of each group's remaining pods. A
// group that cannot be divided is placed one pod at a time.
func (r *run) divideSpreads(groups []*group) (divided [][]*subgroup) {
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

// A domain is a topology domain in which a group could add a node. quota is the number of pods that it is given.
type domain struct {
	index, count, quota int
	// template is the cheapest of the highest priority.
	template *filter.Template
	hasRoom  bool
}

// divide returns a subgroup for each domain, or nil unless all the pods can be in their best tier
// and within maxSkew.
func (r *run) divide(g *group) []*subgroup {
	check := g.spread()
	if check == nil || r.pessimistic {
		return nil
	}
	domains := r.domainsOf(g, check.Counter)
	// A domain in which the group cannot add a node keeps its count, which caps the global minimum.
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
	var parts []*subgroup
	for _, d := range domains {
		if d.quota > 0 {
			parts = append(parts, &subgroup{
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
		for i, set := range g.search.nodeSets {
			if d := find(set.at.Template); d >= 0 && set.Rank == g.tiers[0].Rank {
				n, _ := r.bestNode(g, i)
				domains[d].hasRoom = n != nil
			}
		}
	}
	slices.SortStableFunc(domains, func(a, b domain) int {
		return cmp.Or(boolToInt(b.hasRoom)-boolToInt(a.hasRoom), order(a.template, b.template))
	})
	return domains
}

// countReserved counts pods that have a node and are not bound yet, so that anti-affinity holds for
// the pods that are packed in the meantime.
func (g *group) countReserved(n *filter.Node, count int) {
	for _, c := range g.Counters {
		if c.Label.IsHost && !c.IsSpread() {
			c.Add(n.Candidate(), count)
		}
	}
}

// bindSpread binds the reserved pods of a divided group, one domain after another in turn.
func (r *run) bindSpread(parts []*subgroup) {
	g := parts[0].group
	for _, part := range parts {
		for _, n := range part.reserved {
			g.countReserved(r.Nodes[n], -1)
		}
	}
	for before := -1; before != len(r.bindings); {
		before = len(r.bindings)
		for _, part := range parts {
			if len(part.reserved) == 0 {
				continue
			}
			if n := r.Nodes[part.reserved[0]]; g.Failed(n.Candidate()) == nil && g.Preferred.Pass(n.Candidate()) {
				r.bind(g, n, 1)
				part.reserved = part.reserved[1:]
			}
		}
	}
	r.unbalanced = r.unbalanced || slices.ContainsFunc(parts, func(part *subgroup) bool { return len(part.reserved) > 0 })
}
