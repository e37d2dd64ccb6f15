package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/report"
)

// nodesObject returns a KubernetesNodes whose further fields start on line 6.
func nodesObject(fields ...string) string {
	return "apiVersion: apps.cozystack.io/v1alpha1\nkind: KubernetesNodes\nmetadata: {name: my-prod-gpu, namespace: t}\nspec:\n  cluster: my-prod\n" + indented(2, fields...)
}

// releaseObject returns the HelmRelease of nodesObject.
func releaseObject(fields ...string) string {
	return `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: kubernetes-nodes-my-prod-gpu
  namespace: t
  labels: {apps.cozystack.io/application.kind: KubernetesNodes, apps.cozystack.io/application.name: my-prod-gpu}
spec:
  valuesFrom: [{kind: Secret, name: cozystack-values}]
  values:
    cluster: my-prod
` + indented(4, fields...)
}

// clusterObject returns a Kubernetes object whose fields start on line 5.
func clusterObject(fields ...string) string {
	return "apiVersion: apps.cozystack.io/v1alpha1\nkind: Kubernetes\nmetadata: {name: my-prod, namespace: t}\nspec:\n" + indented(2, fields...)
}

func indented(spaces int, lines ...string) (text string) {
	for _, line := range lines {
		text += strings.Repeat(" ", spaces) + line + "\n"
	}
	return text
}

// poolFindings words each finding as "severity rule line field", less those about add-ons.
func poolFindings(findings report.Findings) []string {
	var list []string
	for _, f := range findings {
		if f.Rule != "daemon-excluded" {
			list = append(list, strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Line, " ", f.Field)))
		}
	}
	return list
}

type validateCase struct {
	input string
	flags []string
	want  []string
	says  string
}

func (tt validateCase) check(t *testing.T) {
	t.Helper()
	result := clitest.Run(t, tt.input, append([]string{"validate", "-", "-o", "json"}, tt.flags...)...)
	findings := clitest.JSON[clitest.Plan](t, result).Findings
	if got := poolFindings(findings); !slices.Equal(got, tt.want) {
		t.Errorf("got  %q\nwant %q\n%s", got, tt.want, result.Stdout)
	}
	if !slices.ContainsFunc(findings, func(f report.Finding) bool { return strings.Contains(f.Message+"; "+f.Fix, tt.says) }) && tt.says != "" {
		t.Errorf("no finding says %q:\n%s", tt.says, result.Stdout)
	}
	wantCode := min(findings.Count(report.Error), 1)
	if strings.Contains(strings.Join(tt.want, ""), "unreadable-input") {
		wantCode = 2
	}
	if result.Code != wantCode {
		t.Errorf("exit code %d, want %d: %s", result.Code, wantCode, result.Stderr)
	}
}

func TestValidate(t *testing.T) {
	type want = []string
	var long []string
	for i := range 20 {
		long = append(long, fmt.Sprintf("k%d: %s", i, strings.Repeat("v", 60)))
	}
	longLabels := "labels: {" + strings.Join(long, ", ") + "}"
	for name, tt := range map[string]validateCase{
		"valid":          {input: nodesObject(`labels: {cache: "on", rev: "1.10"}`, `taints: [{key: a, value: "010", effect: PreferNoSchedule}]`)},
		"null and empty": {input: nodesObject("labels:", "taints: null", "roles: []", "gpus: ~", "resources: {}")},
		// https://github.com/aws/karpenter-provider-aws/pull/6405
		"unquoted": {
			input: nodesObject("labels:", "  cache: on", "  rev: 1.10", "  010: a", "  day: 2026-01-01", "  none:", "taints:", "- {key: y, value: 010, effect: NoSchedule}", "roles: [no]"),
			want: want{
				"error not-a-string 7 spec.labels[cache]", "error not-a-string 8 spec.labels[rev]", "error not-a-string 9 spec.labels[010]",
				"error not-a-string 10 spec.labels[day]", "error not-a-string 11 spec.labels[none]",
				"error not-a-string 13 spec.taints[0].key", "error not-a-string 13 spec.taints[0].value", "error not-a-string 14 spec.roles[0]",
			},
			says: `turn it into 1.1; quote it: "1.10"`,
		},
		"policy in a HelmRelease": {
			input: releaseObject("labels:", "  kubernetes.io/os: linux", "taints:", "- key: a", "  effect: noschedule"),
			want:  want{"error label-owned 12 spec.values.labels[kubernetes.io/os]", "error taint-effect 15 spec.values.taints[0].effect"},
			says:  "pass --allow-key kubernetes.io/os",
		},
		"policy in a node group": {
			input: clusterObject("nodeGroups:", "  a.b:", "    labels:", "      node-role.kubernetes.io/x: ''"),
			want:  want{"error label-role 8 spec.nodeGroups[a.b].labels[node-role.kubernetes.io/x]", "warning edit-refused 6 spec.nodeGroups[a.b]"},
		},
		"gpu on a GPU pool":  {input: "gpus: [{name: nvidia.com/A}]\nlabels: {gpu: x}", want: want{"error label-owned 2 labels[gpu]"}},
		"gpu on other pools": {input: "labels: {gpu: x}"},
		"allowed":            {input: "labels: {kubernetes.io/os: x}\ntaints: [{key: k8s.io/a, effect: PreferNoSchedule}]", flags: []string{"--allow-key", "kubernetes.io/os,k8s.io/*"}},
		"reserved":           {input: "labels: {a: x}", flags: []string{"--reserve-key", "a"}, want: want{"error label-reserved 1 labels[a]"}},
		"synced":             {input: "labels: {app.kubernetes.io/name: x}", flags: []string{"--sync-label", `^ap{1,2}\.`}},
		"misspelt": {
			input: nodesObject("taint: []", "lables: {}", "maxreplicas: 3", "kubelet: {evictionHardMemroy: 5%}", "taints: [{key: a, vaule: b, effect: NoExecute}]"),
			want: want{
				"error misspelt-field 6 spec.taint", "error misspelt-field 7 spec.lables", "error misspelt-field 8 spec.maxreplicas",
				"error misspelt-field 9 spec.kubelet.evictionHardMemroy", "error misspelt-field 10 spec.taints[0].vaule",
			},
			says: "write labels",
		},
		"misspelt nodeGroups":  {input: clusterObject("nodeGroup: {a: {}}"), want: want{"error misspelt-field 5 spec.nodeGroup"}},
		"outside spec":         {input: nodesObject() + "labels: {a: b}\n", want: want{"error unknown-field 6 labels"}},
		"unknown":              {input: nodesObject("osImage: {}"), want: want{"note unknown-field 6 spec.osImage"}},
		"the platform's keys":  {input: nodesObject("_cluster: {}"), want: want{"error unknown-field 6 spec._cluster"}},
		"a toleration":         {input: "taints: [{key: a, operator: Exists, effect: NoSchedule}]", want: want{"error unknown-field 1 taints[0].operator"}},
		"labels as a list":     {input: nodesObject("labels:", "- a=b"), want: want{"error wrong-type 6 spec.labels"}, says: "a list, not a map"},
		"a taint as a string":  {input: "taints: [a=b:NoSchedule]", want: want{"error wrong-type 1 taints[0]"}, says: `{key: "a", value: "b", effect: NoSchedule}`},
		"a GPU as a string":    {input: "gpus: [nvidia.com/A]", want: want{"error wrong-type 1 gpus[0]"}},
		"repeated key":         {input: nodesObject("labels:", "  a: b", "  a: c"), want: want{"error unreadable-input 8"}},
		"misspelt kind":        {input: strings.Replace(nodesObject(), "KubernetesNodes", "KubernetesNode", 1), want: want{"error unreadable-input 2"}},
		"the same pool twice":  {input: nodesObject() + "---\n" + clusterObject("nodeGroups:", "  gpu: {}"), want: want{"error duplicate-pool 12", "warning edit-refused 12 spec.nodeGroups[gpu]"}, says: "<stdin>:1"},
		"name without cluster": {input: strings.Replace(nodesObject(), "my-prod-gpu", "gpu", 1), want: want{"error pool-name 3 metadata.name"}},
		"name too long":        {input: strings.Replace(nodesObject(), "-gpu", "-"+strings.Repeat("g", 29), 1), want: want{"error pool-name 3 metadata.name"}},
		"bounds":               {input: "minReplicas: 4\nmaxReplicas: 3\npriority: high", want: want{"error invalid-value 1 minReplicas", "error wrong-type 3 priority"}},
		"half a size":          {input: "resources: {cpu: 4}", want: want{"error pool-size 1 resources"}},
		"huge quantity":        {input: "resources: {cpu: 1e999999999, memory: 1Gi}", want: want{"error invalid-value 1 resources.cpu"}},
		"unknown size":         {input: "instanceType: u1.lrage", want: want{"warning pool-size 1 instanceType"}, says: "write u1.large"},
		"unknown OS":           {input: "os: flatcar", want: want{"error invalid-value 1 os"}},
		"quoted template":      {input: `version: "{{ .Values.v }}"`, want: want{"error invalid-value 1 version"}},
		"too long for v1beta2": {input: "os: kairos\n" + longLabels, want: want{"error backend-limit 2 labels"}},
		"fine for v1beta1":     {input: "os: kairos\n" + longLabels, flags: []string{"--format", "capi-v1beta1"}},
		"no pool":              {input: "apiVersion: v1\nkind: ConfigMap\n", want: want{"error unreadable-input 0"}, says: "there is no pool here"},
	} {
		t.Run(name, tt.check)
	}
}

func TestValidateFolders(t *testing.T) {
	clitest.InFolder(t, map[string]string{
		"pools/a.yaml": "maxReplicas: 3", "pools/sub/b.yml": nodesObject(), "pools/values.yaml": "replicas: 3",
		"pools/kustomization.yaml": "resources: [a.yaml]\nlabels: [{pairs: {a: b}}]", "other/x.yaml": "replicas: 3",
	})
	const end = "2 pools valid; 1 warning.\nCoverage: checked 2 pools; not checked: workloads; 1 file (not a pool); 1 Kustomization (not built).\n"
	if got := clitest.Run(t, "", "validate", "pools", "pools/a.yaml"); got.Code != 0 || !strings.HasSuffix(got.Stdout, end) {
		t.Errorf("got %+v", got)
	}
	if got := clitest.Run(t, "", "validate", "pools", "other"); got.Code != 2 || !strings.Contains(got.Stderr, "other: there is no pool here") {
		t.Errorf("got %+v", got)
	}
}
