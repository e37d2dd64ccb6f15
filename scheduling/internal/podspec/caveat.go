package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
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
	CaveatDeclaredFeatures = "declared-features"
	CaveatGang             = "gang"
)

func (a *Admission) caveatsOf(spec *corev1.PodSpec, volumes []Volume) (caveats []Caveat) {
	add := func(kind, field, message string) { caveats = append(caveats, Caveat{kind, field, message}) }
	for _, v := range volumes {
		if message := v.Binding.caveat(); message != "" {
			add(CaveatVolume, fmt.Sprintf("spec.volumes[%d]", v.Index), message)
		}
	}
	if isInGang(spec) {
		add(CaveatGang, gangPath(), "the pod is judged by itself, and its group may be placed only as a whole")
	}
	if needsUserNamespace(spec) {
		add(CaveatDeclaredFeatures, "spec.hostUsers", undeclared("UserNamespacesHostNetworkSupport"))
	}
	if restartsAllContainers(spec) {
		add(CaveatDeclaredFeatures, "spec.containers", undeclared("RestartAllContainersOnContainerExits"))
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

func (b Binding) caveat() string {
	const unchecked = "the volume's binding, zone and access mode are not checked"
	switch b {
	case UnknownVolume:
		return unchecked + ", nor its attach limit, as its driver is not known"
	case UnknownPlace:
		return unchecked
	case Unbound:
		return "the claim is not bound, so its zone is checked only against its storage class"
	case BoundToOnePod:
		return "whether another pod holds this ReadWriteOncePod volume is not checked"
	}
	return ""
}

func undeclared(feature string) string {
	return "whether a node declares the feature " + feature + " is not checked"
}

func needsUserNamespace(spec *corev1.PodSpec) bool {
	return spec.HostNetwork && spec.HostUsers != nil && !*spec.HostUsers
}

func restartsAllContainers(spec *corev1.PodSpec) bool {
	restartsAll := func(rule corev1.ContainerRestartRule) bool {
		return rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers
	}
	for _, containers := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			if slices.ContainsFunc(containers[i].RestartPolicyRules, restartsAll) {
				return true
			}
		}
	}
	return false
}

// IsDeviceResource reports whether dynamic resource allocation can serve a request for the resource.
func (c *Compiler) IsDeviceResource(name corev1.ResourceName) bool {
	return c.DeviceResources.Has(name) || strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)
}

func (c *Compiler) deviceCaveats(resources *Resources) (caveats []Caveat) {
	for _, r := range resources.Requests {
		if r.Value > 0 && c.IsDeviceResource(r.Name) {
			message := fmt.Sprintf("a DeviceClass serves %s, and its devices are not checked", r.Name)
			caveats = append(caveats, Caveat{CaveatResourceClaims, "spec.containers", message})
		}
	}
	return caveats
}
