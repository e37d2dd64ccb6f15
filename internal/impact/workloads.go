package impact

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nodekit/nodekit/internal/coverage"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// A side is the cluster before the change, or after it.
type side struct {
	*simulate.Cluster
	model *simulate.Model
	// pools are those that may have nodes.
	pools []*nodepool.Pool
	// solution is nil before the change if no verdict depends on it.
	solution *simulate.Solution
	// atZero is the autoscaler's view of the pools that scale from zero, if any do.
	atZero *scheduling.Scheduler
}

type analysis struct {
	plan          *Plan
	before, after side
	changes       []change
	// was and is find a change by the name of its pool before and after.
	was, is map[string]*change
	// nodesChange is set if some pool's nodes come, go or become others.
	nodesChange bool
	// severalPlatforms is set if the pools of both sides have more than one OS or architecture.
	severalPlatforms bool
	// oldWorkloads has the index of each object in the model before the change, and
	// oldDaemons the daemons there. Both are nil if the two sides share a model.
	oldWorkloads map[string]int
	oldDaemons   map[string]*workload.Workload

	others        otherNodes
	daemonChanges map[daemonKey]daemonChanges
	// daemonUncertainties is by the first daemons with the same pod, before and after.
	daemonUncertainties map[[2]*workload.Workload][]poolUncertainty
	findings            report.Findings
}

// Workloads reports what a change to one cluster's pools newly does to its workloads,
// which may be the same on both sides. The nodes are those of the input. The error is the context's, or joins a
// *manifest.Error for each limit that is passed.
func (plan *Plan) Workloads(ctx context.Context, before, after *workload.Set, nodes []scheduling.Node) (report.Findings, error) {
	a := newAnalysis(plan)
	if err := cmp.Or(simulate.CheckPools(a.after.pools), simulate.CheckPools(a.before.pools)); err != nil {
		return nil, err
	}
	differs := slices.ContainsFunc(a.changes, change.differs) || before != after
	if a.nodesChange {
		a.findings = append(a.findings, coverage.Findings(report.Warning, plan.After, after)...)
	} else if !differs {
		return a.findings, nil
	}
	a.noteFaults(after)
	if differs {
		a.noteUnknownSizes()
	}
	if err := a.compile(before, after); err != nil {
		return nil, err
	}
	if err := a.findOtherNodes(nodes); err != nil {
		return nil, err
	}
	for _, daemon := range a.after.model.Daemons {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		a.judgeDaemon(daemon)
		a.judgeDaemonUncertainties(daemon)
	}
	a.judgeOutages()
	a.judgeEvictions()
	err := a.judgeWorkloads(ctx)
	return a.findings, err
}

func newAnalysis(plan *Plan) *analysis {
	a := &analysis{plan: plan, was: map[string]*change{}, is: map[string]*change{}, changes: make([]change, len(plan.Pools))}
	a.daemonChanges, a.daemonUncertainties = map[daemonKey]daemonChanges{}, map[[2]*workload.Workload][]poolUncertainty{}
	for i, written := range plan.Pools {
		a.changes[i] = newChange(written)
		c := &a.changes[i]
		if c.Before != nil {
			a.before.pools, a.was[c.Before.Name] = append(a.before.pools, c.Before), c
		}
		if c.After != nil {
			a.after.pools, a.is[c.After.Name] = append(a.after.pools, c.After), c
		}
		if c.ignored {
			a.findings = append(a.findings, written.After.Finding(report.Note, rules.NotEvaluated, written.After.Locations.Pool,
				"the pool has errors, so workloads are judged as if it stayed as it was", "correct the errors and plan again"))
		}
		a.nodesChange = a.nodesChange || c.changesNodes()
	}
	a.severalPlatforms = severalPlatforms(slices.Concat(a.before.pools, a.after.pools))
	return a
}

func (a *analysis) compile(before, after *workload.Set) error {
	a.plan.simulated = a
	pools := slices.Concat(a.before.pools, a.after.pools)
	a.after.model = simulate.NewModel(after, pools, nil)
	a.before.model = a.after.model
	if before != after {
		a.before.model = simulate.NewModel(before, pools, nil)
		a.oldWorkloads, a.oldDaemons = map[string]int{}, map[string]*workload.Workload{}
		for i, w := range a.before.model.Workloads {
			if !w.Alternative && !w.Invalid {
				a.oldWorkloads[w.Object()] = i
			}
		}
		for _, daemon := range slices.Backward(a.before.model.Daemons) {
			a.oldDaemons[daemon.Object()] = daemon
		}
	}
	return errors.Join(a.before.compile(), a.after.compile())
}

func (s *side) compile() (err error) {
	if s.Cluster, err = s.model.Cluster(s.pools); err != nil {
		return err
	}
	s.atZero, err = s.AtZero()
	return err
}

// oldDaemon returns a daemon as it was before the change, or nil if it is new.
func (a *analysis) oldDaemon(daemon *workload.Workload) *workload.Workload {
	if a.oldDaemons == nil {
		return daemon
	}
	return a.oldDaemons[daemon.Object()]
}

// isNew reports whether the change adds a workload.
func (a *analysis) isNew(w *workload.Workload) bool {
	if a.oldWorkloads == nil {
		return false
	}
	_, existed := a.oldWorkloads[w.Object()]
	return !existed
}

// oldIndex turns the index of a workload after the change into that before it, if it was there.
func (a *analysis) oldIndex(index int) (old int, existed bool) {
	if a.oldWorkloads == nil {
		return index, true
	}
	old, existed = a.oldWorkloads[a.after.model.Workloads[index].Object()]
	return old, existed
}

// solve packs the pods. How they fitted before matters only if some that have a pool lack room now.
func (a *analysis) solve(ctx context.Context) (err error) {
	if a.after.solution, err = a.after.Solve(ctx); err != nil {
		return err
	}
	for i, w := range a.after.model.Workloads {
		if unplaced, _ := a.after.solution.Unplaced(i); unplaced > 0 && len(a.after.Explain(withoutPodAffinity(w.Pod)).Feasible) > 0 {
			a.before.solution, err = a.before.Solve(ctx)
			break
		}
	}
	return err
}

// noteFaults tells of faults in the workloads. The change causes none, so they do not fail it.
func (a *analysis) noteFaults(set *workload.Set) {
	for _, finding := range set.Findings {
		finding.Severity = report.Note
		if finding.Rule == rules.WorkloadInvalid {
			finding.Message += "; the workload is not evaluated"
		}
		a.findings = append(a.findings, finding)
	}
}

func (a *analysis) noteUnknownSizes() {
	for _, c := range a.changes {
		var finding report.Finding
		switch {
		case c.After != nil && c.After.Node.Unsized != nil:
			if c.Before != nil && c.Before.Node.Machine != c.After.Node.Machine { // the plan has warned of that
				continue
			}
			finding = *c.After.Node.Unsized
			finding.Severity = report.Warning
			finding.Message += ", so every pod is taken to fit"
		case c.Before != nil && c.Before.Node.Unsized != nil:
			finding = *c.Before.Node.Unsized
			finding.Severity, finding.Fix = report.Note, ""
			finding.Message += ", so what fitted there before the change is not known"
		default:
			continue
		}
		finding.Rule = rules.NotEvaluated
		a.findings = append(a.findings, finding)
	}
}

// report adds a finding about a workload, at a field of its pod. It is shown together
// with those of the rule that have the same cause and fix.
func (a *analysis) report(w *workload.Workload, severity report.Severity, rule, pool, field, cause, message, fix string) {
	finding := w.Finding(severity, rule, w.Field(field), message, fix)
	finding.Pool, finding.Cause = pool, cause+"; "+fix
	a.findings = append(a.findings, finding)
}
