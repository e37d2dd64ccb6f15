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

// Feature is a kind of rule. A world draws on a few words, so that its rules collide, and on a few features
// at a time, so that one rule decides a verdict instead of five at once.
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
	// WithVolumeTopology adds claims that are bound to volumes in certain places.
	WithVolumeTopology
	// WithTypes gives pools instance types, prices and limits.
	WithTypes
	// WithUnboundClaims is never added by chance, since no test provisions such a claim.
	WithUnboundClaims
	featureCount = iota - 1
)

const (
	zoneKey = corev1.LabelTopologyZone
	rackKey = "example.com/rack"
	sizeKey = "example.com/size"

	// GPU is the extended resource of the worlds.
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

// dice makes even draws, where rapid's own favour the ends of a range. Every draw
// shrinks towards the first choice, and a chance towards "no".
type dice struct {
	t        *rapid.T
	features Feature
}

var coin = rapid.Bool()

func (d dice) below(n int) int {
	width, v := bits.Len(uint(n-1)), 0
	if n&(n-1) != 0 {
		width += 2
	}
	for range width {
		v <<= 1
		if coin.Draw(d.t, "") {
			v++
		}
	}
	return v * n >> width
}

func (d dice) between(low, high int) int { return low + d.below(high-low+1) }
func (d dice) oneIn(n int) bool          { return d.below(n) == n-1 }
func (d dice) has(f Feature) bool        { return d.features&f != 0 }

func pick[T any](d dice, from ...T) T { return from[d.below(len(from))] }

func several[T any](d dice, low, high int, draw func() T) []T {
	var out []T
	for range d.between(low, high) {
		out = append(out, draw())
	}
	return out
}

func subset(d dice, from ...string) []string {
	out := several(d, 1, 2, func() string { return pick(d, from...) })
	slices.Sort(out)
	return slices.Compact(out)
}

// Themes are the features that a world is mainly about. Some corners lie where two meet.
var Themes = []Feature{
	WithResources, WithResources | WithPriorities, WithPorts, WithVolumes, WithSelectors, WithTaints | WithSoftTaints,
	WithSpread, WithSpread | WithSelectors, WithSpread | WithTaints, WithSpread | WithTaints | WithSelectors, WithSpread | WithAntiAffinity,
	WithAffinity, WithAffinity | WithNamespaces, WithAntiAffinity | WithNamespaces, WithSoftTaints | WithPreferences,
	WithVolumeTopology, WithVolumeTopology | WithVolumes | WithSpread, WithTypes | WithResources, WithTypes | WithSelectors | WithVolumeTopology,
}

// newDice takes the given features, or else a theme, and some more by chance.
func newDice(t *rapid.T, given Feature) dice {
	d := dice{t: t, features: given}
	if given == 0 {
		d.features = pick(d, Themes...)
	}
	rarity := pick(d, 32, 16, 6, 2)
	for i := range featureCount {
		if d.oneIn(rarity) {
			d.features |= 1 << i
		}
	}
	return d
}

// Clusters draws worlds that cannot grow, with many unrelated pending pods, each
// of which is a case by itself.
func Clusters(given Feature, pending int) *rapid.Generator[*World] {
	return rapid.Custom(func(t *rapid.T) *World {
		d := newDice(t, given)
		w := &World{}
		for i := range d.between(3, 6) {
			p := d.pool(i)
			d.addNodes(&p, pick(d, 1, 1, 1, 2), 3)
			w.Pools = append(w.Pools, p)
		}
		for i := range pending {
			w.Pending = append(w.Pending, d.pod(fmt.Sprintf("pod-%d", i)))
		}
		return w
	})
}

// EmptyPools is like Clusters, for pools that have no nodes yet.
func EmptyPools(given Feature, pending int) *rapid.Generator[*World] {
	return rapid.Custom(func(t *rapid.T) *World {
		d := newDice(t, given)
		w := &World{}
		for i := range d.between(2, 6) {
			w.Pools = append(w.Pools, d.pool(i))
		}
		// Rules between pods would see the daemons of other pools only once those have nodes.
		if !d.has(WithSpread | WithAffinity | WithAntiAffinity) {
			w.Daemons = d.daemons()
		}
		for i := range pending {
			w.Pending = append(w.Pending, d.pod(fmt.Sprintf("pod-%d", i)))
		}
		return w
	})
}

// Batches draws worlds with room to grow, daemons, and runs of equal pods.
// The scale multiplies the length of the runs.
func Batches(given Feature, scale int) *rapid.Generator[*World] {
	return rapid.Custom(func(t *rapid.T) *World {
		d := newDice(t, given)
		w := &World{}
		for i := range d.between(1, 4) {
			p := d.pool(i)
			p.Priority = pick(d, 0, 0, 1, -1)
			p.Spare = pick(d, 0, 0, 0, 0, 1, 2)
			p.Growth = pick(d, 0, 1, 1, 2, 3, Unlimited)
			if p.Growth > 0 {
				p.Growth *= max(1, scale/3)
			}
			if limit, ok := p.Limits[corev1.ResourceCPU]; ok {
				p.Spare = min(p.Spare, int(limit.MilliValue()/max(p.Types[0].Allocatable.Cpu().MilliValue(), 1)))
			}
			d.addNodes(&p, pick(d, 0, 0, 1, 2), 2)
			w.Pools = append(w.Pools, p)
		}
		if d.has(WithDaemons) {
			w.Daemons = d.daemons()
		}
		for i := range d.between(1, 4) {
			template := d.pod("")
			for replica := range pick(d, 1, 1, 2, 3, 4, 6) * d.between(1, scale) {
				pod := template.DeepCopy()
				pod.Name = fmt.Sprintf("w%d-%d", i, replica)
				if d.oneIn(8 * scale) {
					d.vary(pod)
				}
				w.Pending = append(w.Pending, pod)
			}
		}
		return w
	})
}

// Pods draws templates that the API server accepts, for the objects of [Fixtures].
func Pods() *rapid.Generator[*corev1.Pod] {
	return rapid.Custom(func(t *rapid.T) *corev1.Pod { return newDice(t, 0).pod("pod") })
}

// vary changes one thing in a replica, which must then not pass for its siblings.
func (d dice) vary(pod *corev1.Pod) {
	switch d.below(6) {
	case 0:
		pod.Labels = d.podLabels()
	case 1:
		pod.Namespace = pick(d, Namespaces...)
	case 2:
		pod.Spec.Tolerations = several(d, 0, 1, d.toleration)
	case 3:
		pod.Spec.Volumes = d.volumes()
	case 4:
		pod.Spec.PriorityClassName = "high"
	case 5:
		pod.Spec.Containers[0].Ports = d.ports(pod.Spec.HostNetwork, map[int32]bool{})
		pod.Spec.Containers = pod.Spec.Containers[:1]
	}
}

func (d dice) pool(index int) Pool {
	p := Pool{Name: fmt.Sprintf("p%d", index), Labels: map[string]string{}}
	for _, key := range nodeLabelKeys {
		if !d.oneIn(6) {
			p.Labels[key] = pick(d, nodeLabelValues[key]...)
		}
	}
	if d.has(WithTaints) && d.oneIn(2) {
		d.addTaints(&p, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
	}
	if d.has(WithSoftTaints) && d.oneIn(2) {
		d.addTaints(&p, corev1.TaintEffectPreferNoSchedule)
	}
	p.Allocatable = d.size()
	if d.has(WithVolumes) {
		p.AttachLimits = map[string]int{}
		for _, driver := range drivers {
			if !d.oneIn(4) {
				p.AttachLimits[driver] = pick(d, 2, 1, 2, 1, 3, 0)
			}
		}
	}
	if d.has(WithTypes) && !d.oneIn(4) {
		d.addTypes(&p)
	}
	return p
}

// addTypes draws types of which some share their labels, and some their name.
func (d dice) addTypes(p *Pool) {
	for i := range d.between(1, 4) {
		t := scheduling.InstanceType{
			Name: fmt.Sprintf("type-%d", i), Allocatable: d.size(), Price: pick(d, 1, 2, 3, 0.5, 5),
		}
		if d.oneIn(3) {
			key := pick(d, nodeLabelKeys...)
			t.Labels = map[string]string{key: pick(d, nodeLabelValues[key]...)}
		}
		p.Types = append(p.Types, t)
		if zone := t.Labels[zoneKey]; zone != "" && d.oneIn(2) {
			t.Labels, t.Price = map[string]string{zoneKey: map[string]string{"a": "b", "b": "c", "c": "a"}[zone]}, pick(d, 1.0, 4)
			p.Types = append(p.Types, t)
		}
	}
	p.Allocatable = nil
	if d.oneIn(3) {
		p.Limits = corev1.ResourceList{corev1.ResourceCPU: d.quantity("8", "4", "5", "12", "2")}
	}
}

func (d dice) size() corev1.ResourceList {
	size := corev1.ResourceList{
		corev1.ResourceCPU:    d.quantity("4", "2", "3", "1", "1250m"),
		corev1.ResourceMemory: d.quantity("8Gi", "4Gi", "2Gi", "1536Mi"),
		corev1.ResourcePods:   d.quantity("110", "110", "110", "110", "4", "3"),
	}
	if d.has(WithResources) {
		for _, name := range []corev1.ResourceName{GPU, hugePages, corev1.ResourceEphemeralStorage} {
			if !d.oneIn(3) {
				size[name] = d.amount(name)
			}
		}
		if d.oneIn(24) {
			delete(size, pick(d, corev1.ResourcePods, corev1.ResourceMemory, corev1.ResourceCPU))
		}
	}
	return size
}

func (d dice) addTaints(p *Pool, effects ...corev1.TaintEffect) {
	for range pick(d, 1, 1, 2) {
		taint := corev1.Taint{Key: pick(d, taintKeys...), Value: pick(d, taintValues...), Effect: pick(d, effects...)}
		if taint.Key == corev1.TaintNodeNotReady {
			taint.Effect = corev1.TaintEffectNoExecute // which admission tolerates
		}
		if !slices.ContainsFunc(p.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
			p.Taints = append(p.Taints, taint)
		}
	}
}

// addNodes binds pods without asking whether they fit, as spec.nodeName does.
func (d dice) addNodes(p *Pool, count, maxPods int) {
	// An empty node that repels a pod tells the two taint policies of a spread apart.
	empty := len(p.Taints) > 0 && !d.oneIn(3)
	for i := range count {
		n := Node{Name: fmt.Sprintf("%s-%d", p.Name, i), Cordoned: d.has(WithTaints) && d.oneIn(10)}
		for j := range pick(d, 0, 1, 2, 1, maxPods, maxPods) {
			n.Pods = append(n.Pods, d.resident(fmt.Sprintf("%s-resident-%d", n.Name, j)))
		}
		if empty {
			n.Pods = nil
		}
		p.Nodes = append(p.Nodes, n)
	}
}

func (d dice) resident(name string) *corev1.Pod {
	d.features &= WithPorts | WithVolumes | WithAntiAffinity | WithAffinity | WithNamespaces | WithResources
	if !d.oneIn(4) {
		d.features &^= WithResources | WithAffinity
	}
	if !d.oneIn(2) {
		d.features &^= WithAntiAffinity
	}
	pod := d.pod(name)
	switch d.below(16) {
	case 13:
		pod.Status.Phase = pick(d, corev1.PodSucceeded, corev1.PodFailed)
	case 14:
		pod.DeletionTimestamp = new(metav1.Unix(1, 0))
	case 15:
		// The kubelet has not yet carried out a resize.
		held := corev1.ResourceList{corev1.ResourceCPU: d.quantity("1", "2", "10m")}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: pod.Spec.Containers[0].Name, AllocatedResources: held, Resources: &corev1.ResourceRequirements{Requests: held},
		}}
	}
	return pod
}

func (d dice) daemons() []*corev1.Pod {
	d.features &= WithTaints | WithSelectors | WithPorts | WithNamespaces | WithResources
	if !d.oneIn(4) {
		d.features &^= WithResources
	}
	var out []*corev1.Pod
	for i := range d.between(1, 2) {
		out = append(out, d.pod(fmt.Sprintf("daemon-%d", i)))
	}
	return out
}

func (d dice) quantity(from ...string) resource.Quantity { return resource.MustParse(pick(d, from...)) }

func (d dice) amount(name corev1.ResourceName) resource.Quantity {
	switch name {
	case corev1.ResourceCPU:
		return d.quantity("250m", "500m", "1", "0", "750m", "1001m", "0.4996", "0.0004", "2")
	case corev1.ResourceMemory:
		return d.quantity("512Mi", "1Gi", "2Gi", "0", "1073741825", "1G", "100m")
	case hugePages:
		return d.quantity("2Mi", "4Mi")
	case corev1.ResourceEphemeralStorage:
		return d.quantity("1Gi", "2Gi", "0")
	}
	return d.quantity("1", "2", "0")
}
