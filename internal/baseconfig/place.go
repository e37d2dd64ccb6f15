package baseconfig

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
)

const fileName = "base"

// Place is a line and a field path in a base. For a Go struct, Line is 0.
type Place struct {
	Line  int
	Field string
}

// Child returns the place of a field below p.
func (p Place) Child(name string) Place {
	p.Field = strings.TrimPrefix(p.Field+"."+name, ".")
	return p
}

// Index returns the place of a list's item.
func (p Place) Index(i int) Place {
	p.Field += "[" + strconv.Itoa(i) + "]"
	return p
}

// Errorf returns a fault at p. The fix may be empty.
func (p Place) Errorf(fix, format string, args ...any) error {
	return &manifest.Error{File: fileName, Line: p.Line, Field: p.Field, Message: fmt.Sprintf(format, args...), Fix: fix}
}

// AsMergeError turns this package's errors into the public type. A backend's
// exported functions pass their errors through it.
func AsMergeError(err error) error {
	var public []error
	for _, fault := range manifest.Errors(err) {
		public = append(public, &bootstrap.MergeError{
			Line: fault.Line, Field: report.Safe(fault.Field), Message: report.Safe(fault.Message), Fix: report.Safe(fault.Fix),
		})
	}
	switch len(public) {
	case 0:
		return err
	case 1:
		return public[0]
	}
	return errors.Join(public...)
}

var (
	fieldName = regexp.MustCompile(`^[A-Za-z][A-Za-z_-]{0,47}$`)
	// quotedKey matches what package manifest's messages quote from a file: a key, and how YAML reads it.
	quotedKey = regexp.MustCompile(`"(\\.|[^"\\])*"| both as .*`)
)

// IsFieldName reports whether a key of the base is safe to show. One that looks
// like no field's name may be a secret that lost its colon or its indentation.
func IsFieldName(key string) bool { return fieldName.MatchString(key) }

// Name describes a key of the base for a message, and quotes it only if that is safe.
func Name(key string) string {
	if IsFieldName(key) {
		return "the key " + strconv.Quote(key)
	}
	return "a key"
}

// WithoutSecrets edits package manifest's errors about a config, so that they quote no
// key that may be a secret.
func WithoutSecrets(err error) error {
	for _, fault := range manifest.Errors(err) {
		if fault.Line == 0 { // it is not about the text
			continue
		}
		fault.Message = quotedKey.ReplaceAllStringFunc(fault.Message, func(match string) string {
			switch {
			case match[0] != '"':
				return " as the same"
			case IsFieldName(match[1 : len(match)-1]):
				return match
			}
			return `"..."`
		})
	}
	return err
}
