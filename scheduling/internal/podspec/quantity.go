package podspec

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	// TooLarge stands for any quantity from 4e15 up (about 3.5 PiB), in
	// thousandths. Two of them add without overflow. A request this large fits
	// nowhere, because sizes are cut off just below it.
	TooLarge = 4_000_000_000_000_000_000
)

// Milli returns a quantity in thousandths, rounded away from zero as admission
// does. Quantity's own arithmetic overflows on 1e19 and takes minutes on
// 1e999999999, so the magnitude is checked first.
func Milli(q *resource.Quantity) int64 {
	sign := int64(q.Sign())
	if sign == 0 {
		return 0
	}
	switch size := math.Abs(q.AsApproximateFloat64()); {
	case size < 0.0005:
		return sign
	case size < TooLarge/1000:
		return q.MilliValue()
	}
	return sign * TooLarge
}

// WholeUnits converts thousandths to the unit that kube-scheduler counts in.
func WholeUnits(name corev1.ResourceName, value int64) int64 {
	if name == corev1.ResourceCPU {
		return value
	}
	return (value + 999) / 1000
}

// FormatMilli writes a result of Milli as a quantity.
func FormatMilli(name corev1.ResourceName, value int64) string {
	switch {
	case value >= TooLarge:
		return "4P or more"
	case value <= -TooLarge:
		return "-4P or less"
	}
	return milliQuantity(name, value).String()
}

// FormatUnits is FormatMilli for a result of WholeUnits.
func FormatUnits(name corev1.ResourceName, value int64) string {
	if name != corev1.ResourceCPU {
		value *= 1000
	}
	return FormatMilli(name, value)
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

// IsExtended reports whether a resource is defined outside Kubernetes, as a GPU is.
func IsExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// An Amount is an entry of a resource list, in thousandths.
type Amount struct {
	Name  corev1.ResourceName
	Value int64
}

// Amounts is a resource list. It is short, so a slice beats a map.
type Amounts []Amount

// AppendAmounts appends a resource list, sorted by name.
func AppendAmounts(to Amounts, list corev1.ResourceList) Amounts {
	if len(list) == 0 {
		return to
	}
	start := len(to)
	// Two look-ups cost less than one iteration, and nearly always suffice.
	if len(list) <= 2 {
		if q, ok := list[corev1.ResourceCPU]; ok {
			to = append(to, Amount{corev1.ResourceCPU, Milli(&q)})
		}
		if q, ok := list[corev1.ResourceMemory]; ok {
			to = append(to, Amount{corev1.ResourceMemory, Milli(&q)})
		}
		if len(to)-start == len(list) {
			return to
		}
		to = to[:start]
	}
	for name, q := range list {
		to = append(to, Amount{name, Milli(&q)})
	}
	slices.SortFunc(to[start:], func(a, b Amount) int { return cmp.Compare(a.Name, b.Name) })
	return to
}

func (a Amounts) get(name corev1.ResourceName) (int64, bool) {
	for i := range a {
		if a[i].Name == name {
			return a[i].Value, true
		}
	}
	return 0, false
}

// withDefaults adds the entries of other that a lacks. It may overwrite a.
func (a Amounts) withDefaults(other Amounts) Amounts {
	for _, o := range other {
		if _, ok := a.get(o.Name); !ok {
			a = append(a, o)
		}
	}
	return a
}
