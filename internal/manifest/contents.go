package manifest

import (
	"errors"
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
	sources map[string][]string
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

// Explain adds to an error that says that something is missing the warnings of what was not read.
func (c *Contents) Explain(err error) error {
	if err == nil {
		return nil
	}
	errs := []error{err}
	for _, f := range c.Findings {
		errs = append(errs, &Error{File: f.File, Message: f.Message, Fix: f.Fix})
	}
	return errors.Join(errs...)
}

// Unread returns what the inputs of one command left unread, each thing once. From an
// earlier version of them it adds only what is of another kind or has another reason.
func Unread(now []*Contents, earlier ...*Contents) (unchecked []report.Unchecked, findings report.Findings) {
	counted := map[report.Unchecked]bool{}
	for i, c := range slices.Concat(now, earlier) {
		findings = append(findings, c.Findings...)
		for _, u := range c.Unchecked {
			sort := report.Unchecked{Kind: u.Kind, Reason: u.Reason}
			if counted[u] || i >= len(now) && counted[sort] {
				continue
			}
			counted[u], counted[sort], unchecked = true, i < len(now), append(unchecked, u)
		}
	}
	return unchecked, findings
}

// NameVariables gives the true cause to each finding whose field holds a ${VARIABLE}.
func NameVariables(findings report.Findings, inputs ...*Contents) {
	var byFile map[string][]*Document
	for i := range findings {
		f := &findings[i]
		if f.Field == "" || f.Line == 0 || f.Severity == report.Note {
			continue
		}
		if byFile == nil {
			byFile = documentsByFile(inputs)
		}
		// The last document that starts by the finding's line.
		documents := byFile[f.File]
		at, _ := slices.BinarySearchFunc(documents, f.Line+1, func(d *Document, line int) int { return d.Root.Line() - line })
		if at == 0 {
			continue
		}
		if fault := unsubstitutedIn(documents[at-1].Root.at(f.Field)); fault != nil {
			f.Message, f.Fix = strings.TrimSuffix(f.Message, ".")+"; "+fault.Message, fault.Fix
		}
	}
}

func documentsByFile(inputs []*Contents) map[string][]*Document {
	byFile := map[string][]*Document{}
	for _, c := range inputs {
		for _, d := range c.Documents {
			byFile[d.File] = append(byFile[d.File], d)
		}
	}
	for _, documents := range byFile {
		slices.SortStableFunc(documents, func(a, b *Document) int { return a.Root.Line() - b.Root.Line() })
	}
	return byFile
}

// setNamespace gives a namespace to an object that has none and may belong to a pool.
// Of any other kind, it is not known to have one.
func (d *Document) setNamespace(namespace string) {
	group := d.Group()
	namespaced := strings.HasSuffix(group, "cluster.x-k8s.io") || group == "apps.cozystack.io" || group == "helm.toolkit.fluxcd.io" ||
		group == "" && (d.Kind == "ConfigMap" || d.Kind == "Secret")
	if d.Namespace != "" || !namespaced || d.Root.Get("metadata").Type() != Map {
		return
	}
	d.Namespace, d.Root = namespace, d.Root.unpacked()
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
