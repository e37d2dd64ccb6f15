package cli_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	_ "github.com/nodekit/nodekit/internal/cli/clusterapi" // as the command does
)

// machines is a MachineDeployment with its templates. The annotations are on line
// 5, the labels on 10, and the bootstrap template's spec starts on line 22.
type machines struct {
	annotations, labels, machine string
	kind, name, version, spec    string
	infrastructure               string
}

func (m machines) String() string {
	kind, name := cmp.Or(m.kind, "KubeadmConfigTemplate"), cmp.Or(m.name, "a")
	group := func(provider string) string {
		if m.version == "v1beta1" {
			return "apiVersion: " + provider + ".cluster.x-k8s.io/v1beta1"
		}
		return "apiGroup: " + provider + ".cluster.x-k8s.io"
	}
	return fmt.Sprintf(`apiVersion: cluster.x-k8s.io/%[1]s
kind: MachineDeployment
metadata:
  name: md
  annotations: {%[2]s}
spec:
  clusterName: c
  selector: {matchLabels: {set: md}}
  template:
    metadata: {labels: {set: md, %[3]s}}
    spec:
      bootstrap: {configRef: {kind: %[4]s, name: %[5]s, %[9]s}}
      infrastructureRef: {kind: VMTemplate, name: vm, %[10]s}
      %[6]s
---
apiVersion: bootstrap.cluster.x-k8s.io/%[1]s
kind: %[4]s
metadata: {name: %[5]s}
spec:
  template:
    spec:
      %[7]s
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1, kind: VMTemplate, metadata: {name: vm}, spec: {%[8]s}}
`, cmp.Or(m.version, "v1beta2"), strings.ReplaceAll(m.annotations, "@", "capacity.cluster-autoscaler.kubernetes.io/"), m.labels,
		kind, name, m.machine, strings.ReplaceAll(m.spec, "\n", "\n      "), m.infrastructure, group("bootstrap"), group("infrastructure"))
}

const (
	talosKind   = "TalosConfigTemplate"
	scalesToNil = `cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0", cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "3"`
)

func joinWith(registration string) string {
	return "joinConfiguration: {nodeRegistration: {" + registration + "}}"
}

func nodeLabels(labels string) string {
	return joinWith(`kubeletExtraArgs: [{name: node-labels, value: "` + labels + `"}]`)
}

func talosData(machine ...string) string {
	return "generateType: none\ndata: |\n  machine:\n    token: hunter2\n" + strings.TrimSuffix(indented(4, machine...), "\n")
}

func TestValidateMachineDeployment(t *testing.T) {
	type want = []string
	const (
		registration = "spec.template.spec.joinConfiguration.nodeRegistration"
		annotation   = "metadata.annotations[capacity.cluster-autoscaler.kubernetes.io/"
	)
	for name, tt := range map[string]struct {
		machines
		want want
		says string
	}{
		"in step": {machines: machines{
			annotations: scalesToNil + `, @labels: "a=b,kubernetes.io/arch=arm64,node-role.kubernetes.io/w=true", @taints: "t=:NoSchedule"`,
			labels:      `node-role.kubernetes.io/w: "true"`,
			spec:        joinWith(`kubeletExtraArgs: [{name: node-labels, value: "a=b"}], taints: [{key: t, effect: NoSchedule}]`),
		}},
		"a label that stays on the Machine": {machines{labels: "team: ml"}, want{"warning label-wrong-route 10 spec.template.metadata.labels[team]"}, ""},
		"a role for the kubelet": {
			machines{version: "v1beta1", spec: joinWith(`kubeletExtraArgs: {node-labels: "node-role.kubernetes.io/w="}`)},
			want{"error label-wrong-route 22 " + registration + ".kubeletExtraArgs[node-labels]"}, "spec.template.metadata.labels",
		},
		"a key with no route":       {machines{spec: nodeLabels("app.kubernetes.io/name=a")}, want{"error label-no-route 22 " + registration + ".kubeletExtraArgs[0].value"}, ""},
		"the other version's shape": {machines{version: "v1beta1", spec: nodeLabels("a=b")}, want{"error wrong-type 22 " + registration + ".kubeletExtraArgs"}, ""},
		"a bad taint":               {machines{spec: joinWith("taints: [{key: a, effect: noschedule}]")}, want{"error taint-effect 22 " + registration + ".taints[0]"}, "write NoSchedule"},
		"a flag over the taints": {
			machines{spec: joinWith("taints: [{key: a, effect: NoSchedule}], kubeletExtraArgs: [{name: register-with-taints, value: 'b:NoSchedule'}]")},
			want{"error taints-overridden 22 " + registration + ".kubeletExtraArgs[0].value"}, "",
		},
		// https://github.com/siderolabs/talos/issues/8193
		"nodeTaints in data": {
			machines{kind: talosKind, spec: talosData("nodeTaints:", "  a: b:NoSchedule")},
			want{"error talos-node-taints 27 spec.template.spec.data.machine.nodeTaints[a]"}, "registerWithTaints",
		},
		"nodeTaints in a JSON patch": {
			machines{kind: talosKind, spec: "generateType: worker\nconfigPatches:\n- {op: add, path: /machine/nodeTaints, value: {a: NoSchedule}}\ntalosVersion: v1.11"},
			want{"error talos-node-taints 24 spec.template.spec.configPatches[0].value[a]"}, "",
		},
		"patches apply in order": {machines: machines{
			kind: talosKind, annotations: `@labels: "a.b/c=d,keep=1,z=2", @taints: "t2:NoSchedule,t3:NoExecute"`,
			spec: talosData(`nodeLabels: {keep: "1", drop: x}`, "nodeTaints: {a: b}", "kubelet: {extraConfig: {registerWithTaints: [{key: t1, effect: NoSchedule}]}}") + `
configPatches:
- {op: remove, path: /machine/nodeTaints}
- {op: add, path: /machine/nodeLabels/a.b~1c, value: d}
- {op: add, path: /machine/kubelet/extraConfig/registerWithTaints/-, value: {key: t2, effect: NoSchedule}}
- {op: remove, path: /machine/kubelet/extraConfig/registerWithTaints/0}
- {op: add, path: /machine/install, value: {}}
strategicPatches:
- 'machine: {nodeLabels: {keep: "", z: "2", drop: {$patch: delete}}, kubelet: {extraConfig: {registerWithTaints: [{key: t3, effect: NoExecute}]}}}'`,
		}},
		"an unquoted value in data": {machines{kind: talosKind, spec: talosData("nodeLabels: {gpu: on}")}, want{"error not-a-string 26 spec.template.spec.data.machine.nodeLabels[gpu]"}, ""},
		"data that is not YAML":     {machines{kind: talosKind, spec: talosData("a: b", "a: c")}, want{"error unreadable-input 27 spec.template.spec.data"}, "repeated"},
		"annotations that disagree": {
			machines{annotations: `@labels: "a=old", @taints: "gone:NoSchedule"`, spec: nodeLabels("a=new")},
			want{"warning annotation-mismatch 5 " + annotation + "labels]", "warning annotation-mismatch 5 " + annotation + "taints]"}, `set it to "a=new"`,
		},
		// https://github.com/kubernetes/autoscaler/issues/8712
		"a role the autoscaler drops": {
			machines{annotations: `@labels: "node-role.kubernetes.io/w"`, labels: `node-role.kubernetes.io/w: ""`},
			want{"warning annotation-mismatch 5 " + annotation + "labels]", "warning annotation-mismatch 5 " + annotation + "labels]"}, "without an error",
		},
		"no annotation at zero":    {machines{annotations: scalesToNil, spec: nodeLabels("a=b")}, want{"warning annotation-mismatch 5 " + annotation + "labels]"}, "lacks a=b"},
		"no annotation above zero": {machines: machines{spec: nodeLabels("a=b")}},
		"a GPU count alone":        {machines{annotations: `@gpu-count: "1"`}, want{"warning annotation-mismatch 5 metadata.annotations"}, "unless both are set"},
		"a label filled in at boot": {
			machines{annotations: `@labels: "zone=a"`, spec: nodeLabels("zone={{ ds.meta_data.zone }}")}, want{"note not-evaluated 22 " + registration + ".kubeletExtraArgs[0].value"}, "",
		},
		"a role filled in at boot":      {machines{spec: nodeLabels("node-role.kubernetes.io/w={{ a }}")}, want{"error label-wrong-route 22 " + registration + ".kubeletExtraArgs[0].value"}, ""},
		"a misspelt field":              {machines{spec: joinWith("taint: []")}, want{"error misspelt-field 22 " + registration + ".taint"}, "write taints"},
		"a field of its own for labels": {machines{spec: joinWith("labels: {a: b}")}, want{"note unknown-field 22 " + registration + ".labels"}, "node-labels"},
		"taints for kubeadm init": {
			machines{spec: "initConfiguration: {nodeRegistration: {taints: [{key: a, effect: NoSchedule}]}}"},
			want{"warning label-wrong-route 22 spec.template.spec.initConfiguration.nodeRegistration"}, "",
		},
		"a role in the machine's spec": {
			machines{machine: `metadata: {labels: {node-role.kubernetes.io/w: ""}}`},
			want{"warning label-wrong-route 14 spec.template.spec.metadata.labels[node-role.kubernetes.io/w]"}, "",
		},
		"data that the provider ignores": {
			machines{kind: talosKind, spec: "generateType: worker\ndata: 'machine: {nodeLabels: {a: b}}'"}, want{"warning not-evaluated 23 spec.template.spec.data"}, "",
		},
		"a secret taken for a key": {machines{kind: talosKind, spec: talosData("abc.123: b", "abc.123: c")}, want{"error unreadable-input 27 spec.template.spec.data"}, `the key "..."`},
		"another provider":         {machines{kind: "MicroK8sConfigTemplate", annotations: `@labels: "a=b"`}, want{"note not-evaluated 12 spec.template.spec.bootstrap.configRef"}, ""},
	} {
		t.Run(name, validateCase{input: tt.String(), want: tt.want, says: tt.says}.check)
	}
	t.Run("a role on the object itself", validateCase{
		input: strings.Replace(machines{}.String(), "annotations: {}", `labels: {node-role.kubernetes.io/w: "", team: ml}`, 1),
		want:  want{"warning label-wrong-route 5 metadata.labels[node-role.kubernetes.io/w]"},
	}.check)
	t.Run("a slip in its kind", validateCase{
		input: strings.Replace(machines{}.String(), "MachineDeployment", "Machinedeployment", 1), want: want{"error unreadable-input 2"}, says: "write kind: MachineDeployment",
	}.check)
	alone, _, _ := strings.Cut(machines{}.String(), "---")
	t.Run("without its template", validateCase{input: alone, want: want{"warning not-evaluated 12 spec.template.spec.bootstrap.configRef"}}.check)
}

func TestPlanMachineDeployment(t *testing.T) {
	type lines = []string
	const renamed = "replace spec.template.spec.bootstrap.configRef.name"
	taint := joinWith("taints: [{key: t, effect: PreferNoSchedule}]")
	for name, tt := range map[string]struct {
		before, after  machines
		want, findings lines
	}{
		"a new API version": {machines{version: "v1beta1"}, machines{}, lines{"md none"}, nil},
		"a role":            {machines{}, machines{labels: `node-role.kubernetes.io/w: ""`}, lines{"md in-place", "in-place spec.template.metadata.labels[node-role.kubernetes.io/w]"}, nil},
		"a new name":        {machines{}, machines{name: "b", spec: taint}, lines{"md replace", renamed, "replace taints[t]"}, nil},
		"a new name alone":  {machines{}, machines{name: "b"}, lines{"md replace", renamed}, nil},
		"a version":         {machines{}, machines{machine: "version: v1.35.0"}, lines{"md replace", "replace spec.template.spec.version"}, nil},
		"a drain timeout":   {machines{}, machines{machine: "deletion: {nodeDrainTimeoutSeconds: 1}"}, lines{"md in-place", "in-place spec.template.spec.deletion.nodeDrainTimeoutSeconds"}, nil},
		"a future field":    {machines{}, machines{machine: "future: 1"}, lines{"md unknown", "unknown spec.template.spec.future"}, lines{"warning edit-refused 14 spec.template.spec.future"}},
		// https://github.com/kubernetes-sigs/cluster-api/issues/4145
		"kubeadm under its old name": {
			machines{}, machines{spec: taint}, lines{"md unknown", "unknown taints[t]"}, lines{"error template-name-unchanged 19 KubeadmConfigTemplate.spec"},
		},
		"kubeadm under its old name, in a rollout": {
			machines{}, machines{spec: taint, machine: "version: v1.35.0"}, lines{"md replace", "replace spec.template.spec.version", "replace taints[t]"}, nil,
		},
		"a comment in Talos's data": {
			machines{kind: talosKind, spec: talosData()}, machines{kind: talosKind, spec: talosData("# why")},
			lines{"md unknown", "unknown TalosConfigTemplate.spec.template.spec.data"}, lines{"error template-name-unchanged 19 TalosConfigTemplate.spec"},
		},
		"infrastructure under its old name": {
			machines{}, machines{infrastructure: "cores: 4"}, lines{"md unknown", "unknown VMTemplate.spec.cores"}, lines{"error template-name-unchanged 24 VMTemplate.spec"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			planCase{tt.before.String(), tt.after.String(), tt.want, tt.findings}.check(t)
			if got := clitest.Run(t, "", "plan", "old.yaml", "new.yaml"); strings.Contains(got.Stdout+got.Stderr, "hunter2") {
				t.Errorf("the plan shows a secret:\n%s", got.Stdout)
			}
		})
	}
}

func TestRenderMachineDeploymentInItsOwnFormat(t *testing.T) {
	input := machines{version: "v1beta1", spec: joinWith(`kubeletExtraArgs: {node-labels: "b=2, a=1"}`)}
	if got := clitest.Run(t, input.String(), "render", "-"); !strings.Contains(got.Stdout, `node-labels: "a=1,b=2"`) {
		t.Errorf("got %+v", got)
	}
}
