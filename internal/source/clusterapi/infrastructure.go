package clusterapi

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
)

// infrastructureProvider is a kind of machine template. Its fields are paths under spec.template.spec.
type infrastructureProvider struct {
	// typeField names an instance type, and scheme knows such names.
	typeField string
	scheme    func(name string) (instancetype.Type, bool)
	// size reads what the template's own fields say of the machine.
	size    func(spec *manifest.Node) corev1.ResourceList
	osField string
	// sizing are the further fields that choose the hardware, and disk those that size its disk.
	sizing, disk []string
}

const kubeVirtVM = "virtualMachineTemplate.spec."

var infrastructureProviders = map[string]infrastructureProvider{
	"AWSMachineTemplate":   {typeField: "instanceType", scheme: instancetype.AWS, disk: []string{"rootVolume.size"}},
	"AzureMachineTemplate": {typeField: "vmSize", scheme: instancetype.Azure, osField: "osDisk.osType", disk: []string{"osDisk.diskSizeGB"}},
	"GCPMachineTemplate": {
		typeField: "instanceType", scheme: instancetype.GCP, size: gcpAccelerators,
		sizing: []string{"guestAccelerators"}, disk: []string{"rootDeviceSize"},
	},
	"VSphereMachineTemplate": {
		typeField: "className", size: vSphereSize, osField: "os",
		sizing: []string{"numCPUs", "memoryMiB", "pciDevices"}, disk: []string{"diskGiB"},
	},
	"ProxmoxMachineTemplate": {
		size:   proxmoxSize,
		sizing: []string{"numSockets", "numCores", "memoryMiB", "hardware.cpu", "hardware.memory"}, disk: []string{"disks.bootVolume.sizeGb"},
	},
	"NutanixMachineTemplate": {
		size: nutanixSize, sizing: []string{"vcpuSockets", "vcpusPerSocket", "memorySize", "gpus"}, disk: []string{"systemDiskSize"},
	},
	"KubevirtMachineTemplate": {
		typeField: kubeVirtVM + "instancetype.name", scheme: instancetype.KubeVirt, size: kubeVirtSize,
		sizing: []string{
			kubeVirtVM + "template.spec.architecture", kubeVirtVM + "template.spec.domain.cpu", kubeVirtVM + "template.spec.domain.memory",
			kubeVirtVM + "template.spec.domain.resources", kubeVirtVM + "template.spec.domain.devices.gpus",
			kubeVirtVM + "template.spec.domain.devices.hostDevices",
		},
	},
	"OpenStackMachineTemplate":        {typeField: "flavor", sizing: []string{"flavorID"}, disk: []string{"rootVolume.sizeGiB", "rootVolume.diskSize"}},
	"HCloudMachineTemplate":           {typeField: "type"},
	"DOMachineTemplate":               {typeField: "size"},
	"LinodeMachineTemplate":           {typeField: "type"},
	"PacketMachineTemplate":           {typeField: "machineType"},
	"OCIMachineTemplate":              {typeField: "shape", sizing: []string{"shapeConfig"}},
	"CloudStackMachineTemplate":       {typeField: "offering.name", sizing: []string{"offering.id"}},
	"IBMVPCMachineTemplate":           {typeField: "profile"},
	"ScalewayMachineTemplate":         {typeField: "commercialType"},
	"Metal3MachineTemplate":           {sizing: []string{"hostSelector"}},
	"HetznerBareMetalMachineTemplate": {sizing: []string{"hostSelector"}},
	"DockerMachineTemplate":           {},
	"DevMachineTemplate":              {},

	awsMachinePool:               {typeField: "awsLaunchTemplate.instanceType", scheme: instancetype.AWS, sizing: []string{"mixedInstancesPolicy"}},
	eksMachinePool:               {typeField: "instanceType", scheme: instancetype.AWS, sizing: []string{"awsLaunchTemplate.instanceType"}, disk: []string{"diskSize"}},
	"AzureMachinePool":           {typeField: "template.vmSize", scheme: instancetype.Azure, osField: "template.osDisk.osType"},
	"AzureManagedMachinePool":    {typeField: "sku", scheme: instancetype.Azure, osField: "osType", disk: []string{"osDiskSizeGB"}},
	"AzureASOManagedMachinePool": {typeField: "vmSize", scheme: instancetype.Azure, osField: "osType", disk: []string{"osDiskSizeGB"}},
	"ROSAMachinePool":            {typeField: "instanceType", scheme: instancetype.AWS},
}

// providerOf tries the usual names of an instance type on a kind that is not known.
func providerOf(t *template) (provider infrastructureProvider, known bool) {
	if provider, known = infrastructureProviders[t.kind]; !known {
		for _, name := range []string{"instanceType", "machineType", "vmSize", "flavor"} {
			if t.spec.Node.Get(name).IsScalar() {
				return infrastructureProvider{typeField: name}, false
			}
		}
	}
	return provider, known
}

// hardwareFields are those whose values choose the machine.
func (p infrastructureProvider) hardwareFields() []string {
	return slices.DeleteFunc(append([]string{p.typeField, p.osField}, p.sizing...), func(field string) bool { return field == "" })
}

// rootDisk returns bytes, or 0. Every provider means GiB by a plain number.
func (p infrastructureProvider) rootDisk(spec *manifest.Node) int64 {
	for _, field := range p.disk {
		if size := cmp.Or(number(at(spec, field))<<30, quantity(at(spec, field))); size > 0 {
			return size
		}
	}
	return 0
}

func at(spec *manifest.Node, path string) *manifest.Node {
	return spec.Get(strings.Split(path, ".")...)
}

// number returns 0 for what is no positive whole number, such as a placeholder.
func number(value *manifest.Node) int64 {
	n, err := strconv.ParseInt(value.Value(), 10, 32)
	if err != nil || n < 0 {
		return 0
	}
	return n
}

// quantity returns the first of some values that is a positive quantity, rounded up, or 0.
func quantity(values ...*manifest.Node) int64 {
	for _, value := range values {
		if q, err := manifest.ParseQuantity(value.Value()); err == nil && q.Sign() > 0 && q.CmpInt64(1<<52) <= 0 {
			return q.Value()
		}
	}
	return 0
}

// cores multiplies sockets, cores and threads, each of which is 1 if it is left out. Without any it is 0.
func cores(factors ...*manifest.Node) (product int64) {
	for _, factor := range factors {
		if factor.Type() != manifest.Null {
			if product = cmp.Or(product, 1) * min(number(factor), 1<<16); product == 0 {
				return 0
			}
		}
	}
	return product
}

// resources leaves out what is 0.
func resources(cores, memory, nvidiaGPUs int64) corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:    nodepool.Count(cores),
		corev1.ResourceMemory: *resource.NewQuantity(memory, resource.BinarySI),
		gpu.NVIDIAResource:    nodepool.Count(nvidiaGPUs),
	}
	maps.DeleteFunc(list, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
	return list
}

func countItems(list *manifest.Node, matches func(*manifest.Node) bool) (n int64) {
	for _, item := range list.Items() {
		if matches(item) {
			n++
		}
	}
	return n
}

func gcpAccelerators(spec *manifest.Node) corev1.ResourceList {
	var gpus int64
	for _, accelerator := range spec.Get("guestAccelerators").Items() {
		if strings.Contains(accelerator.Get("type").Value(), "nvidia-") {
			gpus += number(accelerator.Get("count"))
		}
	}
	return resources(0, 0, gpus)
}

func vSphereSize(spec *manifest.Node) corev1.ResourceList {
	const nvidiaVendorID = 0x10de
	// The provider gives a clone at least 2 CPUs, and by default 2 GiB, whatever the VM template has.
	cpus, memory := number(spec.Get("numCPUs")), number(spec.Get("memoryMiB"))
	if cpus == 1 || memory > 0 && spec.Get("numCPUs") == nil {
		cpus = 2
	}
	if cpus > 0 && spec.Get("memoryMiB") == nil {
		memory = 2048
	}
	return resources(cpus, memory<<20, countItems(spec.Get("pciDevices"), func(device *manifest.Node) bool {
		return number(device.Get("vendorId")) == nvidiaVendorID || device.Get("vGPUProfile").Value() != ""
	}))
}

// proxmoxSize reads both providers that have this kind.
func proxmoxSize(spec *manifest.Node) corev1.ResourceList {
	cpu := number(at(spec, "hardware.cpu"))
	if spec.Get("numCores") != nil {
		cpu = cores(spec.Get("numSockets"), spec.Get("numCores"))
	}
	return resources(cpu, cmp.Or(number(spec.Get("memoryMiB")), number(at(spec, "hardware.memory")))<<20, 0)
}

// nutanixSize leaves the GPUs to the annotations: the template does not say whose they are.
func nutanixSize(spec *manifest.Node) corev1.ResourceList {
	return resources(cores(spec.Get("vcpuSockets"), spec.Get("vcpusPerSocket")), quantity(spec.Get("memorySize")), 0)
}

func kubeVirtSize(spec *manifest.Node) corev1.ResourceList {
	domain := at(spec, kubeVirtVM+"template.spec.domain")
	topology, requests, limits := domain.Get("cpu"), domain.Get("resources", "requests"), domain.Get("resources", "limits")
	memory := quantity(domain.Get("memory", "guest"), requests.Get("memory"), limits.Get("memory"))
	cpu := cmp.Or(cores(topology.Get("sockets"), topology.Get("cores"), topology.Get("threads")), quantity(limits.Get("cpu"), requests.Get("cpu")))
	if memory > 0 && topology.Get("cores") == nil {
		cpu = cmp.Or(cpu, 1)
	}
	isNVIDIA := func(device *manifest.Node) bool {
		return gpu.VendorOf(corev1.ResourceName(device.Get("deviceName").Value())) == gpu.NVIDIA
	}
	return resources(cpu, memory, countItems(domain.Get("devices", "gpus"), isNVIDIA)+countItems(domain.Get("devices", "hostDevices"), isNVIDIA))
}
