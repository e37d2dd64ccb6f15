package manifest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// budget counts what one path has used of the limits.
type budget struct {
	bytes                                       int64
	treeBytes, keptBytes, aliasBytes, documents int
}

func (b *budget) spent() bool {
	return b.bytes > maxBytes || b.keptBytes > maxKeptBytes || b.aliasBytes > maxAliasBytes || b.documents > maxDocuments
}

type walker struct {
	*Reader
	Contents
	ctx context.Context
	// seen holds the real paths of the files and folders already read.
	seen map[string]bool
	errs []error
	// text is that of the last file, if keepText is set.
	keepText bool
	text     []byte

	// The rest is about the path that is being read.
	root           string
	budget         budget
	kustomizations []string
}

func (w *walker) path(path string) {
	w.root = path
	if path == "-" {
		w.read(Stdin, w.stdin.Reader, false)
		return
	}
	info, err := w.Files.Stat(path)
	switch {
	case path == "":
		w.errs = append(w.errs, &Error{File: `""`, Message: "the path is empty", Fix: "give a file, a folder or - for stdin"})
	case w.Cluster != nil && IsCluster(path):
		w.cluster(path)
	case err != nil:
		w.fail(path, err)
	case w.build(path, info):
	case info.IsDir():
		w.kustomizations = nil
		w.folder(path, nil, func(file string) { w.file(file, true) })
		w.warnOfKustomizations()
	case !info.Mode().IsRegular(): // a pipe has no real path
		w.file(path, false)
	case w.firstVisit(w.Files.RealPath(path)):
		w.file(path, false)
	}
}

func (w *walker) firstVisit(resolved string) bool {
	first := !w.seen[resolved]
	w.seen[resolved] = true
	return first
}

// folder visits each file below a folder that may hold documents.
func (w *walker) folder(path string, ancestors []string, visit func(file string)) {
	resolved := w.Files.RealPath(path)
	if slices.Contains(ancestors, resolved) {
		w.errs = append(w.errs, &Error{File: path, Message: "a symbolic link loop leads back to a folder that holds it", Fix: "remove the link"})
		return
	}
	if !w.firstVisit(resolved) {
		return
	}
	entries, err := w.Files.ReadDir(path)
	if err != nil {
		w.fail(path, err)
		return
	}
	isChart := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == "Chart.yaml" })
	for _, entry := range entries {
		if w.ctx.Err() != nil || w.budget.spent() {
			return
		}
		w.entry(path, entry, append(ancestors, resolved), isChart, visit)
	}
}

func (w *walker) entry(folder string, entry fs.DirEntry, ancestors []string, inChart bool, visit func(file string)) {
	name, mode := entry.Name(), entry.Type()
	path, resolved := filepath.Join(folder, name), filepath.Join(ancestors[len(ancestors)-1], name)
	extension := strings.ToLower(filepath.Ext(name))
	// "._x.yaml" is macOS's metadata for x.yaml, and ".#x.yaml" an Emacs lock.
	wanted := (extension == ".yaml" || extension == ".yml" || extension == ".json") &&
		!strings.HasPrefix(name, "._") && !strings.HasPrefix(name, ".#")
	excluded := w.Exclude.match(w.root, path)
	if mode&fs.ModeSymlink != 0 {
		info, err := w.Files.Stat(path)
		if err != nil {
			if !excluded && (wanted || extension == "") { // without an extension, it may have been a folder
				w.fail(path, fmt.Errorf("a symbolic link that cannot be followed: %w", cause(err)))
			}
			return
		}
		mode, resolved = info.Mode(), w.Files.RealPath(path)
	}
	if IsKustomization(name) && !excluded && len(ancestors) > 1 {
		w.kustomizations = append(w.kustomizations, path)
	}
	switch {
	case mode.IsDir() && strings.HasPrefix(name, "."):
	case mode.IsDir() && excluded:
		w.skip(path, KindFolder, "excluded")
	case mode.IsDir() && inChart && name == "templates":
		w.skip(path, KindFolder, "a chart's templates")
		w.warn(filepath.Join(folder, "Chart.yaml"), "this chart's templates are skipped, since they are not rendered",
			"give the output of helm template, or leave the chart out with --exclude")
	case mode.IsDir():
		w.folder(path, ancestors, visit)
	case !wanted:
	case excluded:
		w.skip(path, KindFile, "excluded")
	case !mode.IsRegular():
		w.fail(path, errors.New("not a regular file"))
	case w.firstVisit(resolved):
		visit(path)
	}
}

func (w *walker) fail(path string, err error) { w.errs = append(w.errs, errorIn(path, err)) }

func errorIn(path string, err error) *Error {
	fault, ok := errors.AsType[*Error](err)
	if !ok {
		fault = &Error{Message: cause(err).Error()}
	}
	return fault.in(path)
}
