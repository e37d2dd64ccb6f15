package printers

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/report"
)

// writeCoverage writes the last line of a result. It is not wrapped, so that it can be picked out.
func writeCoverage(w io.Writer, style Style, coverage report.Coverage) {
	fmt.Fprintln(w, style.Bold("Coverage:"), report.Safe(describeCoverage(coverage)))
}

// describeCoverage takes the skipped kinds to be sorted by reason.
func describeCoverage(coverage report.Coverage) string {
	checked := "checked " + report.Plural(coverage.Pools, "pool")
	var unchecked, kinds []string
	if coverage.Workloads > 0 {
		checked += " and " + report.Plural(coverage.Workloads, "workload")
	} else {
		unchecked = append(unchecked, "workloads")
	}
	for i, skipped := range coverage.Skipped {
		counted := fmt.Sprintf("%d %.80s", skipped.Count, skipped.Kind)
		if slices.Contains([]string{"file", "folder", "finding"}, skipped.Kind) { // words, and no API's kinds
			counted = report.Plural(skipped.Count, skipped.Kind)
		}
		kinds = append(kinds, counted)
		if i+1 == len(coverage.Skipped) || coverage.Skipped[i+1].Reason != skipped.Reason {
			unchecked, kinds = append(unchecked, report.List(kinds)+" ("+skipped.Reason+")"), nil
		}
	}
	if unchecked == nil {
		return checked + "; nothing skipped."
	}
	return checked + "; not checked: " + strings.Join(unchecked, "; ") + "."
}
