package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Storage maps volumes to CSI drivers.
type Storage struct {
	claims       map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes      map[string]*corev1.PersistentVolume
	provisioners map[string]string
	defaultClass string
}

// A Volume is a claimed volume of a pod.
type Volume struct {
	// Index is its place in spec.volumes.
	Index int
	// Known says that the driver is known. Driver is set only if the volume counts towards an attach limit.
	Known  bool
	Driver string
	// ID is set if other pods use the volume too, so that a node attaches it only once.
	ID string
}

// NewStorage indexes the objects.
func NewStorage(claims []*corev1.PersistentVolumeClaim, volumes []*corev1.PersistentVolume, classes []*storagev1.StorageClass) Storage {
	s := Storage{
		claims:       make(map[types.NamespacedName]*corev1.PersistentVolumeClaim, len(claims)),
		volumes:      make(map[string]*corev1.PersistentVolume, len(volumes)),
		provisioners: make(map[string]string, len(classes)),
	}
	for _, claim := range claims {
		name := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
		if name.Namespace == "" {
			name.Namespace = corev1.NamespaceDefault
		}
		s.claims[name] = claim
	}
	for _, volume := range volumes {
		s.volumes[volume.Name] = volume
	}
	// Of several default classes, admission takes the newest, and then the first by name.
	var newest *storagev1.StorageClass
	for _, class := range classes {
		s.provisioners[class.Name] = class.Provisioner
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] != "true" {
			continue
		}
		if newest == nil || newest.CreationTimestamp.Before(&class.CreationTimestamp) ||
			newest.CreationTimestamp.Equal(&class.CreationTimestamp) && class.Name < newest.Name {
			newest, s.defaultClass = class, class.Name
		}
	}
	return s
}

func isClaim(v *corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }

// resolve returns the driver and identity of a claimed volume. The driver is
// empty for a volume that is not CSI's, and when known is false.
func (s *Storage) resolve(namespace string, v *corev1.Volume) (driver, id string, known bool) {
	var spec *corev1.PersistentVolumeClaimSpec
	if v.PersistentVolumeClaim != nil {
		name := types.NamespacedName{Namespace: namespace, Name: v.PersistentVolumeClaim.ClaimName}
		claim := s.claims[name]
		if claim == nil {
			return "", "", false
		}
		spec, id = &claim.Spec, "claim:"+name.String()
	} else if template := v.Ephemeral.VolumeClaimTemplate; template != nil {
		spec = &template.Spec
	} else {
		return "", "", false
	}
	if volume := s.volumes[spec.VolumeName]; volume != nil {
		if volume.Spec.CSI == nil {
			return "", "", true
		}
		return volume.Spec.CSI.Driver, "volume:" + volume.Spec.CSI.Driver + "/" + volume.Spec.CSI.VolumeHandle, true
	}
	class := s.defaultClass
	if spec.StorageClassName != nil {
		class = *spec.StorageClassName
	}
	driver, known = s.provisioners[class]
	return driver, id, known
}

// appendVolumes appends the pod's claimed volumes, each that counts with its ID.
func (c *Compiler) appendVolumes(to []Volume, pod *corev1.Pod) []Volume {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if !isClaim(v) {
			continue
		}
		driver, id, known := c.Storage.resolve(NamespaceOf(pod), v)
		repeated := id != "" && slices.ContainsFunc(to, func(earlier Volume) bool { return earlier.ID == id })
		if repeated || !c.LimitedDrivers.Has(driver) {
			driver, id = "", ""
		}
		to = append(to, Volume{Index: i, Known: known, Driver: driver, ID: id})
	}
	return to
}

// forgetUnshared drops the IDs of the volumes that only one pod uses, so that
// the pods of a StatefulSet stay equal although each has its own claim.
func (b *batch) forgetUnshared(volumes []Volume) {
	for i := range volumes {
		if id := volumes[i].ID; id != "" && b.users()[id] < 2 && !b.inUse.Volume(id) {
			volumes[i].ID = ""
		}
	}
}

// users counts the pods of the batch that use each volume.
func (b *batch) users() map[string]int {
	if b.volumeUsers != nil {
		return b.volumeUsers
	}
	b.volumeUsers = map[string]int{}
	for _, pod := range b.pods {
		if pod != nil {
			for _, v := range b.appendVolumes(nil, pod) {
				b.volumeUsers[v.ID]++
			}
		}
	}
	return b.volumeUsers
}
