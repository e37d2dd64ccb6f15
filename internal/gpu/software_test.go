package gpu

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestRoleOf(t *testing.T) {
	const pluginImage = "example.com:5000/mirror/nvidia/k8s-device-plugin:v0.19.0@sha256:0"
	plugin := Role{Vendor: NVIDIA, Advertises: true}
	for _, tt := range []struct {
		name, image, command, label string
		want                        Role
	}{
		{name: "hami-device-plugin", want: Role{Vendor: NVIDIA, Advertises: true, Shares: true}},
		{name: "vgpu", image: "projecthami/hami:v2", want: Role{Vendor: NVIDIA, Advertises: true, Shares: true}},
		{name: "nvidia-device-plugin-daemonset", want: plugin},
		{name: "nvdp", image: pluginImage, want: plugin},
		{name: "release-nvidia-device-plugin", label: "nvidia-device-plugin", want: plugin},
		{name: "dp", image: "example.com/rocm/k8s-device-plugin", want: Role{Vendor: AMD, Advertises: true}},
		{name: "intel-gpu-plugin", want: Role{Vendor: Intel, Advertises: true}},
		{name: "nvidia-driver-daemonset", want: Role{Vendor: NVIDIA, Prepares: true}},
		{name: "nvidia-container-toolkit-daemonset", want: Role{Vendor: NVIDIA, Prepares: true}},
		{name: "gpu-operator-node-feature-discovery-worker", want: Role{Discovers: true}},

		{name: "nvdp-gpu-feature-discovery", image: pluginImage, label: "nvidia-device-plugin"},
		{name: "gfd", image: pluginImage, command: "/usr/bin/gpu-feature-discovery"},
		{name: "nvidia-device-plugin-mps-control-daemon", image: pluginImage},
		{name: "nvidia-sandbox-device-plugin-daemonset"},
		{name: "nvidia-dcgm-exporter"},
		{name: "gpu-rdma-device-plugin", image: "example.com/eks/aws-efa-k8s-device-plugin"},
		{name: "fuse-device-plugin", image: "example.com/not-nvidia/k8s-device-plugin"},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: tt.image, Command: []string{tt.command}}}}}
		pod.Labels = map[string]string{"app.kubernetes.io/name": tt.label}
		if got := RoleOf(tt.name, pod); got != tt.want {
			t.Errorf("%s is %+v, want %+v", tt.name, got, tt.want)
		}
	}
}
