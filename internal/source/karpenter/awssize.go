package karpenter

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// This file follows the AWS provider's estimate of the size of a node that is yet to be launched.

const (
	// The kubelet's hard eviction thresholds, for memory and for the disk.
	evictionMiB, evictionDiskPercent = 100, 10

	familyBottlerocket, familyCustom = "bottlerocket", "custom"
)

// sizing is the fields of an EC2NodeClass that size a node. The zero value is for a class that is not read.
type sizing struct {
	// family is in lower case.
	family string
	// maxPods and podsPerCore are 0 if they are not set.
	maxPods, podsPerCore         int64
	kubeReserved, systemReserved corev1.ResourceList
	// evictionHard has the thresholds that are set.
	evictionHard map[corev1.ResourceName]threshold
	// volume is the size of the kubelet's EBS volume, if the class sets it.
	volume *resource.Quantity
	// instanceStore is set if the kubelet uses the local disks of a type that has any.
	instanceStore bool
}

// threshold is an amount, or a percentage of the capacity.
type threshold struct {
	amount  resource.Quantity
	percent float64
}

func (t threshold) of(capacity resource.Quantity) resource.Quantity {
	if t.percent == 0 {
		return t.amount
	}
	return *resource.NewQuantity(int64(math.Ceil(capacity.AsApproximateFloat64()/100*t.percent)), resource.BinarySI)
}

func readSizing(spec poolspec.Value) sizing {
	config := spec.Get("kubelet")
	s := sizing{
		family: amiFamily(spec.Node), instanceStore: spec.Get("instanceStorePolicy").Node.Value() == "RAID0",
		maxPods: readCount(config.Get("maxPods")), podsPerCore: readCount(config.Get("podsPerCore")),
		kubeReserved: readReserved(config.Get("kubeReserved")), systemReserved: readReserved(config.Get("systemReserved")),
		evictionHard: map[corev1.ResourceName]threshold{},
	}
	s.readThreshold(corev1.ResourceMemory, config.Get("evictionHard").Key("memory.available"))
	s.readThreshold(corev1.ResourceEphemeralStorage, config.Get("evictionHard").Key("nodefs.available"))
	s.readVolume(spec.Get("blockDeviceMappings").Items("a list: [{deviceName: /dev/xvda, ebs: {volumeSize: 100Gi}}]"))
	return s
}

func reportNotANumber(v poolspec.Value) {
	v.Report(report.Warning, rules.NotEvaluated, "this is no number or quantity, so nodes are sized as if it were not set", "")
}

func readCount(v poolspec.Value) int64 {
	if v.Node.Type() == manifest.String { // an expression
		reportNotANumber(v)
		return 0
	}
	return int64(v.Int(0, 0))
}

// readAmount returns nil for a value that is absent, or is no quantity.
func readAmount(v poolspec.Value) *resource.Quantity {
	if v.Absent() {
		return nil
	}
	amount, err := manifest.ParseQuantity(v.Scalar())
	if err != nil || amount.Sign() < 0 || amount.CmpInt64(1<<52) > 0 {
		reportNotANumber(v)
		return nil
	}
	return &amount
}

func readReserved(v poolspec.Value) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, entry := range v.Entries("a map: {cpu: 100m, memory: 1Gi}") {
		if amount := readAmount(entry.Value); amount != nil {
			list[corev1.ResourceName(entry.Name())] = *amount
		}
	}
	return list
}

func (s *sizing) readThreshold(name corev1.ResourceName, v poolspec.Value) {
	digits, isPercent := strings.CutSuffix(v.Node.Value(), "%")
	if percent, err := strconv.ParseFloat(digits, 64); isPercent && err == nil && percent >= 0 && percent <= 100 {
		s.evictionHard[name] = threshold{percent: math.Mod(percent, 100)} // 100% turns the threshold off
	} else if amount := readAmount(v); amount != nil {
		s.evictionHard[name] = threshold{amount: *amount}
	}
}

// readVolume takes the mapping that is marked as the root volume, or else that of the family's device.
func (s *sizing) readVolume(mappings []poolspec.Value) {
	device := "/dev/xvda"
	if s.family == familyBottlerocket {
		device = "/dev/xvdb"
	} else if s.isWindows() {
		device = "/dev/sda1"
	}
	root := slices.IndexFunc(mappings, func(m poolspec.Value) bool { return m.Get("rootVolume").Node.Value() == "true" })
	own := slices.IndexFunc(mappings, func(m poolspec.Value) bool { return m.Get("deviceName").Node.Value() == device })
	if s.family == familyCustom {
		own = len(mappings) - 1
	}
	for _, i := range []int{root, own} {
		if i >= 0 && s.volume == nil {
			s.volume = readAmount(mappings[i].Get("ebs", "volumeSize"))
		}
	}
}

func (s *sizing) isWindows() bool { return strings.HasPrefix(s.family, "windows") }

func mebibytes(n int64) resource.Quantity { return *resource.NewQuantity(n<<20, resource.BinarySI) }

// estimate returns what a Node of a type reports as its capacity, and what is left of that for pods.
func (s *sizing) estimate(machine corev1.ResourceList, arch string) (capacity, allocatable corev1.ResourceList) {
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
	s.setPodSlots(capacity)
	if s.isWindows() || s.family == familyBottlerocket && s.maxPods > 0 { // these reserve it for each slot
		pods = capacity.Pods().Value()
	}
	// CPU is reserved as 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
	milli := capacity.Cpu().MilliValue()
	between := func(from, to int64) int64 { return max(min(milli, to)-from, 0) }
	cpu := between(0, 1000)*6/100 + between(1000, 2000)/100 + between(2000, 4000)/200 + between(4000, milli)/400
	return capacity, s.allocatable(capacity, corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(cpu, resource.DecimalSI),
		corev1.ResourceMemory: mebibytes(255 + 11*min(pods, 1<<20)),
	})
}

// withDisk returns a machine's capacity with the disk that the kubelet gets, if that is known. localGB
// is the size of the type's instance store: 0 if it has none, and negative if that is not known.
func (s *sizing) withDisk(machine corev1.ResourceList, localGB int64) corev1.ResourceList {
	var disk resource.Quantity
	switch _, listed := machine[corev1.ResourceEphemeralStorage]; {
	case s.instanceStore && localGB > 0:
		disk = *resource.NewScaledQuantity(localGB, resource.Giga)
	case s.family == "", s.instanceStore && localGB < 0, listed && s.volume == nil:
		return machine
	case s.volume != nil:
		disk = *s.volume
	case s.isWindows():
		disk = mebibytes(50 << 10)
	default:
		disk = mebibytes(20 << 10)
	}
	machine = maps.Clone(machine)
	machine[corev1.ResourceEphemeralStorage] = disk
	return machine
}

func (s *sizing) setPodSlots(capacity corev1.ResourceList) {
	pods := capacity.Pods().Value()
	if s.maxPods > 0 {
		pods = s.maxPods
	} else if s.isWindows() {
		pods = nodepool.DefaultMaxPods
	}
	if s.podsPerCore > 0 && s.family != familyBottlerocket {
		pods = min(pods, s.podsPerCore*min(capacity.Cpu().Value(), math.MaxInt32))
	}
	capacity[corev1.ResourcePods] = nodepool.Count(pods)
}

// allocatable takes the defaults of kubeReserved for CPU and memory, and edits them.
func (s *sizing) allocatable(capacity, kubeReserved corev1.ResourceList) corev1.ResourceList {
	kubeReserved[corev1.ResourceEphemeralStorage] = mebibytes(1 << 10)
	maps.Copy(kubeReserved, s.kubeReserved)
	eviction := corev1.ResourceList{
		corev1.ResourceMemory:           mebibytes(evictionMiB),
		corev1.ResourceEphemeralStorage: threshold{percent: evictionDiskPercent}.of(*capacity.StorageEphemeral()),
	}
	for name, t := range s.evictionHard {
		eviction[name] = t.of(capacity[name])
	}
	return kubelet.Allocatable(capacity, kubeReserved, s.systemReserved, eviction)
}

// resize turns the size of a running Node into that of the next one of its type. The Node's
// own reservations are not known, so these settings can only lower its CPU and memory.
func (s *sizing) resize(t *nodepool.InstanceType) {
	s.setPodSlots(t.Capacity)
	if s.volume != nil && !s.instanceStore {
		t.Capacity[corev1.ResourceEphemeralStorage] = *s.volume
	}
	_, hasThreshold := s.evictionHard[corev1.ResourceMemory]
	reserves := hasThreshold || len(s.kubeReserved)+len(s.systemReserved) > 0
	for name, most := range s.allocatable(t.Capacity, corev1.ResourceList{}) {
		have, listed := t.Allocatable[name]
		switch {
		case name == corev1.ResourcePods && s.maxPods > 0,
			name == corev1.ResourceEphemeralStorage && s.volume != nil && !s.instanceStore,
			listed && have.Cmp(most) > 0 && (reserves || name == corev1.ResourcePods):
			t.Allocatable[name] = most
		}
	}
}
