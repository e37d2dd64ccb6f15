package bootstraptest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/labels"
)

// Edit is a valid pool before and after a change. The two share no memory.
type Edit struct {
	From, To bootstrap.Pool
}

// EditFor generates edits for which the policy's Plan has the given effect:
//
//   - none only changes the order of roles and taints;
//   - in-place adds, removes or changes roles, synced labels or the number of GPUs;
//   - replace does so to bootstrap labels or taints, and may also edit in place.
//
// Platform labels stay, so the fingerprint changes exactly when the effect is replace.
// keys are as in [ValidPoolFor]. EditFor panics on an unknown effect.
func EditFor(policy bootstrap.Policy, effect bootstrap.Effect, keys ...string) *rapid.Generator[Edit] {
	g := newPoolGenerator(policy, keys)
	// Each editor has its own part of the pool, so none undoes another.
	// The last of each list always changes the pool.
	inPlace := []editor{g.editRoles, g.editLabels(labels.RouteMachine), editGPUCount}
	replace := []editor{g.editLabels(labels.RouteBootstrap), g.editTaints}
	var required, optional []editor
	switch effect {
	case bootstrap.EffectNone:
	case bootstrap.EffectInPlace:
		required = inPlace
	case bootstrap.EffectReplace:
		required, optional = replace, inPlace
	default:
		panic(fmt.Sprintf("bootstraptest: unknown effect %q", effect))
	}
	pools := g.pools()
	return rapid.Custom(func(t *rapid.T) Edit {
		from := pools.Draw(t, "pool")
		to := clonePool(from)
		edited := false
		for _, edit := range rapid.Permutation(required).Draw(t, "editors") {
			if !edited || rapid.Bool().Draw(t, "more") {
				edited = edit(t, &to) || edited
			}
		}
		for _, edit := range optional {
			if rapid.Bool().Draw(t, "also in place") {
				edit(t, &to)
			}
		}
		to.Roles = rapid.Permutation(to.Roles).Draw(t, "roles")
		to.Taints = rapid.Permutation(to.Taints).Draw(t, "taints")
		return Edit{From: from, To: to}
	})
}

// An editor reports whether it changed the pool.
type editor func(*rapid.T, *bootstrap.Pool) bool

type operation string

const (
	add    operation = "add"
	remove operation = "remove"
	change operation = "change"
)

// drawOperation picks an operation on a list of n entries, and the entry for it.
func drawOperation(t *rapid.T, n int) (operation, int) {
	if n == 0 {
		return add, 0
	}
	return rapid.SampledFrom([]operation{add, remove, change}).Draw(t, "operation"), rapid.IntRange(0, n-1).Draw(t, "entry")
}

func (g poolGenerator) editRoles(t *rapid.T, pool *bootstrap.Pool) bool {
	op, i := drawOperation(t, len(pool.Roles))
	if op == remove {
		pool.Roles = slices.Delete(pool.Roles, i, i+1)
		return true
	}
	role := name().Draw(t, "role")
	switch {
	case slices.Contains(pool.Roles, role) || !g.acceptsRole(role):
		return false
	case op == change:
		pool.Roles[i] = role
	default:
		pool.Roles = append(pool.Roles, role)
	}
	return true
}

func (g poolGenerator) editLabels(route labels.Route) editor {
	const tries = 8 // most keys take the bootstrap route
	elsewhere := func(key string) bool { return g.policy.Labels.Route(key) != route }
	values := value()
	return func(t *rapid.T, pool *bootstrap.Pool) bool {
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(pool.Labels)), elsewhere)
		switch op, i := drawOperation(t, len(keys)); op {
		case remove:
			delete(pool.Labels, keys[i])
			return true
		case change:
			return g.setLabel(pool, keys[i], drawOtherValue(t, pool.Labels[keys[i]]))
		}
		for range tries {
			key := g.labelKey.Draw(t, "key")
			if !elsewhere(key) && !slices.Contains(keys, key) && g.setLabel(pool, key, values.Draw(t, "value")) {
				return true
			}
		}
		return false
	}
}

func (g poolGenerator) editTaints(t *rapid.T, pool *bootstrap.Pool) bool {
	op, i := drawOperation(t, len(pool.Taints))
	taken := func(taint corev1.Taint) bool {
		return slices.ContainsFunc(pool.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
	}
	switch op {
	case remove:
		pool.Taints = slices.Delete(pool.Taints, i, i+1)
	case change:
		taint := pool.Taints[i]
		taint.Effect = corev1.TaintEffect(rapid.SampledFrom(rules.Effects()).Draw(t, "effect"))
		if taken(taint) {
			taint = pool.Taints[i]
			taint.Value = drawOtherValue(t, taint.Value)
		}
		pool.Taints[i] = taint
	default:
		taint := g.taint().Draw(t, "taint")
		for n := 0; taken(taint) || !g.acceptsTaint(taint.Key); n++ {
			taint.Key = "added-" + strconv.Itoa(n)
		}
		pool.Taints = append(pool.Taints, taint)
	}
	return true
}

func editGPUCount(t *rapid.T, pool *bootstrap.Pool) bool {
	pool.GPUCount += rapid.IntRange(1, 7).Draw(t, "more GPUs")
	return true
}

func drawOtherValue(t *rapid.T, old string) string {
	if drawn := value().Draw(t, "value"); drawn != old {
		return drawn
	}
	return otherThan(old)
}
