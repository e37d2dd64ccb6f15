package karpenter

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
	p.noteNewArchitecture(before, &diff)
	p.repeatUnchecked(before, &diff)
	if replaces(diff.Changes) {
		diff.Partial = !drifted.all && (before.Size == 0 || len(drifted.nodes) < before.Size)
		if diff.Partial {
			diff.Nodes = sets.List(drifted.nodes)
		}
		p.checkZeroBudgets(&diff)
		if diff.Held == "" {
			p.findBlockedNodes(before, &diff)
			p.checkLimits(before, &diff)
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

// noteNewArchitecture tells of a pool that had one architecture and gains another. Karpenter
// then launches the cheaper one for any pod that does not choose.
func (p *pool) noteNewArchitecture(before *pool, diff *nodepool.Diff) {
	from, to := before.architectures(), p.architectures()
	if len(from) != 1 || len(to) < 2 || !p.Valid() {
		return
	}
	const key = corev1.LabelArchStable
	gained := slices.DeleteFunc(to, func(arch string) bool { return arch == from[0] })
	diff.Findings = append(diff.Findings, p.Finding(report.Note, rules.NotEvaluated, cmp.Or(p.requirements[key].at, p.Locations.Machine),
		"the pool may now launch "+either(gained)+" nodes for any pod that selects no architecture, and images are not checked",
		"select "+key+": "+from[0]+" in each pod whose images are built for that alone"))
}

// architectures returns, sorted, those that the pool can launch.
func (p *pool) architectures() []string {
	allowed := p.rangeOf(corev1.LabelArchStable).Listed
	launch := p.Node.Launch
	if len(launch.InstanceTypes) == 0 || launch.Partial {
		return allowed
	}
	return slices.DeleteFunc(slices.Clone(allowed), func(arch string) bool {
		return !slices.ContainsFunc(launch.InstanceTypes, func(t nodepool.InstanceType) bool {
			return cmp.Or(t.Labels[corev1.LabelArchStable], nodepool.DefaultArch) == arch
		})
	})
}

// repeatUnchecked repeats the warnings about unchecked requirements if the edit removes instance types, since the
// remaining ones may not meet them. Otherwise the plan would drop these warnings, as BEFORE had them too.
func (p *pool) repeatUnchecked(before *pool, diff *nodepool.Diff) {
	kept := sets.New[string]()
	for _, t := range p.Node.Launch.InstanceTypes {
		kept.Insert(t.Name)
	}
	if !slices.ContainsFunc(before.Node.Launch.InstanceTypes, func(t nodepool.InstanceType) bool { return !kept.Has(t.Name) }) {
		return
	}
	for _, key := range p.uncheckedKeys {
		finding := p.uncheckedFinding(key)
		if slices.ContainsFunc(before.Findings, func(f report.Finding) bool { return f.Field == finding.Field && f.Message == finding.Message }) {
			diff.Findings = append(diff.Findings, finding)
		}
	}
}
