package clusterapi

import (
	"fmt"
	"maps"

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
	// spec is the template's spec.template.spec.
	spec poolspec.Value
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
	found := d.in.Objects.Find(d.Document, ref.Node)
	if found == nil { // Cluster API drops the namespace of a v1beta1 reference
		found = d.in.Objects.Get(t.kind, d.Document.Namespace, t.name)
	}
	if found == nil {
		return t, nil
	}
	d.in.Used.Insert(found...)
	first := found[0]
	for _, again := range found[1:] {
		if again.Root.Get("spec").Canonical() != first.Root.Get("spec").Canonical() {
			return t, &manifest.Error{
				File: again.File, Line: again.Root.Line(), Fix: "keep one of the two",
				Message: fmt.Sprintf("%s is also at %s, with another spec", first.Object(), first.Location("")),
			}
		}
	}
	t.document, t.spec = first, d.Root(first).Get("spec", "template", "spec")
	if err := manifest.Decode(first, &t.content, "spec"); err != nil {
		return t, err
	}
	if t.kind == kubeadmTemplate {
		normalizeKubeadm(mapAt(t.content, "template", "spec"))
	}
	// In other templates an empty map can mean something, as KubeVirt's "bridge: {}" does.
	prune(t.content, func(key string) bool { return key == "metadata" || t.kind == kubeadmTemplate && key != "controlPlane" })
	return t, nil
}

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

// prune removes the nulls of a map and of the maps in it, and some empty maps.
func prune(object map[string]any, emptyIsAbsent func(key string) bool) {
	maps.DeleteFunc(object, func(key string, value any) bool {
		child, isMap := value.(map[string]any)
		prune(child, emptyIsAbsent)
		return value == nil || isMap && len(child) == 0 && emptyIsAbsent(key)
	})
}
