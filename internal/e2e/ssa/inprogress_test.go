package ssa_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/ssa"
)

// imageRewriter stands in for a mutating webhook.
type imageRewriter struct{ ssa.Client }

func (r imageRewriter) Patch(
	ctx context.Context, name string, pt types.PatchType, data []byte, options metav1.PatchOptions, _ ...string,
) (object, error) {
	return r.Client.Patch(ctx, name, pt, bytes.ReplaceAll(data, []byte("upstream"), []byte("mirror")), options)
}

// afterRead lets a test act between a read and the request that is conditional on it.
type afterRead struct {
	ssa.Client
	act func()
}

func (r afterRead) Get(ctx context.Context, name string, options metav1.GetOptions, _ ...string) (object, error) {
	defer r.act()
	return r.Client.Get(ctx, name, options)
}

func (c *cluster) testInProgress(t *testing.T) {
	const (
		before = `spec: {image: a, proxy: {}, selector: {a: x, b: x}}`
		// Without the schema, the dropped key could be a default.
		ambiguous = `spec: {image: a, proxy: {}, selector: {a: x}}`
	)
	create := func(t *testing.T) (api, *ssa.Lifecycle, object) {
		a, lc := c.nodeConfigs(t), lifecycleFor(true)
		return a, lc, a.done(lc.Create(t.Context(), a, nodeConfig(c.newName(), before))).Object
	}

	t.Run("a change and its annotation are one write", func(t *testing.T) {
		for body, restart := range map[string]bool{ambiguous: false, strings.Replace(before, "image: a", "image: b", 1): true} {
			a, lc, live := create(t)
			if restart {
				lc = lifecycleFor(true)
			}
			client := &spy{Client: a}
			same(t, "annotated", isInProgress(a.done(lc.UpdateSpec(t.Context(), client, live, like(live, body))).Object), true)
			same(t, "writes", client.writes, 1)
		}
	})

	errStop := errors.New("no answer")
	for name, fault := range map[string]error{"a conflict": nil, "an error": errStop} {
		t.Run("a late annotation survives "+name, func(t *testing.T) {
			a, _, live := create(t)
			lc, desired := lifecycleFor(true), like(live, ambiguous)
			client := &spy{Client: a, beforeWrite: func(n int) error {
				if n != 2 {
					return nil
				}
				a.patch("other", live, `status: {ready: true}`, "status")
				return fault
			}}
			_, err := lc.UpdateSpec(t.Context(), client, live, desired)
			if errors.Is(err, errStop) {
				same(t, "CheckSpec", must(lc.CheckSpec(t.Context(), client, a.get(live), desired)), ssa.SpecChanged)
				_, err = lc.UpdateSpec(t.Context(), client, a.get(live), desired)
			}
			a.ok(nil, err)
			same(t, "annotated", isInProgress(a.get(live)), true)
			same(t, "writes", client.writes, 3)
		})
	}

	for body, changes := range map[string]bool{ambiguous: true, before: false} {
		t.Run(fmt.Sprint("the reply to the first write is lost, changes=", changes), func(t *testing.T) {
			a, _, live := create(t)
			lc, desired := lifecycleFor(true), like(live, body)
			client := &spy{Client: a, afterWrite: func(int) error { return errStop }}
			if _, err := lc.UpdateSpec(t.Context(), client, live, desired); !errors.Is(err, errStop) {
				t.Fatalf("got %v", err)
			}
			same(t, "annotated", isInProgress(a.done(lc.UpdateSpec(t.Context(), a, a.get(live), desired)).Object), changes)
		})
	}

	t.Run("an update that was finished after a lost reply is not annotated again", func(t *testing.T) {
		a, lc, live := create(t)
		client, desired := &spy{Client: a, afterWrite: func(int) error { return errStop }}, like(live, `spec: {image: b}`)
		_, err := lc.UpdateSpec(t.Context(), client, live, desired)
		wantError(t, err, errStop.Error())
		live = a.done(lc.FinishUpdate(t.Context(), a, a.get(live))).Object
		same(t, "annotated", isInProgress(a.done(lc.UpdateSpec(t.Context(), a, live, desired)).Object), false)
	})

	t.Run("another writer's change that causes a conflict is not annotated", func(t *testing.T) {
		a, _, live := create(t)
		client := &spy{Client: a, beforeWrite: func(int) error {
			a.patch("other", live, `spec: {providerID: p}`)
			return nil
		}}
		result := a.done(lifecycleFor(true).UpdateSpec(t.Context(), client, live, like(live, before)))
		same(t, "annotated", isInProgress(result.Object), false)
		same(t, "writes", client.writes, 2)
	})

	t.Run("a wrong annotation is removed after a conflict", func(t *testing.T) {
		a, ctx, desired := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), `spec: {image: upstream}`)
		live := a.done(lifecycleFor(true).Create(ctx, imageRewriter{a}, desired)).Object
		client := &spy{Client: imageRewriter{a}, afterWrite: func(int) error {
			a.patch("other", live, `status: {ready: true}`, "status")
			return nil
		}}
		same(t, "annotated", isInProgress(a.done(lifecycleFor(true).UpdateSpec(ctx, client, live, desired)).Object), false)
	})

	t.Run("a wrong annotation is removed", func(t *testing.T) {
		a, lc := c.nodeConfigs(t), lifecycleFor(true)
		stated := nodeConfig(c.newName(), `spec: {image: a, format: cloud-config}`)
		live, desired := a.done(lc.Create(t.Context(), a, stated)).Object, like(stated, `spec: {image: a}`)
		live = a.done(lc.UpdateSpec(t.Context(), a, live, desired)).Object
		same(t, "annotated", isInProgress(live), false)
		client := &spy{Client: a}
		a.done(lc.UpdateSpec(t.Context(), client, live, desired))
		same(t, "requests", client.requests(), 0)
	})

	t.Run("a value that admission rewrites is not applied again and again after a restart", func(t *testing.T) {
		a, ctx, desired := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), `spec: {image: upstream}`)
		live := a.done(lifecycleFor(true).Create(ctx, imageRewriter{a}, desired)).Object
		lc, client := lifecycleFor(true), &spy{Client: imageRewriter{a}}
		for range 3 {
			live = a.done(lc.UpdateSpec(ctx, client, live, desired)).Object
			same(t, "annotated", isInProgress(live), false)
		}
		has(t, live, "spec.image", "mirror")
		same(t, "reads and writes", []int{client.reads, client.writes}, []int{1, 2})
	})

	for _, offline := range []bool{false, true} {
		t.Run(fmt.Sprint("the cache hides no drift, offline=", offline), func(t *testing.T) {
			a, lc := c.nodeConfigs(t), lifecycleFor(offline)
			desired := nodeConfig(c.newName(), `spec: {image: a, proxy: {}, tags: [a, b], files: [{path: /a}, {path: /b}]}`)
			want := a.done(lc.Create(t.Context(), a, desired)).Object.Object["spec"]
			for _, drift := range []func() object{
				func() object { return a.patch("other", desired, `spec: {image: b}`) },
				func() object { return a.patch("other", desired, `spec: {image: null}`) },
				func() object { return a.patch("other", desired, `spec: {tags: [b, a]}`) },
				func() object { return a.patch("other", desired, `spec: {files: [{path: /b}, {path: /a}]}`) },
				func() object { // an older replica of the same controller
					older := desired.DeepCopy()
					a.ok(nil, unstructured.SetNestedField(older.Object, "old", "spec", "image"))
					return a.apply(specManager, older)
				},
			} {
				live := drift()
				same(t, "CheckSpec", must(lc.CheckSpec(t.Context(), a, live, desired)), ssa.SpecChanged)
				same(t, "the object after CheckSpec", a.get(live), live)
				live = a.done(lc.UpdateSpec(t.Context(), a, live, desired)).Object
				same(t, "spec", live.Object["spec"], want)
				same(t, "annotated", isInProgress(live), true)
				a.done(lc.FinishUpdate(t.Context(), a, live))
			}
		})
	}

	t.Run("the annotation is set if and only if a value changes", func(t *testing.T) {
		setDefaultChecks(t, "50")
		rapid.Check(t, func(t *rapid.T) {
			a, ctx, offline := c.nodeConfigs(t), t.Context(), rapid.Bool().Draw(t, "offline")
			lc, desired := lifecycleFor(offline), nodeConfig(c.newName(), metadata)
			spec := randomSpec(t)
			desired.Object["spec"] = spec
			live := a.done(lc.Create(ctx, a, desired)).Object
			if rapid.Bool().Draw(t, "restart") {
				lc = lifecycleFor(offline)
			}
			edited := rapid.SampledFrom(slices.Sorted(maps.Keys(specChoices))).Draw(t, "edited")
			spec[edited] = rapid.SampledFrom(specChoices[edited].([]any)).Draw(t, "value")

			check := must(lc.CheckSpec(ctx, a, live, desired))
			updated := a.done(lc.UpdateSpec(ctx, a, live, desired)).Object
			changed := !reflect.DeepEqual(live.Object["spec"], updated.Object["spec"])
			if isInProgress(updated) != changed {
				t.Fatalf("changed: %v, but annotated: %v", changed, !changed)
			}
			if changed && check == ssa.SpecUnchanged || !offline && !changed && check != ssa.SpecUnchanged {
				t.Fatalf("changed: %v, but CheckSpec said %s", changed, check)
			}
			client := &spy{Client: a}
			a.done(lc.UpdateSpec(ctx, client, a.done(lc.FinishUpdate(ctx, a, updated)).Object, desired))
			if client.requests() > 0 {
				t.Fatalf("%d requests on a repeat", client.requests())
			}
		})
	})

	t.Run("CheckSpec asks the server once", func(t *testing.T) {
		a, lc := c.api(t, "apps/v1", "deployments"), lifecycleFor(false)
		last := build("apps/v1", "Deployment", c.newName(), `spec: {`+workloadSpec+`}`)
		live := a.done(lc.Migrate(t.Context(), a, a.post(legacy, last), last)).Object
		edited := like(last, `spec: {replicas: 2, `+workloadSpec+`}`)
		for desired, want := range map[ssa.Object]ssa.SpecChange{asTyped(last): ssa.SpecUnchanged, edited: ssa.SpecChanged} {
			client := &spy{Client: a}
			for range 3 {
				same(t, "CheckSpec", must(lc.CheckSpec(t.Context(), client, live, desired)), want)
			}
			same(t, "reads, dry runs and writes", []int{client.reads, client.dryRuns, client.writes}, []int{1, 1, 0})
		}
	})

	t.Run("CheckSpec returns the server's validation error", func(t *testing.T) {
		a, _, live := create(t)
		_, err := lifecycleFor(false).CheckSpec(t.Context(), a, live, like(live, `spec: {image: b, ntp: {}}`))
		wantError(t, err, "spec.ntp")
		_, err = lifecycleFor(false).CheckSpec(t.Context(), a, live, like(live, `spec: {imag: b}`))
		wantError(t, err, "spec.imag")
	})

	t.Run("CheckSpec asks again after a conflict", func(t *testing.T) {
		a, _, live := create(t)
		client := afterRead{a, func() { a.patch("other", live, `status: {ready: true}`, "status") }}
		same(t, "CheckSpec", must(lifecycleFor(false).CheckSpec(t.Context(), client, live, like(live, before))), ssa.SpecUnchanged)
	})
}
