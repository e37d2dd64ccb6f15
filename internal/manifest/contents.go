package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// The kinds under which coverage counts what was not read.
const (
	KindFile   = "file"
	KindFolder = "folder"
)

// Contents is what an input holds.
type Contents struct {
	Documents []*Document
	// Unchecked is what was not read, and Findings warns of the part that may matter.
	Unchecked []report.Unchecked
	Findings  report.Findings

	paths []string
	// sources has, for each path that was built, the files that its objects came from.
	sources     map[string][]string
	folderFiles []folderFile
	// used has the real path of each file that was read or built.
	used map[string]bool
	// revision is that of the files, if they are from git.
	revision string
}

func (c *Contents) skip(file, kind, reason string) {
	c.Unchecked = append(c.Unchecked, report.Unchecked{Location: report.Location{File: file}, Kind: kind, Reason: reason})
}

func (c *Contents) warn(file, message, fix string) {
	c.Findings = append(c.Findings, report.Location{File: file}.Finding(report.Warning, rules.NotEvaluated, message, fix))
}

// PathsWithout returns the paths that were read and gave none of the files.
func (c *Contents) PathsWithout(files []string) []string {
	given := map[string]bool{}
	for _, file := range files {
		given[file] = true
	}
	return slices.DeleteFunc(PathsWithout(c.paths, files), func(path string) bool {
		return slices.ContainsFunc(c.sources[path], func(source string) bool { return given[source] })
	})
}

// Explain adds to a "not found" error the warnings about what was skipped, which may be its cause.
func (c *Contents) Explain(err error) error {
	if err == nil {
		return nil
	}
	errs := []error{err}
	for _, f := range c.Findings {
		errs = append(errs, &Error{File: f.File, Message: f.Message, Fix: f.Fix})
	}
	if unlisted := c.unlisted([]*Contents{c}); len(unlisted) > 0 {
		errs = append(errs, &Error{
			File: unlisted[0].folder, Fix: "list what is missing there, or give its own folder",
			Message: fmt.Sprintf("the kustomization leaves out %s, such as %s", report.Plural(len(unlisted), "file"), unlisted[0].path),
		})
	}
	return errors.Join(errs...)
}

func (c *Contents) atRevision(message string) string {
	if c.revision == "" {
		return message
	}
	prefix := "at " + c.revision + ": "
	return prefix + strings.TrimPrefix(message, prefix)
}

// ListUnchecked returns what the inputs of one command skipped, each entry once, and the warnings about it. For a
// plan, earlier has the old version of each input, in the same order. An entry of an old version counts only if no
// new one has the same kind and reason.
func ListUnchecked(now []*Contents, earlier ...*Contents) (unchecked []report.Unchecked, findings report.Findings) {
	all, counted, warned := slices.Concat(now, earlier), map[report.Unchecked]bool{}, map[report.Finding]bool{}
	for i, c := range all {
		isEarlier := i >= len(now)
		for _, f := range c.Findings {
			if !warned[f] {
				warned[f], f.Message = true, c.atRevision(f.Message)
				findings = append(findings, f)
			}
		}
		if isEarlier {
			findings = append(findings, unlistedChanges(c, now[i-len(now)], all)...)
		}
		own := Contents{Unchecked: slices.Clone(c.Unchecked)}
		for _, file := range c.unlisted(all) {
			own.skip(file.path, KindFile, "not in the kustomization")
		}
		for _, u := range own.Unchecked {
			category := report.Unchecked{Kind: u.Kind, Reason: u.Reason}
			if counted[u] || isEarlier && counted[category] {
				continue
			}
			counted[u], counted[category], unchecked = true, !isEarlier, append(unchecked, u)
		}
	}
	return unchecked, findings
}

// setNamespace sets the namespace of an object that has none, if its kind may be part of a pool. Other kinds are
// left alone, since they may be cluster-scoped.
func (d *Document) setNamespace(namespace string) {
	if d.Kind == "" { // a plain pool, which has no field for it
		d.Namespace = namespace
		return
	}
	group := d.Group()
	namespaced := strings.HasSuffix(group, "cluster.x-k8s.io") || group == "apps.cozystack.io" || group == "helm.toolkit.fluxcd.io" ||
		group == "" && (d.Kind == "ConfigMap" || d.Kind == "Secret")
	if d.Namespace != "" || !namespaced || d.Root.Get("metadata").Type() != Map {
		return
	}
	d.Namespace, d.Root = namespace, new(nodeBuffer).unpacked(d.Root)
	metadata := d.Root.Get("metadata")
	value := &Node{kind: String, line: metadata.line, text: namespace, value: namespace}
	for i := 0; i < len(metadata.children); i += 2 {
		if metadata.children[i].value == "namespace" {
			metadata.children[i+1] = value
			return
		}
	}
	key := &Node{kind: String, line: metadata.line, text: "namespace", value: "namespace"}
	metadata.children = append(metadata.children, key, value)
}
