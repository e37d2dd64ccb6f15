package manifest

import (
	"reflect"
	"strconv"
	"unicode/utf8"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// assign decodes a node into v without going through JSON, which takes a third of the time and shares the node's
// strings. v must be zero, and the node must have passed checkType. It reports whether it succeeded.
func assign(n *Node, v reflect.Value) bool {
	info, kind := describe(v.Type()), v.Kind()
	switch {
	case n.kind == Null || info.decodesItself || info.irregular:
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return assign(n, v.Elem())
	case kind == reflect.String && utf8.ValidString(n.value):
		v.SetString(n.value)
		return true
	case kind == reflect.Bool:
		v.SetBool(n.value == "true")
		return true
	case v.CanInt():
		number, err := strconv.ParseInt(n.value, 10, 64)
		v.SetInt(number)
		return err == nil
	case kind == reflect.Slice && n.kind == List:
		items := n.Items()
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if !assign(item, v.Index(i)) {
				return false
			}
		}
		return true
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return assignMap(n, v)
	case kind == reflect.Struct:
		for key, value := range n.Entries() {
			if field, known := info.fields[key.value]; known && !assign(value, v.FieldByIndex(field.Index)) {
				return false
			}
		}
		return true
	}
	return kjson.Unmarshal(n.appendJSON(nil), v.Addr().Interface()) == nil
}

func assignMap(n *Node, v reflect.Value) bool {
	v.Set(reflect.MakeMapWithSize(v.Type(), n.Len()))
	name, entry := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for key, value := range n.Entries() {
		entry.SetZero()
		if !utf8.ValidString(key.value) || !assign(value, entry) {
			return false
		}
		name.SetString(key.value)
		v.SetMapIndex(name, entry)
	}
	return true
}
