package simulate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nodekit/nodekit/internal/coverage"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/taints"
)

// Input is what Schedule places, and where.
type Input struct {
	// Fleet's pools have passed CheckPools.
	Fleet     *nodepool.Fleet
	Nodes     *Nodes
	Workloads *workload.Set
	// Brief leaves out Feasible and Rejected for a workload whose pods all have a place.
	// Without it, they are left to each workload's Explain.
	Brief bool
}

type scheduler struct {
	*Cluster
	solution *Solution
	brief    bool
	result   report.Schedule
}

// Schedule says where each workload goes. A pool that is invalid or has no size
// is an error among the findings, and takes no pods.
func Schedule(ctx context.Context, in Input) (report.Schedule, error) {
	s := &scheduler{brief: in.Brief, result: report.Schedule{
		Findings:  slices.Concat(in.Nodes.Findings, in.Workloads.Findings, coverage.Findings(report.Note, in.Fleet, in.Workloads)),
		Coverage:  coverage.Of(in.Fleet, in.Workloads),
		Workloads: []report.ScheduledWorkload{}, Pools: []report.ScheduledPool{},
	}}
	s.result.Coverage.Pools += len(in.Nodes.Usable)
	usable := s.usable(in.Fleet)
	model := NewModel(in.Workloads, usable, in.Nodes.Usable)
	var err error
	if s.Cluster, err = model.Cluster(usable); err != nil {
		return report.Schedule{}, err
	}
	if s.solution, err = s.Solve(ctx); err != nil {
		return report.Schedule{}, err
	}
	s.addPools()
	s.addCost(in.Fleet)
	if in.Brief {
		s.addUsage()
	}
	for i, w := range slices.Concat(model.Workloads, in.Workloads.Daemons) {
		if err := ctx.Err(); err != nil {
			return report.Schedule{}, err
		}
		if w.Alternative {
			continue
		}
		entry := report.ScheduledWorkload{
			Object: w.Object(), Replicas: w.Replicas, Placed: map[string]int{},
			Feasible: []string{}, Relaxed: []report.Relaxation{}, Rejected: []report.Rejection{},
		}
		maps.Copy(entry.Placed, w.Running)
		switch {
		case w.Invalid:
			entry.Unplaced = w.Pending()
		case w.DaemonSet != nil:
			s.placeDaemon(&entry, w)
		default:
			s.place(&entry, w, i)
		}
		sortPools(entry.Feasible, entry.Rejected)
		s.result.Workloads = append(s.result.Workloads, entry)
	}
	slices.SortStableFunc(s.result.Workloads, func(a, b report.ScheduledWorkload) int { return cmp.Compare(a.Object, b.Object) })
	s.result.Findings = s.result.Findings.Sorted()
	return s.result, nil
}

func (s *scheduler) usable(fleet *nodepool.Fleet) (usable []*nodepool.Pool) {
	for _, maker := range fleet.NodeMakers() { // their nodes are missing from the result
		s.result.Findings = append(s.result.Findings, maker.Finding)
	}
	for _, p := range fleet.Pools {
		findings := p.Findings
		if p.Valid() && p.Node.Unsized == nil {
			usable = append(usable, p)
		} else if p.Valid() && p.Node.Launch != nil {
			sized, finding := withAnySize(p)
			usable, findings = append(usable, sized), append(slices.Clone(findings), finding)
		} else if p.Valid() { // the error takes the place of the pool's own warning
			findings = append(slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool { return f.Rule == rules.PoolSize }), *p.Node.Unsized)
		}
		s.result.Findings = append(s.result.Findings, findings...)
	}
	return usable
}

// withAnySize lets a pool that chooses its machines be judged by its labels and taints alone.
func withAnySize(p *nodepool.Pool) (*nodepool.Pool, report.Finding) {
	sized, finding := *p, *p.Node.Unsized
	sized.Node.Allocatable = Unbounded(p)
	finding.Severity, finding.Rule = report.Warning, rules.NotEvaluated
	finding.Message += ", so every pod is taken to fit, and the number of nodes says little"
	return &sized, finding
}

func (s *scheduler) addPools() {
	for _, p := range s.pools {
		added := s.solution.NewNodes[p.Name]
		starting := p.Min
		if p.Node.Launch != nil { // its Nodes are listed by themselves
			starting = max(starting-len(s.model.nodesOf(p)), 0)
		}
		s.result.Pools = append(s.result.Pools, report.ScheduledPool{Name: p.Name, Nodes: starting + added, NewNodes: added, MaxNodes: p.Max})
		s.result.Findings = append(s.result.Findings, s.GPUFindings(p.Name)...)
	}
	for _, node := range s.model.nodes {
		s.result.Pools = append(s.result.Pools, report.ScheduledPool{Name: node.Object.Name, Nodes: 1, MaxNodes: 1})
	}
	slices.SortFunc(s.result.Pools, func(a, b report.ScheduledPool) int { return cmp.Compare(a.Name, b.Name) })
}

func (s *scheduler) placeDaemon(entry *report.ScheduledWorkload, daemon *workload.Workload) {
	excluded, caveats := s.Exclusions(daemon)
	s.result.Findings = append(s.result.Findings, daemon.NotEvaluated(caveats)...)
	for _, p := range s.result.Pools {
		why := excluded[p.Name]
		if why == nil {
			entry.Feasible = append(entry.Feasible, p.Name)
			if entry.Replicas += p.Nodes; p.Nodes > 0 {
				entry.Placed[p.Name] = p.Nodes
			}
			continue
		}
		entry.Rejected = append(entry.Rejected, s.rejection(daemon, why.Rejection))
		if why.Reason == scheduling.ReasonResources { // the controller creates these pods all the same
			entry.Replicas, entry.Unplaced = entry.Replicas+p.Nodes, entry.Unplaced+p.Nodes
		}
	}
}

func (s *scheduler) place(entry *report.ScheduledWorkload, w *workload.Workload, index int) {
	placements := s.solution.Placements(index)
	for _, placement := range placements {
		if placement.Node != nil {
			name := cmp.Or(placement.Node.Pool, placement.Node.Name)
			entry.Placed[name]++
			addSteps(entry, name, placement.Steps)
		}
	}
	slices.SortStableFunc(entry.Relaxed, func(a, b report.Relaxation) int { return cmp.Compare(a.Pool, b.Pool) })
	var unplaced scheduling.Placement
	entry.Unplaced, unplaced = s.solution.Unplaced(index)
	placed := entry.Placed
	if !s.brief {
		entry.Explain = func() ([]string, []report.Rejection) {
			return s.explain(w, s.explainReplicas(w, placements), placed, unplaced)
		}
	}
	if len(placements) > 0 && entry.Unplaced == 0 {
		s.result.Findings = append(s.result.Findings, w.NotEvaluated(placements[len(placements)-1].NotEvaluated)...)
		return
	}
	explanation := s.explainReplicas(w, placements)
	if len(w.WithOwnClaims) > 0 { // the replicas without a claim, of which the least is known, come last
		explanation.NotEvaluated = placements[len(placements)-1].NotEvaluated
	}
	s.result.Findings = append(s.result.Findings, w.NotEvaluated(explanation.NotEvaluated)...)
	if allRun := entry.Unplaced == 0 && len(placed) > 0; s.brief && !allRun {
		entry.Feasible, entry.Rejected = s.explain(w, explanation, placed, unplaced)
	}
}

// explainReplicas calls a pool feasible if it takes one of the pending replicas. Those of a StatefulSet go by their
// own volumes, and the template stands for any others. The reasons are an unplaced replica's, if there is one.
func (s *scheduler) explainReplicas(w *workload.Workload, placements []scheduling.Placement) scheduling.Explanation {
	if len(w.WithOwnClaims) == 0 {
		return s.Explain(w.Pod)
	}
	unplaced := slices.IndexFunc(placements, func(p scheduling.Placement) bool { return p.Node == nil })
	explanation := s.Explain(w.Replica(w.Pod, max(unplaced, 0)))
	fits := map[string]scheduling.Fit{}
	for i := range min(len(w.WithOwnClaims)+1, len(placements)) {
		for _, fit := range s.Explain(w.Replica(w.Pod, i)).Feasible {
			fits[fit.Pool] = fit
		}
	}
	explanation.Feasible = slices.Collect(maps.Values(fits))
	explanation.Rejected = slices.DeleteFunc(explanation.Rejected, func(r scheduling.Rejection) bool {
		_, feasible := fits[r.Pool]
		return feasible
	})
	return explanation
}

// explain returns the pools that could take a workload's pod, and why the others do not.
func (s *scheduler) explain(w *workload.Workload, explanation scheduling.Explanation, placed map[string]int, unplaced scheduling.Placement) ([]string, []report.Rejection) {
	rejected := make([]report.Rejection, 0, len(explanation.Rejected))
	reject := func(r scheduling.Rejection) { rejected = append(rejected, s.rejection(w, r)) }
	feasible := map[string]bool{}
	for _, fit := range explanation.Feasible {
		feasible[fit.Pool] = true
	}
	for _, r := range explanation.Rejected {
		if placed[r.Pool] > 0 && r.Reason == scheduling.ReasonPodAffinity {
			feasible[r.Pool] = true // another workload's pod let it in
		} else {
			reject(r)
		}
	}
	if len(feasible) > 0 {
		for _, r := range unplaced.Rejections() {
			if r.Pool = cmp.Or(r.Pool, r.Node); feasible[r.Pool] {
				reject(r)
			}
		}
	}
	names := slices.AppendSeq([]string{}, maps.Keys(feasible))
	sortPools(names, rejected)
	return names, rejected
}

func sortPools(feasible []string, rejected []report.Rejection) {
	slices.Sort(feasible)
	slices.SortFunc(rejected, func(a, b report.Rejection) int { return cmp.Compare(a.Pool, b.Pool) })
}

func (s *scheduler) rejection(w *workload.Workload, r scheduling.Rejection) report.Rejection {
	why := s.Why(w.Pod, r)
	return report.Rejection{Pool: r.Pool, Reason: string(r.Reason), Message: subject(r) + why, Why: why}
}

func addSteps(entry *report.ScheduledWorkload, pool string, steps []scheduling.Step) {
	// A new step goes before the first known one that follows it, which keeps the engine's order.
	at := len(entry.Relaxed)
	for _, step := range slices.Backward(steps) {
		given := report.Relaxation{Pool: pool, Kind: string(step.Kind), Weight: int(step.Weight), Message: step.String()}
		if step.Kind == scheduling.StepTolerateTaint {
			given.Taint = taints.Format(step.Taint)
		}
		if known := slices.IndexFunc(entry.Relaxed, func(r report.Relaxation) bool { return r.Pool == pool && r.Message == given.Message }); known >= 0 {
			at = known
		} else {
			entry.Relaxed = slices.Insert(entry.Relaxed, at, given)
		}
		entry.Relaxed[at].Pods++
	}
}
