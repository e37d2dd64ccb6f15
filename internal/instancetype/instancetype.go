// Package instancetype knows machines by name: from a user's catalogue, and from
// the clouds' naming schemes. A name outside a scheme is unknown, never guessed.
package instancetype

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/gpu"
)

// gib is a GiB in MiB, the unit of the tables here.
const gib = 1024

const (
	amd64 = "amd64"
	arm64 = "arm64"
)

// Type is a kind of machine.
type Type struct {
	Name string
	// Capacity is the machine's, before reservations.
	Capacity corev1.ResourceList
	// Labels are those that its Nodes get, such as the architecture.
	Labels map[string]string
	// Price is for an hour, and 0 if it is not known.
	Price float64
}

// Sized reports whether some resources include both CPU and memory.
func Sized(resources corev1.ResourceList) bool {
	return !resources.Cpu().IsZero() && !resources.Memory().IsZero()
}

// newType takes the memory in MiB.
func newType(name, arch string, cores, memory, nvidiaGPUs int64) Type {
	t := Type{Name: name, Capacity: corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(cores, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(memory<<20, resource.BinarySI),
	}}
	if arch != "" {
		t.Labels = map[string]string{corev1.LabelArchStable: arch}
	}
	if nvidiaGPUs > 0 {
		t.Capacity[gpu.NVIDIAResource] = *resource.NewQuantity(nvidiaGPUs, resource.DecimalSI)
	}
	return t
}

// Catalog is a user's instance types. One name may repeat with other labels, as for a zone or for spot.
type Catalog []Type

// Lookup returns what the entries of a name agree on, at the highest of their prices.
// With a zone, it leaves out the entries of other zones if any remain.
func (c Catalog) Lookup(name, zone string) (found Type, known bool) {
	for _, t := range c {
		if own := t.Labels[corev1.LabelTopologyZone]; t.Name != name || zone != "" && own != "" && own != zone {
			continue
		}
		if !known {
			found, known = t, true
			found.Labels = maps.Clone(t.Labels)
		}
		found.Price = max(found.Price, t.Price)
		maps.DeleteFunc(found.Labels, func(key, value string) bool { return t.Labels[key] != value })
	}
	if !known && zone != "" {
		found, known = c.Lookup(name, "")
		delete(found.Labels, corev1.LabelTopologyZone)
	}
	return found, known
}

// PriceOf returns the price of a Node with these labels, or 0. Among the entries of its type that
// none of them contradicts, one for its capacity type comes first, then one for its zone, then the highest price.
func (c Catalog) PriceOf(labels map[string]string) (price float64) {
	name, best := labels[corev1.LabelInstanceTypeStable], 0
	for _, t := range c {
		if t.Name != name || t.Price == 0 || !agree(t.Labels, labels) {
			continue
		}
		matches := 0
		for _, key := range [...]string{"karpenter.sh/capacity-type", corev1.LabelTopologyZone} {
			matches *= 2
			if t.Labels[key] != "" && labels[key] != "" {
				matches++
			}
		}
		if matches > best || matches == best && t.Price > price {
			best, price = matches, t.Price
		}
	}
	return price
}

func agree(a, b map[string]string) bool {
	for key, value := range a {
		if other, has := b[key]; has && other != value {
			return false
		}
	}
	return true
}
