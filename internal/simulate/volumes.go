package simulate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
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
