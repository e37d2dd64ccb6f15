package schedcheck

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	helpers "k8s.io/component-helpers/scheduling/corev1"
)

// A claim is a pod's claimed volume. It has a volume if it is bound, and else perhaps a class.
type claim struct {
	name    string
	volume  *corev1.PersistentVolume
	class   *storagev1.StorageClass
	unbound bool
}

// claims returns the pod's claims, without those that the cluster does not list.
func (c *Cluster) claims(pod *corev1.Pod) (all []claim) {
	for _, v := range pod.Spec.Volumes {
		var object *corev1.PersistentVolumeClaim
		switch {
		case v.PersistentVolumeClaim != nil:
			object = find(c.given.PersistentVolumeClaims, func(other *corev1.PersistentVolumeClaim) bool {
				return other.Name == v.PersistentVolumeClaim.ClaimName && orDefault(other.Namespace) == pod.Namespace
			})
		case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
			template := v.Ephemeral.VolumeClaimTemplate
			object = &corev1.PersistentVolumeClaim{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
			object.Name = pod.Name + "-" + v.Name
		}
		if object == nil {
			continue
		}
		found := claim{name: pod.Namespace + "/" + object.Name}
		found.volume = find(c.given.PersistentVolumes, func(v *corev1.PersistentVolume) bool {
			if ref := v.Spec.ClaimRef; object.Spec.VolumeName == "" && ref != nil && v.Status.Phase != corev1.VolumeReleased {
				return ref.Name == object.Name && orDefault(ref.Namespace) == pod.Namespace
			}
			return v.Name == object.Spec.VolumeName
		})
		found.unbound = object.Spec.VolumeName == ""
		if found.volume == nil {
			found.class = c.classOf(object)
		}
		all = append(all, found)
	}
	return all
}

// classOf goes by the beta annotation, then by the spec, and then takes the newest default class.
func (c *Cluster) classOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	name, named := claim.Annotations[corev1.BetaStorageClassAnnotation]
	if !named && claim.Spec.StorageClassName != nil {
		name, named = *claim.Spec.StorageClassName, true
	}
	classes := slices.SortedFunc(slices.Values(c.given.StorageClasses), func(a, b *storagev1.StorageClass) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return find(classes, func(class *storagev1.StorageClass) bool {
		if named {
			return class.Name == name
		}
		return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
	})
}

func (c *Cluster) attachments(driver string, pods ...*corev1.Pod) sets.Set[string] {
	out := sets.New[string]()
	for _, pod := range pods {
		for _, claim := range c.claims(pod) {
			if v := claim.volume; v != nil && v.Spec.CSI != nil && v.Spec.CSI.Driver == driver {
				out.Insert(v.Spec.CSI.VolumeHandle)
			} else if claim.class != nil && claim.class.Provisioner == driver {
				out.Insert(claim.name)
			}
		}
	}
	return out
}

func (c *Cluster) attachLimitsHold(pod *corev1.Pod, n *Node) bool {
	for driver, limit := range n.AttachLimits {
		attached := c.attachments(driver, n.Running()...)
		if added := c.attachments(driver, pod).Difference(attached).Len(); added > 0 && attached.Len()+added > limit {
			return false
		}
	}
	return true
}

func (c *Cluster) volumeTopologyHolds(pod *corev1.Pod, n *Node) bool {
	for _, claim := range c.claims(pod) {
		if claim.volume != nil && (!meetsAffinity(claim.volume, n) || !inZone(claim.volume, n)) {
			return false
		}
		if claim.class != nil && claim.unbound && c.provisions(claim.class) && !inTopologies(claim.class.AllowedTopologies, n) {
			return false
		}
	}
	return true
}

// provisions reports whether a claim of the class is sure to get a new volume.
func (c *Cluster) provisions(class *storagev1.StorageClass) bool {
	isFree := func(v *corev1.PersistentVolume) bool {
		named := func(claim *corev1.PersistentVolumeClaim) bool { return claim.Spec.VolumeName == v.Name }
		name, annotated := v.Annotations[corev1.BetaStorageClassAnnotation]
		if !annotated {
			name = v.Spec.StorageClassName
		}
		return name == class.Name && v.Spec.ClaimRef == nil && find(c.given.PersistentVolumeClaims, named) == nil
	}
	return class.Provisioner != "kubernetes.io/no-provisioner" && find(c.given.PersistentVolumes, isFree) == nil
}

// meetsAffinity matches only the node's labels, as kube-scheduler does, so a term's matchFields is ignored.
func meetsAffinity(volume *corev1.PersistentVolume, n *Node) bool {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return true
	}
	var nameless corev1.Node
	nameless.Labels = n.Labels
	ok, _ := helpers.MatchNodeSelectorTerms(&nameless, volume.Spec.NodeAffinity.Required)
	return ok
}

func inZone(volume *corev1.PersistentVolume, n *Node) bool {
	stable := map[string]string{
		corev1.LabelTopologyZone: corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone,
		corev1.LabelTopologyRegion: corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
	}
	hasZones, met := false, true
	for key := range stable {
		_, ok := n.Labels[key]
		hasZones = hasZones || ok
		if list := volume.Labels[key]; list != "" {
			met = met && slices.Contains(strings.Split(list, "__"), cmp.Or(n.Labels[key], n.Labels[stable[key]]))
		}
	}
	return met || !hasZones
}

func inTopologies(terms []corev1.TopologySelectorTerm, n *Node) bool {
	fails := func(r corev1.TopologySelectorLabelRequirement) bool {
		value, ok := n.Labels[r.Key]
		return !ok || !slices.Contains(r.Values, value)
	}
	return len(terms) == 0 || slices.ContainsFunc(terms, func(term corev1.TopologySelectorTerm) bool {
		return len(term.MatchLabelExpressions) > 0 && !slices.ContainsFunc(term.MatchLabelExpressions, fails)
	})
}
