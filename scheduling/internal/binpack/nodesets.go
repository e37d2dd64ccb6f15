package binpack

import (
	"encoding/binary"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// A nodeSet is the nodes of one tier that are in the same topology domains, and so differ only in free resources and
// hostname. Rules on any other label are checked once for the whole set.
type nodeSet struct {
	filter.Rank
	// at stands for any of its nodes.
	at       filter.Candidate
	growable []*filter.Template
	nodes    []*filter.Node
	// full is the number of leading nodes that no pod fits on.
	full int
}

// sequentialState is the part of a run that is needed only for pods that are placed one at a time.
type sequentialState struct {
	// nodeSetsByKey caches the node sets for each list of tiers and topology keys, the best first.
	nodeSetsByKey map[nodeSetsKey][]*nodeSet
	// byTemplate has the node sets that a new node of each instance type joins.
	byTemplate map[*filter.Template][]*nodeSet
	// waiting are the groups that do not fit yet, and may once other pods are placed.
	waiting  []*group
	upcoming map[*filter.Template]*upcoming
}

type nodeSetsKey struct {
	best *tier
	keys string
}

func (x *sequentialState) add(n *filter.Node) {
	for _, set := range x.byTemplate[n.Template] {
		set.nodes = append(set.nodes, n)
	}
}

// nodeSetsOf returns the group's node sets, the best first.
func (r *run) nodeSetsOf(g *group) []*nodeSet {
	var labels []*filter.NodeLabel
	key := nodeSetsKey{best: g.tiers[0]}
	for _, checks := range [...]filter.Checks{g.Required, g.Preferred} {
		for _, c := range checks {
			if label := c.Counter.Label; !slices.Contains(labels, label) {
				labels, key.keys = append(labels, label), key.keys+label.Key+"\x00"
			}
		}
	}
	x := &r.sequential
	if sets, ok := x.nodeSetsByKey[key]; ok {
		return sets
	}
	if x.nodeSetsByKey == nil {
		x.nodeSetsByKey, x.byTemplate = map[nodeSetsKey][]*nodeSet{}, map[*filter.Template][]*nodeSet{}
	}

	var sets []*nodeSet
	var domains []byte
	for _, t := range g.tiers {
		byDomains := map[string]*nodeSet{}
		nodeSetOf := func(template *filter.Template) *nodeSet {
			domains = domains[:0]
			for _, label := range labels {
				domains = binary.AppendVarint(domains, int64(label.Domains[template.Index]))
			}
			set := byDomains[string(domains)]
			if set == nil {
				set = &nodeSet{Rank: t.Rank, at: filter.Candidate{Template: template}}
				byDomains[string(domains)], sets = set, append(sets, set)
			}
			return set
		}
		for _, template := range t.growable {
			set := nodeSetOf(template)
			set.growable, x.byTemplate[template] = append(set.growable, template), append(x.byTemplate[template], set)
		}
		for _, n := range r.Nodes {
			if t.Templates.Has(n.Template.Index) && !r.isFull(n) {
				set := nodeSetOf(n.Template)
				set.nodes = append(set.nodes, n)
			}
		}
	}
	x.nodeSetsByKey[key] = sets
	return sets
}
