package binpack

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// This file places pods one at a time: those whose place depends on other pods.

// A search remembers how far a group has searched each of its node sets, so that its next pod goes on from there.
type search struct {
	nodeSets []*nodeSet
	// cursors has, for each node set, the number of leading nodes that have refused the pod. They are reset when
	// version changes, since a refused node may pass then.
	cursors []int32
	version int
	// hostWeight is the most that a node can score for preferences on hosts.
	hostWeight int32
	// weightBounds has, for each node set, the most that its nodes can score for those preferences.
	// They are reset when softVersion changes.
	weightBounds []weightBound
	softVersion  int
	// nextNode is the index after that of the node chosen last. Scoring starts there.
	nextNode int
	phase    phase
	// noNewNodes stops at the first pod that would add a node.
	noNewNodes bool
	// waiting is set while the group is in sequentialState.waiting. triedAt is run.progress at its last retry.
	waiting bool
	triedAt int
}

// A weightBound is the best host preference score in a node set. It holds while the set has this number of nodes.
type weightBound struct {
	nodes  int
	weight int32
}

// A phase is a set of groups whose pods are placed interleaved.
type phase int

// The phases, in their order.
const (
	// affinityPhase has the pods that have a pod affinity, or are the target of one.
	affinityPhase phase = iota
	// onePerNodePhase has the pods that cannot share a node with their own replicas, or that spread over hosts.
	onePerNodePhase
	largePhase
	smallPhase
)

// largeSize is the class.size above which pods are placed in order of size, and not interleaved.
const largeSize = 0.5

func (r *run) searchOf(g *group) *search {
	if g.search != nil {
		return g.search
	}
	s := &search{
		nodeSets:   r.nodeSetsOf(g),
		hostWeight: g.Pod.NodeRules.MaxHostWeight() + g.PreferredOnHost.MaxWeight(),
		phase:      smallPhase,
	}
	s.cursors = make([]int32, len(s.nodeSets))
	if s.hostWeight > 0 {
		s.weightBounds = make([]weightBound, len(s.nodeSets))
	}
	switch {
	case g.dependsOnOthers() || r.isAffinityTarget(g):
		s.phase = affinityPhase
	case g.isOnePerNode() || slices.ContainsFunc(g.RequiredOnHost, isSpread):
		s.phase = onePerNodePhase
	case g.size > largeSize:
		s.phase = largePhase
	}
	g.search = s
	return s
}

// requires reports whether the group has such a hard rule.
func (g *group) requires(match func(*filter.Check) bool) bool {
	return slices.ContainsFunc(g.Required, match) || slices.ContainsFunc(g.RequiredOnHost, match)
}

func repelsSelf(c *filter.Check) bool { return c.Repels() && c.SelectsSelf }

func (g *group) isOnePerNode() bool {
	return g.hasPorts || slices.ContainsFunc(g.RequiredOnHost, repelsSelf)
}

func (r *run) placeSequentially(groups []*group) {
	for _, g := range groups {
		if r.cancelled() {
			return
		}
		r.searchOf(g)
	}
	order := func(a, b *group) int {
		if a.search.phase == affinityPhase && b.search.phase == affinityPhase {
			return 0
		}
		return cmp.Or(cmp.Compare(a.search.phase, b.search.phase), a.choices-b.choices)
	}
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(order(a, b), boolToInt(a.dependsOnOthers())-boolToInt(b.dependsOnOthers()))
	})
	for groups := range chunkBy(groups, func(a, b *group) bool { return order(a, b) == 0 }) {
		r.interleave(groups)
		for _, g := range groups {
			if g.left > 0 && !g.search.noNewNodes && (g.requires(isAffinity) || g.requires(isSpread)) {
				r.wait(g)
			}
		}
		r.retryWaiting()
	}
}

// interleave places the groups in proportion to their sizes, so that each node gets the batch's own
// mix of CPU and memory.
func (r *run) interleave(groups []*group) {
	pods, most := 0, 0
	for _, g := range groups {
		pods, most = pods+g.left, max(most, g.left)
	}
	phase, rounds := groups[0].search.phase, min(most, max(4*pods/len(groups), 1))
	if phase == largePhase || len(groups) == 1 && phase != affinityPhase {
		rounds = 1
	}
	for round := rounds - 1; round >= 0 && !r.stopped; round-- {
		for _, g := range groups {
			r.placeUntil(g, int(int64(g.Count)*int64(round)/int64(rounds)))
		}
		if phase == affinityPhase {
			r.retryWaiting() // a pod of higher priority may be waiting for one of these
		}
	}
}

func (r *run) placeUntil(g *group, left int) {
	for g.left > left && !r.cancelled() {
		if !r.placeOne(g) {
			return
		}
	}
}

func (r *run) wait(g *group) {
	if s := r.searchOf(g); !s.waiting {
		s.waiting, r.sequential.waiting = true, append(r.sequential.waiting, g)
	}
}

// retryWaiting places the waiting pods until none of them can move.
func (r *run) retryWaiting() {
	for before := -1; before != len(r.bindings) && !r.stopped; {
		before = len(r.bindings)
		for _, g := range r.sequential.waiting {
			if g.search.triedAt != r.progress(g) {
				r.placeUntil(g, 0)
				g.search.triedAt = r.progress(g)
			}
		}
		r.sequential.waiting = slices.DeleteFunc(r.sequential.waiting, func(g *group) bool { return g.left == 0 })
	}
}

// progress is a positive number that grows whenever something happens that could let a waiting pod fit.
func (r *run) progress(g *group) int {
	progress := 1 + len(r.Nodes)
	for _, checks := range [...]filter.Checks{g.Required, g.RequiredOnHost} {
		for _, c := range checks {
			if !c.Repels() {
				progress += c.Counter.Total()
			}
		}
	}
	return progress
}

// A place is a node, or else an instance type to add a node of.
type place struct {
	node     *filter.Node
	template *filter.Template
	rank     filter.Rank
}

func (r *run) placeOne(g *group) bool {
	to, found := r.bestPlace(g)
	if !found {
		return false
	}
	colocated := r.colocatedWith(g)
	if len(colocated) > 0 {
		to = r.placeWithRoomFor(g, colocated, to)
	}
	if to.node == nil {
		if g.search.noNewNodes {
			return false
		}
		to.node = r.grow(to.template)
	}
	r.commit(g, to.node, 1)
	g.search.nextNode = to.node.Index + 1
	r.placeColocated(g, colocated)
	return true
}

func (r *run) bestPlace(g *group) (place, bool) {
	s := g.search
	s.refresh(g.Constraints)

	// chosen is the best existing node, with host preferences counted. Those must never cause a node to be added, so
	// a new node has to beat offered: the best rank of an existing node without them.
	var chosen *filter.Node
	var chosenRank, offered filter.Rank
	for i, set := range s.nodeSets {
		if chosen != nil && g.outranks(set, chosenRank, s.hostWeight) {
			break
		}
		if !g.Required.Pass(set.at) {
			continue
		}
		n, hostWeight := r.bestNode(g, i)
		if n == nil {
			continue
		}
		rank := set.Rank
		rank.Weight += g.Preferred.Weight(set.at)
		if chosen == nil || rank.Compare(offered) < 0 {
			offered = rank
		}
		rank.Weight += hostWeight
		if order := rank.Compare(chosenRank); chosen == nil || order < 0 || order == 0 && n.Index < chosen.Index {
			chosen, chosenRank = n, rank
		}
	}
	template, rank := r.bestTemplate(g, chosen != nil, offered)
	if template == nil {
		return place{node: chosen, rank: offered}, chosen != nil
	}
	if chosen != nil && s.hostWeight > 0 {
		// Host preferences can still keep the pod on an existing node, so the new one must also win
		// with them counted.
		whole := rank
		whole.Weight += g.Pod.HostWeight(g.Constraints, r.Next(template))
		if whole.Compare(chosenRank) >= 0 {
			return place{node: chosen, rank: offered}, true
		}
	}
	return place{template: template, rank: rank}, true
}

// outranks reports whether a rank is better than any in the node set, and so in the sets after it.
func (g *group) outranks(set *nodeSet, best filter.Rank, bonus int32) bool {
	if best.SoftTaints != set.SoftTaints {
		return best.SoftTaints < set.SoftTaints
	}
	return best.Weight > set.Weight+bonus+g.Preferred.MaxWeight()
}

// refresh starts the search again if a node that failed a check could pass it now.
func (s *search) refresh(c *filter.Constraints) {
	hard, soft := c.RequiredOnHost.Version(), c.PreferredOnHost.Version()
	if hard != s.version {
		clear(s.cursors)
	}
	if hard != s.version || soft != s.softVersion {
		clear(s.weightBounds)
	}
	s.version, s.softVersion = hard, soft
}

// takes runs the filters that differ among the nodes of a node set.
func (g *group) takes(n *filter.Node) bool {
	return n.Fits(g.Pod) && g.RequiredOnHost.Pass(n.Candidate())
}

// bestNode returns the first node of a node set that can take the pod or, if the pod has host preferences, the one
// with the highest score for them.
func (r *run) bestNode(g *group, index int) (*filter.Node, int32) {
	s, set := g.search, g.search.nodeSets[index]
	for set.full < len(set.nodes) && r.isFull(set.nodes[set.full]) {
		set.full++
	}
	first := max(int(s.cursors[index]), set.full)
	for first < len(set.nodes) && !g.takes(set.nodes[first]) {
		first++
	}
	s.cursors[index] = int32(first)
	if first == len(set.nodes) {
		return nil, 0
	}
	if s.hostWeight == 0 {
		return set.nodes[first], 0
	}

	// Starting after the last choice finds a node that meets every preference soonest.
	nodes, most := set.nodes[first:], s.hostWeight
	if s.weightBounds[index].nodes == len(set.nodes) {
		most = s.weightBounds[index].weight
	}
	start, _ := slices.BinarySearchFunc(nodes, s.nextNode, func(n *filter.Node, index int) int { return n.Index - index })
	var best *filter.Node
	bestWeight := int32(-1)
	for i := 0; i < len(nodes) && bestWeight < most; i++ {
		n := nodes[(start+i)%len(nodes)]
		if !g.takes(n) {
			continue
		}
		if weight := g.Pod.HostWeight(g.Constraints, n.Candidate()); weight > bestWeight {
			best, bestWeight = n, weight
		}
	}
	s.weightBounds[index] = weightBound{len(set.nodes), bestWeight}
	return best, bestWeight
}
