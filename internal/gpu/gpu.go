// Package gpu knows GPUs: their resources, the labels that tell of them, and the
// software without which pods cannot use them.
package gpu

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The vendors, each by the domain of its resources.
const (
	NVIDIA = "nvidia.com"
	AMD    = "amd.com"
	Intel  = "gpu.intel.com"
)

const (
	// NVIDIAResource is what pods request when a pool names no other resource.
	NVIDIAResource corev1.ResourceName = NVIDIA + "/gpu"
	// AMDResource is what AMD's device plugin advertises.
	AMDResource corev1.ResourceName = AMD + "/gpu"
	// Share takes the place of NVIDIAResource in a pod that asks HAMi for a part of a GPU.
	Share corev1.ResourceName = "hami.io/gpu-share"
	// SharesPerGPU is how many pods HAMi puts on one GPU by default.
	SharesPerGPU = 10
)

// VendorOf returns the domain of a resource, or nothing for one of Kubernetes' own.
func VendorOf(name corev1.ResourceName) string {
	if name == Share {
		return NVIDIA
	}
	if domain, _, qualified := strings.Cut(string(name), "/"); qualified {
		return domain
	}
	return ""
}

// Has reports whether some resources include a vendor's devices.
func Has(resources corev1.ResourceList, vendor string) bool {
	for name, amount := range resources {
		if vendor != "" && VendorOf(name) == vendor && !amount.IsZero() {
			return true
		}
	}
	return false
}

// IsHAMiResource reports whether HAMi's scheduler hands a resource out. No node advertises those.
func IsHAMiResource(name corev1.ResourceName) bool {
	switch name {
	case NVIDIA + "/gpumem", NVIDIA + "/gpumem-percentage", NVIDIA + "/gpucores", NVIDIA + "/priority":
		return true
	}
	return false
}

// IsNVIDIADeviceLabel reports whether a key is node feature discovery's for a PCI device of NVIDIA's.
func IsNVIDIADeviceLabel(key string) bool { return strings.HasSuffix(key, "10de.present") }

// IsOperandLabel reports whether the GPU operator starts one of its DaemonSets by a key.
func IsOperandLabel(key string) bool { return strings.HasPrefix(key, NVIDIA+"/gpu.deploy.") }

// OperatorToleration is the one that the GPU operator's DaemonSets have by default.
func OperatorToleration() corev1.Toleration {
	return corev1.Toleration{Key: string(NVIDIAResource), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
}
