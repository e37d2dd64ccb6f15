package manifest

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nodekit/nodekit/internal/report"
)

// Document is one object in a file.
type Document struct {
	// File is the path as the user would type it, or Stdin.
	File string
	// InFolder is set when the user named a folder above the file, not the file.
	InFolder bool
	// Root is a map.
	Root *Node

	APIVersion, Kind, Namespace, Name string
	// Origin is set for an object that was generated. It says where in the input a field comes from.
	Origin func(path string) report.Location

	faults map[*Node]*Error
	// For an object of a kustomization, source is what it was built from, and patches are all those of the build.
	source  *Node
	patches []patch
}

// Group returns the API group, which is empty for the core group.
func (d *Document) Group() string {
	if group, _, grouped := strings.Cut(d.APIVersion, "/"); grouped {
		return group
	}
	return ""
}

// Object returns Kind/namespace/name, as findings name an object.
func (d *Document) Object() string { return d.Kind + "/" + d.Namespace + "/" + d.Name }

// Parse returns the documents in text that did not come from a file of its own,
// such as a config embedded in an object. The error is an *Error.
func Parse(name string, data []byte) ([]*Document, error) {
	documents, fault := parse(name, data, false, &budget{})
	if fault != nil {
		return nil, fault
	}
	return documents, nil
}

// parse reads a text whole.
func parse(name string, data []byte, inFolder bool, budget *budget) ([]*Document, *Error) {
	b := newBuilder(budget)
	data, fault := toUTF8(data)
	if fault != nil {
		return nil, fault.in(name)
	}
	roots, fault := b.parse(name, data)
	if fault != nil {
		return nil, fault.in(name)
	}
	return b.documents(name, inFolder, roots)
}

func (b *builder) documents(name string, inFolder bool, roots []*Node) (documents []*Document, fault *Error) {
	for _, root := range roots {
		documents, fault = b.collect(documents, Document{File: name, InFolder: inFolder, Root: root, faults: b.faults})
		if fault != nil {
			return nil, fault.in(name)
		}
	}
	return documents, nil
}

// parse returns the root of each document in UTF-8 text.
func (b *builder) parse(name string, data []byte) ([]*Node, *Error) {
	data, fault := normalizeUTF8(data)
	if fault != nil {
		fault.Line = b.origin.line(fault.Line)
		return nil, fault
	}
	if !looksLikeJSON(data) {
		return b.parseYAML(data)
	}
	roots, jsonFault := b.parseJSON(data)
	if jsonFault == nil || jsonFault.pastLimit() {
		return roots, jsonFault
	}
	// YAML's flow style starts like JSON.
	roots, fault = b.parseYAML(data)
	if fault != nil && strings.HasPrefix(fault.Message, "not valid") && (jsonFault.Line > fault.Line || strings.EqualFold(filepath.Ext(name), ".json")) {
		return nil, jsonFault
	}
	return roots, fault
}

// collect adds the objects in d. Its APIVersion and Kind are the enclosing list's,
// for items that, as in an API server's reply, do not have their own.
func (b *builder) collect(documents []*Document, d Document) ([]*Document, *Error) {
	items := d.Root
	switch d.Root.kind {
	case Null:
		return documents, nil
	case Map:
		if fault := d.identify(); fault != nil {
			return nil, fault
		}
		if items = d.Root.Get("items"); !strings.HasSuffix(d.Kind, "List") || items.Type() != List {
			if b.budget.documents++; b.budget.documents > maxDocuments {
				return nil, tooManyDocuments()
			}
			return append(documents, &d), nil
		}
		if d.Kind = strings.TrimSuffix(d.Kind, "List"); d.Kind == "" {
			d.APIVersion = ""
		}
	case List:
		if slices.ContainsFunc(items.nodes(), func(item *Node) bool { return item.Get("kind") != nil }) {
			break
		}
		if d.InFolder || items.Len() == 0 { // such as a JSON patch for Kustomize
			return documents, nil
		}
		fallthrough
	default:
		if strings.Contains(d.Root.Text(), "{{") {
			return nil, unrenderedTemplate(d.Root.Line())
		}
		return nil, &Error{Line: d.Root.Line(), Message: "this document is " + d.Root.kind.String() + ", not an object", Fix: `write each field as "name: value"`}
	}
	for _, d.Root = range items.nodes() {
		var fault *Error
		if documents, fault = b.collect(documents, d); fault != nil {
			return nil, fault
		}
	}
	return documents, nil
}

// identify reads what decides whether a command uses the document. A fault here
// cannot wait for Check, or the document would be skipped silently.
func (d *Document) identify() *Error {
	if fault := d.faults[d.Root]; fault != nil && d.Root.Get("kind") != nil {
		if strings.Contains(fault.Message, "repeated") {
			fault.Fix += `, or put "---" between two objects`
		}
		return fault
	}
	for key, value := range d.Root.Entries() {
		identifies := key.value == "apiVersion" || key.value == "kind"
		switch {
		case key.hasCurlyQuote(), identifies && value.hasCurlyQuote():
			return curlyQuotes(key.Line())
		case key.plain && strings.ContainsFunc(key.text, isOddSpace), identifies && strings.ContainsFunc(value.Text(), isOddSpace):
			return oddSpace(key.Line())
		case identifies && holdsHelmAction(value):
			return unrenderedTemplate(key.Line())
		case identifies && value.kind != String && value.kind != Null && d.Root.Get("metadata") != nil:
			return &Error{Line: key.Line(), Field: key.value, Message: "this is " + value.kind.String() + ", not a string"}
		case key.value == "apiVersion":
			d.APIVersion = value.value
		case key.value == "kind":
			d.Kind = value.value
		}
	}
	d.Namespace, d.Name = d.Root.Get("metadata", "namespace").Value(), d.Root.Get("metadata", "name").Value()
	return nil
}

// Check returns an *Error if the document would be misread: a repeated key, a
// merge that parsers disagree on, curly quotes, or a template that is valid YAML.
// A command calls it, or Decode, on each document that it uses.
func (d *Document) Check() error { return d.Root.withTree(d.checkRoot) }

func (d *Document) checkRoot(root *Node) error {
	fault := d.check(root, true)
	if fault == nil && d.mayBeTemplate() {
		fault = findHelmAction(root, false)
	}
	if fault != nil {
		located := *fault
		located.File = d.File
		return &located
	}
	return nil
}

// mayBeTemplate is false for an object that was generated, or read from a server. Template syntax in
// its fields is then plain text.
func (d *Document) mayBeTemplate() bool {
	return d.Origin == nil && !d.IsStored()
}

// IsStored reports whether the object was read from an API server.
func (d *Document) IsStored() bool { return d.Root.Get("metadata", "uid") != nil }

func (d *Document) check(n *Node, structural bool) *Error {
	if fault := d.faults[n]; fault != nil {
		return fault
	}
	if structural && n.hasCurlyQuote() {
		return curlyQuotes(n.Line())
	}
	children := n.nodes()
	for i, child := range children {
		if n.kind == Map && i%2 == 0 && structural && child.plain && strings.ContainsFunc(child.text, isOddSpace) {
			return oddSpace(child.Line())
		}
		freeText := n.kind == Map && i%2 == 1 && isFreeText(children[i-1].value)
		if fault := d.check(child, structural && !freeText); fault != nil {
			return fault
		}
	}
	return nil
}

// isFreeText reports whether a field may hold text that really starts with a curly quote.
func isFreeText(field string) bool {
	switch field {
	case "annotations", "args", "command", "data", "description", "env", "message", "status", "stringData":
		return true
	}
	return false
}

func (n *Node) hasCurlyQuote() bool { return n.plain && startsCurly(n.text) }

func startsCurly(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return first >= utf8.RuneSelf && strings.ContainsRune("“”‘’„", first)
}

// isOddSpace finds what a web page or word processor leaves in pasted text.
func isOddSpace(r rune) bool { return r == '\u00A0' || r == '\u200B' || r == '\uFEFF' }

func oddSpace(line int) *Error {
	return &Error{Line: line, Message: "this line has a no-break or zero-width space, which YAML takes for part of a name", Fix: "type it again with plain spaces"}
}
