package karpenter

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/nodepool"
)

// offeringKeys are the labels in which nodes of one instance type can differ.
var offeringKeys = sets.New(corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelOSStable, corev1.LabelWindowsBuild,
	labelCapacityType, awsZoneID, awsTenancy, awsGroup+"/placement-group-id", awsGroup+"/placement-group-partition",
	awsGroup+"/capacity-reservation-id", awsGroup+"/capacity-reservation-type", awsGroup+"/capacity-reservation-interruptible")

// catalog is the instance types that a node class can launch.
type catalog struct {
	types []nodepool.InstanceType
	// fromNodes is set if they are only those that run now.
	fromNodes bool
	// keys are the labels that some type has.
	keys sets.Set[string]
}

// catalogs are by class, so that its pools share the types.
type catalogs map[classRef]*catalog

func (all catalogs) of(in *nodepool.Input, class *nodeClass) *catalog {
	if c := all[class.classRef]; c != nil {
		return c
	}
	c := &catalog{keys: sets.New[string](), fromNodes: len(in.InstanceTypes) == 0}
	listsLocalDisks := slices.ContainsFunc(in.InstanceTypes, func(t instancetype.Type) bool { return t.Labels[awsLocalNVMe] != "" })
	for _, listed := range in.InstanceTypes {
		if !class.canLaunch(listed) {
			continue
		}
		t := nodepool.InstanceType{Name: listed.Name, Labels: class.labelsOf(listed), Price: listed.Price}
		if class.onAWS() {
			localGB, err := strconv.ParseInt(listed.Labels[awsLocalNVMe], 10, 22)
			if err != nil && !listsLocalDisks {
				localGB = -1
			}
			machine := class.sizing.withDisk(listed.Capacity, localGB)
			t.Capacity, t.Allocatable = class.sizing.estimate(machine, t.Labels[corev1.LabelArchStable])
		} else {
			t.Capacity = usable(listed.Capacity)
			t.Allocatable = kubelet.Allocatable(t.Capacity, corev1.ResourceList{corev1.ResourceMemory: mebibytes(evictionMiB)})
		}
		c.add(t)
	}
	if c.fromNodes {
		c.addNodes(in.Nodes, class)
	}
	all[class.classRef] = c
	return c
}

// labelsOf adds to a type's labels its name, the older keys, and what the provider derives.
func (c *nodeClass) labelsOf(t instancetype.Type) map[string]string {
	labels := make(map[string]string, len(t.Labels)+16)
	if c.onAWS() {
		for key, value := range awsLabels(t) {
			nodepool.SetLabel(labels, c.fromAWSKey(key), value)
		}
	}
	if c.isAutoMode() {
		labels[computeType] = "auto"
	}
	for key, value := range t.Labels {
		stable := nodepool.StableKey(key)
		nodepool.SetLabel(labels, c.fromAWSKey(stable), cmp.Or(t.Labels[stable], value))
	}
	nodepool.SetLabel(labels, corev1.LabelInstanceTypeStable, t.Name)
	return labels
}

func (c *catalog) add(t nodepool.InstanceType) {
	for key := range t.Labels {
		c.keys[key] = sets.Empty{}
	}
	c.types = append(c.types, t)
}

// addNodes derives each instance type from one Node, preferably of this class. It drops the offering labels: a type
// that runs in one zone, or as spot, may be offered in other ways too.
func (c *catalog) addNodes(nodes []*corev1.Node, class *nodeClass) {
	ofClass := func(node *corev1.Node) bool { return node.Labels[class.labelKey()] == class.name }
	byType := map[string]*corev1.Node{}
	for _, node := range nodes {
		name := node.Labels[corev1.LabelInstanceTypeStable]
		if other := byType[name]; name != "" && instancetype.Sized(allocatableOf(node)) && (other == nil || ofClass(node) && !ofClass(other)) {
			byType[name] = node
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		node := byType[name]
		t := nodepool.InstanceType{Name: name, Capacity: usable(node.Status.Capacity), Allocatable: usable(allocatableOf(node))}
		if !instancetype.Sized(t.Capacity) {
			t.Capacity = maps.Clone(t.Allocatable)
		}
		t.Labels = class.labelsOf(instancetype.Type{Name: name, Capacity: t.Capacity})
		delete(t.Labels, class.fromAWSKey(awsMemory)) // a kernel reports less than the machine has
		if class.isRead() {
			class.sizing.resize(&t)
		}
		for key, value := range node.Labels {
			if class.isWellKnown(key) && !offeringKeys.Has(key) {
				nodepool.SetLabel(t.Labels, key, value)
			}
		}
		c.add(t)
	}
}

func allocatableOf(node *corev1.Node) corev1.ResourceList {
	if node.Status.Allocatable == nil { // as the API server has it
		return node.Status.Capacity
	}
	return node.Status.Allocatable
}

// usable returns the amounts above zero, and the kubelet's pod slots if they list none.
func usable(resources corev1.ResourceList) corev1.ResourceList {
	all := (&nodepool.NodeTemplate{}).WithDefaults(resources)
	maps.DeleteFunc(all, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.Sign() <= 0 })
	return all
}

// lacks reports whether a label that a type does not have in the catalogue is also absent from its nodes.
func (c *catalog) lacks(class *nodeClass, t *nodepool.InstanceType, key string) bool {
	if slices.Contains(awsGPUKeys, class.toAWSKey(key)) {
		return !gpu.Has(t.Capacity, gpu.NVIDIA) && !gpu.Has(t.Capacity, gpu.AMD) || c.keys.Has(key)
	}
	return c.describes(key)
}

// describes reports whether the catalogue lists a label, so that it is absent from the types that do not have it.
func (c *catalog) describes(key string) bool {
	return c.keys.Has(key) && !offeringKeys.Has(key) && key != corev1.LabelArchStable
}
