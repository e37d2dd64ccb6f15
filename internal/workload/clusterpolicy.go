package workload

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/manifest"
)

// decodeClusterPolicy returns one daemon for all of the GPU operator's DaemonSets.
func decodeClusterPolicy(d *manifest.Document) (*Workload, error) {
	type operand struct {
		Enabled *bool `json:"enabled"`
	}
	var spec struct {
		DaemonSets struct {
			Tolerations []corev1.Toleration `json:"tolerations"`
		} `json:"daemonsets"`
		Driver       operand `json:"driver"`
		Toolkit      operand `json:"toolkit"`
		DevicePlugin operand `json:"devicePlugin"`
	}
	if err := manifest.Decode(d, &spec, "spec"); err != nil {
		return nil, err
	}
	tolerations := spec.DaemonSets.Tolerations
	if len(tolerations) == 0 { // the operator then leaves its DaemonSets their own
		tolerations = []corev1.Toleration{gpu.OperatorToleration()}
	}
	w := &Workload{Kind: d.Kind, Name: d.Name, Document: d, Pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name},
		Spec: corev1.PodSpec{
			Tolerations:  tolerations,
			NodeSelector: map[string]string{gpu.NVIDIA + "/gpu.present": "true"},
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
					MatchExpressions: []corev1.NodeSelectorRequirement{{
						Key: gpu.NVIDIA + "/gpu.deploy.operands", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"false"},
					}},
				}}},
			}},
		},
	}}
	w.becomeDaemon()
	enabled := func(o operand) bool { return o.Enabled == nil || *o.Enabled }
	w.GPU = gpu.Role{Vendor: gpu.NVIDIA, Advertises: enabled(spec.DevicePlugin), Prepares: enabled(spec.Driver) || enabled(spec.Toolkit)}
	return w, nil
}
