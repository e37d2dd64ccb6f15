package printers

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/plan"
)

// drawNodes draws a box for each node of a step, or one for all that are alike if they are many.
func drawNodes(step plan.RolloutStep) string {
	const mostDrawn = 3
	var boxes []string
	for _, state := range []struct {
		name  string
		count int
	}{{"draining", step.Draining}, {"old", step.Old}, {"new", step.New}, {"starting", step.Starting}} {
		if state.count > mostDrawn {
			boxes = append(boxes, "["+strconv.Itoa(state.count)+" "+state.name+"]")
			continue
		}
		for range state.count {
			boxes = append(boxes, "["+state.name+"]")
		}
	}
	return strings.Join(boxes, " ")
}

// drawSteps returns the lines that show a rollout up to the drain that does not end.
// What waits there has the last line to itself, and is the only text that may be the user's.
func drawSteps(steps []plan.RolloutStep) (lines []string, waiting string) {
	width := 0
	for _, step := range steps {
		width = max(width, len(drawNodes(step)))
	}
	last := len(steps) - 1
	digits := len(strconv.Itoa(steps[last].Number))
	for i, step := range steps {
		if i > 0 && step.Number > steps[i-1].Number+1 {
			lines = append(lines, "...")
		}
		event := step.Event
		if i == last {
			event = "stops here"
		}
		lines = append(lines, fmt.Sprintf("%*d  %-*s  %s", digits, step.Number, width, drawNodes(step), event))
	}
	return lines, steps[last].Event
}

// wrapAfter moves the outcome to a line of its own if the summary is too wide.
func wrapAfter(column int, summary string) string {
	if column+len(summary) <= Width {
		return summary
	}
	return strings.Replace(summary, "; ", ";\n"+strings.Repeat(" ", column), 1)
}

func writeRollout(w io.Writer, style Style, r *plan.Rollout) {
	const indent = "      "
	if r == nil {
		return
	}
	label := "rollout "
	if r.Result == plan.RolloutBlocked {
		label = style.Red(label)
	}
	fmt.Fprintf(w, "    %s  %s\n", label, wrapAfter(len("    in-place  "), r.Summary))
	if len(r.Steps) == 0 {
		return
	}
	lines, waiting := drawSteps(r.Steps)
	for _, line := range lines {
		fmt.Fprintln(w, indent+line)
	}
	WriteWrapped(w, indent, report.Safe(waiting))
}

// writeRolloutsMarkdown lists the rollouts that stop first, and draws the first few of them.
func writeRolloutsMarkdown(w io.Writer, pools []plan.Pool) {
	const mostDrawn = 3
	var stopping, others []plan.Pool
	for _, pool := range pools {
		switch {
		case pool.Rollout == nil:
		case len(pool.Rollout.Steps) > 0 || pool.Rollout.Result == plan.RolloutBlocked:
			stopping = append(stopping, pool)
		default:
			others = append(others, pool)
		}
	}
	all := append(stopping, others...)
	if len(all) > 0 {
		fmt.Fprint(w, "\n#### Rollouts\n\n")
	}
	for i, pool := range all[:min(len(all), visibleRows)] {
		fmt.Fprintf(w, "- %s %s\n", code(pool.Name), pool.Rollout.Summary)
		if len(pool.Rollout.Steps) > 0 && i < mostDrawn {
			lines, waiting := drawSteps(pool.Rollout.Steps)
			fmt.Fprintf(w, "  ```text\n  %s\n  ```\n  %s\n", strings.Join(lines, "\n  "), prose(waiting))
		}
	}
	if len(all) > visibleRows {
		fmt.Fprintf(w, "- and %d more, in the text and JSON output\n", len(all)-visibleRows)
	}
}
