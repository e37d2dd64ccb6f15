package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
)

// storage maps volumes to CSI drivers.
type storage struct {
	claims       map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes      map[string]*corev1.PersistentVolume
	provisioners map[string]string
	defaultClass string
}

// An attachment is a volume of a driver that has a limit on some node.
type attachment struct {
	driver    string
	dimension int
	// volume identifies it. It is empty for an ephemeral volume, which is the pod's own.
	volume string
}

func newStorage(cluster *Cluster) storage {
	s := storage{
		claims:       make(map[types.NamespacedName]*corev1.PersistentVolumeClaim, len(cluster.PersistentVolumeClaims)),
		volumes:      make(map[string]*corev1.PersistentVolume, len(cluster.PersistentVolumes)),
		provisioners: make(map[string]string, len(cluster.StorageClasses)),
	}
	for _, claim := range cluster.PersistentVolumeClaims {
		name := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
		if name.Namespace == "" {
			name.Namespace = corev1.NamespaceDefault
		}
		s.claims[name] = claim
	}
	for _, volume := range cluster.PersistentVolumes {
		s.volumes[volume.Name] = volume
	}
	// Of several default classes, admission takes the newest, and then the first by name.
	var newest *storagev1.StorageClass
	for _, class := range cluster.StorageClasses {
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
func (s *storage) resolve(namespace string, v *corev1.Volume) (driver, id string, known bool) {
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

func (s *Scheduler) attachments(pod *corev1.Pod) (all []attachment) {
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; isClaim(v) {
			driver, id, _ := s.storage.resolve(namespaceOf(pod), v)
			a := attachment{driver, s.dimensions[dimensionKey{driver: driver}], id}
			if driver != "" && a.dimension != 0 && (id == "" || !slices.Contains(all, a)) {
				all = append(all, a)
			}
		}
	}
	return all
}

// sharedVolumes returns a test for the volumes that have more than one user,
// among the pods and the residents. The others need no identity, so that the
// pods of a StatefulSet stay equal although each has its own claim.
func (s *Scheduler) sharedVolumes(pods []*corev1.Pod) func(string) bool {
	var users map[string]int
	return func(volume string) bool {
		if users == nil {
			users = map[string]int{}
			for _, at := range s.sites {
				for _, id := range at.volumes {
					users[id]++
				}
			}
			for _, pod := range pods {
				if pod != nil {
					for _, a := range s.attachments(pod) {
						users[a.volume]++
					}
				}
			}
		}
		return users[volume] > 1
	}
}
