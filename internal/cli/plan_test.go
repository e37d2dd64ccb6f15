package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/report"
)

type planCase struct {
	before, after string
	// want has "name action" for each pool, each followed by its "effect field" lines.
	want     []string
	findings []string
}

func (tt planCase) check(t *testing.T) {
	t.Helper()
	clitest.InFolder(t, map[string]string{"old.yaml": tt.before, "new.yaml": tt.after})
	result := clitest.Run(t, "", "plan", "old.yaml", "new.yaml", "-o", "json")
	plan := clitest.JSON[clitest.Plan](t, result)
	var got []string
	for _, pool := range plan.Pools {
		got = append(got, pool.Name+" "+string(pool.Action))
		for _, change := range pool.Changes {
			got = append(got, string(change.Effect)+" "+change.Field)
		}
	}
	if !slices.Equal(got, tt.want) {
		t.Errorf("got  %q\nwant %q", got, tt.want)
	}
	// Any replacement may bring this note, which has tests of its own.
	plan.Findings = slices.DeleteFunc(plan.Findings, func(f report.Finding) bool { return f.Rule == "rollout-surge" })
	if got := poolFindings(plan.Findings); !slices.Equal(got, tt.findings) {
		t.Errorf("got findings %q\nwant         %q", got, tt.findings)
	}
	if result.Code != min(plan.Findings.Count(report.Error), 1) {
		t.Errorf("exit code %d: %s", result.Code, result.Stderr)
	}
}

func TestPlanKnowsTheChartsFields(t *testing.T) {
	for _, tt := range []struct{ from, to, want string }{
		{"", "roles: [a]", "replace spec.roles"},
		{"roles: [a, b]", "roles: [b, a]", "replace spec.roles"},
		{"", "instanceType: u1.large", "replace spec.instanceType"},
		{"resources: {cpu: 4, memory: 16Gi}", "resources: {cpu: 4, memory: 16384Mi}", "replace spec.resources.memory"},
		{"gpus: [{name: a}]", "gpus: [{name: a}, {name: a}]", "replace spec.gpus"},
		{"diskSize: 30Gi", "", "replace spec.diskSize"},
		{"", "storageClass: local", "replace spec.storageClass"},
		{"", "version: v1.34", "replace spec.version"},
		{"", "talos: {version: v1.13.7}", "replace spec.talos.version"},
		{"", "talos: {schematicID: abc}", "replace spec.talos.schematicID"},
		{"resources: {cpu: 4, memory: 8Gi}", "resources: {cpu: 4, memory: 8Gi}\n  podCpuLimit: 3", "replace spec.podCpuLimit"},
		{"", "logSerialConsole: true", "replace spec.logSerialConsole"},
		{"", "taints: [{key: a, effect: PreferNoSchedule}]", "replace spec.taints[a]"},
		{"labels: {a: b}", "", "replace spec.labels[a]"},
		{"", "labels: {node.cluster.x-k8s.io/a: b}", "in-place spec.labels[node.cluster.x-k8s.io/a]"},
		{"", "minReplicas: 1", "in-place spec.minReplicas"},
		{"", "maxReplicas: 11", "in-place spec.maxReplicas"},
		{"", "readyFalseTimeout: 1m", "in-place spec.readyFalseTimeout"},
		{"future: {a: 1}", "future: {a: 2}", "unknown spec.future"},
		{"talos: {future: 1}", "", "unknown spec.talos.future"},
		{"future: {a: 1, b: 2}", "future: {b: 2, a: 1}", ""},
		{"", "diskSize: 20Gi\n  maxReplicas: 10\n  logSerialConsole: false\n  roles: []\n  labels: {}\n  kubelet: {}", ""},
		{"resources: {cpu: 4, memory: 8Gi}", `resources: {memory: 8Gi, cpu: "4"}`, ""},
		{"labels: {a: b, c: d}", "labels: {c: d, a: b}", ""},
	} {
		want := []string{"my-prod-gpu none"}
		if effect, _, changes := strings.Cut(tt.want, " "); changes {
			want = []string{"my-prod-gpu " + effect, tt.want}
		}
		var findings []string
		if _, field, _ := strings.Cut(tt.want, " "); slices.Contains([]string{"spec.instanceType", "spec.version", "spec.talos.version", "spec.talos.schematicID"}, field) {
			findings = []string{"warning template-name-unchanged 6 " + field}
		}
		t.Run(tt.from+" to "+tt.to, planCase{nodesObject(tt.from), nodesObject(tt.to), want, findings}.check)
	}
}

func TestPlan(t *testing.T) {
	type lines = []string
	const sized = "resources: {cpu: 4, memory: 8Gi}"
	for name, tt := range map[string]planCase{
		// https://github.com/cozystack/cozystack/issues/3515
		"a label suggests the key that changes in place": {
			nodesObject("labels: {tier: a}"), nodesObject("maxReplicas: 3", "labels: {tier: b}"),
			lines{"my-prod-gpu replace", "replace spec.labels[tier]", "in-place spec.maxReplicas"}, lines{"note label-replaces-nodes 7 spec.labels[tier]"},
		},
		"an object and its HelmRelease": {nodesObject("roles: [a]"), releaseObject("roles: [a]"), lines{"my-prod-gpu none"}, nil},
		"a node group becomes an object": {
			clusterObject("version: v1.34", "nodeGroups: {gpu: {roles: [a]}, web: {}}"),
			clusterObject("version: v1.34", "nodeGroups: {web: {}}") + "---\n" + nodesObject("version: v1.34", "roles: [a]"),
			lines{"my-prod-gpu none", "my-prod-web none"}, nil,
		},
		"a first node group removes md0": {clusterObject(), clusterObject("nodeGroups: {gpu: {}}"), lines{"my-prod-gpu create", "my-prod-md0 delete"},
			lines{"warning edit-refused 5 spec.nodeGroups[gpu]"}},
		"md0 spelt out": {clusterObject("nodeGroups: {}"), clusterObject("nodeGroups: {md0: {roles: [ingress-nginx]}}"), lines{"my-prod-md0 none"},
			lines{"warning edit-refused 5 spec.nodeGroups[md0]"}},
		"a cluster's fields reach its groups": {
			clusterObject("nodeGroups: {a: {storageClass: ''}, b: {storageClass: own}}"),
			clusterObject("storageClass: local", "addons: {velero: {enabled: true}}", "nodeGroups: {a: {storageClass: ''}, b: {storageClass: own}}"),
			lines{"my-prod-a replace", "replace spec.storageClass", "my-prod-b none"}, nil,
		},
		"an instance type that resources override": {
			nodesObject(sized), nodesObject(sized, "instanceType: u1.large"), lines{"my-prod-gpu in-place", "in-place spec.instanceType"}, nil,
		},
		"a Talos setting that keeps the name": {
			nodesObject(), nodesObject("kubelet: {kubeReservedCpu: 100m}"),
			lines{"my-prod-gpu unknown", "unknown spec.kubelet.kubeReservedCpu"}, lines{"warning template-name-unchanged 6 spec.kubelet.kubeReservedCpu"},
		},
		"a Talos setting under a new name": {
			nodesObject("labels: {a: b}"), nodesObject("kubelet: {kubeReservedCpu: 100m}"),
			lines{"my-prod-gpu replace", "replace spec.kubelet.kubeReservedCpu", "replace spec.labels[a]"}, nil,
		},
		"a first GPU under the old name": {
			nodesObject(), nodesObject("gpus: [{name: a}]"), lines{"my-prod-gpu replace", "replace spec.gpus"}, lines{"warning template-name-unchanged 6 spec.gpus"},
		},
		"a repair": {
			nodesObject("labels: {app.kubernetes.io/name: a}", "taints: [{key: a}]", "lables: {}"), nodesObject(),
			lines{"my-prod-gpu replace", "replace spec.labels[app.kubernetes.io/name]", "replace spec.taints[a]", "unknown spec.lables"}, nil,
		},
		"quoting changes what Helm had read": {
			nodesObject("labels: {node.cluster.x-k8s.io/a: on}"), nodesObject(`labels: {node.cluster.x-k8s.io/a: "on"}`),
			lines{"my-prod-gpu in-place", "in-place spec.labels[node.cluster.x-k8s.io/a]"}, nil,
		},
		"an invalid pool": {
			nodesObject(), nodesObject("labels: {k8s.io/a: b}"), lines{"my-prod-gpu unknown", "unknown spec.labels"}, lines{"error label-no-route 6 spec.labels[k8s.io/a]"},
		},
		"twice before":          {nodesObject() + "---\n" + nodesObject(), nodesObject(), lines{"my-prod-gpu none"}, lines{"warning duplicate-pool 7"}},
		"nothing before":        {"", nodesObject(), lines{"my-prod-gpu create"}, nil},
		"nothing after":         {nodesObject(), "# gone\n", lines{"my-prod-gpu delete"}, lines{"warning not-evaluated 0"}},
		"two nameless files":    {"maxReplicas: 3", "os: kairos\nmaxReplicas: 3\npriority: 1", lines{"new replace", "replace os", "in-place priority"}, nil},
		"two named plain pools": {"name: a", "name: b", lines{"a delete", "b create"}, nil},
		"another namespace": {
			nodesObject(), strings.Replace(nodesObject(), "namespace: t", "namespace: u", 1), lines{"my-prod-gpu delete", "my-prod-gpu create"}, nil,
		},
	} {
		t.Run(name, tt.check)
	}
}

func TestPlanFailOn(t *testing.T) {
	levels := []string{"never", "error", "warning", "replace"}
	for after, want := range map[string]string{
		nodesObject("maxReplicas: 3"):      "0000",
		nodesObject() + "---\nname: new\n": "0000",
		nodesObject("diskSize: 1Ti"):       "0001",
		nodesObject("future: 1"):           "0001",
		"":                                 "0011",
		nodesObject() + "---\nname: new\ninstanceType: x":    "0010",
		nodesObject() + "---\nname: new\nlabels: {a: b c}\n": "0111",
		"a: [": "2222",
	} {
		clitest.InFolder(t, map[string]string{"old.yaml": nodesObject()})
		got := ""
		for _, level := range levels {
			got += fmt.Sprint(clitest.Run(t, after, "plan", "old.yaml", "-", "--fail-on", level).Code)
		}
		if got != want {
			t.Errorf("exit codes for %v are %s, want %s, for:\n%s", levels, got, want, after)
		}
	}
}

func TestPlanText(t *testing.T) {
	clitest.InFolder(t, map[string]string{
		"old/a.yaml": "labels: {tier: a}", "old/b.yaml": "maxReplicas: 1", "old/c.yaml": "maxReplicas: 1",
		"new/a.yaml": "labels: {tier: b, node-restriction.kubernetes.io/a-rather-long-name-for-a-key: some-value}\nmaxReplicas: 4",
		"new/c.yaml": "maxReplicas: 1", "new/d.yaml": "roles: []",
	})
	const want = `-/+ a has its nodes replaced
    replace   labels[tier]  a -> b
    in-place  labels[node-restriction.kubernetes.io/a-rather-long-name-for-a-key]
                + some-value
    in-place  maxReplicas   10 -> 4
    rollout   replaces 0 to 10 nodes; the drain was not rehearsed

  - b is deleted, with its nodes
    rollout   removes 0 to 1 node; the drain was not rehearsed

  + d is created

note label-replaces-nodes: pool a
  at new/a.yaml:1 labels[tier]
  a node gets tier only when it joins, so this edit replaces the pool's nodes
  fix: use node-restriction.kubernetes.io/tier, which changes in place and which
       a kubelet cannot set on itself

Plan: 1 to replace, 1 to delete, 1 to create, 1 unchanged.
Findings: 1 note.
Coverage: checked 4 pools; not checked: workloads.
`
	if got := clitest.Run(t, "", "plan", "old", "new"); strings.ReplaceAll(got.Stdout, `\`, "/") != want || got.Stderr != "" {
		t.Errorf("got:\n%s%s", got.Stdout, got.Stderr)
	}
}

func TestPlanOneCluster(t *testing.T) {
	other := strings.ReplaceAll(nodesObject(), "my-prod", "dev")
	clitest.InFolder(t, map[string]string{"old.yaml": nodesObject() + "---\n" + other, "new.yaml": nodesObject()})
	for cluster, want := range map[string]int{"my-prod": 0, "t/my-prod": 0, "dev": 1, "u/dev": 2} {
		if got := clitest.Run(t, "", "plan", "old.yaml", "new.yaml", "--fail-on", "replace", "--cluster", cluster); got.Code != want {
			t.Errorf("--cluster %s: %+v", cluster, got)
		}
	}
}
