package filter

import (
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

	if old.Template != nil && old.Template != n.Template {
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

// candidates returns tiers of nodes, not of templates, that hold all the nodes that can take the pod.
func (l *Live) candidates(p *Pod) (tiers []Tier) {
	known := l.tiersOf(p.NodeRules)
	cpu, memory := magnitude(p.CPU), magnitude(p.Memory)
	for i, tier := range known.tiers {
		nodes := known.nodes[i].Clone()
		for word := range nodes {
			nodes[word] &= l.sets.blocks[word].cpu[cpu] & l.sets.blocks[word].memory[memory]
		}
		tiers = append(tiers, Tier{tier.Rank, nodes})
	}
	for i := range l.sets.tainted {
		t := &l.sets.tainted[i]
		switch nodes := l.sets.extend(&t.nodes); {
		case Tolerates(p.NodeRules.spec.Tolerations, &t.taint):
		case t.taint.Effect == corev1.TaintEffectPreferNoSchedule:
			tiers = splitTiers(tiers, nodes, func(rank *Rank) { rank.SoftTaints++ })
		default:
			for _, tier := range tiers {
				tier.Templates.AndNot(nodes)
			}
		}
	}
	return tiers
}

// Find returns the node of the best Rank, preferences on hosts included, and
// among equals the one that was added last. It passes over the nodes whose index
// is in except, and returns nil if no other takes the pod.
func (l *Live) Find(p *Pod, c *Constraints, except sets.Set[int]) (best *Node) {
	var bestRank Rank
	mostAdded := p.NodeRules.MaxHostWeight() + c.Preferred.MaxWeight() + c.PreferredOnHost.MaxWeight()
	for _, tier := range l.candidates(p) {
		bound := tier.Rank
		bound.Weight += mostAdded
		scored := 0
		for i := range tier.Templates.Backward() {
			if scored == nodesToScore || best != nil && bestRank.Compare(bound) <= 0 {
				break
			}
			n := l.Nodes[i]
			at := n.Candidate()
			if !n.Fits(p) || !c.Required.Pass(at) || !c.RequiredOnHost.Pass(at) || except.Has(i) {
				continue
			}
			scored++
			rank := tier.Rank
			rank.Weight += c.Preferred.Weight(at) + p.HostWeight(c, at)
			if best == nil || rank.Compare(bestRank) < 0 {
				best, bestRank = n, rank
			}
		}
	}
	return best
}
