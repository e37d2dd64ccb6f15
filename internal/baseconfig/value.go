package baseconfig

import (
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Dialect is the YAML version by which a base's consumer reads it.
type Dialect int

const (
	// YAML11 is what kubectl and provider-kubeadm read: on and no are booleans.
	YAML11 Dialect = iota
	// YAML12 is what Talos reads.
	YAML12
)

// stringOnlyIn12 matches the plain scalars that are strings in YAML 1.2 and not in 1.1.
var stringOnlyIn12 = regexp.MustCompile(`^([yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?)$`)

// Value is a value in a base. Its Node is nil when it is absent, and its Place
// then has the line of the nearest value above it.
type Value struct {
	Node *yaml.Node
	Place

	// document holds the comments around a root.
	document *yaml.Node
}

// IsNull reports whether the value is absent or null.
func (v Value) IsNull() bool {
	return v.Node == nil || v.Node.Kind == yaml.ScalarNode && v.Node.Tag == "!!null"
}

// IsMap reports whether the value is a map.
func (v Value) IsMap() bool { return v.Node != nil && v.Node.Kind == yaml.MappingNode }

// IsList reports whether the value is a list.
func (v Value) IsList() bool { return v.Node != nil && v.Node.Kind == yaml.SequenceNode }

// Scalar returns a scalar as written, without its quotes, and "" for anything else.
func (v Value) Scalar() string {
	if v.IsNull() {
		return ""
	}
	return v.Node.Value
}

// Text returns a string, or "" for null. Any other type is an error.
func (v Value) Text(dialect Dialect) (string, error) {
	switch {
	case v.IsNull():
		return "", nil
	case v.Node.Kind != yaml.ScalarNode:
		return "", v.Errorf("", "this must be a string")
	case v.Node.Tag != "!!str", dialect == YAML11 && v.Node.Style == 0 && stringOnlyIn12.MatchString(v.Node.Value):
		return "", v.Errorf("quote it", "YAML does not read this as a string")
	}
	return v.Node.Value, nil
}

func entries(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; n != nil && n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// Entries yields a map's entries. A place names only a key that is safe to show.
func (v Value) Entries() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for key, node := range entries(v.Node) {
			place := Place{Line: key.Line, Field: v.Field}
			if IsFieldName(key.Value) {
				place = place.Child(key.Value)
			}
			if !yield(key.Value, Value{Node: node, Place: place}) {
				return
			}
		}
	}
}

// Items returns a list's items, and none for anything else.
func (v Value) Items() []Value {
	if !v.IsList() {
		return nil
	}
	items := make([]Value, len(v.Node.Content))
	for i, node := range v.Node.Content {
		items[i] = Value{Node: node, Place: Place{Line: node.Line, Field: v.Field}.Index(i)}
	}
	return items
}

// Get follows keys down through maps.
func (v Value) Get(keys ...string) Value {
	for _, name := range keys {
		child := Value{Place: v.Child(name)}
		for key, node := range entries(v.Node) {
			if key.Value == name {
				child.Node, child.Line = node, key.Line
			}
		}
		v = child
	}
	return v
}

// Lookup is Get for a path that an edit may follow. It refuses a step that is not
// a map, and a key in another case, which some decoders take for the same field.
func (v Value) Lookup(keys ...string) (Value, error) {
	for _, name := range keys {
		if !v.IsNull() && (!v.IsMap() || v.Node.Tag != "!!map") {
			return Value{}, v.Errorf("", "this must be a map")
		}
		for key, value := range v.Entries() {
			if key != name && strings.EqualFold(key, name) {
				return Value{}, value.Errorf("write "+name, "this field is in the wrong case")
			}
		}
		v = v.Get(name)
	}
	return v, nil
}

// Set sets an entry of a map. It keeps the place and comments of one that is there.
func (v Value) Set(key, value *yaml.Node) {
	for oldKey, old := range entries(v.Node) {
		if oldKey.Value == key.Value {
			replace(oldKey, key)
			replace(old, value)
			return
		}
	}
	v.Append(key, value)
}

func replace(old, with *yaml.Node) {
	old.Kind, old.Style, old.Tag, old.Value, old.Content = with.Kind, with.Style, with.Tag, with.Value, with.Content
}

// Append adds items to a list.
func (v Value) Append(items ...*yaml.Node) {
	if len(v.Node.Content) == 0 {
		v.Node.Style &^= yaml.FlowStyle // "[]" is how any empty list is written, not a choice of style
	}
	v.Node.Content = append(v.Node.Content, items...)
}

// EnsureMap returns the map at a path, and adds what is absent or null on the way.
func (v Value) EnsureMap(keys ...string) Value {
	for _, key := range keys {
		v = v.ensure(key, Map())
	}
	return v
}

// EnsureList returns the list at a key, and adds it if it is absent or null.
func (v Value) EnsureList(key string) Value {
	return v.ensure(key, &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"})
}

func (v Value) ensure(key string, empty *yaml.Node) Value {
	if v.Get(key).IsNull() {
		v.Set(Plain(key), empty)
	}
	return v.Get(key)
}

// Map returns a map of keys and values in turn.
func Map(content ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Content: content}
}

// Plain returns an unquoted string, for a field's name.
func Plain(name string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name}
}

// Quoted returns a double-quoted string, for a user's text.
func Quoted(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: yaml.DoubleQuotedStyle}
}

// Literal returns a block scalar, for a text of several lines.
func Literal(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: yaml.LiteralStyle}
}
