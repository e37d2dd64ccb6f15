package cozystack

import (
	"path/filepath"
	"slices"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// distinctiveKeys are the keys that few other files have. Many have a name, a version or resources.
var distinctiveKeys = []string{"minReplicas", "maxReplicas", "instanceType", "allocatable", "roles", "gpus", "labels", "taints"}

// isPlainPool tells a pool's values from the other documents without a kind, such as renovate.json.
func isPlainPool(d *manifest.Document) bool {
	// A kustomization may omit its kind, and has resources and labels. A chart needs only a name and a version.
	if manifest.IsKustomization(d.File) || filepath.Base(d.File) == "Chart.yaml" {
		return false
	}
	known := plainSchema.names[""]
	var hasUnknownKey, wellFormed, hasDistinctiveKey bool
	for key, value := range d.Root.Entries() {
		if !slices.Contains(known, key.Value()) {
			// If the user named the file, a misspelt key must not hide the pool: it gets a finding later.
			_, misspelt := rules.Nearest(key.Text(), known)
			hasUnknownKey = hasUnknownKey || d.InFolder || !misspelt
			continue
		}
		wellFormed = wellFormed || key.Value() != "name" && isWellFormed(key.Value(), value)
		hasDistinctiveKey = hasDistinctiveKey || slices.Contains(distinctiveKeys, key.Value())
	}
	if !d.InFolder {
		return !hasUnknownKey || wellFormed
	}
	return !hasUnknownKey && d.Root.Len() > 0 || wellFormed && hasDistinctiveKey && d.APIVersion == ""
}

// isWellFormed reports whether a value is not empty, and has the form of the pool field of that name.
func isWellFormed(name string, value *manifest.Node) bool {
	anyItem := func(is func(*manifest.Node) bool) bool { return slices.ContainsFunc(value.Items(), is) }
	switch name {
	case "minReplicas", "maxReplicas", "priority":
		return value.Type() == manifest.Number
	case "os":
		return value.Value() == nodepool.Talos || value.Value() == nodepool.Kairos
	case "roles":
		return anyItem((*manifest.Node).IsScalar)
	case "taints":
		return anyItem(func(taint *manifest.Node) bool { return taint.Get("key").IsScalar() })
	case "gpus":
		return anyItem(func(gpu *manifest.Node) bool { return gpu.Get("name").IsScalar() })
	case "labels", "allocatable":
		for _, entry := range value.Entries() {
			if entry.IsScalar() {
				return true
			}
		}
		return false
	}
	if fields := plainSchema.names[name]; fields != nil {
		return slices.ContainsFunc(fields, func(field string) bool { return value.Get(field).Type() != manifest.Null })
	}
	return value.Value() != ""
}

// notPools returns an entry for each file that holds a document with no kind that is no pool.
func notPools(in *nodepool.Input) (files []report.Unchecked) {
	for _, d := range in.Documents {
		counted := len(files) > 0 && files[len(files)-1].File == d.File
		if d.Kind == "" && !in.Used.Has(d) && !counted && !manifest.IsKustomization(d.File) {
			files = append(files, report.Unchecked{Location: report.Location{File: d.File}, Kind: manifest.KindFile, Reason: "not a pool"})
		}
	}
	return files
}
