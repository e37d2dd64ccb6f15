package cozystack

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
	"github.com/nodekit/nodekit/labels"
)

// readValues fills a pool from the chart's values.
func (a *application) readValues(p *poolspec.Pool, s fieldSchema, inherited poolspec.Settings) {
	maps.Copy(p.Settings, inherited)
	values := p.Own()
	readSettings(p, values, s, "")
	// A node group's empty class means the cluster's.
	if inherited != nil && p.Settings["storageClass"].Value == "" {
		delete(p.Settings, "storageClass")
		if class, set := inherited["storageClass"]; set {
			p.Settings["storageClass"] = class
		}
	}
	readSpec(p, values, s)
	readBounds(p, values)
	p.Rollout = rolloutOf(p)
	if s.plain {
		readPlainFields(p, values)
	}
	checkKubelet(p, values.Get("kubelet"))
	readSize(p, values, s.plain, a.types)
	if s.nested {
		checkNodeGroup(values)
	}
}

// readCluster returns the settings that a Kubernetes object gives all its node groups.
func readCluster(cluster *poolspec.Pool) poolspec.Settings {
	readSettings(cluster, cluster.Own(), clusterSchema, "")
	checkAddons(cluster)
	inherited := poolspec.Settings{}
	for key, setting := range cluster.Settings {
		if strings.HasPrefix(key, "?") { // or a group's unknown field of that name would hide it
			key = "?" + key
		}
		inherited[key] = setting
	}
	return inherited
}

func readSettings(p *poolspec.Pool, values poolspec.Value, s fieldSchema, parent string) {
	known := s.names[parent]
	for _, entry := range values.Fields("a map of fields") {
		name := strings.TrimPrefix(parent+"."+entry.Name(), ".")
		key := strings.TrimPrefix(name, healthCheck)
		switch field := chartFields[key]; {
		case s.nested && name == "ephemeralStorage":
			refuse(p, entry.Key, "a node group no longer has ephemeralStorage", "write diskSize")
		case !slices.Contains(known, entry.Name()):
			readUnknown(p, entry, name, known)
		case entry.Value.Absent() && p.Document.Group() != appsGroup && !s.nested && nullDropsDefault(key):
			p.Settings["?"+name] = entry.Value.Setting("null", report.Unknown)
			if name != "storageClass" {
				refuse(p, entry.Value, "null removes the default, and the chart needs a value", "remove the field")
			}
		case entry.Value.Absent() && p.Document.Group() != appsGroup && (s.nested || hasNoDefault(name)):
			refuse(p, entry.Value, "the chart's schema takes no null here", "remove the field")
		case slices.Contains(s.readSeparately, name), entry.Value.Absent():
		case s.names[name] != nil:
			readSettings(p, entry.Value, s, name)
		case name == "talos.registryMirrors":
			if entry.Value.Is(manifest.Map, "a map from a registry to its endpoints") && entry.Value.Node.Len() > 0 {
				p.Settings[name] = entry.Value.HiddenSetting(field.effect)
			}
		default:
			readSetting(p, key, entry.Value)
		}
	}
}

func readSetting(p *poolspec.Pool, name string, value poolspec.Value) {
	field := chartFields[name]
	setting := value.Setting(value.Scalar(), field.effect)
	if strings.Contains(setting.Value, "{{") {
		value.Fail(rules.InvalidValue, "this is an unrendered Helm template", "give the output of helm template")
	}
	if name == "talos.imageFactoryURL" || name == "talos.installerRepository" {
		setting.Value = strings.TrimSuffix(setting.Value, "/")
	}
	// The chart takes an empty string for absent, except where it selects nothing.
	if setting.Value != "" || name == "storageClass" || name == "instanceType" || strings.HasPrefix(name, "talos.") {
		p.Settings[name] = setting
	}
	if field.check != nil {
		checkValue(p, name, value)
	}
}

// nullDropsDefault reports whether the chart goes by a field's default. To Helm,
// null is not absent: it removes that default.
func nullDropsDefault(name string) bool {
	return name == "talos" || strings.HasPrefix(name, "talos.") || slices.Contains([]string{
		"storageClass", "version", "nodeHealthCheck", "maxUnhealthy", "readyUnknownTimeout", "readyFalseTimeout", "maxNodeProvisionTime",
	}, name)
}

// hasNoDefault reports whether values.yaml lacks a field, so that Helm keeps a null there.
func hasNoDefault(name string) bool {
	return strings.HasPrefix(name, "kubelet.") || strings.HasPrefix(name, "resources.") || strings.HasPrefix(name, "podCpu")
}

func readUnknown(p *poolspec.Pool, entry poolspec.Entry, name string, known []string) {
	p.Settings["?"+name] = entry.Value.HiddenSetting(report.Unknown)
	switch {
	case strings.HasPrefix(name, "_") && p.Document.Group() == appsGroup:
		entry.Key.Fail(rules.UnknownField, "Cozystack refuses keys that begin with '_'", "remove it")
	case strings.HasPrefix(name, "_"), entry.Misspelt(known):
	default:
		entry.Key.Report(report.Note, rules.UnknownField,
			fmt.Sprintf("%.80q is not a field that nodekit knows for Cozystack %s, so it is not checked", name, Revision), "")
	}
}

func readSpec(p *poolspec.Pool, values poolspec.Value, s fieldSchema) {
	roles, gpus := values.Get("roles"), values.Get("gpus")
	p.Spec.Roles = s.roles
	for _, role := range roles.Items("a list: [ingress-nginx]") {
		p.Spec.Roles = append(p.Spec.Roles, role.Text())
	}
	p.Spec.Labels = values.Get("labels").Labels()
	for _, taint := range values.Get("taints").Taints() {
		p.Spec.Taints = append(p.Spec.Taints, taint.Taint())
	}
	devices := readGPUs(gpus)
	if p.Spec.GPUCount = len(devices); len(devices) > 0 {
		p.Spec.PlatformLabels = map[string]string{"gpu": "on"}
	}

	// The VM template lists both in the order given, so their order counts.
	p.Settings["roles"] = roles.Setting("["+strings.Join(p.Spec.Roles, ", ")+"]", report.Replace)
	p.Settings["gpus"] = gpus.Setting("["+strings.Join(devices, ", ")+"]", report.Replace)
	for name, want := range map[string]manifest.Type{"roles": manifest.List, "labels": manifest.Map, "taints": manifest.List, "gpus": manifest.List} {
		if node := values.Node.Get(name); node.Type() != want && node.Type() != manifest.Null {
			p.Settings["?"+name] = values.Get(name).HiddenSetting(report.Unknown)
		}
	}

	p.Node.Labels = maps.Clone(p.Spec.Labels)
	maps.Copy(p.Node.Labels, p.Spec.PlatformLabels)
	for _, role := range p.Spec.Roles {
		p.Node.Labels[labels.RoleKey(role)] = ""
	}
}

func readGPUs(gpus poolspec.Value) []string {
	const example = "{name: nvidia.com/AD102GL_L40S}"
	var devices []string
	for _, gpu := range gpus.Items("a list with an entry for each GPU: [" + example + "]") {
		for _, entry := range gpu.Fields(example) {
			if entry.Name() != "name" && !entry.Misspelt([]string{"name"}) {
				entry.Key.Fail(rules.UnknownField, fmt.Sprintf("a GPU has no field %.80q", entry.Name()), "keep only name, and repeat the entry for each GPU")
			}
		}
		name := gpu.Get("name").Scalar()
		if name == "" && !gpu.Node.IsScalar() {
			gpu.Fail(rules.InvalidValue, "a GPU needs the name of a host device", "write it as "+example)
		}
		devices = append(devices, name)
	}
	return devices
}

func readBounds(p *poolspec.Pool, values poolspec.Value) {
	p.Min, p.Max = values.Get("minReplicas").Int(0, 0), values.Get("maxReplicas").Int(0, 10)
	p.Locations.Min, p.Locations.Max = values.Get("minReplicas").Location(), values.Get("maxReplicas").Location()
	if p.Min > p.Max {
		values.Get("minReplicas").Fail(rules.InvalidValue,
			fmt.Sprintf("minReplicas, %d, is above maxReplicas, %d", p.Min, p.Max), "lower minReplicas or raise maxReplicas")
	}
}

func readPlainFields(p *poolspec.Pool, values poolspec.Value) {
	os, zone, priority := values.Get("os"), values.Get("zone"), values.Get("priority")
	switch name := os.Scalar(); name {
	case "":
	case nodepool.Talos, nodepool.Kairos:
		p.Bootstrap.OS = name
	default:
		os.Fail(rules.InvalidValue, fmt.Sprintf("%.80q is not an operating system that nodekit knows", name), "write talos or kairos")
	}
	if p.Bootstrap.OS != nodepool.Talos {
		p.Settings["os"] = os.Setting(p.Bootstrap.OS, report.Replace)
	}
	if !zone.Absent() {
		p.Node.Zone = zone.Text()
		p.Settings["zone"] = zone.Setting(p.Node.Zone, report.Replace)
	}
	for _, entry := range values.Get("attachLimits").Entries("a map from a CSI driver to a number: {ebs.csi.aws.com: 25}") {
		if p.Node.AttachLimits == nil {
			p.Node.AttachLimits = map[string]int{}
		}
		if entry.Value.Absent() {
			continue
		}
		p.Node.AttachLimits[entry.Name()] = entry.Value.Int(0, 0)
		p.Settings["attachLimits."+entry.Name()] = entry.Value.Setting(entry.Value.Node.Value(), report.InPlace)
	}
	if p.Priority = priority.Int(math.MinInt32, 0); p.Priority != 0 {
		p.Settings["priority"] = priority.Setting(priority.Node.Value(), report.InPlace)
	}
}
