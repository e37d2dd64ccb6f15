package scheduling

import (
	"cmp"
	"context"
	"iter"
	"slices"
)

// checkInterval is the number of steps between looks at the context.
const checkInterval = 256

// A run is one attempt at placing a batch.
type run struct {
	*topology
	plan
	ctx     context.Context
	ticks   int
	stopped bool

	groups []group
	nodes  []*node
	// sizes is the number of nodes of each pool.
	sizes []int
	log   []entry
	unmet [][]Step
	// softTaints and weight add up the ranks of the placed pods, and hostWeight their met preferences on hosts.
	softTaints, weight, hostWeight int
	// upset is set when a node was added that a placed pod's rules had not allowed for.
	upset bool

	// leastCPU and leastMemory are the smallest requests. A node with less is full.
	leastCPU, leastMemory int64

	layouts map[layoutKey][]*lane
	// lanesOf has the lanes that each pool is in.
	lanesOf [][]*lane
	// waiting are the groups that the placing of other pods may yet let in.
	waiting []*group
	// level is the groups of the priority that is being placed.
	level    []*group
	outlooks []outlook // by pool
	// examples has a node of each pool, and strays the nodes that are in none. They serve rejections.
	examples map[*Pool]*node
	strays   []*node

	spareNodes []node
	spareRoom  []int64
	scratch    room
}

// A group is the state of a class in a run.
type group struct {
	*class
	*ties
	run   *run
	index int32
	// left is the number of pods still to place, and softTaints the sum of those that the others tolerate.
	left, softTaints int

	// tier is where a group that is packed in bulk has got to.
	tier int
	// search is set for a group that is placed pod by pod.
	search *search

	// These serve the making of the solution.
	reported  int
	stepsSite *site
	steps     []Step
}

type node struct {
	vacancy
	site   *site
	index  int
	placed int
	name   string
}

func (n *node) spot() spot { return spot{site: n.site, node: n.index} }

// An entry says that a number of pods went to a node. If unmet is not zero,
// run.unmet[unmet-1] has the rules between pods that they gave up.
type entry struct{ group, node, count, unmet int32 }

func (s *Scheduler) newRun(ctx context.Context, classes []*class, p plan) *run {
	topology, ties := s.newTopology(classes, p.nodesOnly)
	r := &run{
		topology: topology, plan: p, ctx: ctx, groups: make([]group, len(classes)), sizes: make([]int, len(s.pools)),
		leastCPU: tooLarge, leastMemory: tooLarge, layouts: map[layoutKey][]*lane{}, lanesOf: make([][]*lane, len(s.pools)),
		outlooks: make([]outlook, len(s.pools)),
	}
	pods := 0
	for i, c := range classes {
		r.groups[i] = group{class: c, ties: ties[i], run: r, index: int32(i), left: c.count}
		r.leastCPU, r.leastMemory = min(r.leastCPU, c.cpu), min(r.leastMemory, c.memory)
		pods += c.count
		if p.sizing && ties[i] != nil {
			ties[i].hardHost = slices.DeleteFunc(ties[i].hardHost, func(c check) bool { return c.kind == spread })
		}
	}
	r.log = make([]entry, 0, pods)
	for _, at := range s.start {
		r.newNode(at)
	}
	for _, pool := range s.pools {
		r.sizes[pool.index] = pool.size
	}
	for _, pool := range p.ahead {
		r.grow(pool)
	}
	for i := 0; p.pessimistic && i < len(r.counters); i++ {
		if c := r.counters[i]; c.spread != nil {
			c.spread.open = slices.ContainsFunc(s.pools, func(pool *site) bool {
				domain := c.key.domainAt(r.nextSpot(pool))
				return r.sizes[pool.index] < pool.limit && c.counted(pool) && domain >= 0 && c.spread.isDomain.get(domain) == 0
			})
		}
	}
	return r
}

func (r *run) execute() *run {
	all := make([]*group, 0, len(r.groups))
	for i := range r.groups {
		if g := &r.groups[i]; g.choices > 0 {
			all = append(all, g)
		}
	}
	for level := range stretches(all, func(a, b *group) bool { return a.priority == b.priority }) {
		r.level = level
		clear(r.outlooks)
		switch r.order {
		case mixed:
			r.placeMixed(level)
		case choosyFirst:
			slices.SortStableFunc(level, func(a, b *group) int { return a.choices - b.choices })
			for groups := range stretches(level, func(a, b *group) bool { return a.choices == b.choices }) {
				r.placeMixed(groups)
			}
		case largestFirst:
			slices.SortStableFunc(level, func(a, b *group) int { return cmp.Or(cmp.Compare(b.cpu, a.cpu), cmp.Compare(b.memory, a.memory)) })
			for i := range level {
				r.placeSingly(level[i : i+1])
			}
		}
	}
	return r
}

// placeMixed starts with the pods that concern other pods: they decide how many
// nodes there must be, and the rest fill those.
func (r *run) placeMixed(groups []*group) {
	var single []*group
	bulk := make([]*group, 0, len(groups))
	for _, g := range groups {
		if g.ties != nil || g.ports != nil || g.shared != nil || g.nodeRules.hostWeight() > 0 {
			single = append(single, g)
		} else {
			bulk = append(bulk, g)
		}
	}
	r.placeSingly(single)
	if len(bulk) > 0 {
		r.packInBulk(bulk)
		r.retry()
	}
}

// stretches yields the runs of neighbours that are alike.
func stretches[T any](list []T, alike func(a, b T) bool) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for len(list) > 0 {
			n := 1
			for n < len(list) && alike(list[0], list[n]) {
				n++
			}
			if !yield(list[:n]) {
				return
			}
			list = list[n:]
		}
	}
}

// cancelled is cheap enough to call at every step.
func (r *run) cancelled() bool {
	if r.ticks++; r.ticks%checkInterval == 0 && r.ctx.Err() != nil {
		r.stopped = true
	}
	return r.stopped
}

func (r *run) nextSpot(pool *site) spot { return spot{pool, len(r.nodes), true} }

func (r *run) canGrow(pool *site) bool {
	return r.sizes[pool.index] < pool.limit && (!r.cautious || !r.upsets(pool))
}

func (r *run) upsets(pool *site) bool {
	at := r.nextSpot(pool)
	return slices.ContainsFunc(r.concerned(pool), func(c *counter) bool { return c.upsetBy(at) })
}

func (r *run) grow(pool *site) *node {
	at := r.nextSpot(pool)
	for _, c := range r.concerned(pool) {
		r.upset = r.upset || c.upsetBy(at)
		c.addNode(at)
	}
	r.hasNode[pool.index] = true
	r.sizes[pool.index]++
	n := r.newNode(pool)
	for _, l := range r.lanesOf[pool.index] {
		l.nodes = append(l.nodes, n)
	}
	return n
}

func (r *run) newNode(at *site) *node {
	const batch = 64
	width := len(at.other)
	if len(r.spareNodes) == 0 {
		r.spareNodes, r.spareRoom = make([]node, batch), make([]int64, batch*width)
	}
	n := &r.spareNodes[0]
	*n = node{site: at, index: len(r.nodes), vacancy: vacancy{ports: slices.Clip(at.ports), volumes: slices.Clip(at.volumes)}}
	n.other = r.spareRoom[:0:width]
	n.copyFrom(&at.room)
	r.spareNodes, r.spareRoom = r.spareNodes[1:], r.spareRoom[width:]
	r.nodes = append(r.nodes, n)
	return n
}

func (r *run) isFull(n *node) bool {
	return n.pods <= 0 || !n.holdsSize(r.leastCPU, r.leastMemory)
}

// isSpare reports whether a node was added ahead and turned out not to be
// needed. One whose daemons count for a rule is needed even when empty.
func (r *run) isSpare(n *node) bool {
	return n.placed == 0 && n.index >= len(r.start) &&
		!slices.ContainsFunc(r.perNode, func(c *counter) bool {
			return c.dependsOn(n.site)
		})
}

// added returns the pool of each new node.
func (r *run) added() (pools []*site) {
	for _, n := range r.nodes[len(r.start):] {
		if !r.isSpare(n) {
			pools = append(pools, n.site)
		}
	}
	return pools
}

func (r *run) record(g *group, n *node, count int, at rank, unmet int) {
	n.take(g.demand, count)
	n.placed += count
	g.left -= count
	g.softTaints += count * int(at.softTaints)
	r.softTaints += count * int(at.softTaints)
	r.weight += count * int(at.weight)
	r.log = append(r.log, entry{g.index, int32(n.index), int32(count), int32(unmet)})
}
