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
	// largestTypes minds the pools' limits before the cost, from the first round on.
	largestTypes bool

	// budget bounds work, the number of looks at an item. The first round is always finished.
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
}

// A limit bounds the nodes of a pool.
type limit struct {
	headroom, left []int64
	types          int
	// surcharge is added to the cost of the whole headroom, so that types that use it well lead.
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
	// closeEnough is the share above the lower bound at which no further round is tried.
	closeEnough = 0.004
	// patience is the number of rounds without a gain after which none is expected.
	patience = 12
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
	for round, gained := 0, 0; round < maxRounds && round-gained <= patience && !p.cancelled(); round++ {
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
		spent := p.work+(p.work-before) > p.budget
		mustRetry := surcharged && best.unpacked > 0 && round < 2
		if best.unpacked == 0 && best.cost <= bound*(1+closeEnough) || len(next.patterns) == 0 || spent && !mustRetry {
			break
		}
		p.correctValues(next, 2/float64(round+3))
	}
	return best.patterns
}

// setValues values each item at the least, over its types, of the cost times its largest share of the node.
func (p *packer) setValues() {
	for _, b := range p.types {
		for i := range b.items.All() {
			it := &p.items[i]
			largest := max(share(it.cpu, b.size.CPU), share(it.memory, b.size.Memory), share(1, b.size.Pods))
			for j := range it.other {
				largest = max(largest, share(it.other[j].Value, b.size.Other[it.other[j].Index]))
			}
			if value := largest * b.cost; it.base == 0 || value < it.base {
				it.base = value
			}
		}
	}
	for i := range p.items {
		it := &p.items[i]
		if it.base == 0 {
			it.base = it.requests.Cores()
		}
		it.value = it.base
	}
}

// lowerBound returns about the least that the nodes to add can cost, going by one dimension at a time.
func (p *packer) lowerBound() (bound float64) {
	if len(p.types) == 0 {
		return 0
	}
	consider := func(request func(*item) int64, size func(*filter.Resources) int64) {
		needed, unitCost := 0.0, math.Inf(1)
		for i := range p.items {
			needed += float64(float64(request(&p.items[i])) * float64(p.items[i].count))
		}
		for _, n := range p.nodes {
			needed -= float64(max(size(n.size), 0))
		}
		for _, b := range p.types {
			if size(b.size) > 0 {
				unitCost = min(unitCost, b.cost/float64(size(b.size)))
			}
		}
		if needed > 0 && !math.IsInf(unitCost, 1) {
			bound = max(bound, needed*unitCost)
		}
	}
	consider(func(it *item) int64 { return it.cpu }, func(r *filter.Resources) int64 { return r.CPU })
	consider(func(it *item) int64 { return it.memory }, func(r *filter.Resources) int64 { return r.Memory })
	consider(func(*item) int64 { return 1 }, func(r *filter.Resources) int64 { return r.Pods })
	for _, d := range p.dimensions {
		consider(func(it *item) int64 {
			if i := slices.IndexFunc(it.other, func(r filter.Request) bool { return r.Index == d }); i >= 0 {
				return it.other[i].Value
			}
			return 0
		}, func(r *filter.Resources) int64 { return r.Other[d] })
	}
	cheapest := p.types[0].cost
	for i := range p.items {
		if it := &p.items[i]; it.perNode == 1 {
			bound = max(bound, float64(it.count-len(p.nodes))*cheapest)
		}
	}
	if cheapest == p.types[len(p.types)-1].cost { // nodes come whole
		return math.Ceil(bound/cheapest-1e-9) * cheapest
	}
	return bound
}

// raiseSurcharges reports whether some limit has a choice of types. It may pass over those that were not reached.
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
	for _, n := range p.nodes {
		if p.remaining == 0 || p.cancelled() {
			break
		}
		if p.fill(n, 0); len(n.picks) > 0 {
			result.patterns = append(result.patterns, p.take(n, 1))
		}
	}
	existing := len(result.patterns)

	// A type's fill can only get worse as items run out, so it is filled anew only when it leads.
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
			b.ratio = p.fill(b, b.price()) / b.price()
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

// The last nodes are the emptiest. Each of the last mergeFrom is tried together with each of the last mergeInto.
const mergeFrom, mergeInto = 6, 24

// consolidate moves each pattern to the cheapest type that holds it, and merges pairs of nodes where that costs less.
func (p *packer) consolidate(patterns []pattern) []pattern {
	for i := range patterns {
		pattern := &patterns[i]
		pattern.bin.charge(-pattern.repeats)
		pattern.bin = cmp.Or(p.cheapestFor(pattern.picks, pattern.repeats, pattern.bin.cost), pattern.bin)
		pattern.bin.charge(pattern.repeats)
	}
	var merged []pick
	for i := len(patterns) - 1; i >= max(0, len(patterns)-mergeFrom); i-- {
		from := &patterns[i]
		for j := i - 1; j >= max(0, len(patterns)-mergeInto) && from.repeats == 1; j-- {
			into := &patterns[j]
			if into.repeats != 1 {
				continue
			}
			var ok bool
			if merged, ok = merge(merged[:0], into.picks, from.picks); !ok {
				continue
			}
			from.bin.charge(-1)
			into.bin.charge(-1)
			if b := p.cheapestFor(merged, 1, from.bin.cost+into.bin.cost); b != nil {
				into.bin, into.picks, from.repeats = b, slices.Clone(merged), 0
			}
			from.bin.charge(from.repeats)
			into.bin.charge(1)
		}
	}
	return slices.DeleteFunc(patterns, func(pattern pattern) bool { return pattern.repeats == 0 })
}

// merge appends the picks of two bins as those of one, and reports whether they may share it.
func merge(to, a, b []pick) ([]pick, bool) {
	to = append(to, a...)
	for _, added := range b {
		same := -1
		for i, have := range a {
			if have.item == added.item {
				same = i
			} else if slices.ContainsFunc(added.item.avoids, func(token int32) bool { return slices.Contains(have.item.marks, token) }) {
				return to, false
			}
		}
		switch {
		case same < 0:
			to = append(to, added)
		case to[same].count+added.count > added.item.perNode:
			return to, false
		default:
			to[same].count += added.count
		}
	}
	return to, true
}

// cheapestFor returns the cheapest type below a cost of which there can be so many nodes with the picks, or nil.
func (p *packer) cheapestFor(picks []pick, nodes int, below float64) *bin {
	// used is the negative of what the picks take.
	used := &p.free
	used.CopyFrom(p.types[0].size)
	used.CPU, used.Memory, used.Pods = 0, 0, 0
	clear(used.Other)
	for _, pick := range picks {
		used.Subtract(pick.item.requests, pick.count)
	}
	p.work += len(picks) + len(p.types)/4
	for _, b := range p.types {
		if b.cost >= below*(1-1e-9) {
			break
		}
		if b.size.HoldsSize(-used.CPU, -used.Memory) && -used.Pods <= b.size.Pods &&
			!slices.ContainsFunc(p.dimensions, func(d int) bool { return -used.Other[d] > max(b.size.Other[d], 0) }) &&
			!slices.ContainsFunc(picks, func(pick pick) bool { return !b.items.Has(pick.item.index) }) && b.available() >= nodes {
			return b
		}
	}
	return nil
}

// unpackedPremium is what an item that found no place is worth, against its value.
const unpackedPremium = 1.5

// correctValues splits each node's price among its items by value, and moves the values a step towards that.
func (p *packer) correctValues(result packing, step float64) {
	paid := make([]float64, len(p.items))
	for _, pattern := range result.patterns {
		markup := 1.0
		if !pattern.bin.existing {
			markup = pattern.bin.cost / valueOf(pattern.picks)
		}
		for _, pick := range pattern.picks {
			paid[pick.item.index] += float64(markup * float64(pick.count*pattern.repeats))
		}
	}
	for i := range p.items {
		it := &p.items[i]
		markup := (paid[i] + float64(unpackedPremium*float64(it.left))) / float64(it.count)
		it.value *= 1 + float64((markup-1)*step)
	}
}

func valueOf(picks []pick) (value float64) {
	for _, pick := range picks {
		value += float64(pick.item.value * float64(pick.count))
	}
	return value
}
