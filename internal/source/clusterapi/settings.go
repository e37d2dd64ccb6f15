package clusterapi

import (
	"cmp"
	"strings"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// rolloutAfter is the setting for the date of a requested rollout, in either version.
const rolloutAfter = "spec.rollout.after"

const (
	versionField      = "spec.template.spec.version"
	bootstrapRef      = "spec.template.spec.bootstrap.configRef"
	infrastructureRef = "spec.template.spec.infrastructureRef"
)

// effects says what a change does to a field of a MachineDeployment, in either
// version, and to everything under it. Cluster API replaces machines for the four
// fields of the machine spec alone, and when asked to.
var effects = map[string]report.Action{
	versionField:                                  report.Replace,
	"spec.template.spec.failureDomain":            report.Replace,
	"spec.template.spec.bootstrap.dataSecretName": report.Replace,
	"spec.rolloutAfter":                           report.Replace,
	rolloutAfter:                                  report.Replace,

	"spec.replicas":                              report.InPlace,
	"spec.strategy":                              report.InPlace,
	"spec.rollout.strategy":                      report.InPlace,
	"spec.remediation":                           report.InPlace,
	"spec.deletion":                              report.InPlace,
	"spec.machineNaming":                         report.InPlace,
	"spec.machineNamingStrategy":                 report.InPlace,
	"spec.minReadySeconds":                       report.InPlace,
	"spec.progressDeadlineSeconds":               report.InPlace,
	"spec.revisionHistoryLimit":                  report.InPlace,
	"spec.template.spec.deletion":                report.InPlace,
	"spec.template.spec.minReadySeconds":         report.InPlace,
	"spec.template.spec.nodeDeletionTimeout":     report.InPlace,
	"spec.template.spec.nodeDrainTimeout":        report.InPlace,
	"spec.template.spec.nodeVolumeDetachTimeout": report.InPlace,
	"spec.template.spec.readinessGates":          report.InPlace,
	"spec.template.spec.taints":                  report.InPlace,
}

// defaultOf returns what Cluster API fills in for a setting that a pool does not have.
func defaultOf(setting string) (value string, known bool) {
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

func (d *deployment) readSettings() {
	d.flatten(d.root.Get("spec"), report.Unknown)
	for _, entry := range d.root.Get("spec", "template", "metadata", "labels").Entries("a map of strings") {
		if !d.defaultLabel(entry) {
			d.set(entry.Value, report.InPlace, true)
		}
	}
	for _, annotations := range []poolspec.Value{d.root.Get("metadata", "annotations"), d.root.Get("spec", "template", "metadata", "annotations")} {
		for _, entry := range annotations.Entries("a map of strings") {
			if domain, _, _ := strings.Cut(entry.Name(), "/"); !writtenByTools(entry.Name()) {
				d.set(entry.Value, report.InPlace, rules.Under(domain, []string{group, "cluster-autoscaler.kubernetes.io"}))
			}
		}
	}
}

// readReference records the fields that name a template.
func (d *deployment) readReference(ref poolspec.Value) {
	key := ref.Path.String()
	for _, name := range []string{"name", "kind"} {
		d.Settings[key+"."+name] = ref.Get(name).Setting(ref.Get(name).Scalar(), report.Replace)
	}
	// v1beta1 gives the group within a version, which does not count.
	at := ref.Get("apiVersion")
	apiGroup, _, _ := strings.Cut(at.Scalar(), "/")
	if apiGroup == "" {
		at = ref.Get("apiGroup")
	}
	d.Settings[key+".apiGroup"] = at.Setting(cmp.Or(apiGroup, at.Scalar()), report.Replace)
	if namespace := ref.Get("namespace").Scalar(); namespace != "" && namespace != d.Document.Namespace {
		d.set(ref.Get("namespace"), report.Unknown, true)
	}
}

// defaultLabel reports whether a label is one that Cluster API's webhook adds to the
// selector and the template.
func (d *deployment) defaultLabel(entry poolspec.Entry) bool {
	value := entry.Value.Node.Value()
	return entry.Name() == group+"/cluster-name" && value == d.ID.Cluster || entry.Name() == group+"/deployment-name" && value == d.Name
}

func writtenByTools(annotation string) bool {
	switch annotation {
	case "kubectl.kubernetes.io/last-applied-configuration", "machinedeployment.clusters.x-k8s.io/revision", "cluster.x-k8s.io/conversion-data":
		return true
	}
	return false
}

func (d *deployment) flatten(v poolspec.Value, effect report.Action) {
	path := v.Path.String()
	if known, ok := effects[path]; ok {
		effect = known
	}
	switch {
	case v.Absent():
	case path == bootstrapRef, path == infrastructureRef, path == "spec.template.metadata", path == "spec.clusterName", path == "spec.template.spec.clusterName":
		// These have readers of their own, or are part of the pool's identity.
	case v.Node.Type() == manifest.Map:
		for _, entry := range v.Fields("") {
			if !d.defaultLabel(entry) {
				d.flatten(entry.Value, effect)
			}
		}
	default:
		d.set(v, effect, effect != report.Unknown || path == "spec.paused" || strings.HasPrefix(path, "spec.selector."))
	}
}

func (d *deployment) set(v poolspec.Value, effect report.Action, harmless bool) {
	setting := v.HiddenSetting(effect)
	setting.Harmless = harmless
	key := setting.Field
	switch key {
	case "spec.rolloutAfter":
		key = rolloutAfter
	case versionField: // the webhook adds a missing "v"
		setting.Value = "v" + strings.TrimPrefix(setting.Value, "v")
	}
	d.Settings[key] = setting
}
