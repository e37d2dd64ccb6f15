package ssa_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodekit/nodekit/internal/testenv"
	"github.com/nodekit/nodekit/ssa"
)

const kubectlManager = "kubectl-client-side-apply"

// kubectl has the real kubectl create an object, or apply it client-side.
func (c *cluster) kubectl(t *testing.T, obj object, verb string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Binary(t, "kubectl"), "--kubeconfig", c.Kubeconfig, "--cache-dir", t.TempDir(), verb, "--validate=false", "-f", "-")
	cmd.Stdin = strings.NewReader(string(must(obj.MarshalJSON())))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("kubectl %s: %v: %s", verb, err, out)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

// installKind serves NodeConfig in another group, and returns a function that patches its CRD.
func (c *cluster) installKind(t *testing.T, group string) (patchCRD func(jsonPatch string)) {
	crds := api{c.dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}), t}
	crd := crds.post("test", parse(strings.ReplaceAll(string(must(os.ReadFile(recordedFile(t, "crd")))), "example.test", group)))
	eventually(t, "the kind is served", func() bool {
		_, err := c.api(t, group+"/v1", "nodeconfigs").List(t.Context(), metav1.ListOptions{})
		return err == nil
	})
	return func(jsonPatch string) {
		crds.ok(crds.Patch(t.Context(), crd.GetName(), types.JSONPatchType, []byte(jsonPatch), metav1.PatchOptions{}))
	}
}

// breakOldVersion makes an object with entries at two versions, then changes its CRD so that applies fail.
func (c *cluster) breakOldVersion(t *testing.T, group, jsonPatch string) (a api, last object) {
	patchCRD := c.installKind(t, group)
	a, last = c.api(t, group+"/v1", "nodeconfigs"), build(group+"/v1", "NodeConfig", "old", `spec: {image: a, verbosity: 2}`)
	c.api(t, group+"/v1beta1", "nodeconfigs").post(legacy, build(group+"/v1beta1", "NodeConfig", "old", `spec: {image: a, verbosity: 2}`))
	a.patch(legacy, last, `spec: {providerID: p}`)
	patchCRD(jsonPatch)
	eventually(t, "applies fail", func() bool {
		_, err := a.Apply(t.Context(), "old", last, metav1.ApplyOptions{FieldManager: "app", DryRun: []string{metav1.DryRunAll}})
		return apierrors.IsInternalError(err) || apierrors.ReasonForError(err) == metav1.StatusReasonUnknown && err != nil
	})
	return a, last
}

const removeOldVersion = `[{"op":"remove","path":"/spec/versions/1"}]`

// testReports has one case for each fault that users of other tools have reported.
func (c *cluster) testReports(t *testing.T) {
	lc, selective := newLifecycle(ssa.StrategySelective), newMigrator(legacy, "app", ssa.StrategySelective)
	unforced := metav1.ApplyOptions{FieldManager: "app"}

	// https://github.com/kubernetes/kubernetes/issues/99003
	t.Run("a field deleted from the manifest leaves", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), `spec: {image: a, verbosity: 2}`)
		a.done(selective.Migrate(t.Context(), a, a.post(legacy, last), last))
		has(t, a.apply("app", like(last, `spec: {image: a}`)), "spec", `{image: a, format: cloud-config}`)
	})

	// https://github.com/fluxcd/kustomize-controller/issues/486
	t.Run("shared ownership moves", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), `spec: {image: a, verbosity: 2}`)
		a.post(legacy, last)
		live := a.apply("app", like(last, `spec: {verbosity: 2}`))
		same(t, "shared before", must(ssa.Explain(live)).Shared.Paths(), []string{"spec.verbosity"})
		live = a.done(selective.Migrate(t.Context(), a, live, last)).Object
		same(t, "shared after", must(ssa.Explain(live)).Shared.Paths(), nil)
		has(t, a.apply("app", like(last, `spec: {image: a}`)), "spec.verbosity", "null")
	})

	// https://github.com/argoproj/argo-cd/issues/23214
	t.Run("an object adopted from kubectl sheds fields", func(t *testing.T) {
		a, last := c.api(t, "v1", "configmaps"), build("v1", "ConfigMap", c.newName(), `data: {a: x, b: x}`)
		c.kubectl(t, last, "apply")
		a.done(newMigrator(kubectlManager, "app", ssa.StrategySelective).Migrate(t.Context(), a, a.get(last), nil))
		has(t, a.apply("app", like(last, `data: {a: x}`)), "data", `{a: x}`)
	})

	// https://github.com/kubernetes/kubectl/issues/1337
	t.Run("a small applier does not get the whole object", func(t *testing.T) {
		a, theirs := c.api(t, "v1", "configmaps"), build("v1", "ConfigMap", c.newName(), `data: {a: x, b: x}`)
		c.kubectl(t, theirs, "apply")
		ours := like(theirs, `data: {c: x}`)
		a.done(newMigrator(kubectlManager, "other", ssa.StrategySelective).Migrate(t.Context(), a, a.get(theirs), ours))
		has(t, a.apply("other", ours), "data", `{a: x, b: x, c: x}`)
	})

	// https://github.com/kubernetes/kubernetes/issues/89954
	t.Run("no conflict with before-first-apply", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), `spec: {image: a}`)
		a.clearEntries(a.post(legacy, last))
		live, next := a.apply("app", last), like(last, `spec: {image: b}`)
		_, err := a.Apply(t.Context(), last.GetName(), next, unforced)
		wantError(t, err, "before-first-apply")
		a.done(selective.Migrate(t.Context(), a, live, last))
		has(t, a.ok(a.Apply(t.Context(), last.GetName(), next, unforced)), "spec.image", "b")
	})

	// https://github.com/giantswarm/agentlab/pull/111
	t.Run("a renamed applier upgrades its own object", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), `spec: {image: a}`)
		a.done(newMigrator("app-linux", "app", ssa.StrategyWhole).Migrate(t.Context(), a, a.apply("app-linux", last), nil))
		has(t, a.ok(a.Apply(t.Context(), last.GetName(), like(last, `spec: {image: b}`), unforced)), "spec.image", "b")
	})

	// https://github.com/kubernetes/kubernetes/issues/111937
	t.Run("applies pass after a version is removed", func(t *testing.T) {
		a, last := c.breakOldVersion(t, "removed.test", removeOldVersion)
		live := a.get(last)
		// This plan leaves the stale entry in place, so writing it would erase them all.
		_, err := selective.Migrate(t.Context(), a, live, like(last, `spec: {image: a}`))
		wantError(t, err, "removed.test/v1beta1 was removed")
		same(t, "the object", a.get(last), live)

		a.done(ssa.Write(t.Context(), a, live, func(live ssa.Object) (ssa.Plan, error) { return ssa.PlanRelabel(live, "removed.test/v1beta1") }))
		a.done(selective.Migrate(t.Context(), a, live, last))
		has(t, a.apply("app", like(last, `spec: {image: b}`)), "spec", `{image: b, format: cloud-config, providerID: p}`)
	})

	// https://github.com/kubernetes/kubernetes/issues/136919
	t.Run("ownership lost in a conversion outage is noticed and rebuilt", func(t *testing.T) {
		// The webhook is this test's own API server, which answers it with an error.
		a, last := c.breakOldVersion(t, "outage.test", fmt.Sprintf(`[{"op":"replace","path":"/spec/conversion","value":{"strategy":"Webhook",
			"webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"url":"%s/no-webhook"}}}}]`, strings.TrimSuffix(c.Config.Host, "/")))
		offline := valid(ssa.NewMigrator(ssa.Options{From: []string{legacy}, Manager: "app", Offline: true}))
		result, err := offline.Migrate(t.Context(), a, a.get(last), last)
		if !errors.Is(err, ssa.ErrUnexpectedReply) || !errors.Is(err, ssa.ErrNoManagedFields) {
			t.Fatalf("got %v", err)
		}
		same(t, "entries", result.Object.GetManagedFields(), nil)

		preview := a.done(selective.Preview(t.Context(), a, result.Object, last))
		same(t, "the object after a preview", a.get(last), result.Object)
		result = a.done(selective.Migrate(t.Context(), a, result.Object, last))
		warning(t, result, ssa.ReasonRebuilt)
		same(t, "deletable", result.Plan.Deletable.Paths(), preview.Plan.Deletable.Paths())
		has(t, a.apply("app", like(last, `spec: {image: b}`)), "spec", `{image: b, format: cloud-config, providerID: p}`)
	})

	// https://github.com/kubernetes-sigs/cluster-api/issues/8522
	t.Run("an orphaned annotation survives the sync", func(t *testing.T) {
		lc, a, last := newLifecycle(ssa.StrategyOrphan), c.nodeConfigs(t), nodeConfig(c.newName(), first)
		live := a.done(lc.Migrate(t.Context(), a, a.createOld(last), nil)).Object
		for _, body := range []string{`metadata: {annotations: {x: "1"}}`, `{}`, `metadata: {labels: {a: b}}`} {
			live = a.done(lc.SyncMetadata(t.Context(), a, live, like(last, body))).Object
		}
		same(t, "annotations", live.GetAnnotations(), map[string]string{clonedFrom: "tpl"})
	})

	// https://github.com/kubernetes/kubernetes/issues/108081
	t.Run("a foreign field stays, and its owner is named", func(t *testing.T) {
		a, desired := c.nodeConfigs(t), nodeConfig(c.newName(), `spec: {image: a, network: {subnet: s}}`)
		a.done(lc.Create(t.Context(), a, desired))
		live := a.patch("injector", desired, `spec: {network: {address: x}}`)
		result := a.done(lc.UpdateSpec(t.Context(), a, live, like(desired, `spec: {image: a}`)))
		has(t, result.Object, "spec.network", `{address: x}`)
		kept := warning(t, result, ssa.ReasonFieldKept)
		same(t, "fields", kept.Fields.Paths(), []string{"spec.network.address"})
		same(t, "names the owner", strings.Contains(kept.Message, "injector"), true)
	})

	// https://github.com/kubernetes-sigs/structured-merge-diff/issues/305
	t.Run("a map's last key can be removed", func(t *testing.T) {
		for body, want := range map[string]string{`spec: {image: a}`: "null", `spec: {image: a, sysctls: {}}`: "{}", `spec: {image: a, sysctls: null, files: []}`: "null"} {
			a, last := c.nodeConfigs(t), nodeConfig(c.newName(), `spec: {image: a, sysctls: {k: v}, files: [{path: /a}]}`)
			live := a.done(lc.Migrate(t.Context(), a, a.post(legacy, last), last)).Object
			live = a.done(lc.UpdateSpec(t.Context(), a, live, like(last, body))).Object
			has(t, live, "spec.sysctls", want)
			same(t, "changed on a repeat", a.done(lc.UpdateSpec(t.Context(), a, live, like(last, body))).Changed, false)
		}
	})

	// https://github.com/kubernetes/kubernetes/issues/131175
	t.Run("empty metadata is not applied again and again", func(t *testing.T) {
		a, desired := c.nodeConfigs(t), nodeConfig(c.newName(), `{metadata: {labels: {a: x}}, spec: {image: a}}`)
		live := a.done(lc.Create(t.Context(), a, desired)).Object
		client := &spy{Client: a}
		for range 3 {
			live = a.done(lc.SyncMetadata(t.Context(), client, live, like(desired, `metadata: {labels: {}, annotations: {}}`))).Object
		}
		same(t, "labels", live.GetLabels(), nil)
		same(t, "writes", client.writes, 1)
	})

	// https://github.com/fluxcd/kustomize-controller/issues/1574
	t.Run("an emergency edit survives", func(t *testing.T) {
		a, last := c.nodeConfigs(t), nodeConfig(c.newName(), `spec: {image: a}`)
		a.post(legacy, last)
		a.done(selective.Migrate(t.Context(), a, a.patch(legacy, last, `spec: {verbosity: 9}`), last))
		has(t, a.apply("app", last), "spec.verbosity", "9")
	})

	// https://github.com/argoproj/argo-cd/pull/26289
	t.Run("an object too large for an annotation migrates", func(t *testing.T) {
		a, last := c.api(t, "v1", "configmaps"), build("v1", "ConfigMap", c.newName(), `data: {a: x}`)
		a.ok(nil, unstructured.SetNestedField(last.Object, strings.Repeat("x", 300<<10), "data", "large"))
		live := a.post(kubectlManager, last)
		result := a.done(newMigrator(kubectlManager, "app", ssa.StrategySelective).Migrate(t.Context(), a, live, last))
		same(t, "values", values(result.Object), values(live))
		same(t, "deletable", result.Plan.Deletable.Paths(), []string{"data.a", "data.large"})
		same(t, "the patch is small", len(result.Plan.Patch) < 1000, true)
	})
}
