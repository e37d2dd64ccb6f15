package manifest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
)

// Input is documents that are yet to be read. The zero value is an input that was not given.
type Input struct {
	paths []string
	load  func(context.Context) (*Contents, error)
}

// NewInput returns an input that a function reads. Its documents' files are, or are
// under, the paths.
func NewInput(paths []string, read func(context.Context) ([]*Document, error)) Input {
	return Input{paths, func(ctx context.Context) (*Contents, error) {
		documents, err := read(ctx)
		return &Contents{Documents: documents, paths: paths}, err
	}}
}

// Input returns what Load would read.
func (r *Reader) Input(paths ...string) Input { return r.InputOf(paths, paths) }

// InputOf is Input for paths of which only some exist. The others hold nothing.
func (r *Reader) InputOf(paths, existing []string) Input {
	if len(paths) == 0 {
		return Input{}
	}
	return Input{paths, func(ctx context.Context) (*Contents, error) { return r.Load(ctx, existing...) }}
}

// At returns an input whose errors say which revision of the files they are in.
func (in Input) At(revision string) Input {
	return Input{in.paths, func(ctx context.Context) (*Contents, error) {
		contents, err := in.Load(ctx)
		// The user did not type the paths, and they may have held nothing yet.
		contents.paths, contents.revision = nil, revision
		return contents, contents.Trace(err)
	}}
}

// Once returns an input that is read the first time only, for use in two others.
func (in Input) Once() Input {
	var contents *Contents
	return Input{in.paths, func(ctx context.Context) (_ *Contents, err error) {
		if contents == nil { // one report of an error is enough
			contents, err = in.Load(ctx)
		}
		return contents, err
	}}
}

// And returns an input with the contents of both.
func (in Input) And(other Input) Input {
	return Input{slices.Concat(in.paths, other.paths), func(ctx context.Context) (*Contents, error) {
		a, aErr := in.Load(ctx)
		b, bErr := other.Load(ctx)
		both := &Contents{
			Documents: slices.Concat(a.Documents, b.Documents), Unchecked: slices.Concat(a.Unchecked, b.Unchecked),
			Findings: slices.Concat(a.Findings, b.Findings), paths: slices.Concat(a.paths, b.paths),
			folderFiles: slices.Concat(a.folderFiles, b.folderFiles), revision: cmp.Or(a.revision, b.revision),
			sources: map[string][]string{}, used: map[string]bool{},
		}
		for _, c := range []*Contents{a, b} {
			maps.Copy(both.sources, c.sources)
			maps.Copy(both.used, c.used)
		}
		return both, errors.Join(aErr, bErr)
	}}
}

// Given reports whether the input is other than the zero value.
func (in Input) Given() bool { return in.load != nil }

// Name is what a finding about the whole input calls it.
func (in Input) Name() string {
	if len(in.paths) == 0 {
		return "objects"
	}
	return FileName(in.paths[0])
}

// Load reads the input. The contents are never nil.
func (in Input) Load(ctx context.Context) (*Contents, error) {
	if !in.Given() {
		return &Contents{}, nil
	}
	contents, err := in.load(ctx)
	return cmp.Or(contents, &Contents{}), err
}

// FileName returns a path as findings name it.
func FileName(path string) string {
	if path == "-" {
		return Stdin
	}
	return path
}

// ObjectFile is the File of an object that was in memory: its place in a list.
func ObjectFile(index int) string { return "objects[" + strconv.Itoa(index) + "]" }

// ParseObjects reads the JSON of objects that were in memory. They have no lines.
func ParseObjects(objects [][]byte) ([]*Document, error) {
	var all []*Document
	var errs []error
	for i, object := range objects {
		documents, err := Parse(ObjectFile(i), object)
		for _, d := range documents {
			d.Root.dropLines()
		}
		all, errs = append(all, documents...), append(errs, err)
	}
	return all, errors.Join(errs...)
}

func (n *Node) dropLines() {
	n.line = 0
	for _, child := range n.children {
		child.dropLines()
	}
}
