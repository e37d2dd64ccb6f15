package scheduling

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Every world has the same classes, the same namespaces, and in each the same bound claims.
var (
	namespaces      = []string{"red", "green", "blue"}
	namespaceLabels = map[string]map[string]string{
		"red":   {corev1.LabelMetadataName: "red", "team": "a"},
		"green": {corev1.LabelMetadataName: "green", "team": "a", "env": "prod"},
		"blue":  {corev1.LabelMetadataName: "blue"},
	}
	priorities = map[string]int32{"low": -1, "high": 10, "highest": 1000}
	claims     = []string{"fast-0", "fast-1", "fast-2", "slow-0", "slow-1"}
	drivers    = []string{"fast.example.com", "slow.example.com"}
)

func driverOf(claim string) string {
	class, _, _ := strings.Cut(claim, "-")
	return class + ".example.com"
}

func sandbox() *nodev1.RuntimeClass {
	return &nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "sandbox"},
		Handler:    "sandbox",
		Overhead:   &nodev1.Overhead{PodFixed: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m")}},
	}
}

func priorityClasses() []*schedulingv1.PriorityClass {
	var out []*schedulingv1.PriorityClass
	for name, value := range priorities {
		out = append(out, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value})
	}
	return out
}

func namespaceObjects() []*corev1.Namespace {
	var out []*corev1.Namespace
	for _, name := range namespaces {
		out = append(out, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(namespaceLabels[name])}})
	}
	return out
}

func storage() (volumes []*corev1.PersistentVolume, bound []*corev1.PersistentVolumeClaim) {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	for _, namespace := range slices.Concat(namespaces, []string{sentinelNamespace}) {
		for _, claim := range claims {
			volume := namespace + "-" + claim
			volumes = append(volumes, &corev1.PersistentVolume{
				ObjectMeta: metav1.ObjectMeta{Name: volume},
				Spec: corev1.PersistentVolumeSpec{Capacity: size, AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{
					CSI: &corev1.CSIPersistentVolumeSource{Driver: driverOf(claim), VolumeHandle: volume},
				}},
			})
			bound = append(bound, &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Name: claim, Namespace: namespace, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
				Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: volume, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
			})
		}
	}
	return volumes, bound
}
