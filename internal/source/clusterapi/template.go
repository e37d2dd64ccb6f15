package clusterapi

import (
	"cmp"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// template is a reference of the machine spec, with the object that it names.
type template struct {
	ref        poolspec.Value
	kind, name string
	// document is nil if the input lacks the template. Then so is the rest.
	document *manifest.Document
	// isObject is set for a MachinePool's, which is no template. Then spec is its spec, and else its spec.template.spec.
	isObject bool
	spec     poolspec.Value
	// content leaves out what Cluster API adds or converts, so that a file equals its copy from the cluster.
	content map[string]any
}

func (d *deployment) readTemplate(ref poolspec.Value) (template, error) {
	t := template{ref: ref, spec: ref.Get("template")}
	if ref.Absent() {
		return t, nil
	}
	t.kind, t.name = ref.Get("kind").Scalar(), ref.Get("name").Scalar()
	d.readReference(ref)
	var err error
	switch {
	case d.worker == nil:
		// Conversion drops the namespace of a v1beta1 reference.
		t.document, err = d.reader.find(t.kind, cmp.Or(d.Document.Namespace, ref.Get("namespace").Scalar()), t.name)
	case ref.Path.String() == bootstrapRef:
		t.document = d.worker.bootstrap
	default:
		t.document = d.worker.infrastructure
	}
	if t.document == nil {
		return t, err
	}
	t.kind, t.isObject = t.document.Kind, d.Kind == kindMachinePool
	if err := manifest.Decode(t.document, &t.content, "spec"); err != nil {
		return t, err
	}
	t.spec = d.Root(t.document).Get("spec")
	spec := t.content
	if !t.isObject {
		t.spec, spec = t.spec.Get("template", "spec"), mapAt(t.content, "template", "spec")
	}
	if t.kind == "AzureASOManagedMachinePool" {
		t.spec = agentPool(t.spec)
	}
	isKubeadm := t.providerKind() == kubeadmTemplate
	if isKubeadm {
		normalizeKubeadm(spec)
	}
	if t.isObject { // its controller writes these
		delete(spec, "providerID")
		delete(spec, "providerIDList")
	}
	prune(t.content, func(key string, isList bool) bool {
		if isList { // a topology compares what is stored, where only a conversion drops an empty list
			return d.worker == nil || isKubeadm && versionOf(t.document) == "v1beta1" && key != "taints"
		}
		// In other templates an empty map can mean something, as KubeVirt's "bridge: {}" does.
		return key == "metadata" || isKubeadm && key != "controlPlane"
	})
	return t, nil
}

// providerKind returns the kind under which a bootstrap provider is listed, which is that of its template.
func (t *template) providerKind() string { return strings.TrimSuffix(t.kind, "Template") + "Template" }

// location is that of a field of the template, named by its kind: KubeadmConfigTemplate.spec.
func (t *template) location(path string) report.Location {
	at := t.document.Location(path)
	at.Field = t.kind + "." + path
	return at
}

// describe names the template in a message.
func (t *template) describe() string { return "the " + t.kind + " " + rules.Quote(t.name) }

func mapAt(object map[string]any, keys ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, keys...)
	found, _ := value.(map[string]any)
	return found
}

// prune removes the nulls within a value, and some empty maps and lists.
func prune(value any, emptyIsAbsent func(key string, isList bool) bool) {
	items, _ := value.([]any)
	for _, item := range items {
		prune(item, emptyIsAbsent)
	}
	object, _ := value.(map[string]any)
	maps.DeleteFunc(object, func(key string, value any) bool {
		prune(value, emptyIsAbsent)
		child, isMap := value.(map[string]any)
		list, isList := value.([]any)
		return value == nil || (isMap || isList) && len(child)+len(list) == 0 && emptyIsAbsent(key, isList)
	})
}
