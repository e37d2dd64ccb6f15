package manifest

import (
	"fmt"
	"strings"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// The limits on input. docs/inputs.md states them.
const (
	// maxBytes bounds the files of one path together. A dump of the largest cluster that
	// Kubernetes supports, 5,000 nodes and 150,000 pods, has a third of it.
	maxBytes int64 = 16 << 30
	// maxKeptBytes bounds the memory of what is kept of them.
	maxKeptBytes = 1 << 30
	// maxWholeBytes bounds the text of one file that has to be parsed whole.
	maxWholeBytes = 128 << 20
	// maxDocuments bounds the documents and list items of one path together.
	maxDocuments = 600_000
	// maxValues bounds the memory of a text that is parsed whole: at two
	// bytes a value, its size alone would allow many gigabytes.
	maxValues = 5_000_000
	maxDepth  = 200
	// maxAliasBytes bounds what the aliases in one path's files add to them.
	maxAliasBytes = 32 << 20
)

// Error says why an input cannot be read, and where.
type Error struct {
	File string
	// Line is 0 when the fault is not on one line.
	Line    int
	Field   string
	Message string
	Fix     string
	// InFolder is set for a file that cannot be parsed, and that the user named only by a folder above it.
	InFolder bool
}

// Finding returns the error as a finding.
func (e *Error) Finding() report.Finding {
	return report.Finding{
		Severity: report.Error, Rule: rules.UnreadableInput,
		File: e.File, Line: e.Line, Field: e.Field, Message: e.Message, Fix: e.Fix,
	}
}

func (e *Error) Error() string {
	text := report.Safe(e.Finding().Place()) + ": "
	if e.Field != "" {
		text += report.Safe(e.Field) + ": "
	}
	text += report.Safe(e.Message)
	if e.Fix != "" {
		text += "; " + report.Safe(e.Fix)
	}
	return text
}

func (e *Error) in(file string) *Error {
	e.File = file
	return e
}

// orNil keeps a nil *Error from becoming an error that is not nil.
func (e *Error) orNil() error {
	if e == nil {
		return nil
	}
	return e
}

func (e *Error) pastLimit() bool { return strings.Contains(e.Message, "the limit") }

// Errors returns each *Error that err wraps or joins.
func Errors(err error) []*Error {
	switch err := err.(type) { //nolint:errorlint // this is the walk that errors.As would stop at the first match
	case *Error:
		return []*Error{err}
	case interface{ Unwrap() error }:
		return Errors(err.Unwrap())
	case interface{ Unwrap() []error }:
		var all []*Error
		for _, joined := range err.Unwrap() {
			all = append(all, Errors(joined)...)
		}
		return all
	}
	return nil
}

// Findings returns a finding for each *Error that err wraps or joins.
func Findings(err error) (findings report.Findings) {
	for _, fault := range Errors(err) {
		findings = append(findings, fault.Finding())
	}
	return findings.Sorted()
}

func tooDeep(line int) *Error {
	return &Error{Line: line, Message: fmt.Sprintf("nested deeper than the limit of %d levels", maxDepth)}
}

func tooManyDocuments() *Error {
	return &Error{Message: fmt.Sprintf("the input has more than the limit of %d documents", maxDocuments), Fix: "give a smaller part of it"}
}

func tooLarge() *Error {
	return &Error{Message: fmt.Sprintf("the input is larger than the limit of %d GiB", maxBytes>>30), Fix: "give a smaller part of it"}
}

func tooLargeWhole(line int) *Error {
	return &Error{
		Line:    line,
		Message: fmt.Sprintf("from here on, the input cannot be read object by object, and is larger than the limit of %d MiB", maxWholeBytes>>20),
		Fix:     "give documents or a List as kubectl get writes them, without anchors",
	}
}

func brokenUTF16() *Error {
	return &Error{Message: "the file starts as UTF-16 but is cut short or mixes encodings", Fix: "save it as UTF-8"}
}

func unrenderedTemplate(line int) *Error {
	return &Error{Line: line, Message: "this is an unrendered Helm template", Fix: "give the output of helm template"}
}

func curlyQuotes(line int) *Error {
	return &Error{Line: line, Message: "curly quotes are not quotes to YAML or JSON", Fix: `replace them with straight ones (")`}
}
