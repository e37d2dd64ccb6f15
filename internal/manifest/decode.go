package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Decode fills a Kubernetes type from the value at a path of keys in the document,
// or from all of it. Unknown fields are passed over, and an absent value leaves into
// as it is. The error is an *Error with the field and line.
func Decode[T any](d *Document, into *T, keys ...string) error {
	return d.Root.withTree(func(root *Node) error { return decode(d, root, into, keys) })
}

func decode[T any](d *Document, root *Node, into *T, keys []string) error {
	if err := d.checkRoot(root); err != nil {
		return err
	}
	node, path := root.Get(keys...), strings.Join(keys, ".")
	if node.Type() == Null {
		return nil
	}
	// The JSON decoder names no line, and can spend minutes on one quantity.
	fault := checkType(node, reflect.TypeFor[T](), false)
	if value := reflect.ValueOf(into).Elem(); fault == nil && value.IsZero() {
		if assign(node, value) {
			return nil
		}
		value.SetZero()
	}
	if fault == nil {
		err := kjson.Unmarshal(node.appendJSON(nil), into)
		if err == nil {
			return nil
		}
		fault = cmp.Or(checkType(node, reflect.TypeFor[T](), true), &Error{Line: node.Line(), Message: "this object cannot be decoded"})
	}
	fault.File, fault.Field = d.File, strings.TrimPrefix(path+fault.Field, ".")
	return fault
}

// Unstructured returns the whole document as the dynamic client would.
func (d *Document) Unstructured() (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := Decode(d, &object.Object); err != nil {
		return nil, err
	}
	if d.Kind != "" && d.APIVersion != "" {
		object.SetAPIVersion(d.APIVersion)
		object.SetKind(d.Kind)
	}
	return object, nil
}

var hugeExponent = regexp.MustCompile(`[eE][-+]?0*[1-9]\d{2,}`)

// ParseQuantity is resource.ParseQuantity, less the quantities whose size alone
// would keep it, or later arithmetic, busy for minutes.
func ParseQuantity(text string) (resource.Quantity, error) {
	if len(text) > 64 || hugeExponent.MatchString(text) {
		return resource.Quantity{}, fmt.Errorf("the quantity %.64q is past the limit of 64 characters and an exponent of 99", text)
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return resource.Quantity{}, fmt.Errorf("%q is not a quantity such as 500m, 2 or 4Gi", text)
	}
	return quantity, nil
}

var (
	quantityType    = reflect.TypeFor[resource.Quantity]()
	unmarshalerType = reflect.TypeFor[json.Unmarshaler]()
)

// checkType finds the first value that cannot be decoded into t. Only when thorough
// does it try the types that decode themselves.
func checkType(n *Node, t reflect.Type, thorough bool) *Error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if n.kind == Null {
		return nil
	}
	info := describe(t)
	var err error
	switch {
	case t == quantityType && n.kind != Map && n.kind != List:
		_, err = ParseQuantity(strings.TrimSpace(n.value))
	case info.decodesItself:
		if (thorough || t == quantityType) && kjson.Unmarshal(n.appendJSON(nil), reflect.New(t).Interface()) != nil {
			err = errors.New("this is not a valid " + t.Name())
		}
	case t.Kind() == reflect.Interface:
	case n.kind != info.want && (n.kind != Timestamp || info.want != String):
		fault := &Error{Line: n.Line(), Message: "this is " + n.kind.String() + ", not " + info.want.String()}
		if info.want == String && n.kind != Map && n.kind != List {
			fault.Fix = "quote it"
		}
		return fault.orVariable(n)
	case reflect.Int <= t.Kind() && t.Kind() <= reflect.Int64:
		if _, parseErr := strconv.ParseInt(n.value, 10, t.Bits()); parseErr != nil {
			err = fmt.Errorf("this is not a whole number of at most %d bits", t.Bits())
		}
	default:
		return checkChildTypes(n, t, info, thorough)
	}
	if err != nil {
		return (&Error{Line: n.Line(), Message: err.Error()}).orVariable(n)
	}
	return nil
}

func checkChildTypes(n *Node, t reflect.Type, info *typeInfo, thorough bool) *Error {
	for i, item := range n.Items() {
		if fault := checkType(item, t.Elem(), thorough); fault != nil {
			fault.Field = "[" + strconv.Itoa(i) + "]" + fault.Field
			return fault
		}
	}
	for key, value := range n.Entries() {
		if t.Kind() == reflect.Map {
			if fault := checkType(value, t.Elem(), thorough); fault != nil {
				fault.Field = "[" + key.value + "]" + fault.Field
				return fault
			}
		} else if field, known := info.fields[key.value]; known {
			if fault := checkType(value, field.Type, thorough); fault != nil {
				fault.Field = "." + key.value + fault.Field
				return fault
			}
		}
	}
	return nil
}

// typeInfo is how encoding/json sees a Go type.
type typeInfo struct {
	want          Type
	decodesItself bool
	// irregular is set for a struct whose fields encoding/json chooses by its finer rules.
	irregular bool
	// fields has each Index from the outermost struct.
	fields map[string]reflect.StructField
}

var typeInfos sync.Map

func describe(t reflect.Type) *typeInfo {
	if cached, ok := typeInfos.Load(t); ok {
		return cached.(*typeInfo)
	}
	info := &typeInfo{want: Number, decodesItself: reflect.PointerTo(t).Implements(unmarshalerType)}
	switch t.Kind() {
	case reflect.String:
		info.want = String
	case reflect.Bool:
		info.want = Bool
	case reflect.Slice:
		if info.want = List; t.Elem().Kind() == reflect.Uint8 {
			info.want = String
		}
	case reflect.Map:
		info.want = Map
	case reflect.Struct:
		info.want, info.fields = Map, map[string]reflect.StructField{}
		info.addFields(t, nil)
	}
	typeInfos.Store(t, info)
	return info
}

func (info *typeInfo) addFields(t reflect.Type, index []int) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		field.Index = slices.Concat(index, field.Index)
		embedded := name == "" && field.Anonymous
		if embedded && field.Type.Kind() == reflect.Struct {
			info.addFields(field.Type, field.Index)
			continue
		}
		name = cmp.Or(name, field.Name)
		_, shadows := info.fields[name]
		info.irregular = info.irregular || embedded || shadows || name == "-"
		if field.IsExported() {
			info.fields[name] = field
		}
	}
}
