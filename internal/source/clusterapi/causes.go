package clusterapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// operationsOn returns the operations that write a field, a part of it, or something that holds it.
func operationsOn(operations []management.Operation, path string) (found []management.Operation) {
	field := steps(path)
	for _, operation := range operations {
		pointer := strings.Split(strings.TrimPrefix(operation.Path, "/"), "/")
		overlaps := true
		for i := range min(len(field), len(pointer)) {
			// An item may be moved by others, and a key may hold dots, so the comparison ends at either.
			if pointer[i] == "-" || pointer[i] == "0" || pointer[i] != field[i] && strings.HasPrefix(pointer[i], field[i]+".") {
				break
			}
			overlaps = overlaps && pointerEscapes.Replace(pointer[i]) == field[i]
		}
		if overlaps {
			found = append(found, operation)
		}
	}
	return found
}

// attribute moves the changes within a worker's template to the variable or patch that causes each, and says so.
func (c *comparison) attribute(from, to *management.Template, kind string, changes []report.Change) {
	for i := range changes {
		change := &changes[i]
		path := c.after.worker.templatePath(strings.TrimPrefix(change.Field, kind+"."))
		at, cause := c.causeOf(from, to, path)
		if cause == "" {
			continue
		}
		note := c.after.Finding(report.Note, rules.ChangeCause, at, cause+" changes the pool's "+kind, "")
		if !slices.Contains(c.Findings, note) {
			c.Findings = append(c.Findings, note)
		}
		at.Field = change.Field
		change.Location = at
	}
}

// causeOf returns no cause for a field that the template itself changes.
func (c *comparison) causeOf(from, to *management.Template, path string) (report.Location, string) {
	old, current := operationsOn(from.Operations, path), operationsOn(to.Operations, path)
	missingFrom := func(operations []management.Operation) func(management.Operation) bool {
		return func(o management.Operation) bool {
			return !slices.ContainsFunc(operations, func(other management.Operation) bool { return other.Path == o.Path && other.Value == o.Value })
		}
	}
	var operation management.Operation
	slices.Reverse(current) // the last to write a field decides it
	if i := slices.IndexFunc(current, missingFrom(old)); i >= 0 {
		operation = current[i]
	} else if i := slices.IndexFunc(old, missingFrom(current)); i >= 0 {
		operation = old[i]
		operation.Field = "spec.patches[" + operation.Patch + "]"
	} else {
		return report.Location{}, ""
	}
	patch := "the patch " + rules.Quote(operation.Patch)
	// The longest path names the cause best: builtin.machineDeployment.replicas, not builtin.
	reads := slices.SortedStableFunc(slices.Values(operation.Reads), func(a, b string) int { return strings.Count(b, ".") - strings.Count(a, ".") })
	for _, variable := range reads {
		if from.Variables == nil || to.Variables == nil { // on one side no patch selects the template
			break
		}
		if !reflect.DeepEqual(management.Lookup(from.Variables, variable), management.Lookup(to.Variables, variable)) {
			return c.after.worker.locateVariable(variable), "the variable " + rules.Quote(variable) + ", through " + patch + ","
		}
	}
	at, _ := locate(c.after.cluster.class, operation.Field)
	return at, patch
}

// locateVariable returns where the value that a worker sees is set.
func (w *worker) locateVariable(variable string) report.Location {
	cluster, class := w.cluster.document, w.cluster.class
	name, rest, _ := strings.Cut(variable, ".")
	if name == "builtin" {
		switch holder, field, _ := strings.Cut(rest, "."); {
		case strings.HasSuffix(field, "version"):
			return w.locate(versionField)
		case holder != "cluster":
			return w.locate(field)
		case strings.HasPrefix(field, "metadata"):
			return cluster.Location(field)
		case strings.HasPrefix(field, "network"):
			return cluster.Location("spec.clusterNetwork")
		}
		return cluster.Location("spec.topology")
	}
	for _, list := range []string{w.Field + ".variables.overrides", "spec.topology.variables"} {
		if _, found := locate(cluster, list+"["+name+"]"); found {
			at, _ := locate(cluster, strings.TrimSuffix(list+"["+name+"].value."+rest, "."))
			return at
		}
	}
	// A default applies either to a new variable, or because the Cluster no longer sets it.
	if before := w.cluster.before; class != nil && before != nil && before.class != nil {
		if _, had := locate(before.class, "spec.variables["+name+"].schema.openAPIV3Schema.default"); !had {
			at, _ := locate(class, "spec.variables["+name+"].schema.openAPIV3Schema.default")
			return at
		}
	}
	return cluster.Location("spec.topology.variables")
}

// inputs returns everything that a patch could go by, for a worker whose patches cannot be run.
func (d *deployment) inputs() poolspec.Settings {
	w, settings := d.worker, poolspec.Settings{}
	add := func(key string, at report.Location, value any) {
		text, _ := json.Marshal(value) // it was JSON
		if at.Field = key; string(text) != "null" && string(text) != "{}" {
			settings[key] = poolspec.Setting{Location: at, Value: string(text), Effect: report.Unknown}
		}
	}
	inCluster := func(path string, value any) {
		at, _ := locate(w.cluster.document, path)
		add(path, at, value)
	}
	stored := w.cluster.topology.Stored
	topology := &stored.Spec.Topology
	inCluster("spec.topology.classRef", stored.GetClassKey())
	inCluster("spec.clusterNetwork", stored.Spec.ClusterNetwork)
	inCluster("metadata.labels", withoutGenerated(stored.Labels))
	inCluster("metadata.annotations", withoutGenerated(stored.Annotations))
	for _, variable := range topology.Variables {
		inCluster("spec.topology.variables["+variable.Name+"]", variable.Value)
	}
	for _, entry := range topology.Workers.MachineDeployments {
		if entry.Name == w.Name && d.Kind == kindDeployment {
			add("spec.topology.workers.machineDeployments["+w.Name+"]", w.locate(""), []any{entry.Class, entry.Replicas, entry.Metadata, entry.Variables})
		}
	}
	for _, entry := range topology.Workers.MachinePools {
		if entry.Name == w.Name && d.Kind == kindMachinePool {
			add("spec.topology.workers.machinePools["+w.Name+"]", w.locate(""), []any{entry.Class, entry.Replicas, entry.Metadata, entry.Variables})
		}
	}
	if class := w.cluster.class; class != nil {
		add("ClusterClass.spec", class.Location("spec"), specOf(w.cluster.topology.Class))
	}
	for _, base := range []management.Object{w.Bootstrap.Base, w.Infrastructure.Base} {
		if base != nil {
			add(base.GetKind()+".spec", d.reader.documents[base].Location("spec"), specOf(base))
		}
	}
	return settings
}

// withoutGenerated leaves out the keys that tools and controllers add to a stored Cluster.
func withoutGenerated(metadata map[string]string) map[string]string {
	metadata = maps.Clone(metadata)
	maps.DeleteFunc(metadata, func(key, _ string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return writtenByTools(key) || rules.Under(domain, []string{group})
	})
	return metadata
}

// compareInputs gives an unknown effect to each edit that could reach patches which cannot be run.
func (c *comparison) compareInputs() {
	from, to := c.before.inputs(), c.after.inputs()
	changed := false
	for _, key := range sets.List(sets.KeySet(from).Union(sets.KeySet(to))) {
		old, had := from[key]
		setting, has := to[key]
		if old.Value == setting.Value {
			continue
		}
		if !has {
			setting.Location = c.after.Locations.Pool
			setting.Field = key
		}
		changed = true
		c.Changes = append(c.Changes, report.Change{
			Location: setting.Location, From: poolspec.Shown("", had, false), To: poolspec.Shown("", has, false), Effect: report.Unknown,
		})
	}
	if !changed && len(c.Changes) == 0 {
		return
	}
	if !c.templateMissing {
		c.Findings = append(c.Findings, c.after.unknownFindings()...)
	}
	if len(c.after.worker.Unknown) == 0 {
		c.report(report.Warning, rules.NotEvaluated, c.after.Locations.Pool,
			"in BEFORE, "+c.before.worker.Unknown[0].Detail+", so whether the edit replaces the pool's nodes is not known", "")
	}
}

// summarizeClassEdits reports how many pools and clusters the edit to each ClusterClass replaces.
func (r *reader) summarizeClassEdits(clusters []*cluster) {
	for class, users := range byClass(clusters) {
		var first report.Location
		var replaced, held int
		reached := sets.New[*cluster]()
		for _, c := range users {
			for _, d := range c.pools {
				at, replaces := d.replacedByClass()
				if !replaces {
					continue
				}
				first = cmp.Or(first, at)
				if d.diff.Held != "" {
					held++
				} else {
					replaced++
					reached.Insert(c)
				}
			}
		}
		if replaced > 0 {
			r.report(nodepool.ID{}, classSummary(class, first, replaced, reached.Len(), held))
		}
	}
}

func classSummary(class *manifest.Document, at report.Location, pools, clusters, held int) report.Finding {
	message := fmt.Sprintf("the edit to the ClusterClass %s replaces %s in %s",
		rules.Quote(class.Name), report.Plural(pools, "pool"), report.Plural(clusters, "cluster"))
	if held > 0 {
		message += fmt.Sprintf(", and %d more later", held)
	}
	return at.Finding(report.Note, rules.ClassRollout, message, "")
}

// replacedByClass returns an edit to the pool's class, or to one of its templates, that replaces the nodes.
func (d *deployment) replacedByClass() (report.Location, bool) {
	// After a rebase, the cause is in the Cluster.
	if d.before == nil || d.before.cluster.class == nil || d.before.cluster.class.Name != d.cluster.class.Name {
		return report.Location{}, false
	}
	sameClass := d.before.worker.ClassField == d.worker.ClassField
	for _, change := range d.Diff(d.before.Pool.Pool).Changes {
		if change.Effect == report.Replace && sameClass && change.Object != d.cluster.document.Object() {
			return change.Location, true
		}
	}
	return report.Location{}, false
}
