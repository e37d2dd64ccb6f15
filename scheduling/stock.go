package scheduling

import (
	"cmp"
	"slices"
	"sort"
)

// shapes is the number of ranges that the ratio of CPU to memory is divided into.
const shapes = 8

// A stock holds the pods of a wave, on shelves by shape and from large to
// small. Choosing a pod for a node then means looking at one pod of each
// shelf, however many different pods there are.
type stock struct {
	shelves []*shelf
	// sites are those that any of the pods may use.
	sites bitset
	left  int
	// perCPU and perMemory turn requests into shares of a typical node.
	perCPU, perMemory float64

	open []*shelf
}

// A shelf holds groups of similar shape, with the same sites and the same needs beyond CPU and memory.
type shelf struct {
	tier  *tier
	other []need
	items []item
	// leastCPU and leastMemory are the lowest parts of an item's size that the two make up.
	leastCPU, leastMemory float64
	// next is the first item that may fit the node being filled.
	next int
}

type item struct {
	cpu, memory int64
	size        float64
	group       *group
	// left is the group's, and taken is how many of those the node being filled has.
	left, taken int
	// skip leads past items that are used up.
	skip int
}

// A pick is a number of equal pods for one node.
type pick struct {
	item  *item
	count int
}

func newStock(groups []*group, typical *room, sites bitset) *stock {
	s := &stock{sites: sites, perCPU: share(1, typical.cpu), perMemory: share(1, typical.memory)}
	type shelfKey struct {
		tier  *tier
		other string
		shape int
	}
	byKey := map[shelfKey]*shelf{}
	var other keyBuffer
	for _, g := range groups {
		cpu, memory := float64(float64(g.cpu)*s.perCPU), float64(float64(g.memory)*s.perMemory)
		part := 0.0
		if cpu > 0 {
			part = cpu / (cpu + memory)
		}
		other = other[:0]
		for _, n := range g.other {
			other = other.number(n.dimension).number(int(n.value))
		}
		key := shelfKey{g.nodeRules.tiers[g.tier], string(other), min(int(part*shapes), shapes-1)}
		to := byKey[key]
		if to == nil {
			to = &shelf{tier: key.tier, other: g.other, leastCPU: 1, leastMemory: 1}
			byKey[key], s.shelves = to, append(s.shelves, to)
			s.sites.or(key.tier.sites)
		}
		to.leastCPU, to.leastMemory = min(to.leastCPU, part), min(to.leastMemory, 1-part)
		to.items = append(to.items, item{cpu: g.cpu, memory: g.memory, size: cpu + memory, group: g, left: g.left})
		s.left += g.left
	}
	for _, sh := range s.shelves {
		slices.SortFunc(sh.items, func(a, b item) int {
			if a.size != b.size {
				return cmp.Compare(b.size, a.size)
			}
			return int(a.group.index - b.group.index)
		})
	}
	return s
}

// fill chooses pods for a node until no more fit, and takes them out of the
// room but not out of the stock. Each is the one whose requests have the
// greatest dot product with the room that is left: a large pod, and one that
// is heavy where the node has most, so that CPU and memory run out together.
func (s *stock) fill(picks []pick, at *site, free *room) []pick {
	open := s.open[:0]
	for _, sh := range s.shelves {
		if sh.tier.sites.has(at.index) {
			sh.next, open = 0, append(open, sh)
		}
	}
	s.open = open
	perCPU, perMemory, perPod := share(1, at.allocatable.cpu), share(1, at.allocatable.memory), share(1, at.allocatable.pods)
	for free.pods > 0 {
		var best *item
		bestScore := -1.0
		freeCPU, freeMemory, freePods := float64(max(free.cpu, 0))*perCPU, float64(max(free.memory, 0))*perMemory, float64(free.pods)*perPod
		kept := open[:0]
		for _, sh := range open {
			it := s.largest(sh, free)
			if it == nil {
				continue
			}
			kept = append(kept, sh)
			// The conversions keep a compiler from fusing operations, which would let architectures disagree.
			cpu, memory := float64(it.cpu)*perCPU, float64(it.memory)*perMemory
			score := float64(cpu*freeCPU) + float64(memory*freeMemory) + float64(perPod*freePods)
			if len(sh.other) > 0 {
				score *= 4 // devices are of no use once other pods have taken the CPU beside them
			}
			if score > bestScore {
				best, bestScore = it, score
			}
		}
		if open = kept; best == nil {
			break
		}
		n := 1
		if len(open) == 1 {
			n = min(best.left-best.taken, free.capacity(best.group.demand))
		}
		if best.taken == 0 {
			picks = append(picks, pick{item: best})
		}
		best.taken += n
		free.subtract(best.group.demand, n)
	}
	for i := range picks {
		picks[i].count, picks[i].item.taken = picks[i].item.taken, 0
	}
	return picks
}

// largest returns the largest item of the shelf that fits, or nil.
func (s *stock) largest(sh *shelf, free *room) *item {
	if !free.holdsOther(sh.other) {
		return nil
	}
	for searched := false; ; sh.next++ {
		if sh.next = sh.skipUsed(sh.next); sh.next == len(sh.items) {
			return nil
		}
		it := &sh.items[sh.next]
		if free.holdsSize(it.cpu, it.memory) {
			if it.taken < it.left {
				return it
			}
		} else if !searched {
			// Nothing larger than this can fit. The margin covers rounding.
			const margin = 1e-9
			limit := min((float64(max(free.cpu, 0)+1)*s.perCPU)/max(sh.leastCPU-margin, 0), (float64(max(free.memory, 0)+1)*s.perMemory)/max(sh.leastMemory-margin, 0))
			rest := sh.items[sh.next+1:]
			sh.next += sort.Search(len(rest), func(i int) bool { return rest[i].size <= limit })
			searched = true
		}
	}
}

// skipUsed returns the first item from i on that has pods left.
func (sh *shelf) skipUsed(i int) int {
	found := i
	for found < len(sh.items) && sh.items[found].left == 0 {
		found = max(found+1, sh.items[found].skip)
	}
	for i < found {
		it := &sh.items[i]
		i, it.skip = max(i+1, it.skip), found
	}
	return found
}
