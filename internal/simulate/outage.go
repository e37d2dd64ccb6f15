package simulate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/taints"
)

// Outage is something that pods cannot do on a pool, because a daemon does not run there.
type Outage struct {
	// Effect follows the name of the pool: "has no usable GPU".
	Effect string
	// Missing are the daemons that do not run there.
	Missing []*workload.Workload
	// causes has the reason for each.
	causes []*scheduling.Exclusion

	// One of these is set: the vendor of the GPUs, the driver of the volumes, or the startup taint that stays.
	vendor, driver string
	taint          *corev1.Taint
}

// IsMeantFor reports whether a daemon selects the pool that excludes it.
func IsMeantFor(why *scheduling.Exclusion) bool {
	return why.Reason == scheduling.ReasonTaint || why.Reason == scheduling.ReasonResources
}

func (c *Cluster) findOutage(pool string, matches func(*Outage) bool) *Outage {
	if i := slices.IndexFunc(c.outages[pool], matches); i >= 0 {
		return c.outages[pool][i]
	}
	return nil
}

// OutageWithout returns what pods cannot do on a pool for want of a daemon, or nil.
func (c *Cluster) OutageWithout(pool string, daemon *workload.Workload) *Outage {
	return c.findOutage(pool, func(o *Outage) bool { return slices.Contains(o.Missing, daemon) })
}

// OutageBehind returns the outage behind a pod's rejection, or nil if there is none.
func (c *Cluster) OutageBehind(pod *corev1.Pod, rejection scheduling.Rejection) *Outage {
	return c.findOutage(rejection.Pool, func(o *Outage) bool {
		switch rejection.Reason {
		case scheduling.ReasonResources:
			return o.vendor != "" && slices.ContainsFunc(requested(pod), func(name corev1.ResourceName) bool { return gpu.VendorOf(name) == o.vendor })
		case scheduling.ReasonVolumeLimit:
			return o.driver != "" && slices.Contains(c.model.driversOf(pod), o.driver)
		case scheduling.ReasonTaint:
			return o.taint != nil && !tolerates(pod, *o.taint)
		}
		return false
	})
}

// Untolerated returns the taints that keep a pod with some tolerations off a node.
func Untolerated(tolerations []corev1.Toleration, taints []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(nodepool.ValidTaints(taints), func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule || corev1helpers.TolerationsTolerateTaint(klog.Logger{}, tolerations, &taint, false)
	})
}

func tolerates(pod *corev1.Pod, taint corev1.Taint) bool {
	return len(Untolerated(pod.Spec.Tolerations, []corev1.Taint{taint})) == 0
}

// keepStartupTaints leaves a startup taint on each pool where the daemon that it waits
// for is listed, and cannot run.
func (c *Cluster) keepStartupTaints(described []scheduling.Pool) {
	for i, p := range c.pools {
		for _, taint := range Untolerated(nil, p.Node.StartupTaints) {
			owner, waits := strings.CutSuffix(taint.Key, nodepool.AgentNotReady)
			if !waits {
				continue
			}
			awaited := slices.DeleteFunc(slices.Clone(c.model.Daemons), func(daemon *workload.Workload) bool {
				return daemon.CSIDriver != owner && (owner != "node.cilium.io" || daemon.Name != "cilium")
			})
			runs := func(daemon *workload.Workload) bool {
				return c.excluded[daemon][p.Name] == nil && tolerates(daemon.Pod, taint)
			}
			if len(awaited) > 0 && !slices.ContainsFunc(awaited, runs) {
				described[i].Taints = append(described[i].Taints, taint)
				c.outages[p.Name] = append(c.outages[p.Name], &Outage{Effect: "keeps the startup taint " + taints.Format(taint), Missing: awaited, taint: &taint})
			}
		}
	}
}
