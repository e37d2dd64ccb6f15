package impact

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// daemonChanges are the changes that bear on a daemon.
type daemonChanges struct {
	// excluding newly keep it off their pools, and needed are the tolerations for all of those.
	excluding []change
	needed    []corev1.Toleration
	// machinesChange is set if it runs on a pool whose nodes change in a way that may not be simulated.
	machinesChange bool
}

// daemonKey is equal for daemons that a change affects in the same way.
type daemonKey struct {
	before, after *workload.Workload
	role          gpu.Role
	hasCaveats    bool
}

func (a *analysis) changesFor(daemon *workload.Workload) daemonChanges {
	old := a.oldDaemon(daemon)
	key := daemonKey{a.before.FirstLike(old), a.after.FirstLike(daemon), daemon.GPU, len(daemon.Caveats) > 0}
	found, known := a.daemonChanges[key]
	if known {
		return found
	}
	before, _ := a.before.Exclusions(old)
	after, _ := a.after.Exclusions(daemon)
	for _, c := range a.changes {
		if c.After == nil {
			continue
		}
		switch why := after[c.After.Name]; {
		case why == nil && c.Before != nil:
			found.machinesChange = found.machinesChange || c.machinesDiffer() && daemon.GPU.Vendor == "" || key.hasCaveats && c.nodesDiffer()
		case why != nil && c.After.Valid() && a.isNewlyExcluded(daemon, c, before, why):
			found.excluding, found.needed = append(found.excluding, c), union(found.needed, why.Tolerations)
		}
	}
	a.daemonChanges[key] = found
	return found
}

// judgeDaemon reports each pool that newly excludes a daemon.
func (a *analysis) judgeDaemon(daemon *workload.Workload) {
	old := a.oldDaemon(daemon)
	before, _ := a.before.Exclusions(old)
	after, caveats := a.after.Exclusions(daemon)
	changes := a.changesFor(daemon)
	excluding, needed := changes.excluding, changes.needed
	if len(excluding) == 0 && old != nil {
		a.judgeLastPool(daemon, before, after)
	}
	for _, c := range excluding {
		why := after[c.After.Name]
		severity, message, fix := report.Warning, describeExclusion(daemon, c, why), simulate.Remedy(why)
		cause := string(why.Reason) + " " + formatTaints(why.Taints)
		if a.losesGPUs(daemon, c) {
			severity, message = report.Error, message+", so the pool loses its GPUs"
		} else if outage := a.after.OutageWithout(c.After.Name, daemon); outage != nil && outage != a.after.GPUOutage(c.After.Name) {
			message, cause = message+", so the pool "+outage.Effect, outage.Effect
		} else if slices.Contains(a.after.CrowdedOut(c.After.Name), daemon) {
			message += "; the pool's DaemonSets do not fit on a node together, and one of the same priority may wait in its place"
		}
		if daemon.GPU.Discovers && c.After.Node.HasGPUs(gpu.NVIDIA) {
			message += "; the GPU operator finds GPUs by its labels"
		}
		switch addon, isAddon := a.findAddon(daemon, c.After); {
		case why.Reason != scheduling.ReasonTaint:
		case isAddon && addon.Override != "":
			fix = overrideFix(addon, daemon.Pod.Spec.Tolerations, needed)
		case isAddon:
			fix = noOverrideFix
		case daemon.Kind == workload.KindClusterPolicy: // whose list replaces the operator's default
			fix = "set spec.daemonsets.tolerations to " + simulate.Tolerations(union(slices.Clone(daemon.Pod.Spec.Tolerations), needed))
		}
		a.report(daemon, severity, rules.DaemonExcluded, c.After.Name, simulate.FieldOf(why.Reason), cause, message, fix)
	}
	// An unknown label, or an affinity that was not given, may hide a loss or make one up.
	if len(excluding) > 0 && daemon.GPU.Vendor == "" || changes.machinesChange {
		a.findings = append(a.findings, daemon.NotEvaluated(caveats)...)
	}
}

// judgeLastPool reports a daemon whose pools are all gone while others remain, as when a
// pool for ingress is replaced by one without the role. What serves GPUs may go with them.
func (a *analysis) judgeLastPool(daemon *workload.Workload, before, after map[string]*scheduling.Exclusion) {
	if len(a.after.pools) == 0 || len(after) < len(a.after.pools) || daemon.GPU.Vendor != "" {
		return
	}
	var had []string
	forGPUs := true
	for _, p := range a.before.pools {
		if before[p.Name] != nil {
			continue
		}
		if a.was[p.Name].After != nil {
			return
		}
		had, forGPUs = append(had, a.nameOf(p.Name)), forGPUs && p.Node.HasGPUs(gpu.NVIDIA)
	}
	if len(had) == 0 || forGPUs && !slices.ContainsFunc(a.after.pools, func(p *nodepool.Pool) bool { return p.Node.HasGPUs(gpu.NVIDIA) }) {
		return
	}
	why := after[a.after.pools[0].Name]
	a.report(daemon, report.Warning, rules.DaemonStranded, had[0], simulate.FieldOf(why.Reason), had[0],
		daemon.Object()+" ran only on "+strings.Join(had, " and ")+", and now runs on no pool; for one, "+why.Message(),
		"if it is still needed, keep "+had[0]+", or let it run on another pool")
}

func (a *analysis) isNewlyExcluded(daemon *workload.Workload, c change, before map[string]*scheduling.Exclusion, now *scheduling.Exclusion) bool {
	// GPU software that looks for its hardware by discovered labels finds none here.
	if vendor := daemon.GPU.Vendor; vendor != "" && !c.After.Node.HasGPUs(vendor) && (daemon.Kind == workload.KindClusterPolicy || seeksDiscoveredLabel(daemon.Pod)) {
		return false
	}
	old := a.oldDaemon(daemon)
	if c.Before == nil || old == nil {
		return simulate.IsMeantFor(now) && (c.Before == nil || c.nodesDiffer())
	}
	// When the daemons do not all fit, which one is left out is partly chance. So report only if
	// more are left out than before.
	crowdedThen, crowdedNow := a.before.CrowdedOut(c.Before.Name), a.after.CrowdedOut(c.After.Name)
	if slices.Contains(crowdedNow, daemon) {
		if len(crowdedNow) <= len(crowdedThen) {
			return false
		}
	} else if slices.Contains(crowdedThen, old) {
		return true
	}
	was := before[c.Before.Name]
	return was == nil || simulate.IsMeantFor(now) && !simulate.IsMeantFor(was)
}

func seeksDiscoveredLabel(pod *corev1.Pod) bool {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	return slices.ContainsFunc(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return strings.HasPrefix(r.Key, "feature.node.kubernetes.io/") && (r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists)
		})
	})
}

func describeExclusion(daemon *workload.Workload, c change, why *scheduling.Exclusion) string {
	subject, verb := daemon.Object(), " does"
	if daemon.Kind == workload.KindClusterPolicy {
		subject, verb = "the GPU operator's DaemonSets ("+subject+")", " do"
	}
	switch {
	case why.Reason == scheduling.ReasonTaint:
		return subject + verb + " not tolerate the taint " + formatTaints(why.Taints)
	case c.Before == nil:
		return subject + " cannot run: " + why.Message()
	}
	return subject + " can no longer run: " + why.Message()
}

// losesGPUs reports whether it is for want of the daemon that pods can no longer use a pool's GPUs.
func (a *analysis) losesGPUs(daemon *workload.Workload, c change) bool {
	outage := a.after.GPUOutage(c.After.Name)
	return outage != nil && slices.Contains(outage.Missing, daemon) && (c.Before == nil || a.before.GPUOutage(c.Before.Name) == nil)
}

// judgeOutages reports GPUs that are newly of no use although no daemon is newly
// excluded, as on a new pool that the device plugin does not select.
func (a *analysis) judgeOutages() {
	reported := map[string]bool{}
	for _, f := range a.findings {
		reported[f.Pool] = reported[f.Pool] || f.Rule == rules.DaemonExcluded && f.Severity == report.Error
	}
	for _, c := range a.changes {
		if c.After != nil && c.After.Valid() && !reported[c.After.Name] && (c.Before == nil || a.before.GPUOutage(c.Before.Name) == nil) {
			a.findings = append(a.findings, a.after.GPUFindings(c.After.Name)...)
		}
	}
}
