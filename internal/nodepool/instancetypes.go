package nodepool

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/gpu"
)

// Unlimited is the Max of a pool that may have any number of nodes.
const Unlimited = math.MaxInt32

// Launch describes a pool that chooses each node's machine and labels for the pods that wait.
// The NodeTemplate has what all its nodes share, and as Allocatable the most of each resource.
type Launch struct {
	// InstanceTypes are empty if the template is Unsized. Pools share their maps.
	InstanceTypes []InstanceType
	// Partial is set if the pool may launch other types too.
	Partial bool
	// OpenLabels get a value at launch, on each type that does not have one.
	OpenLabels map[string]OpenLabel
	// Limits caps the sum of the nodes' capacity.
	Limits corev1.ResourceList
	// PricesIgnore are the labels that the pool asks for, and by which the prices are not told apart.
	PricesIgnore []string
}

// InstanceType is one kind of node that a pool can launch. A name may repeat with other labels.
type InstanceType struct {
	Name                  string
	Labels                map[string]string
	Capacity, Allocatable corev1.ResourceList
	// Price is for an hour, and 0 if it is not known.
	Price float64
}

// OpenLabel is a label whose value the pods on a node choose.
type OpenLabel struct {
	Values
	// Optional is set if a node may go without it.
	Optional bool
	// OfCloud is set if a node can have only those of the values that the cloud offers.
	OfCloud bool
}

// Equal reports whether two pools can launch the same nodes. Either may be nil.
func (l *Launch) Equal(other *Launch) bool {
	if l == nil || other == nil {
		return l == other
	}
	return slices.EqualFunc(l.InstanceTypes, other.InstanceTypes, func(a, b InstanceType) bool {
		return a.Name == b.Name && maps.Equal(a.Labels, b.Labels) && SameResources(a.Allocatable, b.Allocatable)
	}) && maps.EqualFunc(l.OpenLabels, other.OpenLabels, func(a, b OpenLabel) bool {
		return a.Optional == b.Optional && a.Equal(b.Values)
	})
}

// SameResources compares the amounts, however they are written.
func SameResources(a, b corev1.ResourceList) bool {
	return maps.EqualFunc(a, b, resource.Quantity.Equal)
}

// Values is a set of label values. The zero value holds all of them.
type Values struct {
	// Listed is sorted. It is the whole set if Finite, and else what the set lacks.
	Listed []string
	Finite bool
	// Bounded limits a set that is not Finite to the integers from Min to Max.
	Bounded  bool
	Min, Max int
}

// Only returns the set of these values.
func Only(values ...string) Values {
	return Values{Listed: slices.Compact(slices.Sorted(slices.Values(values))), Finite: true}
}

// Except returns the set of all other values.
func Except(values ...string) Values { return Values{Listed: Only(values...).Listed} }

// Between returns the integers from least to most.
func Between(least, most int) Values {
	if least > most {
		return Only()
	}
	return Values{Bounded: true, Min: least, Max: most}
}

// Has reports whether a value is in the set.
func (v Values) Has(value string) bool {
	_, listed := slices.BinarySearch(v.Listed, value)
	return listed == v.Finite && v.inBounds(value)
}

// IsEmpty reports whether the set has no value.
func (v Values) IsEmpty() bool { return v.Finite && len(v.Listed) == 0 }

func (v Values) inBounds(value string) bool {
	if !v.Bounded {
		return true
	}
	n, err := strconv.Atoi(value)
	return err == nil && v.Min <= n && n <= v.Max
}

// Intersect returns the values that are in both sets.
func (v Values) Intersect(other Values) Values {
	if other.Finite {
		v, other = other, v
	}
	if v.Finite {
		return Only(slices.DeleteFunc(slices.Clone(v.Listed), func(value string) bool { return !other.Has(value) })...)
	}
	both := v
	if v.Bounded && other.Bounded {
		both = Between(max(v.Min, other.Min), min(v.Max, other.Max))
	} else if other.Bounded {
		both = other
	}
	if !both.Finite {
		lacking := Only(slices.Concat(v.Listed, other.Listed)...).Listed
		both.Listed = slices.DeleteFunc(lacking, func(value string) bool { return !both.inBounds(value) })
	}
	return both
}

// Equal reports whether two sets are written alike.
func (v Values) Equal(other Values) bool {
	return v.Finite == other.Finite && v.Bounded == other.Bounded && v.Min == other.Min && v.Max == other.Max &&
		slices.Equal(v.Listed, other.Listed)
}

// labelAliases are older keys for the same fact, by the key that replaced them.
var labelAliases = map[string][]string{
	corev1.LabelOSStable:           {"beta.kubernetes.io/os"},
	corev1.LabelArchStable:         {"beta.kubernetes.io/arch"},
	corev1.LabelInstanceTypeStable: {corev1.LabelInstanceType},
	corev1.LabelTopologyRegion:     {corev1.LabelFailureDomainBetaRegion},
	corev1.LabelTopologyZone:       {corev1.LabelFailureDomainBetaZone, "topology.ebs.csi.aws.com/zone"},
}

// stableKeys is the inverse of labelAliases.
var stableKeys = func() map[string]string {
	keys := map[string]string{}
	for stable, aliases := range labelAliases {
		for _, alias := range aliases {
			keys[alias] = stable
		}
	}
	return keys
}()

// StableKey returns the key that has replaced an older one, or else the key itself.
func StableKey(key string) string { return cmp.Or(stableKeys[key], key) }

// WithAliases returns a stable key, and the older ones for it.
func WithAliases(key string) []string { return append([]string{key}, labelAliases[key]...) }

// SetLabel sets a label under its stable key and the older ones.
func SetLabel(labels map[string]string, key, value string) {
	labels[key] = value
	for _, alias := range labelAliases[key] {
		labels[alias] = value
	}
}

// HasPrices reports whether the price of some node of the pool is known.
func (p *Pool) HasPrices() bool {
	if p.Node.Launch == nil {
		return p.Node.Price > 0
	}
	return slices.ContainsFunc(p.Node.Launch.InstanceTypes, func(t InstanceType) bool { return t.Price > 0 })
}

// AlwaysHasGPUs is HasGPUs for every node, whichever instance type it is of.
func (n *NodeTemplate) AlwaysHasGPUs(vendor string) bool {
	lacks := func(t InstanceType) bool { return !gpu.Has(t.Allocatable, vendor) }
	return n.HasGPUs(vendor) && (n.Launch == nil || !slices.ContainsFunc(n.Launch.InstanceTypes, lacks))
}
