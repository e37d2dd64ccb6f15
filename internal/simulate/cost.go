package simulate

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/scheduling"
)

// Purchase is some nodes of one pool.
type Purchase struct {
	Nodes int
	// InstanceTypes counts those whose type has a name.
	InstanceTypes map[string]int
	// Cost is for an hour. Unpriced is set if it leaves out a node.
	Cost     float64
	Unpriced bool
}

// Add counts further nodes of one type, whose price is 0 if it is not known.
func (p *Purchase) Add(nodes int, instanceType string, price float64) {
	if nodes <= 0 {
		return
	}
	p.Nodes, p.Cost, p.Unpriced = p.Nodes+nodes, p.Cost+float64(nodes)*price, p.Unpriced || price == 0
	if instanceType == "" || instanceType == anySize {
		return
	}
	if p.InstanceTypes == nil {
		p.InstanceTypes = map[string]int{}
	}
	p.InstanceTypes[instanceType] += nodes
}

// RoundCost drops what adding binary fractions leaves over.
func RoundCost(cost float64) float64 { return math.Round(cost*1e9) / 1e9 }

// withPrices makes each pool of one size and a known price a pool of one instance type, so that
// the engine buys by price.
func (c *Cluster) withPrices(described []scheduling.Pool) []scheduling.Pool {
	described = slices.Clone(described)
	for i, p := range c.pools {
		if d := &described[i]; p.Node.Price > 0 && len(d.InstanceTypes) == 0 {
			d.InstanceTypes = []scheduling.InstanceType{{Name: p.Name, Allocatable: d.Allocatable, Price: p.Node.Price}}
			d.Allocatable = nil
		}
	}
	return described
}

// Purchases returns by pool the simulated nodes of a solution: those that it starts with, and the new ones.
func (c *Cluster) Purchases(solution *Solution) map[string]Purchase {
	templates := make(map[string]*nodepool.NodeTemplate, len(c.pools))
	for _, p := range c.pools {
		templates[p.Name] = &p.Node
	}
	purchases := map[string]Purchase{}
	for i := range solution.Nodes {
		node := &solution.Nodes[i]
		if node.Existing {
			continue
		}
		purchase := purchases[node.Pool]
		if template := templates[node.Pool]; template.Launch == nil {
			purchase.Add(1, template.InstanceType, template.Price)
		} else {
			purchase.Add(1, node.InstanceType, node.Price)
		}
		purchases[node.Pool] = purchase
	}
	return purchases
}

// addCost prices the nodes of the result.
func (s *scheduler) addCost(fleet *nodepool.Fleet) {
	purchases := s.Purchases(s.solution)
	for _, node := range s.model.nodes {
		var own Purchase
		own.Add(1, node.Object.Labels[corev1.LabelInstanceTypeStable], fleet.InstanceTypes.PriceOf(node.Object.Labels))
		purchases[node.Object.Name] = own
	}
	var total float64
	var unpriced []string
	listed := map[string]bool{}
	for i := range s.result.Pools {
		pool := &s.result.Pools[i]
		purchase := purchases[pool.Name]
		pool.InstanceTypes, listed[pool.Name] = purchase.InstanceTypes, true
		if purchase.Unpriced {
			unpriced = append(unpriced, pool.Name)
		} else {
			total += purchase.Cost
		}
	}
	for _, p := range fleet.Pools {
		if !listed[p.Name] { // it is invalid, or has no size
			unpriced = append(unpriced, p.Name)
		}
	}
	for _, maker := range fleet.NodeMakers() {
		unpriced = append(unpriced, maker.ID.Pool)
	}
	if total == 0 && (len(unpriced) > 0 || !slices.ContainsFunc(s.pools, (*nodepool.Pool).HasPrices)) {
		return
	}
	s.result.HourlyCost, s.result.UnpricedPools = new(RoundCost(total)), unpriced
	s.result.Findings = append(s.result.Findings, UnpricedNote(unpriced, "")...)
	for _, p := range s.pools {
		if purchase := purchases[p.Name]; purchase.Nodes > 0 && !purchase.Unpriced {
			s.result.Findings = append(s.result.Findings, PriceNote(p)...)
		}
	}
}

// UnpricedNote tells of the pools that a cost leaves out, if there are any. The fix may be empty.
func UnpricedNote(pools []string, fix string) report.Findings {
	if len(pools) == 0 {
		return nil
	}
	return report.Findings{report.Location{}.Finding(report.Note, rules.NotEvaluated,
		"the hourly cost leaves out "+report.List(pools)+", since the price or the number of the nodes is not known",
		cmp.Or(fix, "give each instance type a price in --instance-types"))}
}

// PriceNote tells of a pool whose nodes may cost more or less than the instance types that stand for them.
func PriceNote(p *nodepool.Pool) report.Findings {
	if p == nil || p.Node.Launch == nil || len(p.Node.Launch.PricesIgnore) == 0 {
		return nil
	}
	finding := p.Finding(report.Note, rules.NotEvaluated, p.Locations.Machine,
		"the hourly cost ignores that the pool asks for "+report.List(p.Node.Launch.PricesIgnore)+", which no instance type has",
		"list the types with such labels, each at its own price, in --instance-types")
	finding.Cause = finding.Message
	return report.Findings{finding}
}
