package clusterapi

import (
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// checkClusterKept reports a pool whose Cluster leaves the input.
func (d *deployment) checkClusterKept() {
	if d.before == nil || d.cluster != nil || d.before.cluster == nil || d.before.ID.Cluster != d.ID.Cluster {
		return
	}
	// A live cluster has more than the files that are compared with it.
	if !d.before.cluster.document.IsStored() {
		finding := d.Finding(report.Error, rules.ReferenceMissing, d.root.Get("spec", "clusterName").Location(),
			"the Cluster "+rules.Quote(d.ID.Cluster)+" is in BEFORE and not in AFTER; deleting it deletes every node",
			"keep the Cluster, or delete its pools too")
		d.reader.report(d.ID, finding)
	}
}

// checkReferencesKept reports a Cluster whose control plane or infrastructure leaves the input.
func (r *reader) checkReferencesKept(c *cluster) {
	if c.before == nil || hasTopology(c.document) {
		return
	}
	for _, field := range []string{"controlPlaneRef", "infrastructureRef"} {
		refOf := func(d *manifest.Document) *manifest.Node { return d.Root.Get("spec", field) }
		had, ref := r.before.in.Objects.Find(c.before.document, refOf(c.before.document)), refOf(c.document)
		if had == nil || had[0].IsStored() || ref.Len() == 0 || r.in.Objects.Find(c.document, ref) != nil {
			continue
		}
		r.report(c.id(), c.document.Location("spec."+field).Finding(report.Error, rules.ReferenceMissing,
			"BEFORE has the cluster's "+had[0].Kind+", and AFTER has no "+ref.Get("kind").Value()+" "+rules.Quote(ref.Get("name").Value())+
				"; without it no machine can join", "add it, or correct the name"))
	}
}
