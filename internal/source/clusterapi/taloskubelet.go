package clusterapi

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/baseconfig"
	"github.com/nodekit/nodekit/internal/kubelet"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// kubeletConfig reads what a patched Talos config tells the kubelet about its Node.
func (c *talosConfig) kubeletConfig() *kubeletConfig {
	machine := c.root.get("machine")
	labels, nodeTaints := machine.get("nodeLabels"), machine.get("nodeTaints")
	fields, arguments := machine.get("kubelet", "extraConfig"), machine.get("kubelet", "extraArgs")
	standalone := machine.get("kubelet", "skipNodeRegistration")
	registersNodeTaints := c.isFor(14)
	if document := c.others[baseconfig.KubeNodeConfig]; document != nil {
		labels, nodeTaints, registersNodeTaints = document.get("labels"), document.get("taints"), true
		standalone = document.get("skipNodeRegistration")
	}
	if document := c.others[baseconfig.KubeletConfig]; document != nil {
		fields, arguments, registersNodeTaints = document.get("config"), document.get("extraArgs"), true
	}
	c.checkDocument(baseconfig.KubeNodeConfig)
	c.checkDocument(baseconfig.KubeletConfig)
	for _, section := range []*talosValue{machine, machine.get("kubelet"), fields} {
		if section != nil {
			section.at.Is(manifest.Map, "a map of fields")
		}
	}
	// Talos reads YAML 1.1's booleans too.
	if standalone != nil && slices.Contains([]string{"true", "yes", "y", "on"}, strings.ToLower(standalone.at.Node.Value())) {
		standalone.at.Fail(rules.InvalidValue, "the kubelet runs without a Node, so a machine never joins", "remove this setting")
	}

	config := newKubeletConfig()
	for _, entry := range labels.entries() {
		config.labels[entry.name] = label{entry.at.Text(), entry.at}
	}
	setTalosFields(config, fields)
	for _, entry := range arguments.entries() {
		values := []*talosValue{entry}
		if entry.kind == manifest.List { // a repeated flag
			values = entry.children
		}
		for _, value := range values {
			config.setFlag(entry.name, value.at.Scalar(), value.at)
		}
		registersNodeTaints = registersNodeTaints && kubelet.FlagName(entry.name) != kubelet.RegisterWithTaints
	}
	for _, entry := range nodeTaints.entries() {
		value, effect, hasValue := strings.Cut(entry.at.Scalar(), ":")
		if !hasValue {
			value, effect = "", value
		}
		switch listed := slices.ContainsFunc(config.taints, func(t taint) bool { return t.Key == entry.name }); {
		case listed && (c.isFor(14) || registersNodeTaints): // Talos leaves that one alone
		case registersNodeTaints:
			config.taints = append(config.taints, taint{corev1.Taint{Key: entry.name, Value: value, Effect: corev1.TaintEffect(effect)}, entry.at})
		default:
			entry.at.Fail(rules.TalosNodeTaints, "a worker may not change its own taints, so with machine.nodeTaints it gets neither its taints nor its labels",
				"move the taint to machine.kubelet.extraConfig.registerWithTaints")
		}
	}
	return config
}

func setTalosFields(config *kubeletConfig, fields *talosValue) {
	for _, name := range []string{"kubeReserved", "systemReserved", "evictionHard"} {
		for _, entry := range fields.get(name).entries() {
			config.setResource(name, entry.name, entry.at.Scalar(), entry.at)
		}
	}
	if pods := fields.get("maxPods"); pods != nil {
		config.maxPods = pods.at.Int(0, 0)
	}
	if cpus := fields.get("reservedSystemCPUs"); cpus != nil {
		config.setFlag(kubelet.ReservedCPUs, cpus.at.Scalar(), cpus.at)
	}
	if register := fields.get("registerNode"); register != nil {
		config.setFlag(kubelet.RegisterNode, register.at.Node.Value(), register.at)
	}
	if list := fields.get("registerWithTaints"); list != nil && list.at.Is(manifest.List, "a list of taints") {
		for _, item := range list.children {
			config.taints = append(config.taints, taint{item.taint(), item.at})
		}
	}
}

// entries returns those of a map whose keys the user chooses, and fails any other type.
func (v *talosValue) entries() []*talosValue {
	if v == nil || !v.at.Is(manifest.Map, "a map of strings") {
		return nil
	}
	for _, entry := range v.children {
		if entry.key.Node != nil {
			entry.key.Text()
			entry.at.Path = entry.parent.Key(entry.name)
		}
	}
	return v.children
}

// taint goes by the fields as patched, unless they are as they were written.
func (v *talosValue) taint() corev1.Taint {
	patched := len(v.children) != v.at.Node.Len() || slices.ContainsFunc(v.children, func(field *talosValue) bool { return field.key.Node == nil })
	if !patched || v.kind != manifest.Map {
		return v.at.Taint()
	}
	text := func(name string) string {
		var at poolspec.Value
		if field := v.get(name); field != nil {
			at = field.at
		}
		return at.Text()
	}
	return corev1.Taint{Key: text("key"), Value: text("value"), Effect: corev1.TaintEffect(text("effect"))}
}
