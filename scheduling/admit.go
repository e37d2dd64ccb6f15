package scheduling

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Admit returns a copy of the pod with the changes to its scheduling fields
// that the API server makes when it creates a Pod, and does not make to a
// workload's template:
//
//   - missing requests are taken from limits, and quantities are rounded up to a thousandth;
//   - under hostNetwork, each containerPort becomes a hostPort;
//   - matchLabelKeys and mismatchLabelKeys are folded into their selectors;
//   - not-ready and unreachable nodes are tolerated for 300 seconds;
//   - the PriorityClass gives the priority, and the RuntimeClass the overhead,
//     a node selector and tolerations.
//
// Admitting a pod twice changes nothing more. LimitRanges and webhooks are not applied.
func (s *Scheduler) Admit(pod *corev1.Pod) *corev1.Pod {
	if pod == nil {
		return nil
	}
	pod = pod.DeepCopy()
	spec := &pod.Spec
	pod.Namespace = namespaceOf(pod)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			admitContainer(&containers[i], spec.HostNetwork)
		}
	}
	if spec.Resources != nil {
		roundUp(spec.Resources.Limits)
		roundUp(spec.Resources.Requests)
		total := containerTotal(nil, spec, nil)
		for _, a := range total {
			// Huge pages cannot be overcommitted, so the containers' requests are their limits too.
			if _, given := spec.Resources.Requests[a.name]; isHugePages(a.name) && !given && len(spec.Resources.Limits)+len(spec.Resources.Requests) > 0 {
				setDefault(&spec.Resources.Limits, a.name, *milliQuantity(a.name, a.value))
			}
		}
		for _, a := range podLevelRequests(spec, total) {
			setDefault(&spec.Resources.Requests, a.name, *milliQuantity(a.name, a.value))
		}
	}
	spec.Overhead = s.overheadOf(spec).DeepCopy()
	roundUp(spec.Overhead)
	spec.NodeSelector = s.nodeSelectorOf(spec)
	spec.Tolerations = s.tolerationsOf(spec)
	if priority, known := s.priorityOf(spec); known {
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
		c.Ports[i].HostPort, c.Ports[i].Protocol = p.port, p.protocol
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
		if value := milli(&q); value == 1 {
			list[name] = *resource.NewMilliQuantity(1, q.Format)
		} else if value > 0 && value < tooLarge {
			q.RoundUp(resource.Milli)
			list[name] = q
		}
	}
}

func (s *Scheduler) runtimeClassOf(spec *corev1.PodSpec) *nodev1.RuntimeClass {
	if spec.RuntimeClassName == nil {
		return nil
	}
	return s.runtimeClasses[*spec.RuntimeClassName]
}

func (s *Scheduler) overheadOf(spec *corev1.PodSpec) corev1.ResourceList {
	if class := s.runtimeClassOf(spec); len(spec.Overhead) == 0 && class != nil && class.Overhead != nil {
		return class.Overhead.PodFixed
	}
	return spec.Overhead
}

func (s *Scheduler) nodeSelectorOf(spec *corev1.PodSpec) map[string]string {
	class := s.runtimeClassOf(spec)
	if class == nil || class.Scheduling == nil || len(class.Scheduling.NodeSelector) == 0 {
		return spec.NodeSelector
	}
	selector := maps.Clone(class.Scheduling.NodeSelector)
	maps.Copy(selector, spec.NodeSelector)
	return selector
}

func (s *Scheduler) tolerationsOf(spec *corev1.PodSpec) []corev1.Toleration {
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
	if class := s.runtimeClassOf(spec); class != nil && class.Scheduling != nil {
		for _, added := range class.Scheduling.Tolerations {
			if !slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&added) }) {
				tolerations = append(tolerations, *added.DeepCopy())
			}
		}
	}
	return tolerations
}

func (s *Scheduler) priorityOf(spec *corev1.PodSpec) (priority int32, known bool) {
	switch {
	case spec.Priority != nil:
		return *spec.Priority, true
	case spec.PriorityClassName == "":
		return s.defaultPriority, true
	}
	priority, known = s.priorities[spec.PriorityClassName]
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
