package manifest

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// builder makes the Nodes of one file.
type builder struct {
	budget *budget
	origin origin
	// faults holds what is wrong with a map. It matters only if a command uses the
	// map's document, since rendered charts often repeat a key in some other kind.
	faults  map[*Node]*Error
	anchors map[*yaml.Node]*anchor
	// size is that of everything built so far, with aliases expanded.
	size int
	// deepest is the greatest depth reached since the enclosing anchor began.
	deepest int
}

func newBuilder(budget *budget) *builder {
	return &builder{budget: budget, origin: wholeFile, faults: map[*Node]*Error{}, anchors: map[*yaml.Node]*anchor{}}
}

// anchor is a finished anchored node, which its aliases share.
type anchor struct {
	node         *Node
	size, height int
}

// nodeBytes is what a value counts for against maxAliasBytes, beside its text.
const nodeBytes = 8

func (b *builder) parseYAML(data []byte) ([]*Node, *Error) {
	var roots []*Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for from := 1; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			fault := explainYAML(data, from, err)
			fault.Line = b.origin.line(fault.Line)
			return nil, fault
		}
		from = lastLine(&document)
		root, fault := b.build(document.Content[0], 0)
		if fault != nil {
			return nil, fault
		}
		roots = append(roots, root)
	}
}

func lastLine(n *yaml.Node) int {
	for len(n.Content) > 0 {
		n = n.Content[len(n.Content)-1]
	}
	return n.Line
}

func (b *builder) build(source *yaml.Node, depth int) (*Node, *Error) {
	source.Line = b.origin.line(source.Line)
	if source.Kind == yaml.AliasNode {
		return b.alias(source, depth)
	}
	if source.Anchor == "" {
		return b.value(source, depth)
	}
	size, deepest := b.size, b.deepest
	b.deepest = depth
	node, fault := b.value(source, depth)
	b.anchors[source] = &anchor{node: node, size: b.size - size, height: b.deepest - depth}
	b.deepest = max(b.deepest, deepest)
	return node, fault
}

func (b *builder) alias(source *yaml.Node, depth int) (*Node, *Error) {
	target, finished := b.anchors[source.Alias]
	if !finished {
		return nil, &Error{Line: source.Line, Message: "this alias is inside the value that it stands for"}
	}
	if b.deepest = max(b.deepest, depth+target.height); b.deepest > maxDepth {
		return nil, tooDeep(source.Line)
	}
	b.size += target.size
	if b.budget.aliasBytes += target.size; b.budget.aliasBytes > maxAliasBytes {
		return nil, &Error{Line: source.Line, Message: fmt.Sprintf("aliases expand to more than the limit of %d MiB", maxAliasBytes>>20)}
	}
	return target.node, nil
}

func (b *builder) value(source *yaml.Node, depth int) (*Node, *Error) {
	if b.deepest = max(b.deepest, depth); depth > maxDepth {
		return nil, tooDeep(source.Line)
	}
	b.size += nodeBytes + len(source.Value)
	if source.Kind == yaml.ScalarNode {
		return scalar(source)
	}
	node := &Node{kind: List, line: int32(source.Line), children: make([]*Node, len(source.Content))}
	for i, child := range source.Content {
		var fault *Error
		if node.children[i], fault = b.build(child, depth+1); fault != nil {
			return nil, fault
		}
		source.Content[i] = nil // so that a long list is not held twice
	}
	if source.Kind == yaml.MappingNode {
		node.kind = Map
		return node, b.finishMap(node, source)
	}
	return node, nil
}

func (b *builder) finishMap(node *Node, source *yaml.Node) *Error {
	merges := false
	for key := range node.Entries() {
		switch {
		case key.kind == Map && source.Style&yaml.FlowStyle != 0: // {{ .Values.x }} is valid YAML
			return unrenderedTemplate(key.Line())
		case key.kind == Map || key.kind == List:
			if key.kind == Map && key.Len() == 1 && key.children[1].kind == Null {
				return unrenderedTemplate(key.Line())
			}
			return &Error{Line: key.Line(), Message: "a map's key is " + key.kind.String(), Fix: "use a string"}
		}
		merges = merges || isMergeKey(key)
	}
	b.noteRepeatedKey(node)
	if merges {
		return b.merge(node)
	}
	return nil
}

func isMergeKey(key *Node) bool { return key.plain && key.text == "<<" }

func (b *builder) noteRepeatedKey(node *Node) {
	var seen map[string]*Node
	if node.Len() > 16 {
		seen = make(map[string]*Node, node.Len())
	}
	for i := 0; i < len(node.children); i += 2 {
		key := node.children[i]
		first := seen[key.value]
		if seen != nil {
			seen[key.value] = key
		}
		for j := 0; seen == nil && first == nil && j < i; j += 2 {
			if node.children[j].value == key.value {
				first = node.children[j]
			}
		}
		if first == nil {
			continue
		}
		fault := &Error{Line: key.Line(), Message: fmt.Sprintf("the key %.80q is repeated; it is also on line %d", key.text, first.line), Fix: "keep one of the two"}
		if first.text != key.text {
			fault.Message = fmt.Sprintf("the key %.80q is repeated; YAML reads it and %.80q on line %d both as %s", key.text, first.text, first.line, key.value)
			fault.Fix = "quote them"
		}
		b.faults[node] = fault
		return
	}
}

// merge replaces "<<" with the entries that the map does not have itself.
func (b *builder) merge(node *Node) *Error {
	var entries, sources []*Node
	have := map[string]bool{}
	// written holds the entries that stand before "<<".
	written := map[string]*Node{}
	for key, value := range node.Entries() {
		switch {
		case !isMergeKey(key):
			entries, have[key.value] = append(entries, key, value), true
			if sources == nil {
				written[key.value] = value
			}
		case value.kind == List:
			sources = append(sources, value.children...)
		default:
			sources = append(sources, value)
		}
	}
	for _, source := range sources {
		if source.kind != Map {
			return &Error{Line: node.Line(), Message: "<< can merge only maps, and is given " + source.kind.String()}
		}
		if fault := b.faults[source]; fault != nil {
			b.faults[node] = fault
		}
		for key, value := range source.Entries() {
			if own := written[key.value]; own != nil && own.JSON() != value.JSON() {
				b.faults[node] = &Error{
					Line:    own.Line(),
					Message: fmt.Sprintf("%.80q stands before a << that also sets it: YAML keeps this value, but Helm and kubectl take the merged one", key.text),
					Fix:     "move the << line to the top of the map",
				}
			}
			delete(written, key.value)
			if !have[key.value] {
				entries, have[key.value] = append(entries, key, value), true
			}
		}
	}
	node.children = entries
	return nil
}

func scalar(source *yaml.Node) (*Node, *Error) {
	node := &Node{
		kind: String, plain: source.Style == 0, literal: source.Style&yaml.LiteralStyle != 0,
		line: int32(source.Line), text: source.Value, value: source.Value,
	}
	var err error
	switch tag := source.ShortTag(); {
	case tag == "!!null":
		node.kind, node.value = Null, ""
	case tag == "!!bool", tag == "!!str" && node.plain:
		switch source.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
			node.kind, node.value = Bool, "true"
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
			node.kind, node.value = Bool, "false"
		}
	case tag == "!!int", tag == "!!float":
		node.kind = Number
		node.value, err = number(source)
	case tag == "!!timestamp":
		node.kind = Timestamp
	case tag == "!!binary":
		var decoded []byte
		decoded, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(source.Value), ""))
		node.value = string(decoded)
	}
	if err != nil {
		return nil, &Error{Line: source.Line, Message: "this value is not of the type that its tag names"}
	}
	return node, nil
}

// number spells a number as JSON does. Infinities and NaN keep their YAML spelling.
func number(source *yaml.Node) (string, error) {
	if whole, err := strconv.ParseInt(strings.ReplaceAll(source.Value, "_", ""), 0, 64); err == nil {
		return strconv.FormatInt(whole, 10), nil
	}
	if large, err := strconv.ParseUint(source.Value, 10, 64); err == nil {
		return strconv.FormatUint(large, 10), nil
	}
	var fraction float64
	if err := source.Decode(&fraction); err != nil {
		return "", err
	}
	if math.IsInf(fraction, 0) || math.IsNaN(fraction) {
		return source.Value, nil
	}
	return formatFloat(fraction), nil
}

func formatFloat(f float64) string {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
