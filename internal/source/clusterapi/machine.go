package clusterapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// machine is what is known of a pool's hardware.
type machine struct {
	// Type has no capacity if only the annotations tell of it.
	instancetype.Type
	// status is what the template's status says.
	status instancetype.Type
	// listsGPUs is set if the machine has no GPUs but those in its capacity.
	listsGPUs bool
	// unnamedGPUs is set if the template lists GPUs without saying whose they are.
	unnamedGPUs bool
	// node is the Node that gave the size, if one did.
	node *corev1.Node
}

// readMachine takes each fact from the first source that has it.
func (d *deployment) readMachine() {
	t, m := &d.infrastructure, &d.machine
	provider, knownKind := providerOf(t)
	m.Labels = map[string]string{}
	d.Locations.Machine = t.ref.Location()
	name := t.machineType(provider.typeField)
	// Later versions of OpenStack's template find a flavor by a filter.
	if m.Name = cmp.Or(name.Node.Value(), name.Node.Get("filter", "name").Value()); m.Name != "" {
		d.Locations.Machine = name.Location()
	}
	own := ownFields(t, provider)
	d.Node.Machine = identify(t, provider, m.Name, knownKind && (m.Name != "" || provider.size == nil || instancetype.Sized(own.Capacity)))
	m.status = d.readStatus()

	if listed, known := d.in.InstanceTypes.Lookup(m.Name, d.Node.Zone); known {
		m.add(listed)
		m.Price, m.listsGPUs = listed.Price, true
	}
	d.Node.RootDisk, m.unnamedGPUs = provider.rootDisk(t.spec.Node), t.spec.Node.Get("gpus").Len() > 0
	m.add(m.status)
	m.add(own)
	if provider.scheme != nil {
		if named, known := provider.scheme(m.Name); known {
			m.add(named)
			m.listsGPUs = true
		}
	}
	if node := d.nodeLikeMachine(); node != nil {
		if !instancetype.Sized(m.Capacity) {
			m.node = node
		}
		m.add(typeOfNode(node, m.node != nil))
	}
	if provider.scheme != nil { // these clouds' controllers label a Node with the name
		m.add(instancetype.Type{Labels: map[string]string{corev1.LabelInstanceTypeStable: m.Name}})
	}
}

// add fills in what is not known yet. CPU and memory come from one source.
func (m *machine) add(t instancetype.Type) {
	for key, value := range t.Labels {
		if _, known := m.Labels[key]; !known && value != "" {
			m.Labels[key] = value
		}
	}
	if m.listsGPUs {
		return
	}
	if m.Capacity == nil {
		m.Capacity = corev1.ResourceList{}
	}
	for name, amount := range t.Capacity {
		_, known := m.Capacity[name]
		if isSize := name == corev1.ResourceCPU || name == corev1.ResourceMemory; !known && (!isSize || instancetype.Sized(t.Capacity)) {
			m.Capacity[name] = amount
		}
	}
}

func ownFields(t *template, provider infrastructureProvider) instancetype.Type {
	own := instancetype.Type{Labels: map[string]string{}}
	if os := strings.ToLower(at(t.spec.Node, provider.osField).Value()); os == "linux" || os == "windows" {
		own.Labels[corev1.LabelOSStable] = os
	}
	own.Labels[corev1.LabelArchStable] = at(t.spec.Node, kubeVirtVM+"template.spec.architecture").Value()
	if provider.size != nil {
		own.Capacity = provider.size(t.spec.Node)
	}
	return own
}

// identify returns a text that is equal for equal hardware. Unless some known fields
// decide that, any part of the template may.
func identify(t *template, provider infrastructureProvider, name string, byFields bool) string {
	if t.document == nil {
		return t.kind + "/" + t.name
	}
	if !byFields {
		return t.kind + " " + manifest.Digest(fmt.Append(nil, t.content))
	}
	values := []string{t.kind, name}
	for _, field := range provider.hardwareFields() {
		values = append(values, at(t.spec.Node, field).Canonical())
	}
	return strings.Join(values, " ")
}

// machineChanges reports whether this is the new side of a plan that changes the hardware.
func (d *deployment) machineChanges() bool {
	return d.before != nil && d.before.Node.Machine != d.Node.Machine
}

func (d *deployment) readStatus() (status instancetype.Type) {
	if d.infrastructure.document == nil {
		return status
	}
	value := d.Root(d.infrastructure.document).Get("status")
	status.Capacity = corev1.ResourceList{}
	for _, entry := range value.Get("capacity").Entries("a map: {cpu: 4, memory: 16Gi}") {
		if amount, ok := entry.Value.Quantity(); ok && !amount.IsZero() {
			status.Capacity[corev1.ResourceName(entry.Name())] = amount
		}
	}
	status.Labels = map[string]string{
		corev1.LabelArchStable: value.Get("nodeInfo", "architecture").Scalar(), corev1.LabelOSStable: value.Get("nodeInfo", "operatingSystem").Scalar(),
	}
	maps.DeleteFunc(status.Labels, func(_, value string) bool { return value == "" })
	// In an edited copy of a stored template, the status is still that of the old machine.
	if d.machineChanges() && equality.Semantic.DeepEqual(status, d.before.machine.status) {
		return instancetype.Type{}
	}
	return status
}

// nodeLikeMachine returns a Node that has the hardware which the template asks for, or nil.
func (d *deployment) nodeLikeMachine() *corev1.Node {
	name := d.machine.Name
	typeOf := func(node *corev1.Node) string { return node.Labels[corev1.LabelInstanceTypeStable] }
	for _, node := range d.Nodes {
		if name != "" && typeOf(node) == name || (name == "" || typeOf(node) == "") && !d.machineChanges() {
			return node
		}
	}
	if i := slices.IndexFunc(d.in.Nodes, func(node *corev1.Node) bool { return name != "" && typeOf(node) == name }); i >= 0 {
		// Another pool's Node may run another OS, and keep more or less for it.
		node := d.in.Nodes[i].DeepCopy()
		node.Status = corev1.NodeStatus{Capacity: capacityOf(node), NodeInfo: corev1.NodeSystemInfo{Architecture: node.Status.NodeInfo.Architecture}}
		delete(node.Labels, corev1.LabelOSStable)
		return node
	}
	return nil
}

func capacityOf(node *corev1.Node) corev1.ResourceList {
	if instancetype.Sized(node.Status.Capacity) {
		return node.Status.Capacity
	}
	return node.Status.Allocatable
}

// typeOfNode gives only the devices, unless the size is asked for.
func typeOfNode(node *corev1.Node, withSize bool) instancetype.Type {
	t := instancetype.Type{Capacity: maps.Clone(capacityOf(node)), Labels: map[string]string{
		corev1.LabelArchStable: cmp.Or(node.Labels[corev1.LabelArchStable], node.Status.NodeInfo.Architecture),
		corev1.LabelOSStable:   cmp.Or(node.Labels[corev1.LabelOSStable], node.Status.NodeInfo.OperatingSystem),
	}}
	maps.DeleteFunc(t.Capacity, func(name corev1.ResourceName, amount resource.Quantity) bool {
		return amount.IsZero() || !withSize && gpu.VendorOf(name) == ""
	})
	return t
}

// addMachineLabels gives the node template the labels that come with the hardware.
func (d *deployment) addMachineLabels() {
	labels := maps.Clone(d.machine.Labels)
	for key, field := range map[string]*string{
		corev1.LabelOSStable: &d.Node.OS, corev1.LabelArchStable: &d.Node.Arch,
		corev1.LabelInstanceTypeStable: &d.Node.InstanceType, corev1.LabelTopologyZone: &d.Node.Zone,
	} {
		*field = cmp.Or(*field, d.Node.Labels[key], labels[key])
		delete(labels, key)
	}
	maps.Copy(labels, d.Node.Labels)
	d.Node.Labels = labels
}

// size works out what pods can have of a node.
func (d *deployment) size() {
	m, n := &d.machine, &d.Node
	n.Price, n.Devices = m.Price, corev1.ResourceList{}
	for name, amount := range m.Capacity {
		if gpu.VendorOf(name) != "" {
			n.Devices[name] = amount
		}
	}
	d.addAnnotatedGPUs()
	if n.SizeDeclared = !instancetype.Sized(m.Capacity); !n.SizeDeclared {
		n.Capacity = maps.Clone(m.Capacity)
	} else if instancetype.Sized(d.annotations.capacity) {
		n.Capacity = maps.Clone(d.annotations.capacity)
	} else {
		n.SizeDeclared, n.DevicesUnknown = false, len(n.Devices) == 0
		n.Unsized = new(d.Finding(report.Error, rules.PoolSize, d.Locations.Machine, d.whyUnsized(), d.howToSize()))
		return
	}
	n.SizeNominal, n.DevicesUnknown = !n.SizeDeclared && m.node == nil, m.unnamedGPUs && !m.listsGPUs && len(n.Devices) == 0
	maps.Copy(n.Capacity, n.Devices)
	n.Allocatable = d.kubelet.allocatable(n.Capacity)
	if m.node != nil && d.reservesAsBefore() {
		capAt(n.Allocatable, m.node.Status.Allocatable)
	}
	d.checkAnnotatedCapacity()
	cpu, memory := n.Allocatable.Cpu(), n.Allocatable.Memory()
	capAt(n.Allocatable, d.annotations.capacity)
	n.SizeCapped = !cpu.Equal(*n.Allocatable.Cpu()) || !memory.Equal(*n.Allocatable.Memory())
	n.Allocatable = n.WithDefaults(n.Allocatable)
	if _, known := n.Allocatable[corev1.ResourceEphemeralStorage]; !known {
		n.UnknownDiskFix = "add the annotation " + autoscaler.EphemeralDisk
	}
}

func (d *deployment) reservesAsBefore() bool {
	return d.before == nil || equality.Semantic.DeepEqual(d.before.kubelet.allocatable(d.Node.Capacity), d.Node.Allocatable)
}

// capAt lowers each resource to its limit, and adds those that only the limits have. Devices are left alone.
func capAt(resources, limits corev1.ResourceList) {
	for name, limit := range limits {
		if have, known := resources[name]; gpu.VendorOf(name) == "" && !limit.IsZero() && (!known || have.Cmp(limit) > 0) {
			resources[name] = limit
		}
	}
}

// addAnnotatedGPUs takes the GPUs from the autoscaler's annotations, unless the machine is known to have fewer.
func (d *deployment) addAnnotatedGPUs() {
	for name, annotated := range d.annotatedGPUs() {
		have, listed := d.Node.Devices[name]
		if listed && annotated.Cmp(have) > 0 || d.machine.listsGPUs && !gpu.Has(d.Node.Devices, gpu.VendorOf(name)) {
			d.reportOverstated(autoscaler.GPUCount, name, annotated, have)
		} else {
			d.Node.Devices[name] = annotated
		}
	}
}

func (d *deployment) checkAnnotatedCapacity() {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		annotated, have := d.annotations.capacity[name], d.Node.Capacity[name]
		slack := 1.0
		if d.machine.node != nil && name == corev1.ResourceMemory { // a kernel reports less than the machine has
			slack = 1.1
		}
		if annotated.AsApproximateFloat64() > have.AsApproximateFloat64()*slack {
			d.reportOverstated(capacityAnnotations[name], name, annotated, have)
		}
	}
}

func (d *deployment) reportOverstated(annotation string, name corev1.ResourceName, annotated, have resource.Quantity) {
	d.annotation(annotation).Report(report.Warning, rules.AnnotationMismatch,
		fmt.Sprintf("this promises the autoscaler %s of %s, and the machine has %s", &annotated, name, &have), fmt.Sprintf("set it to %q or less", &have))
}

func (d *deployment) whyUnsized() string {
	const unknown = "the size of the pool's nodes is not known"
	switch t := &d.infrastructure; {
	case d.machine.Name != "":
		return "the size of the instance type " + rules.Quote(d.machine.Name) + " is not known"
	case d.worker != nil && t.document == nil:
		return unknown + ", since the input lacks its class or template"
	case t.kind != "" && t.document == nil:
		return unknown + ", since " + t.describe() + " is not in the input"
	}
	return unknown
}

func (d *deployment) howToSize() string {
	fix := "add the annotations " + autoscaler.CPU + " and " + autoscaler.Memory
	if d.machine.Name != "" {
		return "list it in --instance-types, or " + fix
	}
	return fix
}
