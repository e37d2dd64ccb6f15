// Package impact works out what a change to a fleet of pools does: to the nodes,
// and to what runs on them. It knows no platform.
package impact

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// Plan is what a change does to the nodes of a fleet.
type Plan struct {
	Before, After *nodepool.Fleet
	// Pools has each pool of either side. Unsupported has the other node makers that change.
	Pools, Unsupported []PoolPlan
	// Findings are the errors of the pools after the change, and whatever else the change brings.
	Findings report.Findings

	// simulated is what Workloads has compiled, if it had to.
	simulated *analysis
}

// PoolPlan is what happens to one pool.
type PoolPlan struct {
	// Pair is empty for a node maker that is not read.
	Pair
	Name, Namespace string
	Action          report.Action
	// Changes are sorted, the worst first.
	Changes []report.Change
	// Held says why no node is replaced yet, if Action is Replace.
	Held string
	// diff is the source's own account, for the rehearsal.
	diff nodepool.Diff
	// Rollout is set by Rehearse.
	Rollout *report.Rollout
	// Location is that of the worst change, since a pull request shows an annotation
	// only beside the lines of its diff.
	Location report.Location
}

// Compare says what happens to each pool's nodes.
func Compare(before, after *nodepool.Fleet) *Plan {
	plan := &Plan{Before: before, After: after}
	pairs := Pairs(before.Pools, after.Pools)
	for _, pair := range pairs {
		plan.addPool(pair)
	}
	plan.addUnsupported()
	for _, finding := range after.ClusterFindings {
		plan.Findings = append(plan.Findings, finding.Finding)
	}
	plan.Findings = append(plan.Findings, missingNamespaces(pairs)...)
	return plan
}

func (plan *Plan) addPool(pair Pair) {
	p := pair.Pool()
	own := PoolPlan{Pair: pair, Name: p.Name, Namespace: p.ID.Namespace, Action: report.None, Location: p.Locations.Pool}
	switch {
	case pair.Before == nil:
		own.Action = report.Create
	case pair.After == nil:
		own.Action = report.Delete
	default:
		diff := pair.diff()
		own.Changes, own.Held, own.diff = diff.Changes, diff.Held, diff
		plan.Findings = append(plan.Findings, slices.Concat(diff.Findings, removedNodes(pair), unknownMachine(pair, diff))...)
	}
	if len(own.Changes) > 0 {
		worstFirst := []report.Action{report.Replace, report.Unknown, report.InPlace}
		slices.SortStableFunc(own.Changes, func(a, b report.Change) int {
			return cmp.Or(slices.Index(worstFirst, a.Effect)-slices.Index(worstFirst, b.Effect), cmp.Compare(a.Field, b.Field))
		})
		own.Action, own.Location = own.Changes[0].Effect, own.Changes[0].Location
	}
	plan.Pools, plan.Findings = append(plan.Pools, own), append(plan.Findings, newFindings(pair)...)
}

func (p Pair) diff() nodepool.Diff {
	if p.Before.Source == p.After.Source {
		return p.After.Definition.Diff(p.Before)
	}
	at := p.After.Locations.Pool
	at.Field = "kind"
	return nodepool.Diff{Changes: []report.Change{{Location: at, From: &p.Before.Kind, To: &p.After.Kind, Effect: report.Unknown}}}
}

// removedNodes warns of a pool that may no longer have the nodes that it has.
func removedNodes(pair Pair) report.Findings {
	before, after := pair.Before, pair.After
	size := after.Max
	if after.Replicas != nil && !equality.Semantic.DeepEqual(before.Replicas, after.Replicas) {
		size = min(size, *after.Replicas)
	} else if after.Max >= before.Max {
		return nil
	}
	if size >= before.Size || !after.Valid() || after.Disabled != "" {
		return nil
	}
	return report.Findings{after.Finding(report.Warning, rules.NodesRemoved, after.Locations.Max,
		fmt.Sprintf("the pool has %s and its size falls to %d, so %d will be drained and deleted", report.Plural(before.Size, "node"), size, before.Size-size),
		"if that is meant, check that the other nodes have room for their pods")}
}

// unknownMachine warns of other hardware whose size is not known, unless the source has told why.
func unknownMachine(pair Pair, diff nodepool.Diff) report.Findings {
	from, to := &pair.Before.Node, &pair.After.Node
	if from.Machine == to.Machine || !pair.After.Valid() || diff.MachineNotCompared || diff.Findings.Count(report.Error) > 0 {
		return nil
	}
	switch {
	case to.Unsized != nil:
		finding := *to.Unsized
		finding.Severity, finding.Rule = report.Warning, rules.NotEvaluated
		finding.Message = "the machine changes, and " + finding.Message + ", so every pod is taken to fit"
		return report.Findings{finding}
	case to.SizeDeclared && equality.Semantic.DeepEqual(from.Capacity, to.Capacity):
		return report.Findings{pair.After.Finding(report.Warning, rules.NotEvaluated, pair.After.Locations.Machine,
			"the machine changes, and its size is known only from the capacity annotations, which do not; it is assumed to stay the same",
			"check the annotations, or list the machine in --instance-types")}
	}
	return nil
}

// addUnsupported adds the objects that are not read, if they change.
func (plan *Plan) addUnsupported() {
	gone := make(map[nodepool.ID]*nodepool.Unsupported, len(plan.Before.Unsupported))
	for _, u := range plan.Before.Unsupported {
		gone[u.ID] = u
	}
	add := func(u *nodepool.Unsupported, action report.Action, changes ...report.Change) {
		if u.MakesNodes {
			plan.Unsupported = append(plan.Unsupported, PoolPlan{Name: u.ID.Pool, Namespace: u.ID.Namespace, Action: action, Changes: changes, Location: u.Location})
		}
		// A template that comes or goes shows in whatever refers to it.
		if u.MakesNodes || action == report.Unknown {
			plan.Findings = append(plan.Findings, u.Finding)
		}
	}
	for _, u := range plan.After.Unsupported {
		old := gone[u.ID]
		delete(gone, u.ID)
		if old == nil {
			add(u, report.Create)
		} else if old.Digest != u.Digest {
			add(u, report.Unknown, report.Change{Location: u.Location, From: new(report.Hidden), To: new(report.Hidden), Effect: report.Unknown})
		}
	}
	for _, u := range plan.Before.Unsupported {
		if gone[u.ID] != nil {
			add(u, report.Delete)
		}
	}
}

func newFindings(pair Pair) report.Findings {
	type fault struct{ rule, field, message string }
	old := map[fault]bool{}
	var findings report.Findings
	if pair.Before != nil {
		for _, f := range pair.Before.Findings {
			old[fault{f.Rule, f.Field, f.Message}] = true
			if f.Rule == rules.DuplicatePool {
				f.Severity, f.Fix = report.Warning, ""
				f.Message += "; the plan starts from that one"
				findings = append(findings, f)
			}
		}
	}
	if pair.After != nil {
		for _, f := range pair.After.Findings {
			if f.Severity == report.Error || !old[fault{f.Rule, f.Field, f.Message}] {
				findings = append(findings, f)
			}
		}
	}
	return findings
}
