// Package baseconfig is what the OS backends share: it edits a user's YAML or JSON
// config without changing how any other value reads, and knows which of the
// kubelet's settings would keep a pool's labels and taints from the Node.
//
// A base holds secrets, so no error here quotes a value from it. Every error is a
// *manifest.Error whose File is "base", until AsMergeError makes it public.
package baseconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodekit/nodekit/internal/manifest"
)

// The limits on a base, beside those of package manifest. docs/inputs.md states them.
const (
	// maxBytes is what the Secret that carries a bootstrap config can hold.
	maxBytes = 1 << 20
	// maxValues and maxExpandedBytes apply after aliases are expanded.
	maxValues        = 50_000
	maxExpandedBytes = 4 * maxBytes
	// maxEntries bounds one map, which YAML decoders check in quadratic time.
	maxEntries = 2_000
)

// File is a parsed base, with every alias and merge key replaced by a copy of what
// it stands for, so that an edit reaches one place only.
type File struct {
	// Documents are the maps at the top, less the empty documents.
	Documents []Value

	isJSON bool
}

// Parse reads a base.
func Parse(data []byte) (*File, error) {
	if len(data) > maxBytes {
		return nil, Place{}.Errorf("", "it is larger than the limit of %d MiB", maxBytes>>20)
	}
	// Package manifest explains the usual mistakes, and refuses cycles and deep nesting.
	documents, err := manifest.Parse(fileName, data)
	if err != nil {
		return nil, WithoutSecrets(err)
	}
	text, isJSON := toYAML(data)
	file := &File{isJSON: isJSON}
	copier := copier{loneTags: loneTags(text)}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, Place{Line: lineOf(err)}.Errorf("", "this is not YAML that the node could read")
		}
		root, err := copier.copy(document.Content[0], true)
		if err != nil {
			return nil, err
		}
		value := Value{Node: root, Place: Place{Line: root.Line}}
		if value.IsNull() {
			continue
		}
		if root.Kind != yaml.MappingNode {
			return nil, value.Errorf(`write each field as "name: value"`, "this document is not a map")
		}
		value.document = &yaml.Node{Kind: yaml.DocumentNode, HeadComment: document.HeadComment, FootComment: document.FootComment}
		file.Documents = append(file.Documents, value)
	}
	for _, document := range documents {
		if err := document.Check(); err != nil {
			return nil, WithoutSecrets(err)
		}
	}
	return file, nil
}

// ParseEmbedded reads the YAML in a string. Places in it are those of the outer file.
func ParseEmbedded(v Value) (*File, error) {
	text, err := v.Text(YAML12)
	if err != nil {
		return nil, err
	}
	// A literal block keeps its lines, so padding gives every message the outer numbers.
	outerLine := func(int) int { return v.Line }
	if v.Node != nil && v.Node.Style&yaml.LiteralStyle != 0 {
		text, outerLine = strings.Repeat("\n", v.Node.Line)+text, func(line int) int { return line }
	}
	file, err := Parse([]byte(text))
	if err != nil {
		for _, fault := range manifest.Errors(err) {
			fault.Line, fault.Field = outerLine(fault.Line), v.Field
		}
		return nil, err
	}
	for i, document := range file.Documents {
		walk(document.Node, func(n *yaml.Node) { n.Line = outerLine(n.Line) })
		file.Documents[i].Place = Place{Line: document.Node.Line, Field: v.Field}
	}
	return file, nil
}

// Only returns the file's one document, which it adds to an empty file.
func (f *File) Only() (Value, error) {
	if len(f.Documents) == 0 {
		f.Documents = []Value{{Node: Map(), document: &yaml.Node{Kind: yaml.DocumentNode}}}
	}
	if len(f.Documents) > 1 {
		return Value{}, f.Documents[1].Errorf("keep one", "a second document starts here, and only the first is read")
	}
	return f.Documents[0], nil
}

// copier copies a tree without its aliases and merge keys, within the limits.
type copier struct {
	values, bytes int
	loneTags      map[position]bool
}

func (c *copier) copy(source *yaml.Node, keepComments bool) (*yaml.Node, error) {
	if source.Kind == yaml.AliasNode {
		node, err := c.copy(source.Alias, false)
		if err == nil {
			node.Line = source.Line
		}
		return node, err
	}
	if source.Kind == yaml.ScalarNode && c.loneTags[position{source.Line, source.Column}] {
		return nil, Place{Line: source.Line}.Errorf("remove it, and quote the value if it is text",
			"YAML parsers disagree on a value with a lone ! before it")
	}
	c.values++
	c.bytes += len(source.Value) + len(source.Tag)
	if c.values > maxValues || c.bytes > maxExpandedBytes {
		return nil, Place{Line: source.Line}.Errorf("",
			"with its aliases expanded, the config is past the limit of %d values or %d MiB", maxValues, maxExpandedBytes>>20)
	}
	node := &yaml.Node{Kind: source.Kind, Style: source.Style, Tag: source.Tag, Value: source.Value, Line: source.Line, Column: source.Column}
	if keepComments {
		node.HeadComment, node.LineComment, node.FootComment = source.HeadComment, source.LineComment, source.FootComment
	}
	for _, child := range source.Content {
		copied, err := c.copy(child, keepComments)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, copied)
	}
	if node.Kind == yaml.MappingNode {
		return node, expandMergeKeys(node)
	}
	return node, nil
}

// expandMergeKeys checks a map's keys, and replaces "<<" with the entries that it brings.
func expandMergeKeys(node *yaml.Node) error {
	lines := make(map[string]int, len(node.Content)/2)
	for key := range entries(node) {
		if key.Kind != yaml.ScalarNode || key.Style&yaml.TaggedStyle != 0 && key.Tag != "!!str" {
			return Place{Line: key.Line}.Errorf("use a string", "this key is not plain text")
		}
		if first, repeated := lines[key.Value]; repeated {
			return Place{Line: key.Line}.Errorf("keep one of the two", "%s is repeated; it is also on line %d", Name(key.Value), first)
		}
		lines[key.Value] = key.Line
	}
	var content []*yaml.Node
	for key, value := range entries(node) {
		if key.Tag != "!!merge" {
			content = append(content, key, value)
			continue
		}
		sources := []*yaml.Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range sources {
			for key, value := range entries(source) {
				if _, set := lines[key.Value]; !set {
					content, lines[key.Value] = append(content, key, value), key.Line
				}
			}
		}
	}
	node.Content = content
	if len(content)/2 > maxEntries {
		return Place{Line: node.Line}.Errorf("", "this map has more than the limit of %d entries", maxEntries)
	}
	return nil
}

func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		walk(child, visit)
	}
}

var errorLine = regexp.MustCompile(`^yaml: line (\d+):`)

func lineOf(err error) (line int) {
	if match := errorLine.FindStringSubmatch(err.Error()); match != nil {
		_, _ = fmt.Sscan(match[1], &line) // 0 stands for an unknown line
	}
	return line
}
