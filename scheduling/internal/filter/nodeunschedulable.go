package filter

import corev1 "k8s.io/api/core/v1"

func toleratesCordon(tolerations []corev1.Toleration) bool {
	return Tolerates(tolerations, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

// admits reports whether the node is open to the pod.
func (n *Node) admits(r *NodeRules) bool {
	return !n.Removed && (!n.Cordoned || r.toleratesCordon)
}
