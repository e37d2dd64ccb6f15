package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// Cost is the price of a fleet's nodes for an hour.
type Cost struct {
	Before, After float64
	// UnpricedPools are left out of both, so that the two can be compared.
	UnpricedPools []string
}

// Cost prices the pools at their sizes, or at what the workloads need if that is more. The
// sets are nil without workloads. They and the nodes are those that Workloads was given. The cost
// is nil if no pool's is known.
func (plan *Plan) Cost(ctx context.Context, before, after *workload.Set, nodes []scheduling.Node) (*Cost, report.Findings, error) {
	if !slices.ContainsFunc(slices.Concat(plan.Before.Pools, plan.After.Pools), (*nodepool.Pool).HasPrices) {
		return nil, nil, nil
	}
	var then, now map[string]simulate.Purchase
	var notes report.Findings
	if after != nil {
		a, solutions, err := plan.solveBoth(ctx, before, after, nodes)
		if err != nil {
			return nil, nil, err
		}
		then, now = a.before.Purchases(solutions[0]), a.after.Purchases(solutions[1])
		notes = unplacedNote(solutions[0], solutions[1])
	}
	cost, fix := &Cost{}, ""
	for _, p := range plan.Pools {
		from, to := sized(p.Before, then), sized(p.After, now)
		if after == nil && p.Pool().Node.Launch != nil {
			from, to = plan.launched(p)
			fix = "give --workloads, and each instance type a price in --instance-types"
		}
		if from.Unpriced || to.Unpriced || p.After != nil && !p.After.Valid() {
			cost.UnpricedPools = append(cost.UnpricedPools, p.Name)
			continue
		}
		cost.Before, cost.After = simulate.RoundCost(cost.Before+from.Cost), simulate.RoundCost(cost.After+to.Cost)
		if note := simulate.PriceNote(p.After); note != nil && to.Nodes > 0 {
			notes = append(notes, note...)
		} else if from.Nodes > 0 {
			notes = append(notes, simulate.PriceNote(p.Before)...)
		}
	}
	for _, maker := range slices.Concat(plan.Before.NodeMakers(), plan.After.NodeMakers()) {
		cost.UnpricedPools = append(cost.UnpricedPools, maker.ID.Pool)
	}
	cost.UnpricedPools = slices.Compact(slices.Sorted(slices.Values(cost.UnpricedPools)))
	if cost.Before+cost.After == 0 && len(cost.UnpricedPools) > 0 {
		return nil, nil, nil
	}
	return cost, append(simulate.UnpricedNote(cost.UnpricedPools, fix), notes...), nil
}

// solveBoth packs the workloads before and after the change, but for the pods that run on Nodes in no pool.
func (plan *Plan) solveBoth(
	ctx context.Context, before, after *workload.Set, nodes []scheduling.Node,
) (a *analysis, solutions [2]*simulate.Solution, err error) {
	a = plan.simulated
	if a == nil {
		a = newAnalysis(plan)
		if err := a.compile(before, after); err != nil {
			return nil, solutions, err
		}
		if err := a.findOtherNodes(nodes); err != nil {
			return nil, solutions, err
		}
	}
	elsewhere := a.podsOnOtherNodes()
	for i, s := range []*side{&a.before, &a.after} {
		solutions[i] = s.solution
		if s.solution == nil || len(elsewhere) > 0 {
			solutions[i], err = s.SolveWithout(ctx, elsewhere)
		}
		if err != nil {
			return nil, solutions, err
		}
	}
	return a, solutions, nil
}

// podsOnOtherNodes counts by workload. Either side may be the one that lists the pods.
func (a *analysis) podsOnOtherNodes() map[string]int {
	counts := map[string]int{}
	for _, w := range slices.Concat(a.before.model.Workloads, a.after.model.Workloads) {
		count := 0
		for _, listed := range w.Pods {
			if a.others.names.Has(listed.Node) {
				count++
			}
		}
		if count > 0 {
			counts[w.Object()] = count
		}
	}
	return counts
}

// unplacedNote tells of two costs that are not for the same pods, since one side has no node for some.
func unplacedNote(before, after *simulate.Solution) report.Findings {
	count := func(solution *simulate.Solution) (unplaced int) {
		for i := range solution.Pods {
			if solution.Pods[i].Node == nil {
				unplaced++
			}
		}
		return unplaced
	}
	then, now := count(before), count(after)
	if then == now {
		return nil
	}
	return report.Findings{report.Location{}.Finding(report.Note, rules.NotEvaluated,
		fmt.Sprintf("the hourly cost leaves out the pods that have no node: %d before the change, and %d after it", then, now), "")}
}

// sized returns the nodes of a pool, which may be nil: those that were packed, and no fewer than it is set to have.
func sized(p *nodepool.Pool, packed map[string]simulate.Purchase) simulate.Purchase {
	if p == nil {
		return simulate.Purchase{}
	}
	purchase := packed[p.Name]
	if p.Node.Launch == nil {
		size := min(max(*cmp.Or(p.Replicas, &p.Size), p.Min), p.Max)
		purchase.Add(size-purchase.Nodes, p.Node.InstanceType, p.Node.Price)
	}
	return purchase
}

// launched prices, without workloads, a pool that chooses its machines. Only the Nodes of the
// input tell what it has, and nothing tells what would replace them.
func (plan *Plan) launched(p PoolPlan) (from, to simulate.Purchase) {
	stays := p.Action == report.None || p.Action == report.InPlace && p.Before.Min == p.After.Min
	if p.Before == nil || len(p.Before.Nodes) < max(p.Before.Size, 1) || !stays && p.After != nil {
		return simulate.Purchase{Unpriced: true}, to
	}
	for _, node := range p.Before.Nodes {
		from.Add(1, node.Labels[corev1.LabelInstanceTypeStable], plan.Before.InstanceTypes.PriceOf(node.Labels))
	}
	if stays {
		to = from
	}
	return from, to
}
