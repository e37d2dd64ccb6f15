// Package manifest reads YAML and JSON files as people save them, and keeps each
// value's line and its text as typed. It reads what Helm and kubectl would read,
// and refuses what is ambiguous.
package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Stdin is the File of documents that came from standard input.
const Stdin = "<stdin>"

// Reader reads the PATH arguments of one run of a command.
type Reader struct {
	stdin     io.Reader
	stdinUsed bool
}

// NewReader returns a Reader for which the path "-" means stdin.
func NewReader(stdin io.Reader) *Reader { return &Reader{stdin: stdin} }

// Read returns the documents of files, folders or "-", with lists of objects taken
// apart and empty documents left out. A file reached twice is read once. The error
// joins an *Error for each file that cannot be read.
//
// In a folder it reads the .yaml, .yml and .json files at any depth, follows
// symbolic links, and passes over folders whose names start with a dot.
func (r *Reader) Read(ctx context.Context, paths ...string) ([]*Document, error) {
	w, err := r.walk(ctx, paths)
	if err != nil {
		return nil, err
	}
	return w.documents, nil
}

// ReadText returns the bytes of one file, or of "-", that reads as YAML or JSON.
func (r *Reader) ReadText(ctx context.Context, path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, &Error{File: path, Message: "this is a folder, not a file"}
	}
	w, err := r.walk(ctx, []string{path})
	if err != nil {
		return nil, err
	}
	return w.lastText, nil
}

func (r *Reader) walk(ctx context.Context, paths []string) (*walker, error) {
	for _, path := range paths {
		if path != "-" {
			continue
		}
		if r.stdinUsed {
			return nil, &Error{File: Stdin, Message: `"-" is given twice, and standard input can be read only once`, Fix: "put one of the inputs in a file"}
		}
		r.stdinUsed = true
	}
	// A read from a pipe or terminal cannot be cancelled, so it is left behind.
	w := &walker{ctx: ctx, stdin: r.stdin, seen: map[string]bool{}}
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
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return w, errors.Join(w.errs...)
}

// budget counts what one path has used of the limits.
type budget struct {
	bytes, aliasBytes, documents int
}

func (b *budget) spent() bool {
	return b.bytes > maxBytes || b.aliasBytes > maxAliasBytes || b.documents > maxDocuments
}

type walker struct {
	ctx   context.Context
	stdin io.Reader
	// seen holds the real paths of the files and folders already read.
	seen      map[string]bool
	budget    budget
	documents []*Document
	lastText  []byte
	errs      []error
}

func (w *walker) path(path string) {
	if path == "-" {
		w.read(Stdin, w.stdin, false)
		return
	}
	info, err := os.Stat(path)
	switch {
	case path == "":
		w.errs = append(w.errs, &Error{File: `""`, Message: "the path is empty", Fix: "give a file, a folder or - for stdin"})
	case err != nil:
		w.fail(path, err)
	case info.IsDir():
		w.folder(path, nil)
	case !info.Mode().IsRegular(): // a pipe has no real path
		w.file(path, false)
	case w.firstVisit(realPath(path)):
		w.file(path, false)
	}
}

// PathsWithout returns the paths that neither are nor hold one of the files.
func PathsWithout(paths, files []string) []string {
	holds := map[string]bool{}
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

func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func (w *walker) firstVisit(resolved string) bool {
	first := !w.seen[resolved]
	w.seen[resolved] = true
	return first
}

func (w *walker) folder(path string, ancestors []string) {
	resolved := realPath(path)
	if slices.Contains(ancestors, resolved) {
		w.errs = append(w.errs, &Error{File: path, Message: "a symbolic link loop leads back to a folder that holds it", Fix: "remove the link"})
		return
	}
	if !w.firstVisit(resolved) {
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		w.fail(path, err)
		return
	}
	for _, entry := range entries {
		if w.ctx.Err() != nil || w.budget.spent() {
			return
		}
		w.entry(path, entry, append(ancestors, resolved))
	}
}

func (w *walker) entry(folder string, entry fs.DirEntry, ancestors []string) {
	name, mode := entry.Name(), entry.Type()
	path, resolved := filepath.Join(folder, name), filepath.Join(ancestors[len(ancestors)-1], name)
	extension := strings.ToLower(filepath.Ext(name))
	// "._x.yaml" is macOS's metadata for x.yaml, and ".#x.yaml" an Emacs lock.
	wanted := (extension == ".yaml" || extension == ".yml" || extension == ".json") &&
		!strings.HasPrefix(name, "._") && !strings.HasPrefix(name, ".#")
	if mode&fs.ModeSymlink != 0 {
		info, err := os.Stat(path)
		if err != nil {
			if wanted || extension == "" { // without an extension, it may have been a folder
				w.fail(path, fmt.Errorf("a symbolic link that cannot be followed: %w", cause(err)))
			}
			return
		}
		mode, resolved = info.Mode(), realPath(path)
	}
	switch {
	case mode.IsDir():
		if !strings.HasPrefix(name, ".") {
			w.folder(path, ancestors)
		}
	case !wanted:
	case !mode.IsRegular():
		w.fail(path, errors.New("not a regular file"))
	case w.firstVisit(resolved):
		w.file(path, true)
	}
}

func (w *walker) file(path string, inFolder bool) {
	file, err := os.Open(path)
	if err != nil {
		w.fail(path, err)
		return
	}
	defer file.Close() //nolint:errcheck // only read
	w.read(path, file, inFolder)
}

func (w *walker) read(name string, from io.Reader, inFolder bool) {
	data, err := io.ReadAll(io.LimitReader(from, int64(maxBytes-w.budget.bytes+1)))
	if err != nil {
		w.fail(name, err)
		return
	}
	if w.budget.bytes += len(data); w.budget.bytes > maxBytes {
		w.errs = append(w.errs, &Error{File: name, Message: fmt.Sprintf("the input is larger than the limit of %d MiB", maxBytes>>20), Fix: "give a smaller part of it"})
		return
	}
	documents, fault := parse(name, data, inFolder, &w.budget)
	if fault != nil {
		w.errs = append(w.errs, fault)
	}
	w.documents, w.lastText = append(w.documents, documents...), data
}

func (w *walker) fail(path string, err error) {
	w.errs = append(w.errs, &Error{File: path, Message: cause(err).Error()})
}

// cause drops the operation and path that the os package puts in its errors.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
