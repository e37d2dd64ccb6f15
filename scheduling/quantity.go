package scheduling

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// tooLarge stands for any quantity from 4e15 up (about 3.5 PiB), in
	// thousandths. Two of them add without overflow. A request this large fits
	// nowhere, because sizes are cut off just below it.
	tooLarge = 4_000_000_000_000_000_000

	unlimited = math.MaxInt32
)

// milli returns a quantity in thousandths, rounded away from zero as admission
// does. Quantity's own arithmetic overflows on 1e19 and takes minutes on
// 1e999999999, so the magnitude is checked first.
func milli(q *resource.Quantity) int64 {
	sign := int64(q.Sign())
	if sign == 0 {
		return 0
	}
	switch size := math.Abs(q.AsApproximateFloat64()); {
	case size < 0.0005:
		return sign
	case size < tooLarge/1000:
		return q.MilliValue()
	}
	return sign * tooLarge
}

// wholeUnits converts thousandths to the unit that kube-scheduler counts in.
func wholeUnits(name corev1.ResourceName, value int64) int64 {
	if name == corev1.ResourceCPU {
		return value
	}
	return (value + 999) / 1000
}

func formatMilli(name corev1.ResourceName, value int64) string {
	switch {
	case value >= tooLarge:
		return "4P or more"
	case value <= -tooLarge:
		return "-4P or less"
	}
	return milliQuantity(name, value).String()
}

// formatUnits is formatMilli for a result of wholeUnits.
func formatUnits(name corev1.ResourceName, value int64) string {
	if name != corev1.ResourceCPU {
		value *= 1000
	}
	return formatMilli(name, value)
}

func milliQuantity(name corev1.ResourceName, value int64) *resource.Quantity {
	inBytes := name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || isHugePages(name)
	if inBytes && value%(1024*1000) == 0 && value%1e9 != 0 || inBytes && value%(1<<20*1000) == 0 {
		return resource.NewQuantity(value/1000, resource.BinarySI)
	}
	return resource.NewMilliQuantity(value, resource.DecimalSI)
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// isExtended reports whether a resource is defined outside Kubernetes, as a GPU is.
func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// An amount is an entry of a resource list, in thousandths.
type amount struct {
	name  corev1.ResourceName
	value int64
}

// amounts is a resource list. It is short, so a slice beats a map.
type amounts []amount

// appendAmounts appends a resource list, sorted by name.
func appendAmounts(to amounts, list corev1.ResourceList) amounts {
	if len(list) == 0 {
		return to
	}
	start := len(to)
	// Two look-ups cost less than one iteration, and nearly always suffice.
	if len(list) <= 2 {
		if q, ok := list[corev1.ResourceCPU]; ok {
			to = append(to, amount{corev1.ResourceCPU, milli(&q)})
		}
		if q, ok := list[corev1.ResourceMemory]; ok {
			to = append(to, amount{corev1.ResourceMemory, milli(&q)})
		}
		if len(to)-start == len(list) {
			return to
		}
		to = to[:start]
	}
	for name, q := range list {
		to = append(to, amount{name, milli(&q)})
	}
	slices.SortFunc(to[start:], func(a, b amount) int { return cmp.Compare(a.name, b.name) })
	return to
}

func (a amounts) get(name corev1.ResourceName) (int64, bool) {
	for i := range a {
		if a[i].name == name {
			return a[i].value, true
		}
	}
	return 0, false
}

// merge combines other into a, which it may overwrite. Negative values count as zero.
func (a amounts) merge(other amounts, combine func(have, other int64) int64) amounts {
	for _, o := range other {
		o.value = max(o.value, 0)
		if i := slices.IndexFunc(a, func(have amount) bool { return have.name == o.name }); i >= 0 {
			a[i].value = combine(a[i].value, o.value)
		} else {
			a = append(a, o)
		}
	}
	return a
}

func sum(a, b int64) int64    { return min(a+b, tooLarge) }
func larger(a, b int64) int64 { return max(a, b) }
func first(a, _ int64) int64  { return a }
func second(_, b int64) int64 { return b }
