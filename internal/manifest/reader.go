// Package manifest reads YAML and JSON files as people save them, and keeps each
// value's line and its text as typed. It reads what Helm and kubectl would read,
// and refuses what is ambiguous.
package manifest

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Stdin is the File of documents that came from standard input.
const Stdin = "<stdin>"

// Reader reads the PATH arguments of one run of a command. A copy shares its standard input.
type Reader struct {
	// Files is the machine's own file system, unless it is changed.
	Files FileSystem
	// Exclude names what to skip in a folder.
	Exclude Globs
	// Whole keeps every field. Without it, the objects of a large dump lose some that no plan uses.
	Whole bool
	// Build, if set, builds the kustomization in a folder.
	Build func(ctx context.Context, files FileSystem, folder string) (*Build, error)
	// Cluster, if set, reads the kubeconfig context that a path names as cluster:CONTEXT.
	Cluster func(ctx context.Context, name string, into *Pages) error
	// Namespace is given to the objects of pools that have none.
	Namespace string
	Progress  Progress

	stdin *stdin
}

// Progress follows the reading of large files and of clusters.
type Progress interface {
	// Reading is called often, with the totals for the PATH.
	Reading(name string, bytes int64, objects int)
	Done()
}

type stdin struct {
	io.Reader
	used bool
}

// NewReader returns a Reader for which the path "-" means in.
func NewReader(in io.Reader) *Reader { return &Reader{Files: OS{}, stdin: &stdin{Reader: in}} }

// Load returns the documents of files, folders or "-", with lists of objects taken
// apart and empty documents left out. A file reached twice is read once. The error
// joins an *Error for each file that cannot be read.
//
// In a folder it reads the .yaml, .yml and .json files at any depth, follows
// symbolic links, and passes over folders whose names start with a dot.
func (r *Reader) Load(ctx context.Context, paths ...string) (*Contents, error) {
	w, err := r.walk(ctx, paths, false)
	if err != nil {
		return nil, err
	}
	for _, d := range w.Documents {
		if r.Namespace != "" {
			d.setNamespace(r.Namespace)
		}
	}
	w.paths = paths
	maps.Copy(w.used, w.seen)
	return &w.Contents, nil
}

// Read is Load for a caller that needs only the documents.
func (r *Reader) Read(ctx context.Context, paths ...string) ([]*Document, error) {
	contents, err := r.Load(ctx, paths...)
	if err != nil {
		return nil, err
	}
	return contents.Documents, nil
}

// ReadText returns the bytes of one file, or of "-", that reads as YAML or JSON.
func (r *Reader) ReadText(ctx context.Context, path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, &Error{File: path, Message: "this is a folder, not a file"}
	}
	plain := &Reader{Files: r.Files, stdin: r.stdin}
	w, err := plain.walk(ctx, []string{path}, true)
	if err != nil {
		return nil, err
	}
	return w.text, nil
}

func (r *Reader) walk(ctx context.Context, paths []string, keepText bool) (*walker, error) {
	for _, path := range paths {
		if path != "-" {
			continue
		}
		if r.stdin.used {
			return nil, &Error{File: Stdin, Message: `"-" is given twice, and standard input can be read only once`, Fix: "put one of the inputs in a file"}
		}
		r.stdin.used = true
	}
	// A read from a pipe or terminal cannot be cancelled, so it is left behind.
	w := &walker{Reader: r, ctx: ctx, seen: map[string]bool{}, keepText: keepText}
	w.sources, w.used = map[string][]string{}, map[string]bool{}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, path := range paths {
			w.budget = budget{}
			w.path(path)
		}
	}()
	select {
	case <-ctx.Done():
	case <-done:
	}
	if r.Progress != nil {
		r.Progress.Done()
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return w, errors.Join(w.errs...)
}

// PathsWithout returns the paths that neither are nor hold one of the files.
func PathsWithout(paths, files []string) []string {
	holds, realPath := map[string]bool{}, OS{}.RealPath
	for _, file := range files {
		if file == Stdin {
			holds["-"] = true
			continue
		}
		// Each folder above the file is resolved apart, since any may be a link.
		for path := filepath.Clean(file); !holds[path]; path = filepath.Dir(path) {
			holds[path], holds[realPath(path)] = true, true
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return holds[filepath.Clean(path)] || holds[realPath(path)] })
}
