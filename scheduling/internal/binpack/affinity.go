package binpack

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// This file places a pod where there is room for those that require its node.

// An attraction is what the pods of one counter mean to the affinity of others.
type attraction struct {
	// wanted is set if a pod requires to be near them, or prefers it and is not one of them.
	wanted bool
	// followers require their node.
	followers []*group
	// pending is the number of them that are not placed yet.
	pending int
}

func (r *run) findAttractions() {
	r.attracted = make([]attraction, len(r.Counters))
	if len(r.Counters) == 0 {
		return
	}
	for _, i := range r.sorted {
		g := &r.groups[i]
		if g.choices == 0 {
			continue
		}
		for _, c := range g.Counters {
			r.attracted[c.Index].pending += g.left
		}
		for _, checks := range [...]filter.Checks{g.Required, g.RequiredOnHost, g.Preferred, g.PreferredOnHost} {
			for _, c := range checks {
				if !isAffinity(c) || c.Soft && c.SelectsSelf {
					continue
				}
				a := &r.attracted[c.Counter.Index]
				a.wanted = true
				if !c.Soft && c.Counter.Label.IsHost {
					a.followers = append(a.followers, g)
				}
			}
		}
	}
}

// follows reports whether the group needs to be beside some pods, or prefers to be beside others of the batch.
func (g *group) follows() bool {
	onOthers := func(c *filter.Check) bool { return isAffinity(c) && !c.SelectsSelf && c.Counter.Classes > 0 }
	return g.requires(isAffinity) || slices.ContainsFunc(g.Preferred, onOthers) || slices.ContainsFunc(g.PreferredOnHost, onOthers)
}

func (r *run) isFollowed(g *group) bool {
	return slices.ContainsFunc(g.Counters, func(c *filter.Counter) bool { return r.attracted[c.Index].wanted })
}

// A companion is some pods that should go on the node of another.
type companion struct {
	*group
	count int
}

// maxCompanions bounds the groups that one placement looks ahead to.
const maxCompanions = 64

// companionsOf returns the next pod's share of the pods that require its node, and of those that require theirs.
func (r *run) companionsOf(g *group) []companion {
	if g.search.phase != affinityPhase {
		return nil
	}
	all := []companion{{g, 1}}
	for i := 0; i < len(all); i++ {
		leader := all[i]
		for _, c := range leader.Counters {
			a := &r.attracted[c.Index]
			for len(a.followers) > 0 && a.followers[0].left == 0 {
				a.followers = a.followers[1:]
			}
			for _, f := range a.followers[:min(len(a.followers), maxCompanions)] {
				count := min(f.left, (f.left*leader.count+a.pending-1)/max(a.pending, 1), f.expectedPerNode())
				isListed := slices.ContainsFunc(all[1:], func(listed companion) bool { return listed.group == f })
				switch {
				case f == g && c.Total() > 0:
					continue
				case f == g: // the first pod chooses the one node that all must share
					count = f.expectedPerNode() - 1
				}
				if count > 0 && !isListed && len(all) <= maxCompanions {
					all = append(all, companion{f, count})
				}
			}
		}
	}
	return all[1:]
}

// placeWithRoomFor returns the place that takes the pod and most of its companions, with no more soft taints than the first choice.
func (r *run) placeWithRoomFor(g *group, companions []companion, first place) place {
	wanted := 0
	for _, c := range companions {
		wanted += c.count
	}
	best, most := first, r.companionsAt(g, companions, first)
	if most == wanted {
		return first
	}
	// equals are the instance types that are as good as best, if that is a new node.
	var equals []*filter.Template
	consider := func(p place, at filter.Candidate) {
		p.rank = g.Pod.Rank(g.Constraints, at)
		n := r.companionsAt(g, companions, p)
		order := cmp.Or(most-n, p.rank.Compare(best.rank), one(p.node == nil)-one(best.node == nil))
		if order == 0 && p.node == nil {
			order = cmp.Compare(best.template.Priority(), p.template.Priority())
		}
		if order < 0 {
			best, most, equals = p, n, equals[:0]
		}
		if order <= 0 && p.node == nil {
			equals = append(equals, p.template)
		}
	}
	for _, l := range g.search.lanes {
		if l.SoftTaints > first.rank.SoftTaints {
			break
		}
		if g.Required.Pass(l.at) {
			for _, n := range l.nodes[l.full:] {
				if g.takes(n) {
					consider(place{node: n}, n.Candidate())
				}
			}
		}
		for _, t := range l.growable {
			if r.canAddFor(g, t) {
				consider(place{template: t}, r.Next(t))
			}
		}
	}
	if len(equals) > 0 {
		best.template = r.bestValue(g, equals)
	}
	return best
}

// companionsAt returns how many of the companions the place would take beside the pod.
func (r *run) companionsAt(g *group, companions []companion, p place) (taken int) {
	var at filter.Candidate
	var available *filter.Available
	if p.node != nil {
		at, available = p.node.Candidate(), &p.node.Available
	} else {
		at, available = r.Next(p.template), &p.template.Available
	}
	left := &r.scratch
	left.CopyFrom(&available.Resources)
	left.Subtract(g.Pod.Requests, 1)
	for _, c := range companions {
		n := min(c.count, left.Capacity(c.Pod.Requests))
		if n == 0 || !c.Pod.NodeRules.Allowed.Has(at.Template.Index) || !available.Holds(c.Pod.Requests) {
			continue
		}
		if failed := c.Failed(at); failed == nil || isAffinity(failed) {
			left.Subtract(c.Pod.Requests, n)
			taken += n
		}
	}
	return taken
}

// placeCompanions gives them their turn at once, before others take the room. Those of a lower priority must wait.
func (r *run) placeCompanions(g *group, companions []companion) {
	lefts := make([]int, len(companions))
	for i, c := range companions {
		lefts[i] = c.left - c.count
	}
	for i, c := range companions {
		if c.priority >= g.priority || r.ignorePriority {
			r.searchOf(c.group)
			r.placeUntil(c.group, lefts[i])
		}
	}
}
