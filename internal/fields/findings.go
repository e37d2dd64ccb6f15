package fields

import (
	"fmt"
	"strings"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/ssa"
)

func advice(reason ssa.Reason) (severity report.Severity, fix string) {
	switch reason {
	case ssa.ReasonStuck, ssa.ReasonForeignMarker, ssa.ReasonSelfConflict:
		return report.Warning, "if the applier has replaced that writer, move its fields with nodekit fields migrate"
	case ssa.ReasonAnonymousOwner:
		return report.Warning, "take your fields from it with nodekit fields migrate"
	case ssa.ReasonOrphanAtRisk:
		return report.Warning, "unless they are defaults, have whoever wrote them apply them"
	case ssa.ReasonBlockingDefault:
		return report.Warning, "before you change the type, apply once with rollingUpdate: {} in the strategy; the next apply can then leave it out"
	case ssa.ReasonSourceKeeps:
		return report.Warning, "if they are yours, run it again with --last set to the manifest that holds their values"
	case ssa.ReasonOtherVersion:
		return report.Warning, "before removing that version, write the object at the current one; after, run nodekit fields migrate"
	case ssa.ReasonLifetimeFields:
		return report.Warning, "use --strategy selective, unless the new manager applies these too"
	case ssa.ReasonOffline, ssa.ReasonRebuilt, ssa.ReasonRemovedVersion, ssa.ReasonForeignInItem:
		return report.Warning, ""
	}
	return report.Note, ""
}

func findingsOf(object string, warnings []ssa.Warning) (findings report.Findings) {
	const named = 5
	for _, w := range warnings {
		f := report.Finding{Rule: string(w.Reason), Object: object, Message: w.Message}
		f.Severity, f.Fix = advice(w.Reason)
		switch paths := w.Fields.Paths(); {
		case len(paths) > named:
			f.Message += fmt.Sprintf(": %s and %d more", strings.Join(paths[:named], ", "), len(paths)-named)
		case len(paths) > 1:
			f.Message += ": " + strings.Join(paths, ", ")
		case len(paths) == 1:
			f.Field = paths[0]
		}
		findings = append(findings, f)
	}
	return findings
}
