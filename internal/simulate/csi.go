package simulate

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/storageclass"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// withdrawVolumes lets no volume be attached on a pool that lacks its driver's node
// plugin. A driver whose plugin is not listed is taken to run everywhere.
func (c *Cluster) withdrawVolumes(described []scheduling.Pool) {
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
		rejection := scheduling.Rejection{Pool: fit.Pool, Reason: scheduling.ReasonVolumeLimit}
		missing := c.Blame(pod, rejection) != nil
		if missing {
			explanation.Rejected = append(explanation.Rejected, rejection)
		}
		return missing
	})
	return explanation
}

// driversOf returns the CSI drivers of a pod's volumes, as far as the input tells.
func (m *Model) driversOf(pod *corev1.Pod) (drivers []string) {
	if m.storage == nil {
		m.storage = newStorage(&m.set.Cluster)
	}
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.CSI != nil:
			drivers = append(drivers, volume.CSI.Driver)
		case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
			template := volume.Ephemeral.VolumeClaimTemplate
			drivers = append(drivers, m.storage.driverOf(template.Annotations, &template.Spec))
		case volume.PersistentVolumeClaim != nil:
			if claim := m.storage.claims[pod.Namespace+"/"+volume.PersistentVolumeClaim.ClaimName]; claim != nil {
				drivers = append(drivers, m.storage.driverOf(claim.Annotations, &claim.Spec))
			}
		}
	}
	return drivers
}

// storage indexes claims by namespace and name, and drivers by the name of a volume or class.
type storage struct {
	claims            map[string]*corev1.PersistentVolumeClaim
	ofVolume, ofClass map[string]string
	defaultClass      string
}

func newStorage(cluster *scheduling.Cluster) *storage {
	s := &storage{
		claims: map[string]*corev1.PersistentVolumeClaim{}, ofVolume: map[string]string{}, ofClass: map[string]string{},
		defaultClass: storageclass.Default(cluster.StorageClasses),
	}
	for _, claim := range cluster.PersistentVolumeClaims {
		s.claims[cmp.Or(claim.Namespace, corev1.NamespaceDefault)+"/"+claim.Name] = claim
	}
	for _, volume := range cluster.PersistentVolumes {
		if s.ofVolume[volume.Name] = ""; volume.Spec.CSI != nil {
			s.ofVolume[volume.Name] = volume.Spec.CSI.Driver
		}
	}
	for _, class := range cluster.StorageClasses {
		s.ofClass[class.Name] = class.Provisioner
	}
	return s
}

func (s *storage) driverOf(annotations map[string]string, claim *corev1.PersistentVolumeClaimSpec) string {
	if driver, bound := s.ofVolume[claim.VolumeName]; bound {
		return driver
	}
	return s.ofClass[storageclass.OfClaim(annotations, claim, s.defaultClass)]
}
