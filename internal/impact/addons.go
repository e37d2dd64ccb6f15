package impact

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/taints"
)

// Addons warns of the platform's add-ons that a new taint keeps off a pool. It stands
// in for Workloads when there are none. Every taint of a pool with no Before is new.
func Addons(pairs []Pair, known map[nodepool.ID][]nodepool.Addon) report.Findings {
	type installation struct{ namespace, cluster, object string }
	type exclusion struct {
		installation
		nodepool.Addon
		pool   *nodepool.Pool
		taints []corev1.Taint
	}
	var found []exclusion
	needed := map[installation][]corev1.Toleration{}
	for _, pair := range pairs {
		p := pair.After
		if p == nil || len(p.Node.Taints) == 0 || !p.Valid() {
			continue
		}
		for _, addon := range known[p.ID] {
			if addon.AnyNode {
				continue
			}
			old, all := keptOffBy(addon, pair.Before), keptOffBy(addon, p)
			now := slices.DeleteFunc(slices.Clone(all), func(t corev1.Taint) bool { return slices.Contains(old, t) })
			if len(now) > 0 {
				at, add := installation{p.ID.Namespace, p.ID.Cluster, addon.Object()}, tolerationsFor(all)
				found, needed[at] = append(found, exclusion{at, addon, p, now}), union(needed[at], add)
			}
		}
	}
	findings := make(report.Findings, len(found))
	for i, e := range found {
		message := fmt.Sprintf("%s would keep %s off the pool, if installed (%s)", formatTaints(e.taints), e.Title, e.Origin)
		if e.ForGPUs {
			message += ", and pods could not use its GPUs"
		}
		fix := noOverrideFix
		if e.Override != "" {
			fix = overrideFix(e.Addon, e.Tolerations, needed[e.installation])
		}
		findings[i] = e.pool.Finding(report.Warning, rules.DaemonExcluded, e.pool.Locations.Taints[e.taints[0]], message, fix)
		findings[i].Object = e.object
	}
	return findings
}

const noOverrideFix = "the platform passes no tolerations on to it, so remove the taint, or do without it on this pool"

// StrandedAddons warns of a cluster in which a change leaves no pool for the add-ons
// that it needs somewhere. It is no error, as other pools may be outside the input.
func (plan *Plan) StrandedAddons() (findings report.Findings) {
	before, after := poolsByCluster(plan.Before), poolsByCluster(plan.After)
	for _, p := range plan.After.Pools {
		cluster := nodepool.Cluster{Namespace: p.ID.Namespace, Name: p.ID.Cluster}
		if after[cluster][0] != p || slices.ContainsFunc(after[cluster], func(p *nodepool.Pool) bool { return !p.Valid() }) {
			continue
		}
		was := strandedAddons(plan.Before, before, cluster)
		var titles []string
		var first nodepool.Addon
		for _, addon := range strandedAddons(plan.After, after, cluster) {
			if !slices.ContainsFunc(was, func(old nodepool.Addon) bool { return old.Object() == addon.Object() }) {
				if titles = append(titles, addon.Title); len(titles) == 1 {
					first = addon
				}
			}
		}
		if len(titles) == 0 {
			continue
		}
		responsible := responsiblePool(first, before[cluster], after[cluster])
		finding := responsible.Finding(report.Warning, rules.WorkloadStranded, responsible.Locations.Taints[keptOffBy(first, responsible)[0]],
			fmt.Sprintf("every pool of the cluster in the input is tainted, which leaves no node for %s (%s)", strings.Join(titles, ", "), first.Origin),
			"keep one pool without NoSchedule and NoExecute taints; if the cluster has one, add it to the input")
		finding.Object = first.Object()
		findings = append(findings, finding)
	}
	return findings
}

func poolsByCluster(fleet *nodepool.Fleet) map[nodepool.Cluster][]*nodepool.Pool {
	pools := map[nodepool.Cluster][]*nodepool.Pool{}
	for _, p := range fleet.Pools {
		cluster := nodepool.Cluster{Namespace: p.ID.Namespace, Name: p.ID.Cluster}
		pools[cluster] = append(pools[cluster], p)
	}
	return pools
}

// strandedAddons returns those that a taint keeps off every pool of a cluster that can have nodes.
func strandedAddons(fleet *nodepool.Fleet, byCluster map[nodepool.Cluster][]*nodepool.Pool, cluster nodepool.Cluster) (stranded []nodepool.Addon) {
	own := byCluster[cluster]
	if !slices.ContainsFunc(own, func(p *nodepool.Pool) bool { return p.Max > 0 }) {
		return nil
	}
	// A pool that does not say where it belongs may belong here.
	pools := slices.Concat(own, byCluster[nodepool.Cluster{Name: cluster.Name}], byCluster[nodepool.Cluster{}])
	for _, addon := range fleet.Addons[own[0].ID] {
		if addon.AnyNode && !slices.ContainsFunc(pools, func(p *nodepool.Pool) bool { return p.Max > 0 && len(keptOffBy(addon, p)) == 0 }) {
			stranded = append(stranded, addon)
		}
	}
	return stranded
}

// responsiblePool returns a pool whose taints keep a stranded add-on off, preferably one that did not before.
func responsiblePool(addon nodepool.Addon, before, after []*nodepool.Pool) (responsible *nodepool.Pool) {
	for _, p := range after {
		if len(keptOffBy(addon, p)) > 0 && (responsible == nil ||
			slices.ContainsFunc(before, func(old *nodepool.Pool) bool { return old.ID == p.ID && len(keptOffBy(addon, old)) == 0 })) {
			responsible = p
		}
	}
	return responsible
}

// keptOffBy returns the taints that keep an add-on off a pool that it is meant for.
func keptOffBy(addon nodepool.Addon, p *nodepool.Pool) []corev1.Taint {
	if p == nil || addon.Disabled || addon.ForGPUs && !p.Node.HasGPUs(gpu.NVIDIA) ||
		!labels.SelectorFromValidatedSet(addon.NodeSelector).Matches(labels.Set(p.Node.Labels)) {
		return nil
	}
	// An override that the API server would refuse tolerates nothing.
	return simulate.Untolerated(slices.DeleteFunc(slices.Clone(addon.Tolerations), isRefused), p.Node.Taints)
}

// findAddon returns the add-on of a pool's cluster that a daemon is. A render may leave out the namespace.
func (a *analysis) findAddon(daemon *workload.Workload, p *nodepool.Pool) (nodepool.Addon, bool) {
	for _, addon := range a.plan.After.Addons[p.ID] {
		if namespace := daemon.Document.Namespace; addon.Kind == daemon.Kind && addon.Name == daemon.Name && (namespace == "" || namespace == addon.Namespace) {
			return addon, true
		}
	}
	return nodepool.Addon{}, false
}

func isRefused(t corev1.Toleration) bool {
	return len(scheduling.Validate(&corev1.Pod{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{t}}}, nil)) > 0
}

// overrideFix gives the whole list, for all pools at once, since Helm replaces a list.
func overrideFix(addon nodepool.Addon, has, needs []corev1.Toleration) string {
	list := union(slices.DeleteFunc(slices.Clone(has), isRefused), needs)
	return fmt.Sprintf("in %s, set %s to %s", addon.Values, addon.Override, simulate.Tolerations(list))
}

func union(list, more []corev1.Toleration) []corev1.Toleration {
	for _, t := range more {
		if !slices.Contains(list, t) {
			list = append(list, t)
		}
	}
	return list
}

func formatTaints(list []corev1.Taint) string {
	texts := make([]string, len(list))
	for i, taint := range list {
		texts[i] = taints.Format(taint)
	}
	return strings.Join(texts, " and ")
}
