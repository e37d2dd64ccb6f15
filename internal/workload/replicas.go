package workload

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/manifest"
)

// workloadRef returns the reference of a Rollout that takes its template from a Deployment, or nil.
func (w *Workload) workloadRef() *manifest.Node {
	if w.Kind != kindRollout {
		return nil
	}
	return w.Document.Root.Get("spec", "workloadRef")
}

// resolveWorkloadRefs has the object that holds a Rollout's template stand for its pods.
func (r *reader) resolveWorkloadRefs(found []*Workload) {
	for _, w := range found {
		ref := w.workloadRef()
		if ref == nil {
			continue
		}
		holder := r.listed[reference{ref.Get("kind").Value(), w.Namespace, ref.Get("name").Value()}]
		if w.over = true; holder == nil {
			r.addUnchecked(w.Document, "its workloadRef is not in the input", true)
			continue
		}
		holder.Replicas, r.listed[w.reference()] = max(holder.Replicas, w.Replicas), holder
	}
}

// applyAutoscalers raises each workload to the minimum of its HorizontalPodAutoscaler.
func (r *reader) applyAutoscalers(documents []*manifest.Document) error {
	for _, d := range documents {
		if d.Kind != "HorizontalPodAutoscaler" || d.Group() != "autoscaling" {
			continue
		}
		var spec struct {
			Target struct {
				Kind string `json:"kind"`
				Name string `json:"name"`
			} `json:"scaleTargetRef"`
			MinReplicas *int32 `json:"minReplicas"`
			MaxReplicas int32  `json:"maxReplicas"`
		}
		if err := manifest.Decode(d, &spec, "spec"); err != nil {
			return err
		}
		target := r.listed[reference{spec.Target.Kind, cmp.Or(d.Namespace, corev1.NamespaceDefault), spec.Target.Name}]
		// It leaves alone what is scaled to zero.
		if target != nil && target.Replicas > 0 {
			target.Replicas = max(target.Replicas, valueOr(spec.MinReplicas, 1))
			target.MaxReplicas = int(spec.MaxReplicas)
			r.Files = append(r.Files, d.File)
		}
	}
	return nil
}
