package karpenter

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// This file has the labels and sizes that the AWS provider gives a node.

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
	awsTenancy    = awsInstance + "tenancy"
	awsZoneID     = "topology.k8s.aws/zone-id"

	// evictionMiB is the kubelet's hard eviction threshold for memory.
	evictionMiB = 100
)

var (
	awsKeysOnEveryNode = []string{
		awsCategory, awsFamily, awsGeneration, awsSize, awsFlex, awsCPU, awsMemory, awsTenancy, awsZoneID,
		awsInstance + "cpu-manufacturer", awsInstance + "encryption-in-transit-supported",
	}
	awsGPUKeys = []string{awsGPUCount, awsGPUMaker, awsInstance + "gpu-name", awsInstance + "gpu-memory"}
	awsKeys    = slices.Concat(awsKeysOnEveryNode, awsGPUKeys, []string{
		awsInstance + "hypervisor", awsInstance + "local-nvme", awsInstance + "cpu-sustained-clock-speed-mhz",
		awsInstance + "ebs-bandwidth", awsInstance + "network-bandwidth",
		awsInstance + "accelerator-name", awsInstance + "accelerator-manufacturer", awsInstance + "accelerator-count",
		awsGroup + "/capacity-reservation-id", awsGroup + "/capacity-reservation-type", awsGroup + "/capacity-reservation-interruptible",
		awsGroup + "/placement-group-id", awsGroup + "/placement-group-partition", awsGroup + "/nitro-sandbox",
	})

	// awsName has the groups family, category, generation and size, as in u-6tb1.metal or m7i-flex.large.
	awsName = regexp.MustCompile(`^(([a-z]+)(?:-[0-9]+tb)?([0-9]+)[^.]*)\.([^.]+)$`)
)

// awsLabels returns those that follow from a type's name and capacity.
func awsLabels(t instancetype.Type) map[string]string {
	labels := map[string]string{}
	if parts := awsName.FindStringSubmatch(t.Name); parts != nil {
		labels[awsFamily], labels[awsCategory], labels[awsGeneration], labels[awsSize] = parts[1], parts[2], parts[3], parts[4]
		labels[awsFlex] = strconv.FormatBool(strings.Contains(parts[1], "-flex"))
	}
	if named, known := instancetype.AWS(t.Name); known {
		maps.Copy(labels, named.Labels)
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
func awsMayHaveDevices(constraints map[string]nodepool.Values) bool {
	accelerated := func(name string) bool {
		return slices.ContainsFunc([]string{"g", "p", "f", "inf", "trn", "dl", "vt"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
	return !slices.ContainsFunc([]string{awsCategory, awsFamily, corev1.LabelInstanceTypeStable}, func(key string) bool {
		return constraints[key].Finite && !slices.ContainsFunc(constraints[key].Listed, accelerated)
	})
}

// kubeletSettings are the fields of an EC2NodeClass that size a node.
type kubeletSettings struct {
	// maxPods and podsPerCore are 0 if they are not set.
	maxPods, podsPerCore         int64
	kubeReserved, systemReserved corev1.ResourceList
	// The threshold for memory is evictionPercent of it, or evictionAmount. It has its default if both are nil.
	evictionAmount  *resource.Quantity
	evictionPercent *float64
}

func readKubelet(v poolspec.Value) (k kubeletSettings) {
	unread := func(v poolspec.Value) {
		v.Report(report.Warning, rules.NotEvaluated, "this is no number or quantity, so nodes are sized as if it were not set", "")
	}
	count := func(v poolspec.Value) int64 {
		if v.Node.Type() == manifest.String { // an expression
			unread(v)
			return 0
		}
		return int64(v.Int(0, 0))
	}
	quantity := func(v poolspec.Value) *resource.Quantity {
		amount, err := manifest.ParseQuantity(v.Scalar())
		if err != nil || amount.Sign() < 0 {
			unread(v)
			return nil
		}
		return &amount
	}
	reserved := func(v poolspec.Value) corev1.ResourceList {
		list := corev1.ResourceList{}
		for _, entry := range v.Entries("a map: {cpu: 100m, memory: 1Gi}") {
			if amount := quantity(entry.Value); amount != nil {
				list[corev1.ResourceName(entry.Name())] = *amount
			}
		}
		return list
	}
	k.maxPods, k.podsPerCore = count(v.Get("maxPods")), count(v.Get("podsPerCore"))
	k.kubeReserved, k.systemReserved = reserved(v.Get("kubeReserved")), reserved(v.Get("systemReserved"))
	threshold := v.Get("evictionHard").Key("memory.available")
	digits, isPercent := strings.CutSuffix(threshold.Node.Value(), "%")
	if percent, err := strconv.ParseFloat(digits, 64); isPercent && err == nil && percent >= 0 && percent <= 100 {
		k.evictionPercent = new(math.Mod(percent, 100)) // 100% turns the threshold off
	} else if !threshold.Absent() {
		k.evictionAmount = quantity(threshold)
	}
	return k
}

func mebibytes(n int64) resource.Quantity { return *resource.NewQuantity(n<<20, resource.BinarySI) }

// awsSize follows the provider's estimate of a node that is yet to be launched.
func (k *kubeletSettings) awsSize(machine corev1.ResourceList, arch string) (capacity, allocatable corev1.ResourceList) {
	capacity = usable(machine)
	// The hypervisor and the kernel take 7.5% of the memory, and Graviton's firmware 64Mi before that.
	memory := machine.Memory().Value() >> 20
	if arch == "arm64" {
		memory -= 64
	}
	capacity[corev1.ResourceMemory] = mebibytes(max(memory-(memory*75+999)/1000, 1))

	// Memory is reserved for each pod that the network interfaces allow: on most types about 15 to a core.
	pods := capacity.Pods().Value()
	if _, listed := machine[corev1.ResourcePods]; !listed {
		pods = min(pods, 15*capacity.Cpu().Value())
	}
	// CPU is reserved as 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
	milli := capacity.Cpu().MilliValue()
	between := func(from, to int64) int64 { return max(min(milli, to)-from, 0) }
	cpu := between(0, 1000)*6/100 + between(1000, 2000)/100 + between(2000, 4000)/200 + between(4000, milli)/400
	kubeReserved := corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(cpu, resource.DecimalSI), corev1.ResourceMemory: mebibytes(255 + 11*min(pods, 1<<20))}
	if disk, listed := capacity[corev1.ResourceEphemeralStorage]; listed {
		kubeReserved[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(1<<30+disk.Value()/10, resource.BinarySI)
	}
	maps.Copy(kubeReserved, k.kubeReserved)
	return capacity, k.allocatable(capacity, kubeReserved)
}

// allocatable also sets the pod slots of the capacity.
func (k *kubeletSettings) allocatable(capacity, kubeReserved corev1.ResourceList) corev1.ResourceList {
	if k.maxPods > 0 {
		capacity[corev1.ResourcePods] = nodepool.Count(k.maxPods)
	}
	if k.podsPerCore > 0 {
		capacity[corev1.ResourcePods] = nodepool.Count(min(capacity.Pods().Value(), k.podsPerCore*min(capacity.Cpu().Value(), math.MaxInt32)))
	}
	threshold := mebibytes(evictionMiB)
	if k.evictionPercent != nil {
		threshold.Set(int64(math.Ceil(capacity.Memory().AsApproximateFloat64() * *k.evictionPercent / 100)))
	} else if k.evictionAmount != nil {
		threshold = *k.evictionAmount
	}
	return less(capacity, kubeReserved, k.systemReserved, corev1.ResourceList{corev1.ResourceMemory: threshold})
}

// restrict lowers what a running Node has for pods to what these settings would leave it.
func (k *kubeletSettings) restrict(capacity, allocatable corev1.ResourceList) {
	for name, most := range k.allocatable(capacity, k.kubeReserved) {
		if name == corev1.ResourceMemory && len(k.kubeReserved)+len(k.systemReserved) == 0 && k.evictionAmount == nil && k.evictionPercent == nil {
			continue
		}
		if have, listed := allocatable[name]; listed && (have.Cmp(most) > 0 || name == corev1.ResourcePods && k.maxPods > 0) {
			allocatable[name] = most
		}
	}
}

// less returns what the reservations leave of a capacity.
func less(capacity corev1.ResourceList, reservations ...corev1.ResourceList) corev1.ResourceList {
	left := capacity.DeepCopy()
	for _, reserved := range reservations {
		for name, amount := range reserved {
			have, listed := left[name]
			if !listed {
				continue
			}
			if have.Sub(amount); have.Sign() < 0 {
				have.Set(0)
			}
			left[name] = have
		}
	}
	return left
}
