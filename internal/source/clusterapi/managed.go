package clusterapi

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/manifest"
)

// cloudRegistration is what a cloud puts on each Node of a managed pool. A label without a value is not known.
type cloudRegistration struct {
	labels map[string]string
	taints []taint
}

func eksRegistration(d *deployment) cloudRegistration {
	spec := d.infrastructure.spec.Node
	labels := map[string]string{
		"eks.amazonaws.com/nodegroup":    spec.Get("eksNodegroupName").Value(),
		"eks.amazonaws.com/capacityType": "ON_DEMAND",
	}
	if spec.Get("capacityType").Value() == "spot" {
		labels["eks.amazonaws.com/capacityType"] = "SPOT"
	}
	if strings.HasPrefix(spec.Get("amiType").Value(), "WINDOWS_") {
		labels[corev1.LabelOSStable] = string(corev1.Windows)
	}
	return cloudRegistration{labels: labels}
}

func aksRegistration(d *deployment) cloudRegistration {
	const domain = "kubernetes.azure.com/"
	t := &d.infrastructure
	name := cmp.Or(t.spec.Node.Get("name").Value(), t.spec.Node.Get("azureName").Value())
	if t.kind == "AzureManagedMachinePool" && d.worker == nil { // a topology's object gets a random name
		name = cmp.Or(name, t.name)
	}
	registration := cloudRegistration{labels: map[string]string{
		"agentpool": name, domain + "agentpool": name, domain + "mode": strings.ToLower(t.spec.Node.Get("mode").Value()),
	}}
	if priority := t.spec.Get("scaleSetPriority"); priority.Node.Value() == "Spot" {
		const key = domain + "scalesetpriority"
		registration.labels[key] = "spot"
		registration.taints = []taint{{corev1.Taint{Key: key, Value: "spot", Effect: corev1.TaintEffectNoSchedule}, priority}}
	}
	return registration
}

// addCloudRegistration comes after the checks of what the pool itself sets.
func (d *deployment) addCloudRegistration() {
	provider, _ := d.poolProvider()
	if provider.registration == nil || d.infrastructure.document == nil {
		return
	}
	registration := provider.registration(d)
	for key, value := range registration.labels {
		if value == "" {
			d.Node.UnknownLabels = append(d.Node.UnknownLabels, key)
		} else {
			d.Node.Labels[key] = value
		}
	}
	slices.Sort(d.Node.UnknownLabels)
	for _, t := range registration.taints {
		if !slices.Contains(d.Node.Taints, t.Taint) {
			d.Node.Taints, d.Locations.Taints[t.Taint] = append(d.Node.Taints, t.Taint), t.at.Location()
		}
	}
}

// launchTemplate returns that of an AWS pool, or nil.
func (d *deployment) launchTemplate() *manifest.Node {
	if found := d.infrastructure.spec.Node.Get("awsLaunchTemplate"); found.Type() == manifest.Map {
		return found
	}
	return nil
}

// ignoresBootstrap reports whether the cloud makes the nodes without the pool's bootstrap data.
// Of the managed pools, only one on EKS with a launch template passes it on.
func (d *deployment) ignoresBootstrap() bool {
	provider, _ := d.poolProvider()
	return provider.registration != nil && d.infrastructure.document != nil && d.launchTemplate() == nil
}
