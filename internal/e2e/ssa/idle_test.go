package ssa_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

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

// commonKinds have fields that the server defaults, drops or normalizes. Replacing from by to is a real change.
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

func isInProgress(obj metav1.Object) bool {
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
			// pass reconciles from a copy such as a cache holds, and reports whether any write set the in-progress annotation.
			pass := func(a api, lc *ssa.Lifecycle, desired object) (client *spy, annotated bool) {
				client = &spy{Client: a}
				client.afterWrite = func(int) error {
					annotated = annotated || isInProgress(a.get(desired))
					return nil
				}
				ctx, live, want := a.t.Context(), withoutKind(form(a.get(desired))), withoutKind(form(desired))
				a.done(lc.Migrate(ctx, client, live, nil))
				a.done(lc.SyncMetadata(ctx, client, live, want))
				result := a.done(lc.UpdateSpec(ctx, client, live, want))
				a.done(lc.FinishUpdate(ctx, client, result.Object))
				return client, annotated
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
					_, annotated := pass(a, lc, desired)
					same(t, "annotated", annotated, false)
					same(t, "values", values(a.get(desired)), values(before))
					idle(t, a, lc, desired, "on the second pass")

					// The edit is the first thing that this process sees of the object.
					lc = lifecycleFor(mode.offline)
					edited := like(desired, strings.Replace(tc.body, tc.from, tc.to, 1))
					edited.SetLabels(desired.GetLabels())
					change = must(lc.CheckSpec(t.Context(), a, form(a.get(desired)), form(edited)))
					same(t, "CheckSpec finds the edit", change == ssa.SpecChanged || mode.offline && change == ssa.SpecUnknown, true)
					_, annotated = pass(a, lc, edited)
					same(t, "the edit is in progress", annotated, true)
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
