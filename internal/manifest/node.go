package manifest

import (
	"iter"
	"strconv"
	"strings"
)

// Type is what YAML 1.1, which Helm and kubectl read, takes a value for.
type Type uint8

// The types of a Node.
const (
	Null Type = iota
	String
	Bool
	Number
	Timestamp
	Map
	List
)

// String names the type with its article, for messages.
func (t Type) String() string {
	return [...]string{"null", "a string", "a boolean", "a number", "a date", "a map", "a list"}[t]
}

// Node is a value in a file, with aliases and merge keys resolved. Its methods
// take a nil Node for an absent value, so lookups can be chained.
type Node struct {
	kind Type
	// plain is set for a scalar without quotes, and literal for one in a "|" block.
	plain, literal bool
	// packed is set for a map or list whose children are encoded in text.
	packed bool
	line   int32
	// text is a scalar as typed, and value what Helm and kubectl make of it.
	text, value string
	// children are a list's items, or a map's keys and values in turn.
	children []*Node
}

// Type returns the node's type, which is Null for an absent value.
func (n *Node) Type() Type {
	if n == nil {
		return Null
	}
	return n.kind
}

// Line returns the line on which the node starts, or 0 for an absent value.
func (n *Node) Line() int {
	if n == nil {
		return 0
	}
	return int(n.line)
}

// LineWithin turns a line of a string's own text into a line of the file.
func (n *Node) LineWithin(line int) int {
	if n != nil && n.literal {
		return n.Line() + line
	}
	return n.Line()
}

// Text returns a scalar as it was typed, less its quotes.
func (n *Node) Text() string {
	if n == nil || n.packed {
		return ""
	}
	return n.text
}

// Value returns a scalar as Helm and kubectl read it: "true" for on, "8" for 010,
// and "" for null.
func (n *Node) Value() string {
	if n == nil {
		return ""
	}
	return n.value
}

// IsScalar reports whether the node is neither null, a map nor a list.
func (n *Node) IsScalar() bool { return n.Type() != Null && n.kind != Map && n.kind != List }

// Len returns the number of a list's items or a map's entries.
func (n *Node) Len() int {
	if n.Type() == Map {
		return len(n.nodes()) / 2
	}
	return len(n.Items())
}

// Items returns a list's items, which the caller must not change.
func (n *Node) Items() []*Node {
	if n.Type() != List {
		return nil
	}
	return n.nodes()
}

// Entries yields a map's keys and values in the order of the file.
func (n *Node) Entries() iter.Seq2[*Node, *Node] {
	return func(yield func(key, value *Node) bool) {
		if n.Type() != Map {
			return
		}
		children := n.nodes()
		for i := 0; i < len(children); i += 2 {
			if !yield(children[i], children[i+1]) {
				return
			}
		}
	}
}

// Get follows keys down through maps, and returns nil if one is missing.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		n = n.field(key)
	}
	return n
}

func (n *Node) field(name string) *Node {
	if n.Type() == Map && n.packed {
		return n.packedField(name)
	}
	_, value := n.entry(name)
	return value
}

func (n *Node) entry(name string) (key, value *Node) {
	for key, value := range n.Entries() {
		if key.value == name {
			return key, value
		}
	}
	return nil, nil
}

// LineOf returns the line of a path as a field.Path prints it, such as
// spec.labels[example.com/team] or taints[0].effect. Where the path leaves the
// file, it returns the line of the last part that is there.
func (n *Node) LineOf(path string) int {
	line := n.Line()
	for path != "" && n != nil {
		var start *Node
		start, n, path = n.step(strings.TrimPrefix(path, "."))
		if start != nil {
			line = start.Line()
		}
	}
	return line
}

// at returns the value at such a path, or nil.
func (n *Node) at(path string) *Node {
	for path != "" && n != nil {
		_, n, path = n.step(strings.TrimPrefix(path, "."))
	}
	return n
}

// step follows the first part of a path. A key may hold dots and brackets, so the
// node's own keys decide where that part ends.
func (n *Node) step(path string) (start, child *Node, rest string) {
	inner, bracketed := strings.CutPrefix(path, "[")
	if n.kind == List {
		digits, rest, _ := strings.Cut(inner, "]")
		items := n.nodes()
		if i, err := strconv.Atoi(digits); err == nil && 0 <= i && i < len(items) {
			return items[i], items[i], rest
		}
		return nil, nil, ""
	}
	for key, value := range n.Entries() {
		after, matches := strings.CutPrefix(inner, key.value)
		if matches && bracketed {
			after, matches = strings.CutPrefix(after, "]")
		}
		matches = matches && (after == "" || after[0] == '.' || after[0] == '[')
		if matches && (start == nil || len(after) < len(rest)) {
			start, child, rest = key, value, after
		}
	}
	return start, child, rest
}
