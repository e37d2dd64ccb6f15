package podspec

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// A Caveat is something about a pod that is not evaluated.
type Caveat struct{ Kind, Field, Message string }

// The kinds of caveat, which package scheduling documents.
const (
	CaveatUnknownLabel     = "unknown-label"
	CaveatVolume           = "volume"
	CaveatResourceClaims   = "resource-claims"
	CaveatSchedulerName    = "scheduler-name"
	CaveatSchedulingGates  = "scheduling-gates"
	CaveatUnknownClass     = "unknown-class"
	CaveatBrokenPreference = "broken-preference"
)

func (a *Admission) caveatsOf(spec *corev1.PodSpec, volumes []Volume) (caveats []Caveat) {
	add := func(kind, field, message string) { caveats = append(caveats, Caveat{kind, field, message}) }
	for _, v := range volumes {
		message := "the volume's binding, zone and access mode are not checked"
		if !v.Known {
			message += ", nor its attach limit, as its driver is not known"
		}
		add(CaveatVolume, fmt.Sprintf("spec.volumes[%d]", v.Index), message)
	}
	if len(spec.ResourceClaims) > 0 {
		add(CaveatResourceClaims, "spec.resourceClaims", "resource claims are not checked")
	}
	if spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName {
		add(CaveatSchedulerName, "spec.schedulerName",
			fmt.Sprintf("the scheduler %q may have other rules than kube-scheduler", spec.SchedulerName))
	}
	if len(spec.SchedulingGates) > 0 {
		add(CaveatSchedulingGates, "spec.schedulingGates", "the pod is not scheduled until its gates are removed")
	}
	if _, known := a.priorityOf(spec); !known {
		add(CaveatUnknownClass, "spec.priorityClassName",
			fmt.Sprintf("the PriorityClass %q was not given, so the priority is taken to be 0", spec.PriorityClassName))
	}
	if spec.RuntimeClassName != nil && a.runtimeClassOf(spec) == nil && len(spec.Overhead) == 0 {
		add(CaveatUnknownClass, "spec.runtimeClassName",
			fmt.Sprintf("the RuntimeClass %q was not given, so its overhead and node selector are left out", *spec.RuntimeClassName))
	}
	return caveats
}
