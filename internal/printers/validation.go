package printers

import (
	"fmt"
	"io"

	"github.com/nodekit/nodekit/internal/report"
)

func validationSummary(v report.Validation) string {
	invalid := 0
	for _, p := range v.Pools {
		if !p.Valid {
			invalid++
		}
	}
	if invalid > 0 {
		return fmt.Sprintf("%d of %s invalid", invalid, report.Plural(len(v.Pools), "pool"))
	}
	return report.Plural(len(v.Pools), "pool") + " valid"
}

// ValidationText writes the result of validate for a terminal.
func ValidationText(w io.Writer, style Style, v report.Validation) {
	writeGroups(w, style, groupByCause(v.Findings))
	writeValidationEnd(w, style, v)
}

// ValidationGitHub writes it as GitHub Actions annotations.
func ValidationGitHub(w io.Writer, v report.Validation) {
	FindingsGitHub(w, v.Findings)
	writeValidationEnd(w, Style{}, v)
}

// ValidationMarkdown writes it as a pull request comment.
func ValidationMarkdown(w io.Writer, v report.Validation, passed bool) {
	FindingsMarkdown(w, v.Findings, "validate", passed, validationSummary(v))
	writeCoverageMarkdown(w, v.Coverage)
}

func writeValidationEnd(w io.Writer, style Style, v report.Validation) {
	summary := validationSummary(v)
	if len(v.Findings) > 0 {
		summary += "; " + CountFindings(v.Findings)
	}
	fmt.Fprintln(w, summary+".")
	writeCoverage(w, style, v.Coverage)
}
