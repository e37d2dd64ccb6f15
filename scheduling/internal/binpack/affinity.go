package binpack

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// This file chooses a pod's node so that the pods with a required affinity to it fit there too.

// An affinityTarget says which pods have an affinity to the pods of one counter.
type affinityTarget struct {
	// wanted is set if some pod requires affinity to them, or prefers it and is not one of them.
	wanted bool
	// dependents require affinity to them by hostname.
	dependents []*group
	// pending is the number of the counter's pods that are not placed yet.
	pending int
}

func (r *run) findAffinityTargets() {
	r.affinityTargets = make([]affinityTarget, len(r.Counters))
	if len(r.Counters) == 0 {
		return
	}
	for _, i := range r.sorted {
		g := &r.groups[i]
		if g.choices == 0 {
			continue
		}
		for _, c := range g.Counters {
			r.affinityTargets[c.Index].pending += g.left
		}
		for _, checks := range [...]filter.Checks{g.Required, g.RequiredOnHost, g.Preferred, g.PreferredOnHost} {
			for _, c := range checks {
				if !isAffinity(c) || c.Soft && c.SelectsSelf {
					continue
				}
				a := &r.affinityTargets[c.Counter.Index]
				a.wanted = true
				if !c.Soft && c.Counter.Label.IsHost {
					a.dependents = append(a.dependents, g)
				}
			}
		}
	}
}

// dependsOnOthers reports whether the group has a required pod affinity, or a preferred one to other
// pods of the batch.
func (g *group) dependsOnOthers() bool {
	onOthers := func(c *filter.Check) bool { return isAffinity(c) && !c.SelectsSelf && c.Counter.Classes > 0 }
	return g.requires(isAffinity) || slices.ContainsFunc(g.Preferred, onOthers) || slices.ContainsFunc(g.PreferredOnHost, onOthers)
}

func (r *run) isAffinityTarget(g *group) bool {
	return slices.ContainsFunc(g.Counters, func(c *filter.Counter) bool { return r.affinityTargets[c.Index].wanted })
}

// colocatedPods are some pods of a group that should go on the same node as the pod being placed.
type colocatedPods struct {
	*group
	count int
}

// maxColocated bounds the groups that one placement looks ahead to.
const maxColocated = 64

// colocatedWith returns the pods that should share a node with the group's next pod: its share of the group's
// dependents, and of theirs in turn.
func (r *run) colocatedWith(g *group) []colocatedPods {
	if g.search.phase != affinityPhase {
		return nil
	}
	all := []colocatedPods{{g, 1}}
	for i := 0; i < len(all); i++ {
		target := all[i]
		for _, c := range target.Counters {
			a := &r.affinityTargets[c.Index]
			for len(a.dependents) > 0 && a.dependents[0].left == 0 {
				a.dependents = a.dependents[1:]
			}
			for _, dependent := range a.dependents[:min(len(a.dependents), maxColocated)] {
				count := min(dependent.left, (dependent.left*target.count+a.pending-1)/max(a.pending, 1), dependent.expectedPerNode())
				isListed := slices.ContainsFunc(all[1:], func(listed colocatedPods) bool { return listed.group == dependent })
				switch {
				case dependent == g && c.Total() > 0:
					continue
				case dependent == g: // the first pod chooses the one node that all must share
					count = dependent.expectedPerNode() - 1
				}
				if count > 0 && !isListed && len(all) <= maxColocated {
					all = append(all, colocatedPods{dependent, count})
				}
			}
		}
	}
	return all[1:]
}

// placeWithRoomFor returns the place that takes the pod and as many of the colocated pods as possible. It has no
// more untolerated soft taints than the first choice.
func (r *run) placeWithRoomFor(g *group, colocated []colocatedPods, first place) place {
	wanted := 0
	for _, c := range colocated {
		wanted += c.count
	}
	best, most := first, r.colocatedAt(g, colocated, first)
	if most == wanted {
		return first
	}
	// equals are the instance types that are as good as best, if that is a new node.
	var equals []*filter.Template
	consider := func(p place, at filter.Candidate) {
		p.rank = g.Pod.Rank(g.Constraints, at)
		n := r.colocatedAt(g, colocated, p)
		order := cmp.Or(most-n, p.rank.Compare(best.rank), boolToInt(p.node == nil)-boolToInt(best.node == nil))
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
	for _, set := range g.search.nodeSets {
		if set.SoftTaints > first.rank.SoftTaints {
			break
		}
		if g.Required.Pass(set.at) {
			for _, n := range set.nodes[set.full:] {
				if g.takes(n) {
					consider(place{node: n}, n.Candidate())
				}
			}
		}
		for _, t := range set.growable {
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

// colocatedAt returns how many of the colocated pods would fit at a place beside the pod.
func (r *run) colocatedAt(g *group, colocated []colocatedPods, p place) (taken int) {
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
	for _, c := range colocated {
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

// placeColocated places the colocated pods at once, before others use up the node. Those of a lower
// priority must wait.
func (r *run) placeColocated(g *group, colocated []colocatedPods) {
	lefts := make([]int, len(colocated))
	for i, c := range colocated {
		lefts[i] = c.left - c.count
	}
	for i, c := range colocated {
		if c.priority >= g.priority || r.ignorePriority {
			r.searchOf(c.group)
			r.placeUntil(c.group, lefts[i])
		}
	}
}
