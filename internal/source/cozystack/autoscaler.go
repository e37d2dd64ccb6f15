package cozystack

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
)

// advertised returns the node that the autoscaler expects of a pool at zero. The
// chart tells it of no disk and no instance type, and the library adds the pool's own
// labels, taints and GPUs.
func advertised(p *nodepool.Pool) *nodepool.Advertised {
	// A plain pool may be deployed without the chart.
	if p.Kind == "" || p.Node.Allocatable == nil || p.Bootstrap.Layout == nil {
		return nil
	}
	layout := p.Bootstrap.Layout
	a := &nodepool.Advertised{Labels: layout.Registration.Labels(), Taints: p.Node.Taints, Location: p.Locations.Min}
	maps.Copy(a.Labels, layout.MachineLabels)
	capacity := corev1.ResourceList{corev1.ResourceCPU: *p.Node.Allocatable.Cpu(), corev1.ResourceMemory: *p.Node.Allocatable.Memory()}
	capacity[corev1.ResourcePods] = nodepool.Count(nodepool.DefaultMaxPods)
	if count, err := manifest.ParseQuantity(layout.Annotations[autoscaler.GPUCount]); err == nil {
		capacity[gpu.NVIDIAResource] = count
	}
	a.Allocatable = autoscaler.WithoutKubeProxy(capacity)

	const keepOne = "set minReplicas to 1"
	a.Fixes.Taints = keepOne
	a.Fixes.Labels = keepOne + ", or select the pool by one of its roles or labels"
	a.Fixes.Size = keepOne + ": the chart tells the autoscaler of no disk, and the autoscaler sets 100m of CPU aside"
	return a
}
