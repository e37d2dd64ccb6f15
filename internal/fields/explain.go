package fields

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/ssa"
)

// Explanations is the result of "fields explain".
type Explanations struct {
	Findings report.Findings `json:"findings"`
	Objects  []Explained     `json:"objects"`
}

// Explained is the ownership of one object.
type Explained struct {
	Object string `json:"object"`
	ssa.Explanation
	findings report.Findings
}

// ExplainDocuments explains each document that it can, and joins an error for each other.
func ExplainDocuments(documents []*manifest.Document) (Explanations, error) {
	result := Explanations{Findings: report.Findings{}, Objects: []Explained{}}
	var errs []error
	for _, d := range documents {
		if err := result.addDocument(d); err != nil {
			errs = append(errs, err)
		}
	}
	for _, fault := range manifest.Errors(errors.Join(errs...)) {
		result.Findings = append(result.Findings, fault.Finding())
	}
	result.Findings = result.Findings.Sorted()
	return result, errors.Join(errs...)
}

func (e *Explanations) addDocument(d *manifest.Document) error {
	obj, err := Read(d)
	if err != nil {
		return err
	}
	if err = e.add(obj, d.File, d.Root.Line()); err == nil {
		return nil
	}
	fault := &manifest.Error{File: d.File, Line: d.Root.LineOf("metadata.managedFields"), Message: err.Error()}
	if d.Kind != "" {
		fault.Message = d.Object() + ": " + fault.Message
	}
	if errors.Is(err, ssa.ErrNoManagedFields) {
		fault.Fix = "kubectl leaves them out unless asked: use kubectl get -o yaml --show-managed-fields"
	}
	return fault
}

// Read returns a document as an object. An error about a Secret has only the file and the line.
func Read(d *manifest.Document) (*unstructured.Unstructured, error) {
	obj, err := d.Unstructured()
	if faults := manifest.Errors(err); len(faults) > 0 && d.Kind == "Secret" {
		const message = "this line would be misread; the details are withheld, as they could quote the Secret"
		return nil, &manifest.Error{File: d.File, Line: faults[0].Line, Message: message}
	}
	return obj, err
}

// ExplainLive explains an object that was read from a cluster.
func ExplainLive(obj *unstructured.Unstructured) (Explanations, error) {
	var result Explanations
	err := result.add(obj, "", 0)
	if errors.Is(err, ssa.ErrNoManagedFields) {
		err = fmt.Errorf("%w: the server does not track its owners, or has lost them; nodekit fields migrate can rebuild them", err)
	}
	if err != nil {
		return result, fmt.Errorf("%s: %w", Name(obj), err)
	}
	result.Findings = result.Findings.Sorted()
	return result, nil
}

func (e *Explanations) add(obj *unstructured.Unstructured, file string, line int) error {
	explanation, err := ssa.Explain(obj)
	if err != nil {
		return err
	}
	findings := findingsOf(Name(obj), explanation.Warnings)
	for i := range findings {
		findings[i].File, findings[i].Line = file, line
	}
	e.Findings = append(e.Findings, findings...)
	e.Objects = append(e.Objects, Explained{Name(obj), explanation, findings.Sorted()})
	return nil
}

// WriteText writes a table of fields for each object, and then what is in danger.
func (e Explanations) WriteText(w io.Writer, style printers.Style) {
	const widestColumn = 60
	for i, x := range e.Objects {
		if i > 0 {
			fmt.Fprintln(w)
		}
		width, versions := len("FIELD"), map[string]bool{}
		for _, f := range x.Fields {
			width = max(width, min(widestColumn, utf8.RuneCountInString(f.Path)))
		}
		for _, h := range x.Owners {
			versions[h.Owner.APIVersion] = true
		}
		fmt.Fprintf(w, "%s\n  %-*s  OWNERS\n", style.Bold(report.Safe(x.Object)), width, "FIELD")
		for _, f := range x.Fields {
			owners := make([]string, len(f.Owners))
			for i, o := range f.Owners {
				owners[i] = o.String()
				if len(versions) > 1 {
					owners[i] += " at " + o.APIVersion
				}
			}
			text := report.Safe(strings.Join(owners, ", "))
			if len(owners) == 0 {
				text = style.Yellow("nobody")
			} else if len(owners) > 1 {
				text = style.Yellow("shared:") + " " + text
			}
			fmt.Fprintf(w, "  %-*s  %s\n", width, report.Safe(f.Path), text)
		}
		fmt.Fprintln(w)
		printers.WriteFindings(w, style, x.findings)
		summary := fmt.Sprintf("%s, %d shared, %d with no owner", report.Plural(len(x.Fields), "field"), x.Shared.Len(), x.Unowned.Len())
		if len(x.findings) > 0 {
			summary += "; " + printers.CountFindings(x.findings)
		}
		fmt.Fprintln(w, summary+".")
	}
}
