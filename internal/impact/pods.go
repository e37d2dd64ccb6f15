package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// An outlook is a workload's prospects on one side.
type outlook struct {
	scheduling.Explanation
	unplaced int
	// example is one of the unplaced pods.
	example scheduling.Placement
}

// A judgement compares a workload's prospects.
type judgement struct {
	*analysis
	*workload.Workload
	// pod is the workload's, less the rules that an empty node cannot meet.
	pod       *corev1.Pod
	then, now outlook
}

func (a *analysis) judgeWorkloads(ctx context.Context) error {
	if err := a.solve(ctx); err != nil {
		return err
	}
	var shortfalls []shortfall
	moreUnplaced := balances{}
	trends := a.trends()
	wasted := wastedStarts{}
	for i, w := range a.model.Workloads {
		if err := ctx.Err(); err != nil {
			return err
		}
		if w.Invalid {
			continue
		}
		j := &judgement{analysis: a, Workload: w, pod: withoutPodAffinity(w.Pod)}
		j.then.unplaced, j.then.example = a.before.solution.Unplaced(i)
		j.now.unplaced, j.now.example = a.after.solution.Unplaced(i)
		if j.now.Explanation = a.after.Explain(j.pod); j.wantsNothing() {
			continue
		}
		j.then.Explanation = a.before.Explain(j.pod)
		j.judgeScaleFromZero(wasted)
		switch {
		case len(j.then.Feasible) == 0:
			if len(j.now.Feasible) == 0 { // perhaps only for want of what cannot be known
				a.findings = append(a.findings, w.NotEvaluated(nil)...)
			}
		case len(j.now.Feasible) == 0:
			j.reportStranded(j.now.Rejected)
		case j.lostItsPartner():
			j.reportStranded(j.now.example.Rejections())
		default:
			j.judgeSteps()
			trend := j.trend(trends)
			j.noteCaveats(trend)
			if moreUnplaced.add(j.now.Feasible, j.now.unplaced-j.then.unplaced); j.now.unplaced > j.then.unplaced {
				shortfalls = append(shortfalls, shortfall{j.describeShortfall(trend), j.now.Feasible[0].Pool, trend.shrank != ""})
			}
		}
	}
	for _, s := range shortfalls {
		// Where room was short already, packing anew may only move the want to another workload.
		if s.direct || moreUnplaced.of(s.pool).pods > 0 {
			a.findings = append(a.findings, s.finding)
		}
	}
	a.reportWastedStarts(wasted)
	return nil
}

// wantsNothing reports whether the workload is so well off that it cannot have been better.
func (j *judgement) wantsNothing() bool {
	return len(j.now.Feasible) > 0 && len(j.now.Feasible[0].Steps) == 0 && j.now.unplaced+j.then.unplaced == 0 &&
		len(j.now.NotEvaluated)+len(j.Caveats) == 0 && j.pod == j.Pod && j.after.atZero == nil
}

// withoutPodAffinity leaves required pod affinity to the solution, where the other pods are.
func withoutPodAffinity(pod *corev1.Pod) *corev1.Pod {
	if a := pod.Spec.Affinity; a == nil || a.PodAffinity == nil || len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) == 0 {
		return pod
	}
	pod = pod.DeepCopy()
	pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
	return pod
}

// lostItsPartner reports whether a pod affinity that was met now keeps every replica out.
func (j *judgement) lostItsPartner() bool {
	if j.pod == j.Pod || j.then.unplaced == j.Replicas || j.now.unplaced < j.Replicas {
		return false
	}
	return !slices.ContainsFunc(j.now.example.Rejections(), func(r scheduling.Rejection) bool { return r.Reason == scheduling.ReasonPoolFull })
}

// A trend is what became of the pools that a workload could use. Each field names
// the best such pool, or is empty.
type trend struct {
	// lost is of no use now, shrank is that or may have less room, and rebuilt has other machines.
	lost, shrank, rebuilt string
}

// trends returns that of each pool by itself, under its name before the change.
func (a *analysis) trends() map[string]trend {
	trends := make(map[string]trend, len(a.was))
	for name, c := range a.was {
		var t trend
		if c.After != nil && c.machinesDiffer() {
			t.rebuilt = name
		}
		if c.After == nil || c.After.Nodes.Max < c.Before.Nodes.Max {
			t.shrank = name
		} else {
			for resource, had := range c.Before.Nodes.Allocatable {
				if had.Cmp(c.After.Nodes.Allocatable[resource]) > 0 {
					t.shrank = name
				}
			}
		}
		trends[name] = t
	}
	return trends
}

func (j *judgement) trend(ofPools map[string]trend) (t trend) {
	kept := make(map[*change]bool, len(j.now.Feasible))
	for _, fit := range j.now.Feasible {
		kept[j.is[fit.Pool]] = true
	}
	for _, fit := range j.then.Feasible {
		own := ofPools[fit.Pool]
		if !kept[j.was[fit.Pool]] {
			own.lost, own.shrank = fit.Pool, fit.Pool
		}
		t = trend{cmp.Or(t.lost, own.lost), cmp.Or(t.shrank, own.shrank), cmp.Or(t.rebuilt, own.rebuilt)}
	}
	return t
}

// noteCaveats lists what a clean verdict rests on, if the change bears on the workload.
func (j *judgement) noteCaveats(t trend) {
	if t.lost == "" && t.rebuilt == "" {
		return
	}
	caveats := slices.DeleteFunc(slices.Clone(j.now.NotEvaluated), func(c scheduling.Caveat) bool {
		return c.Kind == scheduling.CaveatSchedulingGates || c.Field == "spec.priorityClassName" || c.Kind == scheduling.CaveatVolume && t.lost == ""
	})
	notes := j.NotEvaluated(caveats)
	if j.pod != j.Pod && j.then.unplaced == j.Replicas {
		notes = append(notes, j.Finding(report.Note, rules.NotEvaluated, j.Field("spec.affinity.podAffinity"),
			"its required pod affinity is not checked, since none of its pods had a place before", "add the workloads that it must run beside"))
	}
	for _, note := range notes {
		note.Pool = j.nameOf(cmp.Or(t.lost, t.rebuilt))
		note.Message = j.Object() + ": " + note.Message
		j.findings = append(j.findings, note)
	}
}

// nameOf returns what the plan calls a pool that had a name before the change.
func (a *analysis) nameOf(before string) string { return a.was[before].written.Pool().Name }

func (j *judgement) judgeSteps() {
	was, now := j.then.Feasible[0], j.now.Feasible[0]
	wasTaints, wasWeight := tally(was.Steps)
	nowTaints, nowWeight := tally(now.Steps)
	if len(wasTaints) == 0 && len(nowTaints) > 0 {
		tolerations := scheduling.Relax(&corev1.Pod{}, now.Steps).Spec.Tolerations
		j.report(j.Workload, report.Warning, rules.WorkloadLastResort, now.Pool, "spec.tolerations",
			fmt.Sprintf("%s now fits only on pools with a PreferNoSchedule taint that it does not tolerate, such as %s on %s", j.Object(), formatTaints(nowTaints), now.Pool),
			"if that is meant, add to its tolerations: "+simulate.Tolerations(tolerations))
	}
	if nowWeight <= wasWeight {
		return
	}
	var dropped []string
	field := ""
	for _, step := range now.Steps {
		if step.Kind != scheduling.StepTolerateTaint && !slices.Contains(was.Steps, step) {
			dropped, field = append(dropped, strings.TrimPrefix(step.String(), "drop ")), cmp.Or(field, fieldOfStep(step))
		}
	}
	j.report(j.Workload, report.Warning, rules.PreferenceLost, j.nameOf(was.Pool), field,
		fmt.Sprintf("%s loses its %s, which %s met; its best pool is now %s", j.Object(), strings.Join(dropped, " and "), was.Pool, now.Pool),
		"keep a pool that meets the preference and has no taint in its way, or update the preference")
}

// tally returns the soft taints among the steps, and the weight of the rest.
func tally(steps []scheduling.Step) (taints []corev1.Taint, weight int32) {
	for _, step := range steps {
		if weight += step.Weight; step.Kind == scheduling.StepTolerateTaint {
			taints = append(taints, step.Taint)
		}
	}
	return taints, weight
}

func fieldOfStep(step scheduling.Step) string {
	if step.Kind == scheduling.StepDropSpread {
		return fmt.Sprintf("spec.topologySpreadConstraints[%d]", step.Index)
	}
	rule := map[scheduling.StepKind]string{
		scheduling.StepDropNodeAffinity: "nodeAffinity", scheduling.StepDropPodAffinity: "podAffinity", scheduling.StepDropPodAntiAffinity: "podAntiAffinity",
	}[step.Kind]
	return fmt.Sprintf("spec.affinity.%s.preferredDuringSchedulingIgnoredDuringExecution[%d]", rule, step.Index)
}

// A shortfall is direct if one of the workload's own pools was lost or shrank.
type shortfall struct {
	finding report.Finding
	// pool is one that the workload still fits.
	pool   string
	direct bool
}

// balances has, by pool, how many more pods lack room than before. Pools that serve
// one such workload share a balance, so that a gain elsewhere cannot hide a loss.
type balances map[string]*balance

type balance struct {
	pods       int
	mergedInto *balance
}

func (b balances) of(pool string) *balance {
	at := cmp.Or(b[pool], &balance{})
	for at.mergedInto != nil {
		at = at.mergedInto
	}
	b[pool] = at
	return at
}

func (b balances) add(fits []scheduling.Fit, pods int) {
	if pods == 0 {
		return
	}
	shared := b.of(fits[0].Pool)
	shared.pods += pods
	for _, fit := range fits[1:] {
		if other := b.of(fit.Pool); other != shared {
			shared.pods, other.mergedInto = shared.pods+other.pods, shared
		}
	}
}

func (j *judgement) describeShortfall(t trend) report.Finding {
	const most = 3
	var causes []string
	fix := "raise the maximum size of a pool that it fits, or add one"
	if spec := &j.Pod.Spec; len(spec.TopologySpreadConstraints) > 0 || j.pod != j.Pod || spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		for _, r := range j.now.example.Rejections() {
			if len(causes) < most && r.Reason != scheduling.ReasonPoolFull && hasPool(j.now.Feasible, r.Pool) {
				causes, fix = append(causes, r.Message()), "keep enough nodes and zones for its spread and affinity, or loosen those"
			}
		}
	}
	if len(causes) == 0 {
		for _, fit := range j.now.Feasible[:min(len(j.now.Feasible), most)] {
			causes = append(causes, fmt.Sprintf("%s is full at %s", fit.Pool, report.Plural(j.is[fit.Pool].After.Nodes.Max, "node")))
		}
	}
	if more := len(j.now.Feasible) - len(causes); more > 0 {
		causes = append(causes, "no room on "+report.Plural(more, "other pool"))
	}
	finding := j.Finding(report.Warning, rules.ReplicasUnplaced, j.CountField(), fmt.Sprintf("%s has room for %d of %s, and had it for %d: %s",
		j.Object(), j.Replicas-j.now.unplaced, report.Plural(j.Replicas, "replica"), j.Replicas-j.then.unplaced, strings.Join(causes, "; ")), fix)
	if finding.Pool = j.now.Feasible[0].Pool; t.shrank != "" {
		finding.Pool = j.nameOf(t.shrank)
	}
	return finding
}

func hasPool(fits []scheduling.Fit, name string) bool {
	return slices.ContainsFunc(fits, func(fit scheduling.Fit) bool { return fit.Pool == name })
}
