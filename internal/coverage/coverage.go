// Package coverage accounts for what a command did not check, so that a clean result
// never stands for input that was passed over.
package coverage

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/workload"
)

// Of counts the pools of a fleet and, unless set is nil, the workloads on them.
func Of(fleet *nodepool.Fleet, set *workload.Set) report.Coverage {
	coverage := report.Coverage{Pools: len(fleet.Pools)}
	unchecked := slices.Clone(fleet.Unchecked)
	for _, p := range fleet.Pools {
		partly := report.Unchecked{Kind: cmp.Or(p.Kind, "Pool")}
		if partly.Reason = "labels and taints not known"; p.Node.RegistrationUnknown {
			unchecked = append(unchecked, partly)
		}
		if partly.Reason = "node size not known"; set != nil && p.Node.Unsized != nil {
			unchecked = append(unchecked, partly)
		}
	}
	if set != nil {
		// One folder may be given for pools and for workloads. An object that either reader has used
		// is not unchecked.
		unchecked = notReadIn(unchecked, sets.New(set.Files...), set.Unchecked)
		ofPools := contains(unchecked)
		unchecked = append(unchecked, slices.DeleteFunc(notReadIn(set.Unchecked, fleet.Files, fleet.Unchecked), ofPools)...)
		for _, w := range slices.Concat(set.Workloads, set.Daemons) {
			if w.Invalid {
				unchecked = append(unchecked, report.Unchecked{Kind: w.Kind, Reason: "invalid"})
			} else {
				coverage.Workloads++
			}
		}
		for _, patch := range set.Patches {
			unchecked = append(unchecked, report.Unchecked{Kind: patch.Kind, Reason: "patch not applied"})
		}
	}
	coverage.Skipped = byKind(unchecked)
	return coverage
}

// notReadIn drops the objects that another reader has used: those in its files that it does not list as unchecked.
func notReadIn(objects []report.Unchecked, files sets.Set[string], unchecked []report.Unchecked) []report.Unchecked {
	alsoUnchecked := contains(unchecked)
	return slices.DeleteFunc(slices.Clone(objects), func(o report.Unchecked) bool {
		return o.Line > 0 && o.Reason == report.KindNotRead && files.Has(o.File) && !alsoUnchecked(o)
	})
}

// contains returns a test of whether an object in a file is among some others.
func contains(objects []report.Unchecked) func(report.Unchecked) bool {
	key := func(o report.Unchecked) report.Unchecked {
		o.Object = "" // a workload's has the default namespace filled in
		return o
	}
	keys := sets.New[report.Unchecked]()
	for _, o := range objects {
		keys.Insert(key(o))
	}
	return func(o report.Unchecked) bool { return o.Line > 0 && keys.Has(key(o)) }
}

func byKind(unchecked []report.Unchecked) []report.Skipped {
	counts := map[report.Skipped]int{}
	for _, u := range unchecked {
		counts[report.Skipped{Kind: u.Kind, Reason: u.Reason}]++
	}
	skipped := make([]report.Skipped, 0, len(counts))
	for entry, count := range counts {
		entry.Count = count
		skipped = append(skipped, entry)
	}
	slices.SortFunc(skipped, func(a, b report.Skipped) int {
		return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Kind, b.Kind))
	})
	return skipped
}

// Findings reports the objects that create or patch pods, and were not evaluated.
func Findings(severity report.Severity, fleet *nodepool.Fleet, set *workload.Set) (findings report.Findings) {
	if unread := notReadIn(set.MakePods, fleet.Files, fleet.Unchecked); len(unread) > 0 {
		var kinds []string
		for _, kind := range byKind(unread) {
			kinds = append(kinds, strconv.Itoa(kind.Count)+" "+kind.Kind)
		}
		findings = append(findings, unread[0].Finding(severity, rules.NotEvaluated,
			fmt.Sprintf("the pods of %s are not checked, since those objects are not read", report.List(kinds)),
			"add their rendered manifests, or their pods or controllers from kubectl get"))
	}
	for _, patch := range set.Patches {
		finding := patch.Finding(severity, rules.NotEvaluated, "",
			"this is a patch that bears on where the pods of "+patch.Object()+" fit, and it is not applied", "give the output of kustomize build")
		finding.Cause = "patch"
		findings = append(findings, finding)
	}
	return findings
}
