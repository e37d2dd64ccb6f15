package karpenter

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/nodepool"
)

// This file has the labels that the AWS provider gives a node.

const (
	awsGroup = "karpenter.k8s.aws"
	kindEC2  = "EC2NodeClass"

	awsInstance   = awsGroup + "/instance-"
	awsCategory   = awsInstance + "category"
	awsFamily     = awsInstance + "family"
	awsGeneration = awsInstance + "generation"
	awsSize       = awsInstance + "size"
	awsFlex       = awsInstance + "capability-flex"
	awsCPU        = awsInstance + "cpu"
	awsMemory     = awsInstance + "memory"
	awsGPUCount   = awsInstance + "gpu-count"
	awsGPUMaker   = awsInstance + "gpu-manufacturer"
	awsLocalNVMe  = awsInstance + "local-nvme"
	awsTenancy    = awsInstance + "tenancy"
	awsZoneID     = "topology.k8s.aws/zone-id"
)

var (
	awsKeysOnEveryNode = []string{
		awsCategory, awsFamily, awsGeneration, awsSize, awsFlex, awsCPU, awsMemory, awsTenancy, awsZoneID,
		awsInstance + "cpu-manufacturer", awsInstance + "encryption-in-transit-supported",
	}
	awsGPUKeys = []string{awsGPUCount, awsGPUMaker, awsInstance + "gpu-name", awsInstance + "gpu-memory"}
	awsKeys    = slices.Concat(awsKeysOnEveryNode, awsGPUKeys, []string{
		awsInstance + "hypervisor", awsLocalNVMe, awsInstance + "cpu-sustained-clock-speed-mhz",
		awsInstance + "ebs-bandwidth", awsInstance + "network-bandwidth",
		awsInstance + "accelerator-name", awsInstance + "accelerator-manufacturer", awsInstance + "accelerator-count",
		awsGroup + "/capacity-reservation-id", awsGroup + "/capacity-reservation-type", awsGroup + "/capacity-reservation-interruptible",
		awsGroup + "/placement-group-id", awsGroup + "/placement-group-partition", awsGroup + "/nitro-sandbox",
	})

	// awsName has the groups family, category, generation and size, as in u-6tb1.metal or m7i-flex.large.
	awsName = regexp.MustCompile(`^(([a-z]+)(?:-[0-9]+tb)?([0-9]+)[^.]*)\.([^.]+)$`)
	// awsArmFamily matches those with Graviton or Grace processors.
	awsArmFamily = regexp.MustCompile(`^(a1$|[a-z]+[0-9]+g)|-gb`)
)

// awsLabels returns those that follow from a type's name and capacity.
func awsLabels(t instancetype.Type) map[string]string {
	labels := map[string]string{}
	if parts := awsName.FindStringSubmatch(t.Name); parts != nil {
		labels[awsFamily], labels[awsCategory], labels[awsGeneration], labels[awsSize] = parts[1], parts[2], parts[3], parts[4]
		labels[awsFlex] = strconv.FormatBool(strings.Contains(parts[1], "-flex"))
		labels[corev1.LabelArchStable] = nodepool.DefaultArch
		if awsArmFamily.MatchString(parts[1]) {
			labels[corev1.LabelArchStable] = "arm64"
		}
	}
	if instancetype.Sized(t.Capacity) {
		labels[awsCPU], labels[awsMemory] = strconv.FormatInt(t.Capacity.Cpu().Value(), 10), strconv.FormatInt(t.Capacity.Memory().Value()>>20, 10)
	}
	for name, maker := range map[corev1.ResourceName]string{gpu.NVIDIAResource: "nvidia", gpu.AMDResource: "amd"} {
		if count := t.Capacity[name]; !count.IsZero() {
			labels[awsGPUCount], labels[awsGPUMaker] = strconv.FormatInt(count.Value(), 10), maker
		}
	}
	return labels
}

// awsMayHaveDevices reports whether the constraints allow a family with GPUs or other accelerators.
func (c *nodeClass) awsMayHaveDevices(constraints map[string]nodepool.Values) bool {
	accelerated := func(name string) bool {
		return slices.ContainsFunc([]string{"g", "p", "f", "inf", "trn", "dl", "vt"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
	return !slices.ContainsFunc([]string{awsCategory, awsFamily, corev1.LabelInstanceTypeStable}, func(key string) bool {
		values := constraints[c.fromAWSKey(key)]
		return values.Finite && !slices.ContainsFunc(values.Listed, accelerated)
	})
}
