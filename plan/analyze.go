package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nodekit/nodekit/internal/coverage"
	"github.com/nodekit/nodekit/internal/impact"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/source"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// Analyze compares two versions of a fleet. It validates only after, so that an invalid
// pool can be repaired. One side may hold no pool.
//
// What is wrong with the change is in the report. The error is for an analysis that
// could not be made: bad options, a cancelled context, or input that cannot be read.
// In the last case the report has an unreadable-input finding for each fault.
func Analyze(ctx context.Context, before, after Input, opts Options) (Report, error) {
	result, err := analyze(ctx, before, after, opts)
	if err != nil {
		return newReport(manifest.Findings(err), nil, report.Coverage{}), err
	}
	return result, nil
}

// documents is an input that has been read.
type documents struct {
	manifest.Input
	*manifest.Contents
}

func analyze(ctx context.Context, beforeInput, afterInput Input, opts Options) (Report, error) {
	poolOptions, err := opts.forPools()
	if err != nil {
		return Report{}, err
	}
	var errs []error
	read := func(in Input) documents {
		contents, err := manifest.Input(in).Load(ctx)
		errs = append(errs, err)
		return documents{manifest.Input(in), contents}
	}
	before, after := read(beforeInput), read(afterInput)
	workloadsBefore, workloads := read(opts.WorkloadsBefore), read(opts.Workloads)
	if err := cmp.Or(ctx.Err(), errors.Join(errs...)); err != nil {
		return Report{}, err
	}

	in := nodepool.Input{Ctx: ctx, Options: poolOptions, Nodes: source.Nodes(before.Documents, workloadsBefore.Documents, workloads.Documents, after.Documents)}
	in.Others = slices.Concat(before.Documents, workloadsBefore.Documents, workloads.Documents)
	oldFleet, newFleet, err := loadFleets(in, before, after)
	if err != nil {
		return Report{}, err
	}
	unchecked, findings := manifest.ListUnchecked([]*manifest.Contents{after.Contents, workloads.Contents}, before.Contents, workloadsBefore.Contents)
	newFleet.Unchecked = append(newFleet.Unchecked, unchecked...)
	if workloads.Given() {
		newFleet.Unchecked = append(newFleet.Unchecked, workload.LeftOut(after.Documents, workloads.Documents)...)
	}
	findings = append(findings, checkNotEmpty(newFleet, after)...)
	if opts.Cluster != "" || workloads.Given() {
		cluster, err := nodepool.ChooseCluster(slices.Concat(oldFleet.Pools, newFleet.Pools), opts.Cluster)
		if err != nil {
			return Report{}, err
		}
		oldFleet, newFleet = oldFleet.Of(cluster), newFleet.Of(cluster)
	}

	change := impact.Compare(oldFleet, newFleet)
	oldSet, set, err := readWorkloads(ctx, workloadsBefore, workloads)
	if err != nil {
		return Report{}, err
	}
	// A Node that cannot be used is left out, and its pods are placed anew.
	nodes, _ := simulate.ReadNodes(slices.Concat(before.Documents, workloadsBefore.Documents, workloads.Documents, after.Documents), nil)
	workloadFindings, err := checkWorkloads(ctx, change, oldSet, set, nodes.Usable)
	if err != nil {
		return Report{}, err
	}
	cost, costFindings, err := change.Cost(ctx, oldSet, set, nodes.Usable)
	if err != nil {
		return Report{}, err
	}
	rolloutFindings, err := change.Rehearse(ctx, set, nodes.Usable)
	if err != nil {
		return Report{}, err
	}
	checked := coverage.Of(newFleet, set)
	checked.Pools = len(change.Pools)
	findings = slices.Concat(findings, change.Findings, workloadFindings, costFindings, rolloutFindings)
	tracer := manifest.NewTracer(after.Contents, workloads.Contents)
	tracer.Trace(findings)
	for i, pool := range change.Pools {
		change.Pools[i].Location = tracer.Locate(pool.Location)
	}
	result := newReport(findings, slices.Concat(change.Pools, change.Unsupported), checked)
	result.HourlyCost = (*Cost)(cost)
	return result, nil
}

func loadFleets(in nodepool.Input, before, after documents) (oldFleet, newFleet *nodepool.Fleet, err error) {
	in.Documents, in.IsBefore = before.Documents, true
	oldFleet, beforeErr := source.Load(in)
	in.Documents, in.IsBefore, in.Before = after.Documents, false, oldFleet
	newFleet, afterErr := source.Load(in)
	if err := errors.Join(before.Trace(beforeErr), after.Trace(afterErr)); err != nil {
		return nil, nil, err
	}
	if len(oldFleet.Pools)+len(newFleet.Pools) == 0 {
		noPool := func(side documents) error { return side.Explain(source.NoPoolIn(side.Name(), side.Documents...)) }
		return nil, nil, errors.Join(noPool(before), noPool(after))
	}
	return oldFleet, newFleet, nil
}

func checkNotEmpty(fleet *nodepool.Fleet, after documents) report.Findings {
	if len(fleet.Pools) > 0 {
		return nil
	}
	return report.Findings{report.Location{File: after.Name()}.Finding(report.Warning, rules.NotEvaluated,
		"AFTER holds no pool, so every pool is planned as deleted; a render that failed looks the same",
		"check the path, and the command that rendered it")}
}

// readWorkloads returns nil sets if there are no workloads.
func readWorkloads(ctx context.Context, before, after documents) (oldSet, newSet *workload.Set, err error) {
	if !after.Given() {
		return nil, nil, nil
	}
	newSet, err = workload.ReadPaths(ctx, after.Contents, workload.Options{})
	oldSet = newSet
	if err == nil && before.Given() {
		oldSet, err = workload.ReadPaths(ctx, before.Contents, workload.Options{IsBefore: true})
	}
	return oldSet, newSet, err
}

// checkWorkloads returns what the change does to workloads. If none were given, it checks the
// platform's known add-ons.
func checkWorkloads(ctx context.Context, change *impact.Plan, before, after *workload.Set, nodes []scheduling.Node) (report.Findings, error) {
	if after == nil {
		return append(impact.Addons(impact.Pairs(change.Before.Pools, change.After.Pools), change.After.Addons), change.StrandedAddons()...), nil
	}
	return change.Workloads(ctx, before, after, nodes)
}
