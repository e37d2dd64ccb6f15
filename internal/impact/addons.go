package impact

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/cozystack"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/taints"
)

// Addons warns of the Cozystack add-ons that a new taint keeps off a pool. It stands
// in for Workloads when there are none. Every taint of a pool with no Before is new.
func Addons(pairs []Pair, known cozystack.Addons) report.Findings {
	type installation struct{ namespace, cluster, object string }
	type exclusion struct {
		installation
		cozystack.Addon
		pool   *pool.Pool
		taints []corev1.Taint
		add    []corev1.Toleration
	}
	var found []exclusion
	needed := map[installation][]corev1.Toleration{}
	for _, pair := range pairs {
		p := pair.After
		if p == nil || p.Platform != pool.Cozystack || len(p.Nodes.Taints) == 0 || !p.Valid() {
			continue
		}
		for _, addon := range known.Of(p) {
			old, _ := keptOffBy(addon, pair.Before)
			now, add := keptOffBy(addon, p)
			if now = slices.DeleteFunc(now, func(t corev1.Taint) bool { return slices.Contains(old, t) }); len(now) > 0 {
				at := installation{p.ID.Namespace, p.ID.Cluster, addon.Object()}
				found, needed[at] = append(found, exclusion{at, addon, p, now, add}), union(needed[at], add)
			}
		}
	}
	findings := make(report.Findings, len(found))
	for i, e := range found {
		message := fmt.Sprintf("%s would keep %s off the pool, if installed (Cozystack %s)", formatTaints(e.taints), e.Title, cozystack.Revision)
		if e.ForGPUs {
			message += ", and pods could not use its GPUs"
		}
		fix := "add to its tolerations: " + simulate.Tolerations(e.add)
		if e.Override != "" {
			fix = overrideFix(e.Addon, e.Tolerations, needed[e.installation])
		}
		at := e.pool.Locate(e.pool.Path.Child("taints").Index(slices.Index(e.pool.Nodes.Taints, e.taints[0])).String())
		findings[i] = e.pool.Finding(report.Warning, rules.DaemonExcluded, at, message, fix)
		findings[i].Object = e.object
	}
	return findings
}

// keptOffBy returns the taints that keep an add-on off a pool that it is meant for,
// and their tolerations.
func keptOffBy(addon cozystack.Addon, p *pool.Pool) ([]corev1.Taint, []corev1.Toleration) {
	if p == nil || addon.ForGPUs && p.Spec.GPUCount == 0 && !simulate.HasGPUs(p, nvidia) {
		return nil, nil
	}
	scheduler, errs := scheduling.New(scheduling.Cluster{Pools: []scheduling.Pool{
		{Name: "pool", Labels: p.Nodes.Labels, Taints: simulate.ValidTaints(p.Nodes.Taints)},
	}})
	if len(errs) > 0 {
		return nil, nil
	}
	daemon := &appsv1.DaemonSet{}
	// An override that the API server would refuse tolerates nothing.
	daemon.Spec.Template.Spec = corev1.PodSpec{NodeSelector: addon.NodeSelector, Tolerations: slices.DeleteFunc(slices.Clone(addon.Tolerations), isRefused)}
	explanation, _ := scheduler.ExplainDaemonSet(daemon)
	if len(explanation.Excluded) == 0 || explanation.Excluded[0].Reason != scheduling.ReasonTaint {
		return nil, nil
	}
	return explanation.Excluded[0].Taints, explanation.Excluded[0].Tolerations
}

func isRefused(t corev1.Toleration) bool {
	return len(scheduling.Validate(&corev1.Pod{Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{t}}}, nil)) > 0
}

// overrideFix gives the whole list, for all pools at once, since Helm replaces a list.
func overrideFix(addon cozystack.Addon, has, needs []corev1.Toleration) string {
	list := union(slices.DeleteFunc(slices.Clone(has), isRefused), needs)
	return fmt.Sprintf("in %s, set %s to %s", addon.Values(), addon.Override, simulate.Tolerations(list))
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
