package clusterapi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

// worker is a topology's entry for a pool.
type worker struct {
	*management.Worker
	cluster *cluster
	// bootstrap and infrastructure are the patched templates. Each is nil if it is not known.
	bootstrap, infrastructure *manifest.Document
	// generated is the pool that the real controller has made of it, if the input has that.
	generated *manifest.Document
}

func (r *reader) expand(ctx context.Context, c *cluster) {
	if r.server() == nil {
		return // it is left as an object that is not read
	}
	r.in.Used.Insert(c.document)
	r.fail(checkVersion(c.document))
	object := r.object(c.document)
	if object == nil {
		return
	}
	var old *management.Topology
	if before := c.before; before != nil {
		if old = before.topology; old == nil { // a Cluster that is given a topology
			old = r.before.server().Expand(ctx, r.before.object(before.document), nil)
		}
	}
	c.topology = r.server().Expand(ctx, object, old)
	c.class = r.documents[c.topology.Class]
	if c.topology.Stored == nil { // its pools cannot even be listed, and would seem deleted
		for _, fault := range c.topology.Refusals {
			at, _ := locate(c.document, fault.Field)
			r.fail(manifest.ErrorAt(at, "this Cluster cannot be read: "+fault.Detail, ""))
		}
	}
}

// checkTopology reports why a topology's edits do not reach its pools.
func (r *reader) checkTopology(c *cluster) {
	t := c.topology
	var earlier func() []management.Fault
	if c.before != nil && c.before.topology != nil {
		earlier = func() []management.Fault { return c.before.topology.Refusals }
	}
	findings := r.refusals(c.document, t.Refusals, earlier)
	if c.before != nil && findings.Count(report.Error) == 0 {
		findings = append(findings, checkEmptied(c.before.document, c.document)...)
	}
	if t.Failure != nil {
		at, _ := locate(c.class, t.Failure.Field)
		failure := at.Finding(report.Error, rules.EditRefused,
			fmt.Sprintf("Cluster API stops reconciling the topology of %s: %s", rules.Quote(c.document.Name), t.Failure.Detail), "")
		failure.Cause = t.Failure.Detail
		// If BEFORE fails in the same way, the running cluster has a variable or a default that the files lack.
		if before := c.before; before != nil && before.topology != nil && ptr.Equal(before.topology.Failure, t.Failure) {
			failure.Severity, failure.Message = report.Warning, failure.Message+sameInBefore
		}
		findings = append(findings, failure)
	}
	if findings.Count(report.Error) > 0 {
		c.stopped = refused
	}
	if c.class == nil && c.before != nil && c.before.class != nil && hasTopology(c.document) {
		at, _ := locate(c.document, "spec.topology.classRef")
		findings = append(findings, at.Finding(report.Error, rules.ReferenceMissing,
			fmt.Sprintf("the ClusterClass %s is not in AFTER, though BEFORE had the cluster's class", rules.Quote(t.Stored.GetClassKey().Name)),
			"add the class, or correct the name"))
		c.stopped = "its class is missing"
	}
	findings = append(findings, c.checkMissingTemplates()...)
	for _, name := range t.PendingDefaults {
		at, _ := locate(c.class, "spec.variables["+name+"].schema.openAPIV3Schema.default")
		pending := at.Finding(report.Warning, rules.DefaultPending,
			fmt.Sprintf("the cluster %s keeps the old default of %s, which is stored in it; a later edit that rewrites its variables "+
				"applies the new one, and may replace nodes then", rules.Quote(c.document.Name), rules.Quote(name)),
			"set the variable in the Cluster, to the old value or the new")
		pending.Cause = name
		findings = append(findings, pending)
	}
	r.report(c.id(), findings...)
}

// checkMissingTemplates finds the templates that the class has lost, any one of which stops the whole topology.
func (c *cluster) checkMissingTemplates() (findings report.Findings) {
	if c.before == nil || c.before.class == nil {
		return nil
	}
	for _, missing := range c.topology.MissingTemplates {
		at, _ := locate(c.class, missing.Field)
		_, wasNamed := locate(c.before.class, missing.Field)
		if !wasNamed || slices.ContainsFunc(c.before.topology.MissingTemplates, func(old management.Fault) bool { return old.Field == missing.Field }) {
			continue
		}
		c.stopped = cmp.Or(c.stopped, "a template of its class is missing")
		// A pool reports its own template.
		if !slices.ContainsFunc(c.topology.Workers, func(w *management.Worker) bool { return slices.Contains(w.Unknown, missing) }) {
			findings = append(findings, at.Finding(report.Error, rules.ReferenceMissing,
				fmt.Sprintf("%s, though BEFORE had that template; without it the topology of %s is not reconciled", missing.Detail, rules.Quote(c.document.Name)),
				"add the template, or correct the name"))
		}
	}
	return findings
}

// markRebasedClassesUsed counts a class as read if either side uses it. Else a rebase would seem to create or delete it.
func (r *reader) markRebasedClassesUsed(clusters []*cluster) {
	if r.before == nil {
		return
	}
	for _, c := range r.before.clusters {
		if c.class != nil {
			r.in.Used.Insert(r.in.Objects.Get(kindClass, c.class.Namespace, c.class.Name)...)
		}
	}
	for class := range byClass(clusters) {
		r.in.Before.Unsupported = slices.DeleteFunc(r.in.Before.Unsupported, func(u *nodepool.Unsupported) bool {
			return u.Location.Object == class.Object()
		})
	}
}

// recordGenerated reports whether a topology of the input generated the pool, and if so records it on its cluster.
func (r *reader) recordGenerated(document *manifest.Document) bool {
	labels := document.Root.Get("metadata", "labels")
	name := labels.Get("topology." + group + "/deployment-name")
	if document.Kind == kindMachinePool {
		name = labels.Get("topology." + group + "/pool-name")
	}
	c := r.clusters[clusterKey{document.Namespace, document.Root.Get("spec", "clusterName").Value()}]
	if name == nil || labels.Get("topology."+group+"/owned") == nil || c == nil || c.topology == nil {
		return false
	}
	c.generated[poolKey{kind: document.Kind, name: name.Value()}] = document
	return true
}

func (r *reader) addWorkers(ctx context.Context, c *cluster) {
	if c.topology == nil || c.topology.Stored == nil || ctx.Err() != nil {
		return
	}
	// What follows from a refused class need not be told for each of its clusters.
	if !r.in.IsBefore && c.stopped == "" {
		r.checkTopology(c)
	}
	for _, expanded := range c.topology.Workers {
		kind := expanded.Object.GetKind()
		w := &worker{Worker: expanded, cluster: c, generated: c.generated[poolKey{kind: kind, name: expanded.Name}]}
		w.bootstrap = r.templateDocument(w, &w.Bootstrap, bootstrapRef)
		w.infrastructure = r.templateDocument(w, &w.Infrastructure, infrastructureRef)
		if document := r.generatedDocument(w.Object, w.locate); document != nil {
			key := poolKey{kind, c.document.Namespace, c.document.Name + "/" + w.Name}
			c.pools = append(c.pools, r.addPool(ctx, key, document, w))
		}
		w.Object, w.Bootstrap.Object, w.Infrastructure.Object = nil, nil, nil // the documents have it all
	}
}

// templateDocument returns a worker's patched template, or else the one that the real controller has made.
func (r *reader) templateDocument(w *worker, t *management.Template, refPath string) *manifest.Document {
	var stored *manifest.Document
	if w.generated != nil {
		ref := at(w.generated.Root, refPath)
		stored, _ = r.find(ref.Get("kind").Value(), w.generated.Namespace, ref.Get("name").Value()) // two that differ tell nothing
	}
	if t.Object == nil {
		return stored
	}
	base := r.documents[t.Base]
	if status := t.Base.Object["status"]; len(t.Operations) > 0 && status != nil {
		delete(t.Object.Object, "status") // it is that of the machine before the patches
	}
	return r.generatedDocument(t.Object, func(path string) report.Location {
		path = w.templatePath(path)
		if operations := operationsOn(t.Operations, path); len(operations) > 0 {
			return w.cluster.class.Location(operations[len(operations)-1].Field)
		}
		return base.Location(path)
	})
}

// templatePath returns the path that a field has in its class's template. A MachinePool gets only the inner spec.
func (w *worker) templatePath(path string) string {
	if rest, inSpec := strings.CutPrefix(path, "spec"); inSpec && strings.Contains(w.Field, "machinePools") {
		return "spec.template.spec" + rest
	}
	return path
}

// generatedDocument lets a generated object be read like any other. origin says where each field comes from.
func (r *reader) generatedDocument(object management.Object, origin func(path string) report.Location) *manifest.Document {
	text, err := json.Marshal(object.Object)
	var documents []*manifest.Document
	if err == nil {
		documents, err = manifest.Parse("", text)
	}
	if err != nil || len(documents) != 1 {
		r.fail(manifest.ErrorAt(origin(""), "what the topology makes of this cannot be read", ""))
		return nil
	}
	documents[0].File, documents[0].Origin = origin("").File, origin
	return documents[0]
}

// entryFields turn a path in a generated pool into one in the topology's entry, or in its worker class.
var entryFields = [][2]string{
	{bootstrapRef, "bootstrap.templateRef"},
	{infrastructureRef, "infrastructure.templateRef"},
	{"spec.template.spec.", ""},
	{"spec.template.", ""},
	{"spec.remediation", "healthCheck.remediation"},
	{"spec.", ""},
}

// locate returns where a field of the generated pool is set.
func (w *worker) locate(path string) report.Location {
	cluster, class := w.cluster.document, w.cluster.class
	if path == versionField {
		return cluster.Location("spec.topology.version")
	}
	for _, field := range entryFields {
		if rest, matches := strings.CutPrefix(path, field[0]); matches {
			path = field[1] + rest
			break
		}
	}
	at, found := locate(cluster, w.Field+"."+path)
	if !found && class != nil && path != "" && path != "metadata" {
		if inClass, found := locate(class, w.ClassField+"."+path); found {
			return inClass
		}
	}
	return at
}

// unknownFindings say why a worker's templates may not be the real ones.
func (d *deployment) unknownFindings() (findings report.Findings) {
	if d.cluster.stopped != "" {
		return nil
	}
	for _, fault := range d.worker.Unknown {
		at, _ := locate(d.cluster.document, "spec.topology.classRef")
		fix := "add the class and its templates to the input"
		if d.cluster.class != nil {
			at, _ = locate(d.cluster.class, fault.Field)
		}
		if strings.HasPrefix(fault.Field, "spec.patches") {
			fix = ""
		}
		findings = append(findings, d.Finding(report.Warning, rules.NotEvaluated, at,
			fault.Detail+", so the pool's nodes, and whether an edit replaces them, are not known", fix))
	}
	return findings
}
