// Package storageclass finds the StorageClass of a claim or a volume, as the API server
// and the volume controller do. The helpers upstream link client-go, which package scheduling must not.
package storageclass

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// IsDefault reports whether a class is marked as the default.
func IsDefault(class *storagev1.StorageClass) bool {
	return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
		class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
}

// Default returns the class that admission gives a claim that names none, or "".
// Of several it takes the newest, and then the first by name.
func Default(classes []*storagev1.StorageClass) string {
	var newest *storagev1.StorageClass
	for _, class := range classes {
		if IsDefault(class) && (newest == nil || precedes(class, newest)) {
			newest = class
		}
	}
	if newest == nil {
		return ""
	}
	return newest.Name
}

func precedes(a, b *storagev1.StorageClass) bool {
	if a.CreationTimestamp.Equal(&b.CreationTimestamp) {
		return a.Name < b.Name
	}
	return b.CreationTimestamp.Before(&a.CreationTimestamp)
}

// OfClaim returns the class of a claim, or of a template for one, or "" if it has none.
// The beta annotation is deprecated, but still comes first.
func OfClaim(annotations map[string]string, spec *corev1.PersistentVolumeClaimSpec, defaultClass string) string {
	if class, ok := annotations[corev1.BetaStorageClassAnnotation]; ok {
		return class
	}
	if spec.StorageClassName != nil {
		return *spec.StorageClassName
	}
	return defaultClass
}

// OfVolume returns the class of a volume, or "" if it has none.
func OfVolume(volume *corev1.PersistentVolume) string {
	return OfClaim(volume.Annotations, &corev1.PersistentVolumeClaimSpec{}, volume.Spec.StorageClassName)
}
