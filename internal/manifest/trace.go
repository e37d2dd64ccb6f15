package manifest

import (
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/report"
)

// Tracer maps a finding back to the user's source: a Kustomize patch, or a variable that was not substituted.
type Tracer struct {
	inputs []*Contents
	// byFile has each file's documents in the order of their lines. It is filled when first needed.
	byFile map[string][]*Document
}

// NewTracer returns a Tracer for the findings about some inputs.
func NewTracer(inputs ...*Contents) *Tracer { return &Tracer{inputs: inputs} }

// Trace names the ${VARIABLE} in each finding's field, and moves the finding to the Kustomize patch that sets the field.
func (t *Tracer) Trace(findings report.Findings) {
	for i := range findings {
		f := &findings[i]
		d := t.documentAt(report.Location{File: f.File, Line: f.Line, Object: f.Object, Field: f.Field})
		if d == nil {
			continue
		}
		fault := unsubstitutedIn(d.Root.at(f.Field))
		if fault != nil && f.Severity != report.Note && !strings.Contains(f.Message, "not substituted") {
			f.Message, f.Fix = strings.TrimSuffix(f.Message, ".")+"; "+fault.Message, fault.Fix
		}
		if file, line := d.patchOf(f.Field); file != "" {
			f.File, f.Line = file, line
		}
	}
}

// Trace does for an error about the contents what a Tracer does for findings, and says which revision it is in.
func (c *Contents) Trace(err error) error {
	tracer := NewTracer(c)
	for _, fault := range Errors(err) {
		traced := report.Findings{fault.Finding()}
		tracer.Trace(traced)
		fault.File, fault.Line, fault.Message, fault.Fix = traced[0].File, traced[0].Line, c.atRevision(traced[0].Message), traced[0].Fix
	}
	return err
}

// Locate returns the place of the Kustomize patch that sets a field, or else the field's own.
func (t *Tracer) Locate(at report.Location) report.Location {
	if d := t.documentAt(at); d != nil {
		if file, line := d.patchOf(at.Field); file != "" {
			at.File, at.Line = file, line
		}
	}
	return at
}

// documentAt returns the last document that starts by the line of a field.
func (t *Tracer) documentAt(at report.Location) *Document {
	if at.Field == "" || at.Line == 0 {
		return nil
	}
	if t.byFile == nil {
		t.byFile = documentsByFile(t.inputs)
	}
	documents := t.byFile[at.File]
	end, _ := slices.BinarySearchFunc(documents, at.Line+1, func(d *Document, line int) int { return d.Root.Line() - line })
	if end == 0 {
		return nil
	}
	// Several overlays may each have made an object of that document.
	last := documents[end-1]
	for i := end - 1; i >= 0 && documents[i].source != nil && documents[i].Root.Line() == last.Root.Line(); i-- {
		if d := documents[i]; d.Object() == at.Object || d.Namespace == "" && d.Kind+"/default/"+d.Name == at.Object {
			return d
		}
	}
	return last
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
