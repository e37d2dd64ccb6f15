package rollout

import (
	"fmt"
	"slices"

	"github.com/nodekit/nodekit/internal/nodepool"
)

// reportFinishedPods reports the finished pods that hold up a drain until something deletes them.
func (a *analysis) reportFinishedPods() {
	if len(a.finished) == 0 {
		return
	}
	sim := a.before.Simulate(objectsOf(a.finished)...)
	reported := map[*budget]bool{}
	for _, p := range a.finished {
		a.reportWaitForFinished(p)
		for _, status := range sim.CanEvict(p.object).Budgets {
			b := a.budgetOf[status.Object]
			// One that cannot count its running pods either is reported as it is.
			countsReplicas := b != nil && b.OwnerWithoutScale == "" && status.OwnerWithoutScale != ""
			if countsReplicas && p.belongsToJob() && !reported[b] {
				reported[b] = true
				a.reportJobInBudget(b, p)
			}
		}
	}
}

// reportJobInBudget is for a budget that needs the replicas of each of its pods' controllers, which a Job does not have.
func (a *analysis) reportJobInBudget(b *budget, finished *pod) {
	_, text := budgetLimit(b.Object)
	a.reportBlocker(blocker{
		pods: b.pods, behavior: nodepool.Evict, at: a.Set.Locate(b.Object, "spec.selector"),
		cause: fmt.Sprintf("the budget also selects %s, which has finished; %s needs the replicas of a Job, which cannot be counted",
			finished.name(), text),
		unless: "that pod is deleted",
		fix:    "give the Job's pods labels that the budget does not select, or set ttlSecondsAfterFinished on the Job",
	})
}

func (a *analysis) reportWaitForFinished(p *pod) {
	pools := slices.DeleteFunc(a.drainsOf(p, nodepool.Wait), func(of *pool) bool { return of.settings.IgnoresFinishedPods })
	if len(pools) == 0 || p.app.reported {
		return
	}
	p.app.reported = true
	a.reportBlocked(pools, nil, p.workload.Location(p.workload.Field("metadata")),
		a.drainRule(pools[0], p).Name+" makes a drain wait for "+p.name()+", though it has finished",
		"the drain does not end until the pod is deleted", "delete the pod, or set ttlSecondsAfterFinished on its Job")
}

// reportTemporaryPods reports the budgets that have a pod to spare only while a Job
// runs, or while a controller has more pods than it wants.
func (a *analysis) reportTemporaryPods() {
	for _, b := range a.budgets {
		var lasting []*pod
		temporary, while := 0, ""
		for _, pods := range byWorkload(b.pods) {
			first, w := pods[0], pods[0].workload
			if first.finishes() {
				temporary, while = temporary+len(pods), first.name()+" runs"
				continue
			}
			if surplus := len(pods) - w.Replicas; surplus > 0 && w.MaxReplicas == 0 {
				temporary, while = temporary+surplus, w.Object()+" has more pods than replicas"
			}
			lasting = append(lasting, pods...)
		}
		if temporary == 0 || b.bestHealthy+len(b.neverReady)-temporary > b.DesiredHealthy || b.hasOtherPods {
			continue
		}
		lasting = slices.DeleteFunc(lasting, func(p *pod) bool { return p.refused })
		_, text := budgetLimit(b.Object)
		fix := "set maxUnavailable: 1 in place of " + text
		if b.countsPods() {
			fix = fmt.Sprintf("run %d replicas, or lower minAvailable", b.DesiredHealthy+1)
		}
		a.reportBlocker(blocker{
			pods: lasting, behavior: nodepool.Evict, at: a.locateLimit(b.Object), uncertain: true,
			cause: text + " leaves the budget a pod to spare only while " + while, fix: fix,
		})
	}
}
