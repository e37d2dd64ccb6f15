package nodepool

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// What a node is taken to be, where its pool does not say.
const (
	DefaultOS      = "linux"
	DefaultArch    = "amd64"
	DefaultMaxPods = 110
)

// NodeTemplate describes a pool's nodes.
type NodeTemplate struct {
	// Labels are those that the pool gives, without the kubelet's and cloud controller's.
	Labels map[string]string
	// UnknownLabels are the keys whose values are decided at boot.
	UnknownLabels []string
	// Taints last. StartupTaints are removed once the node is ready.
	Taints, StartupTaints []corev1.Taint
	// RegistrationUnknown is set if the bootstrap config could not be read, so that
	// the labels and taints may be incomplete.
	RegistrationUnknown bool

	// Capacity is the machine's, and Allocatable what is left of it for pods.
	Capacity, Allocatable corev1.ResourceList
	// Unsized says why Allocatable is nil.
	Unsized *report.Finding
	// SizeDeclared is set if the size is only what the autoscaler is told.
	SizeDeclared bool
	// SizeCapped is set if the autoscaler is told of less CPU or memory than pods could have.
	SizeCapped bool
	// SizeNominal is set if Capacity is the hardware's, which is more than a Node reports.
	SizeNominal bool
	// RootDisk is the size in bytes of the disk that the machine boots from, or 0 if it is not known.
	RootDisk int64
	// Devices are the GPUs that are known even if the size is not.
	Devices corev1.ResourceList
	// DevicesUnknown is set if the machine may have others.
	DevicesUnknown bool
	// UnknownDiskFix says how to give the size of the disk, if Allocatable leaves it open.
	UnknownDiskFix string
	// AttachLimits is the number of volumes that a node can attach, by CSI driver.
	AttachLimits map[string]int
	// Price is that of a node for an hour, or 0 if it is not known.
	Price float64
	// Launch is nil if all the nodes are alike.
	Launch *Launch

	// Each of these is empty when it is not known.
	InstanceType, Zone, OS, Arch string
	// Machine is equal for two templates if their hardware is, known or not.
	Machine string
}

// HasGPUs reports whether the machines have a vendor's devices, whether or not pods can use them.
func (n *NodeTemplate) HasGPUs(vendor string) bool {
	return gpu.Has(n.Allocatable, vendor) || gpu.Has(n.Devices, vendor)
}

// WithDefaults returns some resources with the kubelet's pod slots and the Devices, unless they list those.
func (n *NodeTemplate) WithDefaults(resources corev1.ResourceList) corev1.ResourceList {
	all := corev1.ResourceList{corev1.ResourcePods: Count(DefaultMaxPods)}
	maps.Copy(all, n.Devices)
	maps.Copy(all, resources)
	return all
}

// Count returns a number of pods or devices as a quantity.
func Count(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }

// AllLabels adds to the pool's labels those of the kubelet and the cloud controller.
func (n *NodeTemplate) AllLabels() map[string]string {
	labels := make(map[string]string, len(n.Labels)+8)
	for _, l := range []struct{ key, beta, value string }{
		{corev1.LabelOSStable, "beta.kubernetes.io/os", cmp.Or(n.OS, DefaultOS)},
		{corev1.LabelArchStable, "beta.kubernetes.io/arch", cmp.Or(n.Arch, DefaultArch)},
		{corev1.LabelInstanceTypeStable, corev1.LabelInstanceType, n.InstanceType},
		{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, n.Zone},
	} {
		if value := cmp.Or(n.Labels[l.key], l.value); value != "" {
			labels[l.key], labels[l.beta] = value, value
		}
	}
	maps.Copy(labels, n.Labels)
	return labels
}

// DistinctLabels adds to the pool's labels its OS and architecture, where those are not the defaults.
func (n *NodeTemplate) DistinctLabels() map[string]string {
	labels := make(map[string]string, len(n.Labels))
	if n.OS != "" && n.OS != DefaultOS {
		labels[corev1.LabelOSStable] = n.OS
	}
	if n.Arch != "" && n.Arch != DefaultArch {
		labels[corev1.LabelArchStable] = n.Arch
	}
	maps.Copy(labels, n.Labels)
	return labels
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

// AgentNotReady ends the key of the startup taint that Cilium and CSI node plugins remove.
const AgentNotReady = "/agent-not-ready"

// IsStartupTaint reports whether something removes a taint once its node is ready.
func (o *Options) IsStartupTaint(key string) bool {
	switch domain, _, _ := strings.Cut(key, "/"); {
	case key == "node.cloudprovider.kubernetes.io/uninitialized", key == "node.cluster.x-k8s.io/uninitialized",
		key == "karpenter.sh/unregistered", key == "cni.istio.io/not-ready":
		return true
	case strings.HasSuffix(key, AgentNotReady) && (domain == "node.cilium.io" || slices.Contains(strings.Split(domain, "."), "csi")):
		return true
	case strings.Contains(key, "/") && (domain == "startup-taint.cluster-autoscaler.kubernetes.io" || domain == "ignore-taint.cluster-autoscaler.kubernetes.io"):
		return true
	}
	return slices.Contains(o.StartupTaints, key)
}

// SplitTaints parts the taints that last from the startup taints.
func (o *Options) SplitTaints(taints []corev1.Taint) (lasting, startup []corev1.Taint) {
	for _, taint := range taints {
		if o.IsStartupTaint(taint.Key) {
			startup = append(startup, taint)
		} else {
			lasting = append(lasting, taint)
		}
	}
	return lasting, startup
}
