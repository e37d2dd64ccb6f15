package ssa_test

import (
	"errors"
	"testing"

	"github.com/nodekit/nodekit/ssa"
)

// first and second are the specs behind the recorded objects in ssa/testdata.
const (
	metadata = `
metadata:
  labels: {cluster.x-k8s.io/cluster-name: c1, tier: gold}
  annotations: {cluster.x-k8s.io/cloned-from-name: tpl}`
	unchangedSpec = `
spec:
  sysctls: {vm.swappiness: "0", net.core/x: "1"}
  commands: [one, two]
  ntp: {server: s}
  network: {subnet: s1}`
	first = metadata + unchangedSpec + `
  image: a
  verbosity: 2
  files: [{path: /a, content: A}, {path: /b, content: B}]`
	second = metadata + unchangedSpec + `
  image: b
  files: [{path: /a, content: A}]`
)

func (c *cluster) testLifecycle(t *testing.T) {
	lc := newLifecycle(ssa.StrategySelective)

	t.Run("a new object ends in the recorded layout", func(t *testing.T) {
		a, ctx, desired := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), first)
		created := a.done(lc.Create(ctx, a, desired))
		same(t, "changed", created.Changed, true)
		same(t, "unowned, which must be the defaults alone", must(ssa.Explain(created.Object)).Unowned.Paths(),
			[]string{`spec.files[path="/a"].mode`, `spec.files[path="/b"].mode`, "spec.format"})

		live := a.done(lc.UpdateSpec(ctx, a, a.provide(desired), like(desired, second))).Object
		sameObject(t, live, recorded(t, "two-manager-layout"))

		live = a.done(lc.FinishUpdate(ctx, a, live)).Object
		same(t, "annotations", live.GetAnnotations(), map[string]string{clonedFrom: "tpl"})

		client := &spy{Client: a}
		for _, result := range []ssa.Result{
			a.done(lc.Migrate(ctx, client, live, nil)),
			a.done(lc.SyncMetadata(ctx, client, live, like(desired, second))),
			a.done(lc.UpdateSpec(ctx, client, live, like(desired, second))),
			a.done(lc.FinishUpdate(ctx, client, live)),
			a.done(lc.Create(ctx, client, desired)),
		} {
			same(t, "changed on a repeat", result.Changed, false)
		}
		same(t, "reads (Create's), dry runs and writes on a repeat", []int{client.reads, client.dryRuns, client.writes}, []int{1, 0, 0})
	})

	t.Run("selective ends as recorded, and then as a new object does", func(t *testing.T) {
		a, ctx, last := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), first)
		a.createOld(last)
		live := a.provide(last)
		sameObject(t, live, recorded(t, "legacy-with-provider-id"))
		for _, step := range []func() (ssa.Result, error){
			func() (ssa.Result, error) { return lc.SyncMetadata(ctx, a, live, last) },
			func() (ssa.Result, error) { return lc.UpdateSpec(ctx, a, live, last) },
			func() (ssa.Result, error) { return lc.Create(ctx, a, last) },
		} {
			if result, err := step(); !errors.Is(err, ssa.ErrNeedsMigration) || result.Changed {
				t.Errorf("a step before Migrate: changed %v, error %v", result.Changed, err)
			}
		}

		live = a.done(lc.Migrate(ctx, a, live, last)).Object
		sameObject(t, live, recorded(t, "legacy-after-selective-transfer"))
		same(t, "generation", live.GetGeneration(), 2)

		live = a.done(lc.UpdateSpec(ctx, a, live, last)).Object
		same(t, "annotations after an update that changed no value", live.GetAnnotations(), last.GetAnnotations())
		live = a.done(lc.UpdateSpec(ctx, a, live, like(last, second))).Object
		same(t, "values", values(live), values(recorded(t, "two-manager-layout")))
	})

	t.Run("orphan ends as Cluster API does", func(t *testing.T) {
		lc, a, ctx, last := newLifecycle(ssa.StrategyOrphan), c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), first)
		a.createOld(last)
		live := a.done(lc.Migrate(ctx, a, a.provide(last), nil)).Object
		sameObject(t, live, recorded(t, "legacy-orphaned-with-seed-entry"))

		live = a.done(lc.SyncMetadata(ctx, a, live, last)).Object
		same(t, "the seed gives way to the labels", must(ssa.Explain(live)).Owners[0].Fields.Paths(),
			[]string{`metadata.labels["cluster.x-k8s.io/cluster-name"]`, "metadata.labels.tier"})
		live = a.done(lc.UpdateSpec(ctx, a, live, like(last, second))).Object
		has(t, live, "spec.image", "b")
		has(t, live, "spec.verbosity", "2") // the known limit of this strategy
		same(t, "needs migration", lc.NeedsMigration(live), false)
	})

	t.Run("each manager leaves the other's fields alone", func(t *testing.T) {
		a, ctx := c.nodeConfigs(t), t.Context()
		desired := nodeConfig(c.newName(), `
metadata:
  labels: {a: x}
  annotations: {note: x, cluster.x-k8s.io/cloned-from-name: tpl}
  finalizers: [example.test/a]
  ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u}]
spec: {image: a}`)
		live := a.done(lc.Create(ctx, a, desired)).Object
		live = a.done(lc.SyncMetadata(ctx, a, live, like(desired, `spec: {image: b}`))).Object
		same(t, "labels", live.GetLabels(), nil)
		same(t, "annotations", live.GetAnnotations(), map[string]string{clonedFrom: "tpl"})
		has(t, live, "spec.image", "a")

		live = a.done(lc.UpdateSpec(ctx, a, live, like(desired, `{metadata: {labels: {b: x}}, spec: {image: b}}`))).Object
		same(t, "labels", live.GetLabels(), nil)
		same(t, "annotations", live.GetAnnotations(), map[string]string{"in-progress": ""})
		same(t, "finalizers", live.GetFinalizers(), desired.GetFinalizers())
		same(t, "owner references", live.GetOwnerReferences(), desired.GetOwnerReferences())
		same(t, "annotations when finished", a.done(lc.FinishUpdate(ctx, a, live)).Object.GetAnnotations(), nil)
	})

	t.Run("a new order of items is a change", func(t *testing.T) {
		a, ctx, desired := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), `spec: {ports: [{port: 1}, {port: 2}]}`)
		live := a.done(lc.Create(ctx, a, desired)).Object
		live = a.done(lc.UpdateSpec(ctx, a, live, like(desired, `spec: {ports: [{port: 2}, {port: 1}]}`))).Object
		has(t, live, "spec.ports", `[{port: 2, protocol: TCP}, {port: 1, protocol: TCP}]`)
	})

	t.Run("an old object with nothing to move is migrated once", func(t *testing.T) {
		a, ctx, last := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), `spec: {image: a}`)
		a.post(legacy, last)
		live := a.done(lc.Migrate(ctx, a, a.patch(legacy, last, `spec: {image: b}`), last)).Object
		same(t, "needs migration", lc.NeedsMigration(live), false)
		has(t, a.done(lc.UpdateSpec(ctx, a, live, last)).Object, "spec.image", "a")
	})
}
