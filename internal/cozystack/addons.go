package cozystack

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/pool"
)

// Addon is a DaemonSet that Cozystack can install in a tenant cluster, and that
// some taint keeps off a node.
type Addon struct {
	// Title is what a message calls it.
	Title                 string
	Kind, Namespace, Name string
	// NodeSelector and Tolerations are its pods'.
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
	// ForGPUs is set if it matters only on a pool that has GPUs.
	ForGPUs bool
	// Override is the path of its tolerations in Values. It is empty for the
	// monitoring agents, whose release does not pass overrides on.
	Override string

	// key is its entry in spec.addons.
	key string
}

// addons describes Revision. Cilium and the CSI plugin tolerate everything.
func addons() []Addon {
	const daemonSet = "DaemonSet"
	gpuTaint := corev1.Toleration{Key: "nvidia.com/gpu", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
	controlPlane := corev1.Toleration{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}
	return []Addon{
		{
			Title: "HAMi's device plugin", Kind: daemonSet, Namespace: "cozy-hami", Name: "hami-device-plugin",
			NodeSelector: map[string]string{"gpu": "on"}, ForGPUs: true,
			key: "hami", Override: "hami.devicePlugin.tolerations",
		},
		{
			Title: "the GPU operator's driver and plugin", Kind: "ClusterPolicy", Name: "cluster-policy",
			Tolerations: []corev1.Toleration{gpuTaint}, ForGPUs: true,
			key: "gpuOperator", Override: "gpu-operator.daemonsets.tolerations",
		},
		{
			Title: "the GPU operator's feature discovery", Kind: daemonSet, Namespace: "cozy-gpu-operator", Name: "gpu-operator-node-feature-discovery-worker",
			Tolerations: []corev1.Toleration{controlPlane, gpuTaint}, ForGPUs: true,
			key: "gpuOperator", Override: "gpu-operator.node-feature-discovery.worker.tolerations",
		},
		{
			Title: "ingress-nginx", Kind: daemonSet, Namespace: "cozy-ingress-nginx", Name: "ingress-nginx-controller",
			key: "ingressNginx", Override: "ingress-nginx.controller.tolerations",
		},
		{
			Title: "Velero's node-agent", Kind: daemonSet, Namespace: "cozy-velero", Name: "node-agent",
			key: "velero", Override: "velero.nodeAgent.tolerations",
		},
		{
			Title: "fluent-bit", Kind: daemonSet, Namespace: "cozy-monitoring", Name: "cozy-monitoring-agents-fluent-bit",
			key: "monitoringAgents",
		},
		{
			Title: "node-exporter", Kind: daemonSet, Namespace: "cozy-monitoring", Name: "cozy-monitoring-agents-prometheus-node-exporter",
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}},
			key:         "monitoringAgents",
		},
	}
}

// Object returns Kind/namespace/name.
func (a Addon) Object() string { return a.Kind + "/" + a.Namespace + "/" + a.Name }

// Values returns the field of a Kubernetes object that overrides the add-on's values.
func (a Addon) Values() string { return "spec.addons." + a.key + ".valuesOverride" }

// FindAddon returns the add-on that an object is. A render may leave out the namespace.
func FindAddon(kind, namespace, name string) (Addon, bool) {
	for _, a := range addons() {
		if a.Kind == kind && a.Name == name && (namespace == "" || namespace == a.Namespace) {
			return a, true
		}
	}
	return Addon{}, false
}

// Addons knows the add-ons of the clusters whose Kubernetes objects are in an input.
type Addons map[pool.ID][]Addon

// ReadAddons leaves out the add-ons that a cluster turns off, and applies its
// overrides of their tolerations. The error is a *manifest.Error.
func ReadAddons(documents []*manifest.Document) (Addons, error) {
	clusters := Addons{}
	for _, d := range documents {
		app, err := recognize(d)
		if err != nil {
			return nil, err
		}
		if app == nil || app.kind != kindCluster {
			continue
		}
		installed := []Addon{}
		for _, a := range addons() {
			entry := slices.Concat(app.keys, []string{"addons", a.key})
			if d.Root.Get(entry...).Get("enabled").Value() == "false" {
				continue
			}
			if keys := slices.Concat(entry, []string{"valuesOverride"}, strings.Split(a.Override, ".")); a.Override != "" && d.Root.Get(keys...) != nil {
				a.Tolerations = nil
				if err := manifest.Decode(d, &a.Tolerations, keys...); err != nil {
					return nil, err
				}
			}
			installed = append(installed, a)
		}
		clusters[pool.ID{Namespace: d.Namespace, Cluster: app.name}] = installed
	}
	return clusters, nil
}

// Of returns the add-ons that a pool's cluster may have.
func (a Addons) Of(p *pool.Pool) []Addon {
	if installed, known := a[pool.ID{Namespace: p.ID.Namespace, Cluster: p.ID.Cluster}]; known {
		return installed
	}
	return addons()
}
