package clusterapi

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/nodekit/nodekit/internal/baseconfig"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// talosConfig is the parts of a Talos config that shape a Node.
type talosConfig struct {
	labels, nodeTaints, arguments, taints talosPart
	// resources are the maps of the kubelet's configuration that bear on what is allocatable.
	resources []*talosPart
	maxPods   int
}

// talosPart is a map or a list, as patches leave it. A list's entries have no keys.
type talosPart struct {
	path    []string
	isList  bool
	entries []talosEntry
}

type talosEntry struct {
	key   string
	value poolspec.Value
}

func (c *talosConfig) parts() []*talosPart {
	return append([]*talosPart{&c.labels, &c.nodeTaints, &c.arguments, &c.taints}, c.resources...)
}

// readTalos follows the Talos bootstrap provider: data, then JSON patches, then
// strategic patches.
func readTalos(t *template) (*kubeletConfig, error) {
	c := &talosConfig{
		labels:     talosPart{path: []string{"machine", "nodeLabels"}},
		nodeTaints: talosPart{path: []string{"machine", "nodeTaints"}},
		arguments:  talosPart{path: []string{"machine", "kubelet", "extraArgs"}},
		taints:     talosPart{path: []string{"machine", "kubelet", "extraConfig", "registerWithTaints"}, isList: true},
	}
	for _, name := range []string{"kubeReserved", "systemReserved", "evictionHard"} {
		c.resources = append(c.resources, &talosPart{path: []string{"machine", "kubelet", "extraConfig", name}})
	}
	spec := t.spec
	var errs []error
	if spec.Get("generateType").Scalar() == "none" {
		errs = append(errs, c.mergeText(spec.Get("data")))
	} else if data := spec.Get("data"); data.Node.Value() != "" {
		data.Report(report.Warning, rules.NotEvaluated, "the provider ignores data unless generateType is none", "set generateType: none, or move the settings to strategicPatches")
	}
	for _, patch := range spec.Get("configPatches").Items("a list of JSON patch operations") {
		for _, part := range c.parts() {
			part.applyJSONPatch(patch)
		}
		if rest, above := strings.CutPrefix("/machine/kubelet/extraConfig/maxPods/", patch.Get("path").Scalar()+"/"); above {
			c.maxPods = patch.Get("value").Get(strings.FieldsFunc(rest, func(r rune) bool { return r == '/' })...).Int(0, 0)
		}
	}
	for _, patch := range spec.Get("strategicPatches").Items("a list of YAML strings") {
		errs = append(errs, c.mergeText(patch))
	}
	return c.kubeletConfig(), errors.Join(errs...)
}

func (c *talosConfig) mergeText(text poolspec.Value) error {
	if !text.Is(manifest.String, "a string of YAML") {
		return nil
	}
	documents, err := manifest.Parse("", []byte(text.Node.Value()))
	for _, d := range documents {
		if err = d.Check(); err != nil {
			break
		}
		switch root := text.Embedded(d); d.Kind {
		case "":
			for _, part := range c.parts() {
				part.merge(root.Get(part.path...), true)
			}
			c.maxPods = root.Get("machine", "kubelet", "extraConfig", "maxPods").Int(0, c.maxPods)
		case "KubeNodeConfig", "KubeletConfig":
			root.Get("kind").Report(report.Warning, rules.NotEvaluated, "the labels and taints in Talos 1.14's "+d.Kind+" are not read", "")
		}
	}
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		at := text.Location()
		fault.File, fault.Field, fault.Line = at.File, at.Field, text.Node.LineWithin(fault.Line)
	}
	return baseconfig.WithoutSecrets(err)
}

// merge appends to a list, and sets a map's keys.
func (p *talosPart) merge(v poolspec.Value, strategic bool) {
	deletes := func(v poolspec.Value) bool { return strategic && v.Node.Get("$patch").Value() == "delete" }
	switch {
	case deletes(v):
		p.entries = nil
	case p.isList:
		for _, item := range v.Taints() {
			p.entries = append(p.entries, talosEntry{value: item})
		}
	default:
		for _, entry := range v.Entries("a map of strings") {
			// Talos's merge does not let an empty string replace a value.
			empty := entry.Value.Node.Type() == manifest.String && entry.Value.Node.Value() == ""
			if key := entry.Key.Text(); deletes(entry.Value) {
				p.remove(key)
			} else if !strategic || !empty || p.index(key) < 0 {
				p.remove(key)
				p.entries = append(p.entries, talosEntry{key, entry.Value})
			}
		}
	}
}

func (p *talosPart) index(key string) int {
	return slices.IndexFunc(p.entries, func(e talosEntry) bool { return e.key == key })
}

func (p *talosPart) remove(key string) {
	if i := p.index(key); i >= 0 {
		p.entries = slices.Delete(p.entries, i, i+1)
	}
}

func (p *talosPart) applyJSONPatch(patch poolspec.Value) {
	op, value := patch.Get("op").Scalar(), patch.Get("value")
	path := strings.Split(strings.TrimPrefix(patch.Get("path").Scalar(), "/"), "/")
	shared := min(len(path), len(p.path))
	if op == "test" || !slices.Equal(path[:shared], p.path[:shared]) {
		return
	}
	simple := op == "add" || op == "replace" || op == "remove"
	switch depth := len(path) - len(p.path); {
	case simple && depth <= 0:
		if p.entries = nil; op != "remove" {
			p.merge(value.Get(p.path[shared:]...), false)
		}
	case simple && depth == 1 && p.applyToEntry(op, path[shared], value):
	default:
		patch.Report(report.Warning, rules.NotEvaluated, "what this patch does to "+strings.Join(p.path, ".")+" is not worked out", "add, replace or remove whole entries")
	}
}

func (p *talosPart) applyToEntry(op, step string, value poolspec.Value) (applied bool) {
	var added []talosEntry
	key := strings.NewReplacer("~1", "/", "~0", "~").Replace(step)
	if op != "remove" {
		added = []talosEntry{{key, value}}
	}
	if !p.isList {
		p.remove(key)
		p.entries = append(p.entries, added...)
		return true
	}
	from, err := strconv.Atoi(step)
	if step == "-" {
		from, err = len(p.entries), nil
	}
	to := from
	if op != "add" {
		to++
	}
	if err != nil || from < 0 || to < from || to > len(p.entries) {
		return false
	}
	p.entries = slices.Replace(p.entries, from, to, added...)
	return true
}

func (c *talosConfig) kubeletConfig() *kubeletConfig {
	config := newKubeletConfig()
	config.maxPods = c.maxPods
	for _, part := range c.resources {
		for _, entry := range part.entries {
			config.setResource(part.path[len(part.path)-1], entry.key, entry.value.Scalar(), entry.value)
		}
	}
	for _, entry := range c.labels.entries {
		config.labels[entry.key] = label{entry.value.Text(), entry.value}
	}
	for _, entry := range c.taints.entries {
		config.taints = append(config.taints, taint{entry.value.Taint(), entry.value})
	}
	for _, entry := range c.arguments.entries {
		values := []poolspec.Value{entry.value}
		if entry.value.Node.Type() == manifest.List { // a repeated flag
			values = entry.value.Items("")
		}
		for _, value := range values {
			config.setFlag(entry.key, value.Scalar(), value)
		}
	}
	for _, entry := range c.nodeTaints.entries {
		entry.value.Fail(rules.TalosNodeTaints, "a worker may not change its own taints, so with machine.nodeTaints it gets neither its taints nor its labels",
			"move the taint to machine.kubelet.extraConfig.registerWithTaints")
	}
	return config
}
