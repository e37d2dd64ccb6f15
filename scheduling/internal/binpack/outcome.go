package binpack

import (
	"cmp"
	"math"
	"slices"
)

// An outcome is what runs are compared by.
type outcome struct {
	// losses has, for each priority from the highest, the unplaced pods and then the soft taints tolerated.
	losses []int
	// weight leaves out the preferences on hosts, which hostWeight adds up.
	weight, hostWeight int
	cost               float64
}

func (r *run) outcome() outcome {
	o := outcome{weight: r.weight, hostWeight: r.hostWeight}
	for level := range chunkBy(r.sorted, func(i, j int) bool { return r.classes[i].priority == r.classes[j].priority }) {
		left, softTaints := 0, 0
		for _, i := range level {
			left, softTaints = left+r.groups[i].left, softTaints+r.groups[i].softTaints
		}
		o.losses = append(o.losses, left, softTaints)
	}
	for _, t := range r.added() {
		o.cost += t.InstanceType.Cost
	}
	return o
}

// compare is negative when o is the better. Losses decide first, then preferences, then cost. The more expensive
// outcome wins on preferences only if it meets more both with and without those on hosts.
func (o outcome) compare(other outcome) int {
	weight := cmp.Compare(other.weight+other.hostWeight, o.weight+o.hostWeight)
	cost := compareCosts(o.cost, other.cost)
	if weight == -cost && weight != cmp.Compare(other.weight, o.weight) {
		weight = 0
	}
	return cmp.Or(slices.Compare(o.losses, other.losses), weight, cost)
}

// compareCosts takes sums that differ only by rounding to be equal.
func compareCosts(a, b float64) int {
	if math.Abs(a-b) <= 1e-9*max(a, b) {
		return 0
	}
	return cmp.Compare(a, b)
}

// better returns the other run if it is the better one. It may be nil.
func (r *run) better(other *run) *run {
	if other != nil && other.outcome().compare(r.outcome()) < 0 {
		return other
	}
	return r
}

// notWorse returns the other run unless it is the worse one. It may be nil.
func (r *run) notWorse(other *run) *run {
	if other == nil {
		return r
	}
	return other.better(r)
}

func (r *run) losesLessThan(other *run) bool {
	return slices.Compare(r.outcome().losses, other.outcome().losses) < 0
}

// leftSomeOut reports whether a pod is unplaced that would have had a place by itself.
func (r *run) leftSomeOut() bool {
	return slices.ContainsFunc(r.groups, func(g group) bool { return g.left > 0 && g.choices > 0 })
}

// displacedSome reports whether a pod tolerates more soft taints than it would by itself.
func (r *run) displacedSome() bool {
	return slices.ContainsFunc(r.groups, func(g group) bool { return g.softTaints > (g.Count-g.left)*int(g.leastSoftTaints) })
}

func (r *run) hasLosses() bool { return r.leftSomeOut() || r.displacedSome() }

func (r *run) grew() bool { return len(r.Nodes) > len(r.start.Nodes) }

// countedAbsentNodes reports whether a spread had a domain that ends up with no node.
func (r *run) countedAbsentNodes() bool {
	return r.CountsDomainsWithoutNodes() || slices.ContainsFunc(r.Nodes, r.isUnused)
}

// needsNoRepair reports whether none of the repair passes could reduce the run's losses.
func (r *run) needsNoRepair() bool {
	return r != nil && (!r.hasLosses() || !r.cautious && !r.countedAbsentNodes())
}
