package cozystack

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// controlPlaneVersion returns that of the Kubernetes object, or "" if the input lacks it.
func (c *cluster) controlPlaneVersion() string {
	if c.app == nil {
		return ""
	}
	return cmp.Or(c.app.document.Root.Get(c.app.keys...).Get("version").Value(), chartFields["version"].fallback)
}

// checkSkew reports the pools whose workers cannot join their cluster's control plane.
// A node group has its cluster's version, so only a pool with an object of its own can be one.
func checkSkew(in *nodepool.Input, fleet *nodepool.Fleet, pools []*nodepool.Pool, all clusters) {
	before := map[nodepool.ID]*nodepool.Pool{}
	if in.Before != nil {
		for _, p := range in.Before.Pools {
			before[p.ID] = p
		}
	}
	for _, p := range pools {
		d := p.Definition.(*definition)
		version, set := d.Settings["version"]
		if !set {
			version = poolspec.Setting{Location: p.Locations.Pool, Value: chartFields["version"].fallback}
		}
		message, fix := poolspec.VersionSkew(version.Value, all.get(p.ID.Namespace, p.ID.Cluster).controlPlaneVersion(), false)
		if message == "" {
			continue
		}
		severity := report.Warning
		if in.Before != nil && d.makesNodes(before[p.ID]) {
			severity = report.Error
		}
		fleet.ClusterFindings = append(fleet.ClusterFindings,
			nodepool.ClusterFinding{ID: p.ID, Finding: p.Finding(severity, rules.VersionSkew, version.Location, message, fix)})
	}
}

// makesNodes reports whether the edit that leads to a pool creates or replaces nodes.
func (d *definition) makesNodes(before *nodepool.Pool) bool {
	if before == nil || d.Min > before.Size {
		return true
	}
	if _, ours := before.Definition.(*definition); !ours {
		return false
	}
	return slices.ContainsFunc(d.Diff(before).Changes, func(change report.Change) bool { return change.Effect == report.Replace })
}
