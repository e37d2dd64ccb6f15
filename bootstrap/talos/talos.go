package talos

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/baseconfig"
)

// Format says where a config keeps the node's and the kubelet's settings. No one
// patch suits both formats.
type Format string

const (
	// FormatV1Alpha1 is the machine section of the v1alpha1 document, as generated
	// for Talos 1.13 and earlier. Talos 1.14 still reads it.
	FormatV1Alpha1 Format = "talos-v1alpha1"
	// FormatV1_14 is the documents KubeNodeConfig and KubeletConfig, which every
	// config generated for Talos 1.14 has.
	FormatV1_14 Format = "talos-1.14"
)

const registerWithTaints = "registerWithTaints"

// Backend is the [bootstrap.OSBackend] for Talos. The zero value is ready to use.
type Backend struct {
	// Format defaults to [FormatV1Alpha1].
	Format Format
}

var _ bootstrap.OSBackend = Backend{}

func (b Backend) checkFormat() error {
	if b.Format != "" && b.Format != FormatV1Alpha1 && b.Format != FormatV1_14 {
		return fmt.Errorf("unknown Talos format %q; use %s or %s", b.Format, FormatV1Alpha1, FormatV1_14)
	}
	return nil
}

// Render returns a strategic merge patch, for talosctl's --config-patch or a
// TalosConfigTemplate's strategicPatches, or nil when r is empty.
//
// Talos appends a patch's taints to those of the config, even if they are there,
// and does not let an empty label value replace a set one. Use [Backend.Merge] on
// a config that may have labels or taints of its own.
func (b Backend) Render(r bootstrap.Registration) ([]byte, error) {
	if err := b.checkFormat(); err != nil || r.IsEmpty() {
		return nil, err
	}
	labels, taints := r.Labels(), r.Taints()
	out := make([]byte, 0, 1024)
	if b.Format == FormatV1_14 {
		return appendDocuments(out, labels, taints), nil
	}
	out = append(out, "machine:\n"...)
	if len(labels) > 0 {
		out = append(out, "  nodeLabels:\n"...)
		out = appendLabels(out, "    ", labels)
	}
	if len(taints) > 0 {
		out = append(out, "  kubelet:\n    extraConfig:\n      registerWithTaints:\n"...)
		out = baseconfig.AppendTaints(out, "        ", taints)
	}
	return out, nil
}

func appendDocuments(out []byte, labels map[string]string, taints []corev1.Taint) []byte {
	if len(labels) > 0 {
		out = append(out, "apiVersion: v1alpha1\nkind: KubeNodeConfig\nlabels:\n"...)
		out = appendLabels(out, "  ", labels)
	}
	if len(labels) > 0 && len(taints) > 0 {
		out = append(out, "---\n"...)
	}
	if len(taints) > 0 {
		out = append(out, "apiVersion: v1alpha1\nkind: KubeletConfig\nconfig:\n  registerWithTaints:\n"...)
		out = baseconfig.AppendTaints(out, "    ", taints)
	}
	return out
}

func appendLabels(out []byte, indent string, labels map[string]string) []byte {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		out = baseconfig.Append(out, indent, `"`, key, `": "`, labels[key], "\"\n")
	}
	return out
}

// Merge returns the machine config base with r added. A label of r replaces the
// base's value for that key; all else in base stays, and reads as it did. When base
// already holds all of r, the result is a copy of it.
//
// It writes to KubeNodeConfig and KubeletConfig where base has them, whatever the
// format, and never adds either. [FormatV1_14] only says that base is for Talos 1.14.
//
// It fails on a base that Talos cannot load, and on one that would keep r from the
// Node, such as a worker's with machine.nodeTaints before Talos 1.14. The error is a
// [*bootstrap.MergeError], with the line and the field.
func (b Backend) Merge(base []byte, r bootstrap.Registration) ([]byte, error) {
	if err := b.checkFormat(); err != nil {
		return nil, err
	}
	merged, err := b.merge(base, r)
	return merged, baseconfig.AsMergeError(err)
}

func (b Backend) merge(base []byte, r bootstrap.Registration) ([]byte, error) {
	if r.IsEmpty() {
		return bytes.Clone(base), nil
	}
	file, err := baseconfig.Parse(base)
	if err != nil {
		return nil, err
	}
	labels, taints := r.Labels(), r.Taints()
	config, err := load(file)
	if err != nil {
		return nil, err
	}
	config.since114 = config.since114 || b.Format == FormatV1_14
	if err := config.check(labels, taints); err != nil {
		return nil, err
	}
	registered, err := baseconfig.ReadKubeletTaints(config.kubeletConfig.get(registerWithTaints))
	if err != nil {
		return nil, err
	}
	missing, err := baseconfig.MissingTaints(registered, taints)
	if err != nil {
		return nil, err
	}
	if len(missing) == 0 && config.hasLabels(labels) {
		return bytes.Clone(base), nil
	}

	for _, key := range slices.Sorted(maps.Keys(labels)) {
		config.labels.ensureMap().Set(baseconfig.Quoted(key), baseconfig.Quoted(labels[key]))
	}
	if len(taints) > 0 {
		baseconfig.SetTaints(config.kubeletConfig.ensureMap().EnsureList(registerWithTaints), taints)
	}
	return file.Bytes()
}
