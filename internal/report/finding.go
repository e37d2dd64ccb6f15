// Package report holds findings and results as data, and the words that they share.
package report

import (
	"cmp"
	"slices"
	"strconv"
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
}

// Place returns file:line, or as much of it as is known.
func (f Finding) Place() string {
	if f.Line == 0 {
		return f.File
	}
	return f.File + ":" + strconv.Itoa(f.Line)
}

// Findings is a list of findings.
type Findings []Finding

// Sorted returns the findings worst first and then by place, without repeats.
// The result is never nil, so that its JSON is a list.
func (fs Findings) Sorted() Findings {
	sorted := append(Findings{}, fs...)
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
