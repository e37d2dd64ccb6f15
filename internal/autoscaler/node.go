package autoscaler

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// WithoutKubeProxy returns what is free on a node of some capacity as the autoscaler
// models it: with a kube-proxy pod of 100m CPU.
func WithoutKubeProxy(capacity corev1.ResourceList) corev1.ResourceList {
	free := capacity.DeepCopy()
	free[corev1.ResourceCPU] = *resource.NewMilliQuantity(max(capacity.Cpu().MilliValue()-100, 0), resource.DecimalSI)
	return free
}
