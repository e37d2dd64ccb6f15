package kustomize

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/nodekit/nodekit/internal/manifest"
)

// remote matches all that Kustomize would fetch or clone, even if a folder has that name.
var remote = regexp.MustCompile(`(?i)^(https?:|git::|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[/:])`)

var (
	// The URL is left out, since it may hold a token.
	errRemote = errors.New("names a remote base or file")
	errPlugin = errors.New("needs a plugin")
	errHelm   = errors.New("needs Helm")
)

// checkLocal returns why the kustomization in a folder cannot be built from local files alone.
func (f *fileSystem) checkLocal(folder string, k *types.Kustomization) error {
	if len(k.HelmCharts)+len(k.HelmChartInflationGenerator) > 0 {
		return errHelm
	}
	paths, inline := references(k)
	for _, path := range paths {
		switch {
		case path == "":
		case remote.MatchString(path):
			return errRemote
		case filepath.IsAbs(path):
			return errors.New("names an absolute path")
		case !f.Exists(filepath.Join(folder, path)):
			return fmt.Errorf("names %.200q, which is missing", path)
		}
	}
	for _, patch := range inline {
		if err := checkAliases([]byte(patch)); err != nil {
			return err
		}
	}
	for _, entry := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		if err := f.checkPlugin(folder, entry); err != nil {
			return err
		}
	}
	return nil
}

// references returns the paths that a kustomization loads, and the patches that it holds.
func references(k *types.Kustomization) (paths, inline []string) {
	paths = slices.Concat(k.Resources, k.Bases, k.Components, k.Crds, k.Configurations, []string{k.OpenAPI["path"]}) //nolint:staticcheck // still built
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) {                                              //nolint:staticcheck // still built
		paths, inline = append(paths, patch.Path), append(inline, patch.Patch)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // still built
		if isInline(string(patch)) {
			inline = append(inline, string(patch))
		} else {
			paths = append(paths, string(patch))
		}
	}
	for _, replacement := range k.Replacements {
		paths = append(paths, replacement.Path)
	}
	var sources []types.KvPairSources
	for _, generator := range k.ConfigMapGenerator {
		sources = append(sources, generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		sources = append(sources, generator.KvPairSources)
	}
	for _, source := range sources {
		paths = append(append(paths, source.EnvSource), source.EnvSources...)
		for _, file := range source.FileSources {
			paths = append(paths, withoutKey(file))
		}
	}
	return paths, inline
}

// isInline tells an object from a path, in the fields that take either.
func isInline(entry string) bool {
	return !remote.MatchString(entry) && (strings.Contains(entry, "\n") || strings.HasPrefix(entry, "{"))
}

// withoutKey returns the path of a generator's "key=path".
func withoutKey(source string) string {
	if _, path, keyed := strings.Cut(source, "="); keyed {
		return path
	}
	return source
}

// checkPlugin allows the configuration of a built-in generator or transformer that loads nothing remote.
func (f *fileSystem) checkPlugin(folder, entry string) (err error) {
	text := []byte(entry)
	switch path := filepath.Join(folder, entry); {
	case remote.MatchString(entry):
		return errRemote
	case isInline(entry):
	case filepath.IsAbs(entry), !f.Exists(path), f.IsDir(path): // a folder's build could make any configuration
		return errPlugin
	default:
		if text, err = f.read(path); err != nil {
			return fmt.Errorf("names %.200q, which %w", entry, err)
		}
	}
	configs, err := manifest.Parse(entry, text)
	if err != nil {
		return errPlugin
	}
	for _, config := range configs {
		switch {
		case config.APIVersion != "builtin" || config.Check() != nil:
			return errPlugin
		case config.Kind == "HelmChartInflationGenerator":
			return errHelm
		case loadsRemote(config.Root, false):
			return errRemote
		}
	}
	return nil
}

// pathField matches the fields of the built-in plugins that name files. Kustomize ignores their case.
var pathField = regexp.MustCompile(`(?i)^(paths?|files|envs?|targetFilePath)$`)

func loadsRemote(n *manifest.Node, isPath bool) bool {
	for key, value := range n.Entries() {
		if loadsRemote(value, pathField.MatchString(key.Value())) {
			return true
		}
	}
	return slices.ContainsFunc(n.Items(), func(item *manifest.Node) bool { return loadsRemote(item, isPath) }) ||
		isPath && (remote.MatchString(n.Value()) || remote.MatchString(withoutKey(n.Value())))
}

// checkAliases refuses YAML that Kustomize would expand without end.
func checkAliases(text []byte) error {
	if !bytes.Contains(text, []byte("&")) || !bytes.Contains(text, []byte("*")) {
		return nil
	}
	_, err := manifest.Parse("", text)
	for _, fault := range manifest.Errors(err) {
		if strings.Contains(fault.Message, "the limit") || strings.Contains(fault.Message, "alias is inside") {
			return errors.New("cannot be read: " + fault.Message)
		}
	}
	return nil
}
