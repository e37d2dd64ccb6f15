package simulate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/scheduling"
)

// MaxStartingNodes bounds the minimum sizes of a cluster's pools together. docs/inputs.md states it.
const MaxStartingNodes = 100_000

var labelOwners = rules.LabelOwners()

// CheckPools returns a *manifest.Error if the pools cannot be simulated as one cluster.
func CheckPools(pools []*nodepool.Pool) error {
	named := make(map[string]*nodepool.Pool, len(pools))
	starting := 0
	for _, p := range pools {
		if other := named[p.Name]; other != nil {
			return nameInUse(p.Locations.Pool, p.Name, other)
		}
		named[p.Name] = p
		if p.Min > MaxStartingNodes-starting {
			return manifest.ErrorAt(p.Locations.Min,
				fmt.Sprintf("with a minimum of %d, the pools start with more than the limit of %d nodes", p.Min, MaxStartingNodes), "lower the minimum")
		}
		starting += p.Min
	}
	return nil
}

func nameInUse(at report.Location, name string, other *nodepool.Pool) error {
	return manifest.ErrorAt(at, fmt.Sprintf("the pool at %s is also called %s", other.Locations.Pool, rules.Quote(name)), "remove or rename one of the two")
}

// Unbounded returns a size for a pool whose own is not known: its GPUs and pod
// slots, and all that a pod may ask of the rest.
func Unbounded(p *nodepool.Pool) corev1.ResourceList {
	return p.Node.WithDefaults(corev1.ResourceList{
		corev1.ResourceCPU: unlimitedQuantity(), corev1.ResourceMemory: unlimitedQuantity(), corev1.ResourceEphemeralStorage: unlimitedQuantity(),
	})
}

// enginePool describes a node of a sized pool, with all of its GPUs.
func (m *Model) enginePool(p *nodepool.Pool) scheduling.Pool {
	described := scheduling.Pool{
		Name: p.Name, Labels: p.Node.AllLabels(), Taints: nodepool.ValidTaints(p.Node.Taints), Allocatable: maps.Clone(p.Node.Allocatable),
		AttachLimits: p.Node.AttachLimits, Priority: p.Priority, MinNodes: min(p.Min, p.Max), MaxNodes: new(p.Max),
	}
	described.UnknownLabels = slices.Concat(p.Node.UnknownLabels, m.volumeKeys)
	hasGPUs := p.Node.HasGPUs(gpu.NVIDIA)
	for _, key := range m.labelKeys {
		if isUnknownLabel(key, hasGPUs || p.Node.Launch != nil && p.Node.DevicesUnknown) {
			described.UnknownLabels = append(described.UnknownLabels, key)
		}
	}
	if described.Labels[corev1.LabelOSStable] == "windows" {
		described.UnknownLabels = append(described.UnknownLabels, corev1.LabelWindowsBuild)
	}
	m.addAssumed(described.Allocatable, p, hasGPUs)
	if p.Node.Launch != nil {
		m.addInstanceTypes(&described, p)
	}
	return described
}

// addAssumed adds to the size of one of a pool's nodes what it is taken to have.
func (m *Model) addAssumed(size corev1.ResourceList, p *nodepool.Pool, hasGPUs bool) {
	if p.Node.UnknownDiskFix != "" {
		size[corev1.ResourceEphemeralStorage] = unlimitedQuantity()
	}
	if hasGPUs {
		for name := range m.assumed {
			size[name] = unlimitedQuantity()
		}
		shares := size[gpu.NVIDIAResource].DeepCopy()
		shares.Mul(gpu.SharesPerGPU)
		size[gpu.Share] = shares
	}
}

// isUnknownLabel reports whether something other than the pool may give a worker the label.
func isUnknownLabel(key string, hasGPUs bool) bool {
	_, owned := rules.OwnerOf(labelOwners, key)
	switch {
	case key == corev1.LabelHostname, key == corev1.LabelWindowsBuild, strings.HasPrefix(key, rules.RolePrefix):
		return false
	case strings.HasPrefix(key, gpu.NVIDIA+"/"):
		return hasGPUs && (owned || gpu.IsOperandLabel(key))
	case owned && gpu.IsNVIDIADeviceLabel(key):
		return hasGPUs
	}
	return owned
}
