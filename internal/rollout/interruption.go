package rollout

import (
	"context"
	"slices"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// firstDrained returns a pod of an app that may be on a node that goes, and that node's pool. Both are nil if there is none.
func (a *analysis) firstDrained(app *app, behaviors ...nodepool.DrainBehavior) (*pod, *pool) {
	for _, p := range distinctPods(app.pods) {
		if of := a.firstDrainOf(p, behaviors...); of != nil {
			return p, of
		}
	}
	return nil, nil
}

// reportApp adds a finding that is shown as one with the others of the same message.
func (a *analysis) reportApp(of *pool, p *pod, severity report.Severity, rule, field, message, fix string) {
	finding := p.workload.Location(field).Finding(severity, rule, message, fix)
	finding.Object, finding.Cause = p.app.name, message+"; "+fix
	a.report(of, finding)
}

func (a *analysis) reportBarePods() {
	for _, app := range a.apps {
		if !app.pods[0].isBare() {
			continue
		}
		if p, of := a.firstDrained(app, nodepool.Evict, nodepool.Skip); p != nil {
			a.reportApp(of, p, report.Warning, rules.PodNotRecreated, "",
				"the pod has no controller, so nothing creates it again when its node goes",
				"run it from a Deployment, a StatefulSet or a Job")
		}
	}
}

func (a *analysis) reportDrainLoops() {
	for _, app := range a.apps {
		first := app.pods[0]
		named := first.workload.TemplateNode()
		if first.isBare() || named == "" && !first.toleratesCordon() {
			continue
		}
		p, of := a.firstDrained(app, nodepool.Evict)
		switch {
		case p == nil:
		case named != "":
			app.reported = true
			of.markMayNotEnd()
			a.reportApp(of, p, report.Warning, rules.DrainLoop, p.workload.Field("spec.nodeName"),
				"the pod names its node, so each replacement comes back past the cordon, and none can run once that node is gone",
				"remove nodeName, and select the nodes by a label")
		default:
			a.reportApp(of, p, report.Warning, rules.DrainLoop, p.workload.Field("spec.tolerations"),
				"the pod tolerates the cordon, so its replacement can land on the node that is draining, again and again",
				"tolerate only the taints that it needs, by key, and not node.kubernetes.io/unschedulable")
		}
	}
}

// reportInterruptions reports the apps that can have all their pods down at once.
func (a *analysis) reportInterruptions(ctx context.Context, outages []outage) {
	together := &colocation{analysis: a, sim: a.start.empty.Clone()}
	for _, app := range a.apps {
		first, seen := app.pods[0], outages[app.index]
		serves := !first.isBare() && !first.finishes() && slices.ContainsFunc(app.pods, (*pod).startsReady)
		if ctx.Err() != nil || app.reported || !serves {
			continue
		}
		p, of := a.firstDrained(app, nodepool.Evict, nodepool.Skip)
		if p == nil || seen.noNode && !a.after.fits(p.representative) { // that is reported as stranded
			continue
		}
		warn := func(of *pool, message, fix string) {
			a.reportApp(of, p, report.Warning, rules.WorkloadInterrupted, p.workload.CountField(), message, fix)
		}
		switch {
		case seen.noNode:
			warn(seen.pool, "all of the workload's pods are down until a node has room for them", a.fixForOutage(seen.pool, p))
		case len(app.pods) == 1:
			a.reportApp(of, p, report.Note, rules.WorkloadInterrupted, p.workload.CountField(),
				"the only replica is down while it restarts on another node",
				"run a second replica with a PodDisruptionBudget, if it must stay up")
		case seen.pool != nil || !a.isProtected(app) && together.canGoAtOnce(app):
			warn(of, "all of the workload's pods can be on nodes that drain at the same time, and no budget keeps one running",
				a.fixForNoBudget(of, p))
		}
	}
}

const addBudget = "add a PodDisruptionBudget with maxUnavailable: 1"

func (a *analysis) fixForOutage(of *pool, p *pod) string {
	surge, unavailable := of.limits()
	switch {
	case of.isReplaced() && of.settings.SurgeFix != "" && (surge == 0 || unavailable > 0):
		return of.settings.SurgeFix
	case of.isReplaced() && surge > 0 && len(p.app.pods) > 1 && len(p.budgets) == 0:
		return addBudget
	}
	return "add a node that the pods fit before the change"
}

func (a *analysis) fixForNoBudget(of *pool, p *pod) string {
	switch {
	case a.drainRule(of, p).Behavior == nodepool.Skip:
		return "let the drain evict the pods, so that a PodDisruptionBudget can hold for them"
	case len(p.budgets) > 0:
		return "give the workload a budget of its own, with maxUnavailable: 1"
	}
	return addBudget
}

// isProtected reports whether a budget refuses the eviction of an app's last ready pod.
func (a *analysis) isProtected(app *app) bool {
	for _, p := range distinctPods(app.pods) {
		if len(p.budgets) == 0 || a.firstDrainOf(p, nodepool.Skip) != nil {
			return false
		}
		if b := p.budgets[0]; b.bestHealthy-b.DesiredHealthy >= len(app.pods) {
			return false
		}
	}
	return true
}
