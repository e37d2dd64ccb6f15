package scheduling

import (
	"iter"
	"math/bits"
	"slices"
)

// A bitset is a set of sites. The sets of one Scheduler have one length.
type bitset []uint64

func newBitset(size int) bitset { return make(bitset, (size+63)/64) }

func (b bitset) has(i int) bool { return b[i>>6]&(1<<(i&63)) != 0 }
func (b bitset) add(i int)      { b[i>>6] |= 1 << (i & 63) }
func (b bitset) clone() bitset  { return slices.Clone(b) }

func (b bitset) addAll(members []int) {
	for _, i := range members {
		b.add(i)
	}
}

func (b bitset) removeAll(members []int) {
	for _, i := range members {
		b[i>>6] &^= 1 << (i & 63)
	}
}

func (b bitset) and(other bitset) {
	for i := range b {
		b[i] &= other[i]
	}
}

func (b bitset) andNot(other bitset) {
	for i := range b {
		b[i] &^= other[i]
	}
}

func (b bitset) or(other bitset) {
	for i := range b {
		b[i] |= other[i]
	}
}

func (b bitset) intersects(other bitset) bool {
	for i := range b {
		if b[i]&other[i] != 0 {
			return true
		}
	}
	return false
}

func (b bitset) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range b {
			for ; word != 0; word &= word - 1 {
				if !yield(i<<6 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// sparseCounts is an array of counts that allocates only the pages it writes
// to: a batch can have thousands of terms that each touch a few of thousands
// of hosts.
type sparseCounts []*[64]int32

func (c sparseCounts) get(i int) int {
	if page := i >> 6; page < len(c) && c[page] != nil {
		return int(c[page][i&63])
	}
	return 0
}

func (c *sparseCounts) add(i, n int) {
	page := i >> 6
	for len(*c) <= page {
		*c = append(*c, nil)
	}
	if (*c)[page] == nil {
		(*c)[page] = new([64]int32)
	}
	(*c)[page][i&63] += int32(n)
}
