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
}

// Diff implements nodepool.Definition.
func (d *deployment) Diff(before *nodepool.Pool) nodepool.Diff {
	c := &comparison{before: before.Definition.(*deployment), after: d}
	c.edits = poolspec.Edits(c.before.Pool, d.Pool, defaultOf)
	for i, e := range c.edits {
		if e.Key == rolloutAfter && e.To == nil {
			c.edits[i].Effect = report.InPlace
		}
		c.Changes = append(c.Changes, c.edits[i].Change)
	}
	if from, to := &c.before.infrastructure, &d.infrastructure; c.canCompare(from, to) {
		c.addTemplateChanges(to, contentChanges(from, to))
	}
	if from, to := &c.before.bootstrap, &d.bootstrap; c.canCompare(from, to) {
		c.compareBootstrap(from, to)
	}
	c.compareDependencies()
	return c.Diff
}

func (c *comparison) report(severity report.Severity, rule string, at report.Location, message, fix string) {
	c.Findings = append(c.Findings, c.after.Finding(severity, rule, at, message, fix))
}

// renamed reports whether the pool names another template than it did.
func (c *comparison) renamed(t *template) bool {
	return slices.ContainsFunc(c.edits, func(e poolspec.Edit) bool {
		return e.Effect == report.Replace && strings.HasPrefix(e.Key, t.ref.Path.String()+".")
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
	provider := bootstrapProviders[t.kind]
	rollsOut := slices.ContainsFunc(c.edits, func(e poolspec.Edit) bool { return e.Effect == report.Replace })
	applied = c.renamed(t) || rollsOut && provider.mutable
	for _, change := range changes {
		if change.Effect = report.Replace; !applied {
			change.Effect = report.Unknown
		}
		c.Changes = append(c.Changes, change)
	}
	if applied || len(changes) == 0 {
		return applied
	}
	consequence := "Cluster API replaces no node for it, and most providers refuse the edit"
	if provider.immutable {
		consequence = "its webhook refuses the edit"
	} else if provider.mutable {
		consequence = "no node is replaced, and only machines made later get the edit"
	}
	c.report(report.Error, rules.TemplateNameUnchanged, t.location("spec"),
		t.describe()+" is edited but keeps its name: "+consequence, "give the template a new name, and point the MachineDeployment at it")
	return false
}

// compareBootstrap shows labels and taints one by one, in place of the fields that hold nothing else.
func (c *comparison) compareBootstrap(from, to *template) {
	changes := contentChanges(from, to)
	if len(changes) == 0 || c.before.Node.RegistrationUnknown || c.after.Node.RegistrationUnknown {
		c.addTemplateChanges(to, changes)
		return
	}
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
