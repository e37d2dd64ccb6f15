package clusterapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/labels"
	"github.com/nodekit/nodekit/taints"
)

var labelOwners = rules.LabelOwners()

func (r *reader) annotation(name string) pool.Value {
	annotations := r.deployment.Get("metadata", "annotations")
	value := annotations.Get(name)
	value.Path = annotations.Path.Key(name)
	return value
}

// count reads an annotation that holds a whole number.
func (r *reader) count(name string) (n int, ok bool) {
	value := r.annotation(name)
	if value.Absent() {
		return 0, false
	}
	parsed, err := strconv.ParseInt(value.Text(), 10, 32)
	if err != nil || parsed < 0 {
		value.Fail(rules.InvalidValue, rules.Quote(value.Node.Value())+" is not a whole number from 0 to 2147483647", "write one, in quotes")
		return 0, false
	}
	return int(parsed), true
}

func (r *reader) readAnnotations() {
	r.Advertised = &pool.Advertised{Labels: map[string]string{}, Capacity: corev1.ResourceList{}}
	r.readBounds()
	r.readAdvertisedLists()
	r.readCapacity()
	r.Nodes.Zone = r.deployment.Get("spec", "template", "spec", "failureDomain").Scalar()
}

func (r *reader) readBounds() {
	least, hasMin := r.count(autoscaler.MinSize)
	most, hasMax := r.count(autoscaler.MaxSize)
	if !hasMin || !hasMax { // the autoscaler leaves such a pool alone
		least = r.deployment.Get("spec", "replicas").Int(0, 1)
		most = least
	}
	if r.Nodes.Min, r.Nodes.Max = least, most; least > most {
		r.annotation(autoscaler.MinSize).Fail(rules.InvalidValue, fmt.Sprintf("the minimum size, %d, is above the maximum, %d", least, most), "lower the minimum or raise the maximum")
	}
}

// readAdvertisedLists parses as the autoscaler does: it trims nothing, and drops
// a bad item without a word.
func (r *reader) readAdvertisedLists() {
	items := func(v pool.Value) []string {
		if v.Absent() {
			return nil
		}
		return strings.FieldsFunc(v.Text(), func(r rune) bool { return r == ',' })
	}
	dropped := func(v pool.Value, item, form string) {
		v.Report(report.Warning, rules.AnnotationMismatch, "the autoscaler drops "+rules.Quote(item)+" in silence", "write each item as "+form+", with no space after a comma")
	}
	at := r.annotation(autoscaler.Labels)
	for _, item := range items(at) {
		if key, value, ok := strings.Cut(item, "="); ok {
			r.Advertised.Labels[key] = value
		} else {
			dropped(at, item, "key=value, or key= for an empty value")
		}
	}
	at = r.annotation(autoscaler.Taints)
	for _, item := range items(at) {
		t := splitTaint(item)
		badSyntax := rules.CheckKey("", t.Key, nil) != nil || rules.CheckValue("", t.Value, nil) != nil
		if badSyntax || strings.Count(item, ":") > 1 || strings.Contains(item, "=") && !strings.Contains(item, ":") {
			dropped(at, item, "key=value:Effect")
		} else {
			r.Advertised.Taints = append(r.Advertised.Taints, t)
		}
	}
}

func (r *reader) readCapacity() {
	capacity := r.Advertised.Capacity
	for annotation, name := range map[string]corev1.ResourceName{
		autoscaler.CPU: corev1.ResourceCPU, autoscaler.Memory: corev1.ResourceMemory,
		autoscaler.EphemeralDisk: corev1.ResourceEphemeralStorage, autoscaler.MaxPods: corev1.ResourcePods,
	} {
		if quantity, ok := r.annotation(annotation).Quantity(); ok {
			capacity[name] = quantity
		}
	}
	gpuType := r.annotation(autoscaler.GPUType)
	count, hasCount := r.count(autoscaler.GPUCount)
	switch name := corev1.ResourceName(gpuType.Scalar()); {
	case name != "" && hasCount:
		r.Spec.GPUType, r.Spec.GPUCount, r.Places["gpuType"] = name, count, gpuType.Place()
		capacity[name] = *resource.NewQuantity(int64(count), resource.DecimalSI)
	case count > 0:
		r.Spec.GPUCount = count
		fallthrough
	case name != "":
		r.deployment.Get("metadata", "annotations").Report(report.Warning, rules.AnnotationMismatch, "the autoscaler ignores gpu-type and gpu-count unless both are set", "set both")
	}

	if capacity.Cpu().IsZero() || capacity.Memory().IsZero() {
		r.Nodes.Unsized = new(r.Finding(report.Error, rules.PoolSize, r.deployment.Get("metadata", "annotations").Place(),
			"the size of the pool's nodes is not known", "add the annotations "+autoscaler.CPU+" and "+autoscaler.Memory))
		return
	}
	r.Nodes.Allocatable = maps.Clone(capacity)
	r.Nodes.AddDefaultResources(cmp.Or(r.Spec.GPUType, autoscaler.DefaultGPUType), r.Spec.GPUCount)
}

// assumeAdvertised stands in for a bootstrap template that cannot be read.
func (r *reader) assumeAdvertised() *registration {
	reg := &registration{labels: map[string]label{}, assumed: true}
	for key, value := range r.Advertised.Labels {
		if _, owned := rules.OwnerOf(labelOwners, key); !owned && r.policy.Route(key) == labels.RouteBootstrap {
			reg.labels[key] = label{value, r.annotation(autoscaler.Labels)}
		}
	}
	for _, t := range r.Advertised.Taints {
		reg.taints = append(reg.taints, taint{t, r.annotation(autoscaler.Taints)})
	}
	return reg
}

func (r *reader) compareAnnotations() {
	var advertised, actual []string
	for key, value := range r.Advertised.Labels {
		// The annotation is the only place that can tell of a label with another writer.
		_, owned := rules.OwnerOf(labelOwners, key)
		if _, given := r.Nodes.Labels[key]; !given && (owned || slices.Contains(r.filledAtBoot, key)) {
			r.Nodes.Labels[key] = value
		}
		advertised = append(advertised, key+"="+value)
	}
	for key, value := range r.Nodes.Labels {
		actual = append(actual, key+"="+value)
	}
	r.compareAnnotation(autoscaler.Labels, advertised, actual)

	advertised, actual = nil, nil
	for _, t := range r.Advertised.Taints {
		advertised = append(advertised, taints.Format(t))
	}
	for _, t := range r.Nodes.Taints {
		actual = append(actual, taints.Format(t))
	}
	r.compareAnnotation(autoscaler.Taints, advertised, actual)
}

func (r *reader) compareAnnotation(name string, advertised, actual []string) {
	at := r.annotation(name)
	scalesFromZero := r.Nodes.Min == 0 && r.Nodes.Max > 0
	if at.Absent() && !scalesFromZero {
		return
	}
	slices.Sort(advertised)
	slices.Sort(actual)
	without := func(items, others []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(items), func(item string) bool {
			_, found := slices.BinarySearch(others, item)
			return found
		}), ", ")
	}
	var faults []string
	if missing := without(actual, advertised); missing != "" {
		faults = append(faults, "lacks "+missing)
	}
	if extra := without(advertised, actual); extra != "" {
		faults = append(faults, "has "+extra+", which the nodes will not")
	}
	if faults == nil {
		return
	}
	fix := "set it to " + strconv.Quote(strings.Join(actual, ","))
	if actual == nil {
		fix = "remove it"
	}
	at.Report(report.Warning, rules.AnnotationMismatch, "the autoscaler goes by this annotation while the pool has no nodes, and it "+strings.Join(faults, " and "), fix)
}
