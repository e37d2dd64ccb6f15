package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/workload"
)

// This file reports the outdated nodes that a platform does not even begin to drain.

// reportPodsWithoutPlace reports the pools that keep a node for as long as one of its pods fits no other.
// That is a warning: the pod's own finding is the error, and a node that expires goes all the same.
func (a *analysis) reportPodsWithoutPlace(unplaced map[*corev1.Pod][]*pod) {
	apps := make([][]string, len(a.pools))
	for _, p := range slices.Concat(slices.Collect(maps.Values(unplaced))...) {
		of := a.start.poolOf[p.node]
		if of == nil || !of.isReplaced() || !of.isDrained() || !of.settings.PlacesPodsFirst || p.finishes() {
			continue
		}
		of.raiseVerdict(mayBeBlocked)
		pools := a.poolsOf(p)
		if len(pools) == 1 && a.isConfinedTo(p, pools) && !a.OtherNodes &&
			!of.After.Node.Launch.Partial && !a.after.fits(p.representative) {
			of.raiseVerdict(blocked)
		}
		p.app.reported, apps[of.index] = true, append(apps[of.index], p.app.name)
	}
	for _, p := range a.pools {
		if names := slices.Compact(slices.Sorted(slices.Values(apps[p.index]))); len(names) > 0 {
			a.report(p, p.After.Locations.Pool.Finding(report.Warning, rules.RolloutBlocked,
				fmt.Sprintf("some pods of %s find no new node, so their nodes stay out of date until they expire", report.List(names)),
				"keep a pool that has room for those pods"))
		}
	}
}

// reportBlockingDaemons reports the DaemonSets whose pods keep their nodes from being replaced.
func (a *analysis) reportBlockingDaemons() {
	pools := slices.DeleteFunc(slices.Clone(a.pools), func(p *pool) bool {
		return !p.isReplaced() || !p.isDrained() || !p.settings.ChecksDaemons
	})
	if len(pools) == 0 {
		return
	}
	for _, daemon := range a.Set.Daemons {
		if daemon.Invalid || daemon.Alternative {
			continue
		}
		explanation, _ := a.before.ExplainDaemonSet(daemon.DaemonSet) // it is valid
		byBehavior := map[nodepool.DrainBehavior][]*pool{}
		for _, fit := range explanation.Runs {
			if of := a.byName[fit.Pool]; slices.Contains(pools, of) {
				behavior := a.drainRule(of, &pod{object: daemon.Pod}).Behavior
				byBehavior[behavior] = append(byBehavior[behavior], of)
			}
		}
		if waiting := byBehavior[nodepool.Wait]; len(waiting) > 0 {
			rule := a.drainRule(waiting[0], &pod{object: daemon.Pod})
			a.reportDaemon(daemon, waiting, daemon.Location(daemon.Field("metadata")),
				rule.Name+" is on the pods of "+daemon.Object(), rule.Fix)
		}
		if b := a.budgetThatCountsReplicas(daemon.Pod); b != nil && len(byBehavior[nodepool.Evict]) > 0 {
			a.reportDaemon(daemon, byBehavior[nodepool.Evict], a.locateLimit(b),
				"the budget allows no eviction, as it cannot count the replicas of "+daemon.Object(),
				"write minAvailable as a number, or take the DaemonSet out of the budget")
		}
	}
}

func (a *analysis) reportDaemon(daemon *workload.Workload, pools []*pool, at report.Location, cause, fix string) {
	var certainIn *pool
	for _, p := range pools {
		if p.settings.DrainTimeout == 0 && selectsEveryNode(daemon.Pod, p.Before) {
			certainIn = cmp.Or(certainIn, p)
		}
	}
	a.reportBlocked(pools, certainIn, at, cause, "no node that runs it is replaced", fix)
}

// budgetThatCountsReplicas returns one that selects a pod and has maxUnavailable or a percentage, or nil.
func (a *analysis) budgetThatCountsReplicas(object *corev1.Pod) *policyv1.PodDisruptionBudget {
	for _, b := range a.cluster.PodDisruptionBudgets {
		counts := b.Spec.MaxUnavailable != nil || b.Spec.MinAvailable != nil && b.Spec.MinAvailable.Type == intstr.String
		if !counts || b.Namespace != object.Namespace {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		if err == nil && selector.Matches(labels.Set(object.Labels)) {
			return b
		}
	}
	return nil
}

// selectsEveryNode reports whether a pod asks only for labels that all the nodes of a pool share.
func selectsEveryNode(object *corev1.Pod, p *nodepool.Pool) bool {
	if a := object.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return false
	}
	shared := labels.Merge(p.Node.Labels, labels.Set{corev1.LabelOSStable: p.Node.AllLabels()[corev1.LabelOSStable]})
	return labels.SelectorFromValidatedSet(object.Spec.NodeSelector).Matches(shared)
}
