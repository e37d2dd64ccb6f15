package karpenter

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

const doNotDisrupt = group + "/do-not-disrupt"

// disrupted is on a node that Karpenter drains. It evicts no pod that tolerates it.
var disrupted = corev1.Taint{Key: group + "/disrupted", Effect: corev1.TaintEffectNoSchedule}

// describeRollout sets the pool's Rollout, from the disruption budgets that are active now.
func (p *pool) describeRollout() {
	r := &nodepool.Rollout{
		Budgets: []intstr.IntOrString{intstr.FromString("100%")}, Location: p.spec.Get("disruption", "budgets").Location(),
		PlacesPodsFirst: p.Replicas == nil, ChecksDaemons: true, IgnoresFinishedPods: true,
		DrainRules: []nodepool.DrainRule{{
			Name: "the annotation " + doNotDisrupt, Behavior: nodepool.Wait,
			Fix:  "remove the annotation, or give it a duration; a terminationGracePeriod helps only the nodes that were launched with it",
			Pods: []nodepool.PodSelector{{Annotations: labels.SelectorFromValidatedSet(labels.Set{doNotDisrupt: "true"})}},
		}, {
			Name: "its toleration of " + disrupted.Key, Behavior: nodepool.Skip, Pods: []nodepool.PodSelector{{Tolerates: &disrupted}},
		}},
	}
	for _, b := range p.budgets {
		if b.isActive(p.in.Now) {
			r.Budgets = append(r.Budgets, b.nodes)
		}
	}
	// A NodeClaim keeps the grace period that it was launched with.
	if grace := p.launchedAs().gracePeriod; grace != nil {
		r.DrainTimeout, r.SkipDrain = *grace, *grace == 0
	}
	p.Rollout = r
}

// launchedAs returns the version of the pool that its nodes come from.
func (p *pool) launchedAs() *pool {
	if p.in.Before != nil {
		for _, old := range p.in.Before.Pools {
			if before, isNodePool := old.Definition.(*pool); isNodePool && old.ID == p.ID {
				return before
			}
		}
	}
	return p
}

// findBlockedNodes reports the drifted nodes that are themselves annotated, which no grace period overrides.
func (p *pool) findBlockedNodes(before *pool, diff *nodepool.Diff) {
	var names []string
	for _, node := range before.Nodes {
		if node.Annotations[doNotDisrupt] == "true" && (!diff.Partial || slices.Contains(diff.Nodes, node.Name)) {
			names = append(names, node.Name)
		}
	}
	at, which, certain := p.Locations.Pool, report.List(names), true
	if len(names) == 0 {
		annotation := before.spec.Get("template", "metadata", "annotations").Key(doNotDisrupt)
		if len(before.Nodes) > 0 || annotation.Node.Value() != "true" {
			return
		}
		at, which, certain = annotation.Location(), "each node of the old template", !diff.Partial || len(diff.Nodes) > 0
	}
	severity := blockedIf(diff, certain)
	diff.Findings = append(diff.Findings, p.Finding(severity, rules.RolloutBlocked, at,
		"the annotation "+doNotDisrupt+" is on "+which+", and Karpenter replaces no such node for drift", "remove the annotation from the Nodes"))
}

// checkLimits reports the limits that let no replacement start. A pool may pass a limit by the
// replacements for the nodes that go, unless it has replicas.
func (p *pool) checkLimits(before *pool, diff *nodepool.Diff) {
	const consequence = ", so no replacement may start, and a node goes only if its pods fit elsewhere"
	blocked := func(severity report.Severity, at report.Location, message, fix string) {
		diff.Findings = append(diff.Findings, p.Finding(severity, rules.RolloutBlocked, at, message, fix))
	}
	if p.Disabled != "" {
		blocked(report.Warning, p.Locations.Pool, "the pool "+p.Disabled+consequence, "let the pool launch nodes, or keep another for its pods")
		return
	}
	limits := p.spec.Get("limits")
	for key, value := range limits.Node.Entries() {
		at, used := limits.Key(key.Value()).Location(), before.usage(key.Value())
		switch limit, err := manifest.ParseQuantity(value.Value()); {
		case err != nil:
		case p.Replicas == nil && used.Cmp(limit) > 0:
			blocked(report.Warning, at, fmt.Sprintf("the pool uses %s, above this limit of %s", &used, &limit)+consequence,
				"raise the limit to what the pool uses, until the rollout ends")
		case p.Replicas != nil && key.Value() == limitNodes && limit.CmpInt64(int64(*p.Replicas)) <= 0:
			blocked(blockedIf(diff, !diff.Partial || len(diff.Nodes) > 0), at,
				"the pool's replicas use up this limit, so no replacement may start, and no node goes", "raise the limit above replicas")
		}
	}
}

// usage returns what the pool's nodes use of a limit, as far as the input tells.
func (p *pool) usage(limit string) (used resource.Quantity) {
	if limit == limitNodes {
		return nodepool.Count(int64(p.Size))
	}
	for _, node := range p.Nodes {
		used.Add(node.Status.Capacity[corev1.ResourceName(limit)])
	}
	// The status also counts the nodes that are not in the input.
	stated, err := manifest.ParseQuantity(p.Document.Root.Get("status", "resources", limit).Value())
	if err == nil && stated.Cmp(used) > 0 {
		return stated
	}
	return used
}

// blockedIf marks a rollout as blocked if that is certain, and returns the severity of the finding.
func blockedIf(diff *nodepool.Diff, certain bool) report.Severity {
	if !certain {
		return report.Warning
	}
	diff.Blocked = true
	return report.Error
}

// checkZeroBudgets reports an active disruption budget of 0, which keeps drifted nodes from being replaced.
func (p *pool) checkZeroBudgets(diff *nodepool.Diff) {
	now := p.in.Now
	i := slices.IndexFunc(p.budgets, func(b budget) bool { return b.isZero() && b.isActive(now) })
	if i < 0 {
		return
	}
	diff.Held = "a disruption budget of 0 applies to drift"
	fix := "raise the budget, or leave Drifted out of its reasons; until then only expiry and consolidation replace a node"
	if end, ends := endOfZeroBudgets(p.budgets, now); ends {
		diff.Held, fix = diff.Held+" until "+end.Format(time.RFC3339), "expect the rollout from then on; this plan has not rehearsed it"
	}
	diff.Findings = append(diff.Findings, p.Finding(report.Warning, rules.RolloutHeld, p.budgets[i].at,
		"the pool's nodes drift, and none is replaced yet: "+diff.Held, fix))
}
