package simulate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// MaxStartingNodes bounds the minimum sizes of a cluster's pools together. docs/limits.md states it.
const MaxStartingNodes = 100_000

// nvidiaPCISuffix ends feature discovery's labels for a device of NVIDIA's.
const nvidiaPCISuffix = "10de.present"

var labelOwners = rules.LabelOwners()

// CheckPools returns a *manifest.Error if the pools cannot be simulated as one cluster.
func CheckPools(pools []*pool.Pool) error {
	named := make(map[string]*pool.Pool, len(pools))
	starting := 0
	for _, p := range pools {
		if other := named[p.Name]; other != nil {
			return nameInUse(p.Document, p.Line, p.Name, other)
		}
		named[p.Name] = p
		if p.Nodes.Min > MaxStartingNodes-starting {
			at := SettingPlace(p, "minReplicas")
			return &manifest.Error{
				File: at.Document.File, Line: at.Line, Field: at.Field, Fix: "lower the minimum",
				Message: fmt.Sprintf("with a minimum of %d, the pools start with more than the limit of %d nodes", p.Nodes.Min, MaxStartingNodes),
			}
		}
		starting += p.Nodes.Min
	}
	return nil
}

func nameInUse(d *manifest.Document, line int, name string, other *pool.Pool) error {
	return &manifest.Error{
		File: d.File, Line: line, Fix: "remove or rename one of the two",
		Message: fmt.Sprintf("the pool at %s:%d is also called %s", other.Document.File, other.Line, rules.Quote(name)),
	}
}

// SettingPlace returns where a pool has a setting, or else where the pool starts.
func SettingPlace(p *pool.Pool, name string) pool.Place {
	if setting, set := p.Settings[name]; set {
		return setting.Place
	}
	return p.Locate("")
}

// Unbounded returns a size for a pool whose own is not known: its GPUs and pod
// slots, and all that a pod may ask of the rest.
func Unbounded(p *pool.Pool) corev1.ResourceList {
	nodes := pool.Nodes{Allocatable: corev1.ResourceList{
		corev1.ResourceCPU: plenty(), corev1.ResourceMemory: plenty(), corev1.ResourceEphemeralStorage: plenty(),
	}}
	nodes.AddDefaultResources(cmp.Or(p.Spec.GPUType, autoscaler.DefaultGPUType), p.Spec.GPUCount)
	return nodes.Allocatable
}

// hasUnknownDisk is false for a plain pool's allocatable, which lists all that a node has.
func hasUnknownDisk(p *pool.Pool) bool {
	_, given := p.Nodes.Allocatable[corev1.ResourceEphemeralStorage]
	return !given && p.Platform == pool.ClusterAPI
}

// enginePool describes a node of a sized pool, with all of its GPUs.
func (m *Model) enginePool(p *pool.Pool) scheduling.Pool {
	described := scheduling.Pool{
		Name: p.Name, Labels: nodeLabels(p.Nodes), Taints: ValidTaints(p.Nodes.Taints), Allocatable: maps.Clone(p.Nodes.Allocatable),
		Priority: int(p.Nodes.Priority), MinNodes: min(p.Nodes.Min, p.Nodes.Max), MaxNodes: new(p.Nodes.Max),
	}
	hasGPUs := HasGPUs(p, workload.NVIDIA)
	for _, key := range m.labelKeys {
		if isUnknownLabel(key, hasGPUs) {
			described.UnknownLabels = append(described.UnknownLabels, key)
		}
	}
	if hasUnknownDisk(p) {
		described.Allocatable[corev1.ResourceEphemeralStorage] = plenty()
	}
	if hasGPUs {
		for name := range m.assumed {
			described.Allocatable[name] = plenty()
		}
		shares := p.Nodes.Allocatable[nvidiaGPU].DeepCopy()
		shares.Mul(sharesPerGPU)
		described.Allocatable[gpuShare] = shares
	}
	return described
}

// nodeLabels adds to a pool's labels those of the kubelet and the cloud controller.
func nodeLabels(nodes pool.Nodes) map[string]string {
	labels := make(map[string]string, len(nodes.Labels)+8)
	for _, l := range []struct{ key, beta, value string }{
		{corev1.LabelOSStable, "beta.kubernetes.io/os", "linux"},
		{corev1.LabelArchStable, "beta.kubernetes.io/arch", "amd64"},
		{corev1.LabelInstanceTypeStable, corev1.LabelInstanceType, nodes.InstanceType},
		{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, nodes.Zone},
	} {
		if value := cmp.Or(nodes.Labels[l.key], l.value); value != "" {
			labels[l.key], labels[l.beta] = value, value
		}
	}
	maps.Copy(labels, nodes.Labels)
	return labels
}

// isUnknownLabel reports whether something other than the pool may give a worker the label.
func isUnknownLabel(key string, hasGPUs bool) bool {
	_, owned := rules.OwnerOf(labelOwners, key)
	switch {
	case key == corev1.LabelHostname, key == corev1.LabelWindowsBuild, strings.HasPrefix(key, rules.RolePrefix):
		return false
	case strings.HasPrefix(key, workload.NVIDIA+"/"):
		return hasGPUs && (owned || strings.HasPrefix(key, workload.NVIDIA+"/gpu.deploy."))
	case owned && strings.HasSuffix(key, nvidiaPCISuffix):
		return hasGPUs
	}
	return owned
}

// ValidTaints leaves out the taints that no Node could carry, which an invalid pool may have.
func ValidTaints(taints []corev1.Taint) []corev1.Taint {
	var valid []corev1.Taint
	seen := make(map[corev1.Taint]bool, len(taints))
	for _, taint := range taints {
		identity := corev1.Taint{Key: taint.Key, Effect: taint.Effect}
		if taint.Key != "" && slices.Contains(rules.Effects(), string(taint.Effect)) && !seen[identity] {
			valid, seen[identity] = append(valid, taint), true
		}
	}
	return valid
}
