package kubelet

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Allocatable returns what the reservations, and the huge pages among the memory, leave of a capacity.
func Allocatable(capacity corev1.ResourceList, reservations ...corev1.ResourceList) corev1.ResourceList {
	left := capacity.DeepCopy()
	subtract := func(name corev1.ResourceName, amount resource.Quantity) {
		have, listed := left[name]
		if !listed {
			return
		}
		have.Sub(amount)
		if have.Sign() < 0 {
			have.Set(0)
		}
		left[name] = have
	}
	for _, reserved := range reservations {
		for name, amount := range reserved {
			subtract(name, amount)
		}
	}
	for name, amount := range capacity {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			subtract(corev1.ResourceMemory, amount)
		}
	}
	return left
}
