package simulate

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// blockUnmountableVolumes lets no volume be attached on a pool that lacks its driver's node
// plugin. A driver whose plugin is not listed is taken to run everywhere.
func (c *Cluster) blockUnmountableVolumes(described []scheduling.Pool) {
	plugins := map[string][]*workload.Workload{}
	for _, daemon := range c.model.Daemons {
		if daemon.CSIDriver != "" {
			plugins[daemon.CSIDriver] = append(plugins[daemon.CSIDriver], daemon)
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(plugins)) {
		for i, p := range c.pools {
			if slices.ContainsFunc(plugins[driver], func(plugin *workload.Workload) bool { return c.excluded[plugin][p.Name] == nil }) {
				continue
			}
			// Of a Linux and a Windows plugin, the one that selects the pool is to blame.
			missing := slices.DeleteFunc(slices.Clone(plugins[driver]), func(plugin *workload.Workload) bool { return !IsMeantFor(c.excluded[plugin][p.Name]) })
			if len(missing) == 0 {
				missing = plugins[driver]
			}
			c.outages[p.Name] = append(c.outages[p.Name], &Outage{Effect: "cannot mount volumes of " + driver, Missing: missing, driver: driver})
			limits := map[string]int{}
			maps.Copy(limits, described[i].AttachLimits)
			limits[driver], described[i].AttachLimits = 0, limits
		}
	}
}

// requireCSIPlugins rejects the pools that cannot mount an inline volume, which no limit counts.
func (c *Cluster) requireCSIPlugins(pod *corev1.Pod, explanation scheduling.Explanation) scheduling.Explanation {
	if len(c.outages) == 0 || len(pod.Spec.Volumes) == 0 {
		return explanation
	}
	explanation.Feasible = slices.DeleteFunc(explanation.Feasible, func(fit scheduling.Fit) bool {
		missing := !c.HasCSIPlugins(pod, fit.Pool)
		if missing {
			explanation.Rejected = append(explanation.Rejected, scheduling.Rejection{Pool: fit.Pool, Reason: scheduling.ReasonVolumeLimit})
		}
		return missing
	})
	return explanation
}

// HasCSIPlugins reports whether a pool runs the node plugins of a pod's volumes.
func (c *Cluster) HasCSIPlugins(pod *corev1.Pod, pool string) bool {
	return c.OutageBehind(pod, scheduling.Rejection{Pool: pool, Reason: scheduling.ReasonVolumeLimit}) == nil
}

// driversOf returns the CSI drivers of a pod's volumes, as far as the input tells.
func (m *Model) driversOf(pod *corev1.Pod) (drivers []string) {
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		switch bound, class := m.set.StorageOf(pod.Namespace, volume); {
		case volume.CSI != nil:
			drivers = append(drivers, volume.CSI.Driver)
		case bound != nil && bound.Spec.CSI != nil:
			drivers = append(drivers, bound.Spec.CSI.Driver)
		case class != nil:
			drivers = append(drivers, class.Provisioner)
		}
	}
	return drivers
}
