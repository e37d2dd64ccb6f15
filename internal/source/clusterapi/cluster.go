package clusterapi

import (
	"context"
	"fmt"
	"reflect"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

const pausedAnnotation = group + "/paused"

type clusterKey struct{ namespace, name string }

// cluster is a Cluster of the input.
type cluster struct {
	document *manifest.Document
	// before is the Cluster on the old side of a plan.
	before *cluster
	// controlPlane is nil if the input lacks it, or if a topology makes it.
	controlPlane *manifest.Document

	// topology is nil if the Cluster has none on either side, or if it cannot be expanded in this program.
	topology *management.Topology
	// class is nil if the input lacks it.
	class *manifest.Document
	pools []*deployment
	// generated are the pools of the input that the real controller has made of the topology, by kind and name in it.
	generated map[poolKey]*manifest.Document
	// stopped says why no edit reaches the topology's pools.
	stopped string
}

func (c *cluster) id() nodepool.ID {
	return nodepool.ID{Namespace: c.document.Namespace, Cluster: c.document.Name}
}

func hasTopology(d *manifest.Document) bool {
	return d.Root.Get("spec", "topology").Type() != manifest.Null
}

func hasAnnotation(d *manifest.Document, key string) bool {
	return d != nil && d.Root.Get("metadata", "annotations", key) != nil
}

// readClusters returns the Clusters in the order of the input, with their topologies expanded.
func (r *reader) readClusters(ctx context.Context, documents []*manifest.Document) (ordered []*cluster) {
	for _, document := range documents {
		key := clusterKey{document.Namespace, document.Name}
		if ctx.Err() != nil {
			break
		}
		if first := r.clusters[key]; first != nil {
			if hasTopology(document) || hasTopology(first.document) {
				_, err := r.find(kindCluster, key.namespace, key.name)
				r.fail(err)
			}
			continue
		}
		c := &cluster{document: document, generated: map[poolKey]*manifest.Document{}}
		if r.before != nil {
			c.before = r.before.clusters[key]
		}
		r.clusters[key], ordered = c, append(ordered, c)
		if found := r.in.Objects.Find(document, document.Root.Get("spec", "controlPlaneRef")); found != nil && !hasTopology(document) {
			c.controlPlane = found[0]
		}
		if hasTopology(document) || c.before != nil && c.before.topology != nil {
			r.expand(ctx, c)
		}
	}
	return ordered
}

// clusterOf returns a pool's Cluster, or nil.
func (r *reader) clusterOf(id nodepool.ID) *cluster {
	for _, found := range r.in.Objects.Get(kindCluster, id.Namespace, id.Cluster) {
		if found.Group() == group {
			return r.clusters[clusterKey{found.Namespace, found.Name}]
		}
	}
	return nil
}

// version returns the field that has the control plane's version, or nil.
func (c *cluster) version() *manifest.Node {
	if c == nil {
		return nil
	}
	if c.controlPlane != nil {
		return c.controlPlane.Root.Get("spec", "version")
	}
	return c.document.Root.Get("spec", "topology", "version")
}

// compareControlPlane says that the control plane changes too.
func (r *reader) compareControlPlane(c *cluster) {
	var at report.Location
	switch before := c.before; {
	case before == nil:
		return
	case c.controlPlane != nil && before.controlPlane != nil:
		if digest(r.in, c.controlPlane) == digest(r.before.in, before.controlPlane) {
			return
		}
		at = c.controlPlane.Location("spec")
	case c.topology != nil && before.topology != nil && c.stopped == "":
		if r.sameControlPlane(before, c) {
			return
		}
		at = c.document.Location("spec.topology")
	default:
		return
	}
	finding := at.Finding(report.Note, rules.ControlPlaneChanged,
		fmt.Sprintf("the control plane of %s changes too, which may replace its machines; that is not simulated", rules.Quote(c.document.Name)), "")
	finding.Cause = rules.ControlPlaneChanged
	r.report(c.id(), finding)
}

// digest stands for a control plane with its machine template.
func digest(in *nodepool.Input, controlPlane *manifest.Document) string {
	return in.Objects.Digest(controlPlane, controlPlane.Root.Get("spec"))
}

func (r *reader) sameControlPlane(before, after *cluster) bool {
	from, to := before.topology, after.topology
	if from.Stored == nil || to.Stored == nil {
		return true
	}
	if from.ControlPlane == nil || to.ControlPlane == nil { // only what the patches start from can tell
		inClass := func(r *reader, class *manifest.Document) string {
			return r.in.Objects.Digest(class, class.Root.Get("spec", "controlPlane"))
		}
		if before.class != nil && after.class != nil && inClass(r.before, before.class) != inClass(r, after.class) {
			return false
		}
		a, b := &from.Stored.Spec.Topology, &to.Stored.Spec.Topology
		return a.Version == b.Version && reflect.DeepEqual(a.ControlPlane, b.ControlPlane)
	}
	for i := range to.ControlPlane {
		if !reflect.DeepEqual(specOf(from.ControlPlane[i]), specOf(to.ControlPlane[i])) {
			return false
		}
	}
	return true
}

func specOf(object management.Object) any {
	if object == nil {
		return nil
	}
	return object.Object["spec"]
}

// sameObject reports whether two documents have what a server would take for the same.
func sameObject(a, b *manifest.Document) bool {
	same := func(keys ...string) bool { return a.Root.Get(keys...).Canonical() == b.Root.Get(keys...).Canonical() }
	return a != nil && b != nil && a.APIVersion == b.APIVersion &&
		same("spec") && same("metadata", "labels") && same("metadata", "annotations")
}
