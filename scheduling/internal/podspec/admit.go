package podspec

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Admission holds the objects that the API server consults when it creates a Pod.
type Admission struct {
	runtimeClasses  map[string]*nodev1.RuntimeClass
	priorities      map[string]int32
	defaultPriority int32
}

// NewAdmission indexes the classes.
func NewAdmission(priorityClasses []*schedulingv1.PriorityClass, runtimeClasses []*nodev1.RuntimeClass) Admission {
	a := Admission{
		runtimeClasses: make(map[string]*nodev1.RuntimeClass, len(runtimeClasses)),
		// Every API server creates these two.
		priorities: map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000},
	}
	for _, class := range runtimeClasses {
		a.runtimeClasses[class.Name] = class
	}
	hasDefault := false
	for _, class := range priorityClasses {
		a.priorities[class.Name] = class.Value
		if class.GlobalDefault && (!hasDefault || class.Value < a.defaultPriority) {
			a.defaultPriority, hasDefault = class.Value, true
		}
	}
	return a
}

// Admit returns a copy of the pod with what admission does to its scheduling fields.
func (a *Admission) Admit(pod *corev1.Pod) *corev1.Pod {
	if pod == nil {
		return nil
	}
	pod = pod.DeepCopy()
	spec := &pod.Spec
	pod.Namespace = NamespaceOf(pod)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			admitContainer(&containers[i], spec.HostNetwork)
		}
	}
	if spec.Resources != nil {
		roundUp(spec.Resources.Limits)
		roundUp(spec.Resources.Requests)
		total := containerTotal(spec)
		for _, r := range total {
			// Huge pages cannot be overcommitted, so the containers' requests are their limits too.
			if _, given := spec.Resources.Requests[r.Name]; isHugePages(r.Name) && !given && len(spec.Resources.Limits)+len(spec.Resources.Requests) > 0 {
				setDefault(&spec.Resources.Limits, r.Name, *milliQuantity(r.Name, r.Value))
			}
		}
		for _, r := range podLevelRequests(spec, total) {
			setDefault(&spec.Resources.Requests, r.Name, *milliQuantity(r.Name, r.Value))
		}
	}
	spec.Overhead = a.overheadOf(spec).DeepCopy()
	roundUp(spec.Overhead)
	spec.NodeSelector = a.nodeSelectorOf(spec)
	spec.Tolerations = a.tolerationsOf(spec)
	if priority, known := a.priorityOf(spec); known {
		spec.Priority = &priority
	}
	for i := range spec.TopologySpreadConstraints {
		c := &spec.TopologySpreadConstraints[i]
		c.LabelSelector = foldLabelKeys(pod, c.LabelSelector, c.MatchLabelKeys, nil)
	}
	for t := range affinityTerms(spec) {
		t.LabelSelector = foldLabelKeys(pod, t.LabelSelector, t.MatchLabelKeys, t.MismatchLabelKeys)
	}
	return pod
}

func admitContainer(c *corev1.Container, hostNetwork bool) {
	roundUp(c.Resources.Limits)
	roundUp(c.Resources.Requests)
	for name, limit := range c.Resources.Limits {
		setDefault(&c.Resources.Requests, name, limit.DeepCopy())
	}
	for i := range c.Ports {
		p := hostPortOf(&c.Ports[i], hostNetwork)
		c.Ports[i].HostPort, c.Ports[i].Protocol = p.Port, p.Protocol
	}
}

func setDefault(list *corev1.ResourceList, name corev1.ResourceName, q resource.Quantity) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	if _, ok := (*list)[name]; !ok {
		(*list)[name] = q
	}
}

func roundUp(list corev1.ResourceList) {
	for name, q := range list {
		if value := Milli(&q); value == 1 {
			list[name] = *resource.NewMilliQuantity(1, q.Format)
		} else if value > 0 && value < TooLarge {
			q.RoundUp(resource.Milli)
			list[name] = q
		}
	}
}

func (a *Admission) runtimeClassOf(spec *corev1.PodSpec) *nodev1.RuntimeClass {
	if spec.RuntimeClassName == nil {
		return nil
	}
	return a.runtimeClasses[*spec.RuntimeClassName]
}

func (a *Admission) overheadOf(spec *corev1.PodSpec) corev1.ResourceList {
	if class := a.runtimeClassOf(spec); len(spec.Overhead) == 0 && class != nil && class.Overhead != nil {
		return class.Overhead.PodFixed
	}
	return spec.Overhead
}

func (a *Admission) nodeSelectorOf(spec *corev1.PodSpec) map[string]string {
	class := a.runtimeClassOf(spec)
	if class == nil || class.Scheduling == nil || len(class.Scheduling.NodeSelector) == 0 {
		return spec.NodeSelector
	}
	selector := maps.Clone(class.Scheduling.NodeSelector)
	maps.Copy(selector, spec.NodeSelector)
	return selector
}

func (a *Admission) tolerationsOf(spec *corev1.PodSpec) []corev1.Toleration {
	tolerations := append(make([]corev1.Toleration, 0, len(spec.Tolerations)+2), spec.Tolerations...)
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}) {
			tolerations = append(tolerations, corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
	if class := a.runtimeClassOf(spec); class != nil && class.Scheduling != nil {
		for _, added := range class.Scheduling.Tolerations {
			if !slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&added) }) {
				tolerations = append(tolerations, *added.DeepCopy())
			}
		}
	}
	return tolerations
}

func (a *Admission) priorityOf(spec *corev1.PodSpec) (priority int32, known bool) {
	switch {
	case spec.Priority != nil:
		return *spec.Priority, true
	case spec.PriorityClassName == "":
		return a.defaultPriority, true
	}
	priority, known = a.priorities[spec.PriorityClassName]
	return priority, known
}

// foldLabelKeys returns the selector with a requirement for each of the keys
// that the pod has a label for. A stored pod has that requirement already, and
// keeps it even if the label has changed since.
func foldLabelKeys(pod *corev1.Pod, selector *metav1.LabelSelector, match, mismatch []string) *metav1.LabelSelector {
	if selector == nil || len(match)+len(mismatch) == 0 {
		return selector
	}
	selector = selector.DeepCopy()
	fold := func(keys []string, op metav1.LabelSelectorOperator) {
		for _, key := range keys {
			value, ok := pod.Labels[key]
			if ok && !slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
				return r.Key == key && r.Operator == op && len(r.Values) == 1 && (r.Values[0] == value || isStored(pod))
			}) {
				selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}})
			}
		}
	}
	fold(match, metav1.LabelSelectorOpIn)
	fold(mismatch, metav1.LabelSelectorOpNotIn)
	return selector
}

func isStored(pod *corev1.Pod) bool { return !pod.CreationTimestamp.IsZero() }
