package clusterapi

import (
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/pool"
)

// effects says what a change does to a field of a MachineDeployment, in either
// version, and to everything under it. Cluster API replaces machines for the four
// fields of the machine spec alone, and when asked to.
var effects = map[string]pool.Effect{
	"spec.template.spec.version":                  pool.Replace,
	"spec.template.spec.failureDomain":            pool.Replace,
	"spec.template.spec.bootstrap.dataSecretName": pool.Replace,
	"spec.rolloutAfter":                           pool.Replace,
	"spec.rollout.after":                          pool.Replace,

	"spec.replicas":                              pool.InPlace,
	"spec.strategy":                              pool.InPlace,
	"spec.rollout.strategy":                      pool.InPlace,
	"spec.remediation":                           pool.InPlace,
	"spec.deletion":                              pool.InPlace,
	"spec.machineNaming":                         pool.InPlace,
	"spec.machineNamingStrategy":                 pool.InPlace,
	"spec.minReadySeconds":                       pool.InPlace,
	"spec.progressDeadlineSeconds":               pool.InPlace,
	"spec.revisionHistoryLimit":                  pool.InPlace,
	"spec.template.spec.deletion":                pool.InPlace,
	"spec.template.spec.minReadySeconds":         pool.InPlace,
	"spec.template.spec.nodeDeletionTimeout":     pool.InPlace,
	"spec.template.spec.nodeDrainTimeout":        pool.InPlace,
	"spec.template.spec.nodeVolumeDetachTimeout": pool.InPlace,
	"spec.template.spec.readinessGates":          pool.InPlace,
	"spec.template.spec.taints":                  pool.InPlace,
}

func (r *reader) readSettings() {
	r.flatten(r.deployment.Get("spec"), pool.Unknown)
	for _, values := range []pool.Value{
		r.deployment.Get("metadata", "annotations"),
		r.deployment.Get("spec", "template", "metadata", "labels"),
		r.deployment.Get("spec", "template", "metadata", "annotations"),
	} {
		for _, entry := range values.Entries("a map of strings") {
			if !writtenByTools(entry.Name()) {
				r.set(entry.Value, pool.InPlace)
			}
		}
	}
}

func writtenByTools(annotation string) bool {
	switch annotation {
	case "kubectl.kubernetes.io/last-applied-configuration", "machinedeployment.clusters.x-k8s.io/revision", "cluster.x-k8s.io/conversion-data":
		return true
	}
	return false
}

func (r *reader) flatten(v pool.Value, effect pool.Effect) {
	path := v.Path.String()
	if known, ok := effects[path]; ok {
		effect = known
	}
	switch {
	case v.Absent():
	case path == BootstrapRef, path == InfrastructureRef, path == "spec.template.metadata", path == "spec.clusterName", path == "spec.template.spec.clusterName":
		// These have readers of their own, or are part of the pool's identity.
	case v.Node.Type() == manifest.Map:
		for _, entry := range v.Fields("") {
			r.flatten(entry.Value, effect)
		}
	default:
		r.set(v, effect)
	}
}

func (r *reader) set(v pool.Value, effect pool.Effect) {
	place := v.Place()
	r.Settings[place.Field] = pool.Setting{Place: place, Value: v.Node.Canonical(), Effect: effect}
}
