package source

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// patchFields hold the patches that a GitOps controller applies to the files that it deploys.
var patchFields = map[string][]string{
	"kustomize.toolkit.fluxcd.io/Kustomization": {"spec", "patches"},
	"argoproj.io/Application":                   {"spec", "source", "kustomize", "patches"},
}

// addDeployTimeEdits warns of what is done to a pool's objects between their files and the cluster.
// A change to that would otherwise give a clean plan.
func addDeployTimeEdits(in *nodepool.Input, fleet *nodepool.Fleet) {
	used := slices.DeleteFunc(slices.Clone(in.Documents), func(d *manifest.Document) bool { return !in.Used.Has(d) })
	warn := func(about *manifest.Document, at report.Location, cause, message string) {
		finding := at.Finding(report.Warning, rules.NotEvaluated, message, "give the rendered objects, such as the output of flux build")
		finding.Cause = cause
		id := nodepool.ID{Cluster: about.Root.Get("spec", "clusterName").Value()}
		fleet.ClusterFindings = append(fleet.ClusterFindings, nodepool.ClusterFinding{ID: id, Finding: finding})
	}
	for _, d := range used {
		if path, names := d.Variables(); len(names) > 0 {
			fleet.Unchecked = append(fleet.Unchecked, report.Unchecked{Kind: cmp.Or(d.Kind, "Pool"), Reason: "variables not substituted"})
			warn(d, d.Location(path), "variables",
				fmt.Sprintf("this holds %s, not substituted, so a change to a variable's value is not seen", report.List(names)))
		}
	}
	// A patch that only the old side has, or that is among the workloads, counts too.
	for _, d := range slices.Concat(in.Documents, in.Others) {
		if d.Kind != "Kustomization" && d.Kind != "Application" {
			continue
		}
		keys := patchFields[d.Group()+"/"+d.Kind]
		for _, entry := range d.Root.Get(keys...).Items() {
			if target := manifest.PatchedBy(entry, used); target != nil {
				at := report.Location{File: d.File, Line: entry.Line(), Object: d.Object()}
				warn(target, at, "patches", fmt.Sprintf("this %s may patch the %s %s, and its patches are not applied",
					d.Kind, target.Kind, rules.Quote(target.Name)))
			}
		}
	}
}
