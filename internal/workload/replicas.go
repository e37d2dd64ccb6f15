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
		if w.inactive = true; holder == nil {
			r.addUnchecked(w.Document, "its workloadRef is not in the input", true)
			continue
		}
		holder.Replicas, r.listed[w.reference()] = max(holder.Replicas, w.Replicas), holder
	}
}

// autoscalerSpec has the fields of a HorizontalPodAutoscaler, and of KEDA's ScaledObject, which makes one.
type autoscalerSpec struct {
	Target struct {
		Kind string `json:"kind"`
		Name string `json:"name"`
	} `json:"scaleTargetRef"`
	MinReplicas     *int32 `json:"minReplicas"`
	MaxReplicas     *int32 `json:"maxReplicas"`
	MinReplicaCount *int32 `json:"minReplicaCount"`
	MaxReplicaCount *int32 `json:"maxReplicaCount"`
}

// applyAutoscalers raises each workload to the minimum of its autoscaler. It returns the other documents.
func (r *reader) applyAutoscalers(documents []*manifest.Document) (others []*manifest.Document, err error) {
	const kedaMaximum = 100
	for _, d := range documents {
		isKEDA := d.Kind == "ScaledObject" && d.Group() == "keda.sh"
		if !isKEDA && (d.Kind != "HorizontalPodAutoscaler" || d.Group() != "autoscaling") {
			others = append(others, d)
			continue
		}
		var spec autoscalerSpec
		if err := manifest.Decode(d, &spec, "spec"); err != nil {
			return nil, err
		}
		kind, least, most := spec.Target.Kind, valueOr(spec.MinReplicas, 1), valueOr(spec.MaxReplicas, 0)
		if isKEDA {
			kind = cmp.Or(kind, kindDeployment)
			least, most = valueOr(spec.MinReplicaCount, 0), valueOr(spec.MaxReplicaCount, kedaMaximum)
		}
		target := r.listed[reference{kind, cmp.Or(d.Namespace, corev1.NamespaceDefault), spec.Target.Name}]
		// It leaves alone what is scaled to zero.
		if target != nil && target.Replicas > 0 {
			target.Replicas, target.MaxReplicas = max(target.Replicas, least), most
			r.Files = append(r.Files, d.File)
		}
	}
	return others, nil
}
