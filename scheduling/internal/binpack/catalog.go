package binpack

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// A catalog has the instance types that are worth adding for a batch. Of the 700
// that a cloud sells, about 90 are left.
type catalog struct {
	// growable is in the order of the templates: by pool priority first.
	growable []*filter.Template
	// position has, by simulated template, its place in growable or -1.
	position []int32
	// interchangeable has, by simulated template, the growable ones that no rule of the batch can tell from it, the
	// cheapest first. They have the same pool priority and the same daemons.
	interchangeable [][]*filter.Template
	// dimensions are those of Resources.Other that the batch asks for.
	dimensions []int
}

func (s *solver) buildCatalog(tiers []*tier) error {
	all := s.start.Simulated
	s.position, s.interchangeable = make([]int32, len(all)), make([][]*filter.Template, len(all))
	s.addDimensions()
	var addable []*filter.Template
	hasChoice := false
	for _, t := range all {
		s.position[t.Index] = -1
		if s.start.CanAdd(t) {
			hasChoice = hasChoice || len(addable) > 0 && addable[len(addable)-1].Priority() == t.Priority()
			addable = append(addable, t)
		}
	}
	s.growable = addable
	if hasChoice {
		signatures, err := s.signatures(tiers)
		if err != nil {
			return err
		}
		s.dropDominated(signatures)
	}
	for i, t := range s.growable {
		s.position[t.Index] = int32(i)
	}
	return nil
}

func (s *solver) addDimensions() {
	for i := range s.classes {
		pod := s.classes[i].Pod
		for _, request := range pod.Other {
			s.dimensions = append(s.dimensions, request.Index)
		}
		for _, volume := range pod.Shared {
			s.dimensions = append(s.dimensions, volume.Index)
		}
	}
	slices.Sort(s.dimensions)
	s.dimensions = slices.Compact(s.dimensions)
}

// signatures returns, by simulated template, a hash of all that a rule of the batch can see of it.
func (s *solver) signatures(tiers []*tier) ([]uint64, error) {
	topology, err := filter.NewTopology(s.ctx, s.start, s.podsOfClasses(), true)
	if err != nil {
		return nil, err
	}
	labels, sets := topology.Distinctions()
	for _, t := range tiers {
		sets = append(sets, t.Templates)
	}

	signatures := make([]uint64, len(s.start.Simulated))
	daemons := map[*filter.BoundPod]int{}
	for i, t := range s.start.Simulated {
		hash := mix(mix(0, t.Priority()), len(t.BoundPods))
		for _, pod := range t.BoundPods {
			if daemons[pod] == 0 {
				daemons[pod] = len(daemons) + 1
			}
			hash = mix(hash, daemons[pod])
		}
		for _, label := range labels {
			hash = mix(hash, int(label.Domains[i]))
		}
		signatures[i] = hash
	}
	for n, set := range slices.CompactFunc(sets, slices.Equal[bitset.Set]) {
		for i := range set.Between(0, len(signatures)) {
			signatures[i] = mix(signatures[i], n)
		}
	}
	return signatures, nil
}

// mix is a step of SplitMix64.
func mix(hash uint64, n int) uint64 {
	hash += 0x9e3779b97f4a7c15 * (uint64(n)*2 + 1)
	hash = (hash ^ hash>>30) * 0xbf58476d1ce4e5b9
	hash = (hash ^ hash>>27) * 0x94d049bb133111eb
	return hash ^ hash>>31
}

// dropDominated drops each growable type that an interchangeable one, no smaller and no more expensive, can replace.
func (s *solver) dropDominated(signatures []uint64) {
	byCost := slices.Clone(s.growable)
	slices.SortStableFunc(byCost, func(a, b *filter.Template) int { return cmp.Compare(a.InstanceType.Cost, b.InstanceType.Cost) })
	kept := map[uint64][]*filter.Template{}
	s.growable = s.growable[:0]
	for _, t := range byCost {
		others := kept[signatures[t.Index]]
		if !s.isDominated(t, others) {
			kept[signatures[t.Index]], s.growable = append(others, t), append(s.growable, t)
		}
	}
	slices.SortFunc(s.growable, func(a, b *filter.Template) int { return a.Index - b.Index })
	for i, signature := range signatures {
		s.interchangeable[i] = kept[signature]
	}
}

func (s *solver) isDominated(t *filter.Template, cheaper []*filter.Template) bool {
	for _, other := range slices.Backward(cheaper) {
		if s.covers(&other.Resources, &t.Resources) && (!other.Pool.IsLimited() || other.Pool == t.Pool && atMost(other.Usage, t.Usage)) {
			return true
		}
	}
	return false
}

// covers reports whether a is at least b in all that the batch asks for.
func (s *solver) covers(a, b *filter.Resources) bool {
	if max(a.CPU, 0) < b.CPU || max(a.Memory, 0) < b.Memory || a.Pods < b.Pods {
		return false
	}
	for _, i := range s.dimensions {
		if max(a.Other[i], 0) < b.Other[i] {
			return false
		}
	}
	return true
}

func atMost(a, b []int64) bool {
	for i := range a {
		if a[i] > b[i] {
			return false
		}
	}
	return true
}

// rightsize gives each new node the cheapest interchangeable instance type that holds its pods. In a
// run with losses, a change that frees capacity could make a place for a pod that was refused, so
// retryOnCheaperTypes makes those.
func (r *run) rightsize() { r.retype(r.hasLosses()) }

// retype reports whether a node changed. With keepCapacity, it frees no capacity on a node or under a pool's limit.
func (r *run) retype(keepCapacity bool) (changed bool) {
	var used filter.Resources
	for _, n := range r.Nodes[len(r.start.Nodes):] {
		current := n.Template
		if r.placed[n.Index] == 0 || keepCapacity && len(current.Pool.Limits) > 0 {
			continue
		}
		used.CopyFrom(&current.Resources)
		used.CPU, used.Memory, used.Pods = used.CPU-n.CPU, used.Memory-n.Memory, used.Pods-n.Pods
		for _, i := range r.dimensions {
			used.Other[i] -= n.Other[i]
		}
		for _, t := range r.interchangeable[current.Index] {
			if t.InstanceType.Cost >= current.InstanceType.Cost {
				break
			}
			if keepCapacity && (t.Pool != current.Pool || !r.covers(&current.Resources, &t.Resources)) {
				continue
			}
			if r.covers(&t.Resources, &used) && r.CanRetype(n, t) {
				r.Retype(n, t)
				changed = true
				break
			}
		}
	}
	return changed
}
