package printers

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/plan"
)

func TestFindingsOfOneCauseAreShownAsOne(t *testing.T) {
	var p plan.Report
	for i := range 17 {
		object := fmt.Sprint("Deployment/default/w", i)
		p.Findings = append(p.Findings, plan.Finding{Severity: plan.SeverityError, Rule: "r", Pool: "a", Object: object, Message: object + " is stranded", GroupKey: "taint"})
	}
	p.Findings[16].GroupKey = "size"
	var text, markdown, github strings.Builder
	PlanText(&text, Style{}, p)
	PlanMarkdown(&markdown, p, false)
	PlanGitHub(&github, p)
	for _, out := range []string{text.String(), markdown.String(), github.String()} {
		if strings.Count(out, "is stranded") != 2 || !strings.Contains(out, "15 more") || !strings.Contains(out, "Deployment/default/w15") {
			t.Errorf("got:\n%s", out)
		}
	}
}

func TestAnnotationsPastGitHubsLimitAreCounted(t *testing.T) {
	p := plan.Report{Pools: []plan.Pool{{Name: "z", Action: plan.ActionReplace}}}
	for i := range 12 {
		p.Findings = append(p.Findings, plan.Finding{Severity: plan.SeverityWarning, Rule: "r", Message: fmt.Sprint("m", i)})
	}
	var out strings.Builder
	PlanGitHub(&out, p)
	got := out.String()
	if !strings.HasPrefix(got, "::warning title=nodekit replace::") || strings.Count(got, "::warning") != 10 ||
		!strings.Contains(got, "::4 more of this level") || !strings.Contains(got, "m11") {
		t.Errorf("got:\n%s", got)
	}
}

// A runner trims a line before it looks for a command.
func TestNoLineOfTextIsACommandToARunner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := hostilePlan(t)
		p.Findings[0].Message = strings.Repeat("x", rapid.IntRange(70, 80).Draw(t, "length")) + " " + p.Findings[0].Message
		name := hostile.Draw(t, "name")
		var out strings.Builder
		PlanText(&out, Style{}, p)
		PlanMarkdown(&out, p, true)
		ScheduleText(&out, Style{}, report.Schedule{
			Pools:     []report.ScheduledPool{{Name: name}},
			Workloads: []report.ScheduledWorkload{{Object: name, Placed: map[string]int{name: 1}}},
		})
		for line := range strings.Lines(out.String()) {
			if strings.HasPrefix(strings.TrimSpace(line), "::") || strings.Contains(line, "##[") {
				t.Fatalf("this is a command: %s", line)
			}
		}
	})
}

func TestCoverageLine(t *testing.T) {
	got := describeCoverage(report.Coverage{Pools: 1, Workloads: 2, Skipped: []report.Skipped{
		{Kind: "A", Count: 1, Reason: "kind not read"}, {Kind: "B", Count: 2, Reason: "kind not read"}, {Kind: "C", Count: 3, Reason: "invalid"},
	}})
	if want := "checked 1 pool and 2 workloads; not checked: 1 A and 2 B (kind not read); 3 C (invalid)."; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
