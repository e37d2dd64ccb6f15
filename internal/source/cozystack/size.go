package cozystack

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

const mib = 1 << 20

// readSize works out a node's allocatable resources as the chart does.
func readSize(p *poolspec.Pool, values poolspec.Value, plain bool, types instanceTypes) {
	cpu, cpuGiven, hasCPU := readResource(p, values, "cpu")
	memory, memoryGiven, hasMemory := readResource(p, values, "memory")
	instanceType := setting(p, "instanceType")
	switch {
	case cpuGiven && memoryGiven:
		// The chart then leaves the instance type out of the VM.
		if ignored, set := p.Settings["instanceType"]; set {
			ignored.Effect = report.InPlace
			p.Settings["instanceType"] = ignored
		}
		instanceType = ""
	case cpuGiven || memoryGiven:
		values.Get("resources").Fail(rules.PoolSize, "only one of cpu and memory is given", "give both, or neither and use instanceType")
	}
	checkPodCPU(p, values, instanceType != "")
	machine, known := types.lookup(p, instanceType)
	// An instance type may bring a GPU, but not the gpu label.
	p.Spec.GPUCount += int(machine.Capacity.Name(gpu.NVIDIAResource, resource.DecimalSI).Value())
	if p.Spec.GPUCount > 0 {
		p.Node.Devices = corev1.ResourceList{gpu.NVIDIAResource: nodepool.Count(int64(p.Spec.GPUCount))}
	}
	for key, value := range machine.Labels {
		if _, own := p.Node.Labels[key]; !own {
			p.Node.Labels[key] = value
		}
	}
	p.Locations.Machine = values.Get("instanceType").Location()

	if allocatable := values.Get("allocatable"); plain && !allocatable.Absent() {
		p.Node.Allocatable = readAllocatable(p, allocatable)
		p.Node.Capacity = maps.Clone(p.Node.Allocatable)
		if _, set := p.Settings["instanceType"]; set {
			p.Node.InstanceType, p.Node.Price = instanceType, machine.Price
		}
	} else if hasCPU && hasMemory {
		p.Locations.Machine = values.Get("resources").Location()
		reserve(p, values, values.Get("resources"), corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory})
	} else if known {
		p.Node.InstanceType, p.Node.Price = instanceType, machine.Price
		reserve(p, values, values.Get("instanceType"), machine.Capacity)
	} else if p.Valid() {
		fix := "give the size as resources: {cpu: 4, memory: 16Gi}"
		if plain {
			fix += ", or as allocatable"
		}
		fix += ", or add the VirtualMachineClusterInstancetype to the input"
		for _, entry := range values.Get("kubelet").Fields("") {
			if instanceType == "" && entry.Value.Node.Value() != "" && chartFields["kubelet."+entry.Name()].talosOnly {
				refuse(p, entry.Value, "it needs the node's size", "set instanceType, or resources")
			}
		}
		if meant, near := types.meant(instanceType); near {
			fix = "write " + meant + ", or " + fix
		}
		// A cluster may have instance types of its own, and only placing pods needs the size.
		unsized(p, report.Warning, values.Get("instanceType"), fmt.Sprintf("the size of the instance type %s is not known", rules.Quote(instanceType)), fix)
	} else {
		p.Node.Unsized = new(p.Finding(report.Error, rules.PoolSize, values.Location(), "the size of the pool's nodes is not known", "give a valid instanceType, or resources"))
	}
	p.Node.Machine = p.Settings["gpus"].Value
	if p.Node.Allocatable == nil {
		p.Node.Machine += instanceType
		return
	}
	p.Node.Allocatable = p.Node.WithDefaults(p.Node.Allocatable)
	maps.Copy(p.Node.Capacity, p.Node.Devices)
}

func readResource(p *poolspec.Pool, values poolspec.Value, name string) (quantity resource.Quantity, given, valid bool) {
	value := values.Get("resources", name)
	if value.Node.Type() == manifest.Number && value.Node.Value() == "0" { // false to the chart, so absent
		delete(p.Settings, "resources."+name)
		return quantity, false, false
	}
	_, given = p.Settings["resources."+name]
	quantity, valid = value.Quantity()
	return quantity, given, valid
}

func setting(p *poolspec.Pool, name string) string {
	if set, ok := p.Settings[name]; ok {
		return set.Value
	}
	value, _ := defaultOf(name)
	return value
}

func unsized(p *poolspec.Pool, severity report.Severity, at poolspec.Value, message, fix string) {
	at.Report(severity, rules.PoolSize, message, fix)
	p.Node.Unsized = new(p.Finding(report.Error, rules.PoolSize, at.Location(), message, fix))
}

func readAllocatable(p *poolspec.Pool, allocatable poolspec.Value) corev1.ResourceList {
	list := corev1.ResourceList{}
	known := []string{"cpu", "memory", "pods", "ephemeral-storage"}
	for _, entry := range allocatable.Entries("a map: {cpu: 4, memory: 16Gi}") {
		if !slices.Contains(known, entry.Name()) {
			entry.Misspelt(known)
		}
		if quantity, ok := entry.Value.Quantity(); ok {
			list[corev1.ResourceName(entry.Name())] = quantity
		}
		p.Settings["allocatable."+entry.Name()] = entry.Value.Setting(entry.Value.Node.Canonical(), report.Replace)
	}
	return list
}

// defaultReservations returns the millicores and the bytes that the chart sets aside twice.
func defaultReservations(capacity corev1.ResourceList) (milliCPU, memory int64) {
	return min(max(capacity.Cpu().MilliValue()/20, 50), 500), min(max(capacity.Memory().Value()/mib/20, 256), 1024) * mib
}

// reserve takes the kubelet's reservations and eviction threshold from a VM's size.
func reserve(p *poolspec.Pool, values, sizedBy poolspec.Value, capacity corev1.ResourceList) {
	p.Node.Capacity = maps.Clone(capacity)
	// The pool's own values decide these.
	delete(p.Node.Capacity, gpu.NVIDIAResource)
	delete(p.Node.Capacity, corev1.ResourceEphemeralStorage)
	allocatable := kubelet.Allocatable(p.Node.Capacity)
	freeCPU, freeMemory := allocatable.Cpu().MilliValue(), float64(allocatable.Memory().Value())
	config := values.Get("kubelet")
	for _, part := range []string{"system", "kube"} {
		reservedCPU, reservedMemory := defaultReservations(p.Node.Capacity)
		if quantity, ok := config.Get(part + "ReservedCpu").Quantity(); ok {
			reservedCPU = quantity.MilliValue()
		}
		if quantity, ok := config.Get(part + "ReservedMemory").Quantity(); ok {
			reservedMemory = quantity.Value()
		}
		freeCPU, freeMemory = freeCPU-reservedCPU, freeMemory-float64(reservedMemory)
	}
	eviction := config.Get("evictionHardMemory")
	if digits, relative := strings.CutSuffix(setting(p, "kubelet.evictionHardMemory"), "%"); !relative {
		quantity, _ := eviction.Quantity()
		freeMemory -= float64(quantity.Value())
	} else if percent, err := strconv.ParseFloat(digits, 64); err == nil && 0 < percent && percent <= 100 {
		freeMemory -= float64(capacity.Memory().Value()) * percent / 100
	} else {
		eviction.Fail(rules.InvalidValue, rules.Quote(digits+"%")+" is not a percentage above 0 and up to 100", "write one such as 7%")
	}
	disk, ok := values.Get("diskSize").Quantity()
	if !ok {
		disk = resource.MustParse(chartFields["diskSize"].fallback)
	}
	if freeCPU <= 0 || freeMemory < mib {
		unsized(p, refusal(p), sizedBy, "the kubelet's reservations leave nothing of a node this small for pods", "use a larger size, or lower the reservations under kubelet")
		return
	}
	allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(freeCPU, resource.DecimalSI)
	allocatable[corev1.ResourceMemory] = *resource.NewQuantity(int64(math.Floor(freeMemory/mib))*mib, resource.BinarySI)
	// An upper bound: the kubelet keeps a tenth of the disk free, and the system takes some too.
	allocatable[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(disk.Value()/mib*9/10*mib, resource.BinarySI)
	p.Node.Allocatable = allocatable
}
