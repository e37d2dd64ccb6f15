package binpack

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A Class is a number of equal pods.
type Class struct {
	Pod   *filter.Pod
	Count int
	// Key orders classes that are otherwise alike.
	Key string
}

// A Result is a placed batch.
type Result struct {
	// Snapshot has the nodes that Solve was given, and then the new ones. Those that
	// turned out not to be needed are Removed. Room is set aside for the pods, but
	// they are not among Node.BoundPods.
	*filter.Snapshot
	// Bindings are in an order that kube-scheduler accepts.
	Bindings []Binding
	// Unmet has the lists that Binding.Unmet points to. The first is empty.
	Unmet [][]*podspec.Rule
	// Constraints are those of each class, with the whole batch counted.
	Constraints []*filter.Constraints
}

// A Binding puts a number of pods of a class on a node.
type Binding struct {
	Class, Node, Count int32
	// Unmet is the place in Result.Unmet of the preferred rules between pods that they gave up.
	Unmet int32
}

// A solver has what all the runs of one batch share.
type solver struct {
	ctx    context.Context
	start  *filter.Snapshot
	passes []Pass
	// classes are in the order of the input, and sorted has their places by priority and size.
	classes []class
	sorted  []int
	pods    int
	catalog
}

type class struct {
	Class
	tiers []*tier
	// choices is the number of instance types and existing nodes that the pod could use,
	// and leastSoftTaints the fewest that it would have to tolerate on one of them.
	choices         int
	leastSoftTaints int32
	// size is the pod's share of a node that holds it, CPU and memory added up.
	size float64
	// priority and hasPorts are the pod's. Sorting and packing ask often, and the pod is seldom in the CPU's cache.
	priority int32
	hasPorts bool
}

// A tier is the nodes and instance types that have the same rank for a class.
type tier struct {
	filter.Tier
	// growable are its members of catalog.growable.
	growable []*filter.Template
}

// Solve places the classes on a copy of the snapshot. The only error is the context's.
func Solve(ctx context.Context, start *filter.Snapshot, classes []Class, passes []Pass) (*Result, error) {
	s := &solver{ctx: ctx, start: start, passes: passes, classes: make([]class, len(classes)), sorted: make([]int, len(classes))}
	for i, c := range classes {
		s.classes[i] = class{Class: c, priority: c.Pod.Spec.Priority, hasPorts: len(c.Pod.Ports) > 0}
		s.sorted[i] = i
		s.pods += c.Count
	}
	if err := s.prepare(); err != nil {
		return nil, err
	}
	best := s.solve()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, n := range best.Nodes {
		if best.isUnused(n) {
			best.RemoveNode(n)
		}
	}
	result := &Result{best.Snapshot, best.bindings, best.unmet, make([]*filter.Constraints, len(classes))}
	for i := range best.groups {
		result.Constraints[i] = best.groups[i].Constraints
	}
	return result, nil
}

// solve returns the best run that it finds. It may be nil once the context is done.
func (s *solver) solve() *run {
	best := s.converge(s.firstPlan(strategy{}))
	for _, pass := range s.passes {
		if s.ctx.Err() != nil {
			return nil
		}
		best = pass.improve(s, best)
	}
	return best
}

// prepare works out where each class could go.
func (s *solver) prepare() error {
	tiers, err := s.addTiers()
	if err != nil {
		return err
	}
	if err := s.buildCatalog(tiers); err != nil {
		return err
	}
	for _, t := range tiers {
		for i := range t.Templates.Between(0, len(s.start.Simulated)) {
			if s.position[i] >= 0 {
				t.growable = append(t.growable, s.start.Templates[i])
			}
		}
	}
	// Empty nodes of one template are one choice.
	nodes := slices.CompactFunc(slices.Clone(s.start.Nodes), func(a, b *filter.Node) bool {
		return a.Template == b.Template && a.Cordoned == b.Cordoned && a.Removed == b.Removed && a.Compare(&b.Resources) == 0 &&
			slices.Equal(a.BoundPods, b.BoundPods)
	})
	for i := range s.classes {
		if i%checkInterval == checkInterval-1 && s.ctx.Err() != nil {
			return s.ctx.Err()
		}
		s.classes[i].countChoices(nodes)
	}
	slices.SortFunc(s.sorted, func(i, j int) int {
		a, b := &s.classes[i], &s.classes[j]
		if a.priority != b.priority || a.size != b.size {
			return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(b.size, a.size))
		}
		return cmp.Compare(a.Key, b.Key)
	})
	return nil
}

// addTiers sets each class's tiers, and returns all distinct ones. Classes whose rules give equal tiers share them.
func (s *solver) addTiers() (all []*tier, err error) {
	byRules, byContent := map[*filter.NodeRules][]*tier{}, map[string][]*tier{}
	var key []byte
	for i := range s.classes {
		c := &s.classes[i]
		tiers, known := byRules[c.Pod.NodeRules]
		if known {
			c.tiers = tiers
			continue
		}
		if len(byRules)%checkInterval == checkInterval-1 && s.ctx.Err() != nil {
			return nil, s.ctx.Err()
		}
		key = key[:0]
		for _, t := range c.Pod.NodeRules.Tiers() {
			tiers = append(tiers, &tier{Tier: t})
			key = binary.AppendVarint(binary.AppendVarint(key, int64(t.SoftTaints)), int64(t.Weight))
			key = t.Templates.AppendTo(append(key, byte(boolToInt(t.Uncertain))))
		}
		if c.tiers, known = byContent[string(key)]; !known {
			c.tiers, byContent[string(key)], all = tiers, tiers, append(all, tiers...)
		}
		byRules[c.Pod.NodeRules] = c.tiers
	}
	return all, nil
}

func (c *class) countChoices(nodes []*filter.Node) {
	choose := func(t *tier, template *filter.Template) {
		if c.choices++; c.choices == 1 {
			c.leastSoftTaints = t.SoftTaints
			c.size = share(c.Pod.CPU, template.Allocatable.CPU) + share(c.Pod.Memory, template.Allocatable.Memory)
		}
	}
	for _, t := range c.tiers {
		for _, template := range t.growable {
			if template.Holds(c.Pod.Requests) {
				choose(t, template)
			}
		}
		for _, n := range nodes {
			if t.Templates.Has(n.Template.Index) && n.Fits(c.Pod) {
				choose(t, n.Template)
			}
		}
	}
}

func (s *solver) podsOfClasses() []*filter.Pod {
	pods := make([]*filter.Pod, len(s.sorted))
	for i, index := range s.sorted {
		pods[i] = s.classes[index].Pod
	}
	return pods
}

// hasRule reports whether some class has such a rule about other pods.
func (s *solver) hasRule(match func(podspec.Rule) bool) bool {
	for i := range s.classes {
		if slices.ContainsFunc(s.classes[i].Pod.Spec.Rules, match) {
			return true
		}
	}
	return false
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func boolToInt(set bool) int {
	if set {
		return 1
	}
	return 0
}
