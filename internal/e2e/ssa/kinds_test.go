package ssa_test

import (
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/dynamic"

	"github.com/nodekit/nodekit/ssa"
)

const (
	deploymentBefore = metadata + `
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {stale: x}}
    spec:
      volumes: [{name: scratch, emptyDir: {}}]
      containers:
      - name: web
        image: web:1
        env: [{name: A, value: a}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
        ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}, {containerPort: 80}]
        resources: {limits: {cpu: 0.5, memory: 1Gi}}
        readinessProbe: {httpGet: {port: 80}}
      - {name: sidecar, image: sidecar:1}`
	deploymentAfter = metadata + `
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: web:2
        env: [{name: A, value: a}]
        ports: [{containerPort: 53, protocol: UDP}]
        resources: {limits: {cpu: 0.5}}`
	kubeadmConfigBefore = metadata + `
spec:
  preKubeadmCommands: [one]
  ntp: {enabled: true, servers: [a]}
  files: [{path: /a, content: A}, {path: /b, content: B}]
  joinConfiguration:
    nodeRegistration:
      kubeletExtraArgs: [{name: v, value: "2"}, {name: node-labels, value: a=b}]
      taints: [{key: k, effect: NoSchedule}]`
	kubeadmConfigAfter = metadata + `
spec:
  files: [{path: /a, content: A}]
  joinConfiguration:
    nodeRegistration:
      kubeletExtraArgs: [{name: v, value: "4"}]`
)

func (c *cluster) testKinds(t *testing.T) {
	lc := newLifecycle(ssa.StrategySelective)
	for _, tc := range []struct {
		apiVersion, kind, resource string
		before, after, provider    string
		path, want                 string
	}{
		{
			"bootstrap.cluster.x-k8s.io/v1beta2", "KubeadmConfig", "kubeadmconfigs", kubeadmConfigBefore, kubeadmConfigAfter,
			`spec: {joinConfiguration: {discovery: {bootstrapToken: {token: abcdef.0123456789abcdef, apiServerEndpoint: "cp:6443"}}}}`,
			"spec", `{files: [{path: /a, content: A}], joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: v, value: "4"}]},
				discovery: {bootstrapToken: {token: abcdef.0123456789abcdef, apiServerEndpoint: "cp:6443"}}}}`,
		},
		{
			"apps/v1", "Deployment", "deployments", deploymentBefore, deploymentAfter,
			`spec: {replicas: 3, template: {metadata: {annotations: {restartedAt: now}}}}`,
			"spec.template.spec.containers", `[{name: web, image: "web:2", env: [{name: A, value: a}], ports: [{containerPort: 53, protocol: UDP}],
				resources: {limits: {cpu: 500m}}, imagePullPolicy: IfNotPresent, terminationMessagePath: /dev/termination-log, terminationMessagePolicy: File}]`,
		},
		{
			"v1", "ConfigMap", "configmaps", metadata + "\ndata: {a.conf: x, b: x}\nbinaryData: {c: eA==}", metadata + "\ndata: {a.conf: z}",
			`data: {theirs: x}`, "data", `{a.conf: z, theirs: x}`,
		},
		{
			"v1", "Secret", "secrets", metadata + "\nstringData: {a: x, b: x}", metadata + "\nstringData: {a: z}",
			`stringData: {theirs: x}`, "data", `{a: eg==, theirs: eA==}`,
		},
	} {
		t.Run(tc.kind, func(t *testing.T) {
			a, ctx := c.api(t, tc.apiVersion, tc.resource), t.Context()
			old, twin := build(tc.apiVersion, tc.kind, c.newName(), tc.before), build(tc.apiVersion, tc.kind, c.newName(), tc.before)
			a.createOld(old)
			a.done(lc.Create(ctx, a, twin))
			for _, last := range []object{old, twin} {
				migrated := a.done(lc.Migrate(ctx, a, a.patch(legacy, last, tc.provider), last))
				same(t, "migrated", migrated.Changed, last == old)
				if last == old {
					same(t, "warnings, of the provider's fields", reasons(migrated.Warnings), []ssa.Reason{ssa.ReasonSourceKeeps})
				}
				a.ok(nil, reconcile(ctx, lc, a, last, like(last, tc.after)))
				has(t, a.get(last), tc.path, tc.want)

				client := &spy{Client: a}
				a.ok(nil, reconcile(ctx, lc, client, last, like(last, tc.after)))
				same(t, "writes on a repeat", client.writes, 0)
			}
			same(t, "values", values(a.get(old)), values(a.get(twin)))
		})
	}

	t.Run("typed objects with no TypeMeta", func(t *testing.T) {
		a, ctx := c.api(t, "apps/v1", "deployments"), t.Context()
		typed := func(obj object) *appsv1.Deployment { return withoutKind(asTyped(obj)).(*appsv1.Deployment) }
		last := build("apps/v1", "Deployment", c.newName(), deploymentBefore)
		live := typed(a.createOld(last))
		a.done(lc.Migrate(ctx, a, live, typed(last)))
		client, desired := &spy{Client: a}, typed(like(last, deploymentAfter))
		for range 2 {
			a.done(lc.UpdateSpec(ctx, client, live, desired))
			live = typed(a.get(last))
		}
		same(t, "writes", client.writes, 1)
		same(t, "containers", len(live.Spec.Template.Spec.Containers), 1)
		same(t, "env", live.Spec.Template.Spec.Containers[0].Env, desired.Spec.Template.Spec.Containers[0].Env)
		same(t, "probe", live.Spec.Template.Spec.Containers[0].ReadinessProbe, nil)
	})

	t.Run("a refused dry run falls back on the offline rule", func(t *testing.T) {
		a, last := c.api(t, "v1", "services"), build("v1", "Service", c.newName(), `spec: {type: NodePort, ports: [{name: a, port: 80, nodePort: 30080}, {name: b, port: 81}]}`)
		result := a.done(newMigrator(legacy, "app", ssa.StrategySelective).Migrate(t.Context(), a, a.post(legacy, last), last))
		same(t, "says why", strings.Contains(warning(t, result, ssa.ReasonOffline).Message, "already allocated"), true)
		live := a.apply("app", like(last, `spec: {type: NodePort, ports: [{name: a, port: 80, nodePort: 30080}]}`))
		has(t, live, "spec.ports", `[{name: a, port: 80, targetPort: 80, nodePort: 30080, protocol: TCP}]`)
	})

	t.Run("apps.cozystack.io never gets a dry run", func(t *testing.T) {
		c.installKind(t, "apps.cozystack.io")
		a, ctx := c.api(t, "apps.cozystack.io/v1", "nodeconfigs"), t.Context()
		last, client := build("apps.cozystack.io/v1", "NodeConfig", "app", first), &spy{Client: a}
		warning(t, a.done(lc.Migrate(ctx, client, a.createOld(last), last)), ssa.ReasonOffline)
		a.ok(nil, reconcile(ctx, lc, client, last, like(last, second)))
		has(t, a.get(last), "spec.verbosity", "null")
		if _, err := newMigrator(legacy, "app", ssa.StrategySelective).Preview(ctx, client, a.clearEntries(last), last); !errors.Is(err, ssa.ErrNoManagedFields) {
			t.Errorf("a preview with no entries: %v", err)
		}
		same(t, "dry runs", client.dryRuns, 0)
	})

	t.Run("the server's message about a Secret is withheld", func(t *testing.T) {
		a, desired := c.api(t, "v1", "secrets"), build("v1", "Secret", c.newName(), `data: {pin: 31337}`)
		_, raw := a.tryApply("app", desired)
		wantError(t, raw, "31337")
		_, err := lc.Create(t.Context(), a, desired)
		wantError(t, err, "withheld")
		same(t, "quotes the value", strings.Contains(err.Error(), "31337"), false)
	})
}

var _ ssa.Client = dynamic.ResourceInterface(nil)
