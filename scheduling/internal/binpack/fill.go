package binpack

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// This file fills one bin with as much value as it can find: a knapsack problem.

const (
	// maxCandidates is the number of items that a fill chooses among at a time, however many there are.
	maxCandidates = 128
	// fewCandidates takes its place in a fill that is only an estimate.
	fewCandidates = 24
	// maxScan is the number of items after which the search for candidates for a new node gives up.
	maxScan = 2048
	// stepWork is the fixed cost of a step of fillGreedily, beside its evaluations of items.
	stepWork = 16
	// worthImproving is the share of its price from which a fill is worth a search for a better one.
	worthImproving = 0.8
)

// A filler has the packer's state between fills, and their buffers.
type filler struct {
	// order has all the items, and live those that had pods left at the last dropSpent. spent is the
	// number of live items that have none now.
	order, live []*item
	spent       int
	// remaining is the number of pods left.
	remaining             int
	leastCPU, leastMemory int64

	// free, picked and marked are those of the bin being filled. marked counts its items by token.
	free   filter.Resources
	picked []*item
	marked []int32
	// steps are what the latest fillGreedily added.
	steps []pick

	candidates, open []*item
	// perUnit is the reciprocal of free.Other.
	perUnit []float64
}

// prepareFills orders the items so that the first few are a fair sample of all, and the most numerous are among them.
func (p *packer) prepareFills() {
	p.leastCPU, p.leastMemory = math.MaxInt64, math.MaxInt64
	for i := range p.items {
		it := &p.items[i]
		p.order = append(p.order, it)
		p.leastCPU, p.leastMemory = min(p.leastCPU, it.cpu), min(p.leastMemory, it.memory)
	}
	slices.SortStableFunc(p.order, func(a, b *item) int { return cmp.Compare(b.base, a.base) })
	if len(p.dimensions) > 0 {
		p.perUnit = make([]float64, p.dimensions[len(p.dimensions)-1]+1)
	}
	if len(p.order) <= maxCandidates {
		return
	}
	sorted, width := slices.Clone(p.order), bits.Len(uint(len(p.order)-1))
	p.order = p.order[:0]
	for i := range uint(1) << width {
		if j := int(bits.Reverse(i) >> (bits.UintSize - width)); j < len(sorted) {
			p.order = append(p.order, sorted[j])
		}
	}
	slices.SortStableFunc(p.order, func(a, b *item) int { return bits.Len(uint(b.count))/2 - bits.Len(uint(a.count))/2 })
}

func (p *packer) reset() {
	p.live, p.spent, p.remaining = append(p.live[:0], p.order...), 0, 0
	for _, it := range p.live {
		it.left = it.count
		p.remaining += it.count
	}
}

// take packs the bin's latest fill a number of times.
func (p *packer) take(b *bin, repeats int) pattern {
	for _, pick := range b.picks {
		pick.item.left -= pick.count * repeats
		p.remaining -= pick.count * repeats
		p.spent += boolToInt(pick.item.left == 0)
	}
	if p.spent > min(maxCandidates, len(p.live)/4) {
		p.dropSpent()
	}
	return pattern{b, slices.Clone(b.picks), repeats}
}

// dropSpent removes the items that have no pods left. They are near the front, so it shifts only the
// items before them.
func (p *packer) dropSpent() {
	end := 0
	for found := 0; found < p.spent; end++ {
		found += boolToInt(p.live[end].left == 0)
	}
	to := end
	for _, it := range slices.Backward(p.live[:end]) {
		if it.left > 0 {
			to--
			p.live[to] = it
		}
	}
	p.live, p.spent = p.live[to:], 0
}

// fill sets the bin's picks and returns their value. It may start from a fill that is known to be good.
// A node that exists is left with room for no other item.
func (p *packer) fill(b *bin, price float64, start []pick) float64 {
	p.free.CopyFrom(b.size)
	p.picked, p.steps = p.picked[:0], append(p.steps[:0], start...)
	for _, pick := range start {
		p.add(pick.item, pick.count)
	}
	p.keep()
	for next := 0; next < len(p.live) && p.free.Pods > 0 && p.free.HoldsSize(p.leastCPU, p.leastMemory); {
		if !b.existing && next >= maxScan && len(p.picked) > 0 {
			break
		}
		first := len(p.picked) == 0
		next = p.findCandidates(b, next)
		value := p.fillGreedily(nil)
		p.keep()
		if first && p.work < p.budget && value > worthImproving*price {
			p.improve()
		}
	}
	b.picks = b.picks[:0]
	for _, it := range p.picked {
		if it.taken > 0 {
			b.picks = append(b.picks, pick{it, it.taken})
		}
		it.picked = false
		p.add(it, -it.taken)
	}
	return valueOf(b.picks)
}

// findCandidates takes those that fit from a place in p.live on, and returns the place after them.
func (p *packer) findCandidates(b *bin, start int) (next int) {
	p.candidates = p.candidates[:0]
	end := min(start+maxScan, len(p.live))
	most := maxCandidates
	if b.estimated {
		most = fewCandidates
	}
	for next = start; next < end && len(p.candidates) < most; next++ {
		it := p.live[next]
		if it.left == 0 || !p.free.HoldsSize(it.cpu, it.memory) {
			continue
		}
		if b.existing && p.nodeTakes(b.index, it.index) || !b.existing && b.items.Has(it.index) {
			p.candidates = append(p.candidates, it)
		}
	}
	p.work += next - start
	return next
}

// add puts a number of an item into the bin, or takes them out.
func (p *packer) add(it *item, n int) {
	it.taken += n
	p.free.Subtract(it.requests, n)
	for _, token := range it.marks {
		p.marked[token] += int32(n)
	}
}

func (p *packer) conflicts(it *item) bool {
	for _, token := range it.avoids {
		if p.marked[token] > 0 {
			return true
		}
	}
	return false
}

// fillGreedily adds candidates until none fits, and returns the value added. Each step takes the item with the most
// value for its share of the free resources, so that all dimensions run out together.
func (p *packer) fillGreedily(except *item) (gain float64) {
	from := p.candidates
	p.steps = p.steps[:0]
	for p.free.Pods > 0 {
		cpu, memory := max(p.free.CPU, 0), max(p.free.Memory, 0)
		perCPU, perMemory, perPod := share(1, cpu), share(1, memory), share(1, p.free.Pods)
		for _, d := range p.dimensions {
			p.perUnit[d] = share(1, p.free.Other[d])
		}
		var best *item
		bestValue, bestSize := 0.0, 1.0
		open := p.open[:0]
		p.work += len(from) + stepWork
		for _, it := range from {
			if it.cpu > cpu || it.memory > memory || it == except || it.taken >= min(it.left, it.perNode) ||
				it.other != nil && !p.free.HoldsOther(it.other) || it.avoids != nil && p.conflicts(it) {
				continue
			}
			open = append(open, it)
			largest, other := float64(float64(it.cpu)*perCPU), float64(float64(it.memory)*perMemory)
			sum := largest + other
			largest = larger(larger(largest, other), perPod)
			for i := range it.other {
				other = float64(float64(it.other[i].Value) * p.perUnit[it.other[i].Index])
				largest, sum = larger(largest, other), sum+other
			}
			if size := largest + float64(sum*0.5); it.value*bestSize > bestValue*size {
				best, bestValue, bestSize = it, it.value, size
			}
		}
		p.open, from = open, open
		if best == nil {
			break
		}
		n := p.free.Capacity(best.requests)
		if len(open) > 1 {
			n = max(1, n/3)
		}
		n = min(n, min(best.left, best.perNode)-best.taken)
		p.add(best, n)
		p.steps = append(p.steps, pick{best, n})
		gain += float64(best.value * float64(n))
	}
	return gain
}

// larger is max for numbers that are not negative, whose bits have their order. It needs no branch.
func larger(a, b float64) float64 {
	return math.Float64frombits(max(math.Float64bits(a), math.Float64bits(b)))
}

// keep records the items that the latest fillGreedily added as part of the fill.
func (p *packer) keep() {
	for _, step := range p.steps {
		if !step.item.picked {
			step.item.picked, p.picked = true, append(p.picked, step.item)
		}
	}
}

// improve takes out one or two of an item and fills up with others, for as long as that gains value.
func (p *packer) improve() {
	for i, failures := 0, 0; failures < len(p.picked); i = (i + 1) % len(p.picked) {
		it := p.picked[i]
		failures++
		if it.taken >= 1 && p.trySwap(it, 1) || it.taken >= 2 && p.trySwap(it, 2) {
			failures = 0
		}
	}
}

func (p *packer) trySwap(out *item, n int) bool {
	p.add(out, -n)
	if p.fillGreedily(out) > out.value*float64(n)*(1+1e-9) {
		p.keep()
		p.fillGreedily(nil)
		p.keep()
		return true
	}
	for _, step := range p.steps {
		p.add(step.item, -step.count)
	}
	p.add(out, n)
	return false
}
