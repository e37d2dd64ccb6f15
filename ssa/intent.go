package ssa

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"

// intent is a last or a desired object: what the caller writes, without defaults or other writers' fields.
type intent struct {
	apiVersion, kind string
	object           Object
	path             *field.Path
	// content is nil until load is called.
	content map[string]any
}

// readIntent checks and loads written. live is nil for a new object.
func readIntent(written, live Object, path *field.Path) (*intent, error) {
	in, err := checkIntent(written, live, path)
	if err != nil {
		return nil, err
	}
	return in, in.load()
}

// checkIntent checks that written has the identity of live, and was not read from the server.
// It does not load a typed object: that is costly, and often not needed if there is a dry run.
func checkIntent(written, live Object, path *field.Path) (*intent, error) {
	if isNil(written) {
		return nil, field.Required(path, "")
	}
	in := &intent{object: written, path: path}
	in.apiVersion, in.kind = typeOf(written)
	var errs field.ErrorList
	metadata := path.Child("metadata")
	if live != nil {
		same := func(path *field.Path, got, want string) {
			if got != "" && want != "" && got != want {
				errs = append(errs, field.Invalid(path, got, fmt.Sprintf("the live object has %q", want)))
			}
		}
		apiVersion, kind := typeOf(live)
		same(path.Child("apiVersion"), in.apiVersion, apiVersion)
		same(path.Child("kind"), in.kind, kind)
		same(metadata.Child("name"), written.GetName(), live.GetName())
		same(metadata.Child("namespace"), written.GetNamespace(), live.GetNamespace())
		same(metadata.Child("uid"), string(written.GetUID()), string(live.GetUID()))
		in.apiVersion, in.kind = cmp.Or(in.apiVersion, apiVersion), cmp.Or(in.kind, kind)
	}
	if written.GetResourceVersion() != "" || len(written.GetManagedFields()) > 0 {
		errs = append(errs, field.Forbidden(metadata, "has a resourceVersion or managedFields, so it was read from the server "+
			"and holds other writers' fields, which a later apply would delete; pass only what you write yourself"))
	}
	if _, ok := written.(runtime.Unstructured); ok {
		if err := in.load(); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{"labels", "annotations"} {
		if !isStringMap(metadataField(in.content, name)) {
			errs = append(errs, invalid(metadata.Child(name), "must map strings to strings"))
		}
	}
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return in, nil
}

func (in *intent) load() error {
	if in.content != nil {
		return nil
	}
	content, err := contentOf(in.object)
	if err != nil {
		return invalid(in.path, err.Error())
	}
	secret := isSecret(in.apiVersion, in.kind) || builtinKind(in.object) == "Secret"
	if secret && content["stringData"] != nil {
		if !isStringMap(content["stringData"]) {
			return invalid(in.path.Child("stringData"), "must map strings to strings")
		}
		content = foldStringData(content)
	}
	in.content = content
	return nil
}

// strings returns a copy of the labels or annotations, which is nil if they are not stated.
func (in *intent) strings(name string) (m map[string]any) {
	if in.content != nil {
		return asMap(withoutNulls(metadataField(in.content, name)))
	}
	for key, value := range stringsOf(in.object, name) {
		if m == nil {
			m = map[string]any{}
		}
		m[key] = value
	}
	return m
}

func isStringMap(v any) bool {
	m, ok := v.(map[string]any)
	for _, value := range m {
		if _, isString := value.(string); !isString && value != nil {
			return false
		}
	}
	return ok || v == nil
}

// foldStringData merges stringData into data, as the server does. Only data is stored and has owners.
func foldStringData(secret map[string]any) map[string]any {
	data := map[string]any{}
	maps.Copy(data, asMap(secret["data"]))
	for key, value := range asMap(secret["stringData"]) {
		if text, ok := value.(string); ok {
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
	}
	folded := maps.Clone(secret)
	folded["data"] = data
	delete(folded, "stringData")
	return folded
}

// readLast checks last or, if that is nil, reads kubectl's last-applied annotation.
func readLast(last, live Object) (*intent, error) {
	if !isNil(last) {
		return checkIntent(last, live, field.NewPath("last"))
	}
	text := live.GetAnnotations()[lastAppliedAnnotation]
	if text == "" {
		return nil, fmt.Errorf("%w: none was given, and there is no %s annotation", ErrNoLast, lastAppliedAnnotation)
	}
	path := field.NewPath("metadata", "annotations").Key(lastAppliedAnnotation)
	applied := &unstructured.Unstructured{}
	if utiljson.Unmarshal([]byte(text), &applied.Object) != nil || applied.Object == nil {
		return nil, invalid(path, "not a JSON object") // the parser's message could quote a Secret
	}
	// A manifest that was exported from a cluster has these, and checkIntent would refuse it.
	// Here that is no mistake: kubectl applied all of its fields.
	for _, name := range []string{"resourceVersion", "uid", "managedFields"} {
		delete(asMap(applied.Object["metadata"]), name)
	}
	return checkIntent(applied, live, path)
}

// body returns a copy of the spec and of the named fields of metadata, fit for an apply.
func (in *intent) body(metadataFields ...string) map[string]any {
	metadata := map[string]any{}
	for _, name := range metadataFields {
		value := withoutNulls(metadataField(in.content, name))
		if list, isList := value.([]any); len(asMap(value)) > 0 || isList && len(list) > 0 {
			metadata[name] = value
		}
	}
	body := map[string]any{"apiVersion": in.apiVersion, "kind": in.kind, "metadata": metadata}
	for name, value := range in.content {
		if isSpec(name) && value != nil {
			body[name] = withoutNulls(value)
		}
	}
	return body
}

// withoutNulls copies a value without its null fields. Typed objects encode some unset fields as null.
func withoutNulls(v any) any {
	switch v := v.(type) {
	case map[string]any:
		m := make(map[string]any, len(v))
		for key, child := range v {
			if child != nil {
				m[key] = withoutNulls(child)
			}
		}
		return m
	case []any:
		list := make([]any, len(v))
		for i, child := range v {
			list[i] = withoutNulls(child)
		}
		return list
	}
	return v
}
