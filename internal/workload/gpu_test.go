package workload

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestGPURoles(t *testing.T) {
	const pluginImage = "example.com/nvidia/k8s-device-plugin:v0.19.0"
	plugin := GPURole{Vendor: NVIDIA, Advertises: true}
	for _, tt := range []struct {
		name, image string
		// registers mounts the kubelet's folder for device plugins.
		registers bool
		want      GPURole
	}{
		{name: "hami-device-plugin", want: GPURole{Vendor: NVIDIA, Advertises: true, Shares: true}},
		{name: "nvidia-device-plugin-daemonset", want: plugin},
		{name: "nvdp", image: pluginImage, want: plugin},
		{name: "gpu-agent", registers: true, want: plugin},
		{name: "dp", image: "example.com/rocm/k8s-device-plugin", want: GPURole{Vendor: "amd.com", Advertises: true}},
		{name: "intel-gpu-plugin", want: GPURole{Vendor: "gpu.intel.com", Advertises: true}},
		{name: "nvidia-driver-daemonset", want: GPURole{Vendor: NVIDIA, Prepares: true}},
		{name: "nvidia-container-toolkit-daemonset", want: GPURole{Vendor: NVIDIA, Prepares: true}},

		{name: "gpu-feature-discovery", image: pluginImage},
		{name: "nvidia-device-plugin-mps-control-daemon", image: pluginImage},
		{name: "nvidia-sandbox-device-plugin-daemonset", registers: true},
		{name: "nvidia-dcgm-exporter"},
		{name: "fuse-device-plugin", image: "example.com/nvidia/fuse", registers: true},
		{name: "virt-handler", registers: true},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: tt.image}}}}
		if tt.registers {
			pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/lib/kubelet/device-plugins/"}}}}
		}
		if got := gpuRoleOf(tt.name, pod); got != tt.want {
			t.Errorf("%s is %+v, want %+v", tt.name, got, tt.want)
		}
	}
}
