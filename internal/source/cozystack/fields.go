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
}

// The VM template is named after a hash of its text, so a field that is written
// there replaces nodes even when only its spelling changes.
var chartFields = map[string]chartField{
	"instanceType":          {effect: report.Replace, fallback: "u1.medium"},
	"resources.cpu":         {effect: report.Replace},
	"resources.memory":      {effect: report.Replace},
	"diskSize":              {effect: report.Replace, fallback: "20Gi"},
	"storageClass":          {effect: report.Replace, fallback: "replicated"},
	"version":               {effect: report.Replace, fallback: "v1.35"},
	"podCpuLimit":           {effect: report.Replace},
	"podCpuRequest":         {effect: report.Replace},
	"logSerialConsole":      {effect: report.Replace, fallback: "false"},
	"talos.version":         {effect: report.Replace, fallback: "v1.13.6"},
	"talos.schematicID":     {effect: report.Replace},
	"talos.imageFactoryURL": {effect: report.Replace},

	"talos.installerRepository":    {effect: report.Unknown, talosOnly: true},
	"talos.registryMirrors":        {effect: report.Unknown, talosOnly: true},
	"kubelet.systemReservedCpu":    {effect: report.Unknown, talosOnly: true},
	"kubelet.kubeReservedCpu":      {effect: report.Unknown, talosOnly: true},
	"kubelet.systemReservedMemory": {effect: report.Unknown, talosOnly: true},
	"kubelet.kubeReservedMemory":   {effect: report.Unknown, talosOnly: true},
	"kubelet.evictionHardMemory":   {effect: report.Unknown, talosOnly: true, fallback: "7%"},
	"kubelet.evictionSoftMemory":   {effect: report.Unknown, talosOnly: true, fallback: "10%"},

	"minReplicas":          {effect: report.InPlace, fallback: "0"},
	"maxReplicas":          {effect: report.InPlace, fallback: "10"},
	"maxUnhealthy":         {effect: report.InPlace},
	"nodeStartupTimeout":   {effect: report.InPlace},
	"readyUnknownTimeout":  {effect: report.InPlace},
	"readyFalseTimeout":    {effect: report.InPlace},
	"maxNodeProvisionTime": {effect: report.InPlace},
	"images.kubectl":       {effect: report.InPlace},
}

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

// shape is the fields that one kind of document may have.
type shape struct {
	// names lists the fields at the top level under "", and those in each map under its name.
	names map[string][]string
	// apart are top-level fields that are not settings, or have a reader of their own.
	apart []string
	plain bool
	// nested is set for values within a map of the chart's, where Helm has no defaults.
	nested bool
	// roles are those of a pool that the user did not write.
	roles []string
}

func newShape(fields []string, apart ...string) shape {
	s := shape{names: map[string][]string{"": slices.Clone(apart)}, apart: apart}
	for _, name := range fields {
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

	// A node group always has its cluster's version, Talos and images.
	groupFields = slices.DeleteFunc(slices.Clone(allFields), func(name string) bool {
		return name == "version" || strings.HasPrefix(name, "talos.") || strings.HasPrefix(name, "images.")
	})

	groupShape = func() shape {
		s := newShape(groupFields, "roles", "labels", "taints", "gpus")
		s.nested = true
		return s
	}()
	poolShape = newShape(allFields, "roles", "labels", "taints", "gpus", "cluster")
	// A Kubernetes object has some pool fields once, for all of its node groups.
	clusterShape = newShape([]string{
		"version", "storageClass", "images.kubectl", "talos.version", "talos.schematicID",
		"talos.imageFactoryURL", "talos.installerRepository", "talos.registryMirrors",
	}, "nodeGroups", "addons", "controlPlane", "host")

	plainShape = func() shape {
		s := newShape(allFields, "roles", "labels", "taints", "gpus", "cluster", "name", "os", "allocatable", "attachLimits", "zone", "priority")
		s.plain = true
		return s
	}()
	implicitGroupShape = shape{roles: []string{"ingress-nginx"}}
)
