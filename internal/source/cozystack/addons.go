package cozystack

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
)

// origin says where the facts about add-ons are from.
const origin = "Cozystack " + Revision

// An addon is installed by its key in spec.addons.
type addon struct {
	key string
	nodepool.Addon
}

// addons describes Revision. Cilium and the CSI plugin tolerate everything.
// The chart passes no overrides on to the monitoring agents, metrics-server or konnectivity.
func addons() []addon {
	const daemonSet = "DaemonSet"
	gpuTaint := gpu.OperatorToleration()
	controlPlane := corev1.Toleration{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}
	const deployment = "Deployment"
	exists := func(keys ...string) (list []corev1.Toleration) {
		for _, key := range keys {
			list = append(list, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
		}
		return list
	}
	list := []addon{
		{"coredns", nodepool.Addon{
			Title: "CoreDNS", Kind: deployment, Namespace: "kube-system", Name: "coredns", AnyNode: true,
			Override: "coredns.tolerations",
		}},
		{"cilium", nodepool.Addon{
			Title: "Cilium's operator", Kind: deployment, Namespace: "cozy-cilium", Name: "cilium-operator", AnyNode: true,
			Tolerations: exists(controlPlane.Key, "node-role.kubernetes.io/master"),
			Override:    "cilium.operator.tolerations",
		}},
		{"", nodepool.Addon{Title: "metrics-server", Kind: deployment, Namespace: "cozy-monitoring", Name: "metrics-server", AnyNode: true}},
		{"", nodepool.Addon{
			Title: "konnectivity", Kind: daemonSet, Namespace: "kube-system", Name: "konnectivity-agent", AnyNode: true,
			Tolerations: exists("CriticalAddonsOnly"),
		}},
		{"hami", nodepool.Addon{
			Title: "HAMi's device plugin", Kind: daemonSet, Namespace: "cozy-hami", Name: "hami-device-plugin",
			NodeSelector: map[string]string{"gpu": "on"}, ForGPUs: true,
			Override: "hami.devicePlugin.tolerations",
		}},
		{"gpuOperator", nodepool.Addon{
			Title: "the GPU operator's driver and plugin", Kind: "ClusterPolicy", Name: "cluster-policy",
			Tolerations: []corev1.Toleration{gpuTaint}, ForGPUs: true,
			Override: "gpu-operator.daemonsets.tolerations",
		}},
		{"gpuOperator", nodepool.Addon{
			Title: "the GPU operator's feature discovery", Kind: daemonSet, Namespace: "cozy-gpu-operator", Name: "gpu-operator-node-feature-discovery-worker",
			Tolerations: []corev1.Toleration{controlPlane, gpuTaint}, ForGPUs: true,
			Override: "gpu-operator.node-feature-discovery.worker.tolerations",
		}},
		{"ingressNginx", nodepool.Addon{
			Title: "ingress-nginx", Kind: daemonSet, Namespace: "cozy-ingress-nginx", Name: "ingress-nginx-controller",
			Override: "ingress-nginx.controller.tolerations",
		}},
		{"velero", nodepool.Addon{
			Title: "Velero's node-agent", Kind: daemonSet, Namespace: "cozy-velero", Name: "node-agent",
			Override: "velero.nodeAgent.tolerations",
		}},
		{"monitoringAgents", nodepool.Addon{
			Title: "fluent-bit", Kind: daemonSet, Namespace: "cozy-monitoring", Name: "cozy-monitoring-agents-fluent-bit",
		}},
		{"monitoringAgents", nodepool.Addon{
			Title: "node-exporter", Kind: daemonSet, Namespace: "cozy-monitoring", Name: "cozy-monitoring-agents-prometheus-node-exporter",
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}},
		}},
	}
	for i := range list {
		list[i].Origin, list[i].Values = origin, "spec.addons."+list[i].key+".valuesOverride"
	}
	return list
}

// defaultAddons are those of a cluster whose Kubernetes object is not in the input.
func defaultAddons() (all []nodepool.Addon) {
	for _, a := range addons() {
		all = append(all, a.Addon)
	}
	return all
}

func (a *application) addon(key string) *manifest.Node {
	return a.document.Root.Get(a.keys...).Get("addons", key)
}

func (a *application) enables(key string) bool { return a.addon(key).Get("enabled").Value() == "true" }

func (a *application) locateAddon(key string) report.Location {
	return a.document.Location(strings.Join(a.keys, ".") + ".addons." + key)
}

// readAddons marks the add-ons that a cluster does not enable, and applies its overrides of
// their tolerations. The error is a *manifest.Error.
func (a *application) readAddons() (all []nodepool.Addon, err error) {
	root := a.document.Root
	for _, addon := range addons() {
		entry := slices.Concat(a.keys, []string{"addons", addon.key})
		addon.Disabled = !addon.AnyNode && !a.enables(addon.key)
		override := slices.Concat(entry, []string{"valuesOverride"}, strings.Split(addon.Override, "."))
		if !addon.Disabled && addon.Override != "" && root.Get(override...) != nil {
			addon.Tolerations = nil
			if err := manifest.Decode(a.document, &addon.Tolerations, override...); err != nil {
				return nil, err
			}
		}
		all = append(all, addon.Addon)
	}
	return all, nil
}
