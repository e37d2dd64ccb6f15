package report

import (
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Action is what a plan does to a pool. A change's effect is InPlace, Unknown or Replace.
type Action string

// The actions.
const (
	None    Action = "none"
	Create  Action = "create"
	Delete  Action = "delete"
	InPlace Action = "in-place"
	Unknown Action = "unknown"
	Replace Action = "replace"
)

// Disruptive reports whether running nodes will, or may, go away.
func (a Action) Disruptive() bool { return a == Replace || a == Delete || a == Unknown }

// Plan is the result of the plan command.
type Plan struct {
	Findings Findings   `json:"findings"`
	Pools    []PoolPlan `json:"pools"`
}

// PoolPlan is what happens to one pool.
type PoolPlan struct {
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	Action    Action   `json:"action"`
	Changes   []Change `json:"changes"`
	File      string   `json:"-"`
	Line      int      `json:"-"`
}

// Change is a field that differs. From is nil for an addition, and To for a removal.
type Change struct {
	Field  string  `json:"field"`
	From   *string `json:"from"`
	To     *string `json:"to"`
	Effect Action  `json:"effect"`
}

// describe words the change, with each value passed through show.
func (c Change) describe(show func(string) string) string {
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

// changed returns the pools that have an action, each under a name that no other has.
func (p Plan) changed() []PoolPlan {
	uses := map[string]int{}
	for _, pool := range p.Pools {
		uses[pool.Name]++
	}
	var changed []PoolPlan
	for _, pool := range p.Pools {
		if uses[pool.Name] > 1 {
			pool.Name = path.Join(pool.Namespace, pool.Name)
		}
		if pool.Action != None {
			changed = append(changed, pool)
		}
	}
	return changed
}

func (a Action) phrase() string {
	return map[Action]string{
		Create: "is created", Delete: "is deleted, with its nodes", InPlace: "changes in place",
		Unknown: "changes with an unknown effect", Replace: "has its nodes replaced",
	}[a]
}

// Summary counts the pools by action, as in "1 to replace, 2 unchanged".
func (p Plan) Summary() string {
	counts := map[Action]int{}
	for _, pool := range p.Pools {
		counts[pool.Action]++
	}
	if counts[None] == len(p.Pools) {
		return "no changes to " + Plural(len(p.Pools), "pool")
	}
	var parts []string
	for _, kind := range []struct {
		action Action
		words  string
	}{
		{Replace, "to replace"}, {Delete, "to delete"}, {Unknown, "with unknown effect"},
		{InPlace, "to change in place"}, {Create, "to create"}, {None, "unchanged"},
	} {
		if n := counts[kind.action]; n > 0 {
			parts = append(parts, strconv.Itoa(n)+" "+kind.words)
		}
	}
	return strings.Join(parts, ", ")
}

func (s Style) action(action Action, text string) string {
	switch action {
	case Replace, Delete:
		return s.Red(text)
	case Unknown:
		return s.Yellow(text)
	}
	return s.Green(text)
}

// WriteText writes the plan for a terminal.
func (p Plan) WriteText(w io.Writer, style Style) {
	symbols := map[Action]string{Create: "  +", Delete: "  -", InPlace: "  ~", Unknown: "  ?", Replace: "-/+"}
	for _, pool := range p.changed() {
		fmt.Fprintln(w, style.action(pool.Action, symbols[pool.Action]), style.Bold(Safe(pool.Name)), pool.Action.phrase())
		writeChanges(w, style, pool.Changes)
		fmt.Fprintln(w)
	}
	WriteFindings(w, style, p.Findings)
	fmt.Fprintf(w, "%s %s.\n", style.Bold("Plan:"), p.Summary())
	if len(p.Findings) > 0 {
		fmt.Fprintf(w, "%s %s.\n", style.Bold("Findings:"), p.Findings.Summary())
	}
}

func writeChanges(w io.Writer, style Style, changes []Change) {
	const indent = len("    in-place  ")
	// Values line up, among the changes that fit on one line.
	width := 0
	fits := func(field int, values string) bool { return indent+field+2+utf8.RuneCountInString(values) <= Width }
	for _, change := range changes {
		if field := utf8.RuneCountInString(Safe(change.Field)); fits(field, change.describe(Safe)) {
			width = max(width, field)
		}
	}
	for _, change := range changes {
		field, values := Safe(change.Field), change.describe(Safe)
		fmt.Fprintf(w, "    %s  ", style.action(change.Effect, fmt.Sprintf("%-8s", change.Effect)))
		if utf8.RuneCountInString(field) <= width && fits(width, values) {
			fmt.Fprintf(w, "%-*s  %s\n", width, field, values)
		} else {
			fmt.Fprintln(w, field)
			WriteWrapped(w, strings.Repeat(" ", indent+2), values)
		}
	}
}
