package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// A VolumeTopology is one condition on the nodes that can use a claimed volume.
// It leaves out the volume's own name, so that the pods of a StatefulSet in one zone stay equal.
type VolumeTopology struct {
	// Index and Name are those of the entry in spec.volumes.
	Index int
	Name  string
	// Class is set if the terms are its allowedTopologies.
	Class string
	// Zone is set if they come from a zone or region label. The first term then says all that a message needs.
	Zone bool
	// Terms are alternatives, and only their MatchExpressions count. kube-scheduler
	// matches a volume against a node without a name, where matchFields always holds.
	Terms []corev1.NodeSelectorTerm
}

// zoneLabels pairs each label of kube-scheduler's VolumeZone plugin with its stable name.
func zoneLabels() [4]Label {
	return [...]Label{
		{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
		{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
		{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
		{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
	}
}

// ZoneLabelsOf returns the labels of a volume that say where it is.
func ZoneLabelsOf(volume *corev1.PersistentVolume) (labels [4]string) {
	for i, l := range zoneLabels() {
		labels[i] = volume.Labels[l.Key]
	}
	return labels
}

func newStoredVolume(volume *corev1.PersistentVolume) *storedVolume {
	v := &storedVolume{binding: Bound}
	if csi := volume.Spec.CSI; csi != nil {
		v.driver, v.id = csi.Driver, "volume:"+csi.Driver+"/"+csi.VolumeHandle
	}
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		terms := affinity.Required.NodeSelectorTerms
		if len(terms) == 0 || slices.ContainsFunc(terms, isMalformed) || isTranslated(volume, terms) {
			v.binding = UnknownPlace
		} else {
			v.topologies = append(v.topologies, VolumeTopology{Terms: terms})
		}
	}
	for i, list := range ZoneLabelsOf(volume) {
		if terms := zoneTerms(zoneLabels()[i], list); terms != nil {
			v.topologies = append(v.topologies, VolumeTopology{Zone: true, Terms: terms})
		}
	}
	return v
}

// isTranslated reports whether kube-scheduler would first rewrite the terms for a CSI driver, in
// which the beta labels of an in-tree cloud disk give way to the driver's own. Nodes no longer have them.
func isTranslated(volume *corev1.PersistentVolume, terms []corev1.NodeSelectorTerm) bool {
	s := &volume.Spec
	if s.AWSElasticBlockStore == nil && s.GCEPersistentDisk == nil && s.AzureDisk == nil && s.Cinder == nil && s.VsphereVolume == nil {
		return false
	}
	isBeta := func(r corev1.NodeSelectorRequirement) bool {
		return r.Key == corev1.LabelFailureDomainBetaZone || r.Key == corev1.LabelFailureDomainBetaRegion
	}
	return slices.ContainsFunc(terms, func(t corev1.NodeSelectorTerm) bool { return slices.ContainsFunc(t.MatchExpressions, isBeta) })
}

func isMalformed(term corev1.NodeSelectorTerm) bool {
	return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
		switch r.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			return len(r.Values) == 0
		case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
			return len(r.Values) > 0
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			return len(r.Values) != 1
		}
		return true
	})
}

// zoneTerms returns VolumeZone's rule for one label, or nil if kube-scheduler would pass over its value.
func zoneTerms(label Label, list string) []corev1.NodeSelectorTerm {
	if list == "" {
		return nil
	}
	values := strings.Split(list, "__")
	if slices.Contains(values, "") {
		return nil
	}
	type all = []corev1.NodeSelectorRequirement
	in := func(key string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
	}
	lacks := func(key string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpDoesNotExist}
	}
	terms := []corev1.NodeSelectorTerm{{MatchExpressions: all{in(label.Key)}}}
	if stable := label.Value; stable != label.Key {
		terms = append(terms, corev1.NodeSelectorTerm{MatchExpressions: all{lacks(label.Key), in(stable)}})
	}
	// A node with none of the labels is taken to be in a cluster of one zone.
	var none all
	for _, l := range zoneLabels() {
		none = append(none, lacks(l.Key))
	}
	return append(terms, corev1.NodeSelectorTerm{MatchExpressions: none})
}

func newClassVolume(class *storagev1.StorageClass, hasFreeVolumes bool) *storedVolume {
	v := &storedVolume{driver: class.Provisioner, binding: UnknownPlace}
	if len(class.AllowedTopologies) == 0 || hasFreeVolumes || class.Provisioner == "kubernetes.io/no-provisioner" {
		return v
	}
	terms := make([]corev1.NodeSelectorTerm, len(class.AllowedTopologies))
	for i, allowed := range class.AllowedTopologies {
		for _, r := range allowed.MatchLabelExpressions {
			in := corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOpIn, Values: r.Values}
			terms[i].MatchExpressions = append(terms[i].MatchExpressions, in)
		}
	}
	v.topologies, v.binding = []VolumeTopology{{Class: class.Name, Terms: terms}}, Unbound
	return v
}

// topologiesOf lists the conditions of all the pod's volumes.
func topologiesOf(to []VolumeTopology, pod *corev1.Pod, volumes []Volume) []VolumeTopology {
	for _, v := range volumes {
		for _, t := range v.topologies {
			t.Index, t.Name = v.Index, pod.Spec.Volumes[v.Index].Name
			to = append(to, t)
		}
	}
	return to
}
