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

// A schedulingResult is how a workload fares on one side.
type schedulingResult struct {
	scheduling.Explanation
	// pod is the workload's on that side, less the rules that an empty node cannot meet.
	pod                *corev1.Pod
	replicas, unplaced int
	// example is one of the unplaced pods.
	example scheduling.Placement
}

// A judgement compares how a workload fares before the change and after it.
type judgement struct {
	*analysis
	*workload.Workload
	// index is the workload's in the model after the change.
	index     int
	then, now schedulingResult
}

func (a *analysis) newJudgement(index int) *judgement {
	w := a.after.model.Workloads[index]
	j := &judgement{analysis: a, Workload: w, index: index}
	j.now.pod, j.now.replicas = withoutPodAffinity(w.Pod), w.Replicas
	j.now.unplaced, j.now.example = a.after.solution.Unplaced(index)
	j.then.pod = j.now.pod // a new workload is tried on the old pools as it is
	if oldIndex, existed := a.oldIndex(index); existed {
		old := a.before.model.Workloads[oldIndex]
		j.then.unplaced, j.then.example = a.before.solution.Unplaced(oldIndex)
		j.then.replicas = old.Replicas
		if old != w {
			j.then.pod = withoutPodAffinity(old.Pod)
		}
	}
	j.useStrandedReplica()
	return j
}

// useStrandedReplica judges a StatefulSet by a replica whose own volume has no pool left after the
// change, if there is one.
func (j *judgement) useStrandedReplica() {
	if j.now.unplaced <= j.then.unplaced {
		return
	}
	placements := j.after.solution.Placements(j.index)
	for i := range j.WithOwnClaims {
		now, then := j.Replica(j.now.pod, i), j.Replica(j.then.pod, i)
		if placements[i].Node == nil && len(j.after.Explain(now).Feasible) == 0 && len(j.before.Explain(then).Feasible) > 0 {
			j.now.pod, j.then.pod = now, then
			return
		}
	}
}

func (a *analysis) judgeWorkloads(ctx context.Context) error {
	if err := a.solve(ctx); err != nil {
		return err
	}
	var shortfalls []shortfall
	moreUnplaced := unplacedByPool{}
	poolChanges := a.poolChanges()
	wasted := uselessScaleUps{}
	for i, w := range a.after.model.Workloads {
		if err := ctx.Err(); err != nil {
			return err
		}
		if w.Invalid {
			continue
		}
		j := a.newJudgement(i)
		if j.runsOnOtherNodes() || j.isPlacedUnrelaxed() {
			continue
		}
		j.now.Explanation = a.after.Explain(j.now.pod)
		if fits := j.now.Feasible; len(fits) > 0 && j.fitsUnrelaxed(fits[0], j.now.NotEvaluated) {
			continue
		}
		j.then.Explanation = a.before.Explain(j.then.pod)
		j.judgeScaleFromZero(wasted)
		switch {
		case len(j.then.Feasible)+len(j.now.Feasible) == 0:
			j.reportUnschedulable()
		case len(j.then.Feasible) == 0:
		case len(j.now.Feasible) == 0:
			j.reportStranded(j.now.Rejected)
		case j.podAffinityBroken():
			j.reportStranded(j.now.example.Rejections())
		default:
			j.judgeSteps()
			j.judgeUncertainFit()
			j.judgeZones()
			changed := j.ownPoolChanges(poolChanges)
			j.noteCaveats(changed)
			moreUnplaced.add(j.now.Feasible, j.now.unplaced-j.then.unplaced)
			if j.now.unplaced > j.then.unplaced {
				shortfalls = append(shortfalls, shortfall{j, changed.shrank})
			}
		}
	}
	a.reportUselessScaleUps(wasted)
	return a.reportShortfalls(ctx, shortfalls, moreUnplaced)
}

// isPlacedUnrelaxed is fitsUnrelaxed for the node that the solution gives the workload. It spares a verdict on every pool.
func (j *judgement) isPlacedUnrelaxed() bool {
	placements := j.after.solution.Placements(j.index)
	if len(placements) == 0 || placements[0].Node == nil || len(j.WithOwnClaims) > 0 {
		return false
	}
	first := placements[0]
	fit := scheduling.Fit{Pool: first.Node.Pool, Steps: first.Steps}
	return j.after.HasCSIPlugins(j.Pod, fit.Pool) && j.fitsUnrelaxed(fit, first.NotEvaluated)
}

// fitsUnrelaxed reports whether the workload fits a pool with nothing relaxed or assumed, so
// that the old pools need no check.
func (j *judgement) fitsUnrelaxed(fit scheduling.Fit, caveats []scheduling.Caveat) bool {
	c := j.is[fit.Pool]
	node := &c.After.Node
	assumed := node.RegistrationUnknown || node.Arch == "" && simulate.LabelKeys(&j.Pod.Spec).Has(corev1.LabelArchStable)
	return len(fit.Steps) == 0 && !assumed && j.now.unplaced+j.then.unplaced == 0 &&
		len(caveats)+len(j.Caveats) == 0 && !j.needsOtherPods() && j.after.atZero == nil && !j.mayBeUncertain(c)
}

// needsOtherPods reports whether the workload has a required pod affinity.
func (j *judgement) needsOtherPods() bool { return j.now.pod.Spec.Affinity != j.Pod.Spec.Affinity }

// withoutPodAffinity leaves required pod affinity to the solution, where the other pods are.
func withoutPodAffinity(pod *corev1.Pod) *corev1.Pod {
	if a := pod.Spec.Affinity; a == nil || a.PodAffinity == nil || len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) == 0 {
		return pod
	}
	pod = pod.DeepCopy()
	pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
	return pod
}

// podAffinityBroken reports whether a pod affinity that was met now keeps every replica out.
func (j *judgement) podAffinityBroken() bool {
	if !j.needsOtherPods() || j.then.unplaced == j.then.replicas || j.now.unplaced < j.Replicas {
		return false
	}
	return !slices.ContainsFunc(j.now.example.Rejections(), func(r scheduling.Rejection) bool { return r.Reason == scheduling.ReasonPoolFull })
}

// poolChanges is what became of the pools that a workload could use. Each field names
// the best such pool, or is empty.
type poolChanges struct {
	// lost no longer takes the workload. shrank is lost, or may have less capacity. machinesChange
	// has other machines.
	lost, shrank, machinesChange string
}

// poolChanges returns that of each pool by itself, under its name before the change.
func (a *analysis) poolChanges() map[string]poolChanges {
	all := make(map[string]poolChanges, len(a.was))
	for name, c := range a.was {
		var t poolChanges
		if c.After != nil && c.machinesDiffer() {
			t.machinesChange = name
		}
		if c.After == nil || c.After.Max < c.Before.Max || c.limitsFall() {
			t.shrank = name
		} else {
			for resource, had := range c.Before.Node.Allocatable {
				if had.Cmp(c.After.Node.Allocatable[resource]) > 0 {
					t.shrank = name
				}
			}
		}
		all[name] = t
	}
	return all
}

func (j *judgement) ownPoolChanges(ofPools map[string]poolChanges) (t poolChanges) {
	kept := make(map[*change]bool, len(j.now.Feasible))
	for _, fit := range j.now.Feasible {
		kept[j.is[fit.Pool]] = true
	}
	for _, fit := range j.then.Feasible {
		own := ofPools[fit.Pool]
		if !kept[j.was[fit.Pool]] {
			own.lost, own.shrank = fit.Pool, fit.Pool
		}
		t = poolChanges{cmp.Or(t.lost, own.lost), cmp.Or(t.shrank, own.shrank), cmp.Or(t.machinesChange, own.machinesChange)}
	}
	return t
}

// noteCaveats reports what was not evaluated for a workload that still fits, if the change affects one of its pools.
func (j *judgement) noteCaveats(t poolChanges) {
	if t.lost == "" && t.machinesChange == "" {
		return
	}
	j.noteAssumedPools(cmp.Or(t.lost, t.machinesChange))
	caveats := slices.DeleteFunc(slices.Clone(j.now.NotEvaluated), func(c scheduling.Caveat) bool {
		return c.Kind == scheduling.CaveatSchedulingGates || c.Field == "spec.priorityClassName" || c.Kind == scheduling.CaveatVolume && t.lost == ""
	})
	notes := j.NotEvaluated(caveats)
	if j.needsOtherPods() && j.then.unplaced == j.then.replicas {
		notes = append(notes, j.Finding(report.Note, rules.NotEvaluated, j.Field("spec.affinity.podAffinity"),
			"its required pod affinity is not checked, since none of its pods had a place before", "add the workloads that it must run beside"))
	}
	for _, note := range notes {
		note.Pool = j.nameOf(cmp.Or(t.lost, t.machinesChange))
		note.Cause, note.Message = note.Message, j.Object()+": "+note.Message
		j.findings = append(j.findings, note)
	}
}

// nameOf returns what the plan calls a pool that had a name before the change.
func (a *analysis) nameOf(before string) string { return a.was[before].written.Name }

func (j *judgement) judgeSteps() {
	was, now := j.then.Feasible[0], j.now.Feasible[0]
	wasTaints, wasWeight := summarizeSteps(was.Steps)
	nowTaints, nowWeight := summarizeSteps(now.Steps)
	if len(wasTaints) == 0 && len(nowTaints) > 0 {
		tolerations := scheduling.Relax(&corev1.Pod{}, now.Steps).Spec.Tolerations
		j.report(j.Workload, report.Warning, rules.WorkloadLastResort, now.Pool, "spec.tolerations", now.Pool,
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
	j.report(j.Workload, report.Warning, rules.PreferenceLost, j.nameOf(was.Pool), field, was.Pool,
		fmt.Sprintf("%s loses its %s, which %s met; its best pool is now %s", j.Object(), strings.Join(dropped, " and "), was.Pool, now.Pool),
		"keep a pool that meets the preference and has no taint in its way, or update the preference")
}

// summarizeSteps returns the soft taints among the steps, and the weight of the rest.
func summarizeSteps(steps []scheduling.Step) (taints []corev1.Taint, weight int32) {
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

func hasPool(fits []scheduling.Fit, name string) bool {
	return slices.ContainsFunc(fits, func(fit scheduling.Fit) bool { return fit.Pool == name })
}
