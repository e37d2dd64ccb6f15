package clusterapi

import (
	"strings"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/pool"
)

// RolloutAfter is the setting for the date of a requested rollout, in either version.
const RolloutAfter = "spec.rollout.after"

const versionField = "spec.template.spec.version"

// effects says what a change does to a field of a MachineDeployment, in either
// version, and to everything under it. Cluster API replaces machines for the four
// fields of the machine spec alone, and when asked to.
var effects = map[string]pool.Effect{
	versionField:                                  pool.Replace,
	"spec.template.spec.failureDomain":            pool.Replace,
	"spec.template.spec.bootstrap.dataSecretName": pool.Replace,
	"spec.rolloutAfter":                           pool.Replace,
	RolloutAfter:                                  pool.Replace,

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

// Default returns what Cluster API fills in for a setting that a pool does not have.
func Default(setting string) (value string, known bool) {
	switch setting {
	case "spec.strategy.type", "spec.rollout.strategy.type":
		return "RollingUpdate", true
	case "spec.strategy.rollingUpdate.maxSurge", "spec.rollout.strategy.rollingUpdate.maxSurge", "spec.revisionHistoryLimit":
		return "1", true
	case "spec.strategy.rollingUpdate.maxUnavailable", "spec.rollout.strategy.rollingUpdate.maxUnavailable",
		"spec.minReadySeconds", "spec.template.spec.minReadySeconds":
		return "0", true
	case "spec.progressDeadlineSeconds":
		return "600", true
	case "spec.paused":
		return "false", true
	}
	return "", false
}

func (r *reader) readSettings() {
	r.flatten(r.deployment.Get("spec"), pool.Unknown)
	for _, values := range []pool.Value{
		r.deployment.Get("metadata", "annotations"),
		r.deployment.Get("spec", "template", "metadata", "labels"),
		r.deployment.Get("spec", "template", "metadata", "annotations"),
	} {
		for _, entry := range values.Entries("a map of strings") {
			if !writtenByTools(entry.Name()) && !r.defaultLabel(entry) {
				r.set(entry.Value, pool.InPlace)
			}
		}
	}
}

// defaultLabel reports whether a label is one that Cluster API's webhook adds to the
// selector and the template.
func (r *reader) defaultLabel(entry pool.Entry) bool {
	value := entry.Value.Node.Value()
	return entry.Name() == group+"/cluster-name" && value == r.ID.Cluster || entry.Name() == group+"/deployment-name" && value == r.Name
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
			if !r.defaultLabel(entry) {
				r.flatten(entry.Value, effect)
			}
		}
	default:
		r.set(v, effect)
	}
}

func (r *reader) set(v pool.Value, effect pool.Effect) {
	setting := pool.Setting{Place: v.Place(), Value: v.Node.Canonical(), Effect: effect}
	key := setting.Field
	switch key {
	case "spec.rolloutAfter":
		key = RolloutAfter
	case versionField: // the webhook adds a missing "v"
		setting.Value = "v" + strings.TrimPrefix(setting.Value, "v")
	}
	r.Settings[key] = setting
}
