package simulate

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/nodepool"
)

// withoutDominated leaves out each of a pool's instance types that is never worth launching: another
// has the same values for the labels that rules ask about, costs no more, has no less of any
// resource, and uses no more of any limit. That is most of a cloud's catalogue. Solve does the same
// for its batch, but compiling a cluster and explaining a pod take time for every type.
func withoutDominated(node *nodepool.NodeTemplate, askedKeys []string) (kept []*nodepool.InstanceType) {
	launch := node.Launch
	types := make([]*nodepool.InstanceType, len(launch.InstanceTypes))
	for i := range types {
		types[i] = &launch.InstanceTypes[i]
	}
	slices.SortStableFunc(types, func(a, b *nodepool.InstanceType) int {
		if a.Price == b.Price {
			return cmp.Compare(a.Name, b.Name)
		}
		return cmp.Compare(cmp.Or(a.Price, math.Inf(1)), cmp.Or(b.Price, math.Inf(1)))
	})

	resources, limits := slices.Sorted(maps.Keys(node.Allocatable)), slices.Sorted(maps.Keys(launch.Limits))
	// A size has the resources, and then the usage of the limits as negative numbers, so that more is better.
	var size []float64
	var labels []byte
	keptSizes := map[string][][]float64{}
	for _, t := range types {
		size = size[:0]
		for _, name := range resources {
			size = append(size, amountOf(t.Allocatable, name))
		}
		for _, name := range limits {
			size = append(size, -amountOf(t.Capacity, name))
		}
		labels = appendLabels(labels[:0], t.Labels, askedKeys)
		others := keptSizes[string(labels)]
		if !slices.ContainsFunc(others, func(other []float64) bool {
			if t.Price == 0 { // a larger one may cost more
				return slices.Equal(other, size)
			}
			return slices.EqualFunc(other, size, func(a, b float64) bool { return a >= b })
		}) {
			kept, keptSizes[string(labels)] = append(kept, t), append(others, slices.Clone(size))
		}
	}
	return kept
}

func amountOf(resources corev1.ResourceList, name corev1.ResourceName) float64 {
	amount := resources[name]
	return amount.AsApproximateFloat64()
}
