package report

import "strconv"

// Location is a field of an object in a file. What is not known is empty, or 0.
type Location struct {
	File string
	Line int
	// Object is Kind/namespace/name.
	Object string
	Field  string
}

// String returns file:line, or as much of it as is known.
func (l Location) String() string {
	if l.Line == 0 {
		return l.File
	}
	return l.File + ":" + strconv.Itoa(l.Line)
}

// Finding returns a finding at the location.
func (l Location) Finding(severity Severity, rule, message, fix string) Finding {
	return Finding{
		Severity: severity, Rule: rule, Object: l.Object, Field: l.Field, File: l.File, Line: l.Line,
		Message: message, Fix: fix,
	}
}
