package impact

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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
	kept := sets.New[string]()
	for _, fit := range j.now.Feasible {
		kept.Insert(j.is[fit.Pool].After.Node.Zone)
	}
	if kept.Has("") { // that pool may be in any zone
		return
	}
	left := slices.IndexFunc(j.then.Feasible, func(fit scheduling.Fit) bool {
		zone := j.was[fit.Pool].Before.Node.Zone
		return zone != "" && !kept.Has(zone)
	})
	if left < 0 {
		return
	}
	index := j.after.model.UnknownVolume(j.Workload)
	if index < 0 {
		return
	}
	c := j.was[j.then.Feasible[left].Pool]
	zone := c.Before.Node.Zone
	finding := j.Finding(report.Warning, rules.NotEvaluated, j.VolumeField("spec.volumes["+strconv.Itoa(index)+"]"),
		j.Object()+" has no pool left in the zone "+zone+", and its volume is not in the input; one that is in that zone cannot follow",
		"add the PersistentVolumes to the input, or keep a pool in that zone")
	finding.Pool, finding.Cause = c.written.Name, corev1.LabelTopologyZone+"="+zone
	j.findings = append(j.findings, finding)
}
