package schedgen

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/scheduling"
)

// Namespaces are those of the generated pods.
var Namespaces = []string{"red", "green", "blue"}

// AnyZoneClaim is bound to a volume of FastDriver that every node can reach.
const (
	AnyZoneClaim = "fast-0"
	FastDriver   = "fast.example.com"
)

// The first word of a claim's name is that of its driver.
var (
	drivers       = []string{FastDriver, "slow.example.com"}
	anyZoneClaims = []string{AnyZoneClaim, "fast-1", "fast-2", "slow-0", "slow-1"}
	// Each unbound claim has a storage class of the same name.
	unboundClaims = []string{"fast-anywhere", "fast-in-a-or-b", "slow-in-c-r1-or-r2"}
)

// Fixtures returns what every scenario has: the same classes, the same
// namespaces, and the same claims in each of those and in "default".
func Fixtures() (c scheduling.Cluster) {
	labels := []map[string]string{{"team": "a"}, {"team": "a", "env": "prod"}, {}}
	for i, name := range Namespaces {
		labels[i][corev1.LabelMetadataName] = name
		c.Namespaces = append(c.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels[i]}})
	}
	c.PriorityClasses = []*schedulingv1.PriorityClass{
		{ObjectMeta: metav1.ObjectMeta{Name: "low"}, Value: -1},
		{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 10},
		{ObjectMeta: metav1.ObjectMeta{Name: "highest"}, Value: 1000},
	}
	c.RuntimeClasses = []*nodev1.RuntimeClass{sandbox()}
	addStorage(&c)
	return c
}

func sandbox() *nodev1.RuntimeClass {
	return &nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "sandbox"},
		Handler:    "sandbox",
		Overhead:   &nodev1.Overhead{PodFixed: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m")}},
	}
}

func driverOf(claim string) string {
	class, _, _ := strings.Cut(claim, "-")
	return class + ".example.com"
}

// A volumeTopology says which nodes can reach a volume.
type volumeTopology struct {
	labels map[string]string
	terms  []corev1.NodeSelectorTerm
}

func volumeTopologies() map[string]volumeTopology {
	term := func(key string, op corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: op, Values: values}}}
	}
	terms := func(list ...corev1.NodeSelectorTerm) volumeTopology { return volumeTopology{terms: list} }
	const in, notIn = corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn
	byName := term(rackKey, in, "r1", "r2")
	byName.MatchFields = term(metav1.ObjectNameField, in, "p0-0").MatchExpressions
	return map[string]volumeTopology{
		"fast-zone-a":       terms(term(zoneKey, in, "a")),
		"fast-host":         terms(term(corev1.LabelHostname, in, "p1-0")),
		"fast-either":       terms(term(zoneKey, in, "b"), term(rackKey, notIn, "r1")),
		"slow-node-name":    terms(byName),
		"slow-label-b":      {labels: map[string]string{zoneKey: "b"}},
		"slow-label-a-or-c": {labels: map[string]string{zoneKey: "a__c"}},
		"slow-label-beta":   {labels: map[string]string{corev1.LabelFailureDomainBetaZone: "a"}},
		"fast-label-region": {labels: map[string]string{corev1.LabelTopologyRegion: "east"}},
	}
}

func claimsWithTopology() []string { return slices.Sorted(maps.Keys(volumeTopologies())) }

func addStorage(c *scheduling.Cluster) {
	in := func(key string, values ...string) corev1.TopologySelectorLabelRequirement {
		return corev1.TopologySelectorLabelRequirement{Key: key, Values: values}
	}
	type all = []corev1.TopologySelectorLabelRequirement
	for i, allowed := range [][]corev1.TopologySelectorTerm{
		nil,
		{{MatchLabelExpressions: all{in(zoneKey, "a", "b")}}},
		{{MatchLabelExpressions: all{in(zoneKey, "c"), in(rackKey, "r1")}}, {MatchLabelExpressions: all{in(rackKey, "r2")}}},
	} {
		c.StorageClasses = append(c.StorageClasses, &storagev1.StorageClass{
			ObjectMeta:  metav1.ObjectMeta{Name: unboundClaims[i]},
			Provisioner: driverOf(unboundClaims[i]), AllowedTopologies: allowed,
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		})
	}

	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	volumeTopologies, names := volumeTopologies(), slices.Concat(anyZoneClaims, claimsWithTopology(), unboundClaims)
	for _, namespace := range slices.Concat(Namespaces, []string{corev1.NamespaceDefault}) {
		for _, name := range names {
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace}}
			claim.Spec.AccessModes, claim.Spec.Resources.Requests = modes, size
			c.PersistentVolumeClaims = append(c.PersistentVolumeClaims, claim)
			if slices.Contains(unboundClaims, name) {
				if namespace == Namespaces[0] {
					claim.Annotations = map[string]string{corev1.BetaStorageClassAnnotation: name}
				} else {
					claim.Spec.StorageClassName = &name
				}
				continue
			}
			volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: namespace + "-" + name, Labels: volumeTopologies[name].labels}}
			volume.Spec.Capacity, volume.Spec.AccessModes = size, modes
			volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driverOf(name), VolumeHandle: volume.Name}
			if terms := volumeTopologies[name].terms; terms != nil {
				volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
			}
			claim.Spec.VolumeName, claim.Annotations = volume.Name, map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
			c.PersistentVolumes = append(c.PersistentVolumes, volume)
		}
	}
}
