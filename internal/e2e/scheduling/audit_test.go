package scheduling

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// plan is a solved batch: every node, and the bindings in the order they are made.
type plan struct {
	Nodes    []plannedNode
	Bindings []binding
	// objects are the nodes as the engine describes them. The audit builds its own.
	objects map[string]*corev1.Node
}

type plannedNode struct {
	Name, Pool string
	New        bool
}

type binding struct {
	Pod  int
	Node string
}

// The rules of a whole batch.
const (
	ruleNodes      rule = "nodes accounted for"
	ruleOnce       rule = "each pod placed once"
	rulePoolSize   rule = "pool maximum"
	ruleLastResort rule = "soft taint as the last resort"
	rulePlaceAll   rule = "placed wherever possible"
	rulePriority   rule = "higher priority first"
)

type violation struct {
	rule   rule
	detail string
}

func (v *violation) Error() string { return string(v.rule) + ": " + v.detail }

func violated(r rule, format string, args ...any) *violation {
	return &violation{rule: r, detail: fmt.Sprintf(format, args...)}
}

// auditor judges plans for one world.
type auditor struct {
	*world
	admitted []*corev1.Pod
}

func newAuditor(w *world) auditor {
	a := auditor{world: w}
	for _, template := range w.Pending {
		a.admitted = append(a.admitted, admit(template))
	}
	return a
}

// audit returns the first thing that is wrong with a plan, or nil.
func (a auditor) audit(p plan) *violation {
	if v := a.checkNodes(p); v != nil {
		return v
	}
	if v := a.replay(p); v != nil {
		return v
	}
	for pod := range a.admitted {
		if v := a.checkNoBetterPlace(p, pod); v != nil {
			return v
		}
	}
	return nil
}

func (a auditor) checkNodes(p plan) *violation {
	for i, n := range p.Nodes {
		if slices.ContainsFunc(p.Nodes[:i], func(m plannedNode) bool { return m.Name == n.Name }) {
			return violated(ruleNodes, "two nodes are called %s", n.Name)
		}
	}
	for _, pool := range a.Pools {
		for _, e := range pool.Nodes {
			if !slices.Contains(p.Nodes, plannedNode{Name: e.Name, Pool: pool.Name}) {
				return violated(ruleNodes, "node %s is missing", e.Name)
			}
		}
		if got, want := p.count(pool.Name, false), len(pool.Nodes)+pool.Spare; got != want {
			return violated(ruleNodes, "pool %s starts with %d nodes instead of %d", pool.Name, got, want)
		}
		if added := p.count(pool.Name, true); pool.Growth != unlimited && added > pool.Growth {
			return violated(rulePoolSize, "pool %s grows by %d nodes, and may by %d", pool.Name, added, pool.Growth)
		}
	}
	return nil
}

func (p plan) count(pool string, isNew bool) int {
	count := 0
	for _, n := range p.Nodes {
		if n.Pool == pool && n.New == isNew {
			count++
		}
	}
	return count
}

// nodes returns all the nodes of a plan, before any pod of the batch is bound.
func (a auditor) nodes(p plan) cluster {
	c := a.existing()
	for _, n := range p.Nodes {
		if c.node(n.Name) == nil {
			c = append(c, a.withDaemons(a.pool(n.Pool).newNode(n.Name)))
		}
	}
	return c
}

// replay makes the bindings one by one, and requires that each passes every hard rule.
func (a auditor) replay(p plan) *violation {
	c := a.nodes(p)
	bound := map[int]bool{}
	for _, b := range p.Bindings {
		pod, n := a.admitted[b.Pod], c.node(b.Node)
		if n == nil {
			return violated(ruleNodes, "%s is on %s, which is not listed", pod.Name, b.Node)
		}
		if bound[b.Pod] {
			return violated(ruleOnce, "%s is placed twice", pod.Name)
		}
		if broken := c.broken(pod, n); len(broken) > 0 {
			return violated(broken[0], "%s may not go on %s", pod.Name, n.Name)
		}
		bound[b.Pod] = true
		n.pods = append(n.pods, pod)
	}
	return nil
}

// checkNoBetterPlace requires that a pod that was left out, or put under a soft
// taint, has no better place: neither beside all the other pods, nor once those
// of lower priority are gone. A placed pod keeps its turn, since no scheduler can
// count on pods that come later; one that was left out comes last.
func (a auditor) checkNoBetterPlace(p plan, index int) *violation {
	pod := a.admitted[index]
	r, limit, fate := rulePlaceAll, math.MaxInt, "is not placed"
	if turn := p.turn(index); turn >= 0 {
		at := p.Nodes[slices.IndexFunc(p.Nodes, func(n plannedNode) bool { return n.Name == p.Bindings[turn].Node })]
		r, limit, fate = ruleLastResort, softTaints(pod, a.pool(at.Pool).newNode(at.Name)), "is on "+at.Name
	} else {
		p.Bindings = append(slices.Clip(p.Bindings), binding{Pod: index})
	}
	if limit == 0 {
		return nil
	}
	if better := a.move(p, index, limit); better != "" {
		return violated(r, "%s %s, and could go on %s", pod.Name, fate, better)
	}
	all := len(p.Bindings)
	p.Bindings = slices.DeleteFunc(slices.Clone(p.Bindings), func(b binding) bool { return *a.admitted[b.Pod].Spec.Priority < *pod.Spec.Priority })
	if len(p.Bindings) < all {
		if better := a.move(p, index, limit); better != "" {
			return violated(rulePriority, "%s %s, and could go on %s but for pods of lower priority", pod.Name, fate, better)
		}
	}
	return nil
}

// move returns a node, planned or one more, with fewer soft taints than the limit,
// to which the pod's binding can go with every binding still valid.
func (a auditor) move(p plan, index, limit int) string {
	pod, turn := a.admitted[index], p.turn(index)
	before := a.nodes(p)
	for _, b := range p.Bindings[:turn] {
		n := before.node(b.Node)
		n.pods = append(n.pods, a.admitted[b.Pod])
	}
	works := func(nodes []plannedNode, c cluster, n *node) bool {
		if softTaints(pod, n) >= limit || len(c.broken(pod, n)) > 0 {
			return false
		}
		moved := plan{Nodes: nodes, Bindings: slices.Clone(p.Bindings)}
		moved.Bindings[turn].Node = n.Name
		return a.replay(moved) == nil
	}
	for _, n := range before {
		if works(p.Nodes, before, n) {
			return n.Name
		}
	}
	for i := range a.Pools {
		pool := &a.Pools[i]
		n := a.freshNode(pool)
		grown := append(slices.Clip(p.Nodes), plannedNode{Name: n.Name, Pool: pool.Name, New: true})
		if p.count(pool.Name, true) != pool.Growth && works(grown, append(slices.Clip(before), n), n) {
			return n.Name
		}
	}
	return ""
}

// turn returns the place of a pod among the bindings, or -1.
func (p plan) turn(pod int) int {
	return slices.IndexFunc(p.Bindings, func(b binding) bool { return b.Pod == pod })
}

func (a auditor) describe(p plan) string {
	var nodes, bindings []string
	for _, n := range p.Nodes {
		nodes = append(nodes, n.Name)
	}
	for _, b := range p.Bindings {
		bindings = append(bindings, a.admitted[b.Pod].Name+" on "+b.Node)
	}
	return fmt.Sprintf("nodes: %s\nbindings: %s", strings.Join(nodes, ", "), strings.Join(bindings, ", "))
}
