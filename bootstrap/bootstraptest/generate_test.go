package bootstraptest_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/labels"
	"github.com/nodekit/nodekit/taints"
)

var policyKeys = []string{"corp.example/reserved", "synced.example/a", "nvidia.com/gpu.count"}

func policies(t *testing.T) map[string]bootstrap.Policy {
	policy := func(sync, allow, reserve []string) bootstrap.Policy {
		labelPolicy, labelErrs := labels.NewPolicy(labels.Options{SyncLabels: sync, AllowKeys: allow, ReserveKeys: reserve})
		taintPolicy, taintErrs := taints.NewPolicy(taints.Options{AllowKeys: allow, ReserveKeys: reserve})
		if errs := slices.Concat(labelErrs, taintErrs); len(errs) > 0 {
			t.Fatal(errs)
		}
		return bootstrap.Policy{Labels: labelPolicy, Taints: taintPolicy}
	}
	return map[string]bootstrap.Policy{
		"default":   {},
		"own keys":  policy([]string{`^synced\.example/`}, []string{"nvidia.com/gpu.count"}, []string{"corp.example/*"}),
		"syncs all": policy([]string{".*"}, []string{"topology.kubernetes.io/*", "k8s.io/*"}, nil),
		"strict": policy(nil, nil, []string{
			"example.com/*", "fault.example.com/*", "dedicated", "added-0",
			"node-role.kubernetes.io/*", "node-restriction.kubernetes.io/*", "node.cluster.x-k8s.io/*",
		}),
	}
}

func TestValidPoolsResolve(t *testing.T) {
	for name, policy := range policies(t) {
		pools := bootstraptest.ValidPoolFor(policy, policyKeys...)
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			if _, errs := policy.Resolve(pools.Draw(t, "pool"), nil); len(errs) > 0 {
				t.Fatal(errs)
			}
		}))
	}
}

func TestInvalidPoolsBreakTheirRuleAlone(t *testing.T) {
	for name, policy := range policies(t) {
		pools := bootstraptest.InvalidPoolFor(policy, policyKeys...)
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			invalid := pools.Draw(t, "pool")
			if _, errs := policy.Resolve(invalid.Pool, nil); len(errs) != 1 || errs[0].Origin != invalid.Rule {
				t.Fatalf("got %v, want %s alone", errs, invalid.Rule)
			}
		}))
	}
}

func TestEditsHaveTheirEffect(t *testing.T) {
	for name, policy := range policies(t) {
		for _, effect := range []bootstrap.Effect{bootstrap.EffectNone, bootstrap.EffectInPlace, bootstrap.EffectReplace} {
			edits := bootstraptest.EditFor(policy, effect, policyKeys...)
			t.Run(name+"/"+string(effect), rapid.MakeCheck(func(t *rapid.T) {
				edit := edits.Draw(t, "edit")
				from, fromErrs := policy.Resolve(edit.From, nil)
				plan, errs := policy.Plan(edit.From, edit.To, nil)
				if len(fromErrs)+len(errs) > 0 || plan.Effect() != effect {
					t.Fatalf("got %s, %v, %v", plan.Effect(), fromErrs, errs)
				}
				if renamed := from.Registration.Fingerprint() != plan.Layout.Registration.Fingerprint(); renamed != (effect == bootstrap.EffectReplace) {
					t.Fatalf("the fingerprint changed: %t", renamed)
				}
			}))
		}
	}
}

func TestGeneratorsReachEveryCase(t *testing.T) {
	policy := policies(t)["own keys"]
	edits := bootstraptest.EditFor(policy, bootstrap.EffectReplace, policyKeys...)
	invalid := bootstraptest.InvalidPoolFor(policy, policyKeys...)
	seen := map[string]bool{}
	for seed := range 500 {
		seen[invalid.Example(seed).Rule] = true
		edit := edits.Example(seed)
		plan, _ := policy.Plan(edit.From, edit.To, nil)
		for _, change := range plan.Changes {
			part, _, _ := strings.Cut(change.Field, "[")
			operation := "change"
			if change.From == nil {
				operation = "add"
			} else if change.To == nil {
				operation = "remove"
			}
			seen[change.Field], seen[operation+" "+part+" "+string(change.Effect)] = true, true
		}
	}
	for _, want := range []string{
		"add roles in-place", "remove roles in-place", "change gpuCount in-place",
		"add labels in-place", "remove labels in-place", "change labels in-place",
		"add labels replace", "remove labels replace", "change labels replace",
		"add taints replace", "remove taints replace", "change taints replace",
		"labels[synced.example/a]", "labels[nvidia.com/gpu.count]", "label-reserved", "taint-reserved", "too-many",
	} {
		if !seen[want] {
			t.Errorf("never generated: %s", want)
		}
	}
}
