package impact

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rollout"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// Rehearse sets the Rollout of each pool whose nodes go, and returns what happens on the way.
// The set is nil if there are no workloads. The nodes are those of the input.
func (plan *Plan) Rehearse(ctx context.Context, set *workload.Set, nodes []scheduling.Node) (report.Findings, error) {
	// The pods that are drained are those after the change, on either side's nodes.
	first := plan.simulated
	a := first
	compiled := a != nil && a.before.model == a.after.model
	if !compiled {
		a = newAnalysis(plan)
	}
	var changes []rollout.Change
	var pools []*PoolPlan
	for i, c := range a.changes {
		change := rollout.Change{Before: c.Before, After: c.After, Action: c.written.Action, Held: c.written.Held != ""}
		if c.Before != nil && c.written.After != nil && !c.written.After.Valid() { // it is simulated as it was
			change.Action = report.None
		}
		if c.written.After != nil && c.written.After.Disabled != "" { // its nodes stay
			change.After, change.Action = c.Before, report.None
		}
		if change.Action == report.Replace && change.Before != nil && change.After != nil {
			change.Blocked = c.written.diff.Blocked
			if c.written.diff.Partial {
				change = change.Only(c.written.diff.Nodes)
			}
		}
		if change.Before != nil || change.After != nil {
			changes, pools = append(changes, change), append(pools, &plan.Pools[i])
		}
	}
	var workloads *rollout.Workloads
	if set != nil && rollout.TakesNodes(changes) {
		if !compiled {
			if err := a.compile(set, set); err != nil {
				return nil, err
			}
		}
		workloads = &rollout.Workloads{
			Set: set, Workloads: a.after.model.Workloads, Before: a.before.Description(), After: a.after.Description(),
			Nodes: nodes, OtherNodes: len(plan.Before.NodeMakers())+len(plan.After.NodeMakers()) > 0,
			LabelKeys: a.after.model.AskedKeys(), New: sets.New[*workload.Workload](),
		}
		for _, w := range workloads.Workloads {
			if first != nil && first.isNew(w) {
				workloads.New.Insert(w)
			}
		}
	}
	result, err := rollout.Rehearse(ctx, changes, workloads)
	for i, r := range result.Rollouts {
		pools[i].Rollout = r
	}
	return result.Findings, err
}
