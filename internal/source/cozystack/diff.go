package cozystack

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
	"github.com/nodekit/nodekit/labels"
	"github.com/nodekit/nodekit/taints"
)

// definition is a pool's values. Its labels and taints are in Spec, and not among its Settings.
type definition struct {
	*poolspec.Pool
	policy bootstrap.Policy
	// faults are those that the policy found.
	faults field.ErrorList
}

// comparison finds the changes to one pool.
type comparison struct {
	nodepool.Diff
	before, after *definition
}

// Diff implements nodepool.Definition.
func (d *definition) Diff(before *nodepool.Pool) nodepool.Diff {
	c := &comparison{before: before.Definition.(*definition), after: d}
	renamed := c.compareLabelsAndTaints()
	for _, e := range poolspec.Edits(c.before.Pool, d.Pool, defaultOf) {
		if strings.HasPrefix(e.Key, releaseOnly) && before.Kind != d.Kind {
			continue
		}
		if talosOnly := chartFields[e.Key].talosOnly; talosOnly && renamed {
			e.Effect = report.Replace
		} else if talosOnly {
			c.warnOfSameName(e.Location,
				"this goes only into the TalosConfigTemplate, which refuses edits and keeps its name, so it may reach neither old nor new nodes",
				"change a bootstrap label or a taint with it, so that the template gets a new name")
		}
		c.Changes = append(c.Changes, e.Change)
	}
	return c.Diff
}

func (c *comparison) warnOfSameName(at report.Location, message, fix string) {
	c.Findings = append(c.Findings, c.after.Finding(report.Warning, rules.TemplateNameUnchanged, at, message, fix))
}

// compareLabelsAndTaints reports whether the bootstrap template gets a new name.
func (c *comparison) compareLabelsAndTaints() (renamed bool) {
	p, from, to := c.after, c.before.Spec, c.after.Spec
	// Roles and GPUs are settings here, since the VM template has them too.
	roles := p.Path.Child("roles").String()
	if slices.ContainsFunc(p.faults, func(err *field.Error) bool { return !strings.HasPrefix(err.Field, roles) }) {
		c.compareInvalid("labels", labelItems(from), labelItems(to))
		c.compareInvalid("taints", taintItems(from), taintItems(to))
		return false
	}
	c.Changes = poolspec.TaintChanges(from.Taints, to.Taints, p.Pool)
	renamed = len(c.Changes) > 0
	for _, e := range poolspec.LabelEdits(from.Labels, to.Labels) {
		e.Location, e.Effect = p.Locate(p.Path.Child("labels").Key(e.Key).String()), report.InPlace
		if p.registers(e.Key) {
			e.Effect, renamed = report.Replace, true
		}
		if e.Effect == report.Replace && e.To != nil {
			c.Findings = append(c.Findings, p.SuggestSyncedKey(e.Key, e.Location)...)
		}
		c.Changes = append(c.Changes, e.Change)
	}
	if renamed || maps.Equal(from.PlatformLabels, to.PlatformLabels) {
		return renamed
	}
	// The fingerprint covers the platform's labels, unless it is empty.
	if len(to.Taints) > 0 || slices.ContainsFunc(slices.Collect(maps.Keys(to.Labels)), p.registers) {
		return true
	}
	if p.Bootstrap.OS == nodepool.Talos {
		c.warnOfSameName(p.Settings["gpus"].Location,
			"the label gpu=on changes with this, but a pool with no bootstrap labels or taints keeps its TalosConfigTemplate's name, and that template refuses edits",
			"add a bootstrap label or a taint with it, so that the template gets a new name")
	}
	return false
}

// registers reports whether a label goes into the bootstrap config.
func (d *definition) registers(key string) bool {
	return d.policy.Labels.Route(key) != labels.RouteMachine
}

// compareInvalid says only that something changed: the chart will not render it.
func (c *comparison) compareInvalid(name string, before, after []string) {
	list := func(items []string) string {
		return "[" + strings.Join(slices.Sorted(slices.Values(items)), ", ") + "]"
	}
	if from, to := list(before), list(after); from != to {
		c.Changes = append(c.Changes, report.Change{
			Location: c.after.Locate(c.after.Path.Child(name).String()), Effect: report.Unknown,
			From: poolspec.Shown(from, true, true), To: poolspec.Shown(to, true, true),
		})
	}
}

func labelItems(p bootstrap.Pool) (items []string) {
	for key, value := range p.Labels {
		items = append(items, key+"="+value)
	}
	return items
}

func taintItems(p bootstrap.Pool) (items []string) {
	for _, taint := range p.Taints {
		items = append(items, taints.Format(taint))
	}
	return items
}
