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

// describeRollout takes the budgets that are active now.
func (p *pool) describeRollout() {
	r := &nodepool.Rollout{
		Budgets: []intstr.IntOrString{intstr.FromString("100%")}, Location: p.spec.Get("disruption", "budgets").Location(),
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
	severity := report.Warning
	if certain {
		severity, diff.Blocked = report.Error, true
	}
	diff.Findings = append(diff.Findings, p.Finding(severity, rules.RolloutBlocked, at,
		"the annotation "+doNotDisrupt+" is on "+which+", and Karpenter replaces no such node for drift", "remove the annotation from the Nodes"))
}

// checkRoomForReplacement warns of limits that the pool's nodes use up, since a replacement starts before its node goes.
func (p *pool) checkRoomForReplacement(before *pool, diff *nodepool.Diff) {
	limits := p.spec.Get("limits")
	for key, value := range limits.Node.Entries() {
		limit, err := manifest.ParseQuantity(value.Value())
		var used, smallest resource.Quantity
		for i, node := range before.Nodes {
			amount := node.Status.Capacity[corev1.ResourceName(key.Value())]
			if used.Add(amount); i == 0 || amount.Cmp(smallest) < 0 {
				smallest = amount
			}
		}
		if key.Value() == limitNodes {
			used, smallest = nodepool.Count(int64(before.Size)), nodepool.Count(1)
		}
		needed := used.DeepCopy()
		if needed.Add(smallest); err == nil && !used.IsZero() && needed.Cmp(limit) > 0 {
			diff.Findings = append(diff.Findings, p.Finding(report.Warning, rules.RolloutBlocked, limits.Key(key.Value()).Location(),
				fmt.Sprintf("the pool uses %s of this limit of %s, so no replacement may start, and a node goes only if its pods fit elsewhere", &used, &limit),
				"raise the limit by a node for the rollout"))
		}
	}
}

// findHold says what holds back the replacement of drifted nodes.
func (p *pool) findHold(diff *nodepool.Diff) {
	now := p.in.Now
	i := slices.IndexFunc(p.budgets, func(b budget) bool { return b.isZero() && b.isActive(now) })
	if i < 0 {
		return
	}
	diff.Held = "a disruption budget of 0 applies to drift"
	fix := "raise the budget, or leave Drifted out of its reasons; until then only expiry and consolidation replace a node"
	if end, ends := endOfHold(p.budgets, now); ends {
		diff.Held, fix = diff.Held+" until "+end.Format(time.RFC3339), "expect the rollout from then on; this plan has not rehearsed it"
	}
	diff.Findings = append(diff.Findings, p.Finding(report.Warning, rules.RolloutHeld, p.budgets[i].at,
		"the pool's nodes drift, and none is replaced yet: "+diff.Held, fix))
}
