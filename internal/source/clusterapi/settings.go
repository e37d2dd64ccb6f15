package clusterapi

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// rolloutAfter is the setting for the date of a requested rollout, in either version.
const rolloutAfter = "spec.rollout.after"

const (
	versionField      = "spec.template.spec.version"
	failureDomains    = "spec.failureDomains"
	bootstrapRef      = "spec.template.spec.bootstrap.configRef"
	infrastructureRef = "spec.template.spec.infrastructureRef"
)

// movedFields has the place at v1beta2 of each field that had another at v1beta1, or none if it is dropped.
var movedFields = map[string]string{
	"spec.rolloutAfter":                          rolloutAfter,
	"spec.strategy.type":                         "spec.rollout.strategy.type",
	"spec.strategy.rollingUpdate.maxSurge":       "spec.rollout.strategy.rollingUpdate.maxSurge",
	"spec.strategy.rollingUpdate.maxUnavailable": "spec.rollout.strategy.rollingUpdate.maxUnavailable",
	"spec.strategy.rollingUpdate.deletePolicy":   "spec.deletion.order",
	"spec.strategy.remediation.maxInFlight":      "spec.remediation.maxInFlight",
	"spec.machineNamingStrategy.template":        "spec.machineNaming.template",
	"spec.minReadySeconds":                       "spec.template.spec.minReadySeconds",
	"spec.template.spec.nodeDeletionTimeout":     "spec.template.spec.deletion.nodeDeletionTimeoutSeconds",
	"spec.template.spec.nodeDrainTimeout":        "spec.template.spec.deletion.nodeDrainTimeoutSeconds",
	"spec.template.spec.nodeVolumeDetachTimeout": "spec.template.spec.deletion.nodeVolumeDetachTimeoutSeconds",
	"spec.progressDeadlineSeconds":               "",
	"spec.revisionHistoryLimit":                  "",
}

// effects says what a change does to a field at v1beta2, and to everything under it. Cluster API
// replaces machines for the four fields of the machine spec alone, and when asked to.
var effects = map[string]report.Action{
	versionField:                                  report.Replace,
	"spec.template.spec.failureDomain":            report.Replace,
	"spec.template.spec.bootstrap.dataSecretName": report.Replace,
	rolloutAfter:                                  report.Replace,
	failureDomains:                                report.Replace,

	"spec.replicas":                      report.InPlace,
	"spec.paused":                        report.InPlace,
	"spec.selector":                      report.InPlace,
	"spec.rollout.strategy":              report.InPlace,
	"spec.remediation":                   report.InPlace,
	"spec.deletion":                      report.InPlace,
	"spec.machineNaming":                 report.InPlace,
	"spec.template.spec.deletion":        report.InPlace,
	"spec.template.spec.minReadySeconds": report.InPlace,
	"spec.template.spec.readinessGates":  report.InPlace,
	taintsField:                          report.InPlace,
}

// defaultOf returns what Cluster API takes for a setting that a pool does not have.
func defaultOf(setting string) (value string, known bool) {
	switch setting {
	case "spec.rollout.strategy.type":
		return "RollingUpdate", true
	case "spec.rollout.strategy.rollingUpdate.maxSurge":
		return "1", true
	case "spec.rollout.strategy.rollingUpdate.maxUnavailable", "spec.template.spec.minReadySeconds":
		return "0", true
	case "spec.template.spec.deletion.nodeDeletionTimeoutSeconds":
		return "10", true
	case "spec.paused":
		return "false", true
	}
	return "", false
}

// storedValue returns a setting as the server keeps it, or its default.
func (d *deployment) storedValue(key string) string {
	fallback, _ := defaultOf(key)
	return cmp.Or(d.stored[key], d.Settings[key].Value, fallback)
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
			if !writtenByTools(entry.Name()) {
				d.set(entry.Value, report.InPlace, harmlessAnnotation(entry.Name()))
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
}

// defaultLabel reports whether a label is one that Cluster API's webhook adds to the
// selector and the template.
func (d *deployment) defaultLabel(entry poolspec.Entry) bool {
	value := entry.Value.Node.Value()
	return entry.Name() == group+"/cluster-name" && value == d.ID.Cluster || entry.Name() == group+"/deployment-name" && value == d.Name
}

// harmlessAnnotation knows the autoscaler's and a few others. Providers keep whole configs in Cluster API's domain.
func harmlessAnnotation(key string) bool {
	domain, name, _ := strings.Cut(key, "/")
	return rules.Under(domain, []string{"cluster-autoscaler.kubernetes.io", "topology." + group}) ||
		domain == group && (strings.Contains(name, "autoscal") || name == "paused" || name == "replicas-managed-by")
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
	key := d.keyOf(path)
	if known, ok := effects[key]; ok {
		effect = known
	}
	switch {
	case v.Absent(), key == "", v.Node.Type() == manifest.List && v.Node.Len() == 0:
	case v.Node.Type() == manifest.String && v.Node.Value() == "" && key != "spec.template.spec.bootstrap.dataSecretName":
	case path == bootstrapRef, path == infrastructureRef, path == "spec.template.metadata", path == "spec.clusterName", path == "spec.template.spec.clusterName":
		// These have readers of their own, or are part of the pool's identity.
	case d.Kind == kindMachinePool && (key == "spec.providerIDList" || key == "spec.template.spec.bootstrap.dataSecretName" && d.hasBootstrapRef()):
		// Its controller writes these.
	case v.Node.Type() == manifest.Map:
		for _, entry := range v.Fields("") {
			if !d.defaultLabel(entry) {
				d.flatten(entry.Value, effect)
			}
		}
	default:
		for parent, known := range effects { // for a field that has moved
			if key != path && within(key, parent) {
				effect = known
			}
		}
		d.set(v, effect, effect != report.Unknown)
	}
}

func (d *deployment) hasBootstrapRef() bool { return at(d.root.Node, bootstrapRef) != nil }

// keyOf returns a field's path at v1beta2.
func (d *deployment) keyOf(path string) string {
	if key, moved := movedFields[path]; moved && versionOf(d.Document) == "v1beta1" {
		return key
	}
	return path
}

func (d *deployment) set(v poolspec.Value, effect report.Action, harmless bool) {
	setting := v.HiddenSetting(effect)
	setting.Harmless = harmless
	key := d.keyOf(setting.Field)
	if key == versionField { // the webhook adds a missing "v"
		setting.Value = "v" + strings.TrimPrefix(setting.Value, "v")
	} else if date, err := time.Parse(time.RFC3339, setting.Value); err == nil && key == rolloutAfter {
		d.stored[key] = date.UTC().Format(time.RFC3339)
	} else if duration, err := time.ParseDuration(setting.Value); err == nil && strings.HasSuffix(key, "TimeoutSeconds") {
		d.stored[key] = strconv.Itoa(int(duration.Seconds()))
	}
	d.Settings[key] = setting
}
