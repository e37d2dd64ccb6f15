package ssa_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodekit/nodekit/ssa"
	"github.com/nodekit/nodekit/ssa/ctrlssa"
)

func fallbackLifecycle(fallback ssa.Strategy) *ssa.Lifecycle {
	opts := ssa.MachineSetOptions(ssa.StrategySelective)
	opts.Fallback = fallback
	return valid(ssa.NewLifecycle(opts))
}

// testAdoption has the cases in which a controller meets an object that it did not create as it would now.
func (c *cluster) testAdoption(t *testing.T) {
	lc := newLifecycle(ssa.StrategySelective)
	const old, current = `spec: {image: a, verbosity: 2}`, `spec: {image: a}`

	for fallback, verbosity := range map[ssa.Strategy]string{ssa.StrategyWhole: "null", ssa.StrategyOrphan: "2"} {
		t.Run("with no last, the fallback is "+string(fallback), func(t *testing.T) {
			a, ctx := c.nodeConfigs(t), t.Context()
			live := a.post(legacy, nodeConfig(c.newName(), old))
			if _, err := lc.Migrate(ctx, a, live, nil); !errors.Is(err, ssa.ErrNoLast) {
				t.Fatalf("with no fallback: %v", err)
			}
			lc := fallbackLifecycle(fallback)
			result := a.done(lc.Migrate(ctx, a, live, nil))
			same(t, "warnings", reasons(result.Warnings), []ssa.Reason{ssa.ReasonFallback})
			live = a.done(lc.UpdateSpec(ctx, a, result.Object, like(live, current))).Object
			has(t, live, "spec.verbosity", verbosity)
			same(t, "needs migration", lc.NeedsMigration(live), false)

			last := nodeConfig(c.newName(), old)
			same(t, "warnings with a last", a.done(lc.Migrate(ctx, a, a.post(legacy, last), last)).Warnings, nil)

			result = a.done(lc.Migrate(ctx, a, a.clearEntries(a.post(legacy, nodeConfig(c.newName(), old))), nil))
			same(t, "warnings with no entries", reasons(result.Warnings),
				[]ssa.Reason{ssa.ReasonRebuilt, ssa.ReasonFallback, ssa.ReasonSourceKeeps})
			same(t, "needs migration after a rebuild", lc.NeedsMigration(result.Object), false)
		})
	}

	t.Run("today's template as last leaves a warning", func(t *testing.T) {
		a := c.nodeConfigs(t)
		live := a.post(legacy, nodeConfig(c.newName(), old))
		result := a.done(lc.Migrate(t.Context(), a, live, like(live, current)))
		same(t, "fields", warning(t, result, ssa.ReasonSourceKeeps).Fields.Paths(), []string{"spec.verbosity"})
	})

	t.Run("a posted object is old although the spec manager has forced an apply", func(t *testing.T) {
		a, ctx := c.api(t, "v1", "services"), t.Context()
		last := build("v1", "Service", c.newName(), `spec: {selector: {app: a}, externalIPs: [192.0.2.1], ports: [{port: 80}]}`)
		a.post(legacy, last)
		live := a.apply(specManager, like(last, `spec: {selector: {app: b}}`))
		live = a.done(lc.Migrate(ctx, a, withoutKind(asTyped(live)), withoutKind(asTyped(last)))).Object
		live = a.done(lc.UpdateSpec(ctx, a, live, like(last, `spec: {selector: {app: b}, ports: [{port: 80}]}`))).Object
		has(t, live, "spec.externalIPs", "null")

		client := &spy{Client: a}
		a.done(lc.Migrate(ctx, client, live, last))
		same(t, "requests on a repeat", client.requests(), 0)

		// A label that both own shows it even with no last.
		last.SetName(c.newName())
		last.SetLabels(map[string]string{"a": "b"})
		a.post(legacy, last)
		live = a.apply(specManager, like(last, `{metadata: {labels: {a: b}}, spec: {selector: {app: b}}}`))
		same(t, "kept", a.done(fallbackLifecycle(ssa.StrategyWhole).Migrate(ctx, a, live, nil)).Plan.Kept, nil)
		live = a.done(lc.UpdateSpec(ctx, a, a.get(live), like(last, `spec: {selector: {app: b}, ports: [{port: 80}]}`))).Object
		has(t, live, "spec.externalIPs", "null")
	})

	t.Run("a new object with no labels stays new when a provider adds to it", func(t *testing.T) {
		a, ctx, lc := c.nodeConfigs(t), t.Context(), fallbackLifecycle(ssa.StrategyWhole)
		desired := nodeConfig(c.newName(), current)
		a.done(lc.Create(ctx, a, desired))
		live, client := a.provide(desired), &spy{Client: a}
		a.done(lc.Migrate(ctx, client, live, desired))
		a.done(lc.Migrate(ctx, client, live, nil))
		same(t, "requests", client.requests(), 0)
	})

	ownedBy := func(name, uid string) object {
		return nodeConfig(name, fmt.Sprintf(`{spec: {image: a}, metadata: {finalizers: [example.test/a],
			ownerReferences: [{apiVersion: v1, kind: Pod, name: %s, uid: %[1]s, controller: true}]}}`, uid))
	}

	t.Run("finalizers and owner references that come too late are named", func(t *testing.T) {
		a, ctx, desired := c.nodeConfigs(t), t.Context(), ownedBy(c.newName(), "p")
		live := a.done(lc.Create(ctx, a, like(desired, current))).Object
		for _, result := range []ssa.Result{
			a.done(lc.Create(ctx, a, desired)), a.done(lc.SyncMetadata(ctx, a, live, desired)), a.done(lc.UpdateSpec(ctx, a, live, desired)),
		} {
			same(t, "fields", warning(t, result, ssa.ReasonIgnoredMetadata).Fields.Paths(),
				[]string{`metadata.finalizers[="example.test/a"]`, `metadata.ownerReferences[uid="p"]`})
		}
	})

	t.Run("Create names another owner", func(t *testing.T) {
		a, ctx, desired := c.nodeConfigs(t), t.Context(), ownedBy(c.newName(), "p")
		live := a.done(lc.Create(ctx, a, desired)).Object
		same(t, "warnings about its own", a.done(lc.Create(ctx, a, desired)).Warnings, nil)
		same(t, "warnings of an update", a.done(lc.UpdateSpec(ctx, a, live, desired)).Warnings, nil)

		other := warning(t, a.done(lc.Create(ctx, a, ownedBy(desired.GetName(), "q"))), ssa.ReasonOtherOwner)
		same(t, "names the controller", strings.Contains(other.Message, "Pod p"), true)
		theirs := a.post("helm", nodeConfig(c.newName(), old))
		other = warning(t, a.done(lc.Create(ctx, a, like(theirs, current))), ssa.ReasonOtherOwner)
		same(t, "names the manager", strings.Contains(other.Message, "helm"), true)
	})

	t.Run("a Migrator works through controller-runtime's client", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), old)
		live, cl := a.post(legacy, last), must(client.New(c.Config, client.Options{}))
		a.done(newMigrator(legacy, "app", ssa.StrategySelective).Migrate(t.Context(), must(ctrlssa.ClientFor(cl, cl, live)), live, last))
		has(t, a.apply("app", like(last, current)), "spec.verbosity", "null")
	})

	t.Run("ctrlssa takes a typed object that has no namespace", func(t *testing.T) {
		ctx, cl := t.Context(), must(client.New(c.Config, client.Options{}))
		lc := valid(ctrlssa.NewLifecycle(cl, cl, ssa.MachineSetOptions(ssa.StrategySelective)))
		desired := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.newName()}}
		live := must(lc.Create(ctx, desired)).Object
		desired.Labels = map[string]string{"tier": "gold"}
		live = must(lc.SyncMetadata(ctx, live, desired)).Object
		has(t, live, "metadata.labels.tier", "gold")
		same(t, "changed", must(lc.UpdateSpec(ctx, live, desired)).Changed, false)
	})

	for _, tc := range []struct{ kind, resource, field, otherType string }{
		{"Deployment", "deployments", "strategy", "Recreate"},
		{"StatefulSet", "statefulsets", "updateStrategy", "OnDelete"},
	} {
		withStrategy := func(obj object, strategy string) object {
			return like(obj, fmt.Sprintf(`spec: {%s, %s: %s}`, workloadSpec, tc.field, strategy))
		}
		other := "{type: " + tc.otherType + "}"

		t.Run("explain names the default that blocks "+tc.otherType+", and its fix works", func(t *testing.T) {
			a, last := c.api(t, "apps/v1", tc.resource), build("apps/v1", tc.kind, c.newName(), `spec: {`+workloadSpec+`}`)
			c.kubectl(t, last, "create")
			target := tc.resource + " " + last.GetName()
			fields(t, c.Kubeconfig, "migrate "+target+" --from kubectl-create --to ci --write --last "+save(t, must(last.MarshalJSON())), 0)
			_, err := a.tryApply("ci", withStrategy(last, other))
			wantError(t, err, "rollingUpdate")

			fields(t, c.Kubeconfig, "explain "+target, 0, "blocking-default", "spec."+tc.field+".rollingUpdate", "rollingUpdate: {}", "1 warning")
			before := a.get(last)
			live := a.apply("ci", withStrategy(last, "{rollingUpdate: {}}"))
			same(t, "the spec after the first apply", live.Object["spec"], before.Object["spec"])
			has(t, a.apply("ci", withStrategy(last, other)), "spec."+tc.field, other)
			same(t, "warnings", must(ssa.Explain(a.get(last))).Warnings, nil)
		})

		for _, offline := range []bool{false, true} {
			t.Run(fmt.Sprint("UpdateSpec moves to ", tc.otherType, ", offline=", offline), func(t *testing.T) {
				a, ctx, lc := c.api(t, "apps/v1", tc.resource), t.Context(), lifecycleFor(offline)
				last := build("apps/v1", tc.kind, c.newName(), `spec: {`+workloadSpec+`}`)
				created := a.done(lc.Create(ctx, a, asTyped(last))).Object
				last.SetName(c.newName())
				migrated := a.done(lc.Migrate(ctx, a, a.post(legacy, last), last)).Object
				for _, live := range []object{created, migrated} {
					desired := withStrategy(live, other)
					same(t, "CheckSpec", must(lc.CheckSpec(ctx, a, live, desired)), ssa.SpecChanged)
					live = a.done(lc.UpdateSpec(ctx, a, live, desired)).Object
					has(t, live, "spec."+tc.field, other)
					same(t, "annotated", isInProgress(live), true)
				}
			})
		}
	}
}
