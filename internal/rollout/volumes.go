package rollout

import (
	"slices"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

func (a *analysis) reportLocalVolumes() {
	for _, volume := range a.volumes.all {
		pools, certain, where := a.poolsOfVolume(volume)
		pools = slices.DeleteFunc(pools, func(p *pool) bool { return p == nil || !p.losesNodes() })
		if len(pools) == 0 {
			continue
		}
		message := volume.subject + " is lost with " + where
		if !certain {
			message = volume.subject + " is lost if its node is one that goes"
		}
		if volume.unlistedClass != "" {
			certain = false
			message = "the StorageClass " + rules.Quote(volume.unlistedClass) + " is not in the input; if it is as local as its name says, " +
				"the volume is lost with its node"
		}
		for i, p := range volume.pods {
			p.app.reported, p.lost = true, certain
			if i == 0 {
				message += ", and " + p.name() + " cannot start without it"
			}
		}
		finding := volume.at.Finding(severity(certain), rules.VolumeLost, message,
			"move the data to a volume that outlives its node, or keep it on a pool that does not change")
		finding.Cause = pools[0].name
		a.report(pools[0], finding)
	}
}

// poolsOfVolume returns the pools that a local volume may be on, and whether it is lost on any of them.
func (a *analysis) poolsOfVolume(volume *localVolume) (pools []*pool, certain bool, where string) {
	if len(volume.nodes) > 0 {
		for _, node := range volume.nodes {
			pools = append(pools, a.byNode[node])
		}
		// Where the data has a copy on a node that stays, nothing is lost.
		if slices.ContainsFunc(pools, func(p *pool) bool { return p == nil || !p.losesNodes() }) {
			return nil, false, ""
		}
		return pools, loseAllNodes(pools), "node " + report.List(volume.nodes)
	}
	if len(volume.pods) == 0 {
		// It is on none of the Nodes, so it is on a pool whose Nodes were not given.
		pools = slices.DeleteFunc(slices.Clone(a.pools), func(p *pool) bool { return p.Before == nil || p.hasNodes() })
		return pools, loseAllNodes(pools) && !a.OtherNodes && len(a.Nodes) == 0, "its node, since every pool loses its nodes"
	}
	for _, p := range distinctPods(volume.pods) {
		candidates := a.poolsOf(p)
		if volume.namesNodes && !p.bound && slices.ContainsFunc(candidates, (*pool).hasNodes) { // whose Nodes do not have it
			pools = append(pools, slices.DeleteFunc(candidates, (*pool).hasNodes)...)
			continue
		}
		if loseAllNodes(candidates) && a.isConfinedTo(p, candidates) {
			return candidates, true, "its node, which is taken to be in a pool that its pod fits"
		}
		pools = append(pools, candidates...)
	}
	return pools, false, ""
}
