package printers

import (
	"fmt"
	"io"
	"strings"

	"github.com/nodekit/nodekit/plan"

	"github.com/nodekit/nodekit/internal/report"
)

const (
	// visibleRows is how many rows of a table stand before the fold.
	visibleRows = 10
	// tableBytes keeps two tables within the 65,536 characters of a GitHub comment.
	tableBytes = 30_000
)

// PlanMarkdown writes the plan as a pull request comment.
func PlanMarkdown(w io.Writer, p plan.Report, passed bool) {
	findings := PlanFindings(p)
	writeVerdict(w, "plan", passed, planSummary(p), findings)
	if p.HourlyCost != nil { // GitHub reads what stands between two dollar signs as mathematics
		fmt.Fprintf(w, "\n**Cost:** %s\n", describeCost(code(costChange(p.HourlyCost)), p.HourlyCost.UnpricedPools, code))
	}
	var rows [][]string
	for _, pool := range disruptiveFirst(changedPools(p)) {
		if len(pool.Changes) == 0 {
			rows = append(rows, []string{code(pool.Name), effectCell(pool.Action), "", ""})
		}
		for _, change := range pool.Changes {
			rows = append(rows, []string{code(pool.Name), effectCell(change.Effect), code(change.Field), describe(change, code)})
		}
	}
	writeTable(w, "Changes", []string{"Pool", "Effect", "Field", "Change"}, rows)
	writeRolloutsMarkdown(w, changedPools(p))
	writeFindingsTable(w, findings)
	writeCoverageMarkdown(w, PlanCoverage(p))
}

// FindingsMarkdown writes a command's findings as a pull request comment.
func FindingsMarkdown(w io.Writer, fs report.Findings, command string, passed bool, summary string) {
	writeVerdict(w, command, passed, summary, fs)
	writeFindingsTable(w, fs)
}

func writeCoverageMarkdown(w io.Writer, coverage report.Coverage) {
	fmt.Fprintf(w, "\n**Coverage:** %s\n", prose(describeCoverage(coverage)))
}

func writeVerdict(w io.Writer, command string, passed bool, summary string, findings report.Findings) {
	verdict := "passed"
	if !passed {
		verdict = "failed"
	} else if findings.Count(report.Error) > 0 {
		verdict = "found errors"
	}
	if len(findings) > 0 {
		summary += "; " + CountFindings(findings)
	}
	fmt.Fprintf(w, "### nodekit %s %s: %s\n", command, verdict, summary)
}

func effectCell(action plan.Action) string {
	if action.Disruptive() {
		return "**" + string(action) + "**"
	}
	return string(action)
}

func writeFindingsTable(w io.Writer, findings report.Findings) {
	var rows [][]string
	for _, g := range groupByCause(findings) {
		f := g[0]
		var where []string
		for _, part := range []string{f.Pool, f.Object, f.Place(), f.Field} {
			if part != "" {
				where = append(where, code(part))
			}
		}
		if len(g) > 1 {
			where = append(where, "and "+g.others(code))
		}
		rows = append(rows, []string{"**" + string(f.Severity) + "** " + code(f.Rule), strings.Join(where, " "), prose(f.Message), prose(f.Fix)})
	}
	writeTable(w, "Findings", []string{"Rule", "Where", "Finding", "Fix"}, rows)
}

func writeTable(w io.Writer, title string, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	head := line(header) + strings.Repeat("|---", len(header)) + "|\n"
	fmt.Fprintf(w, "\n#### %s\n\n%s", title, head)
	written, size := 0, 0
	for _, row := range rows {
		text := line(row)
		if size += len(text); size > tableBytes {
			break
		}
		if written == visibleRows {
			fmt.Fprintf(w, "\n<details><summary>%d more</summary>\n\n%s", len(rows)-visibleRows, head)
		}
		fmt.Fprint(w, text)
		written++
	}
	if written > visibleRows {
		fmt.Fprint(w, "\n</details>\n")
	}
	if written < len(rows) {
		fmt.Fprintf(w, "\nLeft out to fit a comment: %s. The text and JSON output have them all.\n", report.Plural(len(rows)-written, "row"))
	}
}

// code puts a user's text in a code span, where GitHub reads no markup, mention or link.
func code(text string) string {
	if text == "" {
		return ""
	}
	// A table ends its cell at "|" even in a code span. With a backslash before it,
	// parsers disagree on whether the escape holds, so that pair is spelt out.
	text = strings.ReplaceAll(report.Safe(text), `\|`, `\\x7c`)
	text = strings.ReplaceAll(text, "|", `\|`)
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 || strings.HasSuffix(text, `\`) {
		text = " " + text + " "
	}
	return fence + text + fence
}

// prose leaves plain words as they are, and puts each run of other words in a code span.
func prose(text string) string {
	var parts, run []string
	flush := func() {
		if len(run) > 0 {
			// The sentence's own punctuation must not be copied with a path or a key.
			text := strings.Join(run, " ")
			bare := strings.TrimRight(text, ",;:")
			parts, run = append(parts, code(bare)+text[len(bare):]), nil
		}
	}
	open := 0 // brackets keep a snippet of YAML in one span
	for word := range strings.FieldsSeq(report.Safe(text)) {
		if open <= 0 && isPlainWord(word) {
			flush()
			parts = append(parts, word)
			continue
		}
		run = append(run, word)
		open = max(open, 0) + strings.Count(word, "{") + strings.Count(word, "[") - strings.Count(word, "}") - strings.Count(word, "]")
	}
	flush()
	return strings.Join(parts, " ")
}

func isPlainWord(word string) bool {
	word = strings.TrimRight(strings.TrimLeft(word, "("), ".,;:)")
	return !strings.ContainsFunc(word, func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && r != '-' && r != '\''
	}) && !strings.HasPrefix(word, "--")
}
