package manifest

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// folderFile is a file in or below the folder of a kustomization that was built.
type folderFile struct {
	path, realPath, folder string
	// below is the path from the folder, which is the same on both sides of a plan.
	below string
	// unlisted is set if the build does not use the file. Then digest stands for its objects, if it has any.
	unlisted bool
	digest   string
}

// readFolderOf looks at the other files in a kustomization's folder. It takes the documents
// without a kind, such as a plain pool, which no build can hold, and notes what is left out.
func (w *walker) readFolderOf(folder string, build *Build) {
	sources := map[string]bool{}
	for _, object := range build.Objects {
		sources[object.File] = true
	}
	other := &walker{Reader: w.Reader, ctx: w.ctx, seen: map[string]bool{}, root: folder}
	other.folder(folder, nil, func(path string) {
		file := folderFile{path: path, realPath: w.Files.RealPath(path), folder: folder}
		file.below, _ = filepath.Rel(folder, path) // it was joined to the folder
		other.Documents, other.errs = nil, nil
		if !sources[path] {
			other.file(path, true)
		}
		hasKind := IsKustomization(path) || slices.ContainsFunc(other.Documents, func(d *Document) bool { return d.Kind != "" })
		switch {
		case len(other.Documents) > 0 && !hasKind:
			if w.firstVisit(file.realPath) {
				w.Documents = append(w.Documents, other.Documents...)
			}
		case build.Used[file.realPath]:
		case len(other.errs) > 0: // it may be a plain pool
			fault := Errors(other.errs[0])[0]
			w.skip(path, KindFile, "cannot be read")
			w.Findings = append(w.Findings, report.Location{File: path, Line: fault.Line}.Finding(report.Warning, rules.NotEvaluated,
				"this file is not in the kustomization, and cannot be read: "+fault.Message, "correct it, or leave it out with --exclude"))
		default:
			file.unlisted, file.digest = true, digestOf(other.Documents)
		}
		w.folderFiles = append(w.folderFiles, file)
	})
	w.Unchecked, w.Findings = append(w.Unchecked, other.Unchecked...), append(w.Findings, other.Findings...)
}

func digestOf(documents []*Document) string {
	if len(documents) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, d := range documents {
		fmt.Fprintln(sum, d.Root.Canonical())
	}
	return shortDigest(sum.Sum(nil))
}

// unlisted returns the files that a kustomization leaves out, and that none of the inputs has read in another way.
func (c *Contents) unlisted(inputs []*Contents) []folderFile {
	return slices.DeleteFunc(slices.Clone(c.folderFiles), func(file folderFile) bool {
		return !file.unlisted || slices.ContainsFunc(inputs, func(in *Contents) bool { return in.used[file.realPath] })
	})
}

// unlistedChanges warns of each file that changes outside the build. Its author has forgotten to
// list it, or something else applies it, such as a Flux Kustomization.
func unlistedChanges(before, after *Contents, inputs []*Contents) (findings report.Findings) {
	if len(before.sources) == 0 || len(after.sources) == 0 {
		return nil
	}
	warn := func(file folderFile, change string) {
		finding := report.Location{File: file.path}.Finding(report.Warning, rules.NotEvaluated,
			fmt.Sprintf("this file %s, but the kustomization in %s does not include it, so that is not planned", change, file.folder),
			"list it in the kustomization; if something else applies it, give its folder as a PATH too")
		finding.Cause = "unlisted in " + file.folder
		findings = append(findings, finding)
	}
	was, is := byPathBelow(before.folderFiles), byPathBelow(after.folderFiles)
	for _, file := range after.unlisted(inputs) {
		// The plan itself shows what leaves the build.
		same := func(old folderFile) bool { return !old.unlisted || old.digest == file.digest }
		if file.digest != "" && !slices.ContainsFunc(was[file.below], same) {
			warn(file, "is new or changed")
		}
	}
	for _, file := range before.unlisted(inputs) {
		if file.digest != "" && is[file.below] == nil {
			warn(file, "is deleted")
		}
	}
	return findings
}

func byPathBelow(files []folderFile) map[string][]folderFile {
	byPath := map[string][]folderFile{}
	for _, file := range files {
		byPath[file.below] = append(byPath[file.below], file)
	}
	return byPath
}
