package schedcheck

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Admit returns the Pod that an API server would store for a template, as far as
// scheduling is concerned.
func (c *Cluster) Admit(template *corev1.Pod) *corev1.Pod {
	pod := template.DeepCopy()
	pod.Namespace = orDefault(pod.Namespace)
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			admitContainer(&containers[i], pod.Spec.HostNetwork)
		}
	}
	admitPodResources(pod)
	// Rounding comes last, so a pod-level default is the sum of unrounded quantities.
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		RoundUp(c.Resources.Requests)
	}
	if pod.Spec.Resources != nil {
		RoundUp(pod.Spec.Resources.Requests)
	}
	c.admitClasses(&pod.Spec)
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
		mergeLabelKeys(c.LabelSelector, c.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
	}
	for _, term := range slices.Concat(AffinityTerms(pod), AntiAffinityTerms(pod)) {
		mergeLabelKeys(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
		mergeLabelKeys(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn, pod.Labels)
	}
	return pod
}

func (c *Cluster) admitClasses(spec *corev1.PodSpec) {
	if spec.Priority == nil {
		values := map[string][]int32{"system-cluster-critical": {2_000_000_000}, "system-node-critical": {2_000_001_000}}
		for _, class := range c.given.PriorityClasses {
			values[class.Name] = []int32{class.Value}
			if class.GlobalDefault {
				values[""] = append(values[""], class.Value)
			}
		}
		spec.Priority = new(int32(0))
		if found := values[spec.PriorityClassName]; found != nil {
			*spec.Priority = slices.Min(found)
		}
	}
	for _, class := range c.given.RuntimeClasses {
		if spec.RuntimeClassName == nil || *spec.RuntimeClassName != class.Name {
			continue
		}
		if class.Overhead != nil && len(spec.Overhead) == 0 {
			spec.Overhead = class.Overhead.PodFixed
		}
		if class.Scheduling != nil {
			spec.NodeSelector = labels.Merge(class.Scheduling.NodeSelector, spec.NodeSelector)
			spec.Tolerations = append(spec.Tolerations, class.Scheduling.Tolerations...)
		}
	}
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

// RoundUp rounds each quantity up to a thousandth, in place.
func RoundUp(list corev1.ResourceList) {
	for name, quantity := range list {
		quantity.RoundUp(resource.Milli)
		list[name] = quantity
	}
}

// mergeLabelKeys adds matchLabelKeys or mismatchLabelKeys to the selector, as the API server does.
func mergeLabelKeys(selector *metav1.LabelSelector, keys []string, op metav1.LabelSelectorOperator, labels map[string]string) {
	for _, key := range keys {
		if value, ok := labels[key]; ok && selector != nil {
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}})
		}
	}
}
