package binpack

import (
	"cmp"
	"slices"
)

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
