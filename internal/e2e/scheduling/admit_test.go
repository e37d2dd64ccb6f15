package scheduling

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// admit returns the Pod that an API server would store for a template, as far as
// scheduling is concerned.
func admit(template *corev1.Pod) *corev1.Pod {
	pod := template.DeepCopy()
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			admitContainer(&containers[i], pod.Spec.HostNetwork)
		}
	}
	admitPodResources(pod)
	// Rounding comes last, so a pod-level default is the sum of unrounded figures.
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		roundUp(c.Resources.Requests)
	}
	if pod.Spec.Resources != nil {
		roundUp(pod.Spec.Resources.Requests)
	}
	pod.Spec.Priority = new(priorities[pod.Spec.PriorityClassName])
	if pod.Spec.RuntimeClassName != nil {
		pod.Spec.Overhead = sandbox().Overhead.PodFixed
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		covered := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		})
		if !covered {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
	for _, c := range pod.Spec.TopologySpreadConstraints {
		foldKeys(c.LabelSelector, c.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
	}
	for _, term := range slices.Concat(affinityTerms(pod), antiAffinityTerms(pod)) {
		foldKeys(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
		foldKeys(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn, pod.Labels)
	}
	return pod
}

func admitContainer(c *corev1.Container, hostNetwork bool) {
	c.Resources.Requests = withDefaults(c.Resources.Requests, c.Resources.Limits)
	for i := range c.Ports {
		port := &c.Ports[i]
		if port.Protocol == "" {
			port.Protocol = corev1.ProtocolTCP
		}
		if hostNetwork && port.HostPort == 0 {
			port.HostPort = port.ContainerPort
		}
	}
}

func admitPodResources(pod *corev1.Pod) {
	r := pod.Spec.Resources
	if r == nil {
		return
	}
	if len(r.Limits) > 0 {
		total := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
		for name := range total {
			if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
				delete(total, name)
			}
		}
		r.Requests = withDefaults(r.Requests, total)
	}
	r.Requests = withDefaults(r.Requests, r.Limits)
}

func withDefaults(list, defaults corev1.ResourceList) corev1.ResourceList {
	out := corev1.ResourceList{}
	maps.Copy(out, defaults.DeepCopy())
	maps.Copy(out, list)
	return out
}

func roundUp(list corev1.ResourceList) {
	for name, quantity := range list {
		quantity.RoundUp(resource.Milli)
		list[name] = quantity
	}
}

func foldKeys(selector *metav1.LabelSelector, keys []string, op metav1.LabelSelectorOperator, labels map[string]string) {
	for _, key := range keys {
		if value, ok := labels[key]; ok && selector != nil {
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}})
		}
	}
}
