package simulate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/scheduling"
)

// mostVariants bounds a pool's instance types times the values of its open labels. docs/karpenter.md states it.
const mostVariants = 20_000

// anySize names the instance type of a pool whose size is not known. It reads well in a rejection.
const anySize = "of any size"

// addInstanceTypes gives a pool that chooses its machines a type for each node that pods could tell apart.
func (m *Model) addInstanceTypes(described *scheduling.Pool, p *nodepool.Pool) {
	launch := p.Node.Launch
	for key, value := range p.Node.Labels {
		nodepool.SetLabel(described.Labels, nodepool.StableKey(key), value)
	}
	if running := len(m.nodesOf(p)); running > 0 && p.Max != nodepool.Unlimited {
		described.MinNodes, described.MaxNodes = max(described.MinNodes-running, 0), new(max(p.Max-running, 0))
	}
	var types []scheduling.InstanceType
	if len(launch.InstanceTypes) > 0 {
		described.Limits = m.remainingLimits(p)
		for _, t := range withoutDominated(&p.Node, m.AskedKeys()) {
			size := maps.Clone(t.Allocatable)
			m.addAssumed(size, p, gpu.Has(size, gpu.NVIDIA))
			for name := range launch.Limits {
				size[capacityName(name)] = t.Capacity[name]
			}
			types = append(types, scheduling.InstanceType{Name: t.Name, Labels: t.Labels, Allocatable: size, Price: t.Price})
		}
	} else {
		if p.Node.DevicesUnknown {
			for name := range m.requestedResources() {
				described.Allocatable[name] = unlimitedQuantity()
			}
		}
		types = []scheduling.InstanceType{{Name: anySize, Allocatable: described.Allocatable}}
	}
	for _, key := range slices.Sorted(maps.Keys(launch.OpenLabels)) {
		asked := m.askedLabels()[key]
		if asked == nil {
			continue
		}
		open := launch.OpenLabels[key]
		if values, known := asked.choices(open); known && len(types)*len(values) <= mostVariants {
			types = withEachValue(types, key, values, open.Optional)
			continue
		}
		for _, alias := range nodepool.WithAliases(key) {
			delete(described.Labels, alias)
			described.UnknownLabels = append(described.UnknownLabels, alias)
		}
	}
	if len(types) > 1 || len(launch.InstanceTypes) > 0 {
		described.InstanceTypes, described.Allocatable = types, nil
	} else {
		maps.Copy(described.Labels, types[0].Labels)
	}
}

// capacityName is a resource that no pod asks for. The engine caps sums of allocatable
// resources, so a limit on capacity is put on this one.
func capacityName(name corev1.ResourceName) corev1.ResourceName {
	if gpu.VendorOf(name) != "" { // none of a device is reserved
		return name
	}
	return name + " capacity"
}

// remainingLimits takes off the pool's Nodes, which the engine counts as in no pool.
func (m *Model) remainingLimits(p *nodepool.Pool) corev1.ResourceList {
	limits := corev1.ResourceList{}
	for name, limit := range p.Node.Launch.Limits {
		left := limit.DeepCopy()
		for _, node := range m.nodesOf(p) {
			left.Sub(node.Status.Capacity[name])
		}
		if left.Sign() < 0 {
			left = resource.Quantity{}
		}
		limits[capacityName(name)] = left
	}
	return limits
}

// nodesOf returns those of a pool's Nodes that are in the model.
func (m *Model) nodesOf(p *nodepool.Pool) []*corev1.Node {
	if len(m.nodes) == 0 {
		return nil
	}
	inModel := make(map[string]bool, len(m.nodes))
	for _, node := range m.nodes {
		inModel[node.Object.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(p.Nodes), func(node *corev1.Node) bool { return !inModel[node.Name] })
}

// withUniqueTypeNames adds to each type's name the labels that rules ask about, since a simulation adds a node by that name.
func (m *Model) withUniqueTypeNames(pools []scheduling.Pool) []scheduling.Pool {
	pools = slices.Clone(pools)
	for i := range pools {
		if len(pools[i].InstanceTypes) < 2 {
			continue
		}
		keys, types := m.AskedKeys(), slices.Clone(pools[i].InstanceTypes)
		for j := range types {
			types[j].Name = string(appendLabels([]byte(types[j].Name), types[j].Labels, keys))
		}
		pools[i].InstanceTypes = types
	}
	return pools
}

// appendLabels appends " key=value" for each of the keys that the labels have.
func appendLabels(text []byte, labels map[string]string, keys []string) []byte {
	for _, key := range keys {
		if value, has := labels[key]; has {
			text = append(append(append(append(text, ' '), key...), '='), value...)
		}
	}
	return text
}

func withEachValue(types []scheduling.InstanceType, key string, values []string, optional bool) (variants []scheduling.InstanceType) {
	for _, t := range types {
		_, has := t.Labels[key]
		if has || optional {
			variants = append(variants, t)
		}
		for i := 0; !has && i < len(values); i++ {
			variant := t
			variant.Labels = make(map[string]string, len(t.Labels)+1)
			maps.Copy(variant.Labels, t.Labels)
			nodepool.SetLabel(variant.Labels, key, values[i])
			variants = append(variants, variant)
		}
	}
	return variants
}

// removeResources takes some resources from each node of a pool. It leaves the maps as they are, which others share.
func removeResources(p *scheduling.Pool, matches func(corev1.ResourceName) bool) {
	without := func(size corev1.ResourceList) corev1.ResourceList {
		for name := range size {
			if matches(name) {
				size = maps.Clone(size)
				maps.DeleteFunc(size, func(name corev1.ResourceName, _ resource.Quantity) bool { return matches(name) })
				break
			}
		}
		return size
	}
	p.Allocatable, p.InstanceTypes = without(p.Allocatable), slices.Clone(p.InstanceTypes)
	for i := range p.InstanceTypes {
		p.InstanceTypes[i].Allocatable = without(p.InstanceTypes[i].Allocatable)
	}
}
