// Package rollout rehearses how a change takes nodes away: whether each drain ends, and
// what goes down on the way. It knows no platform.
//
// A rehearsal is one simulated rollout, with one order of deleting machines and one placement of pods. A real
// rollout may take any other, so a rehearsal alone gives only a warning. An error needs one of the proofs in
// refusal.go, capacity.go and volumes.go, which hold for every order and placement.
package rollout

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// Change is what happens to one pool. Before is nil if it is created, and After if it is deleted.
type Change struct {
	Before, After *nodepool.Pool
	Action        report.Action
	// Held is set if the nodes are out of date, and none is replaced yet.
	Held bool
	// Blocked is set if the platform has found a node that is never drained.
	Blocked bool

	// staying counts the nodes that Only has left out. uncertain is set if it could not tell which those are.
	staying   int
	uncertain bool
}

// Workloads is what runs in the cluster of some pools.
type Workloads struct {
	Set *workload.Set
	// Workloads are the set's, as the engine is to see them.
	Workloads []*workload.Workload
	// Before and After describe the pools to the engine, each under its name, and the DaemonSets.
	Before, After scheduling.Cluster
	// Nodes are those of the input, without their pods.
	Nodes []scheduling.Node
	// LabelKeys are the node labels that some rule asks about.
	LabelKeys []string
	// OtherNodes is set if the cluster has node makers that were not read.
	OtherNodes bool
	// New has the workloads that the change adds. Their pods may never be on an old node.
	New sets.Set[*workload.Workload]
}

// Result is the outcome of [Rehearse].
type Result struct {
	// Rollouts has an entry for each change, which is nil if no node goes.
	Rollouts []*report.Rollout
	Findings report.Findings
}

// analysis holds what every rehearsal of a change shares.
type analysis struct {
	*Workloads
	pools []*pool
	// byName has each pool under its name, and byNode under those of its Nodes.
	byName, byNode map[string]*pool

	apps []*app
	// pods are those that are rehearsed, and finished the ones that have run to completion.
	pods, finished  []*pod
	byObject        map[*corev1.Pod]*pod
	budgets         []*budget
	budgetOf        map[*policyv1.PodDisruptionBudget]*budget
	volumes         localVolumes
	ruleSets        [][]nodepool.DrainRule
	namespaceLabels map[string]labels.Set
	// cluster has what pods refer to, and neither pools nor nodes.
	cluster scheduling.Cluster

	// drainedPools is before, with only the pools that are drained.
	before, after, drainedPools *emptyCluster
	start                       *start
	findings                    report.Findings
}

// TakesNodes reports whether some node may go, so that the workloads matter.
func TakesNodes(changes []Change) bool {
	return slices.ContainsFunc(changes, func(change Change) bool { return newPool(change).mayLoseNodes() })
}

// Rehearse steps through the changes to the pools of one cluster, which share budgets and
// capacity. Without workloads, which may be nil, it gives only each rollout's pace.
func Rehearse(ctx context.Context, changes []Change, workloads *Workloads) (Result, error) {
	a := &analysis{Workloads: workloads, byName: map[string]*pool{}, byNode: map[string]*pool{}}
	for _, change := range changes {
		a.addPool(change)
	}
	if workloads != nil && a.checkSize() {
		if err := a.rehearse(ctx); err != nil {
			return Result{}, err
		}
	}
	result := Result{Findings: a.findings}
	for _, p := range a.pools {
		result.Rollouts = append(result.Rollouts, p.rollout())
		result.Findings = append(result.Findings, p.surgeFindings()...)
	}
	return result, nil
}

func (a *analysis) rehearse(ctx context.Context) error {
	a.findings = slices.Clone(a.Set.BudgetFindings)
	a.readVolumes()
	a.readDrainRules()
	a.readPods()
	if err := a.findStart(ctx); err != nil {
		return err
	}
	a.readBudgets()
	observed, err := a.runAll(ctx)
	if err != nil {
		return err
	}
	// The later ones leave out the pods that the earlier ones have reported.
	for _, step := range []func(){
		a.reportUnmatchedPools, a.reportLocalVolumes,
		func() { a.reportPodsWithoutPlace(observed.unplaced) }, a.reportBlockingDaemons,
		a.reportRefusals, a.reportWaits, a.reportUnmatchedBudgets, a.reportFinishedPods, a.reportTemporaryPods,
		func() { a.reportStalls(ctx, observed.stalls) }, a.reportOtherStops,
		a.reportBarePods, a.reportDrainLoops,
		func() { a.reportInterruptions(ctx, observed.outages) },
	} {
		step()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// report adds a finding about a pool.
func (a *analysis) report(p *pool, finding report.Finding) {
	finding.Pool = p.name
	if p.uncertain && finding.Severity == report.Error {
		finding.Severity = report.Warning
		finding.Message += "; that holds if the node is among those that the edit replaces"
	}
	a.findings = append(a.findings, finding)
}

func severity(certain bool) report.Severity {
	if certain {
		return report.Error
	}
	return report.Warning
}
