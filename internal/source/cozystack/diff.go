package cozystack

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
	"github.com/nodekit/nodekit/labels"
)

// definition is a pool's values. Its labels and taints are in Spec, and not among its Settings.
type definition struct {
	*poolspec.Pool
	policy bootstrap.Policy
	// faults are those that the policy found.
	faults field.ErrorList
	// instanceType is the object that sizes the pool, if the input has it.
	instanceType *manifest.Document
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
		talosOnly := chartFields[e.Key].talosOnly
		switch {
		case talosOnly && c.before.reservation(e.Key) != "" && c.before.reservation(e.Key) == d.reservation(e.Key):
			continue // it is what the chart works out
		case talosOnly && renamed:
			e.Effect = report.Replace
		case talosOnly:
			c.warnOfSameName(e.Location,
				"this goes only into the TalosConfigTemplate, which refuses edits and keeps its name, so it may reach neither old nor new nodes", renameFix)
		case renamed:
		case e.Key == "version":
			c.warnOfStaleNodes(e.Location, "this", "run the old kubelet")
		case e.Key == "talos.version", e.Key == "talos.schematicID":
			c.warnOfStaleNodes(e.Location, "this", "have the old installer image")
		}
		c.Changes = append(c.Changes, e.Change)
	}
	c.compareInstanceTypes()
	if !renamed {
		c.compareReservations()
	}
	return c.Diff
}

const renameFix = "change a bootstrap label or a taint with it, so that the template gets a new name; or have the chart use nodekit.contentSuffix"

// reservation returns a kubelet reservation as the Talos config spells it, or "" if that is not known.
func (d *definition) reservation(key string) string {
	if !slices.Contains(reservationFields, strings.TrimPrefix(key, "kubelet.")) {
		return ""
	}
	if text := setting(d.Pool, key); text != "" || d.Node.Capacity == nil {
		return text
	}
	milliCPU, memory := defaultReservations(d.Node.Capacity)
	if strings.HasSuffix(key, "Cpu") {
		return fmt.Sprintf("%dm", milliCPU)
	}
	return fmt.Sprintf("%dMi", memory/mib)
}

// compareReservations warns of a size that changes the reservations which the chart works out.
func (c *comparison) compareReservations() {
	if !c.after.Own().Get("allocatable").Absent() {
		return
	}
	// An instance type's object that only one side has in its input resizes nothing.
	resized := slices.ContainsFunc([]string{"instanceType", "resources.cpu", "resources.memory"}, func(key string) bool {
		return setting(c.before.Pool, key) != setting(c.after.Pool, key)
	})
	for _, name := range reservationFields {
		key := "kubelet." + name
		from, to := c.before.reservation(key), c.after.reservation(key)
		switch {
		case setting(c.before.Pool, key) != "" || setting(c.after.Pool, key) != "":
		case from != "" && to != "" && from != to:
			c.warnOfStaleNodes(c.after.Locations.Machine, "this size changes the kubelet's reservations, and so", "keep the old reservations")
			return
		case (from == "" || to == "") && resized:
			c.warnOfStaleNodes(c.after.Locations.Machine, "a size that changes the kubelet's reservations", "keep the old reservations")
			return
		}
	}
}

// compareInstanceTypes finds an edit to the instance type itself, which no template shows.
func (c *comparison) compareInstanceTypes() {
	from, to := c.before, c.after
	object := cmp.Or(to.instanceType, from.instanceType)
	if object == nil || from.Node.InstanceType != to.Node.InstanceType {
		return
	}
	size := func(d *definition) string {
		return d.Node.Capacity.Cpu().String() + " CPU, " + d.Node.Capacity.Memory().String()
	}
	change := report.Change{Location: object.Location("spec"), From: new(size(from)), To: new(size(to)), Effect: report.Unknown}
	if *change.From == *change.To {
		if from.instanceType == nil || to.instanceType == nil ||
			from.instanceType.Root.Get("spec").Canonical() == to.instanceType.Root.Get("spec").Canonical() {
			return
		}
		change.From, change.To = new(report.Hidden), new(report.Hidden)
	}
	c.Changes = append(c.Changes, change)
}

func (c *comparison) warnOfStaleNodes(at report.Location, subject, harm string) {
	if c.after.Bootstrap.OS == nodepool.Talos {
		c.warnOfSameName(at, subject+" also edits the TalosConfigTemplate, which refuses edits and keeps its name, so the new nodes "+harm, renameFix)
	}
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
		c.compareInvalid("labels", poolspec.LabelItems(from.Labels), poolspec.LabelItems(to.Labels))
		c.compareInvalid("taints", poolspec.TaintItems(from.Taints), poolspec.TaintItems(to.Taints))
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
