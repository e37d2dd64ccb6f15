package bootstrap_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/internal/backendtest"
)

func change(field string, from, to *string, effect bootstrap.Effect) bootstrap.Change {
	return bootstrap.Change{Field: field, From: from, To: to, Effect: effect}
}

func TestPlan(t *testing.T) {
	type (
		pool    = bootstrap.Pool
		set     = map[string]string
		changes = []bootstrap.Change
	)
	const inPlace, replace = bootstrap.EffectInPlace, bootstrap.EffectReplace
	hold := corev1.Taint{Key: "hold", Effect: "NoSchedule"}
	for name, tt := range map[string]struct {
		from, to pool
		want     changes
	}{
		// https://github.com/cozystack/cozystack/issues/3515
		"bootstrap label": {pool{Labels: set{"tier": "a"}}, pool{Labels: set{"tier": "b"}}, changes{change("labels[tier]", new("a"), new("b"), replace)}},
		"empty value":     {pool{}, pool{Labels: set{"tier": ""}}, changes{change("labels[tier]", nil, new(""), replace)}},
		"synced label": {
			pool{Labels: set{"node.cluster.x-k8s.io/a": "1"}}, pool{}, changes{change("labels[node.cluster.x-k8s.io/a]", new("1"), nil, inPlace)},
		},
		"role":          {pool{}, pool{Roles: []string{"edge"}}, changes{change("roles[edge]", nil, new("edge"), inPlace)}},
		"taint removed": {pool{Taints: []corev1.Taint{hold}}, pool{}, changes{change("taints[hold]", new("hold:NoSchedule"), nil, replace)}},
		"taint's effect": {
			pool{Taints: []corev1.Taint{hold}}, pool{Taints: []corev1.Taint{{Key: "hold", Effect: "NoExecute"}}},
			changes{change("taints[hold]", new("hold:NoSchedule"), new("hold:NoExecute"), replace)},
		},
		"a repeated taint is repaired": {
			pool{Taints: []corev1.Taint{hold, hold}}, pool{Taints: []corev1.Taint{hold}}, changes{change("taints[hold]", new("hold:NoSchedule"), nil, replace)},
		},
		"a role moves out of labels": {
			pool{Labels: set{"node-role.kubernetes.io/a": ""}}, pool{Roles: []string{"a"}},
			changes{change("roles[a]", nil, new("a"), inPlace), change("labels[node-role.kubernetes.io/a]", new(""), nil, inPlace)},
		},
		"first GPU": {pool{}, pool{PlatformLabels: gpuOn, GPUCount: 1}, changes{
			change("platformLabels[gpu]", nil, new("on"), replace), change("gpuCount", nil, new("1"), inPlace), change("gpuType", nil, new("nvidia.com/gpu"), inPlace),
		}},
		"the default GPU type, spelt out": {pool{GPUCount: 1}, pool{GPUCount: 1, GPUType: "nvidia.com/gpu"}, nil},
	} {
		plan, errs := policy.Plan(tt.from, tt.to, nil)
		if diff := cmp.Diff(tt.want, plan.Changes); diff != "" || errs != nil {
			t.Errorf("%s: %v (-want +got):\n%s", name, errs, diff)
		}
	}
}

func TestOnlyTheNewPoolIsValidated(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		invalid, valid := bootstraptest.InvalidPool().Draw(t, "invalid"), bootstraptest.ValidPool().Draw(t, "valid")
		if _, errs := policy.Plan(invalid, valid, nil); errs != nil {
			t.Fatal(errs)
		}
		if plan, errs := policy.Plan(valid, invalid, nil); errs == nil || plan.Changes != nil {
			t.Fatalf("an invalid pool was planned: %+v", plan)
		}
	})
}

func TestReplaceExactlyWhenTheFingerprintChanges(t *testing.T) {
	seen := map[bootstrap.Effect]int{}
	rapid.Check(t, func(t *rapid.T) {
		from, other := bootstraptest.ValidPool().Draw(t, "from"), bootstraptest.ValidPool().Draw(t, "other")
		to := clone(from)
		switch keys := slices.Sorted(maps.Keys(to.Labels)); rapid.IntRange(0, 5).Draw(t, "edit") {
		case 0:
			to.Roles = other.Roles
		case 1:
			to.Taints = other.Taints
		case 2:
			to.Labels = maps.Clone(other.Labels)
			maps.DeleteFunc(to.Labels, func(key, _ string) bool { _, taken := to.PlatformLabels[key]; return taken })
		case 3:
			if len(keys) > 0 {
				delete(to.Labels, rapid.SampledFrom(keys).Draw(t, "key"))
			}
		case 4:
			if len(keys) > 0 {
				to.Labels[rapid.SampledFrom(keys).Draw(t, "key")] = rapid.SampledFrom([]string{"", "x"}).Draw(t, "value")
			}
		case 5:
			if len(to.Taints) > 0 {
				to.Taints[0].Value = rapid.SampledFrom([]string{"", "x"}).Draw(t, "value")
			}
		}
		plan, errs := policy.Plan(from, to, nil)
		if errs != nil {
			t.Fatal(errs)
		}
		before := backendtest.Resolve(t, from)
		renamed := before.Registration.Fingerprint() != plan.Layout.Registration.Fingerprint()
		same := cmp.Equal(before, plan.Layout)
		if effect := plan.Effect(); renamed != (effect == bootstrap.EffectReplace) || same != (effect == bootstrap.EffectNone) {
			t.Fatalf("effect %s, but renamed is %t and same layout is %t", effect, renamed, same)
		}
		seen[plan.Effect()]++
	})
	if len(seen) != 3 {
		t.Errorf("the edits did not reach every effect: %v", seen)
	}
}
