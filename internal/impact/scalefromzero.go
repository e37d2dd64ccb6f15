package impact

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// uselessScaleUps has, by pool, the workloads that the autoscaler would start a node for in vain.
type uselessScaleUps map[*nodepool.Pool][]*workload.Workload

// A scaleUpDecision is what the autoscaler makes of a pod and the pools that are at zero.
type scaleUpDecision struct {
	// refusal is set if it would start none of the pools that the pod fits, and is about the best of them.
	refusal *scheduling.Rejection
	// useless are the pools that it would start although a taint keeps the pod off them.
	useless []string
}

func (s *side) decideScaleUp(pod *corev1.Pod, actual scheduling.Explanation) (decision scaleUpDecision) {
	if s.atZero == nil {
		return decision
	}
	expected, _ := s.atZero.Explain(pod) // the pod is valid
	verdicts := make(map[string]*scheduling.Rejection, len(expected.Rejected)+len(expected.Feasible))
	for _, fit := range expected.Feasible {
		verdicts[fit.Pool] = nil
	}
	for i := range expected.Rejected {
		verdicts[expected.Rejected[i].Pool] = &expected.Rejected[i]
	}
	for _, r := range actual.Rejected {
		if refusal, atZero := verdicts[r.Pool]; atZero && refusal == nil && r.Reason == scheduling.ReasonTaint {
			decision.useless = append(decision.useless, r.Pool)
		}
	}
	if len(actual.Feasible) > 0 && !slices.ContainsFunc(actual.Feasible, func(fit scheduling.Fit) bool { return verdicts[fit.Pool] == nil }) {
		decision.refusal = verdicts[actual.Feasible[0].Pool]
	}
	return decision
}

func (j *judgement) judgeScaleFromZero(wasted uselessScaleUps) {
	now := j.after.decideScaleUp(j.now.pod, j.now.Explanation)
	if now.refusal == nil && len(now.useless) == 0 {
		return
	}
	was := j.before.decideScaleUp(j.then.pod, j.then.Explanation)
	for _, name := range now.useless {
		if c := j.is[name]; c.Before == nil || !slices.Contains(was.useless, c.Before.Name) {
			wasted[c.After] = append(wasted[c.After], j.Workload)
		}
	}
	if now.refusal == nil || was.refusal != nil {
		return
	}
	p := j.is[now.refusal.Pool].After
	cause, fix := "by its annotations, "+now.refusal.Message(), p.Advertised.Fixes.Labels
	switch {
	case p.Advertised.Allocatable == nil:
		cause, fix = "its annotations do not give its size", p.Advertised.Fixes.Size
	case now.refusal.Reason == scheduling.ReasonTaint:
		fix = p.Advertised.Fixes.Taints
	case now.refusal.Reason == scheduling.ReasonResources:
		fix = p.Advertised.Fixes.Size
	}
	j.reportAtZero(p, j.Workload, fmt.Sprintf("the autoscaler would not start this pool from zero for %s, which has no other: %s", j.Object(), cause), fix)
}

func (a *analysis) reportUselessScaleUps(wasted uselessScaleUps) {
	for p, workloads := range wasted {
		subject := workloads[0].Object()
		if len(workloads) > 1 {
			subject += " and " + report.Plural(len(workloads)-1, "other workload")
		}
		a.reportAtZero(p, workloads[0], "the autoscaler would start this pool from zero in vain for "+subject+": its annotations lack a taint that keeps the pods off", p.Advertised.Fixes.Taints)
	}
}

// reportAtZero points at the pool's annotations, where the fix goes.
func (a *analysis) reportAtZero(p *nodepool.Pool, w *workload.Workload, message, fix string) {
	finding := p.Finding(report.Warning, rules.ScaleFromZero, p.Advertised.Location, message, fix)
	finding.Object, finding.Cause = w.Object(), p.Name+"; "+fix
	a.findings = append(a.findings, finding)
}
