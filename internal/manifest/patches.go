package manifest

import (
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// patch is a strategic merge patch or a JSON patch, as Kustomize, Flux and Argo CD list them.
type patch struct {
	file string
	// kind and name are nil if the patch is for any.
	kind, name *regexp.Regexp
	operations []operation
	// inline is the string in file that holds the patch, or nil if the patch is the whole file.
	inline *Node
}

// operation sets the value at a JSON pointer. That of a strategic merge patch is the whole object.
type operation struct {
	pointer []string
	value   *Node
}

// parsePatches returns a patch for each document of a text. It passes over what is no patch.
func parsePatches(file string, text []byte, inline, target *Node) (patches []patch) {
	documents, _ := ParseRoots(file, text)
	for _, d := range documents {
		p := patch{file: file, inline: inline, kind: pattern(target.Get("kind")), name: pattern(target.Get("name"))}
		if d.Root.Type() == Map {
			p.operations = []operation{{value: d.Root}}
			if target == nil {
				p.kind, p.name = literal(d.Root.Get("kind")), literal(d.Root.Get("metadata", "name"))
			}
		}
		for _, item := range d.Root.Items() {
			if value := item.Get("value"); value != nil && item.Get("op").Value() != "test" {
				p.operations = append(p.operations, operation{splitPointer(item.Get("path").Value()), value})
			}
		}
		if d.Root.Len() > 0 {
			patches = append(patches, p)
		}
	}
	return patches
}

func pattern(n *Node) *regexp.Regexp {
	if n.Value() == "" {
		return nil
	}
	compiled, _ := regexp.Compile("^(?:" + n.Value() + ")$") // one that is malformed may be meant for any
	return compiled
}

func literal(n *Node) *regexp.Regexp { return pattern(&Node{value: regexp.QuoteMeta(n.Value())}) }

func splitPointer(pointer string) []string {
	parts := strings.Split(pointer, "/")[1:]
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(strings.ReplaceAll(part, "~1", "/"), "~0", "~")
	}
	return parts
}

// isFor goes by kind and name alone. An object may have had several names.
func (p *patch) isFor(kind string, names ...string) bool {
	return (p.kind == nil || p.kind.MatchString(kind)) && (p.name == nil || slices.ContainsFunc(names, p.name.MatchString))
}

// PatchedBy returns the first of some objects that an entry of a list of inline patches may be for, or nil.
func PatchedBy(entry *Node, objects []*Document) *Document {
	for _, p := range parsePatches("", []byte(entry.Get("patch").Value()), nil, entry.Get("target")) {
		if i := slices.IndexFunc(objects, func(d *Document) bool { return d.Kind != "" && p.isFor(d.Kind, d.Name) }); i >= 0 {
			return objects[i]
		}
	}
	return nil
}

// patchesIn returns the patches of a build's kustomizations, those that are applied last first.
func (w *walker) patchesIn(kustomizations []string) (all []patch) {
	for _, file := range kustomizations {
		documents, _ := ParseRoots(file, w.textOf(file))
		if len(documents) == 0 {
			continue
		}
		root := documents[0].Root
		var own []patch
		for _, entry := range slices.Concat(root.Get("patchesStrategicMerge").Items(), root.Get("patches").Items(), root.Get("patchesJson6902").Items()) {
			path, inline := entry.Get("path"), entry.Get("patch")
			if entry.IsScalar() && strings.ContainsAny(entry.Value(), "\n{") {
				inline = entry
			} else if entry.IsScalar() {
				path = entry
			}
			if path.Value() == "" {
				own = append(own, parsePatches(file, []byte(inline.Value()), inline, entry.Get("target"))...)
				continue
			}
			patchFile := filepath.Join(filepath.Dir(file), path.Value())
			own = append(own, parsePatches(patchFile, w.textOf(patchFile), nil, entry.Get("target"))...)
		}
		slices.Reverse(own)
		all = append(all, own...)
	}
	return all
}

// textOf reads again a file that a build has read. If that fails, findings point at the base.
func (w *walker) textOf(path string) []byte {
	file, err := w.Files.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close() //nolint:errcheck // only read
	text, _ := io.ReadAll(io.LimitReader(file, maxSmallFile))
	return text
}

// patchOf returns the file and line of the patch that sets the field at a path, or an empty file if none does.
// Kustomize does not record that, so this looks for a patch that has the field's final value.
func (d *Document) patchOf(path string) (file string, line int) {
	if len(d.patches) == 0 {
		return "", 0
	}
	steps := d.Root.steps(strings.TrimPrefix(path, d.Kind+".")) // a template's fields start with its kind
	if len(steps) < 2 {                                         // every patch has a part in metadata or spec
		return "", 0
	}
	built := steps[len(steps)-1].value
	if _, original := d.source.follow(steps); original.Type() == built.Type() && original.Canonical() == built.Canonical() {
		return "", 0
	}
	for _, p := range d.patches {
		if !p.isFor(d.Kind, d.Name, d.source.Get("metadata", "name").Value()) {
			continue
		}
		for _, op := range slices.Backward(p.operations) {
			if start := op.sets(steps); start != nil && p.inline != nil {
				return p.file, p.inline.LineWithin(start.Line())
			} else if start != nil {
				return p.file, start.Line()
			}
		}
	}
	return "", 0
}

// sets returns the node at which the operation sets the last step's value, or a part of it, or nil.
func (op operation) sets(steps []pathStep) *Node {
	for i, part := range op.pointer {
		switch {
		case i == len(steps):
			return op.value
		case steps[i].key != nil:
			if part != steps[i].key.value {
				return nil
			}
		case i == len(op.pointer)-1: // a later operation may have moved the item
			if sameItem(steps[i].value, 0, []*Node{op.value}) == nil {
				return nil
			}
		case part != strconv.Itoa(steps[i].index):
			return nil
		}
	}
	start, value := op.value.follow(steps[len(op.pointer):])
	if value == nil || value.Value() != steps[len(steps)-1].value.Value() {
		return nil
	}
	return start
}

// pathStep is the entry of a map, or the item of a list if key is nil, that a path goes through.
type pathStep struct {
	key, value *Node
	index      int
}

// steps returns nil for a path that is not there. One that goes on within a string ends at the string.
func (n *Node) steps(path string) (steps []pathStep) {
	for path != "" && !n.IsScalar() {
		start, child, rest := n.step(strings.TrimPrefix(path, "."))
		switch {
		case child == nil:
			return nil
		case n.kind == List:
			steps = append(steps, pathStep{value: child, index: slices.Index(n.Items(), child)})
		default:
			steps = append(steps, pathStep{key: start, value: child})
		}
		n, path = child, rest
	}
	return steps
}

// follow takes the steps of a path in another version of the object. The start of a map's entry is its key.
func (n *Node) follow(steps []pathStep) (start, value *Node) {
	start = n
	for _, step := range steps {
		if step.key != nil {
			start, n = n.entry(step.key.value)
		} else {
			n = sameItem(step.value, step.index, n.Items())
			start = n
		}
	}
	return start, n
}
