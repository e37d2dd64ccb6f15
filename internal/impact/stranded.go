package impact

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/toleration"
	"github.com/nodekit/nodekit/scheduling"
)

// An obstacle is why a pool is of no use. It has no rejection if the pool has no nodes.
type obstacle struct {
	*change
	rejection *scheduling.Rejection
	// usable is set if the workload could use the pool before the change.
	usable bool
}

func (j *judgement) obstacles(rejections []scheduling.Rejection) []obstacle {
	why := make(map[*change]*scheduling.Rejection, len(rejections))
	for i := range rejections {
		why[j.is[rejections[i].Pool]] = &rejections[i]
	}
	// The pools that it had come first, the best of them leading.
	obstacles := make([]obstacle, 0, len(j.changes))
	had := make(map[*change]bool, len(j.then.Feasible))
	for _, fit := range j.then.Feasible {
		c := j.was[fit.Pool]
		obstacles, had[c] = append(obstacles, obstacle{c, why[c], true}), true
	}
	for i := range j.changes {
		if c := &j.changes[i]; !had[c] && c.written.After != nil {
			obstacles = append(obstacles, obstacle{c, why[c], false})
		}
	}
	return obstacles
}

func (j *judgement) reportStranded(rejections []scheduling.Rejection) {
	obstacles := j.obstacles(rejections)
	assumptions, certain := j.assumptions(obstacles)
	severity, subject := report.Error, j.Object()
	if j.Replicas == 0 {
		subject += ", which runs no pods now,"
	}
	if j.Replicas == 0 || !certain {
		severity = report.Warning
	}
	message := subject + " has no pool left: " + strings.Join(append([]string{j.describe(obstacles)}, assumptions...), "; ")
	pool := obstacles[0].written.Name
	field, fix := j.remedy(obstacles[0])
	j.report(j.Workload, severity, rules.WorkloadStranded, pool, field, pool, message, fix)
}

// reportUnschedulable is for a workload that fits no pool on either side, and so cannot be judged.
func (j *judgement) reportUnschedulable() {
	j.findings = append(j.findings, j.NotEvaluated(nil)...)
	if j.Replicas == 0 || simulate.LabelKeys(&j.Pod.Spec).HasAny(rules.RolePrefix+"control-plane", rules.RolePrefix+"master") {
		return
	}
	if len(j.fittingOtherNodes()) > 0 {
		return
	}
	if !j.nodesChange && j.then.replicas > 0 && equality.Semantic.DeepEqual(j.then.pod.Spec, j.now.pod.Spec) {
		return
	}
	message, field, cause := j.Object()+" fits no pool, before the change or after it, so it is not checked", "spec", ""
	if obstacles := j.obstacles(j.now.Rejected); len(obstacles) > 0 {
		assumptions, _ := j.assumptions(obstacles)
		message += ": " + strings.Join(append([]string{j.describe(obstacles)}, assumptions...), "; ")
		if rejection := obstacles[0].rejection; rejection != nil {
			field, cause = simulate.FieldOf(rejection.Reason), string(rejection.Reason)
		}
	}
	j.report(j.Workload, report.Warning, rules.WorkloadUnschedulable, "", field, cause, message,
		"add the pool that it runs on to the input; if the workload changes too, give the old one with --workloads-before")
}

// describe joins the pools that have the same reason.
func (j *judgement) describe(obstacles []obstacle) string {
	var reasons []string
	pools := map[string][]string{}
	for _, o := range obstacles {
		reason := "may have no nodes"
		if o.rejection != nil {
			reason = j.after.Why(j.Pod, *o.rejection)
		} else if o.written.After == nil {
			reason = "is deleted"
		} else if o.written.After.Disabled != "" {
			reason = o.written.After.Disabled
		}
		if pools[reason] == nil {
			reasons = append(reasons, reason)
		}
		pools[reason] = append(pools[reason], o.written.Name)
	}
	for i, reason := range reasons {
		names := pools[reason]
		if len(names) > 1 {
			reasons[i] = "each of " + report.List(names) + " " + reason
		} else {
			reasons[i] = names[0] + " " + reason
		}
	}
	return strings.Join(reasons, "; ")
}

// remedy returns the field of the pod that is in the way, and how the workload gets its pool back.
func (j *judgement) remedy(o obstacle) (field, fix string) {
	name := o.written.Name
	switch {
	case o.written.After == nil:
		return "spec", "keep " + name + ", or first move the workload to another pool"
	case o.rejection == nil && o.written.After.Disabled != "":
		return "spec", "let " + name + " launch nodes, or first move the workload to another pool"
	case o.rejection == nil:
		return "spec", "raise the maximum size of " + name
	}
	field = simulate.FieldOf(o.rejection.Reason)
	if outage := j.after.OutageBehind(j.Pod, *o.rejection); outage != nil {
		return field, "let " + outage.Missing[0].Name + " run on " + name
	}
	switch o.rejection.Reason {
	case scheduling.ReasonTaint:
		return field, "add to its tolerations: " + simulate.Tolerations(tolerationsFor(simulate.Untolerated(j.Pod.Spec.Tolerations, o.After.Node.Taints)))
	case scheduling.ReasonNodeSelector, scheduling.ReasonNodeAffinity:
		return field, j.labelRemedy(o)
	case scheduling.ReasonVolumeTopology:
		return field, "keep a pool where the volume is, or first move the data to a new volume"
	case scheduling.ReasonResources:
		return field, "keep the size and devices of " + name + ", or lower the pod's requests"
	}
	return field, "keep " + name + " as it was, or loosen the pod's rule"
}

// tolerationsFor returns a toleration for each taint.
func tolerationsFor(taints []corev1.Taint) (tolerations []corev1.Toleration) {
	for _, taint := range taints {
		tolerations = append(tolerations, toleration.For(taint))
	}
	return tolerations
}

func (j *judgement) labelRemedy(o obstacle) string {
	asked := simulate.LabelKeys(&j.Pod.Spec)
	var lost []string
	before, after := o.Before.Node.DistinctLabels(), o.After.Node.DistinctLabels()
	for _, key := range slices.Sorted(maps.Keys(before)) {
		value := before[key]
		if now, has := after[key]; asked.Has(key) && (!has || now != value) {
			lost = append(lost, simulate.Scalar(key)+": "+simulate.Scalar(value))
		}
	}
	if len(lost) == 0 {
		return "make the labels of " + o.After.Name + " and the pod's rule agree"
	}
	return "keep {" + strings.Join(lost, ", ") + "} on the nodes of " + o.After.Name + " until the pod no longer asks for it"
}
