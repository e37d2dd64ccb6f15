package impact

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/scheduling"
)

// judgeZones warns of a workload that has no pool left in a zone, where a volume may be that the input does not have.
func (j *judgement) judgeZones() {
	isVolume := func(c scheduling.Caveat) bool { return c.Kind == scheduling.CaveatVolume }
	if j.then.replicas == 0 || !slices.ContainsFunc(j.now.NotEvaluated, isVolume) {
		return
	}
	var uncovered nodepool.Values
	for _, fit := range j.now.Feasible {
		zones := allowedZones(j.is[fit.Pool].After)
		uncovered = uncovered.Intersect(nodepool.Values{Listed: zones.Listed, Finite: !zones.Finite})
	}
	index := j.after.model.UnknownVolume(j.Workload)
	if index < 0 || uncovered.IsEmpty() {
		return
	}
	for _, fit := range j.then.Feasible {
		c := j.was[fit.Pool]
		left := usedZones(c.Before).Intersect(uncovered)
		if left.IsEmpty() {
			continue
		}
		where := "outside " + report.List(left.Listed)
		if left.Finite {
			where = "in the zone " + left.Listed[0]
		}
		finding := j.Finding(report.Warning, rules.NotEvaluated, j.VolumeField("spec.volumes["+strconv.Itoa(index)+"]"),
			j.Object()+" has no pool left "+where+", and its volume is not in the input; one that is there cannot follow",
			"add the PersistentVolumes to the input, or keep a pool there")
		finding.Pool, finding.Cause = c.written.Name, where
		j.findings = append(j.findings, finding)
		return
	}
}

// allowedZones returns those in which a pool may make nodes: all, unless it says which.
func allowedZones(p *nodepool.Pool) nodepool.Values {
	if zone := cmp.Or(p.Node.Labels[corev1.LabelTopologyZone], p.Node.Zone); zone != "" {
		return nodepool.Only(zone)
	}
	if p.Node.Launch != nil {
		return p.Node.Launch.OpenLabels[corev1.LabelTopologyZone].Values
	}
	return nodepool.Values{}
}

// usedZones is allowedZones, but goes by the Nodes of a pool that does not list its zones.
func usedZones(p *nodepool.Pool) nodepool.Values {
	allowed := allowedZones(p)
	zones := make([]string, len(p.Nodes))
	for i, node := range p.Nodes {
		zones[i] = node.Labels[corev1.LabelTopologyZone]
	}
	if allowed.Finite || len(zones) == 0 || slices.Contains(zones, "") {
		return allowed
	}
	return allowed.Intersect(nodepool.Only(zones...))
}
