package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// csinodeFindingsShown is how many findings of one rule text output shows.
// One missing permission makes a finding for each of thousands of nodes.
const csinodeFindingsShown = 10

type csinodeResult struct {
	Findings report.Findings `json:"findings"`
	InStep   bool            `json:"inStep"`
	Mirrors  []csinodeMirror `json:"mirrors"`

	written, complete bool
	// missingDriver counts the mirrors that may be left in the middle of a replacement.
	missingDriver int
	// unconfirmed is true if a write that got no clear answer may have been stored.
	unconfirmed bool
}

type csinodeMirror struct {
	Name   string         `json:"name"`
	Source string         `json:"source"`
	InStep bool           `json:"inStep"`
	Reason csinode.Reason `json:"reason"`
	// Steps are those that diff planned, or those that sync wrote.
	Steps []csinodeStep `json:"steps"`
}

type csinodeStep struct {
	Action  csinode.Action `json:"action"`
	Reason  csinode.Reason `json:"reason"`
	Driver  string         `json:"driver"`
	Message string         `json:"message"`
}

func (f *csinodeFlags) result(outcome syncer.Report, written, complete bool) csinodeResult {
	result := csinodeResult{InStep: complete && outcome.InStep(), Mirrors: []csinodeMirror{}, written: written, complete: complete}
	var findings report.Findings
	for _, r := range outcome.Results {
		mirror := csinodeMirror{Name: r.Plan.Name, Source: r.Plan.Source, InStep: r.InStep(), Reason: r.Plan.Reason, Steps: []csinodeStep{}}
		steps := r.Applied
		if !written && r.Err == nil {
			steps = r.Plan.Steps
		}
		for _, step := range steps {
			mirror.Steps = append(mirror.Steps, csinodeStep{step.Action, step.Reason, step.Driver, step.Message})
		}
		result.Mirrors = append(result.Mirrors, mirror)
		result.unconfirmed = result.unconfirmed || r.Unconfirmed
		if errors.Is(r.Err, csinode.ErrDriverMissing) {
			result.missingDriver++
		}
		if keys := r.Plan.MissingTopologyLabels; len(keys) > 0 {
			findings = append(findings, report.Finding{
				Severity: report.Warning, Rule: rules.CSINodeTopologyLabelMissing, Object: "Node//" + r.Plan.Name,
				Message: "virtual cluster: the Node has no label for the topology keys " + strings.Join(keys, ", ") +
					", so a provisioner that uses topology fails on it",
				Fix: "copy these labels from the physical Node",
			})
		}
		if r.Err != nil {
			findings = append(findings, csinodeFailure(r))
		} else if r.Plan.Reason == csinode.ReasonNoSource {
			findings = append(findings, report.Finding{
				Severity: report.Note, Rule: rules.CSINodeNoSource, Object: "Node//" + r.Plan.Name,
				Message: fmt.Sprintf("physical cluster: there is no CSINode %q to mirror, so the scheduler sees no attach limit on this Node", r.Plan.Source),
			})
		}
	}
	for name, err := range outcome.Unmirrorable {
		findings = append(findings, report.Finding{
			Severity: report.Warning, Rule: rules.CSINodeNameTooLong, Object: "CSINode//" + name, Message: err.Error(),
			Fix: "give the physical node a shorter name, if it is to have a virtual Node",
		})
	}
	if len(outcome.Results) == 0 {
		findings = append(findings, report.Finding{
			Severity: report.Warning, Rule: rules.CSINodeNoNodes,
			Message: "virtual cluster: no Node has the label kubeocean.io/cluster-binding=" + f.binding,
			Fix:     "check --binding and --virtual-kubeconfig",
		})
	}
	result.Findings = findings.Sorted()
	return result
}

func csinodeFailure(r syncer.Result) report.Finding {
	f := report.Finding{Severity: report.Error, Rule: rules.CSINodeWriteFailed, Object: "CSINode//" + r.Plan.Name, Message: r.Err.Error()}
	switch {
	case errors.Is(r.Err, syncer.ErrMassDelete):
		f.Rule, f.Fix = rules.CSINodeMassDelete, "check that --physical-kubeconfig is the right cluster; if so, run with --allow-mass-delete"
	case errors.Is(r.Err, csinode.ErrDriverMissing):
		f.Fix = "sync again soon: until then the node may have no attach limit"
	case r.Plan.Reason == csinode.ReasonNodeMismatch:
		f.Rule, f.Object, f.Fix = rules.CSINodeNodeMismatch, "Node//"+r.Plan.Name, "correct the Node's labels, or check --cluster-id and --binding"
	case r.Plan.Reason == csinode.ReasonForeignObject:
		f.Rule, f.Fix = rules.CSINodeForeignObject, "delete that CSINode if nothing else needs it; the next sync creates the mirror"
	case r.Plan.Reason == csinode.ReasonMirrorTerminating:
		f.Rule, f.Fix = rules.CSINodeMirrorTerminating, "wait for the finalizers' owners; the next sync creates the mirror"
	case r.Plan.Reason == csinode.ReasonUnreadable:
		f.Rule = rules.CSINodeUnreadable
	}
	if f.Fix == "" && apierrors.IsForbidden(r.Err) {
		f.Fix = "compare the permissions with the csinode-syncer chart's, and check admission policies"
	}
	return f
}

func (r csinodeResult) write(s *streams, output string) error {
	if output == outputJSON {
		return printers.WriteJSON(s.out, r)
	}
	counts, outOfStep := map[csinode.Action]int{}, 0
	for _, mirror := range r.Mirrors {
		if !mirror.InStep {
			outOfStep++
		}
		for _, step := range mirror.Steps {
			counts[step.Action]++
			paint := s.style.Yellow
			switch step.Action {
			case csinode.ActionCreate:
				paint = s.style.Green
			case csinode.ActionDelete:
				paint = s.style.Red
			}
			fmt.Fprintln(s.out, paint(string(step.Action)), s.style.Bold(report.Safe(mirror.Name)))
			printers.WriteWrapped(s.out, "  ", step.Message)
		}
	}
	if len(counts) > 0 {
		fmt.Fprintln(s.out)
	}

	seen := map[string]int{}
	var shown report.Findings
	for _, f := range r.Findings {
		if seen[f.Rule]++; seen[f.Rule] <= csinodeFindingsShown {
			shown = append(shown, f)
		}
	}
	printers.WriteFindings(s.out, s.style, shown)
	if more := len(r.Findings) - len(shown); more > 0 {
		fmt.Fprintf(s.out, "%s like these; -o json lists all.\n\n", report.Plural(more, "more finding"))
	}
	fmt.Fprintln(s.out, r.summary(counts, outOfStep))
	return nil
}

func (r csinodeResult) summary(counts map[csinode.Action]int, outOfStep int) string {
	text := fmt.Sprintf("%s: %d in step, %d out of step.", report.Plural(len(r.Mirrors), "node"), len(r.Mirrors)-outOfStep, outOfStep)
	if !r.complete {
		text = "Stopped early. " + text
	}
	var steps []string
	for _, action := range []csinode.Action{csinode.ActionCreate, csinode.ActionUpdate, csinode.ActionReplaceDriver, csinode.ActionDelete} {
		if n := counts[action]; n > 0 {
			steps = append(steps, fmt.Sprintf("%d %s", n, action))
		}
	}
	switch {
	case len(steps) > 0 && r.written:
		text += "\nApplied: " + strings.Join(steps, ", ") + "."
	case len(steps) > 0:
		text += "\nTo apply: " + strings.Join(steps, ", ") + "."
	case r.written && slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Rule == rules.CSINodeWriteFailed }):
		text += "\nNo step was completed." // a write that failed may still have landed
	case r.unconfirmed:
		text += "\nNo write was confirmed, but one may have been stored."
	case r.written:
		text += "\nNothing was written."
	}
	if r.missingDriver > 0 {
		text += fmt.Sprintf("\n%s may lack a driver, and so an attach limit: sync again soon.", report.Plural(r.missingDriver, "mirror"))
	}
	return text
}
