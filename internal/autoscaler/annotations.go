// Package autoscaler names the annotations through which the cluster autoscaler
// learns about a MachineDeployment.
package autoscaler

const capacity = "capacity.cluster-autoscaler.kubernetes.io/"

// The annotations that describe the nodes of a pool that has none.
const (
	Labels        = capacity + "labels"
	Taints        = capacity + "taints"
	GPUType       = capacity + "gpu-type"
	GPUCount      = capacity + "gpu-count"
	CPU           = capacity + "cpu"
	Memory        = capacity + "memory"
	EphemeralDisk = capacity + "ephemeral-disk"
	MaxPods       = capacity + "maxPods"
)

// The annotations that bound a pool's size.
const (
	MinSize = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
	MaxSize = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
)
