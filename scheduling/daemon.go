package scheduling

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// DaemonExplanation says where a DaemonSet runs. Each pool and each existing
// node is in exactly one of Runs and Excluded, the pools first.
type DaemonExplanation struct {
	// Runs has no steps: the DaemonSet controller ignores preferences and soft taints.
	Runs         []Fit
	Excluded     []Exclusion
	NotEvaluated []Caveat
}

// Exclusion says why a DaemonSet does not run on a pool or a node. Its reason
// is [ReasonTaint] only when taints alone are in the way, and otherwise
// [ReasonNodeName], [ReasonNodeSelector] or [ReasonNodeAffinity].
type Exclusion struct {
	Rejection
	// Taints are the NoSchedule and NoExecute taints that are not tolerated,
	// whatever the reason, and Tolerations has the toleration to add for each.
	Taints      []corev1.Taint
	Tolerations []corev1.Toleration
}

// ExplainDaemonSet says where the DaemonSet controller would create a pod, by
// its own rules: the template's node name, selector and required node
// affinity, and its tolerations with those that the controller adds. Whether
// that pod then has room is not asked. The DaemonSet need not be in the
// [Cluster]. The error is that of [Validate] for the template.
func (s *Scheduler) ExplainDaemonSet(daemonSet *appsv1.DaemonSet) (DaemonExplanation, field.ErrorList) {
	if daemonSet == nil {
		return DaemonExplanation{}, field.ErrorList{field.Required(field.NewPath("spec"), "the DaemonSet is nil")}
	}
	pod := daemonPod(daemonSet)
	if errs := Validate(pod, field.NewPath("spec", "template")); len(errs) > 0 {
		return DaemonExplanation{}, errs
	}
	rules := s.daemonRules(pod)
	c := &class{nodeRules: rules}
	result := DaemonExplanation{NotEvaluated: rules.caveats}
	for _, at := range s.sites {
		if rules.allowed.has(at.index) {
			result.Runs = append(result.Runs, Fit{Pool: at.poolName(), Node: at.nodeName()})
			continue
		}
		why := &cause{index: &s.index, class: c, at: spot{site: at}}
		excluded := Exclusion{Rejection: why.rejection(why.reject(nil)), Taints: rules.untolerated(at, false)}
		for _, taint := range excluded.Taints {
			excluded.Tolerations = append(excluded.Tolerations, tolerationFor(taint))
		}
		result.Excluded = append(result.Excluded, excluded)
	}
	return result, nil
}

// daemonPod shares its spec with the DaemonSet.
func daemonPod(daemonSet *appsv1.DaemonSet) *corev1.Pod {
	template := &daemonSet.Spec.Template
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: daemonSet.Namespace, Labels: template.Labels}, Spec: template.Spec}
	pod.Namespace = namespaceOf(pod)
	return pod
}

// daemonRules leaves out what admission adds, which the controller never sees.
func (s *Scheduler) daemonRules(pod *corev1.Pod) *nodeRules {
	tolerations := slices.Clone(pod.Spec.Tolerations)
	add := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			tolerations = append(tolerations, tolerationFor(corev1.Taint{Key: key, Effect: effect}))
		}
	}
	add(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	add(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if pod.Spec.HostNetwork {
		add(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	spec := corev1.PodSpec{NodeName: pod.Spec.NodeName}
	if required, _ := nodeAffinityOf(&pod.Spec); required != nil {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
	return s.index.evaluate(&spec, pod.Spec.NodeSelector, tolerations)
}
