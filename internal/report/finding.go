// Package report holds findings and results as data, and the words that they share.
package report

import (
	"cmp"
	"slices"
)

// Severity says how much a finding matters.
type Severity string

// The severities, worst first.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Note    Severity = "note"
)

func (s Severity) rank() int { return slices.Index([]Severity{Error, Warning, Note}, s) }

// Finding is one thing that a user should know. Every key is always present in
// its JSON; what does not apply is empty, or 0 for the line.
type Finding struct {
	Severity Severity `json:"severity"`
	// Rule is a stable name, listed in docs/rules.md.
	Rule string `json:"rule"`
	Pool string `json:"pool"`
	// Object is Kind/namespace/name.
	Object  string `json:"object"`
	Field   string `json:"field"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Cause is equal in the findings of a rule that are shown as one. Without it,
	// those with an equal message and fix are.
	Cause string `json:"-"`
}

// Place returns file:line, or as much of it as is known.
func (f Finding) Place() string { return Location{File: f.File, Line: f.Line}.String() }

// Findings is a list of findings.
type Findings []Finding

// Sorted returns the findings worst first and then by place, without repeats and
// without the credentials of URLs. The result is never nil, so that its JSON is a list.
func (fs Findings) Sorted() Findings {
	sorted := append(Findings{}, fs...)
	for i := range sorted {
		f := &sorted[i]
		f.Field, f.Message, f.Fix = MaskCredentials(f.Field), MaskCredentials(f.Message), MaskCredentials(f.Fix)
	}
	slices.SortFunc(sorted, func(a, b Finding) int {
		if c := cmp.Or(cmp.Compare(a.Severity.rank(), b.Severity.rank()), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)); c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Field, b.Field),
			cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Fix, b.Fix))
	})
	return slices.Compact(sorted)
}

// Count returns the number of findings of a severity.
func (fs Findings) Count(severity Severity) int {
	n := 0
	for i := range fs {
		if fs[i].Severity == severity {
			n++
		}
	}
	return n
}
