package filter

import (
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// The estimate of a cost is in cores, at about the ratios that clouds charge.
const (
	bytesPerCore   = 8 << 30
	coresPerDevice = 16
	// deviceShare caps one kind of device at a multiple of the node's CPU and memory.
	// Some plugins advertise one device a thousand times over.
	deviceShare = 3
	// maxDevices does so for a pod, some of which ask for a device by the megabyte.
	maxDevices = 8
	// coresPerNode makes fewer nodes the cheaper of two equal sums.
	coresPerNode = 1e-3
)

// cores puts CPU and memory on one scale.
func cores(cpu, memory int64) float64 {
	return float64(cpu)/1000 + float64(memory)/bytesPerCore
}

// setCosts brings the estimates to the unit of the prices, by the median ratio of the two.
func (c *Cluster) setCosts() {
	var devices []int
	for dimension, i := range c.dimensions {
		if podspec.IsExtended(dimension.Resource) {
			devices = append(devices, i)
		}
	}
	slices.Sort(devices)
	var ratios []float64
	var unpriced []*InstanceType
	for _, pool := range c.Pools {
		for _, t := range pool.Templates {
			base := cores(t.Allocatable.CPU, t.Allocatable.Memory)
			estimate := base + coresPerNode
			for _, i := range devices {
				estimate += min(float64(t.Allocatable.Other[i])*coresPerDevice, base*deviceShare)
			}
			if it := t.InstanceType; it.Price > 0 {
				it.Cost, ratios = it.Price, append(ratios, it.Price/estimate)
			} else {
				it.Cost, unpriced = estimate, append(unpriced, it)
			}
		}
	}
	if len(ratios) == 0 || len(unpriced) == 0 {
		return
	}
	slices.Sort(ratios)
	for _, it := range unpriced {
		it.Cost *= ratios[len(ratios)/2]
	}
}

// Cores puts a pod's requests on the scale of the estimates. It is above zero.
func (r *Requests) Cores() float64 {
	sum := cores(r.CPU, r.Memory) + coresPerNode
	for i := range r.Other {
		if podspec.IsExtended(r.Other[i].Resource) {
			sum += float64(float64(min(r.Other[i].Value, maxDevices)) * coresPerDevice)
		}
	}
	return sum
}
