package talos

import (
	"bytes"
	"maps"
	"slices"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/baseconfig"
)

// Backend is the [bootstrap.OSBackend] for Talos. The zero value is ready to use.
type Backend struct{}

var _ bootstrap.OSBackend = Backend{}

// Render returns a strategic merge patch, for talosctl's --config-patch or a
// TalosConfigTemplate's strategicPatches, or nil when r is empty.
//
// Talos appends a patch's taints to those of the config, even if they are there,
// and does not let an empty label value replace a set one. Use [Backend.Merge] on
// a config that may have labels or taints of its own.
func (Backend) Render(r bootstrap.Registration) ([]byte, error) {
	if r.IsEmpty() {
		return nil, nil
	}
	out := append(make([]byte, 0, 1024), "machine:\n"...)
	if labels := r.Labels(); len(labels) > 0 {
		out = append(out, "  nodeLabels:\n"...)
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			out = baseconfig.Append(out, `    "`, key, `": "`, labels[key], "\"\n")
		}
	}
	if taints := r.Taints(); len(taints) > 0 {
		out = append(out, "  kubelet:\n    extraConfig:\n      registerWithTaints:\n"...)
		out = baseconfig.AppendTaints(out, "        ", taints)
	}
	return out, nil
}

// Merge returns the machine config base with r added. A label of r replaces the
// base's value for that key; all else in base stays, and reads as it did. When base
// already holds all of r, the result is a copy of it.
//
// It fails on a base that Talos cannot load, and on one that would keep r from the
// Node, such as a worker's with machine.nodeTaints. The error is a
// [*bootstrap.MergeError], with the line and the field.
func (Backend) Merge(base []byte, r bootstrap.Registration) ([]byte, error) {
	merged, err := merge(base, r)
	return merged, baseconfig.AsMergeError(err)
}

func merge(base []byte, r bootstrap.Registration) ([]byte, error) {
	if r.IsEmpty() {
		return bytes.Clone(base), nil
	}
	file, err := baseconfig.Parse(base)
	if err != nil {
		return nil, err
	}
	labels, taints := r.Labels(), r.Taints()
	if err := checkNewerDocuments(file, labels, taints); err != nil {
		return nil, err
	}
	config, err := load(file)
	if err != nil {
		return nil, err
	}
	if err := config.check(labels, taints); err != nil {
		return nil, err
	}
	registered, err := baseconfig.ReadKubeletTaints(config.machine.Get("kubelet", "extraConfig", "registerWithTaints"))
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
		config.root.EnsureMap("machine", "nodeLabels").Set(baseconfig.Quoted(key), baseconfig.Quoted(labels[key]))
	}
	if len(taints) > 0 {
		baseconfig.SetTaints(config.root.EnsureMap("machine", "kubelet", "extraConfig").EnsureList("registerWithTaints"), taints)
	}
	return file.Bytes()
}
