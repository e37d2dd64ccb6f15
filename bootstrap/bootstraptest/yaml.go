package bootstraptest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// tree is a YAML or JSON config, with its aliases and merge keys expanded.
type tree struct {
	documents []*yaml.Node
	isJSON    bool
}

// parseTree returns false for a config of another format.
func parseTree(config []byte) (tree, bool) {
	t := tree{isJSON: json.Valid(config)}
	decoder := yaml.NewDecoder(bytes.NewReader(config))
	for {
		var document map[string]any
		if err := decoder.Decode(&document); err != nil {
			return t, errors.Is(err, io.EOF)
		}
		if document == nil {
			continue
		}
		node := &yaml.Node{}
		if err := node.Encode(document); err != nil {
			return tree{}, false
		}
		t.documents = append(t.documents, node)
	}
}

// entry is one entry of a map, or one item of a list.
type entry struct {
	// path is the keys that lead to the value. Documents and list indexes are left
	// out, since a backend may add items and reorder them.
	path   string
	value  *yaml.Node
	parent *yaml.Node
	// start and end bound the entry in the parent's content.
	start, end int
}

func (t tree) entries() []entry {
	var all []entry
	var visit func(path string, parent *yaml.Node)
	visit = func(path string, parent *yaml.Node) {
		for i, node := range parent.Content {
			e := entry{path: path, value: node, parent: parent, start: i, end: i + 1}
			if parent.Kind == yaml.MappingNode {
				if i%2 == 0 {
					continue
				}
				e.path, e.start = path+"."+parent.Content[i-1].Value, i-1
			}
			all = append(all, e)
			visit(e.path, node)
		}
	}
	for _, document := range t.documents {
		visit("", document)
	}
	return all
}

// encodeWith encodes the tree with other nodes in an entry's place.
// It returns nil if they cannot be encoded.
func (t tree) encodeWith(e entry, nodes ...*yaml.Node) []byte {
	original := e.parent.Content
	defer func() { e.parent.Content = original }()
	e.parent.Content = slices.Concat(original[:e.start], nodes, original[e.end:])
	return t.encode()
}

func (t tree) encode() []byte {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, document := range t.documents {
		var value any
		if t.isJSON && document.Decode(&value) == nil {
			text, _ := json.Marshal(value) // nil after an error
			return text
		}
		if encoder.Encode(document) != nil {
			return nil
		}
	}
	if encoder.Close() != nil {
		return nil
	}
	return out.Bytes()
}
