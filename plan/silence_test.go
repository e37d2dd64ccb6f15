package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/plan"
)

// These tests are about what must not pass for a clean plan.

func TestWhatIsNotRead(t *testing.T) {
	const (
		selects    = "nodeSelector: {tier: db}"
		release    = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: queue}, spec: {}}"
		prometheus = "{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: main}, spec: {}}"
		custom     = "{apiVersion: example.com/v1, kind: Cache, metadata: {name: c}, spec: {pods: {" + selects + "}}}"
		inert      = "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: c}, spec: {}}"
		maker      = "{apiVersion: example.com/v1, kind: NodeGroup, metadata: {name: spare}, spec: {size: 1}}"
	)
	db := pool{name: "db", bootstrap: "joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: tier=db}]}}"}
	both, one, web := pools(pool{}, db), pools(pool{}), deployment("")
	withMetadata := func(fields string) string { return strings.Replace(web, "name: web", "name: web, "+fields, 1) }
	alone := func(p pool) list { return strings.Split(p.String(), "\n---\n")[:2] }
	for name, tt := range map[string]planCase{
		"kinds that make pods": {
			before: both, after: one, workloads: list{web, release, prometheus, custom, inert},
			want: list{unread}, says: "the pods of 1 Cache, 1 HelmRelease and 1 Prometheus are not checked",
		},
		"no node changes":           {before: both, after: both, workloads: list{web, release}, says: `{"kind":"HelmRelease","count":1,`},
		"a kind that makes none":    {before: both, after: one, workloads: list{web, inert}, says: `{"kind":"Certificate","count":1,`},
		"its controller is listed":  {before: both, after: one, workloads: list{withMetadata("ownerReferences: [{kind: Prometheus, name: main}]"), prometheus}},
		"its release is rendered":   {before: both, after: one, workloads: list{withMetadata("labels: {helm.toolkit.fluxcd.io/name: queue}"), release}},
		"another release is listed": {before: both, after: one, workloads: list{withMetadata("labels: {helm.toolkit.fluxcd.io/name: other}"), release}, want: list{unread}},

		"a workload among the pools": {before: append(one, web), after: append(one, web), workloads: list{inert, workload("Job", "j", 1, "")}, says: "among the pools"},

		"a node maker beside the pools": {
			before: append(both, maker), after: append(one, maker), workloads: list{deployment(selects)}, want: list{doubted}, says: "NodeGroup/spare",
		},
		"a node maker that changes": {before: append(one, maker), after: append(one, strings.Replace(maker, "size: 1", "size: 2", 1)), want: list{unread}},
		"an empty AFTER":            {before: one, want: list{unread}},
		"a template in neither":     {before: alone(pool{}), after: alone(pool{machine: "instanceType: t3.nano"}), want: list{unread}},
		"a template that is gone":   {before: one, after: alone(pool{}), want: list{"error reference-missing"}},
		"taints that are not known": {
			before: pools(db, pool{bootstrapKind: "OtherConfigTemplate"}), after: pools(pool{bootstrapKind: "OtherConfigTemplate"}),
			workloads: list{web}, want: list{unread}, says: "now fits only a, whose taints are not known",
		},
	} {
		t.Run(name, tt.check)
	}
}

func TestWorkloads(t *testing.T) {
	labelled := func(label string) list {
		return pools(pool{bootstrap: "joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: " + label + "}]}}"})
	}
	ssd, plain, onSSD := labelled("disk=ssd"), pools(pool{}), deployment("nodeSelector: {disk: ssd}")
	replicas := func(n int) list { return pools(pool{size: fmt.Sprint("replicas: ", n)}) }
	patch := func(spec string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {" + spec + "}}"
	}
	asRollout := strings.NewReplacer("apps/v1", "argoproj.io/v1alpha1", "Deployment", "Rollout").Replace
	const (
		removed = "warning nodes-removed"
		hpa     = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {minReplicas: 3, scaleTargetRef: {kind: Deployment, name: web}}}"
		spread  = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]"
		apart   = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}"
	)
	for name, tt := range map[string]planCase{
		"an Argo Rollout": {before: ssd, after: plain, workloads: list{asRollout(onSSD)}, want: list{stranded}},
		"one that takes a Deployment's template": {
			before: ssd, after: plain, want: list{stranded},
			workloads: list{strings.Replace(onSSD, "replicas: 2", "replicas: 0", 1), strings.Replace(asRollout(patch("")), "spec: {", "spec: {workloadRef: {kind: Deployment, name: web}", 1)},
		},
		"an autoscaler's minimum": {
			before: replicas(3), after: replicas(2), workloads: list{deployment(asking("cpu: 3")), hpa}, want: list{removed, "warning replicas-unplaced"}, says: "2 of 3 replicas",
		},
		"no room for any replica": {
			before: replicas(2), after: replicas(1), want: list{"error replicas-unplaced", removed},
			workloads: list{workload("Deployment", "a", 1, asking("cpu: 3")), workload("Deployment", "b", 1, asking("cpu: 3"))},
		},
		"a tainted pool breaks a spread": {
			before: plain, after: append(plain, pools(pool{name: "b", bootstrap: taints("{key: k, effect: NoSchedule}")})...),
			workloads: list{workload("Deployment", "web", 6, spread)}, want: list{"warning replicas-unplaced"}, says: "nodeTaintsPolicy: Honor",
		},
		"too few nodes for an anti-affinity": {
			before: replicas(2), after: replicas(1), workloads: list{deployment(apart)}, want: list{removed, "warning replicas-unplaced"}, says: "loosen those",
		},
		"a pool is emptied": {before: replicas(20), after: replicas(0), want: list{removed}, says: "has 20 nodes"},
		"a pool grows":      {before: replicas(2), after: replicas(20)},

		"a patch before its base":    {before: ssd, after: plain, workloads: list{patch("template: {metadata: {labels: {a: b}}}"), onSSD}, want: list{stranded}},
		"a patch with the selector":  {before: ssd, after: plain, workloads: list{deployment(""), patch("template: {spec: {nodeSelector: {disk: ssd}}}")}, want: list{unread}},
		"a second, complete version": {before: ssd, after: plain, workloads: list{deployment(""), onSSD}, want: list{stranded}},

		"no pool on either side": {before: ssd, after: labelled("media=ssd"), workloads: list{deployment("nodeSelector: {medium: ssd}")}, want: list{"warning workload-unschedulable"}},
		"which the old workloads settle": {
			before: ssd, after: labelled("media=ssd"), workloads: list{deployment("nodeSelector: {medium: ssd}")}, want: list{stranded},
			opts: plan.Options{WorkloadsBefore: objects(onSSD)},
		},
		"a selector that follows its label": {
			before: ssd, after: labelled("media=ssd"), workloads: list{deployment("nodeSelector: {media: ssd}")}, opts: plan.Options{WorkloadsBefore: objects(onSSD)},
		},
		"only the workload changes":    {before: plain, after: plain, workloads: list{onSSD}, want: list{stranded}, opts: plan.Options{WorkloadsBefore: objects(deployment(""))}},
		"the control plane's own pods": {before: ssd, after: plain, workloads: list{deployment(`nodeSelector: {node-role.kubernetes.io/control-plane: ""}`)}},
	} {
		t.Run(name, tt.check)
	}
}

// shapingNodes has a $ at each value that shapes some node.
const shapingNodes = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: a, annotations: {note: "$"}},
  spec: {clusterName: c, selector: {}, template: {metadata: {labels: {node.cluster.x-k8s.io/a: "$"}}, spec: {
    clusterName: c, version: v1.34.$, failureDomain: z$, future: "$",
    bootstrap: {configRef: {kind: BOOTSTRAP, name: b}}, infrastructureRef: {kind: MACHINE, name: m}}}}}
---
{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: BOOTSTRAP, metadata: {name: b}, spec: {template: {metadata: {labels: {a: "$"}}, spec: {
  generateType: worker, commands: [a, "$"], files: [{path: /a, contentFrom: {secret: {name: file, key: k}}}], args: ["--labels=a=$"],
  agentConfig: {nodeTaints: ["a=$:NoSchedule"]}, joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: a=$}, {name: v, value: "$"}]}}}}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: file}, stringData: {k: "$"}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: MACHINE, metadata: {name: m}, spec: {template: {spec: {
  instanceType: m$.large, flavor: f$, numCPUs: $, image: {name: i$}, dataTemplate: {name: data}, disks: [{size: $}]}}}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: Metal3DataTemplate, metadata: {name: data}, spec: {a: $}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: MACHINE, metadata: {name: of-a-pool-elsewhere}, spec: {a: $}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, metadata: {name: set}, spec: {replicas: $, ref: {kind: VMs, name: set}}}
---
{apiVersion: example.com/v1, kind: VMs, metadata: {name: set}, spec: {image: i$}}
---
{apiVersion: eksctl.io/v1alpha5, kind: ClusterConfig, metadata: {name: c}, managedNodeGroups: [{name: a, minSize: $}]}
---
{apiVersion: apps.cozystack.io/v1alpha1, kind: KubernetesNodes, metadata: {name: c-b}, spec: {
  cluster: c, diskSize: $0Gi, labels: {a: v$}, kubelet: {kubeReservedCpu: $0m}, talos: {registryMirrors: {a: {endpoints: [e$]}}}, future: {a: $}}}`

func TestEveryEditThatShapesANodeIsInThePlan(t *testing.T) {
	parts := strings.Split(shapingNodes, "$")
	rapid.Check(t, func(rt *rapid.T) {
		kinds := strings.NewReplacer(
			"BOOTSTRAP", rapid.SampledFrom(list{"Kubeadm", "Talos", "RKE2", "KThrees", "K0sWorker", "EKS", "Nodeadm", "Other"}).Draw(rt, "bootstrap")+"ConfigTemplate",
			"MACHINE", rapid.SampledFrom(list{"AWS", "VSphere", "OpenStack", "Metal3", "Other"}).Draw(rt, "machine")+"MachineTemplate")
		edited := rapid.IntRange(1, len(parts)-1).Draw(rt, "value")
		before := kinds.Replace(strings.Join(parts, "5"))
		after := kinds.Replace(strings.Join(parts[:edited], "5") + "6" + strings.Join(parts[edited:], "5"))

		tells := func(r plan.Report) bool {
			return slices.ContainsFunc(r.Pools, func(p plan.Pool) bool { return len(p.Changes) > 0 }) ||
				slices.ContainsFunc(r.Findings, func(f plan.Finding) bool { return f.Severity != plan.SeverityNote })
		}
		if report := (planCase{before: list{before}, after: list{before}}).run(t); tells(report) {
			rt.Fatalf("without an edit: %s", asJSON(rt, report))
		}
		if report := (planCase{before: list{before}, after: list{after}}).run(t); !tells(report) {
			rt.Fatalf("the edit after %q is not in the plan: %s", parts[edited-1], asJSON(rt, report))
		}
	})
}

func TestSecretsStayOutOfThePlan(t *testing.T) {
	cozystack := func(fields string) string {
		return "{apiVersion: apps.cozystack.io/v1alpha1, kind: KubernetesNodes, metadata: {name: c-a}, spec: {cluster: c, " + fields + "}}"
	}
	for _, object := range []func(secret string) string{
		func(s string) string { return cozystack("registryPassword: " + s) },
		func(s string) string { return cozystack("talos: {registryMirrors: {a: {token: " + s + "}}}") },
		func(s string) string {
			return cozystack("talos: {imageFactoryURL: 'https://robot:a/b@" + s + "@example.com'}")
		},
		func(s string) string {
			return cozystack("talos: {imageFactoryURL: 'https://example.com/?token=" + s + "'}")
		},
		func(s string) string {
			return cozystack("talos: {installerRepository: 'robot:" + s + "@example.com/installer'}")
		},
		func(s string) string { return pool{annotations: "example.com/token: " + s}.String() },
		func(s string) string { return pool{annotations: "bootstrap.cluster.x-k8s.io/config: " + s}.String() },
		func(s string) string { return pool{size: "future: " + s}.String() },
		func(s string) string { return pool{bootstrap: "files: [{path: /a, content: " + s + "}]"}.String() },
		func(s string) string { return pool{machine: "instanceType: m5.large, userData: " + s}.String() },
		func(s string) string {
			return pool{machine: "registries: {'https://u:" + s + "@example.com': a}"}.String()
		},
	} {
		report := planCase{before: list{object("hunter2")}, after: list{object("hunter3")}}.run(t)
		if text := asJSON(t, report); strings.Contains(text, "hunter") || len(report.Pools[0].Changes) == 0 {
			t.Errorf("%s\ngives %s", object("hunter3"), text)
		}
	}
}
