package poolspec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/taints"
)

// Value is a node of a pool's input, which reports its own faults to the pool.
// Each reading method takes null for absent.
type Value struct {
	Node *manifest.Node
	Path *field.Path

	pool *Pool
	// origin has the file and the object.
	origin report.Location
	// generated is the document, if that has no lines of its own.
	generated *manifest.Document
	// text is the string that holds Node, when that is embedded YAML.
	text *manifest.Node
	// line is that of the value's key, or else of the nearest thing above it.
	line int
}

// Root returns the top of a document that the pool is made from.
func (p *Pool) Root(document *manifest.Document) Value {
	root := Value{Node: document.Root, pool: p, origin: document.Location(""), line: document.Root.Line()}
	if document.Origin != nil {
		root.generated = document
	}
	return root
}

// Own returns the map that holds the pool's values.
func (p *Pool) Own() Value {
	return Value{Node: p.Values, Path: p.Path, pool: p, origin: p.Locations.Pool, line: p.Locations.Pool.Line}
}

func (v Value) descend(start, node *manifest.Node, path *field.Path) Value {
	v.Node, v.Path = node, path
	if start != nil && v.text != nil {
		v.line = v.text.LineWithin(start.Line())
	} else if start != nil {
		v.line = start.Line()
	}
	return v
}

// Get follows field names down through maps.
func (v Value) Get(names ...string) Value {
	for _, name := range names {
		var key, value *manifest.Node
		for k, candidate := range v.Node.Entries() {
			if k.Value() == name {
				key, value = k, candidate
				break
			}
		}
		v = v.descend(key, value, v.Path.Child(name))
	}
	return v
}

// Key is Get for one key of a map whose keys the user chooses.
func (v Value) Key(name string) Value {
	value := v.Get(name)
	value.Path = v.Path.Key(name)
	return value
}

// Embedded returns a document that was parsed from this value's text.
func (v Value) Embedded(document *manifest.Document) Value {
	v.text, v.Node = v.Node, document.Root
	return v
}

// Location returns where the value stands.
func (v Value) Location() report.Location {
	at := v.origin
	at.Line = v.line
	if v.Path != nil {
		at.Field = v.Path.String()
	}
	if v.generated != nil {
		return v.generated.Location(at.Field)
	}
	return at
}

// Absent reports whether the value is missing or null.
func (v Value) Absent() bool { return v.Node.Type() == manifest.Null }

// Fail reports an error at the value.
func (v Value) Fail(rule, message, fix string) { v.Report(report.Error, rule, message, fix) }

// Report reports a finding at the value.
func (v Value) Report(severity report.Severity, rule, message, fix string) {
	v.pool.Report(severity, rule, v.Location(), message, fix)
}

// Is reports whether the value has a type, and fails it if it has another.
func (v Value) Is(want manifest.Type, example string) bool {
	if !v.Absent() && v.Node.Type() != want {
		v.Fail(rules.WrongType, fmt.Sprintf("this is %s, not %s", v.Node.Type(), want), "write it as "+example)
	}
	return v.Node.Type() == want
}

// Items returns the items of a list.
func (v Value) Items(example string) []Value {
	if !v.Is(manifest.List, example) {
		return nil
	}
	items := make([]Value, v.Node.Len())
	for i, item := range v.Node.Items() {
		items[i] = v.descend(item, item, v.Path.Index(i))
	}
	return items
}

// Entry is a key of a map with its value. Both have the entry's path.
type Entry struct{ Key, Value Value }

// Entries returns the entries of a map whose keys the user chooses.
func (v Value) Entries(example string) []Entry { return v.entries(example, v.Path.Key) }

// Fields returns the entries of a map whose keys are field names.
func (v Value) Fields(example string) []Entry {
	return v.entries(example, func(name string) *field.Path { return v.Path.Child(name) })
}

func (v Value) entries(example string, path func(string) *field.Path) []Entry {
	if !v.Is(manifest.Map, example) {
		return nil
	}
	entries := make([]Entry, 0, v.Node.Len())
	for key, value := range v.Node.Entries() {
		at := path(key.Text())
		entries = append(entries, Entry{v.descend(key, key, at), v.descend(key, value, at)})
	}
	return entries
}

// Scalar returns a value that may be a string or a number, as Helm would print it.
func (v Value) Scalar() string {
	if !v.Absent() && !v.Node.IsScalar() {
		v.Fail(rules.WrongType, fmt.Sprintf("this is %s, not a single value", v.Node.Type()), "write one string or number")
		return v.Node.JSON()
	}
	return v.Node.Value()
}

// Text returns a string that must reach a Node as it was typed. It fails any other
// type, null included, and then returns what Helm would make of it.
func (v Value) Text() string {
	switch node := v.Node; {
	case node == nil, node.Type() == manifest.String:
	case node.Type() == manifest.Null:
		v.Fail(rules.NotAString, "YAML reads this as null, which Helm and kubectl drop", "quote it: "+strconv.Quote(node.Text()))
	case !node.IsScalar():
		return v.Scalar()
	default:
		message := fmt.Sprintf("YAML reads the unquoted %.80s as %s", node.Text(), node.Type())
		if node.Value() != node.Text() {
			message += ", and Helm and kubectl turn it into " + node.Value()
		}
		v.Fail(rules.NotAString, message, "quote it: "+rules.Quote(node.Text()))
	}
	return v.Node.Value()
}

// Int returns a whole number from least to 2^31-1, or fallback.
func (v Value) Int(least, fallback int) int {
	if v.Absent() {
		return fallback
	}
	if !v.Is(manifest.Number, "digits, without quotes") {
		return fallback
	}
	n, err := strconv.ParseInt(v.Node.Value(), 10, 32)
	if err != nil || int(n) < least {
		v.Fail(rules.InvalidValue, fmt.Sprintf("%.80s is not a whole number from %d to 2147483647", v.Node.Text(), least), "write a number in that range")
		return fallback
	}
	return int(n)
}

// Quantity returns a quantity that is present, valid and not negative.
func (v Value) Quantity() (quantity resource.Quantity, ok bool) {
	text := v.Scalar()
	if text == "" || !v.Node.IsScalar() {
		return quantity, false
	}
	quantity, err := manifest.ParseQuantity(text)
	switch {
	case err != nil:
		v.Fail(rules.InvalidValue, err.Error(), "write a Kubernetes quantity")
	case quantity.Sign() < 0 || quantity.CmpInt64(1<<52) > 0:
		v.Fail(rules.InvalidValue, text+" is not between 0 and 4Pi", "write a quantity in that range")
	default:
		return quantity, true
	}
	return resource.Quantity{}, false
}

// Misspelt fails a field whose name is near a known one, and reports whether it did.
func (e Entry) Misspelt(known []string) bool {
	meant, near := rules.Nearest(e.Key.Node.Text(), known)
	if near {
		e.Key.Fail(rules.MisspeltField, fmt.Sprintf("there is no field %q, so it would be ignored", e.Key.Node.Text()), "write "+meant)
	}
	return near
}

// Name returns the entry's key.
func (e Entry) Name() string { return e.Key.Node.Value() }

// Labels returns a map of labels.
func (v Value) Labels() map[string]string {
	entries := v.Entries("a map, one label a line: team: ml")
	labels := make(map[string]string, len(entries))
	for _, entry := range entries {
		labels[entry.Key.Text()] = entry.Value.Text()
	}
	return labels
}

const taintExample = "{key: dedicated, value: ml, effect: NoSchedule}"

// Taints returns the items of a list of taints.
func (v Value) Taints() []Value { return v.Items("a list: [" + taintExample + "]") }

// Taint returns one taint, which may have further fields by these names.
func (v Value) Taint(further ...string) corev1.Taint {
	if v.Node.Type() != manifest.Map {
		example := taintExample
		if meant, err := taints.Parse(v.Node.Value()); err == nil {
			example = fmt.Sprintf("{key: %q, value: %q, effect: %s}", meant.Key, meant.Value, meant.Effect)
		}
		v.Fail(rules.WrongType, fmt.Sprintf("a taint is a map, and this is %s", v.Node.Type()), "write it as "+example)
		return corev1.Taint{Key: v.Node.Value()}
	}
	known := append([]string{"key", "value", "effect"}, further...)
	for _, entry := range v.Fields(taintExample) {
		if !slices.Contains(known, entry.Name()) && !entry.Misspelt(known) {
			entry.Key.Fail(rules.UnknownField, fmt.Sprintf("a taint has no field %.80q", entry.Name()), "keep only "+strings.Join(known, ", "))
		}
	}
	return corev1.Taint{Key: v.Get("key").Text(), Value: v.Get("value").Text(), Effect: corev1.TaintEffect(v.Get("effect").Scalar())}
}
