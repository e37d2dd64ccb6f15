package clusterapi

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

var labelOwners = rules.LabelOwners()

// compareAnnotations checks the labels and taints that the autoscaler is told of. It
// comes before the machine's labels, which a pool need not repeat.
func (d *deployment) compareAnnotations() {
	for key, value := range d.annotations.labels {
		// The annotation may be the only place that tells of a label with another writer.
		_, owned := rules.OwnerOf(labelOwners, key)
		known, isKnown := d.machine.Labels[key]
		switch _, given := d.Node.Labels[key]; {
		case given:
		case isKnown:
			d.Node.Labels[key] = known
		case owned, slices.Contains(d.Node.UnknownLabels, key):
			d.Node.Labels[key] = value
		}
	}
	d.compareAnnotation(autoscaler.Labels, poolspec.LabelItems(d.annotations.labels), poolspec.LabelItems(d.Node.Labels))
	lasting, _ := d.in.SplitTaints(d.annotations.taints)
	d.compareAnnotation(autoscaler.Taints, poolspec.TaintItems(lasting), poolspec.TaintItems(d.Node.Taints))
}

func (d *deployment) compareAnnotation(name string, advertisedItems, actualItems []string) {
	advertised, actual := sets.New(advertisedItems...), sets.New(actualItems...)
	at := d.annotation(name)
	if scalesFromZero := d.Min == 0 && d.Max > 0 && !d.scaledByCloud; at.Absent() && !scalesFromZero || advertised.Equal(actual) {
		return
	}
	var faults []string
	if missing := actual.Difference(advertised); missing.Len() > 0 {
		faults = append(faults, "lacks "+strings.Join(sets.List(missing), ", "))
	}
	if extra := advertised.Difference(actual); extra.Len() > 0 {
		faults = append(faults, "has "+strings.Join(sets.List(extra), ", ")+", which the nodes will not")
	}
	fix := "set it to " + strconv.Quote(strings.Join(sets.List(actual), ","))
	if actual.Len() == 0 {
		fix = "remove it"
	}
	at.Report(report.Warning, rules.AnnotationMismatch,
		"the autoscaler goes by this annotation while the pool has no nodes, and it "+strings.Join(faults, " and "), fix)
}

// advertise works out the node that the autoscaler expects of the pool at zero.
func (d *deployment) advertise() {
	status := d.machine.status
	a := &nodepool.Advertised{Labels: map[string]string{}, Location: d.root.Get("metadata", "annotations").Location()}
	maps.Copy(a.Labels, status.Labels)
	maps.Copy(a.Labels, d.annotations.labels)
	a.Taints, _ = d.in.SplitTaints(d.annotations.taints)

	capacity := corev1.ResourceList{}
	maps.Copy(capacity, status.Capacity)
	capacity[corev1.ResourcePods] = nodepool.Count(nodepool.DefaultMaxPods)
	maps.Copy(capacity, d.annotations.capacity)
	if instancetype.Sized(capacity) {
		a.Allocatable = autoscaler.WithoutKubeProxy(capacity)
	}

	a.Fixes.Taints = setAnnotation(autoscaler.Taints, poolspec.TaintItems(nodepool.ValidTaints(d.Node.Taints)))
	labels := d.Node.DistinctLabels()
	if d.Node.Zone != "" {
		labels[corev1.LabelTopologyZone] = d.Node.Zone
	}
	a.Fixes.Labels = setAnnotation(autoscaler.Labels, poolspec.LabelItems(labels))
	if maps.Equal(labels, d.annotations.labels) { // so the pod asks for one that another component writes
		a.Fixes.Labels = "add the label that the pod asks for to the annotation " + autoscaler.Labels
	}
	a.Fixes.Size = d.sizeFix(a.Allocatable)
	d.Advertised = a
}

func (d *deployment) sizeFix(advertised corev1.ResourceList) string {
	if advertised == nil {
		return "add the annotations " + autoscaler.CPU + " and " + autoscaler.Memory
	}
	for _, name := range slices.Sorted(maps.Keys(d.Node.Devices)) {
		if _, told := advertised[name]; !told {
			return fmt.Sprintf(`set the annotations {%s: %s, %s: "%s"}`,
				autoscaler.GPUType, name, autoscaler.GPUCount, d.Node.Devices.Name(name, resource.DecimalSI))
		}
	}
	return "give the resource in a capacity annotation, such as " + autoscaler.EphemeralDisk + ", or keep a minimum size of 1"
}

func setAnnotation(name string, items []string) string {
	if len(items) == 0 {
		return "remove the annotation " + name
	}
	return "set the annotation {" + name + ": " + strconv.Quote(strings.Join(sets.List(sets.New(items...)), ",")) + "}"
}
