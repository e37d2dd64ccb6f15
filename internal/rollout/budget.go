package rollout

import (
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/scheduling"
)

// budget is a PodDisruptionBudget that selects some pod, as it stands at the start.
type budget struct {
	scheduling.Budget
	index int
	pods  []*pod
	// bestHealthy is the most healthy pods that it can ever have. neverReady are the pods that will
	// not become healthy.
	bestHealthy int
	neverReady  []*pod
	// hasOtherPods is set if it also counts pods that are no workload's, such as a DaemonSet's.
	hasOtherPods bool
}

func (b *budget) name() string {
	return "PodDisruptionBudget/" + b.Object.Namespace + "/" + b.Object.Name
}

func namesOf(budgets []*budget) string {
	names := make([]string, len(budgets))
	for i, b := range budgets {
		names[i] = b.name()
	}
	return report.List(names)
}

// budgetLimit returns the field that a budget sets, and its text. Both are empty if it sets neither.
func budgetLimit(b *policyv1.PodDisruptionBudget) (field, text string) {
	switch spec := &b.Spec; {
	case spec.MinAvailable != nil:
		return "spec.minAvailable", "minAvailable " + spec.MinAvailable.String()
	case spec.MaxUnavailable != nil:
		return "spec.maxUnavailable", "maxUnavailable " + spec.MaxUnavailable.String()
	}
	return "", ""
}

func (a *analysis) locateLimit(b *policyv1.PodDisruptionBudget) report.Location {
	field, _ := budgetLimit(b)
	return a.Set.Locate(b, field)
}

// countsPods reports whether the budget goes by its pods, and not by their controllers' replicas.
func (b *budget) countsPods() bool {
	return b.Object.Spec.MinAvailable != nil && b.Object.Spec.MinAvailable.Type == intstr.Int
}

// isManaged reports whether an operator owns the budget. Some loosen theirs when they see a cordon.
func (b *budget) isManaged() bool { return len(b.Object.OwnerReferences) > 0 }

// mayGainReplicas reports whether an autoscaler could give the budget a pod to spare.
func (b *budget) mayGainReplicas() bool {
	replicas := b.ExpectedPods
	for _, pods := range byWorkload(b.pods) {
		replicas += max(pods[0].workload.MaxReplicas-len(pods), 0)
	}
	needed, err := intstr.GetScaledValueFromIntOrPercent(b.Object.Spec.MinAvailable, replicas, true)
	return err == nil && b.ExpectedPods > 0 && replicas > b.ExpectedPods && replicas-len(b.neverReady) > needed
}

// readBudgets finds each pod's budgets, and the pods that can never be evicted.
func (a *analysis) readBudgets() {
	if len(a.cluster.PodDisruptionBudgets) == 0 {
		return
	}
	a.budgetOf = map[*policyv1.PodDisruptionBudget]*budget{}
	allowed := make(map[*pod]bool)
	for _, p := range a.pods {
		answer := a.start.placed.CanEvict(p.object)
		if p.isUnready() {
			allowed[p] = answer.Allowed()
		}
		for _, status := range answer.Budgets {
			b := a.budgetOf[status.Object]
			if b == nil {
				b = &budget{Budget: status, index: len(a.budgets)}
				a.budgets, a.budgetOf[status.Object] = append(a.budgets, b), b
			}
			b.pods, p.budgets = append(b.pods, p), append(p.budgets, b)
		}
	}
	for _, b := range a.budgets {
		a.findBestHealth(b, allowed)
	}
	for _, p := range a.pods {
		p.refused = len(p.budgets) > 1 || len(p.budgets) == 1 && p.budgets[0].alwaysRefuses(p)
	}
}

// findBestHealth sets bestHealthy and neverReady. It assumes that every pending pod finds a node, and that every
// unready pod that a drain can evict comes back ready.
func (a *analysis) findBestHealth(b *budget, allowed map[*pod]bool) {
	var unready []*pod
	healthy, removable := 0, 0
	for _, p := range b.pods {
		if p.startsReady() {
			healthy++
		} else if p.isUnready() {
			unready = append(unready, p)
		}
	}
	b.hasOtherPods = b.CurrentHealthy > healthy || b.countsPods() && b.ExpectedPods > len(b.pods)
	best := max(len(b.pods)+b.CurrentHealthy-healthy, b.ExpectedPods)
	isDrained := func(p *pod) bool { return a.firstDrainOf(p, nodepool.Evict, nodepool.Skip) != nil }
	isSkipped := func(p *pod) bool { return a.firstDrainOf(p, nodepool.Skip) != nil }
	for _, p := range unready {
		if allowed[p] && isDrained(p) || isSkipped(p) {
			removable++
		}
	}
	// Once the budget is met, it lets the other unready pods go as well.
	met := b.DesiredHealthy > 0 && best-len(unready)+removable >= b.DesiredHealthy
	b.neverReady = slices.DeleteFunc(unready, func(p *pod) bool {
		return (met || allowed[p]) && isDrained(p) || isSkipped(p)
	})
	b.bestHealthy = best - len(b.neverReady)
}

// alwaysRefuses reports whether the budget refuses a pod even at its best.
func (b *budget) alwaysRefuses(p *pod) bool {
	switch {
	case p.isUnready() && b.allowsUnready():
		return false
	case b.ExpectedPods == 0:
		return true
	case b.hasOtherPods && b.countsPods(): // a surge adds to a DaemonSet's pods
		return false
	}
	return b.bestHealthy <= b.DesiredHealthy
}

func (b *budget) allowsUnready() bool {
	policy := b.Object.Spec.UnhealthyPodEvictionPolicy
	return policy != nil && *policy == policyv1.AlwaysAllow || b.DesiredHealthy > 0 && b.bestHealthy >= b.DesiredHealthy
}

// isStrict reports whether the budget would allow nothing even if all its pods were ready.
func (b *budget) isStrict() bool {
	return b.ExpectedPods == 0 || b.bestHealthy+len(b.neverReady) <= b.DesiredHealthy
}

// explainRefusal says why a budget always refuses a pod, and what would free it.
func (b *budget) explainRefusal(p *pod) (why, fix string) {
	_, text := budgetLimit(b.Object)
	byCount := fmt.Sprintf("set minAvailable: %d, which counts pods, in place of %s", len(b.pods)-1, text)
	if len(b.pods) == 1 {
		byCount = "take the pod out of the budget, or delete the budget"
	}
	switch {
	case text == "":
		return "it sets neither minAvailable nor maxUnavailable", "set " + b.looserLimit()
	case b.OwnerWithoutScale != "":
		return fmt.Sprintf("%s needs the replicas of %s, which cannot be counted", text, b.OwnerWithoutScale), byCount
	case b.ExpectedPods == 0:
		return text + " needs a controller's replicas, and its pods have no controller", byCount
	case !b.isStrict() && p.isUnready():
		return p.name() + " is not ready, and is taken to stay so",
			"make the pod ready, or set unhealthyPodEvictionPolicy: AlwaysAllow"
	case !b.isStrict():
		return fmt.Sprintf("%s needs %d ready, and %s is not ready, and is taken to stay so",
				text, b.DesiredHealthy, b.neverReady[0].name()),
			"make the pod ready"
	}
	why = fmt.Sprintf("%s needs %d of %s ready", text, b.DesiredHealthy, report.Plural(b.ExpectedPods, "pod"))
	fix = fmt.Sprintf("set %s in place of %s", b.looserLimit(), text)
	if b.countsPods() && len(b.neverReady) == 0 && !p.isBare() {
		fix = fmt.Sprintf("run %d replicas, or %s", b.DesiredHealthy+1, fix)
	}
	return why, fix
}

// looserLimit returns a limit under which one pod may go.
func (b *budget) looserLimit() string {
	if b.hasOtherPods || slices.ContainsFunc(b.pods, func(p *pod) bool { return p.isBare() || p.finishes() }) {
		return fmt.Sprintf("minAvailable: %d", max(b.bestHealthy-1, 0))
	}
	return fmt.Sprintf("maxUnavailable: %d", len(b.neverReady)+1)
}
