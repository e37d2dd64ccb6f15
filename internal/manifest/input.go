package manifest

import (
	"context"
	"errors"
	"strconv"
)

// Input is documents that are yet to be read. The zero value is an input that was not given.
type Input struct {
	paths []string
	read  func(context.Context) ([]*Document, error)
}

// NewInput returns an input that a function reads. Its documents' files are, or are
// under, the paths.
func NewInput(paths []string, read func(context.Context) ([]*Document, error)) Input {
	return Input{paths, read}
}

// Input returns what Read would read.
func (r *Reader) Input(paths ...string) Input {
	if len(paths) == 0 {
		return Input{}
	}
	return NewInput(paths, func(ctx context.Context) ([]*Document, error) { return r.Read(ctx, paths...) })
}

// Given reports whether the input is other than the zero value.
func (in Input) Given() bool { return in.read != nil }

// Paths returns what the user called the input. Objects in memory have no path.
func (in Input) Paths() []string { return in.paths }

// Name is what a finding about the whole input calls it.
func (in Input) Name() string {
	if len(in.paths) == 0 {
		return "objects"
	}
	return FileName(in.paths[0])
}

// Read returns the documents.
func (in Input) Read(ctx context.Context) ([]*Document, error) {
	if !in.Given() {
		return nil, nil
	}
	return in.read(ctx)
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
