package clusterapi

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nodekit/nodekit/internal/baseconfig"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

const noBootstrapData = ", so the provider never makes bootstrap data"

// talosConfig is a machine config, as patches leave it.
type talosConfig struct {
	// root is the v1alpha1 document. others has the rest by kind, and by name if they have one.
	root   *talosValue
	others map[string]*talosValue
	// version is nil if the template gives none.
	version *version.Version
	// providerDecides is set if the provider's own version decides which documents it generates.
	providerDecides bool
	// whole is set if the template gives all of the config, as data.
	whole bool
}

// readTalos follows the Talos bootstrap provider: data or a generated config, then
// JSON patches, then strategic patches.
func readTalos(t *template) (*kubeletConfig, error) {
	c := &talosConfig{root: &talosValue{kind: manifest.Map}, others: map[string]*talosValue{}}
	errs := []error{c.start(t.spec)}
	c.applyJSONPatch(t.spec.Get("configPatches"))
	for _, patch := range t.spec.Get("strategicPatches").Items("a list of YAML strings") {
		errs = append(errs, c.applyText(patch))
	}
	return c.kubeletConfig(), errors.Join(errs...)
}

func (c *talosConfig) start(spec poolspec.Value) error {
	generateType, data, talosVersion := spec.Get("generateType"), spec.Get("data"), spec.Get("talosVersion")
	var versionErr error
	if text := talosVersion.Scalar(); text != "" {
		c.version, versionErr = version.ParseGeneric(text)
	}
	if generateType.Scalar() == "none" {
		err := c.applyText(data)
		c.whole = len(c.root.children)+len(c.others) > 0
		if !c.whole && err == nil {
			data.Fail(rules.InvalidValue, "generateType is none and data holds no config"+noBootstrapData,
				"give the whole config as data, or write generateType: worker")
		}
		return err
	}
	if !slices.Contains([]string{"worker", "join", "controlplane", "init", ""}, generateType.Scalar()) {
		generateType.Fail(rules.InvalidValue, rules.Quote(generateType.Scalar())+" is not a generateType"+noBootstrapData, "write worker, or none with data")
	}
	if versionErr != nil {
		talosVersion.Fail(rules.InvalidValue, rules.Quote(talosVersion.Scalar())+" is not a Talos version"+noBootstrapData, "write one such as v1.13")
	}
	if data.Node.Value() != "" {
		data.Report(report.Warning, rules.NotEvaluated, "the provider ignores data unless generateType is none", "set generateType: none, or move the settings to strategicPatches")
	}
	kubelet := &talosValue{kind: manifest.Map, name: "kubelet"}
	c.root.children = []*talosValue{{kind: manifest.Map, name: "machine", children: []*talosValue{kubelet}}}
	if c.providerDecides = c.version == nil; c.isFor(12) {
		c.others["HostnameConfig"] = &talosValue{kind: manifest.Map}
	}
	return nil
}

// isFor reports whether the template says that it is for Talos 1.minor or later.
func (c *talosConfig) isFor(minor uint) bool {
	return c.version != nil && c.version.AtLeast(version.MajorMinor(1, minor))
}

func (c *talosConfig) applyJSONPatch(patch poolspec.Value) {
	const fix = "write it as a strategic merge patch, under strategicPatches"
	operations := patch.Items("a list of JSON patch operations")
	switch {
	case len(operations) == 0:
	case len(c.others) > 0:
		patch.Fail(rules.InvalidValue, "a JSON patch fails on a config of several documents, such as any generated for Talos 1.12 or later"+noBootstrapData, fix)
		return
	case c.providerDecides:
		patch.Report(report.Warning, rules.InvalidValue,
			"without a talosVersion, a provider built on Talos 1.12 or later generates several documents, on which a JSON patch fails", fix)
	}
	for _, operation := range operations {
		c.root.applyOperation(operation, c.whole)
	}
}

// applyText applies a config, a strategic merge patch, or a JSON patch in its place.
func (c *talosConfig) applyText(text poolspec.Value) error {
	if !text.Is(manifest.String, "a string of YAML") {
		return nil
	}
	documents, err := manifest.ParseRoots("", []byte(text.Node.Value()))
	for _, d := range documents {
		if err = d.Check(); err != nil {
			break
		}
		if root := text.Embedded(d); root.Node.Type() == manifest.List {
			c.applyJSONPatch(root)
		} else if root.Is(manifest.Map, "a part of a machine config") {
			c.merge(newTalosValue(root))
		}
	}
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		at := text.Location()
		fault.File, fault.Field, fault.Line = at.File, at.Field, text.Node.LineWithin(fault.Line)
	}
	return baseconfig.WithoutSecrets(err)
}

// merge applies one document of a strategic merge patch: first its deletions, then the rest.
func (c *talosConfig) merge(patch *talosValue) {
	id := strings.TrimSuffix(patch.at.Get("kind").Scalar()+"/"+patch.at.Get("name").Scalar(), "/")
	if id == "" {
		c.root.dropEmpty()
		patch.takeDeletes(nil, c.delete)
		patch.dropEmpty()
		c.root.merge(patch)
		c.root.dropEmpty()
		return
	}
	document := c.others[id]
	if patch.isDelete() {
		delete(c.others, id)
		c.providerDecides = c.providerDecides && id != "HostnameConfig"
		return
	}
	patch.takeDeletes(nil, func(path []string, _ poolspec.Value) { document.get(path[:len(path)-1]...).remove(path[len(path)-1]) })
	if document == nil {
		c.others[id] = patch
	} else {
		document.merge(patch)
	}
}

// delete removes a path of the v1alpha1 document. Only a struct's field may be absent already.
func (c *talosConfig) delete(path []string, at poolspec.Value) {
	if len(path) == 0 {
		at.Fail(rules.InvalidValue, "the whole config cannot be deleted"+noBootstrapData, "remove this patch")
		return
	}
	above := path[:len(path)-1]
	parent := c.root.get(above...)
	switch {
	case !isFollowed(above):
		if parent != nil && parent.kind == manifest.Map {
			parent.remove(path[len(above)])
		}
	case parent != nil && parent.kind == manifest.List:
		at.Fail(rules.InvalidValue, "Talos cannot delete one item of this list"+noBootstrapData, "delete the list, and add the other items in a later patch")
	case !parent.remove(path[len(above)]) && (parent == nil || !isTalosStruct(above)):
		at.Fail(rules.InvalidValue, "the config has nothing to delete here"+noBootstrapData, "remove this part of the patch")
	}
}

// checkDocument looks for what keeps one of Talos 1.14's documents from working.
func (c *talosConfig) checkDocument(kind string) {
	document := c.others[kind]
	if document == nil {
		return
	}
	severity := report.Note
	if c.version != nil && !c.isFor(14) {
		severity = report.Warning
	}
	document.at.Get("kind").Report(severity, rules.BackendLimit,
		"a "+kind+" needs Talos 1.14, and a bootstrap provider built on it; v0.6.12 cannot load one", "")
	replaced := baseconfig.ReplacedByTalosDocument(kind)
	if i := slices.IndexFunc(replaced, func(path []string) bool {
		field := c.root.get(path...)
		return field != nil && field.at.Node != nil && field.kind != manifest.Null
	}); i >= 0 {
		c.root.get(replaced[i]...).at.Fail(rules.InvalidValue, "Talos refuses this field beside a "+kind+" document", "move its settings to that document")
	}
}
