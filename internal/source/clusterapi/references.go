package clusterapi

import (
	"cmp"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// checkClusterKept reports a pool whose Cluster leaves the input.
func (d *deployment) checkClusterKept() {
	if d.reader.before == nil || d.cluster != nil {
		return
	}
	// A live cluster has more than the files that are compared with it.
	if old := d.reader.before.clusterOf(d.ID); old != nil && !old.document.IsStored() {
		d.reader.report(d.ID, d.Finding(report.Warning, rules.ReferenceMissing, d.root.Get("spec", "clusterName").Location(),
			"the Cluster "+rules.Quote(d.ID.Cluster)+" is in BEFORE and not in AFTER; deleting it deletes every node",
			"keep the Cluster, unless something else creates it"))
	}
}

// checkReferencesKept reports a Cluster whose control plane or infrastructure leaves the input.
func (r *reader) checkReferencesKept(c *cluster) {
	if c.before == nil || hasTopology(c.document) {
		return
	}
	for _, field := range []string{"controlPlaneRef", "infrastructureRef"} {
		ref := c.before.document.Root.Get("spec", field)
		had := r.before.in.Objects.Find(c.before.document, ref)
		if had == nil || had[0].IsStored() {
			continue
		}
		if r.in.Objects.Find(c.document, cmp.Or(c.document.Root.Get("spec", field), ref)) == nil {
			r.report(c.id(), c.document.Location("spec."+field).Finding(report.Warning, rules.ReferenceMissing,
				"the cluster's "+had[0].Kind+" is in BEFORE and not in AFTER; without it no machine can join",
				"keep it, unless something else creates it"))
		}
	}
}
