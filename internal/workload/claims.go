package workload

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodekit/nodekit/internal/storageclass"
)

// storage indexes what a set's claims are bound to.
type storage struct {
	// claims and volumes are both by the name of the claim.
	claims       map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes      map[types.NamespacedName]*corev1.PersistentVolume
	classes      map[string]*storagev1.StorageClass
	defaultClass string
}

// Claim returns a PersistentVolumeClaim of the input, or nil.
func (s *Set) Claim(namespace, name string) *corev1.PersistentVolumeClaim {
	return s.claims[claimName(namespace, name)]
}

// VolumeOf returns the PersistentVolume of a claim, or nil. The claim itself need not be in the input.
func (s *Set) VolumeOf(namespace, claim string) *corev1.PersistentVolume {
	return s.volumes[claimName(namespace, claim)]
}

// StorageOf returns the PersistentVolume behind a pod's volume or, if the input lacks that, the class
// that provides one. Both are nil if the volume is no claim, or if neither is known.
func (s *Set) StorageOf(namespace string, volume *corev1.Volume) (*corev1.PersistentVolume, *storagev1.StorageClass) {
	if source := volume.PersistentVolumeClaim; source != nil {
		if bound := s.VolumeOf(namespace, source.ClaimName); bound != nil {
			return bound, nil
		}
	}
	return nil, s.classes[s.ClassOf(namespace, volume)]
}

// ClassOf returns the name of the StorageClass that a pod's volume asks for, or "" if that is not known.
func (s *Set) ClassOf(namespace string, volume *corev1.Volume) string {
	if source := volume.PersistentVolumeClaim; source != nil {
		if claim := s.Claim(namespace, source.ClaimName); claim != nil {
			return storageclass.OfClaim(claim.Annotations, &claim.Spec, s.defaultClass)
		}
	}
	if source := volume.Ephemeral; source != nil && source.VolumeClaimTemplate != nil {
		template := source.VolumeClaimTemplate
		return storageclass.OfClaim(template.Annotations, &template.Spec, s.defaultClass)
	}
	return ""
}

func claimName(namespace, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(namespace, corev1.NamespaceDefault), Name: name}
}

// indexClaims finds the volume of each claim, from either end.
func (s *Set) indexClaims() {
	s.claims = make(map[types.NamespacedName]*corev1.PersistentVolumeClaim, len(s.Cluster.PersistentVolumeClaims))
	s.volumes = make(map[types.NamespacedName]*corev1.PersistentVolume, len(s.Cluster.PersistentVolumes))
	s.classes, s.defaultClass = map[string]*storagev1.StorageClass{}, storageclass.Default(s.Cluster.StorageClasses)
	for _, class := range s.Cluster.StorageClasses {
		s.classes[class.Name] = class
	}
	claimOf := map[string]types.NamespacedName{}
	for _, claim := range s.Cluster.PersistentVolumeClaims {
		name := claimName(claim.Namespace, claim.Name)
		s.claims[name], claimOf[claim.Spec.VolumeName] = claim, name
	}
	for _, volume := range s.Cluster.PersistentVolumes {
		if name, bound := claimOf[volume.Name]; bound {
			s.volumes[name] = volume
		} else if ref := volume.Spec.ClaimRef; ref != nil && volume.Status.Phase != corev1.VolumeReleased {
			name = claimName(ref.Namespace, ref.Name)
			s.volumes[name] = cmp.Or(s.volumes[name], volume)
		}
	}
}
