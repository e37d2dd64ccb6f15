// Package simulate turns pools into the nodes that they would start, and asks the
// scheduling engine where a cluster's workloads go on them.
package simulate

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// unlimitedQuantity is the amount of a resource that is not evaluated, so that any request fits.
func unlimitedQuantity() resource.Quantity { return *resource.NewQuantity(1<<50, resource.DecimalSI) }

// Model is a cluster's workloads, made ready for any version of its pools.
type Model struct {
	// Workloads are the set's, each with the caveats about its resources. An
	// invalid one has no replicas to place.
	Workloads []*workload.Workload
	// Daemons are the set's valid ones.
	Daemons []*workload.Workload

	set   *workload.Set
	nodes []scheduling.Node
	// listed are the resources that some pool or node has, and assumed those that
	// a pool with NVIDIA GPUs is taken to have.
	listed, assumed sets.Set[corev1.ResourceName]
	// labelKeys are the node labels that some rule asks about.
	labelKeys []string
	// volumeKeys are those that volumes ask about, and that no pool can know.
	volumeKeys []string
	// served are the extended resources of the DeviceClasses.
	served sets.Set[corev1.ResourceName]

	// asked and requested are built when they are first needed, for the pools that choose their machines.
	asked     askedLabels
	requested sets.Set[corev1.ResourceName]

	hasHAMi bool
	// unknownDiskFix is set if the size of some pool's disk is not known.
	unknownDiskFix string
}

// NewModel takes every pool that Cluster will be given, and the nodes that exist.
func NewModel(set *workload.Set, pools []*nodepool.Pool, nodes []scheduling.Node) *Model {
	m := &Model{set: set, nodes: nodes, listed: sets.New[corev1.ResourceName](), assumed: sets.New[corev1.ResourceName]()}
	for _, p := range pools {
		m.listed.Insert(slices.Collect(maps.Keys(p.Node.Allocatable))...)
		m.unknownDiskFix = cmp.Or(m.unknownDiskFix, p.Node.UnknownDiskFix)
	}
	for _, node := range nodes {
		m.listed.Insert(slices.Collect(maps.Keys(node.Object.Status.Allocatable))...)
	}
	m.volumeKeys, m.served = unknownVolumeKeys(&set.Cluster, pools), sets.New[corev1.ResourceName]()
	for _, class := range set.Cluster.DeviceClasses {
		if name := class.Spec.ExtendedResourceName; name != nil {
			m.served.Insert(corev1.ResourceName(*name))
		}
	}
	keys := sets.New[string]()
	for _, w := range set.Daemons {
		if !w.Invalid {
			m.Daemons, m.hasHAMi = append(m.Daemons, w), m.hasHAMi || w.GPU.Shares
			addLabelKeys(keys, &w.Pod.Spec)
		}
	}
	m.Workloads = make([]*workload.Workload, len(set.Workloads))
	for i, w := range set.Workloads {
		m.Workloads[i] = m.adapt(w)
		addLabelKeys(keys, &w.Pod.Spec)
	}
	for _, class := range set.Cluster.RuntimeClasses {
		if class.Scheduling != nil {
			addLabelKeys(keys, &corev1.PodSpec{NodeSelector: class.Scheduling.NodeSelector})
		}
	}
	m.labelKeys = slices.DeleteFunc(sets.List(keys), func(key string) bool { return !isUnknownLabel(key, true) })
	return m
}

// adapt adds caveats for the resources and node names that a workload asks for, and that no pool's definition lists.
func (m *Model) adapt(w *workload.Workload) *workload.Workload {
	var caveats []workload.Caveat
	if field := namesHosts(&w.Pod.Spec); field != "" && len(m.nodes) == 0 {
		caveats = append(caveats, workload.Caveat{Field: w.Field(field), Message: "the rule names a node, and the pool of that node is not known, so no pool is taken to match it"})
	}
	note := func(message, fix string) {
		caveats = append(caveats, workload.Caveat{Field: w.Field("spec.containers"), Message: message, Fix: fix})
	}
	const listItFix = "list it in --instance-types, or under allocatable in a plain pool"
	var parts []string
	wantsGPU := false
	for _, name := range requested(w.Pod) {
		switch {
		case name == gpu.NVIDIAResource:
			wantsGPU = true
		case name == corev1.ResourceEphemeralStorage && m.unknownDiskFix != "":
			note("ephemeral-storage is not checked on a pool that does not give the size of its disk", m.unknownDiskFix)
		case m.listed.Has(name), name == corev1.ResourceEphemeralStorage:
		case m.served.Has(name), strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix): // the engine lists it
		case gpu.IsHAMiResource(name):
			m.assumed.Insert(name)
			parts = append(parts, string(name))
		case gpu.VendorOf(name) == gpu.NVIDIA && len(m.nodes) == 0:
			m.assumed.Insert(name)
			note(fmt.Sprintf("only a device plugin knows of %s, so each pool with GPUs is taken to have enough", name), listItFix)
		case len(m.nodes) == 0:
			note(fmt.Sprintf("no pool lists %s, so none is taken to have it, though a node may advertise it", name), listItFix)
		}
	}
	if len(parts) > 0 {
		note(fmt.Sprintf("HAMi's scheduler hands out %s, which is not checked: each GPU is taken to hold %d such pods, whatever else uses it", strings.Join(parts, " and "), gpu.SharesPerGPU), "")
	} else if wantsGPU && m.hasHAMi {
		note("HAMi's scheduler is not simulated: a pod that asks for no part of a GPU is taken to need all of it", "")
	}
	if len(caveats) == 0 {
		return w
	}
	adjusted := *w
	adjusted.Caveats = slices.Concat(w.Caveats, caveats)
	// A Node's own count of GPUs is in shares already.
	if len(parts) > 0 && len(m.nodes) == 0 {
		adjusted.Pod = inShares(w.Pod)
	}
	return &adjusted
}

// asksForUnlisted reports whether a pod asks for what no pool tells of, so that it may fit or not.
func (m *Model) asksForUnlisted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(requested(pod), func(name corev1.ResourceName) bool { return !m.listed.Has(name) })
}

func inShares(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	for resources := range containerResources(pod) {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(resources.Limits)), gpu.IsHAMiResource) {
			continue
		}
		count, given := resources.Limits[gpu.NVIDIAResource]
		if !given {
			count = *resource.NewQuantity(1, resource.DecimalSI)
		}
		resources.Limits[gpu.Share] = count
		delete(resources.Limits, gpu.NVIDIAResource)
		delete(resources.Requests, gpu.NVIDIAResource)
	}
	return pod
}

func containerResources(pod *corev1.Pod) iter.Seq[*corev1.ResourceRequirements] {
	return func(yield func(*corev1.ResourceRequirements) bool) {
		for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for i := range containers {
				if !yield(&containers[i].Resources) {
					return
				}
			}
		}
	}
}

// requested returns, sorted, what a pod asks for besides CPU and memory.
func requested(pod *corev1.Pod) []corev1.ResourceName {
	var names []corev1.ResourceName
	for resources := range containerResources(pod) {
		for _, list := range []corev1.ResourceList{resources.Limits, resources.Requests} {
			for name, amount := range list {
				if name != corev1.ResourceCPU && name != corev1.ResourceMemory && !amount.IsZero() {
					names = append(names, name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
