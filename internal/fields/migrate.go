package fields

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/ssa"
)

// Action is what became of one object.
type Action string

// The actions.
const (
	Unchanged Action = "unchanged"
	Planned   Action = "planned"
	Migrated  Action = "migrated"
	Gone      Action = "gone"
	Failed    Action = "failed"
)

// Outcome is the migration of one object.
type Outcome struct {
	Object string `json:"object"`
	Action Action `json:"action"`
	ssa.Plan
	findings report.Findings
}

// Migrations is the result of "fields migrate".
type Migrations struct {
	Findings report.Findings `json:"findings"`
	// Objects is left empty unless Migration.Keep is set.
	Objects []Outcome      `json:"objects"`
	Summary map[Action]int `json:"summary"`
}

// Migration migrates objects of one type, and gathers the result.
type Migration struct {
	Resource *Resource
	Options  ssa.Options
	// Last is nil for the last-applied annotation.
	Last  *unstructured.Unstructured
	Write bool
	// Keep holds every plan for the result, which for a large type takes much memory.
	Keep bool
	// Done is called after each object, with its number.
	Done func(n int, o Outcome)

	result Migrations
	count  int
}

// One migrates one object, adds its outcome to the result, and returns its error.
func (m *Migration) One(ctx context.Context, obj *unstructured.Unstructured) error {
	result, err := m.run(ctx, obj)
	if err != nil && ctx.Err() != nil {
		return err
	}
	o := Outcome{Object: Name(obj), Action: Unchanged, Plan: result.Plan, findings: findingsOf(Name(obj), result.Warnings)}
	switch {
	case apierrors.IsNotFound(err):
		o.Action = Gone
	case err != nil:
		o.Action = Failed
		message := strings.TrimPrefix(err.Error(), strings.ReplaceAll(o.Object, "//", "/")+": ")
		o.findings = append(o.findings, report.Finding{
			Severity: report.Error, Rule: rules.MigrationFailed, Object: o.Object, Message: message, Fix: m.Fix(err),
		})
	case result.Changed:
		o.Action = Migrated
	case result.Plan.Patch != nil:
		o.Action = Planned
	}
	if m.result.Summary == nil {
		m.result.Summary = map[Action]int{}
	}
	m.count++
	m.result.Summary[o.Action]++
	m.result.Findings = append(m.result.Findings, o.findings...)
	if m.Keep {
		m.result.Objects = append(m.result.Objects, o)
	}
	m.Done(m.count, o)
	return err
}

func (m *Migration) run(ctx context.Context, obj *unstructured.Unstructured) (ssa.Result, error) {
	opts := m.Options
	var err error
	if opts.RemovedVersions, err = m.Resource.removedVersions(ctx, obj, opts.Offline); err != nil {
		return ssa.Result{}, err
	}
	migrator, errs := ssa.NewMigrator(opts)
	if errs != nil {
		return ssa.Result{}, errs.ToAggregate()
	}
	if m.Write {
		return migrator.Migrate(ctx, m.Resource.in(obj.GetNamespace()), obj, m.Last)
	}
	return migrator.Preview(ctx, m.Resource.in(obj.GetNamespace()), obj, m.Last)
}

// Fix says what a user can do about an error from One, if that is known.
func (m *Migration) Fix(err error) string {
	switch {
	case errors.Is(err, ssa.ErrNoLast):
		return "name the object, and pass --last with the manifest that you last wrote, so that your fields can be told from other writers'; " +
			"or use --strategy whole, if nothing else writes under the old name"
	case strings.Contains(err.Error(), "last.apiVersion"):
		return "to read the object at the version of --last, name the type as RESOURCE.VERSION.GROUP"
	case apierrors.IsConflict(err):
		return "the object kept changing; run the command again"
	}
	return ""
}

// All migrates every selected object. One that fails does not stop the rest, unless
// several in a row show that the cluster is out of reach.
func (m *Migration) All(ctx context.Context, s Selection) error {
	const maxUnanswered = 3
	unanswered := 0
	return m.Resource.Each(ctx, s, func(obj *unstructured.Unstructured) error {
		err := m.One(ctx, obj)
		if _, lost := errors.AsType[*url.Error](err); lost || apierrors.IsUnauthorized(err) {
			unanswered++
		} else {
			unanswered = 0
		}
		if unanswered == maxUnanswered {
			return fmt.Errorf("lost the cluster: %w", err)
		}
		return ctx.Err()
	})
}

// Count returns the number of objects so far.
func (m *Migration) Count() int { return m.count }

// Result returns what has been done so far.
func (m *Migration) Result() Migrations {
	result := Migrations{Findings: m.result.Findings.Sorted(), Objects: append([]Outcome{}, m.result.Objects...), Summary: map[Action]int{}}
	slices.SortFunc(result.Objects, func(a, b Outcome) int { return strings.Compare(a.Object, b.Object) })
	for _, action := range actions() {
		result.Summary[action] = m.result.Summary[action]
	}
	return result
}

func actions() []Action { return []Action{Migrated, Planned, Unchanged, Gone, Failed} }

// WriteSummary counts the objects by action.
func (r Migrations) WriteSummary(w io.Writer) {
	total, parts := 0, []string{}
	for _, action := range actions() {
		if n := r.Summary[action]; n > 0 {
			total, parts = total+n, append(parts, fmt.Sprint(n, " ", action))
		}
	}
	if total == 0 {
		fmt.Fprintln(w, "No objects.")
		return
	}
	fmt.Fprintf(w, "%s: %s.", report.Plural(total, "object"), strings.Join(parts, ", "))
	if total == r.withoutSource() {
		fmt.Fprint(w, " No entry has a --from name: check its spelling, unless the migration is done.")
	}
	if r.Summary[Planned] > 0 {
		fmt.Fprint(w, " Nothing was written; add --write to migrate.")
	}
	fmt.Fprintln(w)
}

func (r Migrations) withoutSource() (n int) {
	for _, f := range r.Findings {
		if f.Rule == string(ssa.ReasonNoSource) {
			n++
		}
	}
	return n
}

// WriteText writes the plan and the findings of an object.
func (o Outcome) WriteText(w io.Writer, style printers.Style) {
	section := func(heading string, fields ssa.FieldSet) {
		if fields.Len() > 0 {
			fmt.Fprintf(w, "  %s\n", heading)
		}
		for _, path := range fields.Paths() {
			fmt.Fprintf(w, "    %s\n", report.Safe(path))
		}
	}
	if o.Action == Planned || o.Action == Migrated {
		fmt.Fprintf(w, "%s: %s\n", style.Bold(report.Safe(o.Object)), o.Action)
		for _, move := range o.Moves {
			section(report.Safe(fmt.Sprintf("moves from %s to %s:", move.From, move.To)), move.Fields)
		}
		for _, kept := range o.Kept {
			section(report.Safe(fmt.Sprintf("stays with %s:", kept.Owner)), kept.Fields)
		}
		if len(o.Moves) == 0 && o.Orphaned.Len() == 0 {
			for _, released := range o.Released {
				section(report.Safe(fmt.Sprintf("released by %s:", released.Owner)), released.Fields)
			}
		}
		section(style.Yellow("left with no owner:"), o.Orphaned)
		section(style.Red("deleted if the next apply leaves them out:"), o.Deletable)
		fmt.Fprintln(w)
	}
	printers.WriteFindings(w, style, o.findings)
}
