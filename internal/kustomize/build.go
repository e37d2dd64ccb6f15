// Package kustomize builds a kustomization with Kustomize's own library, from local files alone:
// it makes no request, runs no program and writes nothing.
package kustomize

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/nodekit/nodekit/internal/manifest"
)

// Kustomize keeps the OpenAPI schema of a build in global variables.
var building sync.Mutex

// Build returns what kustomize build would print for a folder. The error quotes nothing of the files.
func Build(ctx context.Context, files manifest.FileSystem, folder string) (*manifest.Build, error) {
	view := &fileSystem{ctx: ctx, files: files, folder: folder, root: files.RealPath(folder), used: map[string]bool{}}
	resources, err := run(view)
	if view.refusal != nil { // Kustomize takes any error for a missing file, and may go on
		return nil, view.refusal
	}
	if err != nil {
		return nil, withoutContent(err)
	}
	build := &manifest.Build{Used: view.used, Kustomizations: view.kustomizations}
	for _, r := range resources.Resources() {
		object, err := view.object(r)
		if err != nil {
			return nil, withoutContent(err)
		}
		build.Objects = append(build.Objects, object)
	}
	return build, nil
}

func run(view *fileSystem) (resources resmap.ResMap, err error) {
	building.Lock()
	defer building.Unlock()
	defer func() {
		if view.ownSchema {
			openapi.ResetOpenAPI()
		}
		if recover() != nil { // as it does on some malformed objects
			err = errors.New("panic")
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // as in Flux, a file may be above its kustomization
	return krusty.MakeKustomizer(options).Run(view, view.root)
}

func (f *fileSystem) object(r *resource.Resource) (manifest.BuiltObject, error) {
	file := f.rootFile
	if origin, err := r.GetOrigin(); err == nil && origin != nil && origin.Path+origin.ConfiguredIn != "" {
		file = filepath.Join(f.root, origin.Path+origin.ConfiguredIn)
	}
	if !f.wantsOrigin {
		if err := r.SetOrigin(nil); err != nil {
			return manifest.BuiltObject{}, err
		}
	}
	text, err := r.AsYAML()
	return manifest.BuiltObject{YAML: text, File: f.displayPath(file)}, err
}

// Kustomize's errors can quote a whole file or patch, so only these parts are kept.
var safeToQuote = regexp.MustCompile(`unknown field "[\w.-]{1,60}"|no matches for Id [\w.\[\]/-]+|` +
	`already registered id: [\w.\[\]/-]+|no resource matches strategic merge patch "[\w.\[\]/-]+"|cycle detected|` +
	`(add|remove|replace) operation does not apply|Found multiple kustomization files|kustomization.yaml is empty`)

func withoutContent(err error) error {
	if part := safeToQuote.FindString(err.Error()); part != "" {
		return fmt.Errorf("the build fails (%s)", part)
	}
	return errors.New("the build fails, and kustomize build will say why")
}
