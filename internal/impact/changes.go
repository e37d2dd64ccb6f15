package impact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/clusterapi"
	"github.com/nodekit/nodekit/internal/cozystack"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/taints"
)

// comparison finds the changes to one pool.
type comparison struct {
	Pair
	policy  bootstrap.Policy
	changes []report.Change
	// places says where each changed field stands.
	places   map[string]pool.Place
	findings report.Findings
}

// edit is a setting that differs, with its place after the change if it still has one.
type edit struct {
	key      string
	from, to *string
	pool.Setting
}

func (c *comparison) run() report.Action {
	switch {
	case c.Before == nil:
		return report.Create
	case c.After == nil:
		return report.Delete
	case c.Before.Platform != c.After.Platform:
		c.add(c.After.Locate("kind"), new(c.Before.Document.Kind), new(c.After.Document.Kind), pool.Unknown)
	case c.After.Platform == pool.Cozystack:
		c.compareCozystack()
	default:
		c.compareClusterAPI()
	}
	if len(c.changes) == 0 {
		return report.None
	}
	worstFirst := []report.Action{report.Replace, report.Unknown, report.InPlace}
	slices.SortStableFunc(c.changes, func(a, b report.Change) int {
		return cmp.Or(slices.Index(worstFirst, a.Effect)-slices.Index(worstFirst, b.Effect), cmp.Compare(a.Field, b.Field))
	})
	return c.changes[0].Effect
}

func (c *comparison) add(at pool.Place, from, to *string, effect pool.Effect) {
	if c.places == nil {
		c.places = map[string]pool.Place{}
	}
	c.places[at.Field] = at
	c.changes = append(c.changes, report.Change{Field: at.Field, From: from, To: to, Effect: report.Action(effect)})
}

func (c *comparison) report(severity report.Severity, rule string, at pool.Place, message, fix string) {
	c.findings = append(c.findings, c.After.Finding(severity, rule, at, message, fix))
}

// edits compares the settings, taking an absent one for its default.
func (c *comparison) edits(fallback func(key string) (string, bool)) []edit {
	var edits []edit
	compare := func(key string) {
		before, had := c.Before.Settings[key]
		after, has := c.After.Settings[key]
		if !has {
			after = before
			after.Value, has = fallback(key)
			after.Place = c.After.Locate(before.Field)
		}
		if !had {
			before.Value, had = fallback(key)
		}
		if had == has && before.Value == after.Value {
			return
		}
		e := edit{key: key, Setting: after}
		if had {
			e.from = new(before.Value)
		}
		if has {
			e.to = new(after.Value)
		}
		edits = append(edits, e)
	}
	for key := range c.After.Settings {
		compare(key)
	}
	for key := range c.Before.Settings {
		if _, compared := c.After.Settings[key]; !compared {
			compare(key)
		}
	}
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.key, b.key) })
	return edits
}

func (c *comparison) compareCozystack() {
	renamed := c.compareLabelsAndTaints()
	for _, e := range c.edits(cozystack.Default) {
		if cozystack.ReleaseOnly(e.key) && c.Before.Document.Kind != c.After.Document.Kind {
			continue
		}
		if e.Template == cozystack.TalosTemplate && renamed {
			e.Effect = pool.Replace
		} else if e.Template == cozystack.TalosTemplate {
			c.report(report.Warning, rules.TemplateNameUnchanged, e.Place,
				"this goes only into the TalosConfigTemplate, which refuses edits and keeps its name, so it may reach neither old nor new nodes",
				"change a bootstrap label or a taint with it, so that the template gets a new name")
		}
		c.add(e.Place, e.from, e.to, e.Effect)
	}
}

// compareLabelsAndTaints reports whether the bootstrap template gets a new name.
func (c *comparison) compareLabelsAndTaints() (renamed bool) {
	// Roles and GPUs are settings here, since the VM template has them too.
	from := bootstrap.Pool{Labels: c.Before.Spec.Labels, Taints: c.Before.Spec.Taints}
	to := bootstrap.Pool{Labels: c.After.Spec.Labels, Taints: c.After.Spec.Taints}
	plan, errs := c.policy.Plan(from, to, c.After.Path)
	if len(errs) > 0 {
		c.compareInvalid(from, to)
		return false
	}
	labelPrefix := c.After.Path.Child("labels").String() + "["
	for _, change := range plan.Changes {
		c.add(c.locateChange(change), change.From, change.To, pool.Effect(change.Effect))
		if key, isLabel := strings.CutPrefix(change.Field, labelPrefix); isLabel && change.Effect == bootstrap.EffectReplace && change.To != nil {
			c.suggestSyncedKey(strings.TrimSuffix(key, "]"), c.After.Locate(change.Field))
		}
	}
	renamed = plan.Effect() == bootstrap.EffectReplace
	if renamed || maps.Equal(c.Before.Spec.PlatformLabels, c.After.Spec.PlatformLabels) {
		return renamed
	}
	if plan.Layout.Registration.Fingerprint() != "" {
		return true
	}
	if c.After.OS == pool.Talos {
		c.report(report.Warning, rules.TemplateNameUnchanged, c.After.Settings["gpus"].Place,
			"the label gpu=on changes with this, but a pool with no bootstrap labels or taints keeps its TalosConfigTemplate's name, and that template refuses edits",
			"add a bootstrap label or a taint with it, so that the template gets a new name")
	}
	return false
}

// locateChange finds a taint too, which a change names by its key and not its index.
func (c *comparison) locateChange(change bootstrap.Change) pool.Place {
	list := c.After.Path.Child("taints")
	for i, taint := range c.After.Spec.Taints {
		if change.To != nil && *change.To == taints.Format(taint) {
			at := c.After.Locate(list.Index(i).String())
			at.Field = change.Field
			return at
		}
	}
	return c.After.Locate(change.Field)
}

// compareInvalid says only that something changed: the chart will not render it.
func (c *comparison) compareInvalid(from, to bootstrap.Pool) {
	describe := func(p bootstrap.Pool) map[string]string {
		var labelItems, taintItems []string
		for key, value := range p.Labels {
			labelItems = append(labelItems, key+"="+value)
		}
		for _, taint := range p.Taints {
			taintItems = append(taintItems, taints.Format(taint))
		}
		slices.Sort(labelItems)
		slices.Sort(taintItems)
		return map[string]string{"labels": "[" + strings.Join(labelItems, ", ") + "]", "taints": "[" + strings.Join(taintItems, ", ") + "]"}
	}
	before := describe(from)
	for name, after := range describe(to) {
		if before[name] != after {
			c.add(c.After.Locate(c.After.Path.Child(name).String()), new(before[name]), new(after), pool.Unknown)
		}
	}
}

func (c *comparison) suggestSyncedKey(key string, at pool.Place) {
	domain, name, qualified := strings.Cut(key, "/")
	if !qualified {
		name = key
	} else if rules.Under(domain, []string{"nvidia.com", "cluster-api"}) || domain == "node.kubernetes.io" {
		return // other components read these by their exact names
	}
	c.report(report.Note, rules.LabelReplacesNodes, at,
		"a node gets "+key+" only when it joins, so this edit replaces the pool's nodes",
		"use node-restriction.kubernetes.io/"+name+", which changes in place and which a kubelet cannot set on itself")
}

func (c *comparison) compareClusterAPI() {
	edits := c.edits(clusterapi.Default)
	for i, e := range edits {
		if e.key == clusterapi.RolloutAfter && e.to == nil {
			edits[i].Effect = pool.InPlace
		}
	}
	changed := func(key string) bool { return c.Before.Settings[key].Value != c.After.Settings[key].Value }
	rollsOut := slices.ContainsFunc(edits, func(e edit) bool { return e.Effect == pool.Replace && e.Template == "" })
	explained := map[string]bool{}
	for _, e := range edits {
		if e.Template != "" && e.key != clusterapi.ContentOf(e.Template) {
			explained[e.Template] = true
		}
	}
	for _, e := range edits {
		if e.Template == "" {
			c.add(e.Place, e.from, e.to, e.Effect)
			continue
		}
		content := clusterapi.ContentOf(e.Template)
		_, had := c.Before.Settings[content]
		_, has := c.After.Settings[content]
		if !had || !has { // with a template missing from one side, there is nothing to compare
			if has && e.key == content && !changed(e.Template) {
				c.report(report.Warning, rules.NotEvaluated, e.Place, "this template is not in BEFORE, so an edit to it cannot be seen", "add it to BEFORE")
			}
			continue
		}
		kind := c.After.Settings[e.Template+".kind"].Value
		// An edited KubeadmConfigTemplate is accepted, and machines made later use it.
		applied := changed(e.Template) || changed(e.Template+".kind") || changed(e.Template+".apiGroup") || rollsOut && kind == clusterapi.KubeadmTemplate
		if !applied {
			e.Effect = pool.Unknown
		}
		if e.key != content || !explained[e.Template] {
			c.add(e.Place, e.from, e.to, e.Effect)
		}
		if key, isLabel := strings.CutPrefix(e.key, "labels["); isLabel && applied && e.to != nil && c.After.Valid() {
			c.suggestSyncedKey(strings.TrimSuffix(key, "]"), e.Place)
		}
		if e.key == content && !applied {
			c.reportSameName(kind, c.After.Settings[e.Template].Value, e.Place)
		}
	}
}

func (c *comparison) reportSameName(kind, name string, at pool.Place) {
	consequence := "Cluster API replaces no node for it, and most providers refuse the edit"
	switch kind {
	case clusterapi.TalosTemplate:
		consequence = "its webhook refuses the edit"
	case clusterapi.KubeadmTemplate:
		consequence = "no node is replaced, and only machines made later get the edit"
	}
	c.report(report.Error, rules.TemplateNameUnchanged, at,
		fmt.Sprintf("the %s %s is edited but keeps its name: %s", kind, rules.Quote(name), consequence),
		"give the template a new name, and point the MachineDeployment at it")
}
