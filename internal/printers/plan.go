package printers

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nodekit/nodekit/plan"

	"github.com/nodekit/nodekit/internal/report"
)

// PlanFindings returns a plan's findings in the form that every command has.
func PlanFindings(p plan.Report) report.Findings {
	findings := make(report.Findings, len(p.Findings))
	for i, f := range p.Findings {
		findings[i] = report.Finding{
			Severity: report.Severity(f.Severity), Rule: f.Rule, Pool: f.Pool, Object: f.Object,
			Field: f.Field, File: f.File, Line: f.Line, Message: f.Message, Fix: f.Fix, Cause: f.GroupKey,
		}
	}
	return findings
}

// PlanCoverage does the same for its coverage.
func PlanCoverage(p plan.Report) report.Coverage {
	coverage := report.Coverage{Pools: p.Coverage.Pools, Workloads: p.Coverage.Workloads}
	for _, skipped := range p.Coverage.Skipped {
		coverage.Skipped = append(coverage.Skipped, report.Skipped(skipped))
	}
	return coverage
}

// describe words the change, with each value passed through show.
func describe(c plan.Change, show func(string) string) string {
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
	case c.To != nil && *c.From == report.Hidden && *c.To == report.Hidden:
		return "changed " + show(report.Hidden)
	case c.To == nil:
		return "- " + value(c.From)
	}
	return value(c.From) + " -> " + value(c.To)
}

// changedPools returns the pools that have an action, each under a name that no other has.
func changedPools(p plan.Report) []plan.Pool {
	uses := map[string]int{}
	for _, pool := range p.Pools {
		uses[pool.Name]++
	}
	var changed []plan.Pool
	for _, pool := range p.Pools {
		if uses[pool.Name] > 1 {
			pool.Name = path.Join(pool.Namespace, pool.Name)
		}
		if pool.Action != plan.ActionNone {
			changed = append(changed, pool)
		}
	}
	return changed
}

// disruptiveFirst keeps what matters most where a list is cut.
func disruptiveFirst(pools []plan.Pool) []plan.Pool {
	rest := slices.DeleteFunc(slices.Clone(pools), func(p plan.Pool) bool { return p.Action.Disruptive() })
	return append(slices.DeleteFunc(pools, func(p plan.Pool) bool { return !p.Action.Disruptive() }), rest...)
}

func phrase(pool plan.Pool) string {
	if pool.HeldReason != "" {
		return "keeps its nodes for now: " + pool.HeldReason
	}
	return map[plan.Action]string{
		plan.ActionCreate: "is created", plan.ActionDelete: "is deleted, with its nodes", plan.ActionInPlace: "changes in place",
		plan.ActionUnknown: "changes with an unknown effect", plan.ActionReplace: "has its nodes replaced",
	}[pool.Action]
}

// planSummary counts the pools by action, as in "1 to replace, 2 unchanged".
func planSummary(p plan.Report) string {
	const held plan.Action = "held"
	counts := map[plan.Action]int{}
	for _, pool := range p.Pools {
		if pool.HeldReason != "" {
			pool.Action = held
		}
		counts[pool.Action]++
	}
	if counts[plan.ActionNone] == len(p.Pools) {
		return "no changes to " + report.Plural(len(p.Pools), "pool")
	}
	var parts []string
	for _, kind := range []struct {
		action plan.Action
		words  string
	}{
		{plan.ActionReplace, "to replace"}, {held, "held"}, {plan.ActionDelete, "to delete"}, {plan.ActionUnknown, "with unknown effect"},
		{plan.ActionInPlace, "to change in place"}, {plan.ActionCreate, "to create"}, {plan.ActionNone, "unchanged"},
	} {
		if n := counts[kind.action]; n > 0 {
			parts = append(parts, strconv.Itoa(n)+" "+kind.words)
		}
	}
	return strings.Join(parts, ", ")
}

func (s Style) action(action plan.Action, text string) string {
	switch action {
	case plan.ActionReplace, plan.ActionDelete:
		return s.Red(text)
	case plan.ActionUnknown:
		return s.Yellow(text)
	}
	return s.Green(text)
}

// PlanText writes the plan for a terminal.
func PlanText(w io.Writer, style Style, p plan.Report) {
	symbols := map[plan.Action]string{plan.ActionCreate: "  +", plan.ActionDelete: "  -", plan.ActionInPlace: "  ~", plan.ActionUnknown: "  ?", plan.ActionReplace: "-/+"}
	for _, pool := range changedPools(p) {
		fmt.Fprintln(w, style.action(pool.Action, symbols[pool.Action]), style.Bold(report.Safe(pool.Name)), phrase(pool))
		writeChanges(w, style, pool.Changes)
		writeRollout(w, style, pool.Rollout)
		fmt.Fprintln(w)
	}
	findings := PlanFindings(p)
	writeGroups(w, style, groupByCause(findings))
	fmt.Fprintf(w, "%s %s.\n", style.Bold("Plan:"), planSummary(p))
	writeCost(w, style, planCost(p, report.Safe))
	if len(p.Findings) > 0 {
		fmt.Fprintf(w, "%s %s.\n", style.Bold("Findings:"), CountFindings(findings))
	}
	writeCoverage(w, style, PlanCoverage(p))
}

func writeChanges(w io.Writer, style Style, changes []plan.Change) {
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
