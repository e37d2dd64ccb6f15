package simulate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/workload"
	"github.com/nodekit/nodekit/scheduling"
)

// unknownVolumeKeys returns the node labels that volumes ask about, and that
// may come from elsewhere than the pool: a CSI driver adds its own to each node.
func unknownVolumeKeys(cluster *scheduling.Cluster, pools []*nodepool.Pool) []string {
	keys := sets.New[string]()
	for _, volume := range cluster.PersistentVolumes {
		for _, r := range requirementsOf(volume) {
			keys.Insert(r.Key)
		}
		for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone} {
			if volume.Labels[key] != "" {
				keys.Insert(corev1.LabelTopologyZone)
			}
		}
		for _, key := range []string{corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion} {
			if volume.Labels[key] != "" {
				keys.Insert(corev1.LabelTopologyRegion)
			}
		}
	}
	for _, class := range cluster.StorageClasses {
		for _, term := range class.AllowedTopologies {
			for _, r := range term.MatchLabelExpressions {
				keys.Insert(r.Key)
			}
		}
	}
	keys.Delete(corev1.LabelHostname)
	return slices.DeleteFunc(sets.List(keys), func(key string) bool {
		hasIt := func(p *nodepool.Pool) bool { return p.Node.AllLabels()[key] != "" }
		return !isUnknownLabel(key, false) && slices.ContainsFunc(pools, hasIt)
	})
}

// UnknownVolume returns the index of a workload's first volume that outlives its pod, may be
// tied to a zone, and has no PersistentVolume in the input. It is -1 if there is none.
func (m *Model) UnknownVolume(w *workload.Workload) int {
	for i, volume := range w.Pod.Spec.Volumes {
		var names []string
		var spec *corev1.PersistentVolumeClaimSpec
		if source := volume.PersistentVolumeClaim; source != nil {
			names = []string{source.ClaimName}
			if claim := m.set.Claim(w.Namespace, source.ClaimName); claim != nil {
				spec = &claim.Spec
			}
		} else if template := w.ClaimTemplate(volume.Name); template != nil {
			spec = &template.Ephemeral.VolumeClaimTemplate.Spec
			for replica := range w.Replicas {
				names = append(names, volume.Name+"-"+w.ReplicaName(replica))
			}
		}
		shared := spec != nil && slices.Contains(spec.AccessModes, corev1.ReadWriteMany)
		if !shared && slices.ContainsFunc(names, func(name string) bool { return m.set.VolumeOf(w.Namespace, name) == nil }) {
			return i
		}
	}
	return -1
}

func requirementsOf(volume *corev1.PersistentVolume) (all []corev1.NodeSelectorRequirement) {
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			all = append(all, term.MatchExpressions...)
		}
	}
	return all
}

// withoutHosts makes the place of each local volume one that is not evaluated. Without
// Nodes its host's pool is not known, and its pod would fit nowhere.
func withoutHosts(volumes []*corev1.PersistentVolume) []*corev1.PersistentVolume {
	volumes = slices.Clone(volumes)
	namesHost := func(r corev1.NodeSelectorRequirement) bool {
		return r.Key == corev1.LabelHostname && r.Operator == corev1.NodeSelectorOpIn
	}
	for i, volume := range volumes {
		if slices.ContainsFunc(requirementsOf(volume), namesHost) {
			volumes[i] = new(*volume)
			// The engine lists a node affinity without terms as not evaluated.
			volumes[i].Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{}}
		}
	}
	return volumes
}
