package impact

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/taints"
)

// wastedStarts has, by pool, the workloads that the autoscaler would start a node for in vain.
type wastedStarts map[*pool.Pool][]*workload.Workload

// A belief is what the autoscaler makes of a pod and the pools that are at zero.
type belief struct {
	// refusal is set if it would start none of the pools that the pod fits, and is about the best of them.
	refusal *scheduling.Rejection
	// vain are the pools that it would start although a taint keeps the pod off them.
	vain []string
}

func (s *side) belief(pod *corev1.Pod, actual scheduling.Explanation) (b belief) {
	if s.atZero == nil {
		return b
	}
	believed, _ := s.atZero.Explain(pod) // the pod is valid
	verdicts := make(map[string]*scheduling.Rejection, len(believed.Rejected)+len(believed.Feasible))
	for _, fit := range believed.Feasible {
		verdicts[fit.Pool] = nil
	}
	for i := range believed.Rejected {
		verdicts[believed.Rejected[i].Pool] = &believed.Rejected[i]
	}
	for _, r := range actual.Rejected {
		if refusal, atZero := verdicts[r.Pool]; atZero && refusal == nil && r.Reason == scheduling.ReasonTaint {
			b.vain = append(b.vain, r.Pool)
		}
	}
	if len(actual.Feasible) > 0 && !slices.ContainsFunc(actual.Feasible, func(fit scheduling.Fit) bool { return verdicts[fit.Pool] == nil }) {
		b.refusal = verdicts[actual.Feasible[0].Pool]
	}
	return b
}

func (j *judgement) judgeScaleFromZero(wasted wastedStarts) {
	now := j.after.belief(j.pod, j.now.Explanation)
	if now.refusal == nil && len(now.vain) == 0 {
		return
	}
	was := j.before.belief(j.pod, j.then.Explanation)
	for _, name := range now.vain {
		if c := j.is[name]; c.Before == nil || !slices.Contains(was.vain, c.Before.Name) {
			wasted[c.After] = append(wasted[c.After], j.Workload)
		}
	}
	if now.refusal == nil || was.refusal != nil {
		return
	}
	p := j.is[now.refusal.Pool].After
	cause, fix := "by its annotations, "+now.refusal.Message(), ""
	switch capacity := p.Advertised.Capacity; {
	case capacity.Cpu().IsZero() || capacity.Memory().IsZero():
		cause, fix = "its annotations do not give its size", "add the annotations "+autoscaler.CPU+" and "+autoscaler.Memory
	case now.refusal.Reason == scheduling.ReasonTaint:
		fix = taintsAnnotation(p)
	case now.refusal.Reason == scheduling.ReasonResources:
		fix = sizeAnnotations(p)
	default:
		fix = labelsAnnotation(p)
	}
	j.reportAtZero(p, j.Workload, fmt.Sprintf("the autoscaler would not start this pool from zero for %s, which has no other: %s", j.Object(), cause), fix)
}

func (a *analysis) reportWastedStarts(wasted wastedStarts) {
	for p, workloads := range wasted {
		subject := workloads[0].Object()
		if len(workloads) > 1 {
			subject += " and " + report.Plural(len(workloads)-1, "other workload")
		}
		a.reportAtZero(p, workloads[0], "the autoscaler would start this pool from zero in vain for "+subject+": its annotations lack a taint that keeps the pods off", taintsAnnotation(p))
	}
}

// reportAtZero points at the pool's annotations, where the fix goes.
func (a *analysis) reportAtZero(p *pool.Pool, w *workload.Workload, message, fix string) {
	finding := p.Finding(report.Warning, rules.ScaleFromZero, p.Root(p.Document).Get("metadata", "annotations").Place(), message, fix)
	finding.Object = w.Object()
	a.findings = append(a.findings, finding)
}

func annotate(name string, items []string) string {
	if len(items) == 0 {
		return "remove the annotation " + name
	}
	return "set the annotation {" + name + ": " + strconv.Quote(strings.Join(items, ",")) + "}"
}

func taintsAnnotation(p *pool.Pool) string {
	var items []string
	for _, taint := range simulate.ValidTaints(p.Nodes.Taints) {
		items = append(items, taints.Format(taint))
	}
	slices.Sort(items)
	return annotate(autoscaler.Taints, items)
}

func labelsAnnotation(p *pool.Pool) string {
	labels := maps.Clone(p.Nodes.Labels)
	if p.Nodes.Zone != "" {
		labels[corev1.LabelTopologyZone] = p.Nodes.Zone
	}
	if maps.Equal(labels, p.Advertised.Labels) { // so the pod asks for one that another component writes
		return "add the label that the pod asks for to the annotation " + autoscaler.Labels
	}
	var items []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		items = append(items, key+"="+labels[key])
	}
	return annotate(autoscaler.Labels, items)
}

func sizeAnnotations(p *pool.Pool) string {
	if _, advertised := p.Advertised.Capacity[p.Spec.GPUType]; !advertised && p.Spec.GPUCount > 0 {
		return fmt.Sprintf(`set the annotations {%s: %s, %s: "%d"}`, autoscaler.GPUType, autoscaler.DefaultGPUType, autoscaler.GPUCount, p.Spec.GPUCount)
	}
	return "give the resource in a capacity annotation, such as " + autoscaler.EphemeralDisk + ", or keep a minimum size of 1"
}
