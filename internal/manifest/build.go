package manifest

import (
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/report"
)

// Build is what a kustomization makes.
type Build struct {
	Objects []BuiltObject
	// Used has the real path of each file that was read.
	Used map[string]bool
	// Kustomizations are the paths of the root's file, and then of those that it includes.
	Kustomizations []string
}

// BuiltObject is an object's YAML, and the path of the file that first defined it.
type BuiltObject struct {
	YAML []byte
	File string
}

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// IsKustomization reports whether a file has a name that Kustomize looks for.
func IsKustomization(file string) bool {
	return slices.Contains(kustomizationNames, filepath.Base(file))
}

// kustomizationAt returns the kustomization file that a path is or has, if any.
func (w *walker) kustomizationAt(path string, info fs.FileInfo) (string, bool) {
	if !info.IsDir() {
		return path, IsKustomization(path)
	}
	for _, name := range kustomizationNames {
		file := filepath.Join(path, name)
		if info, err := w.Files.Stat(file); err == nil && !info.IsDir() {
			return file, !w.Exclude.match(path, file)
		}
	}
	return "", false
}

// build reports whether the path is a kustomization, and was built.
func (w *walker) build(path string, info fs.FileInfo) bool {
	if w.Build == nil {
		return false
	}
	file, found := w.kustomizationAt(path, info)
	if !found {
		return false
	}
	folder := filepath.Dir(file)
	key := "built " + w.Files.RealPath(folder)
	build, err := w.Build(w.ctx, w.Files, folder)
	if err != nil {
		w.skip(file, "Kustomization", "not built")
		w.warn(file, "this is not built, so the files are read without its patches: "+err.Error(), "give the output of kustomize build")
		return false
	}
	documents := w.builtDocuments(folder, build)
	maps.Copy(w.used, build.Used)
	w.sources[path] = nil
	for _, d := range documents {
		w.sources[path] = append(w.sources[path], d.File)
	}
	if w.firstVisit(key) {
		w.Documents = append(w.Documents, documents...)
		w.readFolderOf(folder, build)
	}
	return true
}

func (w *walker) builtDocuments(folder string, build *Build) (documents []*Document) {
	sources, patches := map[string]map[string][]*Document{}, w.patchesIn(build.Kustomizations)
	for _, object := range build.Objects {
		if w.excludesSource(folder, object.File) {
			w.skip(object.File, KindFile, "excluded")
			continue
		}
		built, fault := parse(object.File, object.YAML, true, &w.budget)
		if fault != nil {
			fault.Line = 0
			w.errs = append(w.errs, fault)
		}
		if sources[object.File] == nil {
			sources[object.File] = w.sourceByKind(object.File)
		}
		for _, d := range built {
			d.source, d.patches = sourceOf(d, sources[object.File][d.Kind]), patches
			d.Root.takeLines(d.source, d.source.Line())
		}
		documents = append(documents, built...)
	}
	return documents
}

// excludesSource reports whether a file, or a folder on the way to it from root, is excluded.
func (w *walker) excludesSource(root, file string) bool {
	for path := file; len(w.Exclude) > 0; path = filepath.Dir(path) {
		if below, err := filepath.Rel(root, path); err != nil || below == "." || filepath.Base(below) == ".." {
			break
		}
		if w.Exclude.match(root, path) {
			return true
		}
	}
	return false
}

// sourceByKind parses a file again, only to get its line numbers. It returns nothing for a file that Kustomize
// accepts and this parser does not.
func (w *walker) sourceByKind(file string) map[string][]*Document {
	alone := &walker{Reader: &Reader{Files: w.Files, Whole: true}, ctx: w.ctx}
	alone.file(file, true)
	byKind := map[string][]*Document{}
	for _, d := range alone.Documents {
		byKind[d.Kind] = append(byKind[d.Kind], d)
	}
	return byKind
}

// sourceOf returns the root of the document that an object was built from. Its name may have
// gained a prefix or suffix, and its namespace may be another.
func sourceOf(built *Document, candidates []*Document) *Node {
	var source *Node
	best := 0
	for _, d := range candidates {
		score := 1
		if strings.Contains(built.Name, d.Name) {
			score = 2 + 2*len(d.Name)
		}
		if score > 1 && d.Namespace == built.Namespace {
			score++
		}
		if score > best {
			source, best = d.Root, score
		}
	}
	return source
}

// takeLines gives each value the line of the same value in source. What a patch added has that of its parent.
func (n *Node) takeLines(source *Node, parentLine int) {
	if source != nil {
		parentLine = source.Line()
	}
	// Lines within a string hold only if no patch has changed it.
	n.line, n.literal = int32(parentLine), source != nil && source.literal && source.value == n.value
	for i, item := range n.Items() {
		item.takeLines(sameItem(item, i, source.Items()), parentLine)
	}
	for key, value := range n.Entries() {
		sourceKey, sourceValue := source.entry(key.value)
		key.takeLines(sourceKey, parentLine)
		value.takeLines(sourceValue, key.Line())
	}
}

// sameItem finds an item by its name or key, since a patch may have moved it, or else by its index.
func sameItem(item *Node, index int, items []*Node) *Node {
	same := func(other *Node) bool {
		return other.Get("name").Value() == item.Get("name").Value() && other.Get("key").Value() == item.Get("key").Value()
	}
	if index >= len(items) || !same(items[index]) {
		index = slices.IndexFunc(items, same)
	}
	if index < 0 {
		return nil
	}
	return items[index]
}

func (w *walker) warnOfKustomizations() {
	if w.Build == nil || len(w.kustomizations) == 0 {
		return
	}
	for _, file := range w.kustomizations {
		w.skip(file, "Kustomization", "not built")
	}
	w.warn(w.kustomizations[0],
		fmt.Sprintf("the files in %s are read without the patches of %s further down", w.root, report.Plural(len(w.kustomizations), "kustomization")),
		"give the folder of each overlay as a PATH, or list them in nodekit.yaml")
}
