package workload

import "reflect"

// shareWithSibling lets the replicas of one owner share the parts that they have in common,
// which are half the memory of a dump's pods. Nothing edits these parts in place.
func (r *reader) shareWithSibling(w *Workload) {
	if w == nil || w.owner.kind == "" || w.DaemonSet != nil {
		return
	}
	pod, sibling := w.Pod, r.lastOwned[w.owner]
	if r.lastOwned[w.owner] = pod; sibling == nil {
		return
	}
	share(&pod.Labels, sibling.Labels)
	share(&pod.Annotations, sibling.Annotations)
	share(&pod.OwnerReferences, sibling.OwnerReferences)
	share(&pod.Spec.Containers, sibling.Spec.Containers)
	share(&pod.Spec.InitContainers, sibling.Spec.InitContainers)
	share(&pod.Status.Conditions, sibling.Status.Conditions)
	share(&pod.Status.ContainerStatuses, sibling.Status.ContainerStatuses)
}

func share[T any](own *T, other T) {
	if reflect.DeepEqual(*own, other) {
		*own = other
	}
}
