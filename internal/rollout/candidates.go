package rollout

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/scheduling"
)

// This file reports the outdated nodes that a platform does not even begin to drain.

// reportPodsWithoutPlace reports the pools that keep a node for as long as one of its pods fits no other.
// That is a warning: the pod's own finding is the error, and a node that expires goes all the same.
func (a *analysis) reportPodsWithoutPlace() {
	placesPodsFirst := func(p *pool) bool { return p.isReplaced() && p.isDrained() && p.settings.PlacesPodsFirst }
	if !slices.ContainsFunc(a.pools, placesPodsFirst) {
		return
	}
	apps := make([][]string, len(a.pools))
	for _, p := range unlike(a.pods) {
		of := a.start.poolOf[p.node]
		// A local volume does not count: its pod is evicted, and then finds no node.
		if of == nil || !placesPodsFirst(of) || p.finishes() || p.local || a.after.fits(p.like) {
			continue
		}
		of.worsen(mayBeBlocked)
		if pools := a.poolsOf(p); len(pools) == 1 && a.isConfinedTo(p, pools) && !a.OtherNodes && !of.After.Node.Launch.Partial {
			of.worsen(blocked)
		}
		p.app.reported, apps[of.index] = true, append(apps[of.index], p.app.name)
	}
	for _, p := range a.pools {
		if names := slices.Compact(slices.Sorted(slices.Values(apps[p.index]))); len(names) > 0 {
			a.report(p, p.After.Locations.Pool.Finding(report.Warning, rules.RolloutBlocked,
				fmt.Sprintf("no new node takes the pods of %s, so their nodes stay out of date until they expire", report.List(names)),
				"keep a pool that those pods can run on"))
		}
	}
}

// reportWaitsForDaemons reports the DaemonSets whose pods keep their nodes from being replaced.
func (a *analysis) reportWaitsForDaemons() {
	for _, daemon := range a.Set.Daemons {
		if daemon.Invalid || daemon.Alternative {
			continue
		}
		var rule nodepool.DrainRule
		pools := slices.DeleteFunc(slices.Clone(a.pools), func(p *pool) bool {
			if !p.isReplaced() || !p.isDrained() {
				return true
			}
			own := a.drainRule(p, &pod{object: daemon.Pod})
			if own.Daemons {
				rule = own
			}
			return !own.Daemons
		})
		if len(pools) == 0 {
			continue
		}
		explanation, _ := a.before.ExplainDaemonSet(daemon.DaemonSet) // it is valid
		pools = slices.DeleteFunc(pools, func(p *pool) bool {
			return !slices.ContainsFunc(explanation.Runs, func(fit scheduling.Fit) bool { return a.byName[fit.Pool] == p })
		})
		if len(pools) == 0 {
			continue
		}
		var certainIn *pool
		if i := slices.IndexFunc(pools, func(p *pool) bool {
			return p.settings.DrainTimeout == 0 && selectsEveryNode(daemon.Pod, p.Before)
		}); i >= 0 {
			certainIn = pools[i]
		}
		a.reportBlocked(pools, certainIn, daemon.Location(daemon.Field("metadata")),
			rule.Name+" is on the pods of "+daemon.Object(), "no node that runs it is replaced", rule.Fix)
	}
}

// selectsEveryNode reports whether a pod asks only for labels that all the nodes of a pool share.
func selectsEveryNode(object *corev1.Pod, p *nodepool.Pool) bool {
	if a := object.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return false
	}
	shared := labels.Merge(p.Node.Labels, labels.Set{corev1.LabelOSStable: p.Node.AllLabels()[corev1.LabelOSStable]})
	return labels.SelectorFromValidatedSet(object.Spec.NodeSelector).Matches(shared)
}
