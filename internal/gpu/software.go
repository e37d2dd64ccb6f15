package gpu

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Role is what a DaemonSet does for a node's GPUs. It is zero for most.
type Role struct {
	// Vendor is the domain of the resources that it serves.
	Vendor string
	// Advertises is set for a device plugin: a node needs one of them.
	Advertises bool
	// Prepares is set for a driver or container toolkit: a node needs each that is meant for it.
	Prepares bool
	// Shares is set for HAMi's plugin.
	Shares bool
	// Discovers is set for node feature discovery's worker, by whose labels the GPU operator finds GPUs.
	Discovers bool
}

// software lists what vendors' charts call their DaemonSets, and the ends of their images' repositories.
var software = []struct {
	Role
	names, images []string
}{
	{
		Role{Vendor: NVIDIA, Advertises: true, Shares: true},
		[]string{"hami-device-plugin", "hami-vgpu-device-plugin"}, []string{"projecthami/hami"},
	},
	{
		Role{Vendor: NVIDIA, Advertises: true},
		[]string{"nvidia-device-plugin", "nvidia-device-plugin-daemonset", "nvidia-device-plugin-ds", "nvidia-gpu-device-plugin"},
		[]string{"nvidia/k8s-device-plugin", "nvidia-gpu-device-plugin", "nvidia-k8s-device-plugin"},
	},
	{
		Role{Vendor: NVIDIA, Prepares: true},
		[]string{"nvidia-driver-daemonset", "nvidia-driver-installer", "nvidia-container-toolkit-daemonset"},
		[]string{"nvidia/driver", "nvidia/k8s/container-toolkit"},
	},
	{
		Role{Vendor: AMD, Advertises: true},
		[]string{"amdgpu-device-plugin", "amdgpu-device-plugin-daemonset"}, []string{"rocm/k8s-device-plugin"},
	},
	{Role{Vendor: Intel, Advertises: true}, []string{"intel-gpu-plugin"}, []string{"intel/intel-gpu-plugin"}},
}

// otherPrograms come in a device plugin's image, or under its chart's labels, and advertise no GPU.
var otherPrograms = []string{
	"gpu-feature-discovery", "mps-control-daemon", "node-labeller", "k8s-node-labeller", "validator", "dcgm-exporter",
}

// RoleOf recognises a DaemonSet by a whole name or a known image. A part of a name says
// nothing: network cards have device plugins too.
func RoleOf(name string, pod *corev1.Pod) Role {
	// A Helm release puts its own name in front.
	is := func(known string) bool { return name == known || strings.HasSuffix(name, "-"+known) }
	if is("node-feature-discovery-worker") || is("nfd-worker") || runs(pod, "nfd-worker") {
		return Role{Discovers: true}
	}
	if slices.ContainsFunc(otherPrograms, func(program string) bool { return is(program) || runs(pod, program) }) {
		return Role{}
	}
	names := []string{name, pod.Labels["app.kubernetes.io/component"], pod.Labels["app.kubernetes.io/name"], pod.Labels["app"]}
	for _, known := range software {
		if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(known.names, name) }) ||
			slices.ContainsFunc(known.images, func(image string) bool { return usesImage(pod, image) }) {
			return known.Role
		}
	}
	return Role{}
}

// runs looks at the first container alone: a plugin may have any of these as a sidecar.
func runs(pod *corev1.Pod, program string) bool {
	containers := pod.Spec.Containers
	return len(containers) > 0 && len(containers[0].Command) > 0 && path.Base(containers[0].Command[0]) == program
}

// usesImage allows any registry or mirror in front of a repository.
func usesImage(pod *corev1.Pod, repository string) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		image, _, _ := strings.Cut(c.Image, "@")
		folder, name := path.Split(image)
		name, _, _ = strings.Cut(name, ":")
		return strings.HasSuffix("/"+folder+name, "/"+repository)
	})
}
