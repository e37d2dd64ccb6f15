package binpack

import (
	"cmp"
	"iter"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// checkInterval is the number of steps between checks of the context.
const checkInterval = 256

// A strategy is a way to go through the batch. The zero value is usually the best.
type strategy struct {
	// oneAtATime packs no pod in bulk that has a rule about other pods.
	oneAtATime bool
	// mostConstrainedFirst places first the pods that fit the fewest nodes and instance types.
	mostConstrainedFirst bool
	// largestFirst is first-fit by decreasing CPU.
	largestFirst bool
	// largestTypes adds the node that holds the most, whatever it costs.
	largestTypes bool
	// ignorePriority places all the pods together.
	ignorePriority bool
	// keepApart treats a group's preference not to share a node with its own pods as required.
	keepApart bool
}

// A plan says how one run goes about the batch.
type plan struct {
	strategy
	// ahead are the nodes to add before any pod is placed.
	ahead []*filter.Template
	// sizing ignores hard spreads over hosts. Its result only says which nodes the pods need.
	sizing bool
	// nodesOnly leaves pools without nodes out of spreads.
	nodesOnly bool
	// cautious adds no node that would invalidate the placement of an earlier pod.
	cautious bool
	// pessimistic takes every domain that could be added to be there, and empty.
	pessimistic bool
}

// A run is one attempt at placing a batch.
type run struct {
	*solver
	*filter.Topology
	plan

	// groups are in the order of solver.classes.
	groups []group
	// placed is the number of the batch's pods on each node.
	placed   []int32
	bindings []Binding
	unmet    [][]*podspec.Rule
	// weight adds up the preferences that placed pods meet, and hostWeight those on hosts.
	weight, hostWeight int

	// invalidated is set when a node was added that would have kept an earlier pod from its place.
	invalidated bool
	// packedRules is set when pods with rules about others were packed in bulk,
	// and unbalanced when a spread then got too few nodes in some domain.
	packedRules, unbalanced bool

	// smallest has the smallest requests. A node with less is full.
	smallest        filter.Requests
	sequential      sequentialState
	affinityTargets []affinityTarget // by counter
	// level is the groups of the priority that is being placed.
	level []*group

	ticks   int
	stopped bool
	scratch filter.Resources
}

// A group is the state of a class in a run.
type group struct {
	*class
	// Constraints is never nil.
	*filter.Constraints
	index int32
	// left is the number of pods still to place, and softTaints the sum of those that the others tolerate.
	left, softTaints int
	// search is set for a group that is placed pod by pod.
	search *search
}

// newRun returns nil once the context is done.
func (s *solver) newRun(p plan) *run {
	topology, err := filter.NewTopology(s.ctx, s.start.Clone(), s.podsOfClasses(), !p.nodesOnly)
	if err != nil {
		return nil
	}
	r := &run{
		solver: s, Topology: topology, plan: p, groups: make([]group, len(s.classes)), placed: make([]int32, len(s.start.Nodes)),
		unmet: [][]*podspec.Rule{nil}, smallest: filter.Requests{CPU: podspec.TooLarge, Memory: podspec.TooLarge},
	}
	if len(topology.Counters) > 0 { // most of these pods get a binding of their own
		r.bindings = make([]Binding, 0, s.pods)
	}
	none := &filter.Constraints{}
	for i, index := range s.sorted {
		c := &s.classes[index]
		g := &r.groups[index]
		*g = group{class: c, Constraints: cmp.Or(topology.Constraints[i], none), index: int32(index), left: c.Count}
		r.smallest.CPU, r.smallest.Memory = min(r.smallest.CPU, c.Pod.CPU), min(r.smallest.Memory, c.Pod.Memory)
		if p.sizing {
			g.RequiredOnHost = slices.DeleteFunc(g.RequiredOnHost, isSpread)
		}
	}
	r.findAffinityTargets()
	for _, t := range p.ahead {
		r.grow(t)
	}
	if p.pessimistic {
		r.AssumeEmptyDomains(s.growable)
	}
	return r
}

func isSpread(c *filter.Check) bool   { return c.Kind == podspec.Spread }
func isAffinity(c *filter.Check) bool { return c.Kind == podspec.Affinity }

// maxReruns is how often converge repeats a run before it switches to a cautious and pessimistic plan.
const maxReruns = 4

// firstPlan returns the plan for a run that has no earlier run's nodes to start from.
func (s *solver) firstPlan(st strategy) plan {
	spreadsOverHosts := s.hasRule(func(r podspec.Rule) bool { return r.Kind == podspec.Spread && !r.Soft && r.OnHost() })
	return plan{strategy: st, sizing: spreadsOverHosts && len(s.growable) > 0}
}

// converge returns a run whose placements are valid with all of its nodes present from the start. A node that is
// added late may be a new, empty topology domain, which puts earlier pods over maxSkew. Such a run is repeated with
// its nodes added ahead. It returns nil once the context is done.
func (s *solver) converge(p plan) *run {
	for reruns := 0; ; {
		r := s.newRun(p)
		if r != nil {
			r.execute()
		}
		switch {
		case r == nil || r.stopped:
			return nil
		case r.unbalanced:
			p.oneAtATime = true
		case r.sizing || r.invalidated:
			p.ahead, p.sizing = r.added(), false
			p.cautious, p.pessimistic = reruns == maxReruns, reruns == maxReruns
			reruns++
		default:
			r.rightsize()
			return r
		}
	}
}

func (r *run) execute() {
	all := make([]*group, 0, len(r.groups))
	for _, i := range r.sorted {
		if g := &r.groups[i]; g.choices > 0 {
			all = append(all, g)
		}
	}
	if r.ignorePriority {
		slices.SortStableFunc(all, func(a, b *group) int { return cmp.Compare(b.size, a.size) })
	}
	for level := range chunkBy(all, func(a, b *group) bool { return r.ignorePriority || a.priority == b.priority }) {
		r.level, r.sequential.upcoming = level, nil
		switch {
		case r.mostConstrainedFirst:
			slices.SortStableFunc(level, func(a, b *group) int { return a.choices - b.choices })
			for groups := range chunkBy(level, func(a, b *group) bool { return a.choices == b.choices }) {
				r.place(groups)
			}
		case r.largestFirst:
			slices.SortStableFunc(level, func(a, b *group) int {
				return cmp.Or(cmp.Compare(b.Pod.CPU, a.Pod.CPU), cmp.Compare(b.Pod.Memory, a.Pod.Memory))
			})
			for i := range level {
				r.placeSequentially(level[i : i+1])
			}
		default:
			r.place(level)
		}
	}
}

// place first places the pods that cannot be packed in bulk. The others then fill up those nodes.
func (r *run) place(groups []*group) {
	if r.stopped || r.unbalanced {
		return
	}
	var sequential, spread []*group
	subgroups := make([]*subgroup, 0, len(groups))
	for _, g := range groups {
		switch {
		case !r.isPackable(g):
			sequential = append(sequential, g)
		case g.spread() != nil:
			spread = append(spread, g)
		default:
			subgroups = append(subgroups, &subgroup{group: g, left: g.left})
		}
	}
	r.placeSequentially(sequential)
	divided := r.divideSpreads(spread)
	r.packInBulk(slices.Concat(append(divided, subgroups)...))
	for _, parts := range divided {
		r.bindSpread(parts)
	}
	if len(divided)+len(subgroups) > 0 && !r.unbalanced {
		r.placeSequentially(slices.DeleteFunc(spread, func(g *group) bool { return g.left == 0 || g.search != nil && g.search.waiting }))
		r.retryWaiting()
	}
}

// chunkBy yields the runs of neighbours that are alike.
func chunkBy[T any](list []T, alike func(a, b T) bool) iter.Seq[[]T] {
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
	r.ticks++
	if !r.stopped && r.ticks%checkInterval == 0 {
		r.stopped = r.ctx.Err() != nil
	}
	return r.stopped
}

func (r *run) canGrow(t *filter.Template) bool {
	return r.CanAdd(t) && (!r.cautious || !r.Invalidates(t))
}

func (r *run) grow(t *filter.Template) *filter.Node {
	r.invalidated = r.invalidated || r.Invalidates(t)
	n := r.Topology.AddNode(t)
	r.placed = append(r.placed, 0)
	r.sequential.add(n)
	return n
}

func (r *run) isFull(n *filter.Node) bool {
	return n.Pods <= 0 || n.Removed || !n.HoldsSize(r.smallest.CPU, r.smallest.Memory)
}

// isUnused reports whether a node was added and turned out not to be needed.
func (r *run) isUnused(n *filter.Node) bool {
	return n.Index >= len(r.start.Nodes) && r.placed[n.Index] == 0 && !r.NeedsDaemonsOf(n.Template)
}

// added returns the instance type of each new node.
func (r *run) added() (templates []*filter.Template) {
	for _, n := range r.Nodes[len(r.start.Nodes):] {
		if !r.isUnused(n) {
			templates = append(templates, n.Template)
		}
	}
	return templates
}

// commit places pods that pass the filters one after another.
func (r *run) commit(g *group, n *filter.Node, count int) {
	r.reserve(g, n, count)
	r.bind(g, n, count)
}

// reserve takes the pods' requests from the node.
func (r *run) reserve(g *group, n *filter.Node, count int) {
	n.Take(g.Pod.Requests, count)
	r.placed[n.Index] += int32(count)
	g.left -= count
}

// bind records reserved pods as the next in the order, and counts them for the rules between pods.
// They must all meet the same preferences.
func (r *run) bind(g *group, n *filter.Node, count int) {
	at := n.Candidate()
	rank := g.Pod.Rank(g.Constraints, at)
	g.softTaints += count * int(rank.SoftTaints)
	r.weight += count * int(rank.Weight)
	r.hostWeight += count * int(g.Pod.HostWeight(g.Constraints, at))
	binding := Binding{Class: g.index, Node: int32(n.Index), Count: int32(count)}

	var buffer [4]*podspec.Rule
	if unmet := g.AppendUnmet(buffer[:0], at); len(unmet) > 0 {
		if !slices.Equal(unmet, r.unmet[len(r.unmet)-1]) {
			r.unmet = append(r.unmet, slices.Clone(unmet))
		}
		binding.Unmet = int32(len(r.unmet) - 1)
	}
	g.MarkReliedOn(at)
	for _, c := range g.Counters {
		c.Add(at, count)
		r.affinityTargets[c.Index].pending -= count
	}
	r.bindings = append(r.bindings, binding)
}
