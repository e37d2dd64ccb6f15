package podspec

import (
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// gangField is the pointer in a PodSpec that names the pod's group. It is found by reflection
// because an importer chooses the version of k8s.io/api, and v0.36 replaced WorkloadRef.
var gangField, hasGangField = reflect.TypeFor[corev1.PodSpec]().FieldByNameFunc(func(name string) bool {
	return name == "WorkloadRef" || name == "SchedulingGroup"
})

func gangOf(spec *corev1.PodSpec) reflect.Value {
	return reflect.ValueOf(spec).Elem().FieldByIndex(gangField.Index)
}

func isInGang(spec *corev1.PodSpec) bool { return hasGangField && !gangOf(spec).IsNil() }

// setEmptyGang makes isInGang true.
func setEmptyGang(spec *corev1.PodSpec) { gangOf(spec).Set(reflect.New(gangField.Type.Elem())) }

func gangPath() string {
	name, _, _ := strings.Cut(gangField.Tag.Get("json"), ",")
	return "spec." + name
}
