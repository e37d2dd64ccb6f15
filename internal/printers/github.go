package printers

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nodekit/nodekit/internal/report"
)

// The runner also reads "##[command]" anywhere in a line, so that is broken up too.
var (
	commandData     = strings.NewReplacer("%", "%25", "\n", "%0A", "##[", "## [")
	commandProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C", "##[", "## [")
)

// PlanGitHub writes the plan as GitHub Actions annotations, and then its summary.
func PlanGitHub(w io.Writer, p report.Plan) {
	FindingsGitHub(w, p.Findings)
	for _, pool := range changedPools(p) {
		lines := []string{"pool " + pool.Name + " " + phrase(pool.Action)}
		for _, change := range pool.Changes {
			lines = append(lines, fmt.Sprintf("%s: %s %s", change.Effect, change.Field, describe(change, report.Safe)))
		}
		level := "notice"
		if pool.Action.Disruptive() {
			level = "warning"
		}
		writeAnnotation(w, level, pool.File, pool.Line, string(pool.Action), lines)
	}
	fmt.Fprintf(w, "Plan: %s.\n", planSummary(p))
}

// FindingsGitHub writes each finding as a GitHub Actions annotation at its file and line.
func FindingsGitHub(w io.Writer, fs report.Findings) {
	for _, f := range fs {
		level := string(f.Severity)
		if f.Severity == report.Note {
			level = "notice"
		}
		message := f.Message
		if subject := strings.TrimSpace(cmp.Or(f.Pool, f.Object) + " " + f.Field); subject != "" {
			message = subject + ": " + message
		}
		lines := []string{message}
		if f.Fix != "" {
			lines = append(lines, "fix: "+f.Fix)
		}
		writeAnnotation(w, level, f.File, f.Line, f.Rule, lines)
	}
}

func writeAnnotation(w io.Writer, level, file string, line int, title string, lines []string) {
	var properties []string
	if file != "" {
		properties = append(properties, "file="+commandProperty.Replace(report.Safe(filepath.ToSlash(filepath.Clean(file)))))
		if line > 0 {
			properties = append(properties, "line="+strconv.Itoa(line))
		}
	}
	properties = append(properties, "title=nodekit "+commandProperty.Replace(title))
	for i := range lines {
		lines[i] = report.Safe(lines[i])
	}
	fmt.Fprintf(w, "::%s %s::%s\n", level, strings.Join(properties, ","), commandData.Replace(strings.Join(lines, "\n")))
}
