package poolspec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/taints"
)

// Settings holds fields by a name that is the same in each kind of document.
type Settings map[string]Setting

// Setting is a field's value, and what changing it does.
type Setting struct {
	report.Location
	Value  string
	Effect report.Action
	// Harmless is set if the value is known to hold no secret. A plan shows no other.
	Harmless bool
}

// Setting returns the value as a setting that is known to hold no secret.
func (v Value) Setting(text string, effect report.Action) Setting {
	return Setting{Location: v.Location(), Value: text, Effect: effect, Harmless: true}
}

// HiddenSetting returns the value as a setting that a plan does not show.
func (v Value) HiddenSetting(effect report.Action) Setting {
	return Setting{Location: v.Location(), Value: v.Node.Canonical(), Effect: effect}
}

// Edit is a setting that differs.
type Edit struct {
	Key string
	report.Change
}

// Edits compares the settings of two pools, in the order of their keys. It takes an
// absent one for its default, if there is one.
func Edits(before, after *Pool, defaults func(key string) (string, bool)) (edits []Edit) {
	compare := func(key string) {
		old, had := before.Settings[key]
		setting, has := after.Settings[key]
		harmless := (!had || old.Harmless) && (!has || setting.Harmless)
		if !has {
			setting = old
			setting.Value, has = defaults(key)
			setting.Location = after.Locate(old.Field)
		}
		if !had {
			old.Value, had = defaults(key)
		}
		if had != has || old.Value != setting.Value {
			edits = append(edits, Edit{key, report.Change{
				Location: setting.Location, Effect: setting.Effect,
				From: Shown(old.Value, had, harmless), To: Shown(setting.Value, has, harmless),
			}})
		}
	}
	for key := range after.Settings {
		compare(key)
	}
	for key := range before.Settings {
		if _, compared := after.Settings[key]; !compared {
			compare(key)
		}
	}
	slices.SortFunc(edits, func(a, b Edit) int { return cmp.Compare(a.Key, b.Key) })
	return edits
}

// Shown returns one side of a change.
func Shown(value string, present, harmless bool) *string {
	switch {
	case !present:
		return nil
	case !harmless:
		return new(report.Hidden)
	}
	return new(report.MaskCredentials(value))
}

// LabelEdits compares two sets of labels. The caller gives each edit its location and effect.
func LabelEdits(before, after map[string]string) (edits []Edit) {
	for _, key := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		from, had := before[key]
		if to, has := after[key]; had != has || from != to {
			edits = append(edits, Edit{key, report.Change{From: Shown(from, had, true), To: Shown(to, has, true)}})
		}
	}
	return edits
}

// TaintChanges compares the taints that two pools register with. It pairs what a key
// lost with what it gained, so that a new value or effect reads as one change.
func TaintChanges(before, after []corev1.Taint, p *Pool) (changes []report.Change) {
	lost := slices.DeleteFunc(slices.Clone(before), func(t corev1.Taint) bool { return slices.Contains(after, t) })
	add := func(key string, at report.Location, from, to *string) {
		at.Field = p.Path.Child("taints").Key(key).String()
		changes = append(changes, report.Change{Location: at, From: from, To: to, Effect: report.Replace})
	}
	for _, taint := range after {
		if slices.Contains(before, taint) {
			continue
		}
		var from *string
		if i := slices.IndexFunc(lost, func(t corev1.Taint) bool { return t.Key == taint.Key }); i >= 0 {
			from, lost = new(taints.Format(lost[i])), slices.Delete(lost, i, i+1)
		}
		add(taint.Key, p.Locations.Taints[taint], from, new(taints.Format(taint)))
	}
	for _, taint := range lost {
		add(taint.Key, p.Locate(p.Path.Child("taints").String()), new(taints.Format(taint)), nil)
	}
	return changes
}

// LabelItems returns labels as key=value, in no order.
func LabelItems(labels map[string]string) (items []string) {
	for key, value := range labels {
		items = append(items, key+"="+value)
	}
	return items
}

// TaintItems returns taints as key=value:Effect.
func TaintItems(list []corev1.Taint) (items []string) {
	for _, taint := range list {
		items = append(items, taints.Format(taint))
	}
	return items
}
