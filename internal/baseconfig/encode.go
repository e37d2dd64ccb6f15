package baseconfig

import (
	"bytes"
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Bytes returns the file as UTF-8: JSON if it was JSON, and else YAML with its
// comments and each scalar as written.
//
// The YAML encoder garbles some block scalars and some comments. So the text is
// read back, and written in a plainer style until it holds the same values.
func (f *File) Bytes() ([]byte, error) {
	if f.isJSON && len(f.Documents) == 1 {
		var out bytes.Buffer
		if err := json.Indent(&out, appendJSON(nil, f.Documents[0].Node), "", "  "); err != nil {
			return nil, Place{}.Errorf("", "the result cannot be written as JSON")
		}
		out.WriteByte('\n')
		_, err := Parse(out.Bytes())
		return out.Bytes(), unreadable(err)
	}
	var err error
	sameDocument := func(a, b Value) bool { return sameTree(a.Node, b.Node) }
	for _, restyle := range []func(*yaml.Node){writeNull, avoidFolding, dropComments, quoteBlocks} {
		for _, document := range f.Documents {
			walk(document.document, restyle)
			walk(document.Node, restyle)
		}
		text, ok := f.encode()
		if !ok {
			continue
		}
		var read *File
		read, err = Parse(text)
		if err == nil && slices.EqualFunc(f.Documents, read.Documents, sameDocument) {
			return text, nil
		}
	}
	if err == nil {
		return nil, Place{}.Errorf("remove its explicit tags and unusual characters", "it cannot be written back without changing a value")
	}
	return nil, unreadable(err)
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return Place{}.Errorf("", "the merged config could not be read again (%v)", err)
}

func (f *File) encode() (text []byte, ok bool) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(f.indent())
	for _, root := range f.Documents {
		document := *root.document
		document.Content = []*yaml.Node{root.Node}
		if encoder.Encode(&document) != nil {
			return nil, false
		}
	}
	ok = encoder.Close() == nil
	return out.Bytes(), ok
}

// indent returns 4 for a file that is indented so, as talosctl's are, and else 2.
func (f *File) indent() int {
	for _, document := range f.Documents {
		for key, value := range entries(document.Node) {
			if value.Kind == yaml.MappingNode && len(value.Content) > 0 && value.Content[0].Column == key.Column+4 {
				return 4
			}
		}
	}
	return 2
}

// writeNull writes "null" for an empty key, or an empty value in flow style. The encoder would turn it into "".
func writeNull(n *yaml.Node) {
	for i, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && i%2 == 0
		if child.Tag == "!!null" && child.Value == "" && (isKey || n.Style&yaml.FlowStyle != 0) {
			child.Value = "null"
		}
	}
}

func avoidFolding(n *yaml.Node) {
	n.Style &^= yaml.FlowStyle
	if n.Style&yaml.FoldedStyle != 0 {
		n.Style = n.Style&^yaml.FoldedStyle | yaml.LiteralStyle
	}
}

func dropComments(n *yaml.Node) { n.HeadComment, n.LineComment, n.FootComment = "", "", "" }

func quoteBlocks(n *yaml.Node) {
	if n.Kind == yaml.ScalarNode && (n.Style&^yaml.TaggedStyle != 0 || slices.Contains([]byte(n.Value), '\n')) {
		n.Style = n.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
	}
}

// sameTree reports whether two trees read alike under both YAML 1.1 and 1.2.
func sameTree(a, b *yaml.Node) bool {
	if (a.Style == 0) != (b.Style == 0) && stringOnlyIn12.MatchString(a.Value) {
		return false
	}
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameTree)
}

func appendJSON(out []byte, n *yaml.Node) []byte {
	if n.Kind == yaml.ScalarNode {
		if n.Tag != "!!str" {
			return append(out, n.Value...)
		}
		var quoted bytes.Buffer
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(n.Value) // a string always encodes
		return append(out, quoted.Bytes()...)
	}
	brackets, separators := "[]", ",,"
	if n.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	out = append(out, brackets[0])
	for i, child := range n.Content {
		if i > 0 {
			out = append(out, separators[i%2])
		}
		out = appendJSON(out, child)
	}
	return append(out, brackets[1])
}

// Canonical returns a tree as compact YAML with no block scalars, for a decoder to read.
func Canonical(n *yaml.Node) ([]byte, error) {
	plain, err := new(copier).copy(n, false)
	if err != nil {
		return nil, err
	}
	walk(plain, func(n *yaml.Node) {
		if n.Kind != yaml.ScalarNode {
			n.Style |= yaml.FlowStyle
		}
		writeNull(n)
		quoteBlocks(n)
	})
	return yaml.Marshal(plain)
}
