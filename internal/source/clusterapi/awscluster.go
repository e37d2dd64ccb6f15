package clusterapi

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

const eksControlPlane = "AWSManagedControlPlane"

// imageLookupFields are those of a launch template that default to the cluster's.
var imageLookupFields = []string{"imageLookupFormat", "imageLookupOrg", "imageLookupBaseOS"}

// awsCluster is the AWSCluster, or on EKS the control plane, from which a pool's launch template takes tags and images.
type awsCluster struct {
	kind string
	spec map[string]any
	// document is nil if a topology makes the object.
	document *manifest.Document
}

// awsCluster returns nil if the input lacks it.
func (d *deployment) awsCluster() *awsCluster {
	c := d.cluster
	if c == nil {
		return nil
	}
	holdsSettings := func(kind string) bool { return kind == "AWSCluster" || kind == eksControlPlane }
	if t := c.topology; t != nil {
		for _, object := range slices.Concat(t.ControlPlane, []management.Object{t.Infrastructure}) {
			if object != nil && holdsSettings(object.GetKind()) {
				return &awsCluster{kind: object.GetKind(), spec: mapAt(object.Object, "spec")}
			}
		}
		return nil
	}
	for _, ref := range []string{"controlPlaneRef", "infrastructureRef"} {
		for _, document := range d.in.Objects.Find(c.document, c.document.Root.Get("spec", ref)) {
			found := &awsCluster{kind: document.Kind, document: document}
			if holdsSettings(document.Kind) && manifest.Decode(document, &found.spec, "spec") == nil {
				return found
			}
		}
	}
	return nil
}

// inherited returns the cluster's settings that reach the pool's launch template.
func (d *deployment) inherited(cluster *awsCluster) map[string]any {
	tags := maps.Clone(mapAt(cluster.spec, "additionalTags"))
	maps.DeleteFunc(tags, func(key string, _ any) bool { return d.infrastructure.spec.Node.Get("additionalTags", key) != nil })
	settings := map[string]any{}
	if len(tags) > 0 {
		settings["additionalTags"] = tags
	}
	for _, name := range imageLookupFields {
		if own := d.launchTemplate(); own.Get("ami", "id").Value()+own.Get(name).Value() == "" && cluster.spec[name] != "" {
			settings[name] = cluster.spec[name]
		}
	}
	return settings
}

// compareAWSClusters finds the edits to the cluster that give the pool a new launch template, and so new nodes.
func (c *comparison) compareAWSClusters() {
	if c.before.launchTemplate() == nil || c.after.launchTemplate() == nil {
		return
	}
	from, to := c.before.awsCluster(), c.after.awsCluster()
	if from == nil || to == nil {
		return
	}
	// The pool's own edits have been judged, so its new settings stand on both sides.
	compareValues(field.NewPath("spec"), c.after.inherited(from), c.after.inherited(to), func(path string, before, after any) {
		at := c.after.cluster.document.Location("spec.topology")
		if to.document != nil {
			at = to.document.Location(path)
		}
		at.Field = to.kind + "." + path
		c.Changes = append(c.Changes, report.Change{
			Location: at, Effect: report.Replace, From: poolspec.Shown("", before != nil, false), To: poolspec.Shown("", after != nil, false),
		})
	})
}

// followsEKSMinor reports whether the pool's image is known to be EKS's own, which only the minor version chooses.
func (d *deployment) followsEKSMinor() bool {
	if d.launchTemplate() == nil {
		return d.infrastructure.kind == eksMachinePool && d.ignoresBootstrap()
	}
	cluster := d.awsCluster()
	return cluster != nil && cluster.kind == eksControlPlane && !slices.ContainsFunc(imageLookupFields, func(name string) bool {
		inCluster, _ := cluster.spec[name].(string)
		return d.launchTemplate().Get(name).Value()+inCluster != ""
	})
}
