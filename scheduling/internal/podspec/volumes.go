package podspec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/storageclass"
)

// Storage finds the driver and the place of a claimed volume.
type Storage struct {
	claims  map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes map[string]*storedVolume
	// reserved has the volumes that name a claim, by that claim.
	reserved     map[types.NamespacedName]*storedVolume
	classes      map[string]*storedVolume
	defaultClass string
}

// A storedVolume is a PersistentVolume, or any volume that a storage class would provide.
type storedVolume struct {
	// driver is empty for a volume that is not CSI's, and id for that of a class.
	driver, id string
	topologies []VolumeTopology
	binding    Binding
}

// Binding says how much is known of a claimed volume.
type Binding int

// The states of a claim.
const (
	// UnknownVolume is a claim that was not given, or whose volume and class were not.
	UnknownVolume Binding = iota
	// UnknownPlace has a known driver, and nothing else.
	UnknownPlace
	// Unbound is a claim that gets a volume within the allowed topologies of its class.
	Unbound
	// Bound is a claim with its volume, and BoundToOnePod one that is also ReadWriteOncePod.
	Bound
	BoundToOnePod
)

// A Volume is a claimed volume of a pod.
type Volume struct {
	// Index is its place in spec.volumes.
	Index   int
	Binding Binding
	// Driver is set only if the volume counts towards an attach limit.
	Driver string
	// ID is set if other pods use the volume too, so that a node attaches it only once.
	ID string

	// topologies go into the key as part of the NodeRules.
	topologies []VolumeTopology
}

// NewStorage indexes the objects.
func NewStorage(claims []*corev1.PersistentVolumeClaim, volumes []*corev1.PersistentVolume, classes []*storagev1.StorageClass) Storage {
	s := Storage{
		claims:   make(map[types.NamespacedName]*corev1.PersistentVolumeClaim, len(claims)),
		volumes:  make(map[string]*storedVolume, len(volumes)),
		reserved: map[types.NamespacedName]*storedVolume{},
		classes:  make(map[string]*storedVolume, len(classes)),
	}
	named := sets.New[string]()
	for _, claim := range claims {
		named.Insert(claim.Spec.VolumeName)
		s.claims[claimName(claim.Namespace, claim.Name)] = claim
	}
	// A claim of one of these classes may be bound to a volume that is there, wherever that is.
	hasFreeVolumes := sets.New[string]()
	for _, volume := range volumes {
		s.volumes[volume.Name] = newStoredVolume(volume)
		switch ref := volume.Spec.ClaimRef; {
		case ref == nil && !named.Has(volume.Name):
			hasFreeVolumes.Insert(storageclass.OfVolume(volume))
		case ref != nil && volume.Status.Phase != corev1.VolumeReleased && volume.Status.Phase != corev1.VolumeFailed:
			name := claimName(ref.Namespace, ref.Name)
			if _, contested := s.reserved[name]; contested {
				s.reserved[name] = nil
			} else {
				s.reserved[name] = s.volumes[volume.Name]
			}
		}
	}
	for _, class := range classes {
		s.classes[class.Name] = newClassVolume(class, hasFreeVolumes.Has(class.Name))
	}
	s.defaultClass = storageclass.Default(classes)
	return s
}

func isClaim(v *corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }

func claimName(namespace, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(namespace, corev1.NamespaceDefault), Name: name}
}

// resolve returns what is known of a claimed volume.
func (s *Storage) resolve(namespace string, v *corev1.Volume) (found storedVolume) {
	var spec *corev1.PersistentVolumeClaimSpec
	var annotations map[string]string
	var name types.NamespacedName
	if v.PersistentVolumeClaim != nil {
		name = claimName(namespace, v.PersistentVolumeClaim.ClaimName)
		if claim := s.claims[name]; claim != nil {
			spec, annotations = &claim.Spec, claim.Annotations
		}
	} else if template := v.Ephemeral.VolumeClaimTemplate; template != nil {
		spec, annotations = &template.Spec, template.Annotations
	}
	if spec == nil {
		spec = &corev1.PersistentVolumeClaimSpec{StorageClassName: new("")} // a volume may still name the claim
	}
	volume := s.volumes[spec.VolumeName]
	if spec.VolumeName == "" {
		volume = s.reserved[name]
	}
	if volume != nil {
		found = *volume
		if found.binding == Bound && slices.Contains(spec.AccessModes, corev1.ReadWriteOncePod) {
			found.binding = BoundToOnePod
		}
		return found
	}

	if class := s.classes[storageclass.OfClaim(annotations, spec, s.defaultClass)]; class != nil {
		found = *class
		if spec.VolumeName != "" { // the class may have changed since the volume was made
			found.topologies, found.binding = nil, UnknownPlace
		}
		if name.Name != "" {
			found.id = "claim:" + name.String()
		}
	}
	return found
}

// appendVolumes appends the pod's claimed volumes, each that counts with its ID.
func (c *Compiler) appendVolumes(to []Volume, pod *corev1.Pod) []Volume {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if !isClaim(v) {
			continue
		}
		found := c.Storage.resolve(pod.Namespace, v)
		repeated := found.id != "" && slices.ContainsFunc(to, func(earlier Volume) bool { return earlier.ID == found.id })
		if repeated || !c.LimitedDrivers.Has(found.driver) {
			found.driver, found.id = "", ""
		}
		to = append(to, Volume{i, found.binding, found.driver, found.id, found.topologies})
	}
	return to
}

// dropUnsharedIDs drops the IDs of the volumes that only one pod uses, so that
// the pods of a StatefulSet stay equal although each has its own claim.
func (b *batch) dropUnsharedIDs(volumes []Volume) {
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
