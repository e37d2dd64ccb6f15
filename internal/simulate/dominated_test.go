package simulate

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/internal/nodepool"
)

// Whatever one node is wanted for, the cheapest that will do costs the same without the dominated types.
func TestWithoutDominated(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func(most int64) int64 { return rapid.Int64Range(0, most).Draw(t, "number") }
		zone := rapid.SampledFrom([]map[string]string{nil, {"zone": "a"}, {"zone": "b", "other": "x"}, {"zone": "b"}})
		launch := &nodepool.Launch{Limits: corev1.ResourceList{corev1.ResourceCPU: nodepool.Count(number(6))}}
		node := &nodepool.NodeTemplate{Launch: launch, Allocatable: corev1.ResourceList{corev1.ResourceCPU: {}, corev1.ResourceMemory: {}}}
		var all []*nodepool.InstanceType
		for range 1 + number(12) {
			cpu := 1 + number(3)
			launch.InstanceTypes = append(launch.InstanceTypes, nodepool.InstanceType{
				Labels: zone.Draw(t, "labels"), Price: float64(number(3)),
				Capacity:    corev1.ResourceList{corev1.ResourceCPU: nodepool.Count(cpu + number(1))},
				Allocatable: corev1.ResourceList{corev1.ResourceCPU: nodepool.Count(cpu), corev1.ResourceMemory: nodepool.Count(number(3))},
			})
			all = append(all, &launch.InstanceTypes[len(launch.InstanceTypes)-1])
		}
		cpu, memory, wanted := number(4), number(3), zone.Draw(t, "wanted")
		cheapest := func(types []*nodepool.InstanceType) (price float64, found bool) {
			for _, it := range types {
				if it.Labels["zone"] != wanted["zone"] || it.Capacity.Cpu().Cmp(*launch.Limits.Cpu()) > 0 ||
					it.Allocatable.Cpu().Value() < cpu || it.Allocatable.Memory().Value() < memory {
					continue
				}
				if found = true; it.Price > 0 && (price == 0 || it.Price < price) {
					price = it.Price
				}
			}
			return price, found
		}
		kept := withoutDominated(node, []string{"zone"})
		wantPrice, wantFound := cheapest(all)
		if price, found := cheapest(kept); price != wantPrice || found != wantFound {
			t.Fatalf("want %v %v, got %v %v", wantPrice, wantFound, price, found)
		}

		// A dearer copy of a type is never kept.
		dearer := launch.InstanceTypes[0]
		dearer.Name, dearer.Price = "dearer", 2*dearer.Price
		launch.InstanceTypes = append(launch.InstanceTypes, dearer)
		if slices.ContainsFunc(withoutDominated(node, []string{"zone"}), func(it *nodepool.InstanceType) bool { return it.Name == "dearer" }) {
			t.Fatal("the dearer copy is kept")
		}
	})
}
