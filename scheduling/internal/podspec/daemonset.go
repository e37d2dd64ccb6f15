package podspec

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DaemonPod returns a pod that shares its spec with the DaemonSet.
func DaemonPod(daemonSet *appsv1.DaemonSet) *corev1.Pod {
	template := &daemonSet.Spec.Template
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: daemonSet.Namespace, Labels: template.Labels}, Spec: template.Spec}
	pod.Namespace = NamespaceOf(pod)
	return pod
}

// DaemonRules returns the rules that the DaemonSet controller goes by. It never sees what admission adds.
func DaemonRules(daemonSet *appsv1.DaemonSet) *NodeRules {
	spec := &daemonSet.Spec.Template.Spec
	rules := &NodeRules{NodeName: spec.NodeName, Selector: AppendLabels(nil, spec.NodeSelector)}
	rules.Required, _ = nodeAffinityOf(spec)
	rules.Tolerations = slices.Grow(slices.Clip(spec.Tolerations), 7)
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			rules.Tolerations = append(rules.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule,
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return rules
}
