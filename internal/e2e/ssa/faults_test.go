package ssa_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/ssa"
)

// reconcile is a controller's whole pass: it takes an object from nothing, or from last, to desired.
func reconcile(ctx context.Context, lc *ssa.Lifecycle, c ssa.Client, last, desired object) error {
	live, err := c.Get(ctx, last.GetName(), metav1.GetOptions{})
	result := ssa.Result{Object: live}
	if apierrors.IsNotFound(err) {
		result, err = lc.Create(ctx, c, last)
	}
	if err == nil {
		result, err = lc.Migrate(ctx, c, result.Object, last)
	}
	if err == nil {
		result, err = lc.SyncMetadata(ctx, c, result.Object, desired)
	}
	if err == nil {
		result, err = lc.UpdateSpec(ctx, c, result.Object, desired)
	}
	if err == nil {
		_, err = lc.FinishUpdate(ctx, c, result.Object)
	}
	return err
}

// strippingCache reads as an informer does that drops managedFields.
type strippingCache struct{ ssa.Client }

func (s strippingCache) Get(ctx context.Context, name string, options metav1.GetOptions, _ ...string) (object, error) {
	obj, err := s.Client.Get(ctx, name, options)
	if err == nil {
		obj.SetManagedFields(nil)
	}
	return obj, err
}

func (c *cluster) testFaults(t *testing.T) {
	errStop := errors.New("the process stops here")
	desired := strings.NewReplacer(", tier: gold", ", zone: z", `{vm.swappiness: "0", net.core/x: "1"}`, "{}").Replace(second)

	for _, tc := range []struct {
		name     string
		strategy ssa.Strategy
		last     string
		setUp    func(api, object)
		writes   int
	}{
		{"new", ssa.StrategySelective, first, func(api, object) {}, 6},
		{"new under orphan", ssa.StrategyOrphan, first, func(api, object) {}, 6},
		{"new with no spec under orphan", ssa.StrategyOrphan, metadata, func(api, object) {}, 5},
		{"old", ssa.StrategySelective, first, func(a api, last object) { a.createOld(last) }, 5},
		{"old under orphan", ssa.StrategyOrphan, first, func(a api, last object) { a.createOld(last) }, 4},
		{"erased", ssa.StrategySelective, first, func(a api, last object) { a.clearEntries(a.createOld(last)) }, 6},
	} {
		// run reconciles a fresh object until it is done, with the given faults, and lets a provider write once.
		run := func(t *testing.T, client *spy, provide func(func())) object {
			a, lc, last := c.nodeConfigs(t), newLifecycle(tc.strategy), nodeConfig(c.newName(), tc.last)
			tc.setUp(a, last)
			client.Client = a
			once := sync.OnceFunc(func() { a.patch(legacy, last, `{metadata: {finalizers: [example.test/a]}, spec: {providerID: p}}`) })
			provide(once)
			err := reconcile(t.Context(), lc, client, last, like(last, desired))
			if errors.Is(err, errStop) {
				once()
				err = reconcile(t.Context(), lc, client, last, like(last, desired))
			}
			a.ok(nil, err)
			once()
			return a.get(last)
		}
		t.Run(tc.name, func(t *testing.T) {
			undisturbed := &spy{}
			want := run(t, undisturbed, func(func()) {})
			same(t, "writes", undisturbed.writes, tc.writes)
			has(t, want, "spec.providerID", "p")
			check := func(t *testing.T, got object, providerWroteFirst bool) {
				same(t, "values", values(got), values(want))
				// A provider's field from before the migration is orphaned, or credited to before-first-apply.
				if !providerWroteFirst && tc.last == first {
					same(t, "owners", owners(got), owners(want))
				} else if tc.strategy == ssa.StrategySelective || tc.last != first {
					unowned := sets.New(must(ssa.Explain(got)).Unowned.Paths()...)
					same(t, "unowned, besides defaults", sets.List(unowned.Delete(`spec.files[path="/a"].mode`, "spec.format")), nil)
				}
			}
			for n := 1; n <= tc.writes; n++ {
				t.Run(fmt.Sprint("stop after write ", n), func(t *testing.T) {
					client := &spy{afterWrite: func(i int) error {
						if i == n {
							return errStop
						}
						return nil
					}}
					check(t, run(t, client, func(func()) {}), false)
				})
				if n == 1 && strings.HasPrefix(tc.name, "new") {
					continue // there is no object for the provider yet
				}
				t.Run(fmt.Sprint("another writer before write ", n), func(t *testing.T) {
					client := &spy{}
					got := run(t, client, func(provide func()) {
						client.beforeWrite = func(i int) error {
							if i == n {
								provide()
							}
							return nil
						}
					})
					same(t, "writes, with the one that conflicted", client.writes, tc.writes+1)
					check(t, got, n == 1)
				})
			}
		})
	}

	lc := newLifecycle(ssa.StrategySelective)
	t.Run("a writer that runs alongside keeps every field", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), first)
		a.createOld(last)
		const writes = 25
		var writer sync.WaitGroup
		writer.Go(func() {
			for i := range writes {
				patch := fmt.Appendf(nil, `{"spec":{"sysctls":{"p%d":"x"}}}`, i)
				if _, err := a.Patch(t.Context(), last.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: legacy}); err != nil {
					t.Error(err)
				}
			}
		})
		err := reconcile(t.Context(), lc, a, last, like(last, desired))
		writer.Wait()
		if apierrors.IsConflict(err) { // a controller would requeue
			err = reconcile(t.Context(), lc, a, last, like(last, desired))
		}
		a.ok(nil, err)
		live := a.get(last)
		has(t, live, "spec.verbosity", "null")
		same(t, "sysctls", len(live.Object["spec"].(map[string]any)["sysctls"].(map[string]any)), writes)
		same(t, "unowned", must(ssa.Explain(live)).Unowned.Paths(), []string{`spec.files[path="/a"].mode`, "spec.format"})
	})

	t.Run("a stripped copy is read again", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), first)
		a.createOld(last)
		stripped := a.provide(last)
		stripped.SetManagedFields(nil)
		sameObject(t, a.done(lc.Migrate(t.Context(), a, stripped, last)).Object, recorded(t, "legacy-after-selective-transfer"))
	})

	t.Run("even a client that strips cannot erase entries", func(t *testing.T) {
		a, ctx, last := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), first)
		a.createOld(last)
		before := a.provide(last)
		cache := strippingCache{a}
		stripped := a.ok(cache.Get(ctx, last.GetName(), metav1.GetOptions{}))
		_, syncErr := lc.SyncMetadata(ctx, cache, stripped, last)
		_, orphanErr := newLifecycle(ssa.StrategyOrphan).Migrate(ctx, cache, stripped, nil)
		if !errors.Is(syncErr, ssa.ErrNoManagedFields) || !errors.Is(orphanErr, ssa.ErrNoManagedFields) {
			t.Errorf("got %v and %v", syncErr, orphanErr)
		}
		same(t, "the object", a.get(last), before)
		sameObject(t, a.done(lc.Migrate(ctx, cache, stripped, last)).Object, recorded(t, "legacy-after-selective-transfer"))
	})

	t.Run("a deleted or replaced object is not written", func(t *testing.T) {
		a, ctx, last := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), first)
		live := a.done(lc.Create(ctx, a, last)).Object
		client := &spy{Client: a, beforeWrite: func(int) error { return a.Delete(ctx, last.GetName(), metav1.DeleteOptions{}) }}
		if _, err := lc.UpdateSpec(ctx, client, live, like(last, second)); !apierrors.IsNotFound(err) {
			t.Errorf("updating a deleted object: %v", err)
		}
		replacement := a.post("someone", last)
		_, err := lc.UpdateSpec(ctx, a, live, like(last, second))
		same(t, "is ErrReplaced", errors.Is(err, ssa.ErrReplaced), true)
		same(t, "the replacement", a.get(last), replacement)
	})

	t.Run("an object that is replaced between the read and the write is not written", func(t *testing.T) {
		a, ctx, last := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), first)
		live := a.done(lc.Create(ctx, a, last)).Object
		var replacement object
		client := &spy{Client: a, beforeWrite: func(int) error {
			a.ok(nil, a.Delete(ctx, last.GetName(), metav1.DeleteOptions{}))
			replacement = a.post("someone", last)
			return nil
		}}
		if _, err := lc.UpdateSpec(ctx, client, live, like(last, second)); !errors.Is(err, ssa.ErrReplaced) {
			t.Errorf("got %v", err)
		}
		same(t, "the replacement", a.get(last), replacement)
	})

	t.Run("Create does not overwrite an object that appears first", func(t *testing.T) {
		a, desired := c.nodeConfigs(t), nodeConfig(c.newName(), `spec: {image: ours}`)
		client := &spy{Client: a, beforeWrite: func(int) error {
			a.post("someone", like(desired, `spec: {image: theirs}`))
			return nil
		}}
		result := a.done(lc.Create(t.Context(), client, desired))
		same(t, "changed", result.Changed, false)
		has(t, result.Object, "spec.image", "theirs")
	})

	t.Run("a list that the server ignores is noticed", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), first)
		_, err := ssa.Write(t.Context(), a, a.createOld(last), func(live ssa.Object) (ssa.Plan, error) {
			p, err := ssa.PlanDrop(live, legacy, specManager)
			p.Patch = []byte(strings.Replace(string(p.Patch), `"fieldsType":"FieldsV1",`, "", 1))
			return p, err
		})
		if !errors.Is(err, ssa.ErrUnexpectedReply) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("a map that may not be empty is refused before any write", func(t *testing.T) {
		a, desired := c.nodeConfigs(t), nodeConfig(c.newName(), `spec: {image: a, ntp: {server: s}}`)
		live := a.done(lc.Create(t.Context(), a, desired)).Object
		_, err := lc.UpdateSpec(t.Context(), a, live, like(desired, `spec: {image: b, ntp: {}}`))
		wantError(t, err, "spec.ntp")
		same(t, "the object", a.get(desired), live)
	})

	t.Run("bad input writes nothing", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), `spec: {ports: [{port: 53}]}`)
		a.post(legacy, last)
		live := a.patch(legacy, last, `spec: {ports: [{port: 53}, {port: 53, protocol: UDP}]}`)
		client := &spy{Client: a}
		for want, bad := range map[string]object{
			"last.metadata.name":   nodeConfig("another", first),
			"last.apiVersion":      build("example.test/v1beta1", "NodeConfig", last.GetName(), first),
			"read from the server": live,
			"is ambiguous":         like(last, `spec: {ports: [{port: 53}, {port: 53}]}`),
			"last written":         nil,
		} {
			_, err := lc.Migrate(t.Context(), client, live, bad)
			wantError(t, err, want)
		}
		_, err := lc.Migrate(t.Context(), client, a.clearEntries(last), like(last, `spec: {ports: [{port: 53}, {port: 53}]}`))
		wantError(t, err, "is ambiguous")
		same(t, "writes", client.writes, 0)
	})

	t.Run("a metadata manager that once applied the spec does not delete it", func(t *testing.T) {
		a, ctx, desired := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), first)
		live := a.apply(metadataManager, desired)
		desired.SetLabels(map[string]string{"new": "label"})
		result, err := lc.SyncMetadata(ctx, a, live, desired)
		has(t, a.get(live), "spec.image", "a")
		wantError(t, err, "would delete spec")

		result = a.done(newMigrator(metadataManager, specManager, ssa.StrategyWhole).Migrate(ctx, a, result.Object, nil))
		result = a.done(lc.SyncMetadata(ctx, a, result.Object, desired))
		has(t, result.Object, "metadata.labels", "{new: label}")
		same(t, "spec", result.Object.Object["spec"], live.Object["spec"])
	})
}
