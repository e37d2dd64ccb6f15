package ssa

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Object is a typed or unstructured Kubernetes object. No function of this package edits one.
type Object interface {
	metav1.Object
	runtime.Object
}

var errNilObject = errors.New("the object is nil")

func isNil(obj Object) bool {
	v := reflect.ValueOf(obj)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// typeOf returns "" for a typed object whose decoder left TypeMeta empty.
func typeOf(obj Object) (apiVersion, kind string) {
	return obj.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
}

func isSecret(apiVersion, kind string) bool { return apiVersion == "v1" && kind == "Secret" }

// contentOf returns an object as JSON values, with or without its managedFields.
// The result may share memory with the object, so it is for reading only.
func contentOf(obj Object) (map[string]any, error) {
	if _, partial := obj.(*metav1.PartialObjectMetadata); partial {
		return nil, errors.New("the whole object is needed, not its metadata alone")
	}
	u, ok := obj.(runtime.Unstructured)
	if !ok {
		return runtime.DefaultUnstructuredConverter.ToUnstructured(withoutEntries(obj))
	}
	content := u.UnstructuredContent()
	plain, err := isJSON(content, 0)
	if plain || err != nil {
		return content, err
	}
	// Objects written in Go hold such values as int and []string.
	text, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	var converted map[string]any
	return converted, utiljson.Unmarshal(text, &converted)
}

// withoutEntries returns a shallow copy of a typed object without its managedFields,
// which often take most of the time to convert.
func withoutEntries(obj Object) Object {
	v := reflect.ValueOf(obj)
	if len(obj.GetManagedFields()) == 0 || v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return obj
	}
	meta, ok := v.Elem().Type().FieldByName("ObjectMeta")
	if !ok || len(meta.Index) != 1 || meta.Type != reflect.TypeFor[metav1.ObjectMeta]() {
		return obj // a shallow copy might share its metadata with the caller's object
	}
	clone := reflect.New(v.Elem().Type())
	clone.Elem().Set(v.Elem())
	shallow := clone.Interface().(Object)
	shallow.SetManagedFields(nil)
	return shallow
}

func isJSON(v any, depth int) (bool, error) {
	if depth > maxDepth {
		return false, fmt.Errorf("the object is nested more than %d levels deep", maxDepth)
	}
	switch v := v.(type) {
	case nil, string, bool, int64, float64:
	case map[string]any:
		for _, child := range v {
			if ok, err := isJSON(child, depth+1); !ok {
				return false, err
			}
		}
	case []any:
		for _, child := range v {
			if ok, err := isJSON(child, depth+1); !ok {
				return false, err
			}
		}
	default:
		return false, nil
	}
	return true, nil
}

func asUnstructured(obj Object) (*unstructured.Unstructured, error) {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		return u, nil
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	return &unstructured.Unstructured{Object: content}, err
}

// equal compares JSON values. A null field is an absent one, and 1 equals 1.0.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		if !ok {
			return false
		}
		matched := 0
		for key, child := range a {
			if !equal(child, b[key]) {
				return false
			}
			if child != nil {
				matched++
			}
		}
		if matched == len(b) {
			return true
		}
		for _, child := range b {
			if child != nil {
				matched--
			}
		}
		return matched == 0
	case []any:
		b, ok := b.([]any)
		if !ok || len(a) != len(b) {
			return false
		}
		for i := range a {
			if !equal(a[i], b[i]) {
				return false
			}
		}
		return true
	case int64:
		if b, ok := b.(float64); ok {
			return float64(a) == b
		}
	case float64:
		if b, ok := b.(int64); ok {
			return a == float64(b)
		}
	}
	return a == b
}

// asMap returns nil for anything but a map, so lookups can be chained.
func asMap(v any) map[string]any {
	m, _ := v.(map[string]any)
	return m
}

func isEmptyMap(v any) bool {
	m, ok := v.(map[string]any)
	return ok && len(m) == 0
}

func metadataField(content map[string]any, name string) any {
	return asMap(content["metadata"])[name]
}

var entriesPath = field.NewPath("metadata", "managedFields")

// entriesOf is GetManagedFields with errors: on an unstructured object, that
// method answers a malformed list with an empty one.
func entriesOf(obj Object) ([]metav1.ManagedFieldsEntry, field.ErrorList) {
	u, ok := obj.(runtime.Unstructured)
	if !ok {
		return obj.GetManagedFields(), nil
	}
	value := metadataField(u.UnstructuredContent(), "managedFields")
	list, ok := value.([]any)
	if !ok && value != nil {
		return nil, field.ErrorList{invalid(entriesPath, "must be a list")}
	}
	var errs field.ErrorList
	entries := make([]metav1.ManagedFieldsEntry, len(list))
	for i, item := range list {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(asMap(item), &entries[i]); err != nil {
			errs = append(errs, invalid(entriesPath.Index(i), err.Error()))
		}
	}
	return entries, errs
}

// invalid is field.Invalid without the value, which may be large or secret.
func invalid(path *field.Path, detail string) *field.Error {
	return field.Invalid(path, field.OmitValueType{}, detail)
}
