// Package project_test checks the module as a whole: what it links, and its manual.
package project_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/testenv"
)

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Dir = testenv.Root(t)
	out, err := cmd.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestPackagesLinkOnlyWhatTheyNeed(t *testing.T) {
	const (
		restClient        = "k8s.io/client-go/rest"
		controllerRuntime = "sigs.k8s.io/controller-runtime"
		talos             = "github.com/siderolabs"
		clusterAPI        = "sigs.k8s.io/cluster-api"
		bootstrap         = "github.com/nodekit/nodekit/bootstrap"
	)
	light := []string{restClient, controllerRuntime, talos, clusterAPI}
	bans := map[string][]string{
		"labels": light, "taints": light, "bootstrap": light, "ssa": light, "csinode": light,
		"scheduling":                append([]string{bootstrap}, light...),
		"bootstrap/bootstraptest":   light,
		"scheduling/schedulingtest": light,
		"ssa/ctrlssa":               {talos, clusterAPI, controllerRuntime + "/pkg/manager"},
		"csinode/syncer":            {controllerRuntime, talos, clusterAPI, "github.com/prometheus"},
		"csinode/syncer/metrics":    {controllerRuntime, talos, clusterAPI},
		"bootstrap/talos":           {"sigs.k8s.io/kustomize", restClient, controllerRuntime, clusterAPI},
		"bootstrap/kairos":          {talos, clusterAPI + "/controllers", clusterAPI + "/internal/controllers"},
		"bootstrap/capi":            {talos, clusterAPI + "/controllers", clusterAPI + "/internal/controllers"},
		"plan/clusterapi":           {controllerRuntime + "/pkg/envtest"},
		"plan":                      {talos, clusterAPI + "/webhooks", clusterAPI + "/exp", clusterAPI + "/controllers", clusterAPI + "/internal/controllers"},
		"cmd/nodekit":               {"pgregory.net/rapid", controllerRuntime + "/pkg/envtest"},
	}
	for _, path := range goList(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...") {
		if name := strings.TrimPrefix(path, "github.com/nodekit/nodekit/"); bans[name] == nil && !strings.Contains(path, "/internal/") {
			t.Errorf("say here what the public package %s may not link", name)
		}
	}
	for name, banned := range bans {
		for _, linked := range goList(t, "-deps", "./"+name) {
			for _, prefix := range banned {
				if linked == prefix || strings.HasPrefix(linked, prefix+"/") {
					t.Errorf("%s links %s", name, linked)
				}
			}
		}
	}
}

// An importer's "go mod tidy" also resolves the tests of every package that it links. Only plan/clusterapi
// may reach the packages that Cluster API v1.14 has moved.
func TestPublicTestsLeaveOutClusterAPIsInternals(t *testing.T) {
	const module = "github.com/nodekit/nodekit/"
	public := slices.DeleteFunc(goList(t, "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./..."), func(path string) bool {
		return strings.Contains(path, "/internal/") || path == module+"plan/clusterapi"
	})
	linked := slices.DeleteFunc(goList(t, append([]string{"-deps"}, public...)...), func(path string) bool {
		return !strings.HasPrefix(path, module)
	})
	for _, imported := range goList(t, append([]string{"-deps", "-test"}, linked...)...) {
		if imported == module+"internal/source/clusterapi/upstream" || strings.HasPrefix(imported, "sigs.k8s.io/cluster-api/webhooks") {
			t.Errorf("a public package, one that it links, or a test of those imports %s", imported)
		}
	}
}

func TestTheCommandHasClusterAPIsWebhooks(t *testing.T) {
	if !slices.Contains(goList(t, "-deps", "./cmd/nodekit"), "github.com/nodekit/nodekit/plan/clusterapi") {
		t.Error("cmd/nodekit does not link plan/clusterapi")
	}
}

// Data flows one way: documents, sources, the neutral model, the analysis, the result, printers.
func TestInternalPackagesImportOnlyEarlierLayers(t *testing.T) {
	const module = "github.com/nodekit/nodekit/"
	later := []string{"plan", "internal/printers", "internal/cli"}
	analysis := []string{"internal/workload", "internal/simulate", "internal/impact", "internal/rollout", "internal/coverage"}
	bans := map[string][]string{
		"internal/manifest": slices.Concat(later, analysis, []string{"internal/source", "internal/nodepool"}),
		"internal/nodepool": slices.Concat(later, analysis, []string{"internal/source"}),
		"internal/source":   slices.Concat(later, analysis),
		"plan":              later[1:],
	}
	for _, name := range analysis {
		bans[name] = append([]string{"internal/source"}, later...)
	}
	under := func(path, folder string) bool { return strings.HasPrefix(path+"/", module+folder+"/") }
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/...", "./plan/...") {
		paths := strings.Fields(line)
		for folder, banned := range bans {
			for _, imported := range paths[1:] {
				if under(paths[0], folder) && slices.ContainsFunc(banned, func(b string) bool { return under(imported, b) }) {
					t.Errorf("%s imports %s", paths[0], imported)
				}
			}
		}
	}
}

// Cozystack forks apimachinery v0.35, and does not build if anything requires more.
func TestKubernetesStaysAtCozystacksVersion(t *testing.T) {
	for _, line := range goList(t, "-m", "k8s.io/api", "k8s.io/apimachinery", "k8s.io/client-go", "k8s.io/component-helpers", "k8s.io/kubelet") {
		if !strings.Contains(line, " v0.35.") || strings.Contains(line, "=>") {
			t.Errorf("go.mod selects %s", line)
		}
	}
}
