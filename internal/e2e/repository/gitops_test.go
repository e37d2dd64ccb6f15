package repository_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
)

// inTwoVersions writes some files to before/, and to after/ with some of them changed.
func inTwoVersions(t *testing.T, files, changed map[string]string) {
	t.Helper()
	clitest.InFolder(t, nil)
	after := maps.Clone(files)
	maps.Copy(after, changed)
	for side, files := range map[string]map[string]string{"before/": files, "after/": after} {
		for name, text := range files {
			write(t, map[string]string{side + name: text})
		}
	}
}

func TestFindingsPointAtThePatch(t *testing.T) {
	const (
		head    = "apiVersion: apps.cozystack.io/v1alpha1\nkind: KubernetesNodes\nmetadata: {name: prod-md0}\n"
		base    = head + "spec:\n  cluster: prod\n  taints:\n  - {key: example.com/a, effect: NoSchedule}\n"
		merge   = head + "spec:\n  taints:\n  - key: example.com/b\n    effect: Never\n"
		target  = "- target: {kind: Kubernetes.*}\n"
		addGood = "    - {op: add, path: /spec/taints/-, value: {key: example.com/c, effect: NoSchedule}}\n"
		addBad  = "    - {op: add, path: /spec/taints/-, value: {key: example.com/b, effect: Never}}\n"
	)
	for overlay, want := range map[string]string{
		"patches: [{path: merge.yaml}]":                               "prod/merge.yaml:7",
		"patchesStrategicMerge: [merge.yaml]":                         "prod/merge.yaml:7",
		"namespace: a\ncomponents: [../part]":                         "prod/merge.yaml:7",
		"patches:\n" + target + "  patch: |\n" + addGood + addBad:     "prod/kustomization.yaml:6",
		"patches:\n" + target + "  patch: |\n" + addBad + addGood:     "prod/kustomization.yaml:5",
		"patches:\n" + target + "  path: ops.json":                    "prod/ops.json:3",
		"patches: [{path: merge.yaml}, {path: ops.json, target: {}}]": "prod/ops.json:3",
	} {
		clitest.InFolder(t, map[string]string{
			"base/kustomization.yaml": "resources: [pool.yaml]", "base/pool.yaml": base,
			"part/kustomization.yaml": "kind: Component\npatches: [{path: ../prod/merge.yaml}]",
			"prod/kustomization.yaml": "resources: [../base]\n" + overlay, "prod/merge.yaml": merge,
			"prod/ops.json": "[{\"op\": \"replace\",\n\"path\": \"/spec/taints/0/effect\",\n\"value\": \"Always\"}]",
		})
		if got := outline(t, "validate prod"); !strings.Contains(got, " "+want+"]") || strings.Contains(got, "base/") {
			t.Errorf("%s:\ngot %s, want %s", overlay, got, want)
		}
	}

	inTwoVersions(t, map[string]string{
		"base/kustomization.yaml": "resources: [pool.yaml, web.yaml]", "base/web.yaml": web,
		"base/pool.yaml":          base + "  labels: {kubernetes.io/hostname: a}\n",
		"prod/kustomization.yaml": "resources: [../base]\npatches: [{path: size.yaml}]", "prod/size.yaml": head + "spec:\n  diskSize: 20Gi\n",
		"bad/kustomization.yaml": "resources: [../base]\npatches:\n- target: {kind: Deployment}\n  patch: '- {op: add, path: /spec/replicas, value: two}'",
	}, map[string]string{"prod/size.yaml": head + "spec:\n  diskSize: 30Gi\n"})
	got := clitest.Run(t, "", "plan", "before/prod", "after/prod", "-o", "github").Stdout
	if !strings.Contains(got, "file=after/prod/size.yaml,line=5") || !strings.Contains(got, "file=after/base/pool.yaml,line=8") {
		t.Errorf("the change is not at its patch, or the base's fault not at the base:\n%s", got)
	}
	expect(t, map[string]string{"schedule --pools after/prod --workloads after/bad": "2 after/bad/kustomization.yaml:4: spec.replicas"})
}

func TestChangeToATemplatePointsAtThePatch(t *testing.T) {
	const patch = "- {op: add, path: /spec/template/spec/instanceType, value: %s}"
	inTwoVersions(t, map[string]string{
		"kustomization.yaml": "resources: [pool.yaml]\npatches: [{path: size.yaml, target: {kind: AWSMachineTemplate}}]",
		"pool.yaml":          machineDeployment, "size.yaml": fmt.Sprintf(patch, "m5.large"),
	}, map[string]string{"size.yaml": fmt.Sprintf(patch, "m5.2xlarge")})
	if got := clitest.Run(t, "", "plan", "before", "after", "-o", "github").Stdout; !strings.Contains(got, "file=after/size.yaml,line=1") {
		t.Errorf("got %s", got)
	}
}

func TestChangeOutsideTheKustomization(t *testing.T) {
	other := strings.Replace(nodes, "md0", "md1", 1)
	files := map[string]string{
		"kustomization.yaml": "resources: [a.yaml]", "a.yaml": nodes, "more/kustomization.yaml": "resources: [b.yaml]", "more/b.yaml": other,
	}
	const counted = " (2 file, not in the kustomization)"
	for name, tt := range map[string]struct {
		changed map[string]string
		want    string
	}{
		"a comment": {map[string]string{"more/b.yaml": other + "# a\n"}, "0 prod-md0:none" + counted},
		"an edit": {
			map[string]string{"more/b.yaml": strings.Replace(other, "v1.33", "v1.34", 1)}, "0 prod-md0:none [not-evaluated after/more/b.yaml]" + counted,
		},
		"a file that was not listed": {
			map[string]string{"c.yaml": other}, "0 prod-md0:none [not-evaluated after/c.yaml] (3 file, not in the kustomization)",
		},
		"a deletion": {
			map[string]string{"more/b.yaml": ""}, "0 prod-md0:none [not-evaluated before/more/b.yaml] (1 file, not in the kustomization)",
		},
		"another list": {
			map[string]string{"kustomization.yaml": "resources: [more]"}, "0 prod-md0:delete prod-md1:create (1 file, not in the kustomization)",
		},
		"a broken plain pool": {
			map[string]string{"edge.yaml": "minReplicas: [1"}, "0 prod-md0:none [not-evaluated after/edge.yaml:1] (1 file, cannot be read)" + counted,
		},
		"a chart": {
			map[string]string{"c/Chart.yaml": "name: c", "c/templates/a.yaml": "{{ a }}"},
			"0 prod-md0:none [not-evaluated after/c/Chart.yaml] (1 folder, a chart's templates) (1 file, not a pool)" + counted,
		},
	} {
		t.Run(name, func(t *testing.T) {
			inTwoVersions(t, files, tt.changed)
			expect(t, map[string]string{"plan before after": tt.want})
		})
	}
	inTwoVersions(t, files, map[string]string{"a.yaml": web})
	expect(t, map[string]string{
		"validate before before/more": "0 prod-md0 prod-md1",
		"validate after":              "2 after: the kustomization leaves out 2 files",
	})
}

func TestVariablesInAPoolAreNotACleanPlan(t *testing.T) {
	const counted = " (1 AWSMachineTemplate, variables not substituted)"
	for edit, want := range map[[2]string]string{
		{"instanceType:", "ami: {id: '${AMI:=hunter2}'}\n      instanceType:"}: " [not-evaluated p.yaml:32]" + counted,
		{"instanceType:", "ami: {id: '$${AMI}'}\n      instanceType:"}:         "",
		{"files:", "preKubeadmCommands: ['echo ${HOME}']\n      files:"}:       "",
		{"name: node}", "name: '${COREOS_EC2_HOSTNAME}'}"}:                     "",
	} {
		clitest.InFolder(t, map[string]string{"p.yaml": strings.Replace(machineDeployment, edit[0], edit[1], 1)})
		expect(t, map[string]string{"plan p.yaml p.yaml": "0 work:none" + want, "validate p.yaml": "0 work" + want})
		if got := clitest.Run(t, "", "validate", "p.yaml").Stdout; strings.Contains(got, "${AMI}") != (want != "") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s", edit[1], got)
		}
	}
}

func TestPatchesOfFluxAreNotACleanPlan(t *testing.T) {
	const flux = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: pools}\nspec:\n  patches:\n"
	const upgrade = "patch: '[{op: add, path: /spec/version, value: v1.34}]'"
	for patch, warns := range map[string]bool{
		"{target: {kind: KubernetesNodes}, " + upgrade + "}":                              true,
		"{target: {name: prod-.*}, " + upgrade + "}":                                      true,
		"{patch: '{kind: KubernetesNodes, metadata: {name: prod-md0}, spec: {zone: a}}'}": true,
		"{target: {kind: Deployment}, " + upgrade + "}":                                   false,
		"{patch: '{kind: KubernetesNodes, metadata: {name: lab-md0}, spec: {zone: a}}'}":  false,
	} {
		inTwoVersions(t, map[string]string{"pool.yaml": nodes, "flux.yaml": flux}, map[string]string{"flux.yaml": flux + "  - " + patch})
		for _, command := range []string{"plan before after", "plan after before"} {
			if got := outline(t, command); strings.Contains(got, "[not-evaluated after/flux.yaml:6]") != warns {
				t.Errorf("%s: %s: got %s", patch, command, got)
			}
		}
	}
}

func TestErrorInAFolderIsReportedOnceAndSuggestsExclude(t *testing.T) {
	clitest.InFolder(t, map[string]string{"p/a.yaml": pool, "p/tsconfig.json": "// a\n{}"})
	got := clitest.Run(t, "", "plan", "p", "p").Stderr
	if strings.Count(got, "tsconfig.json") != 1 || !strings.Contains(got, "--exclude") {
		t.Errorf("got %s", got)
	}
	if got := clitest.Run(t, "", "validate", "p/tsconfig.json").Stderr; strings.Contains(got, "--exclude") {
		t.Errorf("of a file that was named: %s", got)
	}
}
