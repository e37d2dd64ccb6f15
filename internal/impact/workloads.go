package impact

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

const nvidia = workload.NVIDIA

// A side is the cluster before the change, or after it.
type side struct {
	*simulate.Cluster
	// pools are those that may have nodes.
	pools []*pool.Pool
	// solution is nil before the change if no verdict depends on it.
	solution *simulate.Solution
	// atZero is the autoscaler's view of the pools that scale from zero, if any do.
	atZero *scheduling.Scheduler
}

// A change is a pool as it is simulated on each side. It is nil on a side where it
// can have no nodes.
type change struct {
	Pair
	// written is the pool as the input has it.
	written Pair
}

type analysis struct {
	model         *simulate.Model
	before, after side
	changes       []change
	// was and is find a change by the name of its pool before and after.
	was, is  map[string]*change
	findings report.Findings
}

// Workloads reports what a change to one cluster's pools newly does to its workloads.
// The error is the context's, or joins a *manifest.Error for each limit that is passed.
func Workloads(ctx context.Context, pairs []Pair, set *workload.Set) (report.Findings, error) {
	a := &analysis{was: map[string]*change{}, is: map[string]*change{}, changes: make([]change, len(pairs))}
	for i, pair := range pairs {
		c := &a.changes[i]
		if *c = a.simulated(pair); c.Before != nil {
			a.before.pools, a.was[c.Before.Name] = append(a.before.pools, c.Before), c
		}
		if c.After != nil {
			a.after.pools, a.is[c.After.Name] = append(a.after.pools, c.After), c
		}
	}
	if err := cmp.Or(simulate.CheckPools(a.after.pools), simulate.CheckPools(a.before.pools)); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(a.changes, change.differs) {
		return a.findings, nil
	}
	a.noteBlindSpots(set)
	a.model = simulate.NewModel(set, slices.Concat(a.before.pools, a.after.pools), nil)
	if err := errors.Join(a.before.compile(a.model), a.after.compile(a.model)); err != nil {
		return nil, err
	}
	for _, daemon := range a.model.Daemons {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		a.judgeDaemon(daemon)
	}
	a.judgeOutages()
	a.judgeEvictions()
	err := a.judgeWorkloads(ctx)
	return a.findings, err
}

func (s *side) compile(model *simulate.Model) (err error) {
	if s.Cluster, err = model.Cluster(s.pools); err != nil {
		return err
	}
	s.atZero, err = s.AtZero()
	return err
}

// solve packs the pods. How they fitted before matters only if some that have a pool lack room now.
func (a *analysis) solve(ctx context.Context) (err error) {
	if a.after.solution, err = a.after.Solve(ctx); err != nil {
		return err
	}
	for i, w := range a.model.Workloads {
		if unplaced, _ := a.after.solution.Unplaced(i); unplaced > 0 && len(a.after.Explain(withoutPodAffinity(w.Pod)).Feasible) > 0 {
			a.before.solution, err = a.before.Solve(ctx)
			break
		}
	}
	return err
}

// simulated decides what stands for a pool that is invalid, has no size, or may have no nodes.
func (a *analysis) simulated(pair Pair) change {
	c := change{pair, pair}
	if c.After != nil && !c.After.Valid() && c.Before != nil {
		if c.differs() {
			a.findings = append(a.findings, c.After.Finding(report.Note, rules.NotEvaluated, c.After.Locate(""),
				"the pool has errors, so workloads are judged as if it stayed as it was", "correct the errors and plan again"))
		}
		c.After = c.Before
	}
	withSize := func(p *pool.Pool, size corev1.ResourceList) *pool.Pool {
		sized := *p
		sized.Nodes.Allocatable = simulate.Unbounded(p)
		// Devices are known from the pool itself.
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods} {
			if amount, known := size[name]; known {
				sized.Nodes.Allocatable[name] = amount
			}
		}
		return &sized
	}
	if c.After != nil && c.After.Nodes.Allocatable == nil {
		c.After = withSize(c.After, nil)
	}
	// With the size that it ends at, an unknown size is never blamed for a loss.
	if c.Before != nil && c.Before.Nodes.Allocatable == nil {
		c.Before = withSize(c.Before, cmp.Or(c.After, c.Before).Nodes.Allocatable)
	}
	for _, p := range []**pool.Pool{&c.Before, &c.After} {
		if *p != nil && ((*p).Nodes.Max == 0 || (*p).Name == "") {
			*p = nil
		}
	}
	return c
}

// differs reports whether pods could tell the two versions apart.
func (c change) differs() bool {
	if c.Before == nil || c.After == nil {
		return c.Before != c.After
	}
	from, to := c.Before.Nodes, c.After.Nodes
	return c.nodesDiffer() || from.Min != to.Min || from.Max != to.Max || from.Priority != to.Priority ||
		!equality.Semantic.DeepEqual(c.Before.Advertised, c.After.Advertised)
}

// nodesDiffer is for a pool that is on both sides.
func (c change) nodesDiffer() bool {
	from, to := c.Before.Nodes, c.After.Nodes
	return c.machinesDiffer() || !maps.Equal(from.Labels, to.Labels) || !sets.New(from.Taints...).Equal(sets.New(to.Taints...))
}

// machinesDiffer reports a change that may show in labels and resources that are not simulated.
func (c change) machinesDiffer() bool {
	from, to := c.Before.Nodes, c.After.Nodes
	setting := func(name string) bool { return c.Before.Settings[name].Value != c.After.Settings[name].Value }
	unsized := from.Unsized != nil || to.Unsized != nil
	return from.InstanceType != to.InstanceType || from.Zone != to.Zone || setting("gpus") || unsized && setting("instanceType") ||
		!equality.Semantic.DeepEqual(from.Allocatable, to.Allocatable)
}

// noteBlindSpots tells of the input that the analysis has to go without.
func (a *analysis) noteBlindSpots(set *workload.Set) {
	// The change causes none of these, so they do not fail it.
	for _, finding := range set.Findings {
		if finding.Severity = report.Note; finding.Rule == rules.WorkloadInvalid {
			finding.Message += "; the workload is not evaluated"
		}
		a.findings = append(a.findings, finding)
	}
	for _, c := range a.changes {
		var finding report.Finding
		switch {
		case c.After != nil && c.After.Nodes.Unsized != nil:
			finding = *c.After.Nodes.Unsized
			finding.Severity = report.Warning
			finding.Message += ", so every pod is taken to fit"
		case c.Before != nil && c.Before.Nodes.Unsized != nil:
			finding = *c.Before.Nodes.Unsized
			finding.Severity, finding.Fix = report.Note, ""
			finding.Message += ", so what fitted there before the change is not known"
		default:
			continue
		}
		finding.Rule = rules.NotEvaluated
		a.findings = append(a.findings, finding)
	}
}

// report adds a finding about a workload, at a field of its pod.
func (a *analysis) report(w *workload.Workload, severity report.Severity, rule, pool, field, message, fix string) {
	finding := w.Finding(severity, rule, w.Field(field), message, fix)
	finding.Pool = pool
	a.findings = append(a.findings, finding)
}
