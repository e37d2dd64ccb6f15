package filter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A Dimension is something that a node has a number of, other than CPU, memory
// and pod slots: a resource, or the attachments of a driver.
type Dimension struct {
	Resource corev1.ResourceName
	Driver   string
}

// Resources are a node's size, or what is left of it, in kube-scheduler's units.
// They are negative where a node is overcommitted.
type Resources struct {
	CPU, Memory, Pods int64
	// Other is indexed by Request.Index. The first stands for every resource that no node has.
	Other []int64
}

// Requests are what one pod takes from its node, beside a pod slot.
type Requests struct {
	CPU, Memory int64
	Other       []Request
	Ports       []podspec.HostPort
	// Shared are the volumes that other pods use too, and that a node attaches only once.
	Shared []SharedVolume
}

// A Request is a positive amount of one dimension.
type Request struct {
	Index int
	Value int64
	Dimension
}

// Available is what a node can still offer.
type Available struct {
	Resources
	ports   []podspec.HostPort
	volumes []string
}

func sizeOf(list corev1.ResourceList, name corev1.ResourceName) int64 {
	q := list[name]
	return podspec.WholeUnits(name, min(podspec.Milli(&q), podspec.TooLarge-1000))
}

func (c *Cluster) newResources(allocatable corev1.ResourceList, attachLimits map[string]int) Resources {
	r := Resources{
		CPU: sizeOf(allocatable, corev1.ResourceCPU), Memory: sizeOf(allocatable, corev1.ResourceMemory),
		Pods: sizeOf(allocatable, corev1.ResourcePods), Other: make([]int64, len(c.dimensions)+1),
	}
	for dimension, i := range c.dimensions {
		if dimension.Driver == "" {
			r.Other[i] = sizeOf(allocatable, dimension.Resource)
		} else if limit, ok := attachLimits[dimension.Driver]; ok {
			r.Other[i] = int64(min(limit, Unlimited))
		} else {
			r.Other[i] = Unlimited
		}
	}
	return r
}

func (c *Cluster) newRequests(pod *podspec.Pod) *Requests {
	r := &Requests{Ports: pod.Ports}
	for _, a := range pod.Requests {
		switch {
		case a.Name == corev1.ResourceCPU:
			r.CPU = a.Value
		case a.Name == corev1.ResourceMemory:
			r.Memory = a.Value
		case c.dimensions[Dimension{Resource: a.Name}] == 0 && c.Compiler.IsDeviceResource(a.Name):
			// No node lists it, so it comes from dynamic resource allocation, which is not evaluated.
		case a.Value > 0:
			dimension := Dimension{Resource: a.Name}
			r.Other = append(r.Other, Request{c.dimensions[dimension], a.Value, dimension})
		}
	}
	c.addVolumes(r, pod.Volumes)
	return r
}

// CopyFrom reuses the memory of r.
func (r *Resources) CopyFrom(other *Resources) {
	*r = Resources{other.CPU, other.Memory, other.Pods, append(r.Other[:0], other.Other...)}
}

// Compare orders sizes, by CPU first.
func (r *Resources) Compare(other *Resources) int {
	return cmp.Or(cmp.Compare(r.CPU, other.CPU), cmp.Compare(r.Memory, other.Memory),
		cmp.Compare(r.Pods, other.Pods), slices.Compare(r.Other, other.Other))
}

// HoldsSize is true of a zero request even where the node is overcommitted.
func (r *Resources) HoldsSize(cpu, memory int64) bool {
	return cpu <= max(r.CPU, 0) && memory <= max(r.Memory, 0)
}

// HoldsOther reports whether each of the requests fits.
func (r *Resources) HoldsOther(requests []Request) bool {
	for i := range requests {
		if requests[i].Value > r.Other[requests[i].Index] {
			return false
		}
	}
	return true
}

// Capacity returns how many such pods fit, ports and shared volumes apart.
func (r *Resources) Capacity(pod *Requests) int {
	n := min(r.Pods, Unlimited)
	if pod.CPU > 0 {
		n = min(n, r.CPU/pod.CPU)
	}
	if pod.Memory > 0 {
		n = min(n, r.Memory/pod.Memory)
	}
	for i := range pod.Other {
		n = min(n, r.Other[pod.Other[i].Index]/pod.Other[i].Value)
	}
	return int(max(n, 0))
}

// Subtract takes n pods, which must fit unless n is 1. A negative n gives back pods that fitted.
func (r *Resources) Subtract(pod *Requests, n int) {
	r.CPU = max(r.CPU-pod.CPU*int64(n), -podspec.TooLarge)
	r.Memory = max(r.Memory-pod.Memory*int64(n), -podspec.TooLarge)
	r.Pods -= int64(n)
	for i := range pod.Other {
		left := &r.Other[pod.Other[i].Index]
		*left = max(*left-pod.Other[i].Value*int64(n), -podspec.TooLarge)
	}
}

// resize turns what is left of one size into what is left of another.
func (r *Resources) resize(from, to *Resources) {
	r.CPU += to.CPU - from.CPU
	r.Memory += to.Memory - from.Memory
	r.Pods += to.Pods - from.Pods
	for i := range r.Other {
		r.Other[i] += to.Other[i] - from.Other[i]
	}
}

func (r *Resources) isOvercommitted() bool { return min(r.CPU, r.Memory, r.Pods) < 0 }

// Holds runs NodeResourcesFit, NodePorts and NodeVolumeLimits.
func (a *Available) Holds(pod *Requests) bool {
	return a.Pods > 0 && a.HoldsSize(pod.CPU, pod.Memory) && a.HoldsOther(pod.Other) &&
		(pod.Ports == nil || a.portInUse(pod) < 0) && (pod.Shared == nil || a.overAttached(pod) < 0)
}

// Take sets room aside for n pods.
func (a *Available) Take(pod *Requests, n int) {
	a.Subtract(pod, n)
	if pod.Ports != nil {
		a.ports = append(slices.Clip(a.ports), pod.Ports...)
	}
	a.attach(pod.Shared)
}

// copyFrom shares the ports and volumes, which are only ever replaced.
func (a *Available) copyFrom(other *Available) {
	a.CopyFrom(&other.Resources)
	a.ports, a.volumes = other.ports, other.volumes
}

// Clone returns a copy that can be edited by itself.
func (a *Available) Clone() (clone Available) {
	clone.copyFrom(a)
	return clone
}

// shortfall adds up the share of each request that is missing. It is zero if the resources fit.
func (r *Resources) shortfall(pod *Requests) (sum float64) {
	add := func(needed, left int64) {
		if left = max(left, 0); needed > left {
			sum += float64(needed-left) / float64(needed)
		}
	}
	add(1, r.Pods)
	add(pod.CPU, r.CPU)
	add(pod.Memory, r.Memory)
	for i := range pod.Other {
		if request := &pod.Other[i]; request.Driver == "" {
			add(request.Value, r.Other[request.Index])
		}
	}
	return sum
}

func (r *Rejection) describeResources() string {
	size := &r.At.Template.Allocatable
	var clauses []string
	add := func(name corev1.ResourceName, needed, left, whole int64) {
		format := func(value int64) string { return podspec.FormatUnits(name, value) }
		switch {
		case needed <= max(left, 0):
		case whole == 0:
			clauses = append(clauses, fmt.Sprintf("no %s, and the pod needs %s", name, format(needed)))
		case left == whole:
			clauses = append(clauses, fmt.Sprintf("%s %s, and the pod needs %s", format(whole), name, format(needed)))
		default:
			clauses = append(clauses,
				fmt.Sprintf("%s of %s %s free, and the pod needs %s", format(max(left, 0)), format(whole), name, format(needed)))
		}
	}
	add(corev1.ResourceCPU, r.pod.CPU, r.available.CPU, size.CPU)
	add(corev1.ResourceMemory, r.pod.Memory, r.available.Memory, size.Memory)
	for _, request := range r.pod.Other {
		if request.Driver == "" {
			add(request.Resource, request.Value, r.available.Other[request.Index], size.Other[request.Index])
		}
	}
	if r.available.Pods <= 0 {
		clauses = append(clauses, fmt.Sprintf("0 of %d pod slots free", size.Pods))
	}
	verb := "has "
	if r.At.New {
		verb = "has nodes with "
	}
	return verb + strings.Join(clauses, "; ")
}
