package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
)

// jsonParser reads JSON values in a row. The YAML parser will not do: it refuses
// a second value, surrogate pairs and "\/".
type jsonParser struct {
	*builder
	data    []byte
	decoder *json.Decoder
	// line is that of the byte at offset.
	offset, line int
}

func looksLikeJSON(data []byte) bool {
	data = bytes.TrimLeft(data, " \t\n")
	return len(data) > 0 && (data[0] == '{' || data[0] == '[')
}

func (b *builder) parseJSON(data []byte) ([]*Node, *Error) {
	p := &jsonParser{builder: b, data: data, decoder: json.NewDecoder(bytes.NewReader(data)), line: 1}
	p.decoder.UseNumber()
	var roots []*Node
	for len(bytes.TrimLeft(data[p.decoder.InputOffset():], " \t\n")) > 0 {
		root, fault := p.value(0)
		if fault != nil {
			fault.Line = b.origin.line(fault.Line)
			return nil, fault
		}
		if roots = append(roots, root); len(roots) > maxDocuments {
			return nil, tooManyDocuments()
		}
	}
	return roots, nil
}

func (p *jsonParser) token() (json.Token, *Error) {
	token, err := p.decoder.Token()
	end := int(p.decoder.InputOffset())
	p.line += bytes.Count(p.data[p.offset:end], []byte("\n"))
	p.offset = end
	switch rest := p.data[end:]; {
	case err == nil:
		return token, nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, &Error{Line: p.line, Message: "not valid JSON: the file ends in the middle of a value"}
	default:
		rest = bytes.TrimLeft(rest, " \t\n")
		line := p.line + bytes.Count(p.data[end:len(p.data)-len(rest)], []byte("\n"))
		if startsCurly(string(rest[:min(len(rest), 4)])) {
			return nil, curlyQuotes(line)
		}
		return nil, &Error{Line: line, Message: "not valid JSON: " + err.Error()}
	}
}

func (p *jsonParser) value(depth int) (*Node, *Error) {
	token, fault := p.token()
	if fault != nil {
		return nil, fault
	}
	if depth > maxDepth {
		return nil, tooDeep(p.line)
	}
	node := &Node{line: int32(p.origin.line(p.line))}
	switch token := token.(type) {
	case nil:
		node.text = "null"
	case string:
		node.kind, node.text, node.value = String, token, token
	case bool:
		node.kind, node.text, node.value = Bool, strconv.FormatBool(token), strconv.FormatBool(token)
	case json.Number:
		node.kind, node.text, node.value = Number, token.String(), jsonNumber(token.String())
	case json.Delim:
		for p.decoder.More() {
			child, fault := p.value(depth + 1)
			if fault != nil {
				return nil, fault
			}
			node.children = append(node.children, child)
		}
		if _, fault := p.token(); fault != nil {
			return nil, fault
		}
		if node.kind = List; token == '{' {
			node.kind = Map
			p.noteRepeatedKey(node)
		}
	}
	return node, nil
}

// jsonNumber spells a number as kubectl would send it.
func jsonNumber(text string) string {
	if !strings.ContainsAny(text, ".eE") {
		return text
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return formatFloat(f)
	}
	return text
}

// JSON returns the node as compact JSON, with the values that kubectl would send.
func (n *Node) JSON() string { return string(n.appendJSON(nil)) }

// Canonical returns a text that is equal for equal values, whatever the order of
// their keys: a string itself, and anything else as JSON.
func (n *Node) Canonical() string {
	if n.Type() == String {
		return n.value
	}
	return n.sorted().JSON()
}

func (n *Node) sorted() *Node {
	if n.Len() == 0 {
		return n
	}
	sorted := &Node{kind: n.kind}
	for _, item := range n.Items() {
		sorted.children = append(sorted.children, item.sorted())
	}
	var entries [][2]*Node
	for key, value := range n.Entries() {
		entries = append(entries, [2]*Node{key, value.sorted()})
	}
	slices.SortFunc(entries, func(a, b [2]*Node) int { return strings.Compare(a[0].value, b[0].value) })
	for _, entry := range entries {
		sorted.children = append(sorted.children, entry[:]...)
	}
	return sorted
}

func (n *Node) appendJSON(out []byte) []byte {
	switch n.Type() {
	case Null:
		return append(out, "null"...)
	case Map:
		out = append(out, '{')
		for key, value := range n.Entries() {
			out = append(value.appendJSON(append(appendJSONString(out, key.value), ':')), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case List:
		out = append(out, '[')
		for _, item := range n.nodes() {
			out = append(item.appendJSON(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case Bool:
		return append(out, n.value...)
	case Number:
		if !strings.ContainsAny(n.value, "nN") { // JSON has no .inf or .nan
			return append(out, n.value...)
		}
	}
	return appendJSONString(out, n.value)
}

func appendJSONString(out []byte, text string) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, c := range []byte(text) {
		switch {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xF])
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}
