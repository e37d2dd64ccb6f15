package binpack

import (
	"math"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// This file says what each item is worth to the packer.

// sizePremium is what the largest item is worth beyond its base at first.
const sizePremium = 0.4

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
	most := 0.0
	for i := range p.items {
		it := &p.items[i]
		if it.base == 0 {
			it.base = it.requests.Cores()
		}
		most = max(most, it.base)
	}
	// Large items are the hard ones to place, so they start with a premium.
	for i := range p.items {
		it := &p.items[i]
		it.value = it.base * (1 + float64(sizePremium*math.Sqrt(it.base/most)))
	}
	p.addOnePerNodePremiums()
}

// addOnePerNodePremiums raises the value of one-per-node items that need about as many nodes as there will be. Each
// node that is filled without one may force an extra node at the end.
func (p *packer) addOnePerNodePremiums() {
	if len(p.types) == 0 {
		return
	}
	total := 0.0
	for i := range p.items {
		total += float64(p.items[i].base * float64(p.items[i].count))
	}
	nodes := total / p.types[len(p.types)/2].cost
	risk := func(it *item) float64 {
		if it.perNode > 1 {
			return 0
		}
		width := min(1, float64(it.count-1)/nodes)
		return float64(width * math.Sqrt(width))
	}
	sum := 0.0
	for i := range p.items {
		sum += risk(&p.items[i])
	}
	for i := 0; sum > 0 && i < len(p.items); i++ {
		it := &p.items[i]
		if cheapest := slices.IndexFunc(p.types, func(b *bin) bool { return b.items.Has(i) }); cheapest >= 0 {
			it.value += max(p.types[cheapest].cost-it.base, 0) * risk(it) / max(sum, 1)
		}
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
