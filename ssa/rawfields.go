package ssa

import (
	"bytes"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// inLayoutByRawFields recognises the usual two-manager object without decoding or
// allocating. If it returns false, the caller must decode the entries to be sure.
func (o *Options) inLayoutByRawFields(obj Object) bool {
	found := false
	fits := func(manager, operation, apiVersion, subresource string, fields rawFields) bool {
		switch {
		case slices.Contains(o.RemovedVersions, apiVersion):
			return false
		case operation != string(applyOp) || subresource != "":
			return true
		case manager == o.Manager:
			return o.hasOnlyOwnMetadata(fields.child("f:metadata"), false)
		case manager == o.MetadataManager:
			metadata := fields.child("f:metadata")
			found = metadata.exists()
			return o.hasOnlyOwnMetadata(metadata, true)
		}
		return true
	}
	u, ok := obj.(*unstructured.Unstructured)
	if !ok {
		for _, e := range obj.GetManagedFields() {
			if e.FieldsV1 == nil {
				return false
			}
			raw, err := e.FieldsV1.MarshalJSON()
			if err != nil || !fits(e.Manager, string(e.Operation), e.APIVersion, e.Subresource, rawFields{raw: raw}) {
				return false
			}
		}
		return found
	}
	entries, _ := metadataField(u.Object, "managedFields").([]any)
	for _, item := range entries {
		e := asMap(item)
		text := func(key string) string { s, _ := e[key].(string); return s }
		fields := rawFields{tree: asMap(e["fieldsV1"])}
		if !fits(text("manager"), text("operation"), text("apiVersion"), text("subresource"), fields) {
			return false
		}
	}
	return found
}

// hasOnlyOwnMetadata reports whether all of an entry's metadata belongs to the metadata manager,
// if synced is true, or else to the spec manager.
func (o *Options) hasOnlyOwnMetadata(metadata rawFields, synced bool) bool {
	if synced && (metadata.child("f:finalizers").exists() || metadata.child("f:ownerReferences").exists()) {
		return false
	}
	if !synced && metadata.child("f:labels").exists() {
		return false
	}
	annotations := metadata.child("f:annotations")
	for key := range annotations.tree {
		if key != "." && o.isSpecAnnotation(strings.TrimPrefix(key, "f:")) == synced {
			return false
		}
	}
	for key, _, rest := nextMember(annotations.raw); key != nil; key, _, rest = nextMember(rest) {
		name := bytes.TrimPrefix(key, []byte("f:"))
		isSpec := slices.ContainsFunc(o.SpecAnnotations, func(spec string) bool { return spec == string(name) })
		if string(key) != "." && isSpec == synced {
			return false
		}
	}
	return true
}

// rawFields is part of a field set as it is stored: JSON in a typed object, maps in an unstructured one.
type rawFields struct {
	raw  []byte
	tree map[string]any
}

func (f rawFields) exists() bool { return f.raw != nil || f.tree != nil }

func (f rawFields) child(name string) rawFields {
	for key, value, rest := nextMember(f.raw); key != nil; key, value, rest = nextMember(rest) {
		if string(key) == name {
			return rawFields{raw: value}
		}
	}
	return rawFields{tree: asMap(f.tree[name])}
}

// nextMember splits off the first member of a JSON object whose values are all
// objects. It leaves escapes in the key, and returns a nil key at the end.
func nextMember(raw []byte) (key, value, rest []byte) {
	depth, start := 0, 0
	for i := 0; i < len(raw); i++ {
		switch raw[i] {
		case '"':
			from := i + 1
			i = closingQuote(raw, i)
			if key == nil && i < len(raw) {
				key, start, depth = raw[from:i], i+1, 0
			}
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 && key != nil {
				return key, raw[start : i+1], raw[i+1:]
			}
		}
	}
	return nil, nil, nil
}
