package impact

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/scheduling"
)

// An obstacle is why a pool is of no use. It has no rejection if the pool has no nodes.
type obstacle struct {
	*change
	rejection *scheduling.Rejection
}

func (j *judgement) reportStranded(rejections []scheduling.Rejection) {
	why := make(map[*change]*scheduling.Rejection, len(rejections))
	for i := range rejections {
		why[j.is[rejections[i].Pool]] = &rejections[i]
	}
	// The pools that it had come first, the best of them leading.
	obstacles := make([]obstacle, 0, len(j.changes))
	had := make(map[*change]bool, len(j.then.Feasible))
	for _, fit := range j.then.Feasible {
		c := j.was[fit.Pool]
		obstacles, had[c] = append(obstacles, obstacle{c, why[c]}), true
	}
	for i := range j.changes {
		if c := &j.changes[i]; !had[c] && c.written.After != nil {
			obstacles = append(obstacles, obstacle{c, why[c]})
		}
	}

	severity, subject := report.Error, j.Object()
	if j.Replicas == 0 {
		severity, subject = report.Warning, subject+", which runs no pods now,"
	}
	field, fix := j.remedy(obstacles[0])
	j.report(j.Workload, severity, rules.WorkloadStranded, obstacles[0].written.Pool().Name, field, subject+" has no pool left: "+j.describe(obstacles), fix)
}

// describe joins the pools that have the same reason.
func (j *judgement) describe(obstacles []obstacle) string {
	var reasons []string
	pools := map[string][]string{}
	for _, o := range obstacles {
		reason := "may have no nodes"
		if o.rejection != nil {
			reason = strings.TrimPrefix(j.after.Message(j.Pod, *o.rejection), "pool "+o.rejection.Pool+" ")
		} else if o.written.After == nil {
			reason = "is deleted"
		}
		if pools[reason] == nil {
			reasons = append(reasons, reason)
		}
		pools[reason] = append(pools[reason], o.written.Pool().Name)
	}
	for i, reason := range reasons {
		names := pools[reason]
		if last := len(names) - 1; last > 0 {
			reasons[i] = "each of " + strings.Join(names[:last], ", ") + " and " + names[last] + " " + reason
		} else {
			reasons[i] = names[0] + " " + reason
		}
	}
	return strings.Join(reasons, "; ")
}

// remedy returns the field of the pod that is in the way, and how the workload gets its pool back.
func (j *judgement) remedy(o obstacle) (field, fix string) {
	name := o.written.Pool().Name
	switch {
	case o.written.After == nil:
		return "spec", "keep " + name + ", or first move the workload to another pool"
	case o.rejection == nil:
		return "spec", "raise the maximum size of " + name
	}
	field = simulate.FieldOf(o.rejection.Reason)
	if outage := j.after.Blame(j.Pod, *o.rejection); outage != nil {
		return field, "let " + outage.Missing[0].Name + " run on " + name
	}
	switch o.rejection.Reason {
	case scheduling.ReasonTaint:
		return field, "add to its tolerations: " + simulate.Tolerations(j.missingTolerations(o))
	case scheduling.ReasonNodeSelector, scheduling.ReasonNodeAffinity:
		return field, j.labelRemedy(o)
	case scheduling.ReasonResources:
		return field, "keep the size and devices of " + name + ", or lower the pod's requests"
	}
	return field, "keep " + name + " as it was, or loosen the pod's rule"
}

// missingTolerations is for a pool that the pod's selectors match.
func (j *judgement) missingTolerations(o obstacle) []corev1.Toleration {
	// No worker pool can have the taints that only a daemon tolerates unasked.
	daemon := &appsv1.DaemonSet{}
	daemon.Spec.Template.Spec.Tolerations = j.Pod.Spec.Tolerations
	scheduler, errs := scheduling.New(scheduling.Cluster{Pools: []scheduling.Pool{{Name: "pool", Taints: simulate.ValidTaints(o.After.Nodes.Taints)}}})
	if len(errs) > 0 {
		return nil
	}
	explanation, _ := scheduler.ExplainDaemonSet(daemon)
	if len(explanation.Excluded) == 0 {
		return nil
	}
	return explanation.Excluded[0].Tolerations
}

func (j *judgement) labelRemedy(o obstacle) string {
	asked := simulate.LabelKeys(&j.Pod.Spec)
	var lost []string
	for _, key := range slices.Sorted(maps.Keys(o.Before.Nodes.Labels)) {
		value := o.Before.Nodes.Labels[key]
		if now, has := o.After.Nodes.Labels[key]; asked.Has(key) && (!has || now != value) {
			lost = append(lost, simulate.Scalar(key)+": "+simulate.Scalar(value))
		}
	}
	if len(lost) == 0 {
		return "make the labels of " + o.After.Name + " and the pod's rule agree"
	}
	return "keep {" + strings.Join(lost, ", ") + "} on the nodes of " + o.After.Name + " until the pod no longer asks for it"
}
