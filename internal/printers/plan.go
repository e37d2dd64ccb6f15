package printers

import (
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nodekit/nodekit/internal/report"
)

// describe words the change, with each value passed through show.
func describe(c report.Change, show func(string) string) string {
	value := func(text *string) string {
		const longest = 200
		if runes := []rune(*text); len(runes) > longest {
			return show(string(runes[:longest]) + "...")
		} else if *text == "" || strings.TrimSpace(*text) != *text {
			return show(strconv.Quote(*text))
		}
		return show(*text)
	}
	switch {
	case c.From == nil:
		return "+ " + value(c.To)
	case c.To == nil:
		return "- " + value(c.From)
	}
	return value(c.From) + " -> " + value(c.To)
}

// changedPools returns the pools that have an action, each under a name that no other has.
func changedPools(p report.Plan) []report.PoolPlan {
	uses := map[string]int{}
	for _, pool := range p.Pools {
		uses[pool.Name]++
	}
	var changed []report.PoolPlan
	for _, pool := range p.Pools {
		if uses[pool.Name] > 1 {
			pool.Name = path.Join(pool.Namespace, pool.Name)
		}
		if pool.Action != report.None {
			changed = append(changed, pool)
		}
	}
	return changed
}

func phrase(a report.Action) string {
	return map[report.Action]string{
		report.Create: "is created", report.Delete: "is deleted, with its nodes", report.InPlace: "changes in place",
		report.Unknown: "changes with an unknown effect", report.Replace: "has its nodes replaced",
	}[a]
}

// planSummary counts the pools by action, as in "1 to replace, 2 unchanged".
func planSummary(p report.Plan) string {
	counts := map[report.Action]int{}
	for _, pool := range p.Pools {
		counts[pool.Action]++
	}
	if counts[report.None] == len(p.Pools) {
		return "no changes to " + report.Plural(len(p.Pools), "pool")
	}
	var parts []string
	for _, kind := range []struct {
		action report.Action
		words  string
	}{
		{report.Replace, "to replace"}, {report.Delete, "to delete"}, {report.Unknown, "with unknown effect"},
		{report.InPlace, "to change in place"}, {report.Create, "to create"}, {report.None, "unchanged"},
	} {
		if n := counts[kind.action]; n > 0 {
			parts = append(parts, strconv.Itoa(n)+" "+kind.words)
		}
	}
	return strings.Join(parts, ", ")
}

func (s Style) action(action report.Action, text string) string {
	switch action {
	case report.Replace, report.Delete:
		return s.Red(text)
	case report.Unknown:
		return s.Yellow(text)
	}
	return s.Green(text)
}

// PlanText writes the plan for a terminal.
func PlanText(w io.Writer, style Style, p report.Plan) {
	symbols := map[report.Action]string{report.Create: "  +", report.Delete: "  -", report.InPlace: "  ~", report.Unknown: "  ?", report.Replace: "-/+"}
	for _, pool := range changedPools(p) {
		fmt.Fprintln(w, style.action(pool.Action, symbols[pool.Action]), style.Bold(report.Safe(pool.Name)), phrase(pool.Action))
		writeChanges(w, style, pool.Changes)
		fmt.Fprintln(w)
	}
	WriteFindings(w, style, p.Findings)
	fmt.Fprintf(w, "%s %s.\n", style.Bold("Plan:"), planSummary(p))
	if len(p.Findings) > 0 {
		fmt.Fprintf(w, "%s %s.\n", style.Bold("Findings:"), CountFindings(p.Findings))
	}
}

func writeChanges(w io.Writer, style Style, changes []report.Change) {
	const indent = len("    in-place  ")
	// Values line up, among the changes that fit on one line.
	width := 0
	fits := func(field int, values string) bool { return indent+field+2+utf8.RuneCountInString(values) <= Width }
	for _, change := range changes {
		if field := utf8.RuneCountInString(report.Safe(change.Field)); fits(field, describe(change, report.Safe)) {
			width = max(width, field)
		}
	}
	for _, change := range changes {
		field, values := report.Safe(change.Field), describe(change, report.Safe)
		fmt.Fprintf(w, "    %s  ", style.action(change.Effect, fmt.Sprintf("%-8s", change.Effect)))
		if utf8.RuneCountInString(field) <= width && fits(width, values) {
			fmt.Fprintf(w, "%-*s  %s\n", width, field, values)
		} else {
			fmt.Fprintln(w, field)
			WriteWrapped(w, strings.Repeat(" ", indent+2), values)
		}
	}
}
