package scheduling

import (
	"cmp"
	"slices"
)

// This file places pods one at a time: those whose place depends on other pods.

// A lane is the nodes that differ, for some classes, only in room and hostname.
type lane struct {
	rank
	// site is any of the lane's sites.
	site  *site
	pools []*site
	nodes []*node
	// full is the number of leading nodes that no pod fits on.
	full int
}

type layoutKey struct {
	best *tier
	keys string
}

// A search is where a group has got to in each of its lanes.
type search struct {
	lanes []*lane
	// cursors count the leading nodes that are of no use until the epoch changes.
	cursors []int32
	epoch   int
	// hostWeight is the most that a node can score for preferences on hosts.
	hostWeight int32
	// ceilings bound what each lane's nodes can score for them, until softEpoch changes.
	ceilings  []ceiling
	softEpoch int
	// turn is the node after the one last chosen for those preferences.
	turn int
	wave int
	// triedAt is the stamp of the last retry.
	triedAt int
}

// A ceiling is the best score among a lane's nodes, when it had so many.
type ceiling struct {
	nodes  int
	weight int32
}

// Waves, in the order of their placement.
const (
	// attached pods need others beside them, or are needed, so they take turns from the start.
	attachedWave = iota
	// solitary pods cannot share a node with their own kind.
	solitaryWave
	largeWave
	smallWave
)

// largeSize is the size from which the order of pods matters more than their mix.
const largeSize = 0.5

func (r *run) newSearch(g *group) *search {
	if g.ties == nil {
		g.ties = &ties{}
	}
	s := &search{lanes: r.layout(g), hostWeight: g.nodeRules.hostWeight(), wave: smallWave}
	s.cursors = make([]int32, len(s.lanes))
	for _, c := range g.softHost {
		s.hostWeight += c.weight
	}
	if s.hostWeight > 0 {
		s.ceilings = make([]ceiling, len(s.lanes))
	}
	switch {
	case g.follows() || slices.ContainsFunc(g.feeds, func(c *counter) bool { return c.attracts || c.preferred }):
		s.wave = attachedWave
	case g.isSolitary() || slices.ContainsFunc(g.hardHost, func(c check) bool { return c.kind == spread }):
		s.wave = solitaryWave
	case g.size > largeSize:
		s.wave = largeWave
	}
	return s
}

// has reports whether the group has a hard rule of the kind.
func (g *group) has(kind ruleKind) bool {
	return slices.ContainsFunc(g.podRules, func(r podRule) bool { return r.kind == kind && !r.soft })
}

// follows reports whether the group needs to be beside some pods, or prefers to be beside others of the batch.
func (g *group) follows() bool {
	onOthers := func(c check) bool { return c.kind == affinity && c.self == 0 && c.counter.fed }
	return g.has(affinity) || slices.ContainsFunc(g.softSite, onOthers) || slices.ContainsFunc(g.softHost, onOthers)
}

func (g *group) isSolitary() bool {
	return g.ports != nil || g.ties != nil && slices.ContainsFunc(g.hardHost, func(c check) bool { return c.kind == antiAffinity && c.self == 1 })
}

// layout returns the group's lanes, the best first.
func (r *run) layout(g *group) []*lane {
	var keys []*topologyKey
	r.buffer = r.buffer[:0]
	for _, checks := range [][]check{g.hardSite, g.softSite} {
		for _, c := range checks {
			if !slices.Contains(keys, c.counter.key) {
				keys, r.buffer = append(keys, c.counter.key), r.buffer.text(c.counter.key.name)
			}
		}
	}
	key := layoutKey{g.nodeRules.tiers[0], string(r.buffer)}
	if lanes, ok := r.layouts[key]; ok {
		return lanes
	}
	var lanes []*lane
	laneOf := make([]*lane, len(r.sites))
	for _, t := range g.nodeRules.tiers {
		byDomains := map[string]*lane{}
		for i := range t.sites.all() {
			r.buffer = r.buffer[:0]
			for _, k := range keys {
				r.buffer = r.buffer.number(int(k.domains[i]))
			}
			l := byDomains[string(r.buffer)]
			if l == nil {
				l = &lane{rank: t.rank, site: r.sites[i]}
				byDomains[string(r.buffer)], lanes = l, append(lanes, l)
			}
			if laneOf[i] = l; r.sites[i].isPool() {
				l.pools, r.lanesOf[i] = append(l.pools, r.sites[i]), append(r.lanesOf[i], l)
			}
		}
	}
	for _, n := range r.nodes {
		if l := laneOf[n.site.index]; l != nil && !r.isFull(n) {
			l.nodes = append(l.nodes, n)
		}
	}
	r.layouts[key] = lanes
	return lanes
}

func (r *run) placeSingly(groups []*group) {
	for _, g := range groups {
		if r.cancelled() {
			return
		}
		g.search = r.newSearch(g)
	}
	order := func(a, b *group) int {
		if a.search.wave == attachedWave && b.search.wave == attachedWave {
			return 0
		}
		return cmp.Or(a.search.wave-b.search.wave, a.choices-b.choices)
	}
	needsOthers := func(g *group) int {
		if g.follows() {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Or(order(a, b), needsOthers(a)-needsOthers(b)) })
	for wave := range stretches(groups, func(a, b *group) bool { return order(a, b) == 0 }) {
		// The groups take turns in proportion, so that each node gets the batch's own mix of CPU and memory.
		pods, most := 0, 0
		for _, g := range wave {
			pods, most = pods+g.left, max(most, g.left)
		}
		rounds := min(most, 4*pods/len(wave))
		if wave[0].search.wave == largeWave || len(wave) == 1 && wave[0].search.wave != attachedWave {
			rounds = 1
		}
		for round := rounds - 1; round >= 0 && !r.stopped; round-- {
			for _, g := range wave {
				r.placeUntil(g, int(int64(g.count)*int64(round)/int64(rounds)))
			}
			if wave[0].search.wave == attachedWave {
				r.retry() // a pod of higher priority may be waiting for one of these
			}
		}
		for _, g := range wave {
			if g.left > 0 && (g.has(affinity) || g.has(spread)) {
				r.waiting = append(r.waiting, g)
			}
		}
		r.retry()
	}
}

func (r *run) placeUntil(g *group, left int) {
	for g.left > left && !r.cancelled() {
		if !r.placeOne(g) {
			return
		}
	}
}

// retry places the waiting pods until none of them can move.
func (r *run) retry() {
	for before := -1; before != len(r.log) && !r.stopped; {
		before = len(r.log)
		for _, g := range r.waiting {
			if g.search.triedAt != r.stamp(g) {
				r.placeUntil(g, 0)
				g.search.triedAt = r.stamp(g)
			}
		}
		r.waiting = slices.DeleteFunc(r.waiting, func(g *group) bool { return g.left == 0 })
	}
}

// stamp is positive, and grows with everything that could let a waiting pod in.
func (r *run) stamp(g *group) int {
	stamp := 1 + len(r.nodes)
	for i := range g.hardSite {
		stamp += g.hardSite[i].counter.total
	}
	for i := range g.hardHost {
		stamp += g.hardHost[i].counter.total
	}
	return stamp
}

func (r *run) placeOne(g *group) bool {
	s := g.search
	s.refresh(g.ties)

	// chosen is the best node with its preferences on hosts counted. Those must
	// not add a node, so a new one has to beat what the nodes offer without them.
	var chosen *node
	var chosenRank, offered rank
	for i, l := range s.lanes {
		if chosen != nil && g.outranks(l, chosenRank, s.hostWeight) {
			break
		}
		at := spot{site: l.site}
		if !passAll(g.hardSite, at) {
			continue
		}
		n, hostWeight := r.bestNode(g, i)
		if n == nil {
			continue
		}
		rank := l.rank
		rank.weight += metWeight(g.softSite, at)
		if chosen == nil || rank.compare(offered) < 0 {
			offered = rank
		}
		rank.weight += hostWeight
		if order := rank.compare(chosenRank); chosen == nil || order < 0 || order == 0 && n.index < chosen.index {
			chosen, chosenRank = n, rank
		}
	}
	pool, poolRank := r.bestPool(g, chosen != nil, offered)
	if pool != nil && chosen != nil && s.hostWeight > 0 {
		// They do count for staying, so it has to beat the chosen node with them too.
		whole := poolRank
		if whole.weight += g.hostWeightAt(r.nextSpot(pool)); whole.compare(chosenRank) >= 0 {
			pool = nil
		}
	}
	if pool != nil {
		chosen, offered = nil, poolRank
	} else if chosen == nil {
		return false
	}
	if g.left > 1 && g.claimsHost() {
		chosen, pool = r.roomiest(g, offered, chosen, pool)
	}
	if pool != nil {
		chosen = r.grow(pool)
	}
	r.commit(g, chosen)
	s.turn = chosen.index + 1
	return true
}

// rankAt leaves out the preferences on hosts.
func (g *group) rankAt(at spot) rank {
	rank := g.nodeRules.rankAt(at.site)
	rank.weight += metWeight(g.softSite, at)
	return rank
}

func (g *group) hostWeightAt(at spot) int32 {
	return g.nodeRules.weightAt(at.site, true) + metWeight(g.softHost, at)
}

// outranks reports whether a rank is better than anything in the lane, and so in those after it.
func (g *group) outranks(l *lane, best rank, bonus int32) bool {
	if best.softTaints != l.softTaints {
		return best.softTaints < l.softTaints
	}
	for i := range g.softSite {
		bonus += g.softSite[i].weight
	}
	return best.weight > l.weight+bonus
}

// refresh starts the search again if a node that failed a check could pass it now.
func (s *search) refresh(t *ties) {
	hard, soft := epochOf(t.hardHost), epochOf(t.softHost)
	if hard != s.epoch {
		clear(s.cursors)
	}
	if hard != s.epoch || soft != s.softEpoch {
		clear(s.ceilings)
	}
	s.epoch, s.softEpoch = hard, soft
}

// epochOf changes whenever one of the checks gets easier to pass.
func epochOf(checks []check) (epoch int) {
	for i := range checks {
		switch c := &checks[i]; c.kind {
		case affinity:
			epoch = epoch*1_000_003 + c.counter.total
		case spread:
			epoch = epoch*1_000_003 + c.floor(spot{}, 0, 0)
		}
	}
	return epoch
}

// bestNode returns the first node of a lane that can take the pod or, if the
// pod has preferences on hosts, the one that meets most of them.
func (r *run) bestNode(g *group, lane int) (*node, int32) {
	s, l := g.search, g.search.lanes[lane]
	for l.full < len(l.nodes) && r.isFull(l.nodes[l.full]) {
		l.full++
	}
	takes := func(n *node) bool { return n.holds(g.demand) && passAll(g.hardHost, n.spot()) }
	first := max(int(s.cursors[lane]), l.full)
	for first < len(l.nodes) && !takes(l.nodes[first]) {
		first++
	}
	if s.cursors[lane] = int32(first); first == len(l.nodes) {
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
	start, _ := slices.BinarySearchFunc(nodes, s.turn, func(n *node, index int) int { return n.index - index })
	var best *node
	var bestWeight int32
	for i := range nodes {
		if i += start; i >= len(nodes) {
			i -= len(nodes)
		}
		if n := nodes[i]; takes(n) {
			if weight := g.hostWeightAt(n.spot()); best == nil || weight > bestWeight {
				if best, bestWeight = n, weight; weight == most {
					break
				}
			}
		}
	}
	s.ceilings[lane] = ceiling{len(l.nodes), bestWeight}
	return best, bestWeight
}

func (r *run) commit(g *group, n *node) {
	if g.ties == nil {
		g.ties = &ties{}
	}
	at := n.spot()
	rank := g.rankAt(at)
	r.hostWeight += int(g.hostWeightAt(at))
	for i := range g.hardSite {
		g.hardSite[i].consult(at)
	}
	for i := range g.hardHost {
		g.hardHost[i].consult(at)
	}
	unmet := 0
	if len(g.softSite)+len(g.softHost) > 0 {
		var buffer [4]Step
		if steps := g.appendSteps(buffer[:0], at); len(steps) > 0 {
			if len(r.unmet) == 0 || !slices.Equal(steps, r.unmet[len(r.unmet)-1]) {
				r.unmet = append(r.unmet, slices.Clone(steps))
			}
			unmet = len(r.unmet)
		}
	}
	for _, c := range g.feeds {
		c.add(at, 1)
	}
	r.record(g, n, 1, rank, unmet)
}
