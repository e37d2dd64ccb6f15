package printers

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/nodekit/nodekit/plan"

	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/internal/report"
)

// hostile generates text made of what means something to a terminal, Markdown or a runner.
var hostile = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
	"a", " ", "|", `\`, "`", "``", "<img src=x>", "</details>", "\n", "\r", "\n::error::x", "::", "##[error]", "%0A", ",", "\x1b[2J", "\u009b", "\u202e", "\xff",
	"**", "_", "[", "]", "(", ")", "{", "}", "@all", "#1", "https://example.com", "&amp;", "$x$", "-", "~~",
}), 1, 8), func(parts []string) string { return strings.Join(parts, "") })

func hostilePlan(t *rapid.T) plan.Report {
	text := func() string { return hostile.Draw(t, "text") }
	return plan.Report{
		Pools:    []plan.Pool{{Name: text(), File: text(), Line: 1, Action: plan.ActionReplace, Changes: []plan.Change{{Field: text(), From: new(text()), To: new(text()), Effect: plan.ActionReplace}}}},
		Findings: []plan.Finding{{Severity: plan.SeverityError, Rule: "rule", Pool: text(), Object: text(), Field: text(), File: text(), Line: 2, Message: text(), Fix: text()}},
	}
}

func requirePrintable(t *rapid.T, output string) {
	if strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
		t.Fatalf("a control character got through: %q", output)
	}
}

func TestTextStaysTextInATerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out strings.Builder
		PlanText(&out, Style{}, hostilePlan(t))
		requirePrintable(t, out.String())
	})
}

// outsideCode removes code spans by CommonMark's rule: a run of backticks is closed
// by the next run of the same length.
func outsideCode(cell string) string {
	runs := regexp.MustCompile("`+").FindAllStringIndex(cell, -1)
	for i, open := range runs {
		for _, closing := range runs[i+1:] {
			if closing[1]-closing[0] == open[1]-open[0] {
				return cell[:open[0]] + outsideCode(cell[closing[1]:])
			}
		}
	}
	return cell
}

func TestTextStaysTextInMarkdown(t *testing.T) {
	ours := strings.NewReplacer("**error**", "", "**replace**", "", " -> ", "")
	rapid.Check(t, func(t *rapid.T) {
		var out strings.Builder
		PlanMarkdown(&out, hostilePlan(t), false)
		requirePrintable(t, out.String())
		lines := strings.Split(out.String(), "\n")
		if len(lines) != 16 || strings.Contains(out.String(), `\\|`) {
			t.Fatalf("the tables are broken:\n%s", out.String())
		}
		for _, row := range []string{lines[6], lines[12]} {
			cells := strings.Split(strings.ReplaceAll(row, `\|`, "!"), "|")
			if len(cells) != 6 {
				t.Fatalf("the row has %d cells: %s", len(cells)-2, row)
			}
			for _, cell := range cells {
				if rest := ours.Replace(outsideCode(cell)); strings.ContainsAny(rest, "`<>*_[]@#&$~\\/!") {
					t.Fatalf("%q is outside a code span in: %s", rest, row)
				}
			}
		}
	})
}

func TestTextStaysTextInAnnotations(t *testing.T) {
	command := regexp.MustCompile(`^::(error|warning) file=[^,:]*,line=\d,title=nodekit \w+::`)
	rapid.Check(t, func(t *rapid.T) {
		var out strings.Builder
		PlanGitHub(&out, hostilePlan(t))
		requirePrintable(t, out.String())
		lines := strings.Split(out.String(), "\n")
		if len(lines) != 5 || !command.MatchString(lines[0]) || !command.MatchString(lines[1]) || strings.Contains(out.String(), "##[") {
			t.Fatalf("the commands are broken:\n%s", out.String())
		}
	})
}

func TestPunctuationStaysOutsideCode(t *testing.T) {
	if got, want := prose("in spec.a, set b.c; then stop"), "in `spec.a`, set `b.c`; then stop"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnnotation(t *testing.T) {
	var out strings.Builder
	FindingsGitHub(&out, report.Findings{{Severity: report.Note, Rule: "r", Pool: "p", Field: "f", File: "./a,b/c.yaml", Line: 3, Message: "50%", Fix: "x"}})
	if want := "::notice file=a%2Cb/c.yaml,line=3,title=nodekit r::p f: 50%25%0Afix: x\n"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
}

func TestLongListsFoldAndFitAComment(t *testing.T) {
	for pools, want := range map[int][]string{
		10:   {"passed: 1 to delete, 9 to create"},
		11:   {"<details><summary>1 more</summary>", "</details>"},
		5000: {"</details>", "Left out to fit a comment"},
	} {
		var p plan.Report
		for i := range pools {
			p.Pools = append(p.Pools, plan.Pool{Name: fmt.Sprint("pool-", i), Action: plan.ActionCreate})
			p.Findings = append(p.Findings, plan.Finding{Severity: plan.SeverityNote, Rule: "r", Message: "m"})
		}
		p.Pools[pools-1].Action = plan.ActionDelete
		var out strings.Builder
		PlanMarkdown(&out, p, true)
		visible, _, folded := strings.Cut(out.String(), "<details>")
		if out.Len() > 65_536 || folded != (pools > 10) || !strings.Contains(visible, "**delete**") {
			t.Errorf("%d pools: %d bytes, starting with:\n%s", pools, out.Len(), visible)
		}
		for _, part := range want {
			if !strings.Contains(out.String(), part) {
				t.Errorf("%d pools: no %q", pools, part)
			}
		}
	}
}
