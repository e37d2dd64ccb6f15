package manifest

import (
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/report"
)

// IsCustom reports whether the document is of a kind that a CustomResourceDefinition adds.
func (d *Document) IsCustom() bool {
	group := d.Group()
	if name, ours := strings.CutSuffix(group, ".k8s.io"); ours {
		return !slices.Contains([]string{
			"admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery", "events",
			"flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling", "storage",
		}, name)
	}
	return d.Kind != "" && strings.Contains(group, ".")
}

// Location returns where a field stands, given its path. An empty path is the object itself.
func (d *Document) Location(path string) report.Location {
	if d.Origin != nil {
		at := d.Origin(path)
		at.Field = path
		return at
	}
	at := report.Location{File: d.File, Line: d.Root.LineOf(path), Field: path}
	if d.Kind != "" {
		at.Object = d.Object()
	}
	return at
}

// ErrorAt returns an error at a location.
func ErrorAt(at report.Location, message, fix string) *Error {
	return &Error{File: at.File, Line: at.Line, Field: at.Field, Message: message, Fix: fix}
}
