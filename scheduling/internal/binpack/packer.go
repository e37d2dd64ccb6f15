package binpack

import (
	"cmp"
	"math"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// A packer solves a bin packing problem with several dimensions and priced bins, by
// sequential value correction. Each item has a value. A round fills the nodes that
// exist, and then keeps adding the type whose fill has the most value for its cost.
// An item that ended up on wasteful nodes is worth more in the next round, and so gets
// a better place. The best round wins. It knows numbers only, and no pod or rule.
//
// Products are converted with float64() before they are added. That keeps a compiler
// from fusing the operations, which would let architectures disagree.
type packer struct {
	items []item
	// types are sorted by cost.
	types, nodes []*bin
	limits       []*limit
	nodeTakes    func(node, item int) bool
	// dimensions are those of Resources.Other that items may ask for.
	dimensions []int
	// largestTypes puts good use of the pools' limits before cost, from the first round on.
	largestTypes bool

	// budget bounds work, the number of evaluations of an item. The first round is always finished.
	budget, work int
	cancelled    func() bool

	filler
}

// An item is a number of equal pods.
type item struct {
	cpu, memory int64
	other       []filter.Request
	value       float64
	// left is the number that this round has yet to pack, and taken how many of those the bin being filled has.
	left, taken int
	perNode     int
	// picked is set for one of filler.picked.
	picked bool
	// An item stays out of a bin in which another marks a token that it avoids.
	marks, avoids []int32

	requests     *filter.Requests
	index, count int
	// base is the least that one could cost.
	base float64
}

func newItem(index int, requests *filter.Requests, count int, onePerNode bool) item {
	it := item{
		cpu: requests.CPU, memory: requests.Memory, other: requests.Other, perNode: filter.Unlimited,
		requests: requests, index: index, count: count,
	}
	if onePerNode {
		it.perNode = 1
	}
	return it
}

// A bin is a node that exists, or a type of node to add.
type bin struct {
	existing bool
	index    int
	size     *filter.Resources

	// The rest is for a type. items are those that may go in, and usage is what it takes of its limit.
	cost  float64
	items bitset.Set
	limit *limit
	usage []int64
	// picks is its latest fill, and ratio the value of that for its cost.
	picks []pick
	ratio float64
	// estimated is set if that fill chose among few candidates. It is redone before it is taken.
	estimated bool
}

// A limit bounds the nodes of a pool.
type limit struct {
	headroom, left []int64
	types          int
	// surcharge is a penalty for using up the whole limit. Each type pays its share, which favours
	// those that use the limit well.
	surcharge float64
}

// A pick is a number of one item in one bin.
type pick struct {
	item  *item
	count int
}

// A pattern is a number of bins that are filled alike.
type pattern struct {
	bin     *bin
	picks   []pick
	repeats int
}

// A packing is the result of a round.
type packing struct {
	patterns []pattern
	// unpacked is the base value of the items that are left.
	unpacked, cost float64
}

const (
	maxRounds = 48
	// targetGap is the share above the lower bound at which no further round is tried.
	targetGap = 0.004
	// maxRoundsWithoutGain is the number of rounds without a gain after which none is expected.
	maxRoundsWithoutGain = 12
	// The whole budget is spent only if the cost is largeGap above the lower bound, and there are manyTypes or more.
	largeGap, manyTypes = 0.05, 12
	// With more than estimateFrom types, most fills serve only to compare types. Once the budget is spent, those are
	// estimated from fewer candidates.
	estimateFrom = 48
)

// pack returns the fills of existing nodes first.
func (p *packer) pack() []pattern {
	p.setValues()
	p.prepareFills()
	bound := p.lowerBound()
	if p.largestTypes {
		p.raiseSurcharges(64*bound, false)
	}
	var best packing
	for round, gained := 0, 0; round < maxRounds && round-gained <= maxRoundsWithoutGain && !p.cancelled(); round++ {
		before := p.work
		next := p.round()
		if round == 0 || cmp.Or(compareCosts(next.unpacked, best.unpacked), compareCosts(next.cost, best.cost)) < 0 {
			best, gained = next, round
		}
		surcharged := false
		if next.unpacked > 0 {
			surcharged = p.raiseSurcharges(next.cost, true)
		} else {
			for _, l := range p.limits {
				l.surcharge /= 2
			}
		}
		// The fewer the types, and the closer to the bound, the less there is to gain from more work.
		allowed := float64(p.budget) * min(1, float64(len(p.types)+1)/manyTypes)
		if best.unpacked == 0 && best.cost < bound*(1+largeGap) {
			allowed *= (best.cost/bound - 1) / largeGap
		}
		spent := float64(p.work+(p.work-before)) > allowed
		mustRetry := surcharged && best.unpacked > 0 && round < 2
		if best.unpacked == 0 && best.cost <= bound*(1+targetGap) || len(next.patterns) == 0 || spent && !mustRetry {
			break
		}
		p.correctValues(next, 2/float64(round+3))
	}
	return best.patterns
}

// raiseSurcharges raises the surcharge of each limit that has several types, or only of those that were reached. It
// reports whether there was any.
func (p *packer) raiseSurcharges(least float64, reachedOnly bool) (raised bool) {
	for _, l := range p.limits {
		if l.types > 1 && (!reachedOnly || slices.ContainsFunc(p.types, func(b *bin) bool { return b.limit == l && b.available() == 0 })) {
			l.surcharge, raised = max(8*l.surcharge, least), true
		}
	}
	return raised
}

// available returns the number of nodes of the type that its limit still allows.
func (b *bin) available() int {
	n := int64(filter.Unlimited)
	if b.limit != nil {
		for i, usage := range b.usage {
			if usage > 0 {
				n = min(n, max(b.limit.left[i], 0)/usage)
			}
		}
	}
	return int(n)
}

func (b *bin) charge(nodes int) {
	if b.limit != nil {
		for i, usage := range b.usage {
			b.limit.left[i] -= usage * int64(nodes)
		}
	}
}

// price is the cost, with the type's share of the surcharge.
func (b *bin) price() float64 {
	if b.limit == nil || b.limit.surcharge == 0 {
		return b.cost
	}
	largest := 0.0
	for i, usage := range b.usage {
		largest = max(largest, share(usage, b.limit.headroom[i]))
	}
	return b.cost + float64(largest*b.limit.surcharge)
}

func (p *packer) round() (result packing) {
	p.reset()
	for _, l := range p.limits {
		l.left = append(l.left[:0], l.headroom...)
	}
	for i, n := range p.nodes {
		if p.remaining == 0 || p.cancelled() {
			break
		}
		var start []pick
		if i > 0 && p.canRepeat(p.nodes[i-1], n) {
			start = p.nodes[i-1].picks
		}
		p.fill(n, 0, start)
		if len(n.picks) > 0 {
			result.patterns = append(result.patterns, p.take(n, 1))
		}
	}
	existing := len(result.patterns)

	// A type's fill can only get worse as items run out, so it is computed again only when its old
	// ratio is the best.
	for _, b := range p.types {
		b.picks, b.ratio = b.picks[:0], math.Inf(1)
	}
	for p.remaining > 0 && !p.cancelled() {
		b := p.leadingType()
		if b == nil {
			break
		}
		repeats := b.available()
		for _, pick := range b.picks {
			repeats = min(repeats, pick.item.left/pick.count)
		}
		switch {
		case b.available() == 0:
			b.ratio = 0
		case len(b.picks) == 0 || repeats == 0:
			b.estimated = p.work > p.budget && len(p.types) > estimateFrom && len(p.live) > fewCandidates
			b.ratio = p.fill(b, b.price(), nil) / b.price()
		case b.estimated:
			b.estimated = false
			b.ratio = p.fill(b, b.price(), nil) / b.price()
		default:
			b.charge(repeats)
			result.patterns = append(result.patterns, p.take(b, repeats))
		}
	}
	result.patterns = append(result.patterns[:existing], p.consolidate(result.patterns[existing:])...)

	for _, pattern := range result.patterns {
		result.cost += float64(pattern.bin.cost * float64(pattern.repeats))
	}
	for i := range p.items {
		result.unpacked += float64(p.items[i].base * float64(p.items[i].left))
	}
	return result
}

// canRepeat reports whether a node that exists can take what the one before it took.
func (p *packer) canRepeat(before, n *bin) bool {
	return before.size.Compare(n.size) == 0 && !slices.ContainsFunc(before.picks, func(pick pick) bool {
		return pick.item.left < pick.count || !p.nodeTakes(n.index, pick.item.index)
	})
}

// leadingType returns the one with the most value for its price, or nil if none takes an item.
func (p *packer) leadingType() (best *bin) {
	p.work += len(p.types) / 4
	most := 0.0
	for _, b := range p.types {
		if b.ratio > most {
			best, most = b, b.ratio
		}
	}
	return best
}
