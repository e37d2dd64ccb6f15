package rollout

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/workload"
)

// blocker is some pods that block a drain for the same reason.
type blocker struct {
	pods     []*pod
	behavior nodepool.DrainBehavior
	at       report.Location
	// cause is the first half of the message.
	cause, fix string
	// unless says what, other than a timeout, may end the wait.
	unless string
	// uncertain is set if the drain may evict the pods after all.
	uncertain bool
}

// groupBy returns the pods that have a key, by key, in their order.
func groupBy(pods []*pod, key func(*pod) string) (groups [][]*pod) {
	indexes := map[string]int{}
	for _, p := range pods {
		k := key(p)
		if k == "" {
			continue
		}
		if _, seen := indexes[k]; !seen {
			indexes[k], groups = len(groups), append(groups, nil)
		}
		groups[indexes[k]] = append(groups[indexes[k]], p)
	}
	return groups
}

// reportRefusals reports the pods that the eviction API refuses whatever else happens.
func (a *analysis) reportRefusals() {
	for _, pods := range groupBy(a.pods, func(p *pod) string {
		if !p.refused || a.firstDrainOf(p, nodepool.Evict) == nil {
			return ""
		}
		return namesOf(p.budgets)
	}) {
		p := pods[max(slices.IndexFunc(pods, (*pod).isUnready), 0)]
		b := p.budgets[0]
		found := blocker{pods: pods, behavior: nodepool.Evict}
		if len(p.budgets) > 1 {
			found.at = a.Set.Locate(p.budgets[len(p.budgets)-1].Object, "spec.selector")
			found.cause = namesOf(p.budgets) + " each select " + p.name() +
				", and the API server evicts no pod that has more than one budget"
			found.fix = "narrow the selectors until one budget selects the pod, or delete all but one"
		} else {
			var why string
			why, found.fix = b.explainRefusal(p)
			found.at, found.cause = a.locateLimit(b.Object), "the budget allows no eviction of "+p.name()+": "+why
		}
		switch {
		case !slices.ContainsFunc(pods, func(p *pod) bool { return !p.finishes() }):
			found.unless = "the pod finishes"
		case len(p.budgets) == 1 && b.OwnerWithoutScale != "" && slices.ContainsFunc(b.pods, (*pod).finishes):
			found.unless = "the Job's pods are deleted"
		case len(p.budgets) == 1 && b.mayGainReplicas():
			found.unless = "the HorizontalPodAutoscaler adds a replica"
		case slices.ContainsFunc(p.budgets, (*budget).isManaged):
			found.unless = "the budget's owner changes it"
		}
		a.reportBlocker(found)
	}
}

// reportWaits reports the pods that a drain waits for, and does not evict.
func (a *analysis) reportWaits() {
	for _, app := range a.apps {
		var rule nodepool.DrainRule
		pods := slices.DeleteFunc(slices.Clone(app.pods), func(p *pod) bool {
			of := a.firstDrainOf(p, nodepool.Wait)
			if of != nil {
				rule = a.drainRule(of, p)
			}
			return of == nil
		})
		if len(pods) == 0 {
			continue
		}
		p := pods[0]
		found := blocker{
			pods: pods, behavior: nodepool.Wait, at: p.workload.Location(p.workload.Field("metadata")),
			cause: rule.Name + " makes a drain wait for " + p.name(), fix: rule.Fix,
		}
		if p.finishes() {
			found.unless = "the pod finishes"
			if !a.firstDrainOf(p, nodepool.Wait).settings.IgnoresFinishedPods {
				found.unless += " and is deleted"
			}
		} else {
			found.cause += ", which never finishes"
		}
		a.reportBlocker(found)
	}
}

// reportBlocker reports the pools whose drain the pods block, if there are any.
func (a *analysis) reportBlocker(found blocker) {
	var pools []*pool
	listed := sets.New[*pool]()
	var certainIn *pool
	for _, p := range distinctPods(found.pods) {
		drains := a.drainsOf(p, found.behavior)
		for _, of := range drains {
			if !listed.Has(of) {
				listed.Insert(of)
				pools = append(pools, of)
			}
		}
		p.app.reported = p.app.reported || len(drains) > 0
		if certainIn == nil && loseAllNodes(drains) && neverTimeOut(drains) && !p.finishes() && a.isConfinedTo(p, drains) {
			certainIn = drains[0]
		}
	}
	if len(pools) == 0 {
		return
	}
	certainIn = cmp.Or(certainIn, a.poolTooSmallFor(found.pods, pools))
	consequence := "the drain never ends"
	switch {
	case found.unless != "":
		certainIn, consequence = nil, "the drain does not end until "+found.unless
	case found.uncertain:
		certainIn, consequence = nil, "the drain may never end"
	case certainIn == nil:
		consequence += " if the pod is on a node that goes"
	}
	a.reportBlocked(pools, certainIn, found.at, found.cause, consequence, found.fix)
}

// poolTooSmallFor returns a pool that is to keep fewer nodes than the pods are bound to, or nil.
func (a *analysis) poolTooSmallFor(pods []*pod, pools []*pool) *pool {
	nodes, counts := sets.New[string](), map[*pool]int{}
	for _, p := range pods {
		if p.bound && !p.finishes() && !nodes.Has(p.node) {
			nodes.Insert(p.node)
			counts[a.byNode[p.node]]++
		}
	}
	for _, p := range pools {
		if counts[p] > p.size-p.leaving() && p.settings.DrainTimeout == 0 {
			return p
		}
	}
	return nil
}

func neverTimeOut(pools []*pool) bool {
	return !slices.ContainsFunc(pools, func(p *pool) bool { return p.settings.DrainTimeout > 0 })
}

// reportBlocked reports a drain that may not end in any of the pools. If certainIn is not nil, the drain of that
// pool is sure not to end, and the finding is an error.
func (a *analysis) reportBlocked(pools []*pool, certainIn *pool, at report.Location, cause, consequence, fix string) {
	worst := certainIn
	for _, p := range pools {
		p.markMayNotEnd()
		if p.settings.DrainTimeout == 0 {
			worst = cmp.Or(worst, p)
		}
	}
	if certainIn != nil {
		certainIn.raiseVerdict(blocked)
	}
	if worst == nil {
		worst = pools[0]
		consequence = "the drain waits for its timeout of " + worst.settings.DrainTimeout.String() +
			", and the node is then deleted with the pod on it"
	}
	a.report(worst, at.Finding(severity(certainIn != nil), rules.RolloutBlocked, cause+", so "+consequence, fix))
}

// reportOtherStops is for a drain that stopped at the replacement of a pod, which had moved there from another pool.
func (a *analysis) reportOtherStops() {
	for _, of := range a.pools {
		switch p := of.stoppedBy; {
		case p == nil, of.verdict > completes:
		case p.app.reported:
			of.markMayNotEnd()
		default:
			p.app.reported = true
			a.reportBlocked([]*pool{of}, nil, p.workload.Location(""),
				"the replacement of "+p.name()+" can land on an old node of this pool, whose drain cannot evict it",
				"the drain may never end", "roll the pools one after the other, or give them the same drain rules")
		}
	}
}

// reportUnmatchedBudgets warns of the budgets that allow nothing, and whose pods were not given.
func (a *analysis) reportUnmatchedBudgets() {
	pools := slices.DeleteFunc(slices.Clone(a.pools), func(p *pool) bool { return !p.isDrained() || p.settings.SkipDrain })
	given := sets.New[string]()
	for _, w := range slices.Concat(a.Set.Workloads, a.Set.Daemons) {
		given.Insert(w.Namespace)
	}
	for _, b := range a.cluster.PodDisruptionBudgets {
		if len(pools) == 0 || a.budgetOf[b] != nil || !allowsNothing(b) {
			continue
		}
		// If the input has other workloads of the namespace, only the budget's status shows that it has pods at all.
		if !given.Has(b.Namespace) || b.Status.CurrentHealthy > 0 && !a.selectsOtherPod(b) {
			a.reportBlocked(pools, nil, a.locateLimit(b), "the budget allows no eviction, and its pods are not in the input",
				"the drain never ends if one of them is on a node that goes",
				"add the budget's workload to the input, or set maxUnavailable: 1")
		} else if b.Status.ObservedGeneration == 0 && !a.selectsOtherPod(b) {
			a.report(pools[0], a.locateLimit(b).Finding(report.Note, rules.NotEvaluated,
				"the budget allows no eviction, and selects no pod of the input, so it is taken to have none",
				"add the budget's workload to the input, or remove the budget"))
		}
	}
}

// selectsOtherPod reports whether a budget selects a pod of the input that is no replica, such as a DaemonSet's.
func (a *analysis) selectsOtherPod(b *policyv1.PodDisruptionBudget) bool {
	selector, _ := metav1.LabelSelectorAsSelector(b.Spec.Selector) // the budget is valid
	selects := func(pod *corev1.Pod) bool {
		return pod.Namespace == b.Namespace && selector.Matches(labels.Set(pod.Labels))
	}
	return slices.ContainsFunc(a.Set.Daemons, func(w *workload.Workload) bool { return selects(w.Pod) }) ||
		slices.ContainsFunc(a.Set.Pods, func(listed workload.ListedPod) bool { return selects(listed.Pod) })
}

func allowsNothing(b *policyv1.PodDisruptionBudget) bool {
	isPercent := func(amount *intstr.IntOrString, percent string) bool {
		return amount != nil && amount.StrVal == percent
	}
	switch spec := &b.Spec; {
	case spec.Selector == nil:
		return false
	case b.Status.ObservedGeneration > 0:
		return b.Status.ExpectedPods > 0 && b.Status.DisruptionsAllowed == 0
	default:
		return isPercent(spec.MinAvailable, "100%") || isPercent(spec.MaxUnavailable, "0%") ||
			spec.MaxUnavailable != nil && *spec.MaxUnavailable == intstr.FromInt32(0)
	}
}
