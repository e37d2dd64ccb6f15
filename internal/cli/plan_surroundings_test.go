package cli_test

import (
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
)

// These tests are about edits outside a pool's own fields, which must not pass for harmless.

func edited(text string, oldNew ...string) string {
	return strings.NewReplacer(oldNew...).Replace(text)
}

func TestPlanHelmRelease(t *testing.T) {
	type lines = []string
	with := func(fields ...string) string { return releaseObject() + indented(2, fields...) }
	sourced := func(name, size string) string {
		return edited(releaseObject(), "}]", "}, {kind: ConfigMap, name: "+name+"}]") +
			"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {values.yaml: 'diskSize: " + size + "'}}\n"
	}
	unlabelled := func(fields ...string) string {
		return edited(releaseObject(fields...), "  labels: {apps", "  # {apps") + "---\nname: other\n"
	}
	for name, tt := range map[string]planCase{
		"another source of values": {sourced("a", "1Gi"), sourced("b", "1Gi"), lines{"my-prod-gpu unknown", "unknown spec.valuesFrom"}, nil},
		"an edit in that source":   {sourced("a", "1Gi"), sourced("a", "2Gi"), lines{"my-prod-gpu unknown", "unknown spec.valuesFrom"}, nil},
		"the same source":          {sourced("a", "1Gi"), sourced("a", "1Gi"), lines{"my-prod-gpu none"}, nil},
		"another chart":            {with("chartRef: {name: a}"), with("chartRef: {name: b}"), lines{"my-prod-gpu unknown", "unknown spec.chartRef"}, nil},
		"a post-renderer":          {nodesObject(), with("postRenderers: [{kustomize: {}}]"), lines{"my-prod-gpu unknown", "unknown spec.postRenderers"}, nil},
		"what Cozystack adds":      {nodesObject(), with("chartRef: {name: a}", "interval: 5m"), lines{"my-prod-gpu none"}, nil},
		"no labels":                {unlabelled(), unlabelled("diskSize: 1Ti"), lines{"my-prod-gpu replace", "replace spec.values.diskSize", "other none"}, nil},
		"a null drops the default": {releaseObject(), releaseObject("storageClass:"), lines{"my-prod-gpu unknown", "unknown spec.values.storageClass"}, nil},
	} {
		t.Run(name, tt.check)
	}
}

func TestPlanFieldsThatOnlySeemOverridden(t *testing.T) {
	type lines = []string
	const group, zero = "nodeGroups: {a: {version: v1.33, future: 1}}", "resources: {cpu: 0, memory: 0}"
	for name, tt := range map[string]planCase{
		"a group's version": {
			clusterObject("version: v1.33", "future: 1", group), clusterObject("version: v1.34", "future: 2", group),
			lines{"my-prod-a replace", "replace spec.version", "unknown spec.future"}, lines{"warning template-name-unchanged 5 spec.version"},
		},
		"resources of zero": {nodesObject(zero), nodesObject(zero, "instanceType: u1.large"), lines{"my-prod-gpu replace", "replace spec.instanceType"},
			lines{"warning template-name-unchanged 7 spec.instanceType"}},
	} {
		t.Run(name, tt.check)
	}
}

// generated is in the style of clusterctl generate cluster.
const generated = `apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
metadata: {name: md, namespace: ns}
spec:
  clusterName: c
  replicas: 3
  selector: {matchLabels: null}
  template:
    spec:
      clusterName: c
      version: 1.34.3
      bootstrap:
        configRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta1, kind: KubeadmConfigTemplate, name: md}
      infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VMTemplate, name: md}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata: {name: md, namespace: ns}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          name: '{{ ds.meta_data.name }}'
          kubeletExtraArgs: {node-labels: a=b, cloud-provider: external}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VMTemplate, metadata: {name: md, namespace: ns}, spec: {template: {spec: {bridge: {}}}}}
`

// stored is the same, as kubectl get prints it after defaulting and conversion.
const stored = `apiVersion: v1
kind: List
items:
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineDeployment
  metadata:
    annotations: {machinedeployment.clusters.x-k8s.io/revision: "1"}
    labels: {cluster.x-k8s.io/cluster-name: c}
    name: md
    namespace: ns
  spec:
    clusterName: c
    replicas: 3
    rollout: {strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}, type: RollingUpdate}}
    selector:
      matchLabels: {cluster.x-k8s.io/cluster-name: c, cluster.x-k8s.io/deployment-name: md}
    template:
      metadata:
        labels: {cluster.x-k8s.io/cluster-name: c, cluster.x-k8s.io/deployment-name: md}
      spec:
        bootstrap:
          configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: md}
        clusterName: c
        infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VMTemplate, name: md}
        version: v1.34.3
  status: {phase: Running}
- apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
  kind: KubeadmConfigTemplate
  metadata: {name: md, namespace: ns}
  spec:
    template:
      spec:
        format: cloud-config
        joinConfiguration:
          nodeRegistration:
            imagePullPolicy: IfNotPresent
            kubeletExtraArgs:
            - {name: cloud-provider, value: external}
            - {name: node-labels, value: a=b}
            name: '{{ ds.meta_data.name }}'
- {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: VMTemplate, metadata: {name: md, namespace: ns}, spec: {template: {metadata: {}, spec: {bridge: {}}}}}
- {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, metadata: {name: md-x, namespace: ns, ownerReferences: [{name: md}]}, spec: {}}
`

func TestPlanGeneratedAndStoredObjects(t *testing.T) {
	type lines = []string
	const (
		sameName = "error template-name-unchanged "
		argument = "unknown KubeadmConfigTemplate.spec.template.spec.joinConfiguration.nodeRegistration.kubeletExtraArgs.cloud-provider"
		vm       = "unknown VMTemplate.spec.template.spec."
	)
	bare := strings.Replace(generated, ", namespace: ns", "", 1)
	rolled := edited(generated, "replicas: 3", "replicas: 3\n  rolloutAfter: '2026-01-01T00:00:00Z'")
	for name, tt := range map[string]planCase{
		"defaults are no change": {stored, generated, lines{"md none"}, nil},
		"nor the other way":      {generated, stored, lines{"md none"}, nil},
		"an argument":            {stored, edited(generated, "external", "aws"), lines{"md unknown", argument}, lines{sameName + "19 KubeadmConfigTemplate.spec"}},
		"an empty map":           {stored, edited(generated, "bridge", "masquerade"), lines{"md unknown", vm + "bridge", vm + "masquerade"}, lines{sameName + "27 VMTemplate.spec"}},
		"a reference's group": {
			stored, edited(stored, "apiGroup: infrastructure.", "apiGroup: other."), lines{"md replace", "replace spec.template.spec.infrastructureRef.apiGroup"}, nil,
		},
		"a reference's namespace": {
			generated, edited(generated, "kind: VMTemplate, name: md", "kind: VMTemplate, name: md, namespace: other"),
			lines{"md none"}, nil,
		},
		"only the templates have a namespace": {
			bare, edited(bare, "external", "aws"), lines{"md unknown", argument}, lines{sameName + "19 KubeadmConfigTemplate.spec"},
		},
		"only one side has a namespace": {
			stored, bare, lines{"md create", "md delete"},
			lines{"note not-evaluated 3 metadata"},
		},
		"a template on one side": {generated[:strings.LastIndex(generated, "---")], generated, lines{"md none"}, lines{"warning not-evaluated 27 VMTemplate.spec"}},
		"a rollout date":         {generated, rolled, lines{"md replace", "replace spec.rolloutAfter"}, nil},
		"its removal":            {rolled, generated, lines{"md in-place", "in-place spec.rolloutAfter"}, nil},
		"its conversion":         {rolled, edited(stored, "rollout: {", "rollout: {after: '2026-01-01T00:00:00Z', "), lines{"md none"}, nil},
	} {
		t.Run(name, tt.check)
	}
}

func TestPlanObjectsThatAreNotRead(t *testing.T) {
	type lines = []string
	const (
		topology = "---\n{apiVersion: provisioning.cattle.io/v1, kind: Cluster, metadata: {name: c}, spec: {rkeConfig: {machinePools: [v1.33.0]}}}\n"
		pool     = "---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, metadata: {name: p}, spec: {clusterName: c, ref: {kind: VMs, name: p}}}\n" +
			"---\n{apiVersion: a/v1, kind: VMs, metadata: {name: p}, spec: {image: v1.33.0}}\n"
		foreign = "---\n{apiVersion: cluster.k8s.io/v1alpha1, kind: MachineDeployment, metadata: {name: d}, spec: {version: v1.33.0}}\n"
	)
	upgrade := func(objects string, want, findings lines) planCase {
		return planCase{nodesObject() + objects, nodesObject() + edited(objects, "v1.33.0", "v1.34.0"), append(want, "my-prod-gpu none"), findings}
	}
	all := nodesObject() + topology + pool + foreign + topology
	for name, tt := range map[string]planCase{
		"a cluster's pools": upgrade(topology, lines{"Cluster/c unknown", "unknown spec.rkeConfig.machinePools"}, lines{"warning not-evaluated 7 spec.rkeConfig.machinePools"}),
		"a MachineSet's VM": upgrade(pool, lines{"MachineSet/p unknown", "unknown spec"}, lines{"warning not-evaluated 7 spec"}),
		"another group":     upgrade(foreign, lines{"MachineDeployment/d unknown", "unknown spec"}, lines{"warning not-evaluated 7 spec"}),
		"no change":         {all, all, lines{"my-prod-gpu none"}, nil},
		"no pool before":    {topology, nodesObject() + topology, lines{"my-prod-gpu create"}, nil},
	} {
		t.Run(name, tt.check)
	}
	t.Run("validate", validateCase{input: nodesObject() + topology, want: lines{"warning not-evaluated 7 spec.rkeConfig.machinePools"}}.check)

	clitest.InFolder(t, map[string]string{"old.yaml": nodesObject() + topology})
	for flags, want := range map[string]int{"--fail-on replace": 1, "--fail-on replace --cluster my-prod": 0} {
		after := nodesObject() + edited(topology, "v1.33.0", "v1.34.0")
		if got := clitest.Run(t, after, strings.Fields("plan old.yaml - "+flags)...); got.Code != want {
			t.Errorf("%s: %+v", flags, got)
		}
	}
}

func TestAnnotationStandsAtTheWorstChange(t *testing.T) {
	clitest.InFolder(t, map[string]string{
		"old.yaml": nodesObject("taints:", "- {key: a, effect: PreferNoSchedule}"),
		"new.yaml": nodesObject("maxReplicas: 3", "taints:", "- {key: a, effect: PreferNoSchedule}", "- {key: b, effect: PreferNoSchedule}"),
	})
	if got := clitest.Run(t, "", "plan", "old.yaml", "new.yaml", "-o", "github"); !strings.Contains(got.Stdout, "::warning file=new.yaml,line=9,title=nodekit replace::") {
		t.Errorf("got %+v", got)
	}
}

func TestScheduleNamesWhatItCannotRead(t *testing.T) {
	clitest.InFolder(t, map[string]string{
		"pools.yaml": nodesObject() + "---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: mp}, spec: {}}",
		"pod.yaml":   "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c}]}}",
	})
	if got := clitest.Run(t, "", "schedule", "--pools", "pools.yaml", "--workloads", "pod.yaml"); !strings.Contains(got.Stdout, "MachinePool") {
		t.Errorf("got %+v", got)
	}
}
