package scheduling

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A dimensionKey names something that a node has a number of, other than CPU,
// memory and pod slots: a resource, or the attachments of a driver.
type dimensionKey struct {
	resource corev1.ResourceName
	driver   string
}

// A room is a node's size, or what is left of it, in kube-scheduler's units.
// It is negative where a node is overcommitted.
type room struct {
	cpu, memory, pods int64
	// other is indexed by dimension. Dimension 0 is every resource that no node has.
	other []int64
}

func (s *Scheduler) addDimensions(cluster *Cluster) {
	s.dimensions = map[dimensionKey]int{}
	add := func(list corev1.ResourceList, limits map[string]int) {
		for name := range list {
			if name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourcePods {
				s.dimensions[dimensionKey{resource: name}] = 0
			}
		}
		for driver := range limits {
			s.dimensions[dimensionKey{driver: driver}] = 0
		}
	}
	for i := range cluster.Pools {
		add(cluster.Pools[i].Allocatable, cluster.Pools[i].AttachLimits)
	}
	for _, node := range cluster.Nodes {
		add(node.Object.Status.Allocatable, node.AttachLimits)
	}
	for i, key := range slices.SortedFunc(maps.Keys(s.dimensions), func(a, b dimensionKey) int {
		return cmp.Or(cmp.Compare(a.driver, b.driver), cmp.Compare(a.resource, b.resource))
	}) {
		s.dimensions[key] = i + 1
		s.extended = append(s.extended, isExtended(key.resource))
	}
}

func (s *Scheduler) newRoom(allocatable corev1.ResourceList, attachLimits map[string]int) room {
	size := func(name corev1.ResourceName) int64 {
		q := allocatable[name]
		return wholeUnits(name, min(milli(&q), tooLarge-1000))
	}
	r := room{size(corev1.ResourceCPU), size(corev1.ResourceMemory), size(corev1.ResourcePods), make([]int64, len(s.dimensions)+1)}
	for key, i := range s.dimensions {
		if key.resource != "" {
			r.other[i] = size(key.resource)
		} else if limit, ok := attachLimits[key.driver]; ok {
			r.other[i] = int64(limit)
		} else {
			r.other[i] = unlimited
		}
	}
	return r
}

func (r *room) clone() room {
	return room{r.cpu, r.memory, r.pods, slices.Clone(r.other)}
}

func (r *room) copyFrom(other *room) {
	*r = room{other.cpu, other.memory, other.pods, append(r.other[:0], other.other...)}
}

func (r *room) equal(other *room) bool {
	return r.cpu == other.cpu && r.memory == other.memory && r.pods == other.pods && slices.Equal(r.other, other.other)
}

// holdsSize is true of a zero request even where the node is overcommitted.
func (r *room) holdsSize(cpu, memory int64) bool {
	return cpu <= max(r.cpu, 0) && memory <= max(r.memory, 0)
}

func (r *room) holdsOther(needs []need) bool {
	for i := range needs {
		if needs[i].value > r.other[needs[i].dimension] {
			return false
		}
	}
	return true
}

// capacity returns how many such pods the room holds, ports and shared volumes apart.
func (r *room) capacity(d *demand) int {
	n := min(r.pods, unlimited)
	if d.cpu > 0 {
		n = min(n, r.cpu/d.cpu)
	}
	if d.memory > 0 {
		n = min(n, r.memory/d.memory)
	}
	for i := range d.other {
		n = min(n, r.other[d.other[i].dimension]/d.other[i].value)
	}
	return int(max(n, 0))
}

// subtract takes n pods, which must fit unless n is 1.
func (r *room) subtract(d *demand, n int) {
	r.cpu = max(r.cpu-d.cpu*int64(n), -tooLarge)
	r.memory = max(r.memory-d.memory*int64(n), -tooLarge)
	r.pods -= int64(n)
	for i := range d.other {
		left := &r.other[d.other[i].dimension]
		*left = max(*left-d.other[i].value*int64(n), -tooLarge)
	}
}

// worth puts CPU and memory on one scale, at the ratio that clouds charge: a core for 8 GiB.
func worth(cpu, memory int64) float64 {
	return float64(cpu)/1000 + float64(memory)/(8<<30)
}

// A vacancy is what a node can still offer.
type vacancy struct {
	room
	ports   []hostPort
	volumes []string
}

func (v *vacancy) holds(d *demand) bool {
	return v.pods > 0 && v.holdsSize(d.cpu, d.memory) && v.holdsOther(d.other) &&
		(d.ports == nil || v.portInUse(d) < 0) && (d.shared == nil || v.overAttached(d) < 0)
}

// portInUse returns the index of a port of d that is taken, or -1.
func (v *vacancy) portInUse(d *demand) int {
	return slices.IndexFunc(d.ports, func(p hostPort) bool { return slices.ContainsFunc(v.ports, p.conflicts) })
}

// overAttached returns the index of a shared volume of d whose driver would go over its limit, or -1.
func (v *vacancy) overAttached(d *demand) int {
	return slices.IndexFunc(d.shared, func(a attachment) bool {
		return v.newAttachments(d, a.dimension) > max(v.other[a.dimension], 0)
	})
}

func (v *vacancy) newAttachments(d *demand, dimension int) (n int64) {
	for _, a := range d.shared {
		if a.dimension == dimension && !slices.Contains(v.volumes, a.volume) {
			n++
		}
	}
	for _, own := range d.other {
		if own.dimension == dimension {
			n += own.value
		}
	}
	return n
}

func (v *vacancy) take(d *demand, n int) {
	v.subtract(d, n)
	if d.ports != nil {
		v.ports = append(v.ports, d.ports...)
	}
	for _, a := range d.shared {
		if !slices.Contains(v.volumes, a.volume) {
			v.volumes = append(v.volumes, a.volume)
			v.other[a.dimension]--
		}
	}
}

// efficiency scores a new node of a pool that has the given room left: the
// share of its worth that pods use. Each kind of device that stays idle counts
// against it, so that a GPU node is not added for pods that need none.
func (s *Scheduler) efficiency(pool *site, left *room) float64 {
	const slot = 1e-6 // makes the smallest node the best for pods that request nothing
	used := worth(pool.cpu-left.cpu, pool.memory-left.memory) + float64(slot*float64(pool.pods-left.pods))
	idle := 1.0
	for i, extended := range s.extended {
		if extended && left.other[i+1] > 0 && left.other[i+1] == pool.other[i+1] {
			idle *= 4
		}
	}
	return used / (worth(pool.allocatable.cpu, pool.allocatable.memory) + slot) / idle
}
