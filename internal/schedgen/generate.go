package schedgen

import (
	"fmt"
	"math/bits"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/scheduling"
)

// Feature is a kind of scheduling rule. A scenario uses few label keys and values, so that its rules interact.
// It uses few features at a time, so that a single rule often decides the outcome.
type Feature uint

// The features.
const (
	WithTaints Feature = 1 << iota
	WithSoftTaints
	WithSelectors
	WithResources
	WithPorts
	WithVolumes
	WithSpread
	WithAffinity
	WithAntiAffinity
	WithNamespaces
	WithPreferences
	WithPriorities
	WithDaemons
	// WithVolumeTopology adds claims that are bound to volumes with a node affinity or a zone label.
	WithVolumeTopology
	// WithTypes gives pools instance types, prices and limits.
	WithTypes
	// WithUnboundClaims is never enabled at random, since no test provisions such a claim.
	WithUnboundClaims
	featureCount = iota - 1
)

const (
	zoneKey = corev1.LabelTopologyZone
	rackKey = "example.com/rack"
	sizeKey = "example.com/size"

	// GPU is the extended resource of the scenarios.
	GPU       corev1.ResourceName = "example.com/gpu"
	hugePages corev1.ResourceName = "hugepages-2Mi"
)

var (
	nodeLabelKeys   = []string{zoneKey, rackKey, sizeKey}
	nodeLabelValues = map[string][]string{
		zoneKey:              {"a", "b", "c"},
		rackKey:              {"r1", "r2", ""},
		sizeKey:              {"5", "007", "10", "6.5", "big"},
		corev1.LabelHostname: {"p0-0", "p1-0", "p1-1", "p2-0"},
	}
	taintKeys   = []string{"dedicated", "dedicated", "spot", "spot", corev1.TaintNodeNotReady}
	taintValues = []string{"", "a", "b"}
)

// generator draws values uniformly, where rapid's own generators favour the ends of a range. Every draw shrinks
// towards the first choice, and oneIn towards false.
type generator struct {
	t        *rapid.T
	features Feature
}

var randomBit = rapid.Bool()

func (g generator) below(n int) int {
	width, v := bits.Len(uint(n-1)), 0
	if n&(n-1) != 0 {
		width += 2
	}
	for range width {
		v <<= 1
		if randomBit.Draw(g.t, "") {
			v++
		}
	}
	return v * n >> width
}

func (g generator) between(low, high int) int { return low + g.below(high-low+1) }
func (g generator) oneIn(n int) bool          { return g.below(n) == n-1 }
func (g generator) has(f Feature) bool        { return g.features&f != 0 }

func pick[T any](g generator, from ...T) T { return from[g.below(len(from))] }

func several[T any](g generator, low, high int, draw func() T) []T {
	var out []T
	for range g.between(low, high) {
		out = append(out, draw())
	}
	return out
}

func subset(g generator, from ...string) []string {
	out := several(g, 1, 2, func() string { return pick(g, from...) })
	slices.Sort(out)
	return slices.Compact(out)
}

// FeatureSets are the combinations that a scenario starts from. Some edge cases need two features together.
var FeatureSets = []Feature{
	WithResources, WithResources | WithPriorities, WithPorts, WithVolumes, WithSelectors, WithTaints | WithSoftTaints,
	WithSpread, WithSpread | WithSelectors, WithSpread | WithTaints, WithSpread | WithTaints | WithSelectors, WithSpread | WithAntiAffinity,
	WithAffinity, WithAffinity | WithNamespaces, WithAntiAffinity | WithNamespaces, WithSoftTaints | WithPreferences,
	WithVolumeTopology, WithVolumeTopology | WithVolumes | WithSpread, WithTypes | WithResources, WithTypes | WithSelectors | WithVolumeTopology,
}

// newGenerator enables the given features, or else one of the FeatureSets, and a few more at random.
func newGenerator(t *rapid.T, given Feature) generator {
	g := generator{t: t, features: given}
	if given == 0 {
		g.features = pick(g, FeatureSets...)
	}
	rarity := pick(g, 32, 16, 6, 2)
	for i := range featureCount {
		if g.oneIn(rarity) {
			g.features |= 1 << i
		}
	}
	return g
}

// Clusters draws scenarios whose pools cannot grow. The pending pods are unrelated: each is a test case by itself.
func Clusters(given Feature, pending int) *rapid.Generator[*Scenario] {
	return rapid.Custom(func(t *rapid.T) *Scenario {
		g := newGenerator(t, given)
		s := &Scenario{}
		for i := range g.between(3, 6) {
			p := g.pool(i)
			g.addNodes(&p, pick(g, 1, 1, 1, 2), 3)
			s.Pools = append(s.Pools, p)
		}
		for i := range pending {
			s.Pending = append(s.Pending, g.pod(fmt.Sprintf("pod-%d", i)))
		}
		return s
	})
}

// EmptyPools is like Clusters, for pools that have no nodes yet.
func EmptyPools(given Feature, pending int) *rapid.Generator[*Scenario] {
	return rapid.Custom(func(t *rapid.T) *Scenario {
		g := newGenerator(t, given)
		s := &Scenario{}
		for i := range g.between(2, 6) {
			s.Pools = append(s.Pools, g.pool(i))
		}
		// Spread and pod affinity count another pool's DaemonSet pods only once that pool has a node.
		if !g.has(WithSpread | WithAffinity | WithAntiAffinity) {
			s.Daemons = g.daemons()
		}
		for i := range pending {
			s.Pending = append(s.Pending, g.pod(fmt.Sprintf("pod-%d", i)))
		}
		return s
	})
}

// Batches draws scenarios with pools that can grow, DaemonSets, and workloads of equal pods.
// The scale multiplies the replicas of the workloads.
func Batches(given Feature, scale int) *rapid.Generator[*Scenario] {
	return rapid.Custom(func(t *rapid.T) *Scenario {
		g := newGenerator(t, given)
		s := &Scenario{}
		for i := range g.between(1, 4) {
			p := g.pool(i)
			p.Priority = pick(g, 0, 0, 1, -1)
			p.Spare = pick(g, 0, 0, 0, 0, 1, 2)
			p.Growth = pick(g, 0, 1, 1, 2, 3, Unlimited)
			if p.Growth > 0 {
				p.Growth *= max(1, scale/3)
			}
			if limit, ok := p.Limits[corev1.ResourceCPU]; ok {
				p.Spare = min(p.Spare, int(limit.MilliValue()/max(p.Types[0].Allocatable.Cpu().MilliValue(), 1)))
			}
			g.addNodes(&p, pick(g, 0, 0, 1, 2), 2)
			s.Pools = append(s.Pools, p)
		}
		if g.has(WithDaemons) {
			s.Daemons = g.daemons()
		}
		for i := range g.between(1, 4) {
			template := g.pod("")
			for replica := range pick(g, 1, 1, 2, 3, 4, 6) * g.between(1, scale) {
				pod := template.DeepCopy()
				pod.Name = fmt.Sprintf("w%d-%d", i, replica)
				if g.oneIn(8 * scale) {
					g.vary(pod)
				}
				s.Pending = append(s.Pending, pod)
			}
		}
		return s
	})
}

// Pods draws templates that the API server accepts, for the objects of [Fixtures].
func Pods() *rapid.Generator[*corev1.Pod] {
	return rapid.Custom(func(t *rapid.T) *corev1.Pod { return newGenerator(t, 0).pod("pod") })
}

// vary changes one field of a replica, which the engine must then not treat as equal to the others.
func (g generator) vary(pod *corev1.Pod) {
	switch g.below(6) {
	case 0:
		pod.Labels = g.podLabels()
	case 1:
		pod.Namespace = pick(g, Namespaces...)
	case 2:
		pod.Spec.Tolerations = several(g, 0, 1, g.toleration)
	case 3:
		pod.Spec.Volumes = g.volumes()
	case 4:
		pod.Spec.PriorityClassName = "high"
	case 5:
		pod.Spec.Containers[0].Ports = g.ports(pod.Spec.HostNetwork, map[int32]bool{})
		pod.Spec.Containers = pod.Spec.Containers[:1]
	}
}

func (g generator) pool(index int) Pool {
	p := Pool{Name: fmt.Sprintf("p%d", index), Labels: map[string]string{}}
	for _, key := range nodeLabelKeys {
		if !g.oneIn(6) {
			p.Labels[key] = pick(g, nodeLabelValues[key]...)
		}
	}
	if g.has(WithTaints) && g.oneIn(2) {
		g.addTaints(&p, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
	}
	if g.has(WithSoftTaints) && g.oneIn(2) {
		g.addTaints(&p, corev1.TaintEffectPreferNoSchedule)
	}
	p.Allocatable = g.size()
	if g.has(WithVolumes) {
		p.AttachLimits = map[string]int{}
		for _, driver := range drivers {
			if !g.oneIn(4) {
				p.AttachLimits[driver] = pick(g, 2, 1, 2, 1, 3, 0)
			}
		}
	}
	if g.has(WithTypes) && !g.oneIn(4) {
		g.addTypes(&p)
	}
	return p
}

// addTypes draws types of which some share their labels, and some their name.
func (g generator) addTypes(p *Pool) {
	for i := range g.between(1, 4) {
		t := scheduling.InstanceType{
			Name: fmt.Sprintf("type-%d", i), Allocatable: g.size(), Price: pick(g, 1, 2, 3, 0.5, 5),
		}
		if g.oneIn(3) {
			key := pick(g, nodeLabelKeys...)
			t.Labels = map[string]string{key: pick(g, nodeLabelValues[key]...)}
		}
		p.Types = append(p.Types, t)
		if zone := t.Labels[zoneKey]; zone != "" && g.oneIn(2) {
			t.Labels, t.Price = map[string]string{zoneKey: map[string]string{"a": "b", "b": "c", "c": "a"}[zone]}, pick(g, 1.0, 4)
			p.Types = append(p.Types, t)
		}
	}
	p.Allocatable = nil
	if g.oneIn(3) {
		p.Limits = corev1.ResourceList{corev1.ResourceCPU: g.quantity("8", "4", "5", "12", "2")}
	}
}

func (g generator) size() corev1.ResourceList {
	size := corev1.ResourceList{
		corev1.ResourceCPU:    g.quantity("4", "2", "3", "1", "1250m"),
		corev1.ResourceMemory: g.quantity("8Gi", "4Gi", "2Gi", "1536Mi"),
		corev1.ResourcePods:   g.quantity("110", "110", "110", "110", "4", "3"),
	}
	if g.has(WithResources) {
		for _, name := range []corev1.ResourceName{GPU, hugePages, corev1.ResourceEphemeralStorage} {
			if !g.oneIn(3) {
				size[name] = g.amount(name)
			}
		}
		if g.oneIn(24) {
			delete(size, pick(g, corev1.ResourcePods, corev1.ResourceMemory, corev1.ResourceCPU))
		}
	}
	return size
}

func (g generator) addTaints(p *Pool, effects ...corev1.TaintEffect) {
	for range pick(g, 1, 1, 2) {
		taint := corev1.Taint{Key: pick(g, taintKeys...), Value: pick(g, taintValues...), Effect: pick(g, effects...)}
		if taint.Key == corev1.TaintNodeNotReady {
			taint.Effect = corev1.TaintEffectNoExecute // admission adds a toleration for this effect
		}
		if !slices.ContainsFunc(p.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			p.Taints = append(p.Taints, taint)
		}
	}
}

// addNodes binds pods without asking whether they fit, as spec.nodeName does.
func (g generator) addNodes(p *Pool, count, maxPods int) {
	// The two values of nodeTaintsPolicy differ most on an empty node whose taint the pod does not tolerate.
	empty := len(p.Taints) > 0 && !g.oneIn(3)
	for i := range count {
		n := Node{Name: fmt.Sprintf("%s-%d", p.Name, i), Cordoned: g.has(WithTaints) && g.oneIn(10)}
		for j := range pick(g, 0, 1, 2, 1, maxPods, maxPods) {
			n.Pods = append(n.Pods, g.boundPod(fmt.Sprintf("%s-bound-%d", n.Name, j)))
		}
		if empty {
			n.Pods = nil
		}
		p.Nodes = append(p.Nodes, n)
	}
}

func (g generator) boundPod(name string) *corev1.Pod {
	g.features &= WithPorts | WithVolumes | WithAntiAffinity | WithAffinity | WithNamespaces | WithResources
	if !g.oneIn(4) {
		g.features &^= WithResources | WithAffinity
	}
	if !g.oneIn(2) {
		g.features &^= WithAntiAffinity
	}
	pod := g.pod(name)
	switch g.below(16) {
	case 13:
		pod.Status.Phase = pick(g, corev1.PodSucceeded, corev1.PodFailed)
	case 14:
		pod.DeletionTimestamp = new(metav1.Unix(1, 0))
	case 15:
		// The kubelet has not yet carried out a resize.
		held := corev1.ResourceList{corev1.ResourceCPU: g.quantity("1", "2", "10m")}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: pod.Spec.Containers[0].Name, AllocatedResources: held, Resources: &corev1.ResourceRequirements{Requests: held},
		}}
	}
	return pod
}

func (g generator) daemons() []*corev1.Pod {
	g.features &= WithTaints | WithSelectors | WithPorts | WithNamespaces | WithResources
	if !g.oneIn(4) {
		g.features &^= WithResources
	}
	var out []*corev1.Pod
	for i := range g.between(1, 2) {
		out = append(out, g.pod(fmt.Sprintf("daemon-%d", i)))
	}
	return out
}

func (g generator) quantity(from ...string) resource.Quantity {
	return resource.MustParse(pick(g, from...))
}

func (g generator) amount(name corev1.ResourceName) resource.Quantity {
	switch name {
	case corev1.ResourceCPU:
		return g.quantity("250m", "500m", "1", "0", "750m", "1001m", "0.4996", "0.0004", "2")
	case corev1.ResourceMemory:
		return g.quantity("512Mi", "1Gi", "2Gi", "0", "1073741825", "1G", "100m")
	case hugePages:
		return g.quantity("2Mi", "4Mi")
	case corev1.ResourceEphemeralStorage:
		return g.quantity("1Gi", "2Gi", "0")
	}
	return g.quantity("1", "2", "0")
}
