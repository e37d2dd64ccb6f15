package karpenter

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// Diff implements nodepool.Definition.
func (p *pool) Diff(old *nodepool.Pool) (diff nodepool.Diff) {
	before := old.Definition.(*pool) //nolint:forcetypeassert // it is of the same source
	for _, edit := range poolspec.Edits(before.Pool, p.Pool, func(string) (string, bool) { return "", false }) {
		diff.Changes = append(diff.Changes, edit.Change)
	}
	p.diffEmptyFields(before, &diff)
	p.diffClass(before, &diff)
	drifted := p.diffRequirements(before, &diff)
	diff.Findings = append(diff.Findings, p.refusedEdits(before)...)
	if replaces(diff.Changes) {
		if diff.Partial = !drifted.all && (before.Size == 0 || len(drifted.nodes) < before.Size); diff.Partial {
			diff.Nodes = sets.List(drifted.nodes)
		}
		p.findHold(&diff)
		if diff.Held == "" {
			p.findBlockedNodes(before, &diff)
			p.checkRoomForReplacement(before, &diff)
		}
	}
	return diff
}

func replaces(changes []report.Change) bool {
	return slices.ContainsFunc(changes, func(c report.Change) bool { return c.Effect == report.Replace })
}

// diffEmptyFields finds an empty list or map that comes or goes. The API server stores
// it, and the hash tells it from none.
func (p *pool) diffEmptyFields(before *pool, diff *nodepool.Diff) {
	for _, keys := range [][]string{{"metadata", "labels"}, {"metadata", "annotations"}, {"spec", "taints"}, {"spec", "startupTaints"}} {
		from, to := before.spec.Get("template").Get(keys...), p.spec.Get("template").Get(keys...)
		if from.Absent() == to.Absent() || from.Node.Len()+to.Node.Len() > 0 {
			continue
		}
		shown := func(v poolspec.Value) *string {
			return poolspec.Shown(map[manifest.Type]string{manifest.List: "[]", manifest.Map: "{}"}[v.Node.Type()], !v.Absent(), true)
		}
		diff.Changes = append(diff.Changes, report.Change{Location: to.Location(), From: shown(from), To: shown(to), Effect: report.Replace})
		diff.Findings = append(diff.Findings, p.Finding(report.Note, rules.NodesDrift, to.Location(),
			"Karpenter's hash tells an empty field from an absent one, so every node drifts", "write the field as it was"))
	}
}

func (p *pool) refusedEdits(before *pool) (findings report.Findings) {
	refuse := func(v poolspec.Value, message string) {
		findings = append(findings, p.Finding(report.Error, rules.EditRefused, v.Location(), message, "create a NodePool of another name"))
	}
	if from, to := before.class, p.class; before.Valid() && (from.group != to.group || from.kind != to.kind) {
		refuse(p.template.Get("nodeClassRef"), "the group and kind of a NodePool's class cannot change")
	}
	if (before.Replicas == nil) != (p.Replicas == nil) {
		refuse(p.spec.Get("replicas"), "replicas cannot be added to a NodePool, or removed from it")
	}
	return findings
}
