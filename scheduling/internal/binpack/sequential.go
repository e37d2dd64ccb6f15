package binpack

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// This file places pods one at a time: those whose place depends on other pods.

// A search is where a group has got to in each of its lanes.
type search struct {
	lanes []*lane
	// cursors count the leading nodes that are of no use until the version changes.
	cursors []int32
	version int
	// hostWeight is the most that a node can score for preferences on hosts.
	hostWeight int32
	// ceilings bound what each lane's nodes can score for them, until softVersion changes.
	ceilings    []ceiling
	softVersion int
	// turn is the node after the one last chosen for those preferences.
	turn  int
	phase phase
	// noNewNodes stops at the first pod that would add a node.
	noNewNodes bool
	// waiting is set for one of lanes.waiting, and triedAt is the progress at its last retry.
	waiting bool
	triedAt int
}

// A ceiling is the best score among a lane's nodes, when it had so many.
type ceiling struct {
	nodes  int
	weight int32
}

// A phase is some groups that take turns.
type phase int

// The phases, in their order.
const (
	// affinityPhase has the pods that need others beside them, or are needed.
	affinityPhase phase = iota
	// onePerNodePhase has those that cannot share a node with their own kind.
	onePerNodePhase
	largePhase
	smallPhase
)

// largeSize is the size from which the order of pods matters more than their mix.
const largeSize = 0.5

func (r *run) searchOf(g *group) *search {
	if g.search != nil {
		return g.search
	}
	s := &search{lanes: r.layout(g), hostWeight: g.Pod.NodeRules.MaxHostWeight() + g.PreferredOnHost.MaxWeight(), phase: smallPhase}
	s.cursors = make([]int32, len(s.lanes))
	if s.hostWeight > 0 {
		s.ceilings = make([]ceiling, len(s.lanes))
	}
	switch {
	case g.follows() || r.isFollowed(g):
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
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Or(order(a, b), one(a.follows())-one(b.follows())) })
	for groups := range chunkBy(groups, func(a, b *group) bool { return order(a, b) == 0 }) {
		r.takeTurns(groups)
		for _, g := range groups {
			if g.left > 0 && !g.search.noNewNodes && (g.requires(isAffinity) || g.requires(isSpread)) {
				r.wait(g)
			}
		}
		r.retryWaiting()
	}
}

// takeTurns places the groups in proportion, so that each node gets the batch's own mix of CPU and memory.
func (r *run) takeTurns(groups []*group) {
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
		s.waiting, r.lanes.waiting = true, append(r.lanes.waiting, g)
	}
}

// retryWaiting places the waiting pods until none of them can move.
func (r *run) retryWaiting() {
	for before := -1; before != len(r.bindings) && !r.stopped; {
		before = len(r.bindings)
		for _, g := range r.lanes.waiting {
			if g.search.triedAt != r.progress(g) {
				r.placeUntil(g, 0)
				g.search.triedAt = r.progress(g)
			}
		}
		r.lanes.waiting = slices.DeleteFunc(r.lanes.waiting, func(g *group) bool { return g.left == 0 })
	}
}

// progress is positive, and grows with everything that could let a waiting pod in.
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
	companions := r.companionsOf(g)
	if len(companions) > 0 {
		to = r.placeWithRoomFor(g, companions, to)
	}
	if to.node == nil {
		if g.search.noNewNodes {
			return false
		}
		to.node = r.grow(to.template)
	}
	r.commit(g, to.node, 1)
	g.search.turn = to.node.Index + 1
	r.placeCompanions(g, companions)
	return true
}

func (r *run) bestPlace(g *group) (place, bool) {
	s := g.search
	s.refresh(g.Constraints)

	// chosen is the best node with its preferences on hosts counted. Those must
	// not add a node, so a new one has to beat what the nodes offer without them.
	var chosen *filter.Node
	var chosenRank, offered filter.Rank
	for i, l := range s.lanes {
		if chosen != nil && g.outranks(l, chosenRank, s.hostWeight) {
			break
		}
		if !g.Required.Pass(l.at) {
			continue
		}
		n, hostWeight := r.bestNode(g, i)
		if n == nil {
			continue
		}
		rank := l.Rank
		rank.Weight += g.Preferred.Weight(l.at)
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
		// They do count for staying, so it has to beat the chosen node with them too.
		whole := rank
		whole.Weight += g.Pod.HostWeight(g.Constraints, r.Next(template))
		if whole.Compare(chosenRank) >= 0 {
			return place{node: chosen, rank: offered}, true
		}
	}
	return place{template: template, rank: rank}, true
}

// outranks reports whether a rank is better than anything in the lane, and so in those after it.
func (g *group) outranks(l *lane, best filter.Rank, bonus int32) bool {
	if best.SoftTaints != l.SoftTaints {
		return best.SoftTaints < l.SoftTaints
	}
	return best.Weight > l.Weight+bonus+g.Preferred.MaxWeight()
}

// refresh starts the search again if a node that failed a check could pass it now.
func (s *search) refresh(c *filter.Constraints) {
	hard, soft := c.RequiredOnHost.Version(), c.PreferredOnHost.Version()
	if hard != s.version {
		clear(s.cursors)
	}
	if hard != s.version || soft != s.softVersion {
		clear(s.ceilings)
	}
	s.version, s.softVersion = hard, soft
}

// takes runs the filters that differ among the nodes of a lane.
func (g *group) takes(n *filter.Node) bool {
	return n.Fits(g.Pod) && g.RequiredOnHost.Pass(n.Candidate())
}

// bestNode returns the first node of a lane that can take the pod or, if the
// pod has preferences on hosts, the one that meets most of them.
func (r *run) bestNode(g *group, lane int) (*filter.Node, int32) {
	s, l := g.search, g.search.lanes[lane]
	for l.full < len(l.nodes) && r.isFull(l.nodes[l.full]) {
		l.full++
	}
	first := max(int(s.cursors[lane]), l.full)
	for first < len(l.nodes) && !g.takes(l.nodes[first]) {
		first++
	}
	s.cursors[lane] = int32(first)
	if first == len(l.nodes) {
		return nil, 0
	}
	if s.hostWeight == 0 {
		return l.nodes[first], 0
	}

	// Going round from the last choice finds a node that meets everything soonest.
	nodes, most := l.nodes[first:], s.hostWeight
	if s.ceilings[lane].nodes == len(l.nodes) {
		most = s.ceilings[lane].weight
	}
	start, _ := slices.BinarySearchFunc(nodes, s.turn, func(n *filter.Node, index int) int { return n.Index - index })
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
	s.ceilings[lane] = ceiling{len(l.nodes), bestWeight}
	return best, bestWeight
}
