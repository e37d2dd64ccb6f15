package filter

import (
	"cmp"
	"math/bits"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
)

// This file finds a node for a pod without looking at each: a rollout places every pod of the cluster.

// nodesToScore is how many feasible nodes of a tier are compared, as in kube-scheduler.
const nodesToScore = 100

// nodeSets sorts the nodes of a Live, 64 to a block, by what rules out most of them.
type nodeSets struct {
	blocks []nodeBlock
	// tainted has the nodes of each taint that was added.
	tainted []taintedNodes
}

// A nodeBlock has a bit for each of its nodes. Those in cpu[n] have a free pod
// slot, and at least n bits in the number of their free millicores.
type nodeBlock struct{ cpu, memory [64]uint64 }

type taintedNodes struct {
	taint corev1.Taint
	nodes bitset.Set
}

func (s *nodeSets) clone() nodeSets {
	clone := nodeSets{slices.Clone(s.blocks), slices.Clone(s.tainted)}
	for i := range clone.tainted {
		clone.tainted[i].nodes = clone.tainted[i].nodes.Clone()
	}
	return clone
}

func magnitude(amount int64) int { return bits.Len64(uint64(max(amount, 0))) }

// levels returns how many of a block's sets hold the node, for CPU and for memory.
func (n *Node) levels() (cpu, memory int) {
	if n.Removed || n.Available.Pods <= 0 {
		return 0, 0
	}
	return magnitude(n.CPU) + 1, magnitude(n.Memory) + 1
}

func (s *nodeSets) update(old, n *Node) {
	for len(s.blocks) <= n.Index/64 {
		s.blocks = append(s.blocks, nodeBlock{})
	}
	block := &s.blocks[n.Index/64]
	flip := func(sets *[64]uint64, from, to int) {
		for level := min(from, to); level < max(from, to); level++ {
			sets[level] ^= 1 << (n.Index % 64)
		}
	}
	oldCPU, oldMemory := old.levels()
	cpu, memory := n.levels()
	flip(&block.cpu, oldCPU, cpu)
	flip(&block.memory, oldMemory, memory)

	if old.Template != n.Template {
		for _, taint := range old.Template.addedTaints {
			s.withTaint(taint).Remove(n.Index)
		}
		for _, taint := range n.Template.addedTaints {
			s.withTaint(taint).Add(n.Index)
		}
	}
}

func (s *nodeSets) withTaint(taint corev1.Taint) bitset.Set {
	taint.TimeAdded = nil
	i := slices.IndexFunc(s.tainted, func(t taintedNodes) bool { return t.taint == taint })
	if i < 0 {
		i, s.tainted = len(s.tainted), append(s.tainted, taintedNodes{taint: taint})
	}
	return s.extend(&s.tainted[i].nodes)
}

// extend gives a set a word for each block.
func (s *nodeSets) extend(set *bitset.Set) bitset.Set {
	*set = append(*set, make(bitset.Set, len(s.blocks)-len(*set))...)
	return *set
}

// nodeTiers are the tiers of some NodeRules, and the nodes of each among the first so many.
type nodeTiers struct {
	tiers []Tier
	nodes []bitset.Set
	seen  int
}

func (l *Live) tiersOf(rules *NodeRules) *nodeTiers {
	if l.tiers == nil {
		l.tiers = map[*NodeRules]*nodeTiers{}
	}
	t := l.tiers[rules]
	if t == nil {
		t = &nodeTiers{tiers: rules.Tiers()}
		t.nodes, l.tiers[rules] = make([]bitset.Set, len(t.tiers)), t
	}
	for i, tier := range t.tiers {
		nodes := l.sets.extend(&t.nodes[i])
		for _, n := range l.Nodes[t.seen:] {
			if tier.Templates.Has(n.Template.Index) {
				nodes.Add(n.Index)
			}
		}
	}
	t.seen = len(l.Nodes)
	return t
}

// A search is the state of one call to Find.
type search struct {
	*Live
	pod         *Pod
	constraints *Constraints
	except      sets.Set[int]
	// hard and soft have the nodes of each added taint that the pod does not tolerate.
	hard, soft []bitset.Set

	best     *Node
	bestRank Rank
}

// Find returns the node of the best Rank, preferences on hosts included, and
// among equals the one that was added last. It passes over the nodes whose index
// is in except, and returns nil if no other takes the pod.
func (l *Live) Find(p *Pod, c *Constraints, except sets.Set[int]) *Node {
	s := search{Live: l, pod: p, constraints: c, except: except}
	for i := range l.sets.tainted {
		t := &l.sets.tainted[i]
		switch nodes := l.sets.extend(&t.nodes); {
		case Tolerates(p.NodeRules.spec.Tolerations, &t.taint):
		case t.taint.Effect == corev1.TaintEffectPreferNoSchedule:
			s.soft = append(s.soft, nodes)
		default:
			s.hard = append(s.hard, nodes)
		}
	}
	known := l.tiersOf(p.NodeRules)
	for soft := range len(s.soft) + 1 {
		for i, tier := range known.tiers {
			s.scan(known.nodes[i], tier.Rank, soft)
		}
	}
	return s.best
}

// scan looks at the nodes of a tier that have so many added soft taints, the newest first.
func (s *search) scan(nodes bitset.Set, rank Rank, soft int) {
	p, c := s.pod, s.constraints
	rank.SoftTaints += int32(soft)
	bound := rank
	bound.Weight += p.NodeRules.MaxHostWeight() + c.Preferred.MaxWeight() + c.PreferredOnHost.MaxWeight()
	scored := 0
	for block := len(nodes) - 1; block >= 0 && s.improvedBy(bound, block*64+63); block-- {
		for word := s.narrow(nodes[block], block, soft); word != 0; {
			bit := bits.Len64(word) - 1
			word &^= 1 << bit
			n := s.Nodes[block*64+bit]
			at := n.Candidate()
			if !n.Fits(p) || !c.Required.Pass(at) || !c.RequiredOnHost.Pass(at) || s.except.Has(n.Index) {
				continue
			}
			own := rank
			own.Weight += c.Preferred.Weight(at) + p.HostWeight(c, at)
			if s.improvedBy(own, n.Index) {
				s.best, s.bestRank = n, own
			}
			if scored++; scored == nodesToScore || own == bound {
				return
			}
		}
	}
}

func (s *search) improvedBy(rank Rank, node int) bool {
	return s.best == nil || cmp.Or(rank.Compare(s.bestRank), s.best.Index-node) < 0
}

// narrow keeps those of a block's nodes that may have enough CPU and memory, and whose added taints
// are no hard one and the given number of soft ones.
func (s *search) narrow(word uint64, block, soft int) uint64 {
	if word == 0 {
		return 0
	}
	bySize := &s.sets.blocks[block]
	word &= bySize.cpu[magnitude(s.pod.CPU)] & bySize.memory[magnitude(s.pod.Memory)]
	for _, tainted := range s.hard {
		word &^= tainted[block]
	}
	// with[n] has those with n of the soft taints so far.
	with := append(make([]uint64, 0, 4), word)
	for _, tainted := range s.soft {
		with = append(with, 0)
		for n := len(with) - 1; n > 0; n-- {
			with[n] = with[n]&^tainted[block] | with[n-1]&tainted[block]
		}
		with[0] &^= tainted[block]
	}
	return with[soft]
}
