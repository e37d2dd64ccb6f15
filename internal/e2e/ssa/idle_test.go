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
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/ssa"
)

const inProgress = "in-progress"

const podSpec = `{
  nodeSelector: {disk: ssd}, hostNetwork: false, tolerations: [{key: a, operator: Exists}],
  volumes: [{name: config, configMap: {name: c}}, {name: token, projected: {sources: [{secret: {name: s}}]}}],
  containers: [{name: web, image: "web:1", args: [], ports: [{containerPort: 80}], readinessProbe: {httpGet: {port: 80}},
    env: [{name: A, value: ""}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],
    resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]}`

const workloadSpec = `selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: ` + podSpec + `}`

var jobSpec = `{template: {spec: ` + strings.Replace(podSpec, "{", "{restartPolicy: Never,", 1) + `}}`

// commonKinds have what servers default, drop and respell. Replacing from by to is a real change.
var commonKinds = []struct{ apiVersion, kind, resource, body, from, to string }{
	{"apps/v1", "Deployment", "deployments", `spec: {` + workloadSpec + `}`, "web:1", "web:2"},
	{"apps/v1", "DaemonSet", "daemonsets", `spec: {` + workloadSpec + `}`, "{disk: ssd}", "{}"},
	{"apps/v1", "StatefulSet", "statefulsets", `spec: {replicas: 2, ` + workloadSpec + `, volumeClaimTemplates: [
		{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}`, "replicas: 2", "replicas: 0"},
	{"batch/v1", "Job", "jobs", `spec: ` + strings.Replace(jobSpec, "{", "{backoffLimit: 1,", 1), "backoffLimit: 1", "backoffLimit: 2"},
	{"batch/v1", "CronJob", "cronjobs", `spec: {schedule: "@daily", jobTemplate: {spec: ` + jobSpec + `}}`, "{key: a, operator", "{operator"},
	{"v1", "Pod", "pods", `spec: ` + podSpec, "web:1", "web:2"},
	{"v1", "Service", "services", `spec: {selector: {app: web, tier: a}, ports: [{port: 80}]}`, ", tier: a", ""},
	{"v1", "ConfigMap", "configmaps", `data: {a: x, b: ""}`, "a: x", `a: ""`},
	{"v1", "Secret", "secrets", `stringData: {a: x}`, "a: x", "a: z"},
	{"v1", "ServiceAccount", "serviceaccounts", `automountServiceAccountToken: true`, "true", "false"},
	{"v1", "PersistentVolumeClaim", "persistentvolumeclaims", `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 0.5Gi}}}`, "spec: {", "spec: {volumeName: v, "},
	{"v1", "LimitRange", "limitranges", `spec: {limits: [{type: Container, max: {cpu: 2}}]}`, "cpu: 2", "cpu: 3"},
	{"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", `spec: {minAvailable: 1, selector: {}}`, "minAvailable", "maxUnavailable"},
	{"networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", `spec: {podSelector: {}, ingress: [{ports: [{port: 80}, {port: 81}]}]}`, ", {port: 81}", ""},
	{"autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers",
		`spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, behavior: {scaleDown: {selectPolicy: Min}}}`, "Min", "Max"},
	{"rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings", `{roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: a}]}`, "name: a", "name: b"},
	{"example.test/v1", "NodeConfig", "nodeconfigs", `spec: {image: a, proxy: {}, ports: [{port: 53}], selector: {a: x, b: x}}`, ", b: x", ""},
}

func asTyped(obj object) ssa.Object {
	typed := must(scheme.Scheme.New(obj.GroupVersionKind())).(ssa.Object)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed); err != nil {
		panic(err)
	}
	return typed
}

// withoutKind clears the TypeMeta of a typed object, as a clientset does.
func withoutKind(obj ssa.Object) ssa.Object {
	if _, ok := obj.(object); !ok {
		obj = obj.DeepCopyObject().(ssa.Object)
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return obj
}

func isAnnounced(obj metav1.Object) bool {
	_, ok := obj.GetAnnotations()[inProgress]
	return ok
}

func lifecycleFor(offline bool) *ssa.Lifecycle {
	opts := ssa.MachineSetOptions(ssa.StrategySelective)
	opts.InProgressAnnotation, opts.Offline = inProgress, offline
	return valid(ssa.NewLifecycle(opts))
}

func (c *cluster) testIdle(t *testing.T) {
	var restarts []func(*testing.T)
	for _, tc := range commonKinds {
		for _, mode := range []struct{ offline, typed bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
			if mode.typed && tc.kind == "NodeConfig" {
				continue
			}
			name := fmt.Sprintf("%s offline=%v typed=%v", tc.kind, mode.offline, mode.typed)
			form := func(obj object) ssa.Object {
				if mode.typed {
					return asTyped(obj)
				}
				return obj
			}
			desired := build(tc.apiVersion, tc.kind, c.newName(), tc.body)
			desired.SetLabels(map[string]string{"app": "web"})
			// pass reconciles from a copy such as a cache holds, and reports whether any write announced an update.
			pass := func(a api, lc *ssa.Lifecycle, desired object) (client *spy, announced bool) {
				client = &spy{Client: a}
				client.afterWrite = func(int) error {
					announced = announced || isAnnounced(a.get(desired))
					return nil
				}
				ctx, live, want := a.t.Context(), withoutKind(form(a.get(desired))), withoutKind(form(desired))
				a.done(lc.Migrate(ctx, client, live, nil))
				a.done(lc.SyncMetadata(ctx, client, live, want))
				result := a.done(lc.UpdateSpec(ctx, client, live, want))
				a.done(lc.FinishUpdate(ctx, client, result.Object))
				return client, announced
			}
			idle := func(t *testing.T, a api, lc *ssa.Lifecycle, desired object, when string) {
				t.Helper()
				client, _ := pass(a, lc, desired)
				same(t, "requests "+when, client.requests(), 0)
			}

			t.Run(name, func(t *testing.T) {
				a, lc := c.api(t, tc.apiVersion, tc.resource), lifecycleFor(mode.offline)
				a.done(lc.Create(t.Context(), a, form(desired)))
				idle(t, a, lc, desired, "after Create")
				a.patch("other", desired, `metadata: {labels: {other: x}}`)
				idle(t, a, lc, desired, "after another's write")
			})
			restarts = append(restarts, func(t *testing.T) {
				t.Run(name+" after a restart", func(t *testing.T) {
					a, lc := c.api(t, tc.apiVersion, tc.resource), lifecycleFor(mode.offline)
					before := a.get(desired)
					change := must(lifecycleFor(mode.offline).CheckSpec(t.Context(), a, form(before), form(desired)))
					same(t, "CheckSpec finds no change", change == ssa.SpecUnchanged || mode.offline && change == ssa.SpecUnknown, true)
					_, announced := pass(a, lc, desired)
					same(t, "announced", announced, false)
					same(t, "values", values(a.get(desired)), values(before))
					idle(t, a, lc, desired, "on the second pass")

					// The edit is the first thing that this process sees of the object.
					lc = lifecycleFor(mode.offline)
					edited := like(desired, strings.Replace(tc.body, tc.from, tc.to, 1))
					edited.SetLabels(desired.GetLabels())
					change = must(lc.CheckSpec(t.Context(), a, form(a.get(desired)), form(edited)))
					same(t, "CheckSpec finds the edit", change == ssa.SpecChanged || mode.offline && change == ssa.SpecUnknown, true)
					_, announced = pass(a, lc, edited)
					same(t, "the edit is announced", announced, true)
					idle(t, a, lc, edited, "after the edit")
				})
			})
		}
	}
	time.Sleep(time.Second) // an entry's time has whole seconds, and a new one could make an apply a change
	for _, restart := range restarts {
		restart(t)
	}
}

// imageRewriter stands in for a mutating webhook.
type imageRewriter struct{ ssa.Client }

func (r imageRewriter) Patch(
	ctx context.Context, name string, pt types.PatchType, data []byte, options metav1.PatchOptions, _ ...string,
) (object, error) {
	return r.Client.Patch(ctx, name, pt, bytes.ReplaceAll(data, []byte("upstream"), []byte("mirror")), options)
}

// afterRead lets a test act between a read and the request that is locked on it.
type afterRead struct {
	ssa.Client
	act func()
}

func (r afterRead) Get(ctx context.Context, name string, options metav1.GetOptions, _ ...string) (object, error) {
	defer r.act()
	return r.Client.Get(ctx, name, options)
}

func (c *cluster) testAnnouncements(t *testing.T) {
	const (
		before = `spec: {image: a, proxy: {}, selector: {a: x, b: x}}`
		// Without the schema, the dropped key could be a default.
		ambiguous = `spec: {image: a, proxy: {}, selector: {a: x}}`
	)
	create := func(t *testing.T) (api, *ssa.Lifecycle, object) {
		a, lc := c.nodeConfigs(t), lifecycleFor(true)
		return a, lc, a.done(lc.Create(t.Context(), a, nodeConfig(c.newName(), before))).Object
	}

	t.Run("a change and its announcement are one write", func(t *testing.T) {
		for body, restart := range map[string]bool{ambiguous: false, strings.Replace(before, "image: a", "image: b", 1): true} {
			a, lc, live := create(t)
			if restart {
				lc = lifecycleFor(true)
			}
			client := &spy{Client: a}
			same(t, "announced", isAnnounced(a.done(lc.UpdateSpec(t.Context(), client, live, like(live, body))).Object), true)
			same(t, "writes", client.writes, 1)
		}
	})

	errStop := errors.New("no answer")
	for name, fault := range map[string]error{"a conflict": nil, "an error": errStop} {
		t.Run("a late announcement survives "+name, func(t *testing.T) {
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
			same(t, "announced", isAnnounced(a.get(live)), true)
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
			same(t, "announced", isAnnounced(a.done(lc.UpdateSpec(t.Context(), a, a.get(live), desired)).Object), changes)
		})
	}

	t.Run("an update that was finished after a lost reply is not announced again", func(t *testing.T) {
		a, lc, live := create(t)
		client, desired := &spy{Client: a, afterWrite: func(int) error { return errStop }}, like(live, `spec: {image: b}`)
		_, err := lc.UpdateSpec(t.Context(), client, live, desired)
		wantError(t, err, errStop.Error())
		live = a.done(lc.FinishUpdate(t.Context(), a, a.get(live))).Object
		same(t, "announced", isAnnounced(a.done(lc.UpdateSpec(t.Context(), a, live, desired)).Object), false)
	})

	t.Run("another writer's change that causes a conflict is not announced", func(t *testing.T) {
		a, _, live := create(t)
		client := &spy{Client: a, beforeWrite: func(int) error {
			a.patch("other", live, `spec: {providerID: p}`)
			return nil
		}}
		result := a.done(lifecycleFor(true).UpdateSpec(t.Context(), client, live, like(live, before)))
		same(t, "announced", isAnnounced(result.Object), false)
		same(t, "writes", client.writes, 2)
	})

	t.Run("a wrong announcement is taken back after a conflict", func(t *testing.T) {
		a, ctx, desired := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), `spec: {image: upstream}`)
		live := a.done(lifecycleFor(true).Create(ctx, imageRewriter{a}, desired)).Object
		client := &spy{Client: imageRewriter{a}, afterWrite: func(int) error {
			a.patch("other", live, `status: {ready: true}`, "status")
			return nil
		}}
		same(t, "announced", isAnnounced(a.done(lifecycleFor(true).UpdateSpec(ctx, client, live, desired)).Object), false)
	})

	t.Run("a wrong announcement is taken back", func(t *testing.T) {
		a, lc := c.nodeConfigs(t), lifecycleFor(true)
		stated := nodeConfig(c.newName(), `spec: {image: a, format: cloud-config}`)
		live, desired := a.done(lc.Create(t.Context(), a, stated)).Object, like(stated, `spec: {image: a}`)
		live = a.done(lc.UpdateSpec(t.Context(), a, live, desired)).Object
		same(t, "announced", isAnnounced(live), false)
		client := &spy{Client: a}
		a.done(lc.UpdateSpec(t.Context(), client, live, desired))
		same(t, "requests", client.requests(), 0)
	})

	t.Run("a value that admission rewrites comes to rest after a restart", func(t *testing.T) {
		a, ctx, desired := c.nodeConfigs(t), t.Context(), nodeConfig(c.newName(), `spec: {image: upstream}`)
		live := a.done(lifecycleFor(true).Create(ctx, imageRewriter{a}, desired)).Object
		lc, client := lifecycleFor(true), &spy{Client: imageRewriter{a}}
		for range 3 {
			live = a.done(lc.UpdateSpec(ctx, client, live, desired)).Object
			same(t, "announced", isAnnounced(live), false)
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
				same(t, "announced", isAnnounced(live), true)
				a.done(lc.FinishUpdate(t.Context(), a, live))
			}
		})
	}

	t.Run("an update is announced if and only if a value changes", func(t *testing.T) {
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
			if isAnnounced(updated) != changed {
				t.Fatalf("changed: %v, but announced: %v", changed, !changed)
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

	t.Run("CheckSpec returns the server's objection", func(t *testing.T) {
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
