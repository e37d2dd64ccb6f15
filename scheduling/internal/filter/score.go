package filter

import (
	"iter"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
)

// This file says how well a place meets a pod's soft rules.

// A Rank orders the places that a pod may go to.
type Rank struct {
	// SoftTaints are those that are not tolerated, and Weight is the sum of the preferences that are met.
	SoftTaints, Weight int32
	// Uncertain is set where a required label is one that the pool cannot know.
	Uncertain bool
}

// Compare is negative when r is the better.
func (r Rank) Compare(other Rank) int {
	switch {
	case r.SoftTaints != other.SoftTaints:
		return int(r.SoftTaints - other.SoftTaints)
	case r.Weight != other.Weight:
		return int(other.Weight - r.Weight)
	case r.Uncertain == other.Uncertain:
		return 0
	case r.Uncertain:
		return 1
	}
	return -1
}

// Rank leaves out the preferences on hosts.
func (r *NodeRules) Rank(t *Template) Rank {
	rank := Rank{Weight: r.weightAt(t, false), Uncertain: r.uncertain.Has(t.Index)}
	rank.SoftTaints = r.untoleratedAdded(t, true)
	for _, level := range r.softTaints {
		if level.Has(t.Index) {
			rank.SoftTaints++
		}
	}
	return rank
}

// HostWeight returns that of the preferences on hosts that the template meets.
func (r *NodeRules) HostWeight(t *Template) int32 { return r.weightAt(t, true) }

func (r *NodeRules) weightAt(t *Template, onHost bool) (weight int32) {
	for i := range r.preferences {
		if p := &r.preferences[i]; p.onHost == onHost && p.sure.Has(t.Index) {
			weight += p.weight
		}
	}
	return weight
}

// MaxHostWeight is the most that HostWeight can be.
func (r *NodeRules) MaxHostWeight() (weight int32) {
	for i := range r.preferences {
		if r.preferences[i].onHost {
			weight += r.preferences[i].weight
		}
	}
	return weight
}

// WithoutHostPreferences returns a copy.
func (r *NodeRules) WithoutHostPreferences() *NodeRules {
	plain := *r
	plain.preferences = slices.DeleteFunc(slices.Clone(r.preferences), func(p preference) bool { return p.onHost })
	return &plain
}

// HasSoftRules reports whether the pod could give anything up for these rules.
func (r *NodeRules) HasSoftRules() bool { return len(r.softTaints)+len(r.preferences) > 0 }

// Unmet yields the index and weight of each preferred term that the template is known to miss.
func (r *NodeRules) Unmet(t *Template) iter.Seq2[int, int32] {
	return func(yield func(int, int32) bool) {
		for i := range r.preferences {
			if p := &r.preferences[i]; !p.possible.Has(t.Index) && !yield(i, p.weight) {
				return
			}
		}
	}
}

// A Tier is the allowed templates of one rank.
type Tier struct {
	Rank
	Templates bitset.Set
}

// Tiers returns the allowed templates by Rank, the best first.
func (r *NodeRules) Tiers() []Tier {
	if r.Allowed.IsEmpty() {
		return nil
	}
	tiers := []Tier{{Templates: r.Allowed.Clone()}}
	for _, level := range r.softTaints {
		tiers = splitTiers(tiers, level, func(rank *Rank) { rank.SoftTaints++ })
	}
	for _, p := range r.preferences {
		if !p.onHost {
			tiers = splitTiers(tiers, p.sure, func(rank *Rank) { rank.Weight += p.weight })
		}
	}
	return splitTiers(tiers, r.uncertain, func(rank *Rank) { rank.Uncertain = true })
}

// splitTiers changes the rank of the templates that are in the set.
func splitTiers(tiers []Tier, set bitset.Set, change func(*Rank)) []Tier {
	for _, tier := range tiers {
		if tier.Templates.Intersects(set) {
			moved := Tier{tier.Rank, tier.Templates.Clone()}
			moved.Templates.And(set)
			change(&moved.Rank)
			tier.Templates.AndNot(set)
			tiers = append(tiers, moved)
		}
	}
	slices.SortFunc(tiers, func(a, b Tier) int { return a.Compare(b.Rank) })
	merged := tiers[:0]
	for _, tier := range tiers {
		switch last := len(merged) - 1; {
		case tier.Templates.IsEmpty():
		case last >= 0 && merged[last].Rank == tier.Rank:
			merged[last].Templates.Or(tier.Templates)
		default:
			merged = append(merged, tier)
		}
	}
	return merged
}

// Rank leaves out the preferences on hosts. The constraints may be nil.
func (p *Pod) Rank(c *Constraints, at Candidate) Rank {
	rank := p.NodeRules.Rank(at.Template)
	if c != nil {
		rank.Weight += c.Preferred.Weight(at)
	}
	return rank
}

// HostWeight returns that of the preferences on hosts that are met. The constraints may be nil.
func (p *Pod) HostWeight(c *Constraints, at Candidate) int32 {
	weight := p.NodeRules.HostWeight(at.Template)
	if c != nil {
		weight += c.PreferredOnHost.Weight(at)
	}
	return weight
}

// maxWeight bounds the weight of the pod's Rank in a pool.
func (p *Pod) maxWeight(c *Constraints, pool *Pool) (weight int32) {
	for i := range p.NodeRules.preferences {
		if preference := &p.NodeRules.preferences[i]; !preference.onHost && pool.firstIn(preference.sure) != nil {
			weight += preference.weight
		}
	}
	if c != nil {
		weight += c.Preferred.MaxWeight()
	}
	return weight
}
