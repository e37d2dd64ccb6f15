package clusterapi

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// This file patches a Talos config as the machinery's configpatcher does, to which a
// test holds it. Unlike that, it keeps where each value was written.

// talosValue is a value of a config. Nil is absent.
type talosValue struct {
	// at has no Node if the provider generates the value.
	at   poolspec.Value
	kind manifest.Type
	// name and key are those of a map's entry.
	name string
	key  poolspec.Value
	// parent is the path of the map in which the entry was written.
	parent *field.Path
	// children are a map's entries or a list's items.
	children []*talosValue
}

func newTalosValue(at poolspec.Value) *talosValue {
	v := &talosValue{at: at, kind: at.Node.Type()}
	switch v.kind {
	case manifest.Map:
		for _, entry := range at.Fields("") {
			child := newTalosValue(entry.Value)
			child.name, child.key, child.parent = entry.Key.Node.Text(), entry.Key, at.Path
			v.children = append(v.children, child)
		}
	case manifest.List:
		for _, item := range at.Items("") {
			v.children = append(v.children, newTalosValue(item))
		}
	}
	return v
}

func (v *talosValue) get(path ...string) *talosValue {
	for _, name := range path {
		i := v.index(name)
		if i < 0 {
			return nil
		}
		v = v.children[i]
	}
	return v
}

func (v *talosValue) index(step string) int {
	if v == nil {
		return -1
	}
	if v.kind == manifest.Map {
		return slices.IndexFunc(v.children, func(child *talosValue) bool { return child.name == step })
	}
	return listIndex(step, len(v.children))
}

// listIndex counts a negative step from the end, and gives -1 for one out of range.
func listIndex(step string, length int) int {
	i, err := strconv.Atoi(step)
	if err != nil || i < -length || i >= length {
		return -1
	}
	return (i + length) % length
}

func (v *talosValue) remove(step string) bool {
	i := v.index(step)
	if i >= 0 {
		v.children = slices.Delete(v.children, i, i+1)
	}
	return i >= 0
}

func (v *talosValue) clone() *talosValue {
	copied := *v
	copied.children = nil
	for _, child := range v.children {
		copied.children = append(copied.children, child.clone())
	}
	return &copied
}

// The parts of the v1alpha1 document that are followed through patches: two structs,
// and the free-form maps in them. What else a config has is not known.
var (
	talosStructs = []string{"machine", "machine/kubelet"}
	talosMaps    = []string{
		"machine/nodeLabels", "machine/nodeTaints", "machine/nodeAnnotations", "machine/env", "machine/sysctls", "machine/sysfs",
		"machine/kubelet/extraArgs", "machine/kubelet/extraConfig",
	}
	// ungenerated are further fields that are absent until a user writes them.
	ungenerated = []string{
		"machine/files", "machine/kernel", "machine/logging", "machine/time", "machine/udev",
		"machine/kubelet/extraMounts", "machine/kubelet/nodeIP",
	}
	// alwaysEncoded are the fields, two levels deep, that the provider adds to data which lacks them.
	alwaysEncoded = []string{"version", "cluster", "cluster/controlPlane", "machine/type", "machine/token", "machine/certSANs"}
)

func isWithin(path, parents []string) bool {
	joined := strings.Join(path, "/") + "/"
	return slices.ContainsFunc(parents, func(parent string) bool { return strings.HasPrefix(joined, parent+"/") })
}

func isTalosStruct(path []string) bool {
	return len(path) == 0 || slices.Contains(talosStructs, strings.Join(path, "/"))
}

func isFollowed(path []string) bool { return isTalosStruct(path) || isWithin(path, talosMaps) }

// isKnownAbsent reports whether the real config too lacks a path that v lacks.
// whole says that nothing of the config is generated.
func (v *talosValue) isKnownAbsent(path []string, whole bool) bool {
	for i := range path {
		if above := path[:i+1]; v.get(above...) == nil {
			name := strings.Join(above, "/")
			if slices.Contains(alwaysEncoded, name) {
				return false
			}
			return isFollowed(above) || slices.Contains(ungenerated, name) || whole && len(above) <= 2
		}
	}
	return isFollowed(path)
}

// dropEmpty does to the v1alpha1 document what decoding and encoding it again does.
func (v *talosValue) dropEmpty(path ...string) {
	v.children = slices.DeleteFunc(v.children, func(child *talosValue) bool {
		below := append(slices.Clone(path), child.name)
		if isTalosStruct(below) {
			child.dropEmpty(below...)
		}
		return child.kind == manifest.Null || child.kind == manifest.Map && len(child.children) == 0 && isWithin(below, talosMaps)
	})
}

// applyOperation applies one operation of a JSON patch to the v1alpha1 document.
func (v *talosValue) applyOperation(operation poolspec.Value, whole bool) {
	op, path := operation.Get("op").Scalar(), splitPointer(operation.Get("path"))
	value := newTalosValue(operation.Get("value"))
	missing := func(path []string) {
		if v.isKnownAbsent(path, whole) {
			operation.Get("path").Fail(rules.InvalidValue, "the config has no /"+strings.Join(path, "/")+" at this point"+noBootstrapData,
				"add that as a whole first, or use a strategic merge patch")
		}
	}
	switch op {
	case "add", "replace", "remove":
	case "test":
		return
	case "move", "copy":
		from := splitPointer(operation.Get("from"))
		if value = v.get(from...); value == nil || len(from) == 0 {
			if isFollowed(path) {
				operation.Report(report.Warning, rules.NotEvaluated, "what this patch puts at /"+strings.Join(path, "/")+" is not worked out", "add the value itself")
			}
			return
		}
		if value = value.clone(); op == "move" {
			v.get(from[:len(from)-1]...).remove(from[len(from)-1])
		}
	default:
		operation.Get("op").Fail(rules.InvalidValue, rules.Quote(op)+" is not an operation of a JSON patch"+noBootstrapData, "write add, replace or remove")
		return
	}
	if len(path) == 0 {
		operation.Report(report.Warning, rules.NotEvaluated, "a patch of the whole config is not worked out", "give a path such as /machine/nodeLabels")
		return
	}
	last := len(path) - 1
	switch parent := v.get(path[:last]...); {
	case parent == nil || parent.kind != manifest.Map && parent.kind != manifest.List:
		missing(path[:last])
	case op == "remove":
		if !parent.remove(path[last]) {
			missing(path)
		}
	case !parent.put(path[last], value, op == "replace"):
		missing(path)
	}
}

// put sets a map's entry, which even a replacement may lack, or a list's item.
func (v *talosValue) put(step string, value *talosValue, replace bool) bool {
	value.name, value.key = step, poolspec.Value{}
	i := v.index(step)
	switch {
	case i >= 0 && (replace || v.kind == manifest.Map):
		v.children[i] = value
	case v.kind == manifest.Map, step == "-" && !replace:
		v.children = append(v.children, value)
	default:
		if i = listIndex(step, len(v.children)+1); i < 0 || replace {
			return false
		}
		v.children = slices.Insert(v.children, i, value)
	}
	return true
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func splitPointer(pointer poolspec.Value) []string {
	steps := strings.Split(pointer.Scalar(), "/")[1:]
	for i, step := range steps {
		steps[i] = pointerEscapes.Replace(step)
	}
	return steps
}

func (v *talosValue) isDelete() bool {
	directive := v.get("$patch")
	return directive != nil && directive.at.Node.Value() == "delete"
}

// takeDeletes takes each "$patch: delete" out of a patch, with the parents that it
// leaves empty, and calls remove with its path. It reports whether all of v went.
func (v *talosValue) takeDeletes(path []string, remove func(path []string, at poolspec.Value)) bool {
	if v.isDelete() {
		remove(path, v.at)
		return true
	}
	had := len(v.children)
	v.children = slices.DeleteFunc(v.children, func(child *talosValue) bool {
		return child.takeDeletes(append(slices.Clone(path), child.name), remove)
	})
	return had > 0 && len(v.children) == 0
}

// merge joins maps by key and appends to lists. An empty value replaces nothing.
func (v *talosValue) merge(patch *talosValue) {
	if v.at.Node == nil {
		v.at = patch.at
	}
	if v.kind == manifest.List {
		v.children = append(v.children, patch.children...)
		return
	}
	for _, child := range patch.children {
		switch i := v.index(child.name); {
		case i < 0:
			v.children = append(v.children, child)
		case child.kind == v.children[i].kind && (child.kind == manifest.Map || child.kind == manifest.List):
			v.children[i].merge(child)
		case child.kind != manifest.Null && (child.kind != manifest.String || child.at.Node.Value() != ""):
			v.children[i] = child
		}
	}
}
