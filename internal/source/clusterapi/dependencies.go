package clusterapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// dependency is an object of the input that a template draws on, such as the Secret of a file.
type dependency struct {
	at report.Location
	// digest is empty if the input lacks the object.
	digest string
}

// referencedKinds has the kind that a field names, where the reference does not say.
var referencedKinds = map[string]string{
	"secret": "Secret", "secretRef": "Secret", "secretName": "Secret", "dataSecretName": "Secret", "userDataSecretRef": "Secret",
	"configMap": "ConfigMap", "configMapRef": "ConfigMap", "dataTemplate": "Metal3DataTemplate",
	"instancetype": "VirtualMachineClusterInstancetype", "preference": "VirtualMachineClusterPreference", "className": "VirtualMachineClass",
}

func (d *deployment) readDependencies() {
	d.dependencies = map[string]dependency{}
	d.addDependencies("dataSecretName", d.root.Node.Get("spec", "template", "spec", "bootstrap", "dataSecretName"))
	d.addDependencies("", d.bootstrap.spec.Node)
	d.addDependencies("", d.infrastructure.spec.Node)
}

func (d *deployment) addDependencies(field string, value *manifest.Node) {
	if field == "identityRef" { // credentials do not shape a node
		return
	}
	kind, name := cmp.Or(value.Get("kind").Value(), referencedKinds[field]), cmp.Or(value.Get("name").Value(), value.Value())
	if kind != "" && name != "" {
		if key := kind + " " + rules.Quote(name); (kind == "Secret" || kind == "ConfigMap") && d.dependencies[key].digest == "" {
			d.dependencies[key] = dependency{at: d.Locations.Pool}
		}
		for _, found := range d.in.Objects.Get(kind, cmp.Or(value.Get("namespace").Value(), d.Document.Namespace), name) {
			var content []string
			for _, part := range []string{"spec", "data", "stringData", "binaryData"} {
				content = append(content, found.Root.Get(part).Canonical())
			}
			d.in.Used.Insert(found)
			d.dependencies[kind+" "+rules.Quote(name)] = dependency{found.Location(""), manifest.Digest([]byte(strings.Join(content, "\n")))}
		}
	}
	for _, item := range value.Items() {
		d.addDependencies(field, item)
	}
	for key, child := range value.Entries() {
		d.addDependencies(key.Value(), child)
	}
}

func (c *comparison) compareDependencies() {
	for _, name := range slices.Sorted(maps.Keys(c.after.dependencies)) {
		switch old, now := c.before.dependencies[name], c.after.dependencies[name]; {
		case old.digest == "", old.digest == now.digest:
		case now.digest == "":
			c.report(report.Warning, rules.NotEvaluated, now.at,
				"the "+name+", from which the pool's machines are made, is in BEFORE and not in AFTER; without it no machine can be made",
				"keep it, unless something else creates it")
		default:
			c.report(report.Warning, rules.NotEvaluated, now.at,
				"the "+name+", from which the pool's machines are made, changes: that replaces no node, and what it does to later ones is not known",
				"to roll it out, give it and the template new names")
		}
	}
}
