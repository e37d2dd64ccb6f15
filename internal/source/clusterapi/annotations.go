package clusterapi

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// annotations is what the autoscaler reads on a MachineDeployment, parsed as it does.
type annotations struct {
	labels   map[string]string
	taints   []corev1.Taint
	capacity corev1.ResourceList
}

// capacityAnnotations has the annotation for each resource but GPUs.
var capacityAnnotations = map[corev1.ResourceName]string{
	corev1.ResourceCPU: autoscaler.CPU, corev1.ResourceMemory: autoscaler.Memory,
	corev1.ResourceEphemeralStorage: autoscaler.EphemeralDisk, corev1.ResourcePods: autoscaler.MaxPods,
}

func (d *deployment) annotation(name string) poolspec.Value {
	return d.root.Get("metadata", "annotations").Key(name)
}

// count reads an annotation that holds a whole number, or returns 0.
func count(value poolspec.Value) int {
	if value.Absent() {
		return 0
	}
	parsed, err := strconv.ParseInt(value.Text(), 10, 32)
	if err != nil || parsed < 0 {
		value.Fail(rules.InvalidValue, rules.Quote(value.Node.Value())+" is not a whole number from 0 to 2147483647", "write one, in quotes")
		return 0
	}
	return int(parsed)
}

// capacityCount takes an empty value for absent, which a bound may not be.
func capacityCount(value poolspec.Value) int {
	if value.Node.IsScalar() && value.Node.Value() == "" {
		return 0
	}
	return count(value)
}

func (d *deployment) readAnnotations() {
	d.annotations = annotations{labels: map[string]string{}, capacity: corev1.ResourceList{}}
	d.readBounds()
	d.readAdvertisedLists()
	d.readCapacity()
}

func (d *deployment) readBounds() {
	least, most, replicas := d.annotation(autoscaler.MinSize), d.annotation(autoscaler.MaxSize), d.root.Get("spec", "replicas")
	d.Min, d.Max = count(least), count(most) // a missing bound is 0
	d.Locations.Min, d.Locations.Max = least.Location(), most.Location()
	if d.Min > d.Max {
		least.Fail(rules.InvalidValue,
			fmt.Sprintf("the minimum size, %d, is above the maximum, %d, and so the autoscaler scales no pool at all", d.Min, d.Max),
			"lower the minimum, or raise "+autoscaler.MaxSize)
	}
	// Cluster API starts a pool at the autoscaler's minimum only if it has both bounds.
	size := 1
	if !least.Absent() && !most.Absent() {
		size = d.Min
	}
	if size = replicas.Int(0, size); !replicas.Absent() {
		d.Replicas = &size
	}
	if d.Max == 0 { // the autoscaler leaves such a pool alone
		d.Min, d.Max = size, size
		d.Locations.Min, d.Locations.Max = replicas.Location(), replicas.Location()
	}
	d.Size = max(size, len(d.Nodes), d.root.Get("status", "replicas").Int(0, 0))
	if d.worker != nil && d.worker.generated != nil {
		d.Size = max(d.Size, int(number(d.worker.generated.Root.Get("status", "replicas"))))
	}
}

// readAdvertisedLists trims nothing. The autoscaler drops a bad item without a word.
func (d *deployment) readAdvertisedLists() {
	items := func(v poolspec.Value) []string {
		if v.Absent() {
			return nil
		}
		return strings.FieldsFunc(v.Text(), func(r rune) bool { return r == ',' })
	}
	dropped := func(v poolspec.Value, item, form string) {
		v.Report(report.Warning, rules.AnnotationMismatch, "the autoscaler drops "+rules.Quote(item)+" without an error", "write each item as "+form+", with no space after a comma")
	}
	at := d.annotation(autoscaler.Labels)
	for _, item := range items(at) {
		if key, value, ok := strings.Cut(item, "="); ok {
			d.annotations.labels[key] = value
		} else {
			dropped(at, item, "key=value, or key= for an empty value")
		}
	}
	at = d.annotation(autoscaler.Taints)
	for _, item := range items(at) {
		t := kubelet.Taint(item)
		badSyntax := rules.CheckKey("", t.Key, nil) != nil || rules.CheckValue("", t.Value, nil) != nil
		if badSyntax || strings.Count(item, ":") > 1 || strings.Contains(item, "=") && !strings.Contains(item, ":") {
			dropped(at, item, "key=value:Effect")
		} else {
			d.annotations.taints = append(d.annotations.taints, t)
		}
	}
}

// readCapacity takes an empty value, and 0, for absent.
func (d *deployment) readCapacity() {
	capacity := d.annotations.capacity
	for name, annotation := range capacityAnnotations {
		if name == corev1.ResourcePods {
			capacity[name] = nodepool.Count(int64(capacityCount(d.annotation(annotation))))
		} else {
			capacity[name], _ = d.annotation(annotation).Quantity()
		}
		if amount := capacity[name]; amount.IsZero() {
			delete(capacity, name)
		}
	}
	gpuType, gpuCount := d.annotation(autoscaler.GPUType), d.annotation(autoscaler.GPUCount)
	name := corev1.ResourceName(gpuType.Scalar())
	d.Spec.GPUCount = capacityCount(gpuCount)
	switch {
	case name != "" && d.Spec.GPUCount > 0:
		d.Spec.GPUType, d.Elsewhere["gpuType"] = name, gpuType.Location()
		capacity[name] = nodepool.Count(int64(d.Spec.GPUCount))
	case d.Spec.GPUCount > 0, name != "" && gpuCount.Absent():
		d.root.Get("metadata", "annotations").Report(report.Warning, rules.AnnotationMismatch, "the autoscaler ignores gpu-type and gpu-count unless both are set", "set both")
	}
}

// annotatedGPUs are those that the annotations tell of, whether or not the autoscaler heeds them.
func (d *deployment) annotatedGPUs() corev1.ResourceList {
	if d.Spec.GPUCount == 0 {
		return nil
	}
	return corev1.ResourceList{cmp.Or(d.Spec.GPUType, gpu.NVIDIAResource): nodepool.Count(int64(d.Spec.GPUCount))}
}
