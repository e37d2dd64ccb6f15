package scheduling

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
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

	open []*shelf
}

// A shelf holds groups of similar shape, with the same sites and the same needs beyond CPU and memory.
type shelf struct {
	tier  *tier
	other []need
	items []item
	// least is a binary tree over the items, with the root at 1. Each entry has the smallest requests below it.
	least []footprint
	// next is the first item that may fit the node being filled.
	next int
}

type footprint struct{ cpu, memory int64 }

func usedUp() footprint { return footprint{math.MaxInt64, math.MaxInt64} }

func (f footprint) min(other footprint) footprint {
	return footprint{min(f.cpu, other.cpu), min(f.memory, other.memory)}
}

type item struct {
	footprint
	size  float64
	group *group
	shelf *shelf
	index int
	// taken is how many of the group's pods the node being filled has.
	taken int
}

// A pick is a number of equal pods for one node.
type pick struct {
	item  *item
	count int
}

func newStock(groups []*group, typical *room, sites bitset) *stock {
	s := &stock{sites: sites}
	type shelfKey struct {
		tier  *tier
		other string
		shape int
	}
	byKey := map[shelfKey]*shelf{}
	var other keyBuffer
	for _, g := range groups {
		cpu, memory := share(g.cpu, typical.cpu), share(g.memory, typical.memory)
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
			to = &shelf{tier: key.tier, other: g.other}
			byKey[key], s.shelves = to, append(s.shelves, to)
			s.sites.or(key.tier.sites)
		}
		to.items = append(to.items, item{footprint: footprint{g.cpu, g.memory}, size: cpu + memory, group: g})
		s.left += g.left
	}
	for _, sh := range s.shelves {
		slices.SortFunc(sh.items, func(a, b item) int {
			if a.size != b.size {
				return cmp.Compare(b.size, a.size)
			}
			return int(a.group.index - b.group.index)
		})
		sh.buildTree()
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
			it := sh.largest(free)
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
			n = min(best.group.left-best.taken, free.capacity(best.group.demand))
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
func (sh *shelf) largest(free *room) *item {
	if !free.holdsOther(sh.other) {
		return nil
	}
	leaves := len(sh.least) / 2
	for i := leaves + sh.next; ; {
		if free.holdsSize(sh.least[i].cpu, sh.least[i].memory) {
			if i < leaves {
				i *= 2
				continue
			}
			if it := &sh.items[i-leaves]; it.taken < it.group.left {
				sh.next = i - leaves
				return it
			}
		}
		// On to the next subtree to the right.
		if i >>= bits.TrailingZeros(^uint(i)); i == 0 {
			return nil
		}
		i++
	}
}

func (sh *shelf) buildTree() {
	leaves := 1 << bits.Len(uint(len(sh.items)-1))
	sh.least = make([]footprint, 2*leaves)
	for i := range leaves {
		if sh.least[leaves+i] = usedUp(); i < len(sh.items) {
			sh.items[i].shelf, sh.items[i].index = sh, i
			sh.least[leaves+i] = sh.items[i].footprint
		}
	}
	for i := leaves - 1; i > 0; i-- {
		sh.least[i] = sh.least[2*i].min(sh.least[2*i+1])
	}
}

// remove takes a used-up item off its shelf.
func (it *item) remove() {
	least := it.shelf.least
	i := len(least)/2 + it.index
	for least[i] = usedUp(); i > 1; i /= 2 {
		least[i/2] = least[i].min(least[i^1])
	}
}
