package impact

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/scheduling"
)

// zoneKeys are the labels by which a pool may choose its zones.
var zoneKeys = []string{corev1.LabelTopologyZone, "topology.k8s.aws/zone-id"}

// judgeZones warns of a workload that has no pool left in a zone, where a volume may be that the input does not have.
func (j *judgement) judgeZones() {
	isVolume := func(c scheduling.Caveat) bool { return c.Kind == scheduling.CaveatVolume }
	if j.then.replicas == 0 || !slices.ContainsFunc(j.now.NotEvaluated, isVolume) {
		return
	}
	index := j.after.model.UnknownVolume(j.Workload)
	if index < 0 {
		return
	}
	for _, key := range zoneKeys {
		c, left := j.zonesLeft(key)
		if c == nil {
			continue
		}
		where := "outside " + report.List(left.Listed)
		if left.Finite {
			where = "in the zone " + strings.Join(left.Listed, " or ")
		}
		finding := j.Finding(report.Warning, rules.NotEvaluated, j.VolumeField("spec.volumes["+strconv.Itoa(index)+"]"),
			j.Object()+" has no pool left "+where+", and its volume is not in the input; one that is there cannot follow",
			"add the PersistentVolumes to the input, or keep a pool there")
		finding.Pool, finding.Cause = c.written.Name, where
		j.findings = append(j.findings, finding)
		return
	}
}

// zonesLeft returns the first of the workload's old pools that has zones which none of its new pools has, or nil.
func (j *judgement) zonesLeft(key string) (*change, nodepool.Values) {
	var uncovered nodepool.Values
	for _, fit := range j.now.Feasible {
		zones := allowedZones(j.is[fit.Pool].After, key)
		uncovered = uncovered.Intersect(nodepool.Values{Listed: zones.Listed, Finite: !zones.Finite})
	}
	if uncovered.IsEmpty() {
		return nil, uncovered
	}
	for _, fit := range j.then.Feasible {
		c := j.was[fit.Pool]
		if left := usedZones(c.Before, key).Intersect(uncovered); !left.IsEmpty() {
			return c, left
		}
	}
	return nil, uncovered
}

// allowedZones returns those in which a pool may make nodes: all, unless it says which.
func allowedZones(p *nodepool.Pool, key string) nodepool.Values {
	switch node := &p.Node; {
	case node.Labels[key] != "":
		return nodepool.Only(node.Labels[key])
	case key == corev1.LabelTopologyZone && node.Zone != "":
		return nodepool.Only(node.Zone)
	case node.Launch != nil:
		return node.Launch.OpenLabels[key].Values
	}
	return nodepool.Values{}
}

// usedZones is allowedZones, but goes by the Nodes, or else the instance types, of a pool that does not list its zones.
func usedZones(p *nodepool.Pool, key string) nodepool.Values {
	allowed := allowedZones(p, key)
	if allowed.Finite {
		return allowed
	}
	zones := sets.New[string]()
	for _, node := range p.Nodes {
		zones.Insert(node.Labels[key])
	}
	if zones.Len() == 0 && p.Node.Launch != nil {
		for _, t := range p.Node.Launch.InstanceTypes {
			zones.Insert(t.Labels[key])
		}
	}
	if zones.Len() == 0 || zones.Has("") {
		return allowed
	}
	return allowed.Intersect(nodepool.Only(zones.UnsortedList()...))
}
