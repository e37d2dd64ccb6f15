package schedcheck

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodekit/nodekit/scheduling"
)

// The rules of a whole batch.
const (
	RuleNodes      Rule = "nodes accounted for"
	RuleOnce       Rule = "each pod placed once"
	RulePoolSize   Rule = "pool maximum"
	RuleLimits     Rule = "pool limits"
	RuleCost       Rule = "cost accounted for"
	RuleCheapest   Rule = "cheapest type that holds the pods"
	RuleLastResort Rule = "soft taint as the last resort"
	RulePlaceAll   Rule = "placed wherever possible"
	RulePriority   Rule = "higher priority first"
)

// Violation is a broken rule.
type Violation struct {
	Rule   Rule
	detail string
}

func (v *Violation) Error() string { return string(v.Rule) + ": " + v.detail }

func violated(r Rule, format string, args ...any) *Violation {
	return &Violation{Rule: r, detail: fmt.Sprintf(format, args...)}
}

// Audit returns the first thing that is wrong with a plan, or nil.
func (a Auditor) Audit(p Plan) *Violation {
	for _, check := range []func(Plan) *Violation{a.checkNodes, a.Replay, a.checkCheapest, a.checkCost} {
		if v := check(p); v != nil {
			return v
		}
	}
	for pod := range a.Admitted {
		if v := a.checkNoBetterPlace(p, pod); v != nil {
			return v
		}
	}
	return nil
}

func (a Auditor) checkNodes(p Plan) *Violation {
	existing := map[string]int{}
	for i, n := range p.Nodes {
		if slices.ContainsFunc(p.Nodes[:i], func(m PlannedNode) bool { return m.Name == n.Name }) {
			return violated(RuleNodes, "two nodes are called %s", n.Name)
		}
		if n.Existing != (a.start.Node(n.Name) != nil) {
			return violated(RuleNodes, "node %s has Existing set to %v", n.Name, n.Existing)
		}
	}
	for _, e := range a.start.Nodes {
		if !slices.ContainsFunc(p.Nodes, func(n PlannedNode) bool { return n.Name == e.Name && n.Pool == e.Pool && !n.New }) {
			return violated(RuleNodes, "node %s is missing", e.Name)
		}
		existing[e.Pool]++
	}
	for _, pool := range a.start.given.Pools {
		got, want := p.Count(pool.Name, false), max(existing[pool.Name], pool.MinNodes)
		if got > want || got < want && a.limitsAllowAnotherNode(p, &pool) {
			return violated(RuleNodes, "pool %s starts with %d nodes instead of %d", pool.Name, got, want)
		}
		if v := a.checkSize(p, &pool); v != nil {
			return v
		}
	}
	return nil
}

// limitsAllowAnotherNode reports whether the pool could start with one more node than it does in the plan.
func (a Auditor) limitsAllowAnotherNode(p Plan, pool *scheduling.Pool) bool {
	start := a.Nodes(Plan{Nodes: slices.DeleteFunc(slices.Clone(p.Nodes), func(n PlannedNode) bool { return n.New })})
	return slices.ContainsFunc(Types(pool), func(t scheduling.InstanceType) bool {
		return start.MayAdd(start.NewNode(pool, t, pool.Name+"-fresh"))
	})
}

// checkSize checks the pool's maximum and limits. Existing nodes may exceed them, if no other node adds to the excess.
func (a Auditor) checkSize(p Plan, pool *scheduling.Pool) *Violation {
	added := p.Count(pool.Name, true)
	if size := added + p.Count(pool.Name, false); added > 0 && pool.MaxNodes != nil && size > *pool.MaxNodes {
		return violated(RulePoolSize, "pool %s grows to %d nodes, and may have %d", pool.Name, size, *pool.MaxNodes)
	}
	for name, limit := range pool.Limits {
		var total resource.Quantity
		grows := false
		for _, n := range p.Nodes {
			if n.Pool == pool.Name {
				size := a.node(n).Status.Allocatable[name]
				total.Add(size)
				grows = grows || !n.Existing && !size.IsZero()
			}
		}
		if grows && total.Cmp(limit) > 0 {
			return violated(RuleLimits, "pool %s grows to %s %s, and may have %s", pool.Name, &total, name, &limit)
		}
	}
	return nil
}

func (a Auditor) checkCost(p Plan) *Violation {
	cost := 0.0
	for _, n := range p.Nodes {
		if n.Existing {
			continue
		}
		if price := Types(a.start.Pool(n.Pool))[n.Type].Price; n.Price != price {
			return violated(RuleCost, "node %s has the price %g, and its type %g", n.Name, n.Price, price)
		}
		if n.New {
			cost += n.Price
		}
	}
	if math.Abs(cost-p.Cost) > 1e-9*cost {
		return violated(RuleCost, "the cost is %g, and the new nodes add up to %g", p.Cost, cost)
	}
	return nil
}

// checkCheapest requires that no new node could be of a cheaper type. It tries
// only types with the same labels, since a preference may be the reason for the labels.
func (a Auditor) checkCheapest(p Plan) *Violation {
	for i, n := range p.Nodes {
		if !n.New {
			continue
		}
		pool := a.start.Pool(n.Pool)
		chosen := Types(pool)[n.Type]
		for j, t := range Types(pool) {
			if t.Price == 0 || t.Price >= chosen.Price || !maps.Equal(t.Labels, chosen.Labels) {
				continue
			}
			other := Plan{Nodes: slices.Clone(p.Nodes), Bindings: p.Bindings}
			other.Nodes[i].Type = j
			if a.checkSize(other, pool) == nil && a.Replay(other) == nil {
				return violated(RuleCheapest, "node %s is a %s, and could be a %s", n.Name, chosen.Name, t.Name)
			}
		}
	}
	return nil
}

func (a Auditor) node(n PlannedNode) *Node {
	if n.Existing {
		return a.start.Node(n.Name)
	}
	pool := a.start.Pool(n.Pool)
	return a.start.NewNode(pool, Types(pool)[n.Type], n.Name)
}

// Nodes returns all the nodes of a plan, before any pod of the batch is bound.
func (a Auditor) Nodes(p Plan) *Cluster {
	var simulated []*Node
	for _, n := range p.Nodes {
		if !n.Existing {
			simulated = append(simulated, a.node(n))
		}
	}
	return a.start.With(simulated...)
}

// Replay makes the bindings one by one, and requires that each passes every hard rule.
func (a Auditor) Replay(p Plan) *Violation {
	c := a.Nodes(p)
	bound := map[int]bool{}
	for _, b := range p.Bindings {
		pod, n := a.Admitted[b.Pod], c.Node(b.Node)
		if n == nil {
			return violated(RuleNodes, "%s is on %s, which is not listed", pod.Name, b.Node)
		}
		if bound[b.Pod] {
			return violated(RuleOnce, "%s is placed twice", pod.Name)
		}
		if broken := c.Broken(pod, n); len(broken) > 0 {
			return violated(broken[0], "%s may not go on %s", pod.Name, n.Name)
		}
		bound[b.Pod] = true
		n.Pods = append(n.Pods, pod)
	}
	return nil
}

// checkNoBetterPlace requires that a pod that is unplaced, or on a node with an untolerated
// PreferNoSchedule taint, has no better node: neither with all the other pods bound, nor
// without those of lower priority. A placed pod keeps its position among the bindings,
// since no scheduler can rely on pods that are bound later. An unplaced pod is tried last.
func (a Auditor) checkNoBetterPlace(p Plan, index int) *Violation {
	pod := a.Admitted[index]
	r, limit, outcome := RulePlaceAll, math.MaxInt, "is not placed"
	if position := p.BindingIndex(index); position >= 0 {
		at := p.Nodes[slices.IndexFunc(p.Nodes, func(n PlannedNode) bool { return n.Name == p.Bindings[position].Node })]
		r, limit, outcome = RuleLastResort, SoftTaints(pod, a.node(at)), "is on "+at.Name
	} else {
		p.Bindings = append(slices.Clip(p.Bindings), Binding{Pod: index})
	}
	if limit == 0 {
		return nil
	}
	if better := a.findBetterNode(p, index, limit); better != "" {
		return violated(r, "%s %s, and could go on %s", pod.Name, outcome, better)
	}
	all := len(p.Bindings)
	p.Bindings = slices.DeleteFunc(slices.Clone(p.Bindings), func(b Binding) bool {
		return *a.Admitted[b.Pod].Spec.Priority < *pod.Spec.Priority
	})
	if len(p.Bindings) < all {
		if better := a.findBetterNode(p, index, limit); better != "" {
			return violated(RulePriority, "%s %s, and could go on %s but for pods of lower priority", pod.Name, outcome, better)
		}
	}
	return nil
}

// findBetterNode returns a planned or additional node with fewer soft taints than the limit,
// to which the pod can move with every binding still valid. It returns "" if there is none.
func (a Auditor) findBetterNode(p Plan, index, limit int) string {
	pod, position := a.Admitted[index], p.BindingIndex(index)
	before := a.Nodes(p)
	for _, b := range p.Bindings[:position] {
		n := before.Node(b.Node)
		n.Pods = append(n.Pods, a.Admitted[b.Pod])
	}
	works := func(nodes []PlannedNode, c *Cluster, n *Node) bool {
		if SoftTaints(pod, n) >= limit || len(c.Broken(pod, n)) > 0 {
			return false
		}
		moved := Plan{Nodes: nodes, Bindings: slices.Clone(p.Bindings)}
		moved.Bindings[position].Node = n.Name
		return a.Replay(moved) == nil
	}
	for _, n := range before.Nodes {
		if works(p.Nodes, before, n) {
			return n.Name
		}
	}
	for _, pool := range a.start.given.Pools {
		for i, t := range Types(&pool) {
			added := PlannedNode{Name: pool.Name + "-fresh", Pool: pool.Name, New: true, Type: i}
			grown, n := Plan{Nodes: append(slices.Clip(p.Nodes), added)}, a.node(added)
			if a.checkSize(grown, &pool) == nil && works(grown.Nodes, before.With(n), n) {
				return strings.TrimSpace(n.Name + " " + t.Name)
			}
		}
	}
	return ""
}

// Describe lists a plan's nodes and bindings.
func (a Auditor) Describe(p Plan) string {
	var nodes, bindings []string
	for _, n := range p.Nodes {
		if pool := a.start.Pool(n.Pool); !n.Existing && len(pool.InstanceTypes) > 0 {
			t := pool.InstanceTypes[n.Type]
			n.Name += fmt.Sprintf(" (%s %v)", t.Name, t.Labels)
		}
		nodes = append(nodes, n.Name)
	}
	for _, b := range p.Bindings {
		bindings = append(bindings, a.Admitted[b.Pod].Name+" on "+b.Node)
	}
	return fmt.Sprintf("nodes: %s\nbindings: %s", strings.Join(nodes, ", "), strings.Join(bindings, ", "))
}
