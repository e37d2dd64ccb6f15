package cozystack

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
)

// chartField is a value of the chart. A field with a nested name, such as
// talos.version, is in a map.
type chartField struct {
	effect report.Action
	// fallback is the chart's default, where it is known.
	fallback string
	// talosOnly is set if the value reaches nodes only through the Talos config.
	// That template is immutable, and only the fingerprint changes its name.
	talosOnly bool
	// check is nil for a field that has a reader of its own.
	check valueCheck
}

// The VM template is named after a hash of its text, so a field that is written
// there replaces nodes even when only its spelling changes.
var chartFields = map[string]chartField{
	"instanceType":          {effect: report.Replace, check: isString, fallback: "u1.medium"},
	"resources.cpu":         {effect: report.Replace, check: isCores},
	"resources.memory":      {effect: report.Replace, check: isQuantity},
	"diskSize":              {effect: report.Replace, check: isQuantity, fallback: "20Gi"},
	"storageClass":          {effect: report.Replace, check: isString, fallback: "replicated"},
	"version":               {effect: report.Replace, check: isVersion, fallback: "v1.35"},
	"podCpuLimit":           {effect: report.Replace, check: isQuantity},
	"podCpuRequest":         {effect: report.Replace, check: isQuantity},
	"logSerialConsole":      {effect: report.Replace, check: isBoolean, fallback: "false"},
	"talos.version":         {effect: report.Replace, check: isString, fallback: "v1.13.6"},
	"talos.schematicID":     {effect: report.Replace, check: isString, fallback: "ce4c980550dd2ab1b17bbf2b08801c7eb59418eafe8f279833297925d67c7515"},
	"talos.imageFactoryURL": {effect: report.Replace, check: isString, fallback: "https://factory.talos.dev"},

	"talos.installerRepository":    {effect: report.Unknown, talosOnly: true, check: isString, fallback: "factory.talos.dev/installer"},
	"talos.registryMirrors":        {effect: report.Unknown, talosOnly: true},
	"kubelet.systemReservedCpu":    {effect: report.Unknown, talosOnly: true, check: isCPU},
	"kubelet.kubeReservedCpu":      {effect: report.Unknown, talosOnly: true, check: isCPU},
	"kubelet.systemReservedMemory": {effect: report.Unknown, talosOnly: true, check: isMemory},
	"kubelet.kubeReservedMemory":   {effect: report.Unknown, talosOnly: true, check: isMemory},
	"kubelet.evictionHardMemory":   {effect: report.Unknown, talosOnly: true, check: isThreshold, fallback: "7%"},
	"kubelet.evictionSoftMemory":   {effect: report.Unknown, talosOnly: true, check: isThreshold, fallback: "10%"},

	"minReplicas":          {effect: report.InPlace, fallback: "0"},
	"maxReplicas":          {effect: report.InPlace, fallback: "10"},
	"maxUnhealthy":         {effect: report.InPlace, check: isCount, fallback: "50%"},
	"nodeStartupTimeout":   {effect: report.InPlace, check: isStartupTimeout, fallback: "20m"},
	"readyUnknownTimeout":  {effect: report.InPlace, check: isDuration, fallback: "5m"},
	"readyFalseTimeout":    {effect: report.InPlace, check: isDuration, fallback: "10m"},
	"maxNodeProvisionTime": {effect: report.InPlace, check: isDuration, fallback: "30m"},
	"images.kubectl":       {effect: report.InPlace, check: isString},
}

// healthCheck starts the names under which a Kubernetes object has some of those fields.
const healthCheck = "nodeHealthCheck."

var reservationFields = []string{"systemReservedCpu", "kubeReservedCpu", "systemReservedMemory", "kubeReservedMemory"}

// defaultOf returns the default for a setting that a pool does not have.
func defaultOf(setting string) (value string, known bool) {
	switch setting {
	case "os":
		return nodepool.Talos, true
	case "priority":
		return "0", true
	}
	value = chartFields[setting].fallback
	return value, value != ""
}

// fieldSchema is the fields that one kind of document may have.
type fieldSchema struct {
	// names lists the fields at the top level under "", and those in each map under its name.
	names map[string][]string
	// readSeparately are fields that are not settings, or have a reader of their own.
	readSeparately []string
	plain          bool
	// nested is set for values within a map of the chart's, where Helm has no defaults.
	nested bool
	// roles are those of a pool that the user did not write.
	roles []string
}

func newFieldSchema(fields []string, readSeparately ...string) fieldSchema {
	s := fieldSchema{names: map[string][]string{}, readSeparately: readSeparately}
	for _, name := range slices.Concat(readSeparately, fields) {
		parent, child, nested := strings.Cut(name, ".")
		if nested {
			s.names[parent] = append(s.names[parent], child)
		}
		if !slices.Contains(s.names[""], parent) {
			s.names[""] = append(s.names[""], parent)
		}
	}
	return s
}

var (
	allFields = slices.Sorted(maps.Keys(chartFields))

	// A Kubernetes object has these once, for all of its node groups.
	clusterFields = []string{
		"version", "maxNodeProvisionTime", "images.kubectl", "talos.version", "talos.schematicID",
		"talos.imageFactoryURL", "talos.installerRepository", "talos.registryMirrors",
		healthCheck + "readyUnknownTimeout", healthCheck + "readyFalseTimeout",
	}
	groupFields = slices.DeleteFunc(slices.Clone(allFields), func(name string) bool {
		return slices.Contains(clusterFields, name) || slices.Contains(clusterFields, healthCheck+name)
	})

	groupSchema = func() fieldSchema {
		s := newFieldSchema(groupFields, "roles", "labels", "taints", "gpus")
		s.nested = true
		return s
	}()
	poolSchema = newFieldSchema(allFields, "roles", "labels", "taints", "gpus", "cluster")
	// A node group may override the further three. The fields after them affect no machine.
	clusterSchema = newFieldSchema(append([]string{"storageClass", healthCheck + "maxUnhealthy", healthCheck + "nodeStartupTimeout"}, clusterFields...),
		"nodeGroups", "addons", "controlPlane", "host", "oidc", "images.waitForKubeconfig", "images.talosCsrSigner")

	plainSchema = func() fieldSchema {
		s := newFieldSchema(allFields, "roles", "labels", "taints", "gpus", "cluster", "name", "os", "allocatable", "attachLimits", "zone", "priority")
		s.plain = true
		return s
	}()
	implicitGroupSchema = fieldSchema{roles: []string{ingressRole}}
)
