package kustomize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/manifest"
)

// The limits on one build, in which a base is read again for each overlay that names it.
const (
	maxBytes = 64 << 20
	maxReads = 50_000
)

// fileSystem is Kustomize's view of the files. Kustomize has no option to stay off the network,
// so this checks each kustomization before handing it over.
type fileSystem struct {
	// A build calls only the methods below.
	filesys.FileSystem

	ctx   context.Context
	files manifest.FileSystem
	// root is the real path of folder, and rootFile that of its kustomization.
	folder, root, rootFile string

	used                   map[string]bool
	kustomizations         []string
	bytes, reads           int
	wantsOrigin, ownSchema bool
	// refusal is the first reason not to build.
	refusal error
}

func (f *fileSystem) Exists(path string) bool {
	_, err := f.files.Stat(path)
	return err == nil
}

func (f *fileSystem) IsDir(path string) bool {
	info, err := f.files.Stat(path)
	return err == nil && info.IsDir()
}

func (f *fileSystem) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	info, err := f.files.Stat(path)
	if err != nil {
		return "", "", err
	}
	if path = f.files.RealPath(path); info.IsDir() {
		return filesys.ConfirmedDir(path), "", nil
	}
	return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
}

func (f *fileSystem) ReadFile(path string) ([]byte, error) {
	if f.refusal != nil {
		return nil, f.refusal
	}
	if info, err := f.files.Stat(path); err != nil || info.IsDir() {
		return nil, errors.New("not a file")
	}
	text, err := f.read(path)
	if err == nil && manifest.IsKustomization(path) {
		text, err = f.prepareKustomization(path, text)
	}
	if err != nil && f.refusal == nil {
		f.refusal = fmt.Errorf("%s %w", f.displayPath(path), err)
	}
	return text, err
}

func (f *fileSystem) read(path string) ([]byte, error) {
	if err := f.ctx.Err(); err != nil {
		return nil, err
	}
	if info, err := f.files.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file")
	}
	file, err := f.files.Open(path)
	if err != nil {
		return nil, errors.New("cannot be opened")
	}
	defer file.Close() //nolint:errcheck // only read
	text, err := io.ReadAll(io.LimitReader(file, int64(maxBytes-f.bytes)+1))
	f.bytes, f.reads = f.bytes+len(text), f.reads+1
	switch {
	case err != nil:
		return nil, errors.New("cannot be read")
	case f.bytes > maxBytes || f.reads > maxReads:
		return nil, fmt.Errorf("is past the limit of %d MiB and %d files for a build", maxBytes>>20, maxReads)
	}
	f.used[f.files.RealPath(path)] = true
	return text, checkAliases(text)
}

// prepareKustomization refuses a kustomization that needs more than local files. In the root one it turns on origin
// annotations, which tell the file that each object comes from.
func (f *fileSystem) prepareKustomization(path string, text []byte) ([]byte, error) {
	var k types.Kustomization
	if err := k.Unmarshal(text); err != nil {
		return nil, fmt.Errorf("is not valid: %w", withoutContent(err))
	}
	if err := f.checkLocal(filepath.Dir(path), &k); err != nil {
		return nil, err
	}
	f.ownSchema = f.ownSchema || len(k.OpenAPI) > 0
	if displayPath := f.displayPath(path); !slices.Contains(f.kustomizations, displayPath) {
		f.kustomizations = append(f.kustomizations, displayPath)
	}
	if f.rootFile != "" {
		return text, nil
	}
	f.rootFile, f.wantsOrigin = path, slices.Contains(k.BuildMetadata, types.OriginAnnotations)
	if k.CheckEmpty() != nil {
		return text, nil
	}
	if !f.wantsOrigin {
		k.BuildMetadata = append(k.BuildMetadata, types.OriginAnnotations)
	}
	k.SortOptions = nil // the order does not matter, and Kustomize would log of a flag that nobody gave
	return yaml.Marshal(k)
}

// displayPath returns a path as the user would type it.
func (f *fileSystem) displayPath(path string) string {
	below, err := filepath.Rel(f.root, path)
	if err != nil {
		return path
	}
	// With a symbolic link in the folder's path, ".." may lead elsewhere. Then the real path is shown.
	if typed := filepath.Join(f.folder, below); f.files.RealPath(typed) == f.files.RealPath(path) {
		return typed
	}
	return path
}
