// Package bitset has sets of small numbers.
package bitset

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
)

// A Set holds numbers below the size that it was made for. Sets that are combined must have one size.
type Set []uint64

// New returns an empty set.
func New(size int) Set { return make(Set, (size+63)/64) }

// Has reports whether i is a member.
func (s Set) Has(i int) bool { return s[i>>6]&(1<<(i&63)) != 0 }

// Add adds i.
func (s Set) Add(i int) { s[i>>6] |= 1 << (i & 63) }

// Remove removes i.
func (s Set) Remove(i int) { s[i>>6] &^= 1 << (i & 63) }

// Clone returns a copy.
func (s Set) Clone() Set { return slices.Clone(s) }

// And keeps the members that other has too.
func (s Set) And(other Set) {
	for i := range s {
		s[i] &= other[i]
	}
}

// AndNot removes the members of other.
func (s Set) AndNot(other Set) {
	for i := range s {
		s[i] &^= other[i]
	}
}

// Or adds the members of other.
func (s Set) Or(other Set) {
	for i := range s {
		s[i] |= other[i]
	}
}

// Intersects reports whether the sets have a member in common.
func (s Set) Intersects(other Set) bool {
	for i := range s {
		if s[i]&other[i] != 0 {
			return true
		}
	}
	return false
}

// IsEmpty reports whether the set has no member.
func (s Set) IsEmpty() bool { return !s.Intersects(s) }

// All yields the members in order.
func (s Set) All() iter.Seq[int] { return s.Between(0, len(s)*64) }

// Between yields the members from start up to, and without, end.
func (s Set) Between(start, end int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for w := start >> 6; w<<6 < end; w++ {
			word := s[w]
			if w == start>>6 {
				word &^= 1<<(start&63) - 1
			}
			for ; word != 0; word &= word - 1 {
				i := w<<6 + bits.TrailingZeros64(word)
				if i >= end || !yield(i) {
					return
				}
			}
		}
	}
}

// AppendTo appends an encoding that is equal for equal sets.
func (s Set) AppendTo(key []byte) []byte {
	for _, word := range s {
		key = binary.LittleEndian.AppendUint64(key, word)
	}
	return key
}
