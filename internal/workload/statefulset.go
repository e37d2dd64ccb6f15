package workload

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// addOwnClaims gives each pending replica of a StatefulSet those of its claims that the input has.
func (r *reader) addOwnClaims() {
	if len(r.claims)+len(r.volumes) == 0 {
		return
	}
	running := sets.New[types.NamespacedName]()
	for _, pods := range r.Bound {
		for _, pod := range pods {
			if pod.DeletionTimestamp == nil {
				running.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
			}
		}
	}
	for _, w := range r.Workloads {
		for i := 0; w.Kind == kindStatefulSet && w.claimTemplates > 0 && i < w.Replicas && len(w.WithOwnClaims) < w.Pending(); i++ {
			name := types.NamespacedName{Namespace: w.Namespace, Name: w.ReplicaName(i)}
			if pod := w.withClaims(name.Name, &r.Set); pod != nil && !running.Has(name) {
				w.WithOwnClaims = append(w.WithOwnClaims, pod)
			}
		}
	}
}

// ReplicaName returns the name that a StatefulSet gives the replica at an index.
func (w *Workload) ReplicaName(index int) string {
	return fmt.Sprintf("%s-%d", w.Name, w.firstOrdinal+index)
}

// withClaims returns the replica of that name, or nil if none of its claims is listed.
func (w *Workload) withClaims(name string, set *Set) (replica *corev1.Pod) {
	volumes := w.Pod.Spec.Volumes
	for i := len(volumes) - w.claimTemplates; i < len(volumes); i++ {
		claim := volumes[i].Name + "-" + name
		if set.Claim(w.Namespace, claim) == nil && set.VolumeOf(w.Namespace, claim) == nil {
			continue
		}
		if replica == nil {
			replica = new(*w.Pod)
			replica.Name, replica.Spec.Volumes = name, slices.Clone(volumes)
		}
		replica.Spec.Volumes[i].VolumeSource = corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}
	}
	return replica
}

// Replica returns the pod of one of the pending replicas, given one that stands for all of them.
func (w *Workload) Replica(pod *corev1.Pod, index int) *corev1.Pod {
	if index >= len(w.WithOwnClaims) {
		return pod
	}
	own, replica := w.WithOwnClaims[index], *pod
	replica.Name, replica.Spec.Volumes = own.Name, own.Spec.Volumes
	return &replica
}
