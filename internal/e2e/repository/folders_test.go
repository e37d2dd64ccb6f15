package repository_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
)

func TestWhatIsAPlainPool(t *testing.T) {
	for text, want := range map[string]struct{ named, inFolder bool }{
		`{"$schema": "renovate", "labels": ["dependencies"]}`:     {},
		"{replicaCount: 1, labels: {}, taints: [], name: web}":    {},
		"{replicaCount: 1, resources: {limits: {cpu: 1}}}":        {},
		"{clusterName: lab, nodes: []}":                           {},
		"{replicaCount: 1, labels: {example.com/team: a}}":        {true, true},
		"{newField: 1, minReplicas: 2}":                           {true, true},
		"{labels: [a]}":                                           {true, true},
		"{diskSize: 50Gi}":                                        {true, true},
		"{version: 1, clusters: []}":                              {named: true},
		"{name: x, minReplica: 2}":                                {named: true},
		"{apiVersion: v2, name: chart, version: 1, roles: [web]}": {named: true},
	} {
		clitest.InFolder(t, map[string]string{"p/a.yaml": pool, "p/x.yaml": text})
		named, inFolder := outline(t, "validate p/x.yaml"), outline(t, "validate p")
		if strings.Contains(named, "there is no pool here") == want.named || strings.Contains(inFolder, "(1 file, not a pool)") == want.inFolder {
			t.Errorf("%s: got %q alone and %q in a folder, want %+v", text, named, inFolder, want)
		}
	}
}

func TestSkippedFilesAreCounted(t *testing.T) {
	clitest.InFolder(t, map[string]string{
		"p/a.yaml": pool, "p/eu/test/b.yaml": pool, "p/c.json": `{"minReplicas": 1}`,
		"c/a.yaml": pool, "c/chart/Chart.yaml": "{name: c, version: 0.1.0}", "c/chart/templates/x.yaml": "{{ .Values }}", "c/templates/b.yaml": pool,
		"k/base/kustomization.yaml": "resources: [pool.yaml]", "k/base/pool.yaml": nodes, "k/base/edge.yaml": pool,
		"k/prod/kustomization.yaml": "resources: [../base]", "broken/kustomization.yaml": "resources: [../k/bsae]",
	})
	expect(t, map[string]string{
		"validate p --exclude *.json":                "0 a b (1 file, excluded)",
		"validate p --exclude test":                  "0 a c (1 folder, excluded)",
		"validate p --exclude eu/test/":              "0 a c (1 folder, excluded)",
		"validate ./p --exclude p/**/b.yaml":         "0 a c (1 file, excluded)",
		"validate p --exclude eu/b.yaml":             "0 a b c",
		"validate p --exclude [":                     "2 --exclude:",
		"plan p p --exclude eu --exclude c.*":        "0 a:none (1 file, excluded) (1 folder, excluded)",
		"validate c":                                 "0 a b [not-evaluated c/chart/Chart.yaml] (1 folder, a chart's templates) (1 file, not a pool)",
		"validate c --exclude chart":                 "0 a b (1 folder, excluded)",
		"validate k":                                 "0 edge prod-md0 [not-evaluated k/base/kustomization.yaml] (2 Kustomization, not built)",
		"validate k/prod":                            "0 prod-md0",
		"validate broken":                            `2 names "../k/bsae", which is missing`,
		"validate k/base":                            "0 edge prod-md0",
		"validate k/prod -n Tenant":                  "2 --namespace:",
		"schedule --pools k/prod --workloads k/prod": "2 k/prod: there is no workload here",
	})
}

func TestVariableThatWasNotSubstitutedIsNamed(t *testing.T) {
	deployment := "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec:\n  template:\n    spec:\n      containers: [{name: c, image: a}]\n"
	for _, files := range [][2]string{
		{"minReplicas: ${SIZE:=hunter2}", web},
		{"labels:\n  example.com/size: ${SIZE}", web},
		{"instanceType: ${SIZE}", web},
		{"labels: {example.com/size: ${SIZE}}", web},
		{"apiVersion: cluster.x-k8s.io/v1beta2\nkind: Cluster\nmetadata: {name: a}\nspec:\n  topology:\n    controlPlane:\n      replicas: ${SIZE}", web},
		{pool, deployment + "  replicas: ${SIZE:=hunter2}"},
		{pool, deployment + "      overhead:\n        cpu: ${SIZE}"},
		{pool, deployment + "      nodeSelector:\n        size: ${SIZE}"},
	} {
		clitest.InFolder(t, map[string]string{"p.yaml": files[0], "w.yaml": files[1]})
		got := fmt.Sprint(clitest.Run(t, "", "schedule", "--pools", "p.yaml", "--workloads", "w.yaml", "-o", "json"))
		if !strings.Contains(got, "${SIZE} was not substituted") || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %s", files, got)
		}
	}
}

func TestOneDumpForPoolsAndWorkloads(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {nodeName: %s, containers: [{name: c, image: a, resources: {requests: {cpu: 3}}}]}}"
	dump := strings.Join([]string{
		"# A node with room for one of the two pods.", "{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: 4, pods: 9}}}",
		fmt.Sprintf(pod, "a", "n1"), fmt.Sprintf(pod, "b", "null"), web,
	}, "\n---\n")
	clitest.InFolder(t, map[string]string{"dump.yaml": dump})
	for _, output := range []string{"text", "json"} {
		once := clitest.Run(t, "", "schedule", "--pools", "dump.yaml", "--workloads", "dump.yaml", "-o", output)
		twice := clitest.Run(t, "", "schedule", "--pools", "./dump.yaml", "--workloads", "dump.yaml", "-o", output)
		if once.Code != 1 || once.Stdout != twice.Stdout {
			t.Errorf("read once: %+v\nread twice: %+v", once, twice)
		}
	}
}

func TestGroupedRejections(t *testing.T) {
	clitest.InFolder(t, map[string]string{"p/a.yaml": tainted, "p/b.yaml": pool, "p/c.yaml": tainted})
	type result struct {
		Workloads []struct {
			Feasible []string
			Rejected []struct {
				Pool  string
				Pools []string
			}
		}
	}
	for flag, want := range map[string]string{"false": "{[{[b] [{a []} {c []}]}]}", "true": "{[{[b] [{a [a c]}]}]}"} {
		got := clitest.JSON[result](t, clitest.Run(t, web, "schedule", "--pools", "p", "--workloads", "-", "-o", "json", "--group-rejections="+flag))
		if fmt.Sprint(got) != want {
			t.Errorf("%s: got %v", flag, got)
		}
	}
}

func TestAMisspeltWorkloadIsNotSkipped(t *testing.T) {
	clitest.InFolder(t, map[string]string{
		"pool.yaml": pool, "kind.yaml": strings.Replace(web, "Deployment", "deployment", 1),
		"version.yaml": "apiVersion: v1\nkind: PodDisruptionBudget\nmetadata: {name: web}\n",
		"key.yaml":     strings.Replace(web, "kind:", "Kind:", 1),
		"custom.yaml":  web + "\n---\n{apiVersion: example.com/v1, kind: Deployments, metadata: {name: a}}",
	})
	expect(t, map[string]string{
		"plan pool.yaml pool.yaml --workloads kind.yaml":    "2 write kind: Deployment",
		"plan pool.yaml pool.yaml --workloads version.yaml": "2 write apiVersion: policy/v1",
		"plan pool.yaml pool.yaml --workloads key.yaml":     "2 this object has no kind",
		"plan pool.yaml pool.yaml --workloads custom.yaml":  "0 pool:none (1 Deployments, kind not read)",
	})
}
