package impact

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/taints"
)

// judgeEvictions reports pods that a new NoExecute taint lets in, only to evict them.
func (a *analysis) judgeEvictions() {
	evicting := slices.DeleteFunc(slices.Clone(a.changes), func(c change) bool {
		return c.After == nil || !slices.ContainsFunc(c.After.Node.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoExecute })
	})
	for _, w := range slices.Concat(a.after.model.Daemons, a.after.model.Workloads) {
		if w.Invalid || w.Kind == workload.KindClusterPolicy {
			continue
		}
		var runsOn func(name string) bool
		for _, c := range evicting {
			taint, index := expiringTaint(w.Pod, c.After)
			if _, was := expiringTaint(w.Pod, c.Before); index < 0 || was >= 0 {
				continue
			}
			if runsOn == nil {
				runsOn = a.poolsOf(w)
			}
			if runsOn(c.After.Name) {
				a.report(w, report.Warning, rules.TolerationExpires, c.After.Name, fmt.Sprintf("spec.tolerations[%d].tolerationSeconds", index), taints.Format(taint),
					fmt.Sprintf("%s tolerates the taint %s for %d seconds, so each of its pods there is evicted after that time",
						w.Object(), taints.Format(taint), max(*w.Pod.Spec.Tolerations[index].TolerationSeconds, 0)),
					"put a toleration of that taint without tolerationSeconds first in the list, or use the effect NoSchedule")
			}
		}
	}
}

// poolsOf returns a test of whether a workload can run on a pool after the change.
func (a *analysis) poolsOf(w *workload.Workload) func(name string) bool {
	if w.DaemonSet != nil {
		excluded, _ := a.after.Exclusions(w)
		return func(name string) bool { return excluded[name] == nil }
	}
	fits := a.after.Explain(withoutPodAffinity(w.Pod)).Feasible
	return func(name string) bool { return hasPool(fits, name) }
}

// expiringTaint returns a taint of a pool that a pod tolerates only for a time, and the index
// of that toleration, or -1. The eviction controller goes by the first one that matches.
func expiringTaint(pod *corev1.Pod, p *nodepool.Pool) (corev1.Taint, int) {
	if p == nil {
		return corev1.Taint{}, -1
	}
	for _, taint := range p.Node.Taints {
		if taint.Effect != corev1.TaintEffectNoExecute {
			continue
		}
		i := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, false) })
		if i >= 0 && pod.Spec.Tolerations[i].TolerationSeconds != nil {
			return taint, i
		}
	}
	return corev1.Taint{}, -1
}
