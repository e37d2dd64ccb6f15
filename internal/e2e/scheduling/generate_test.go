package scheduling

import (
	"fmt"
	"math/bits"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
)

// A world draws on a few words, so that its rules collide, and on a few features
// at a time, so that one rule decides a verdict instead of five at once.
type feature uint

const (
	withTaints feature = 1 << iota
	withSoftTaints
	withSelectors
	withResources
	withPorts
	withVolumes
	withSpread
	withAffinity
	withAntiAffinity
	withNamespaces
	withPreferences
	withPriorities
	withDaemons
	featureCount = iota
)

const (
	zoneKey = corev1.LabelTopologyZone
	rackKey = "example.com/rack"
	sizeKey = "example.com/size"

	gpu       corev1.ResourceName = "example.com/gpu"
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
	features feature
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
func (d dice) has(f feature) bool        { return d.features&f != 0 }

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

// themes are the features that a world is mainly about. Some corners lie where two meet.
var themes = []feature{
	withResources, withResources | withPriorities, withPorts, withVolumes, withSelectors, withTaints | withSoftTaints,
	withSpread, withSpread | withSelectors, withSpread | withTaints, withSpread | withTaints | withSelectors, withSpread | withAntiAffinity,
	withAffinity, withAffinity | withNamespaces, withAntiAffinity | withNamespaces, withSoftTaints | withPreferences,
}

// newDice takes the given features, or else a theme, and some more by chance.
func newDice(t *rapid.T, given feature) dice {
	d := dice{t: t, features: given}
	if given == 0 {
		d.features = pick(d, themes...)
	}
	rarity := pick(d, 32, 16, 6, 2)
	for i := range featureCount {
		if d.oneIn(rarity) {
			d.features |= 1 << i
		}
	}
	return d
}

// clusters draws worlds that cannot grow, with many unrelated pending pods, each
// of which is a case by itself.
func clusters(given feature, pending int) *rapid.Generator[*world] {
	return rapid.Custom(func(t *rapid.T) *world {
		d := newDice(t, given)
		w := &world{}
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

// emptyPools is like clusters, for pools that have no nodes yet.
func emptyPools(given feature, pending int) *rapid.Generator[*world] {
	return rapid.Custom(func(t *rapid.T) *world {
		d := newDice(t, given)
		w := &world{}
		for i := range d.between(2, 6) {
			w.Pools = append(w.Pools, d.pool(i))
		}
		// Rules between pods would see the daemons of other pools only once those have nodes.
		if !d.has(withSpread | withAffinity | withAntiAffinity) {
			w.Daemons = d.daemons()
		}
		for i := range pending {
			w.Pending = append(w.Pending, d.pod(fmt.Sprintf("pod-%d", i)))
		}
		return w
	})
}

// batches draws worlds with room to grow, daemons, and runs of equal pods.
// The scale multiplies the length of the runs.
func batches(given feature, scale int) *rapid.Generator[*world] {
	return rapid.Custom(func(t *rapid.T) *world {
		d := newDice(t, given)
		w := &world{}
		for i := range d.between(1, 4) {
			p := d.pool(i)
			p.Priority = pick(d, 0, 0, 1, -1)
			p.Spare = pick(d, 0, 0, 0, 0, 1, 2)
			p.Growth = pick(d, 0, 1, 1, 2, 3, unlimited)
			if p.Growth > 0 {
				p.Growth *= max(1, scale/3)
			}
			d.addNodes(&p, pick(d, 0, 0, 1, 2), 2)
			w.Pools = append(w.Pools, p)
		}
		if d.has(withDaemons) {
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

// vary changes one thing in a replica, which must then not pass for its siblings.
func (d dice) vary(pod *corev1.Pod) {
	switch d.below(6) {
	case 0:
		pod.Labels = d.podLabels()
	case 1:
		pod.Namespace = pick(d, namespaces...)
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

func (d dice) pool(index int) pool {
	p := pool{Name: fmt.Sprintf("p%d", index), Labels: map[string]string{}}
	for _, key := range nodeLabelKeys {
		if !d.oneIn(6) {
			p.Labels[key] = pick(d, nodeLabelValues[key]...)
		}
	}
	if d.has(withTaints) && d.oneIn(2) {
		d.addTaints(&p, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
	}
	if d.has(withSoftTaints) && d.oneIn(2) {
		d.addTaints(&p, corev1.TaintEffectPreferNoSchedule)
	}
	p.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU:    d.quantity("4", "2", "3", "1", "1250m"),
		corev1.ResourceMemory: d.quantity("8Gi", "4Gi", "2Gi", "1536Mi"),
		corev1.ResourcePods:   d.quantity("110", "110", "110", "110", "4", "3"),
	}
	if d.has(withResources) {
		for _, name := range []corev1.ResourceName{gpu, hugePages, corev1.ResourceEphemeralStorage} {
			if !d.oneIn(3) {
				p.Allocatable[name] = d.amount(name)
			}
		}
		if d.oneIn(24) {
			delete(p.Allocatable, pick(d, corev1.ResourcePods, corev1.ResourceMemory, corev1.ResourceCPU))
		}
	}
	if d.has(withVolumes) {
		p.AttachLimits = map[string]int32{}
		for _, driver := range drivers {
			if !d.oneIn(4) {
				p.AttachLimits[driver] = pick[int32](d, 2, 1, 2, 1, 3, 0)
			}
		}
	}
	return p
}

func (d dice) addTaints(p *pool, effects ...corev1.TaintEffect) {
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
func (d dice) addNodes(p *pool, count, maxPods int) {
	// An empty node that repels a pod tells the two taint policies of a spread apart.
	empty := len(p.Taints) > 0 && !d.oneIn(3)
	for i := range count {
		n := existingNode{Name: fmt.Sprintf("%s-%d", p.Name, i), Cordoned: d.has(withTaints) && d.oneIn(10)}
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
	d.features &= withPorts | withVolumes | withAntiAffinity | withAffinity | withNamespaces | withResources
	if !d.oneIn(4) {
		d.features &^= withResources | withAffinity
	}
	if !d.oneIn(2) {
		d.features &^= withAntiAffinity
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
	d.features &= withTaints | withSelectors | withPorts | withNamespaces | withResources
	if !d.oneIn(4) {
		d.features &^= withResources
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
