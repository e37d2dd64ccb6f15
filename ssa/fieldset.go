package ssa

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// FieldSet is an immutable set of fields. The zero value is empty.
type FieldSet struct {
	set *fieldpath.Set
}

// Len returns the number of fields.
func (f FieldSet) Len() int {
	if f.set == nil {
		return 0
	}
	return f.set.Size()
}

// Paths returns the fields in a stable order, each container before what it holds:
//
//	spec.image
//	spec.files[path="/a"].content
//	metadata.labels["example.com/tier"]
//	metadata.finalizers[="example.com/cleanup"]
//
// Unusual names are quoted as in Go, so a path holds no control character.
func (f FieldSet) Paths() []string {
	paths := make([]string, 0, f.Len())
	var walk func(prefix string, s *fieldpath.Set)
	walk = func(prefix string, s *fieldpath.Set) {
		each(s, func(b branch) {
			path := childPath(prefix, b.element)
			if b.member {
				paths = append(paths, path)
			}
			walk(path, b.below)
		})
	}
	walk("", f.set)
	return paths
}

// String returns the paths, separated by commas.
func (f FieldSet) String() string { return strings.Join(f.Paths(), ", ") }

// MarshalJSON writes the paths as an array of strings.
func (f FieldSet) MarshalJSON() ([]byte, error) { return json.Marshal(f.Paths()) }

// childPath appends an element to a path. Unlike fieldpath's own notation, it quotes names that hold dots.
func childPath(parent string, pe fieldpath.PathElement) string {
	switch {
	case pe.FieldName != nil && !isPlainName(*pe.FieldName):
		return parent + "[" + strconv.Quote(*pe.FieldName) + "]"
	case pe.FieldName != nil && parent == "":
		return *pe.FieldName
	case pe.FieldName != nil:
		return parent + "." + *pe.FieldName
	case pe.Key != nil:
		pairs := make([]string, len(*pe.Key))
		for i, key := range *pe.Key {
			name := key.Name
			if !isPlainName(name) {
				name = strconv.Quote(name)
			}
			pairs[i] = name + "=" + literal(key.Value.Unstructured())
		}
		return parent + "[" + strings.Join(pairs, ",") + "]"
	case pe.Value != nil:
		return parent + "[=" + literal((*pe.Value).Unstructured()) + "]"
	default:
		return parent + "[" + strconv.Itoa(*pe.Index) + "]"
	}
}

func isPlainName(name string) bool {
	for _, c := range []byte(name) {
		plain := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '-' || c == '_'
		if !plain {
			return false
		}
	}
	return name != ""
}

// literal prints a list key. Field sets hold every number as a float, so an
// integer prints as the float that it would become.
func literal(v any) string {
	switch v := v.(type) {
	case string:
		return strconv.Quote(v)
	case int64:
		return literal(float64(v))
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case bool:
		return strconv.FormatBool(v)
	case nil:
		return "null"
	default:
		return "(" + strconv.Quote(fmt.Sprint(v)) + ")"
	}
}
