package clusterapi

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// comparison finds the changes to one MachineDeployment.
type comparison struct {
	nodepool.Diff
	before, after *deployment
	// edits are those of the MachineDeployment itself.
	edits []poolspec.Edit
	// templateMissing is set once a reference has been found to lead nowhere.
	templateMissing bool
}

// Diff implements nodepool.Definition.
func (d *deployment) Diff(pool *nodepool.Pool) nodepool.Diff {
	before := pool.Definition.(*deployment)
	if d.diff == nil || before != d.before {
		diff := (&comparison{before: before, after: d}).compare()
		if before != d.before {
			return diff
		}
		d.diff = &diff
	}
	return *d.diff
}

func (c *comparison) compare() nodepool.Diff {
	c.compareSettings()
	if c.patchesUnknown() {
		c.compareUnknownTemplates()
	} else {
		c.compareTemplates()
	}
	c.compareDependencies()
	if c.before.isEmpty() && c.after.Kind == kindDeployment {
		for i := range c.Changes {
			c.Changes[i].Effect = report.InPlace // there is no node to replace
		}
	}
	c.compareZones()
	c.compareSelector()
	c.compareHolds()
	c.compareSkew()
	c.compareTaints()
	return c.Diff
}

func (c *comparison) compareSettings() {
	// A pool that is listed without its class lacks what the class would give it.
	onlyVersion := c.after.worker != nil && c.before.worker != nil && c.before.worker.Listed != c.after.worker.Listed
	for _, e := range poolspec.Edits(c.before.Pool, c.after.Pool, defaultOf) {
		respelled := c.before.stored[e.Key]+c.after.stored[e.Key] != "" && c.before.storedValue(e.Key) == c.after.storedValue(e.Key)
		if respelled || onlyVersion && e.Key != versionField {
			continue
		}
		if e.Key == rolloutAfter {
			c.judgeRolloutAfter(&e)
		} else if e.Effect == report.Replace && c.after.Kind == kindMachinePool {
			c.judgeMachinePoolEdit(&e)
		}
		c.edits, c.Changes = append(c.edits, e), append(c.Changes, e.Change)
	}
}

func (c *comparison) compareTemplates() {
	findingsBefore := len(c.Findings)
	if from, to := &c.before.infrastructure, &c.after.infrastructure; c.canCompare(from, to) {
		changes := contentChanges(from, to)
		if w := c.after.worker; w != nil {
			c.attribute(&c.before.worker.Infrastructure, &w.Infrastructure, to.kind, changes)
		}
		if to.isObject {
			c.addMachinePoolChanges(to, changes)
		} else {
			c.addTemplateChanges(to, changes)
		}
	} else {
		c.MachineNotCompared = len(c.Findings) > findingsBefore
	}
	c.compareLaunchTemplates()
	c.compareAWSClusters()
	if from, to := &c.before.bootstrap, &c.after.bootstrap; c.canCompare(from, to) {
		c.compareBootstrap(from, to)
	}
}

// patchesUnknown reports whether a topology's templates, on either side, may not be the real ones.
func (c *comparison) patchesUnknown() bool {
	return c.after.worker != nil && len(c.before.worker.Unknown)+len(c.after.worker.Unknown) > 0
}

func (c *comparison) compareUnknownTemplates() {
	from, to := c.before.worker, c.after.worker
	if !to.Listed && (from.Bootstrap.Base != nil && to.Bootstrap.Base == nil || from.Infrastructure.Base != nil && to.Infrastructure.Base == nil) {
		at, _ := locate(c.after.cluster.class, to.Unknown[0].Field)
		c.report(report.Error, rules.ReferenceMissing, at,
			to.Unknown[0].Detail+", though BEFORE had the pool's template; without it the topology is not reconciled", "add the template, or correct the name")
		c.Held, c.templateMissing = missingTemplate, true
	}
	c.compareInputs()
}

const missingTemplate = "its template is missing"

func (c *comparison) report(severity report.Severity, rule string, at report.Location, message, fix string) {
	c.Findings = append(c.Findings, c.after.Finding(severity, rule, at, message, fix))
}

// renamed reports whether the pool names another template than it did.
func (c *comparison) renamed(t *template) bool {
	return slices.ContainsFunc(c.edits, func(e poolspec.Edit) bool {
		return strings.HasPrefix(e.Key, t.ref.Path.String()+".")
	})
}

// canCompare reports whether both sides have a template, and tells of an edit that cannot be seen.
func (c *comparison) canCompare(from, to *template) bool {
	switch {
	case to.document != nil && from.document != nil:
		return true
	case to.document != nil && !c.renamed(to):
		c.report(report.Warning, rules.NotEvaluated, to.location("spec"), "this template is not in BEFORE, so an edit to it cannot be seen", "add it to BEFORE")
	case to.document != nil, to.kind == "":
	case from.document != nil:
		c.Held = missingTemplate
		c.report(report.Error, rules.ReferenceMissing, to.ref.Get("name").Location(),
			fmt.Sprintf("%s is not in AFTER, though BEFORE had the pool's template; without it no machine can be made", to.describe()),
			"add the template, or correct the name")
	case c.renamed(to):
		c.report(report.Warning, rules.NotEvaluated, to.ref.Get("name").Location(),
			fmt.Sprintf("%s is not in the input, so what changes on the new nodes is not known", to.describe()), "add the old and the new template to the input")
	}
	return false
}

// addTemplateChanges gives the changes within a template their effect, and reports whether they reach the nodes.
func (c *comparison) addTemplateChanges(t *template, changes []report.Change) (applied bool) {
	provider := bootstrapProviders[t.providerKind()]
	rollsOut := c.replacements() > 0
	// A topology gives a MachineDeployment a new template whenever the content changes.
	rotated := c.renamed(t) || c.after.worker != nil && !t.isObject
	applied = rotated && (rollsOut || !t.isObject) || rollsOut && provider.mutable
	if pool, _ := c.after.poolProvider(); pool.rollsOnBootstrapData {
		applied = true
	}
	for _, change := range changes {
		if change.Effect = report.Replace; !applied {
			change.Effect = report.Unknown
		}
		c.Changes = append(c.Changes, change)
	}
	if applied || rotated || len(changes) == 0 {
		return applied
	}
	consequence := "Cluster API replaces no node for it, and most providers refuse the edit"
	if provider.immutable {
		consequence = "its webhook refuses the edit"
	} else if provider.mutable {
		consequence = "no node is replaced, and only machines made later get the edit"
	}
	if c.after.worker != nil {
		c.report(report.Warning, rules.TemplateNameUnchanged, changes[0].Location,
			"a topology edits a MachinePool's "+t.kind+" under its old name: "+consequence, "")
		return false
	}
	c.report(report.Error, rules.TemplateNameUnchanged, t.location("spec"),
		t.describe()+" is edited but keeps its name: "+consequence, "give the template a new name, and point the "+c.after.Kind+" at it")
	return false
}

// compareBootstrap shows labels and taints one by one, in place of the fields that hold nothing else.
func (c *comparison) compareBootstrap(from, to *template) {
	changes := contentChanges(from, to)
	if w := c.after.worker; w != nil {
		if len(changes) == 0 && !to.isObject {
			changes = reorderedArguments(from, to)
		}
		c.attribute(&c.before.worker.Bootstrap, &w.Bootstrap, to.kind, changes)
	}
	if c.after.ignoresBootstrap() {
		for _, change := range changes {
			change.Effect = report.InPlace
			c.Changes = append(c.Changes, change)
		}
		return
	}
	if len(changes) == 0 || c.before.Node.RegistrationUnknown || c.after.Node.RegistrationUnknown {
		c.reportUnsupportedTemplate(to, changes)
		c.addTemplateChanges(to, changes)
		return
	}
	c.compareUnparsedSettings(to)
	old, config := c.before.kubelet, c.after.kubelet
	registered := poolspec.TaintChanges(old.taintList(), config.taintList(), c.after.Pool)
	var suggestions report.Findings
	for _, e := range poolspec.LabelEdits(old.labelValues(), config.labelValues()) {
		e.Location = to.location("spec")
		if l, has := config.labels[e.Key]; has {
			e.Location = l.at.Location()
		}
		if e.Field = "labels[" + e.Key + "]"; e.To != nil && c.after.Valid() {
			suggestions = append(suggestions, c.after.SuggestSyncedKey(e.Key, e.Location)...)
		}
		registered = append(registered, e.Change)
	}
	if i := slices.IndexFunc(changes, func(change report.Change) bool { return holdsLabelsOrTaints.MatchString(change.Field) }); i >= 0 && c.after.worker != nil {
		for j := range registered { // they have the cause of the field that holds them
			cause := changes[i].Location
			cause.Field = registered[j].Field
			registered[j].Location = cause
		}
	}
	if len(registered) > 0 {
		changes = slices.DeleteFunc(changes, func(change report.Change) bool { return holdsLabelsOrTaints.MatchString(change.Field) })
	}
	if c.addTemplateChanges(to, append(changes, registered...)) {
		c.Findings = append(c.Findings, suggestions...)
	}
}

var holdsLabelsOrTaints = regexp.MustCompile(
	`(joinConfiguration\.nodeRegistration\.taints|nodeLabels|nodeTaints|registerWithTaints|node[-_]labels|register[-_]with[-_]taints)(\[\d+\](\.\w+)?)?$`)

func (c *kubeletConfig) taintList() (list []corev1.Taint) {
	for _, t := range c.taints {
		list = append(list, t.Taint)
	}
	return list
}

func (c *kubeletConfig) labelValues() map[string]string {
	values := make(map[string]string, len(c.labels))
	for key, l := range c.labels {
		values[key] = l.value
	}
	return values
}
