// Package printers writes results for terminals, pull requests and programs.
package printers

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/nodekit/nodekit/internal/report"
)

// Width is the number of columns that text output keeps within, where its words allow.
const Width = 80

// Style colours text, or leaves it alone when it is the zero value.
type Style struct{ Color bool }

func (s Style) paint(code, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bold marks a heading.
func (s Style) Bold(text string) string { return s.paint("1", text) }

// Red marks what is destructive or wrong.
func (s Style) Red(text string) string { return s.paint("31", text) }

// Green marks what is added or right.
func (s Style) Green(text string) string { return s.paint("32", text) }

// Yellow marks what needs a look.
func (s Style) Yellow(text string) string { return s.paint("33", text) }

func (s Style) severity(severity report.Severity) string {
	switch severity {
	case report.Error:
		return s.Red(string(severity))
	case report.Warning:
		return s.Yellow(string(severity))
	}
	return string(severity)
}

// WriteWrapped writes a user's text safely, broken at spaces to fit Width. The
// first line starts with first, and the others with as many spaces.
func WriteWrapped(w io.Writer, first, text string) {
	indent := utf8.RuneCountInString(first)
	var b strings.Builder
	b.WriteString(first)
	column := indent
	for i, word := range strings.Split(report.Safe(text), " ") {
		length := utf8.RuneCountInString(word)
		switch {
		case i == 0:
		case column+1+length > Width && !strings.HasPrefix(strings.TrimSpace(word), "::") && word != "": // which would be a command to a CI runner
			b.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		default:
			b.WriteByte(' ')
			column++
		}
		b.WriteString(word)
		column += length
	}
	fmt.Fprintln(w, b.String())
}

// WriteFindings writes each finding as a short paragraph, with an empty line after it.
func WriteFindings(w io.Writer, style Style, findings report.Findings) {
	for _, f := range findings {
		writeGroups(w, style, []group{{f}})
	}
}

func writeGroups(w io.Writer, style Style, groups []group) {
	for _, g := range groups {
		f := g[0]
		heading := style.severity(f.Severity) + " " + style.Bold(f.Rule)
		if pools := g.pools(); len(pools) == 1 {
			heading += ": pool " + report.Safe(pools[0])
		} else if len(pools) > 1 {
			heading += ": " + report.Plural(len(pools), "pool")
		} else if f.Object != "" && len(g) == 1 {
			heading += ": " + report.Safe(f.Object)
		}
		if len(g) > 1 {
			heading += fmt.Sprintf(" (%d findings)", len(g))
		}
		fmt.Fprintln(w, heading)
		if at := strings.TrimSpace(f.Place() + " " + f.Field); at != "" {
			WriteWrapped(w, "  at ", at)
		}
		WriteWrapped(w, "  ", f.Message)
		if len(g) > 1 {
			WriteWrapped(w, "  and ", g.others(func(name string) string { return name }))
		}
		if f.Fix != "" {
			WriteWrapped(w, "  fix: ", f.Fix)
		}
		fmt.Fprintln(w)
	}
}

// CountFindings counts the findings in words, as in "1 error, 2 warnings". It is empty
// when there are none.
func CountFindings(fs report.Findings) string {
	var parts []string
	for _, severity := range []report.Severity{report.Error, report.Warning, report.Note} {
		if n := fs.Count(severity); n > 0 {
			parts = append(parts, report.Plural(n, string(severity)))
		}
	}
	return strings.Join(parts, ", ")
}
