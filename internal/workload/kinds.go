package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/manifest"
)

const (
	kindPod         = "Pod"
	kindDeployment  = "Deployment"
	kindReplicaSet  = "ReplicaSet"
	kindStatefulSet = "StatefulSet"
	kindDaemonSet   = "DaemonSet"
	kindJob         = "Job"
	kindCronJob     = "CronJob"
	// kindRollout is Argo's, which takes the place of a Deployment.
	kindRollout = "Rollout"
)

// isWorkload tells the built-in kinds from custom resources of the same name.
func isWorkload(d *manifest.Document) bool {
	switch d.Kind {
	case kindPod, kindDeployment, kindReplicaSet, kindStatefulSet, kindDaemonSet, kindJob, kindCronJob, "ReplicationController":
		return slices.Contains([]string{"", "apps", "batch", "extensions"}, d.Group())
	case kindRollout:
		return d.Group() == "argoproj.io"
	case KindClusterPolicy:
		return d.Group() == "nvidia.com"
	}
	return false
}

// controller has the fields of every built-in controller that say what it runs.
type controller struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     controllerSpec    `json:"spec"`
	Status   struct {
		Succeeded  int32 `json:"succeeded"`
		Conditions []struct {
			Type   batchv1.JobConditionType `json:"type"`
			Status corev1.ConditionStatus   `json:"status"`
		} `json:"conditions"`
	} `json:"status"`
}

type controllerSpec struct {
	Replicas    *int32                         `json:"replicas"`
	Parallelism *int32                         `json:"parallelism"`
	Completions *int32                         `json:"completions"`
	Suspend     bool                           `json:"suspend"`
	Template    corev1.PodTemplateSpec         `json:"template"`
	Claims      []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
	Ordinals    appsv1.StatefulSetOrdinals     `json:"ordinals"`
	JobTemplate struct {
		Spec *controllerSpec `json:"spec"`
	} `json:"jobTemplate"`
}

func decode(d *manifest.Document) (*Workload, error) {
	switch d.Kind {
	case kindPod:
		return decodePod(d)
	case KindClusterPolicy:
		return decodeClusterPolicy(d)
	}
	var c controller
	if err := manifest.Decode(d, &c); err != nil {
		return nil, err
	}
	w := newWorkload(d, &c.Metadata)
	spec := &c.Spec
	w.template = "spec.template"
	if d.Kind == kindCronJob {
		spec, w.template = cmp.Or(spec.JobTemplate.Spec, &controllerSpec{}), "spec.jobTemplate.spec.template"
	}
	w.Pod = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name, Labels: spec.Template.Labels, Annotations: spec.Template.Annotations},
		Spec:       spec.Template.Spec,
	}
	switch d.Kind {
	case kindDaemonSet:
		w.becomeDaemon()
	case kindJob, kindCronJob:
		w.Replicas = valueOr(spec.Parallelism, 1)
		if spec.Completions != nil {
			w.Replicas = min(w.Replicas, max(int(*spec.Completions)-int(c.Status.Succeeded), 0))
		}
		if c.Spec.Suspend || spec.Suspend {
			w.Replicas = 0
		}
		for _, condition := range c.Status.Conditions {
			finished := condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed
			w.inactive = w.inactive || finished && condition.Status == corev1.ConditionTrue
		}
		w.inactive = w.inactive || d.Root.Get("status", "completionTime").IsScalar()
	default:
		w.Replicas = valueOr(spec.Replicas, 1)
		// A Deployment keeps its earlier versions as empty ReplicaSets.
		w.inactive = w.inactive || w.Replicas == 0 && (w.owner.kind == kindDeployment || w.owner.kind == kindRollout)
	}
	w.noteGang()
	w.claimTemplates, w.firstOrdinal = len(spec.Claims), int(spec.Ordinals.Start)
	// Like a claim from a template, an ephemeral volume is one pod's own.
	for _, claim := range spec.Claims {
		if class, ok := claim.Annotations[corev1.BetaStorageClassAnnotation]; ok {
			claim.Spec.StorageClassName = &class
		}
		w.Pod.Spec.Volumes = append(w.Pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claim.Spec}},
		}})
	}
	return w, nil
}

func valueOr(value *int32, fallback int) int {
	if value == nil {
		return fallback
	}
	return int(*value)
}

func decodePod(d *manifest.Document) (*Workload, error) {
	pod := &corev1.Pod{}
	if err := manifest.Decode(d, pod); err != nil {
		return nil, err
	}
	w := newWorkload(d, &pod.ObjectMeta)
	pod.Namespace, pod.ManagedFields = w.Namespace, nil
	w.Pod, w.Replicas = pod, 1
	w.inactive = w.inactive || hasFinished(pod)
	w.noteGang()
	return w, nil
}

// noteGang reads the field of Kubernetes 1.36 from the document, since the Pod type does not have it yet.
func (w *Workload) noteGang() {
	field := w.Field("spec.schedulingGroup")
	if w.Document.Root.Get(strings.Split(field, ".")...).Len() > 0 {
		w.Caveats = append(w.Caveats, Caveat{Field: field, Message: "the pod is judged by itself, and its group may be placed only as a whole"})
	}
}

func hasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func newWorkload(d *manifest.Document, meta *metav1.ObjectMeta) *Workload {
	w := &Workload{
		Kind: d.Kind, Namespace: cmp.Or(meta.Namespace, corev1.NamespaceDefault), Name: cmp.Or(meta.Name, meta.GenerateName),
		Document: d, inactive: meta.DeletionTimestamp != nil,
	}
	owner := metav1.GetControllerOfNoCopy(meta)
	if owner == nil && len(meta.OwnerReferences) > 0 {
		owner = &meta.OwnerReferences[0]
	}
	if owner != nil {
		w.owner = reference{owner.Kind, w.Namespace, owner.Name}
	}
	if w.owner.kind == KindClusterPolicy {
		w.owner.namespace = ""
	}
	return w
}

func (w *Workload) becomeDaemon() {
	w.Replicas = 0
	w.DaemonSet = &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name},
		Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: w.Pod.Labels}, Spec: w.Pod.Spec,
		}},
	}
	w.GPU, w.CSIDriver = gpu.RoleOf(w.Name, w.Pod), csiDriverOf(w.Pod)
}

// CountField returns the path of the field that gives Replicas.
func (w *Workload) CountField() string {
	switch w.Kind {
	case kindPod:
		return ""
	case kindJob, kindCronJob:
		return strings.TrimSuffix(w.template, "template") + "parallelism"
	}
	return "spec.replicas"
}

// ClaimTemplate returns the pod's volume of a name, if that comes from a StatefulSet's claim template, or else nil.
func (w *Workload) ClaimTemplate(name string) *corev1.Volume {
	volumes := w.Pod.Spec.Volumes
	for i := len(volumes) - w.claimTemplates; i < len(volumes); i++ {
		if volumes[i].Name == name {
			return &volumes[i]
		}
	}
	return nil
}

// VolumeField is Field for a volume, which may come from a StatefulSet's claim template.
func (w *Workload) VolumeField(inPod string) string {
	claims := w.claimTemplates
	for i := range claims {
		if inPod == fmt.Sprintf("spec.volumes[%d]", len(w.Pod.Spec.Volumes)-claims+i) {
			return fmt.Sprintf("spec.volumeClaimTemplates[%d]", i)
		}
	}
	return w.Field(inPod)
}
