package cozystack

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/pool"
)

// TalosTemplate is the Template of the settings that reach only the Talos config.
// That template is immutable, and only the fingerprint changes its name.
const TalosTemplate = "fingerprint"

// chartField is a value of the chart. A field with a nested name, such as
// talos.version, is in a map.
type chartField struct {
	effect pool.Effect
	// fallback is the chart's default, where it is known.
	fallback string
	// talosOnly is set if the value reaches nodes only through the Talos config.
	talosOnly bool
}

// The VM template is named after a hash of its text, so a field that is written
// there replaces nodes even when only its spelling changes.
var chartFields = map[string]chartField{
	"instanceType":          {effect: pool.Replace, fallback: "u1.medium"},
	"resources.cpu":         {effect: pool.Replace},
	"resources.memory":      {effect: pool.Replace},
	"diskSize":              {effect: pool.Replace, fallback: "20Gi"},
	"storageClass":          {effect: pool.Replace, fallback: "replicated"},
	"version":               {effect: pool.Replace, fallback: "v1.35"},
	"podCpuLimit":           {effect: pool.Replace},
	"podCpuRequest":         {effect: pool.Replace},
	"logSerialConsole":      {effect: pool.Replace, fallback: "false"},
	"talos.version":         {effect: pool.Replace, fallback: "v1.13.6"},
	"talos.schematicID":     {effect: pool.Replace},
	"talos.imageFactoryURL": {effect: pool.Replace},

	"talos.installerRepository":    {effect: pool.Unknown, talosOnly: true},
	"talos.registryMirrors":        {effect: pool.Unknown, talosOnly: true},
	"kubelet.systemReservedCpu":    {effect: pool.Unknown, talosOnly: true},
	"kubelet.kubeReservedCpu":      {effect: pool.Unknown, talosOnly: true},
	"kubelet.systemReservedMemory": {effect: pool.Unknown, talosOnly: true},
	"kubelet.kubeReservedMemory":   {effect: pool.Unknown, talosOnly: true},
	"kubelet.evictionHardMemory":   {effect: pool.Unknown, talosOnly: true, fallback: "7%"},
	"kubelet.evictionSoftMemory":   {effect: pool.Unknown, talosOnly: true, fallback: "10%"},

	"minReplicas":          {effect: pool.InPlace, fallback: "0"},
	"maxReplicas":          {effect: pool.InPlace, fallback: "10"},
	"maxUnhealthy":         {effect: pool.InPlace},
	"nodeStartupTimeout":   {effect: pool.InPlace},
	"readyUnknownTimeout":  {effect: pool.InPlace},
	"readyFalseTimeout":    {effect: pool.InPlace},
	"maxNodeProvisionTime": {effect: pool.InPlace},
	"images.kubectl":       {effect: pool.InPlace},
}

// Default returns the default for a setting that a pool does not have.
func Default(setting string) (value string, known bool) {
	switch setting {
	case "os":
		return pool.Talos, true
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
		s := newShape(allFields, "roles", "labels", "taints", "gpus", "cluster", "name", "os", "allocatable", "zone", "priority")
		s.plain = true
		return s
	}()
	implicitGroupShape = shape{roles: []string{"ingress-nginx"}}
)
