package workload

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/internal/manifest"
)

// NVIDIA is the domain of that vendor's resources and labels.
const NVIDIA = "nvidia.com"

// GPURole is what a daemon does for a node's GPUs. It is zero for most daemons.
type GPURole struct {
	// Vendor is the domain of the resources that it serves.
	Vendor string
	// Advertises is set for a device plugin: a node needs one of them.
	Advertises bool
	// Prepares is set for a driver or container toolkit: a node needs each that is meant for it.
	Prepares bool
	// Shares is set for HAMi's plugin.
	Shares bool
}

// gpuRoleOf goes by the names that the vendors' charts and images use.
func gpuRoleOf(name string, pod *corev1.Pod) GPURole {
	names := []string{name, pod.Labels["app.kubernetes.io/component"], pod.Labels["app.kubernetes.io/name"], pod.Labels["app"]}
	for _, container := range pod.Spec.Containers {
		repository, image := path.Split(container.Image)
		image, _, _ = strings.Cut(image, ":")
		// The repository says whose plugin it is, but little about any other image.
		if image == "k8s-device-plugin" {
			image = path.Base(repository) + "/" + image
		}
		names = append(names, image)
	}
	for key := range pod.Spec.NodeSelector {
		if key == "gpu" {
			names = append(names, key)
		}
	}
	text := strings.Join(names, " ")
	mentions := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	registers := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.HostPath != nil && path.Base(v.HostPath.Path) == "device-plugins"
	})
	switch {
	// NVIDIA ships the first two in its device plugin's image, and the others serve VMs or network cards.
	case mentions("feature-discovery", "mps-control", "sandbox", "kubevirt", "sriov", "rdma"):
		return GPURole{}
	case mentions("nvidia-driver", "nvidia-container-toolkit"):
		return GPURole{Vendor: NVIDIA, Prepares: true}
	case !registers && !mentions("device-plugin", "gpu-plugin"), !mentions("nvidia", "hami", "gpu", "rocm"):
		return GPURole{}
	case mentions("amdgpu", "amd-gpu", "rocm"):
		return GPURole{Vendor: "amd.com", Advertises: true}
	case mentions("intel-gpu"):
		return GPURole{Vendor: "gpu.intel.com", Advertises: true}
	}
	return GPURole{Vendor: NVIDIA, Advertises: true, Shares: mentions("hami")}
}

// DiscoversFeatures reports whether a daemon is node feature discovery's worker.
func (w *Workload) DiscoversFeatures() bool {
	return strings.HasSuffix(w.Name, "node-feature-discovery-worker") || strings.HasSuffix(w.Name, "nfd-worker")
}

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
		tolerations = []corev1.Toleration{{Key: NVIDIA + "/gpu", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
	}
	w := &Workload{Kind: d.Kind, Name: d.Name, Document: d, Pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name},
		Spec: corev1.PodSpec{
			Tolerations:  tolerations,
			NodeSelector: map[string]string{NVIDIA + "/gpu.present": "true"},
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
					MatchExpressions: []corev1.NodeSelectorRequirement{{
						Key: NVIDIA + "/gpu.deploy.operands", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"false"},
					}},
				}}},
			}},
		},
	}}
	w.becomeDaemon()
	enabled := func(o operand) bool { return o.Enabled == nil || *o.Enabled }
	w.GPU = GPURole{Vendor: NVIDIA, Advertises: enabled(spec.DevicePlugin), Prepares: enabled(spec.Driver) || enabled(spec.Toolkit)}
	return w, nil
}
