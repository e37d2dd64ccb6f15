package ssa

import (
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// SpecChange says whether Lifecycle.UpdateSpec would change a value.
type SpecChange string

const (
	// SpecUnchanged means that every value would stay. Ownership may still move.
	SpecUnchanged SpecChange = "unchanged"
	// SpecChanged means that a value would change.
	SpecChanged SpecChange = "changed"
	// SpecUnknown means that there was no dry run, and that the live spec differs from the
	// desired one only as the server's defaults or spelling could make it. UpdateSpec finds out.
	SpecUnknown SpecChange = "unknown"
)

// and combines the results for two fields: changed wins over unknown, and unknown over unchanged.
func (c SpecChange) and(other SpecChange) SpecChange {
	if c == SpecUnchanged || other == SpecChanged {
		return other
	}
	return c
}

// isApplied reports whether owned is exactly the fields of want, and live has them with the same values and order.
func isApplied(owned *fieldpath.Set, live, want any) bool {
	names := keyNames(owned)
	current := newContainer(live, names)
	stated, faults := matchItems(want, current, names)
	ok, count := len(faults) == 0, 0
	liveIndex := make([]int, len(stated.items))
	each(owned, func(b branch) {
		id := elementID(b.element, names)
		liveChild, wantChild := current.get(b.element, id), stated.get(b.element, id)
		switch {
		case !ok:
		case wantChild == nil:
			ok = false
		case b.below != nil:
			ok = isApplied(b.below, liveChild, wantChild)
		default: // built-in kinds do not store an empty map
			ok = equal(liveChild, wantChild) || liveChild == nil && isEmptyMap(wantChild)
		}
		if i, isItem := stated.index[id]; isItem {
			liveIndex[i] = current.index[id]
		}
		count++
	})
	return ok && count == len(stated.fields)+len(stated.items) && slices.IsSorted(liveIndex)
}

// predictChange tells, without the server, what applying want does to live when the applier owns owned.
func predictChange(owned *fieldpath.Set, live, want any) SpecChange {
	if owned == nil {
		return compareValues(live, want)
	}
	names := keyNames(owned)
	current := newContainer(live, names)
	stated, faults := matchItems(want, current, names)
	if len(faults) > 0 {
		return SpecUnknown
	}
	change := SpecUnchanged
	ownedInItem := map[string]*fieldpath.Set{}
	each(owned, func(b branch) {
		id := elementID(b.element, names)
		ownedInItem[id] = b.below
		if stated.get(b.element, id) == nil {
			change = change.and(compareWithAbsent(current.get(b.element, id)))
		}
	})
	for name, child := range stated.fields {
		change = change.and(predictChange(named(owned, name).below, current.fields[name], child))
	}
	if len(stated.index) < len(stated.items) {
		return SpecChanged // an item is new
	}
	liveIndex := make([]int, len(stated.items))
	for id, i := range stated.index {
		j, found := current.index[id]
		if !found || j == repeated {
			return SpecChanged
		}
		liveIndex[i] = j
		change = change.and(predictChange(ownedInItem[id], current.items[j], stated.items[i]))
	}
	if !slices.IsSorted(liveIndex) {
		return SpecChanged
	}
	return change
}

// compareValues compares an atomic or unowned value with the desired one.
func compareValues(live, want any) SpecChange {
	switch {
	case equal(live, want):
		return SpecUnchanged
	case live == nil:
		return compareWithAbsent(want)
	case isZero(want) && want != false:
		// The server may default a zero value. It keeps false, since a field that defaults to true is a pointer.
		return SpecUnknown
	}
	change := SpecUnknown
	switch want := want.(type) {
	case map[string]any:
		for name, child := range want {
			change = change.and(compareValues(asMap(live)[name], child))
		}
	case []any:
		items, _ := live.([]any)
		// Admission appends objects to some lists, such as a Pod's tolerations.
		if len(items) < len(want) || len(items) > len(want) && asMap(want[0]) == nil {
			return SpecChanged
		}
		for i := range want {
			change = change.and(compareValues(items[i], want[i]))
		}
	default:
		if !isSameQuantityOrDuration(live, want) {
			return SpecChanged
		}
	}
	return change
}

// compareWithAbsent says whether adding or removing v is a change. For a zero value that is
// unknown, since built-in kinds omit some zero values and always write others.
func compareWithAbsent(v any) SpecChange {
	switch {
	case v == nil:
		return SpecUnchanged
	case isZero(v):
		return SpecUnknown
	}
	return SpecChanged
}

func isZero(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		for _, child := range v {
			if !isZero(child) {
				return false
			}
		}
		return true
	case []any:
		return len(v) == 0
	}
	return v == nil || v == "" || v == false || equal(v, int64(0))
}

// shortQuantity excludes quantities with huge exponents, which take minutes to compare.
var shortQuantity = regexp.MustCompile(`^[+-]?[0-9.]{1,30}([eE][+-]?[0-9]{1,2}|[a-zA-Z]{0,2})$`)

// isSameQuantityOrDuration reports whether two scalars are the same quantity or duration, as 0.5 and "500m" are.
func isSameQuantityOrDuration(live, want any) bool {
	a, _ := live.(string)
	b, isString := want.(string)
	if !isString {
		b = literal(want)
	}
	if shortQuantity.MatchString(a) && shortQuantity.MatchString(b) {
		x, errX := resource.ParseQuantity(a)
		y, errY := resource.ParseQuantity(b)
		if errX == nil && errY == nil && x.Equal(y) {
			return true
		}
	}
	x, errX := time.ParseDuration(a)
	y, errY := time.ParseDuration(b)
	return errX == nil && errY == nil && x == y
}
