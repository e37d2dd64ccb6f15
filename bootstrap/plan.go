package bootstrap

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/labels"
	"github.com/nodekit/nodekit/taints"
)

// Effect is what a change does to a pool's running nodes.
type Effect string

const (
	// EffectNone means that nothing changes.
	EffectNone Effect = "none"
	// EffectInPlace means that the nodes keep running.
	EffectInPlace Effect = "in-place"
	// EffectReplace means that only new nodes can carry the change.
	EffectReplace Effect = "replace"
)

// Change is one difference between two pools.
type Change struct {
	// Field is the path of what changed. Entries go by name and not by position:
	// roles[batch], labels[tier], taints[dedicated].
	Field string
	// From and To are the role, the label's value, or the taint in kubectl's
	// notation. From is nil for an addition, and To for a removal.
	From, To *string
	Effect   Effect
}

// Plan is what it takes to get from one pool to another.
type Plan struct {
	// Changes lists roles, labels, platform labels, taints and GPUs, in that order
	// and each sorted by name.
	Changes []Change
	// Layout is that of the new pool.
	Layout Layout
}

// Effect returns the worst effect among the changes.
func (p Plan) Effect() Effect {
	worst := EffectNone
	for _, change := range p.Changes {
		if change.Effect == EffectReplace {
			return EffectReplace
		}
		worst = EffectInPlace
	}
	return worst
}

// Plan compares two pools. It validates only to, so that an invalid pool can be
// repaired; on any fault it returns all of them, and a zero Plan.
//
// Between valid pools, an edit to roles, labels or taints has [EffectReplace]
// exactly when it changes the fingerprint. A change of platform labels always has
// it, but changes no empty fingerprint: the platform that changes a pool's hardware
// must then name a new template itself. A platform may also replace nodes for
// reasons of its own, as Cozystack does for roles.
func (p Policy) Plan(from, to Pool, path *field.Path) (Plan, field.ErrorList) {
	layout, errs := p.Resolve(to, path)
	if len(errs) > 0 {
		return Plan{}, errs
	}
	inPlace := func(string) Effect { return EffectInPlace }
	replace := func(string) Effect { return EffectReplace }
	byRoute := func(key string) Effect {
		if p.Labels.Route(key) == labels.RouteMachine {
			return EffectInPlace
		}
		return EffectReplace
	}
	return Plan{Layout: layout, Changes: slices.Concat(
		diffMaps(roleSet(from.Roles), roleSet(to.Roles), path.Child("roles").Key, inPlace),
		diffMaps(from.Labels, to.Labels, path.Child("labels").Key, byRoute),
		diffMaps(from.PlatformLabels, to.PlatformLabels, path.Child("platformLabels").Key, replace),
		diffTaints(from.Taints, to.Taints, path.Child("taints")),
		// GPUs reach only the annotations.
		diffMaps(gpuFields(from), gpuFields(to), func(name string) *field.Path { return path.Child(name) }, inPlace),
	)}, nil
}

func roleSet(roles []string) map[string]string {
	set := make(map[string]string, len(roles))
	for _, role := range roles {
		set[role] = role
	}
	return set
}

func gpuFields(pool Pool) map[string]string {
	if pool.GPUCount == 0 {
		return nil
	}
	return map[string]string{"gpuCount": strconv.Itoa(pool.GPUCount), "gpuType": pool.gpuType()}
}

func diffMaps(from, to map[string]string, path func(key string) *field.Path, effect func(key string) Effect) []Change {
	var changes []Change
	for _, key := range sortedKeys(from, to) {
		before, had := from[key]
		after, has := to[key]
		if had == has && before == after {
			continue
		}
		change := Change{Field: path(key).String(), Effect: effect(key)}
		if had {
			change.From = new(before)
		}
		if has {
			change.To = new(after)
		}
		changes = append(changes, change)
	}
	return changes
}

// diffTaints pairs the removed and the added taints of each key, so that a new value or
// effect reads as one change.
func diffTaints(from, to []corev1.Taint, path *field.Path) []Change {
	var changes []Change
	before, after := taintsByKey(from), taintsByKey(to)
	for _, key := range sortedKeys(before, after) {
		removed := before[key]
		var added []string
		for _, taint := range after[key] {
			if i := slices.Index(removed, taint); i >= 0 {
				removed = slices.Delete(removed, i, i+1)
			} else {
				added = append(added, taint)
			}
		}
		for i := range max(len(removed), len(added)) {
			change := Change{Field: path.Key(key).String(), Effect: EffectReplace}
			if i < len(removed) {
				change.From = &removed[i]
			}
			if i < len(added) {
				change.To = &added[i]
			}
			changes = append(changes, change)
		}
	}
	return changes
}

func taintsByKey(list []corev1.Taint) map[string][]string {
	byKey := make(map[string][]string, len(list))
	for _, taint := range slices.SortedFunc(slices.Values(list), compareTaints) {
		byKey[taint.Key] = append(byKey[taint.Key], taints.Format(taint))
	}
	return byKey
}

func sortedKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
