package binpack

import (
	"encoding/binary"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// A lane is the nodes that differ, for some classes, only in room and hostname.
// The rules on other labels are checked once for all of them.
type lane struct {
	filter.Rank
	// at stands for any of its nodes.
	at       filter.Candidate
	growable []*filter.Template
	nodes    []*filter.Node
	// full is the number of leading nodes that no pod fits on.
	full int
}

// lanes has the state of a run that only pods that go one at a time need.
type lanes struct {
	// layouts has the lanes for each list of tiers and of topology keys, the best first.
	layouts map[layoutKey][]*lane
	// byTemplate has the lanes that a new node joins.
	byTemplate map[*filter.Template][]*lane
	// waiting are the groups that the placing of other pods may yet let in.
	waiting  []*group
	upcoming map[*filter.Template]*upcoming
}

type layoutKey struct {
	best *tier
	keys string
}

func (x *lanes) add(n *filter.Node) {
	for _, l := range x.byTemplate[n.Template] {
		l.nodes = append(l.nodes, n)
	}
}

// layout returns the group's lanes, the best first.
func (r *run) layout(g *group) []*lane {
	var labels []*filter.NodeLabel
	key := layoutKey{best: g.tiers[0]}
	for _, checks := range [...]filter.Checks{g.Required, g.Preferred} {
		for _, c := range checks {
			if label := c.Counter.Label; !slices.Contains(labels, label) {
				labels, key.keys = append(labels, label), key.keys+label.Key+"\x00"
			}
		}
	}
	x := &r.lanes
	if layout, ok := x.layouts[key]; ok {
		return layout
	}
	if x.layouts == nil {
		x.layouts, x.byTemplate = map[layoutKey][]*lane{}, map[*filter.Template][]*lane{}
	}

	var layout []*lane
	var domains []byte
	for _, t := range g.tiers {
		byDomains := map[string]*lane{}
		laneOf := func(template *filter.Template) *lane {
			domains = domains[:0]
			for _, label := range labels {
				domains = binary.AppendVarint(domains, int64(label.Domains[template.Index]))
			}
			l := byDomains[string(domains)]
			if l == nil {
				l = &lane{Rank: t.Rank, at: filter.Candidate{Template: template}}
				byDomains[string(domains)], layout = l, append(layout, l)
			}
			return l
		}
		for _, template := range t.growable {
			l := laneOf(template)
			l.growable, x.byTemplate[template] = append(l.growable, template), append(x.byTemplate[template], l)
		}
		for _, n := range r.Nodes {
			if t.Templates.Has(n.Template.Index) && !r.isFull(n) {
				l := laneOf(n.Template)
				l.nodes = append(l.nodes, n)
			}
		}
	}
	x.layouts[key] = layout
	return layout
}
