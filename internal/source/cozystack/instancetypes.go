package cozystack

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// instanceTypes are those that a pool can name: the user's, then the input's objects, then Cozystack's own.
type instanceTypes struct {
	catalog instancetype.Catalog
	objects map[string]*manifest.Document
}

func findInstanceTypes(in *nodepool.Input) instanceTypes {
	types := instanceTypes{in.InstanceTypes, map[string]*manifest.Document{}}
	isType := func(d *manifest.Document) bool {
		return d.Kind == "VirtualMachineClusterInstancetype" && d.Group() == "instancetype.kubevirt.io"
	}
	// A type that the cluster has stored is still there when the files do not hold it.
	for _, d := range in.Others {
		if isType(d) && d.IsStored() {
			types.objects[d.Name] = d
		}
	}
	for _, d := range in.Documents {
		if isType(d) {
			types.objects[d.Name] = d
			in.Used.Insert(d)
		}
	}
	return types
}

// lookup reports the faults of an object to the pool that uses it.
func (t instanceTypes) lookup(p *poolspec.Pool, name string) (instancetype.Type, bool) {
	if machine, known := t.catalog.Lookup(name, p.Node.Zone); known {
		return machine, true
	}
	object := t.objects[name]
	if object == nil {
		return instancetype.KubeVirt(name)
	}
	spec := p.Root(object).Get("spec")
	capacity := corev1.ResourceList{}
	for _, resource := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		guest := spec.Get(string(resource), "guest")
		if capacity[resource], _ = guest.Quantity(); guest.Absent() {
			guest.Fail(rules.PoolSize, "the instance type does not give its "+string(resource), "set spec."+string(resource)+".guest")
		}
	}
	var gpus int64
	for _, device := range spec.Get("gpus").Items("a list of host devices") {
		if strings.HasPrefix(device.Get("deviceName").Scalar(), "nvidia.com/") {
			gpus++
			capacity[gpu.NVIDIAResource] = nodepool.Count(gpus)
		}
	}
	return instancetype.Type{Name: name, Capacity: capacity}, instancetype.Sized(capacity)
}

// meant returns the known name that an unknown one is probably a typo of. One with another series or other digits,
// such as c1.large or u1.3xlarge, may well be the cluster's own.
func (t instanceTypes) meant(name string) (string, bool) {
	names := slices.Concat(instancetype.KubeVirtNames(), slices.Sorted(maps.Keys(t.objects)))
	for _, own := range t.catalog {
		names = append(names, own.Name)
	}
	digits := func(text string) string {
		return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsDigit(r) }), "")
	}
	return rules.Nearest(name, slices.DeleteFunc(names, func(known string) bool {
		series, _, dotted := strings.Cut(known, ".")
		return digits(known) != digits(name) || dotted && !strings.HasPrefix(strings.ToLower(name), series)
	}))
}
