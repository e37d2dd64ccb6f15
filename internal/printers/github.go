package printers

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nodekit/nodekit/plan"

	"github.com/nodekit/nodekit/internal/report"
)

var (
	commandData     = strings.NewReplacer("%", "%25", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

// mostAnnotations is how many of each level GitHub shows for a step.
const mostAnnotations = 10

type annotation struct {
	level, file string
	line        int
	title       string
	lines       []string
}

// PlanGitHub writes the plan as GitHub Actions annotations, and then its summary.
func PlanGitHub(w io.Writer, p plan.Report) {
	var disruptive, others []annotation
	for _, pool := range changedPools(p) {
		a := annotation{"notice", pool.File, pool.Line, string(pool.Action), []string{"pool " + pool.Name + " " + phrase(pool)}}
		for _, change := range pool.Changes {
			a.lines = append(a.lines, fmt.Sprintf("%s: %s %s", change.Effect, change.Field, describe(change, report.Safe)))
		}
		if pool.Action.Disruptive() {
			a.level = "warning"
			disruptive = append(disruptive, a)
		} else {
			others = append(others, a)
		}
	}
	writeAnnotations(w, slices.Concat(disruptive, findingAnnotations(PlanFindings(p)), others))
	fmt.Fprintf(w, "Plan: %s.\n", planSummary(p))
	writeCost(w, Style{}, planCost(p, report.Safe))
	writeCoverage(w, Style{}, PlanCoverage(p))
}

// FindingsGitHub writes the findings of each cause as a GitHub Actions annotation.
func FindingsGitHub(w io.Writer, fs report.Findings) { writeAnnotations(w, findingAnnotations(fs)) }

func findingAnnotations(fs report.Findings) (annotations []annotation) {
	for _, g := range groupByCause(fs) {
		f := g[0]
		a := annotation{string(f.Severity), f.File, f.Line, f.Rule, []string{f.Message}}
		if f.Severity == report.Note {
			a.level = "notice"
		}
		if subject := strings.TrimSpace(cmp.Or(f.Pool, f.Object) + " " + f.Field); subject != "" {
			a.lines[0] = subject + ": " + f.Message
		}
		if len(g) > 1 {
			a.lines = append(a.lines, "and "+g.others(report.Safe))
		}
		if f.Fix != "" {
			a.lines = append(a.lines, "fix: "+f.Fix)
		}
		annotations = append(annotations, a)
	}
	return annotations
}

// writeAnnotations gives the last place of a level to a count of what does not fit.
// That still goes to the log, as plain lines.
func writeAnnotations(w io.Writer, annotations []annotation) {
	total, written := map[string]int{}, map[string]int{}
	for _, a := range annotations {
		total[a.level]++
	}
	for _, a := range annotations {
		written[a.level]++
		if total[a.level] <= mostAnnotations || written[a.level] < mostAnnotations {
			writeAnnotation(w, a)
			continue
		}
		if written[a.level] == mostAnnotations {
			writeAnnotation(w, annotation{level: a.level, title: "more", lines: []string{fmt.Sprintf(
				"%d more of this level are only in the log: GitHub shows %d", total[a.level]-mostAnnotations+1, mostAnnotations)}})
		}
		at := report.Location{File: a.file, Line: a.line}
		fmt.Fprintln(w, report.Safe(fmt.Sprintf("%s %s: %s: %s", a.level, a.title, at, strings.Join(a.lines, "; "))))
	}
}

func writeAnnotation(w io.Writer, a annotation) {
	var properties []string
	if a.file != "" {
		properties = append(properties, "file="+commandProperty.Replace(report.Safe(filepath.ToSlash(filepath.Clean(a.file)))))
		if a.line > 0 {
			properties = append(properties, "line="+strconv.Itoa(a.line))
		}
	}
	properties = append(properties, "title=nodekit "+commandProperty.Replace(a.title))
	for i := range a.lines {
		a.lines[i] = report.Safe(a.lines[i])
	}
	fmt.Fprintf(w, "::%s %s::%s\n", a.level, strings.Join(properties, ","), commandData.Replace(strings.Join(a.lines, "\n")))
}
