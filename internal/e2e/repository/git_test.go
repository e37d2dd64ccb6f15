// Package repository_test runs the command on git repositories, and on a live cluster.
package repository_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/testenv"
)

const (
	pool    = "minReplicas: 1\ninstanceType: u1.large\n"
	resized = "minReplicas: 1\ninstanceType: u1.xlarge\n"
	tainted = pool + "taints: [{key: example.com/a, effect: NoSchedule}]\n"
	web     = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: default}, spec: {replicas: 1,
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: web}]}}}}`
	nodes = "apiVersion: apps.cozystack.io/v1alpha1\nkind: KubernetesNodes\nmetadata: {name: prod-md0}\nspec: {cluster: prod, version: v1.33}\n"
)

// write writes files, and removes those with no content.
func write(t *testing.T, files map[string]string) {
	t.Helper()
	for name, content := range files {
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if err == nil && content == "" {
			err = os.RemoveAll(name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(content), 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// outline runs a command, and gives its exit code, actions, findings and skipped kinds, or its error.
func outline(t *testing.T, command string) string {
	t.Helper()
	got := clitest.Run(t, web, append(strings.Fields(command), "-o", "json")...)
	if got.Code == 2 {
		return "2 " + got.Stderr
	}
	result, text := clitest.JSON[clitest.Plan](t, got), fmt.Sprint(got.Code)
	for _, p := range result.Pools {
		text += " " + strings.TrimSuffix(p.Name+":"+string(p.Action), ":")
	}
	for _, f := range result.Findings {
		// These tests are not about the findings that come from Cozystack's chart and add-ons.
		if f.Rule == "template-name-unchanged" || f.Rule == "daemon-excluded" || f.Rule == "workload-stranded" && f.Severity == "warning" {
			continue
		}
		text += fmt.Sprintf(" [%s %s]", f.Rule, filepath.ToSlash(f.Place()))
	}
	for _, s := range result.Coverage.Skipped {
		text += fmt.Sprintf(" (%d %s, %s)", s.Count, s.Kind, s.Reason)
	}
	return text
}

// expect compares the outline of each command. For exit code 2, the wanted text need only be part of the error.
func expect(t *testing.T, wants map[string]string) {
	t.Helper()
	for command, want := range wants {
		got := outline(t, command)
		if part, fails := strings.CutPrefix(want, "2 "); got != want && (!fails || got[0] != '2' || !strings.Contains(got, part)) {
			t.Errorf("%s:\ngot  %s\nwant %s", command, got, want)
		}
	}
}

// branch makes a repository whose branch changes some files, while main goes on to resize pools/b.yaml.
func branch(t *testing.T, base, change map[string]string) (git func(...string) string) {
	git = testenv.Git(t)
	clitest.InFolder(t, map[string]string{"pools/a.yaml": pool, "pools/b.yaml": pool})
	commit := func(files map[string]string) {
		write(t, files)
		git("add", "--all")
		git("commit", "--allow-empty", "--message", fmt.Sprint(files))
	}
	git("init")
	commit(base)
	git("branch", "change")
	commit(map[string]string{"pools/b.yaml": resized})
	git("switch", "change")
	commit(change)
	return git
}

func TestAgainst(t *testing.T) {
	overlay := "resources: [../base]\n"
	git := branch(t, map[string]string{
		"old/c.yaml": pool, "broken/d.yaml": "a: [", "apps/web.yaml": web, ".gitignore": "rendered\n",
		"base/kustomization.yaml": "resources: [pool.yaml]", "base/pool.yaml": nodes, "prod/kustomization.yaml": overlay,
	}, map[string]string{
		"old": "", "new/c.yaml": pool, "broken/d.yaml": pool, "rendered/e.yaml": pool, "rendered/web.yaml": web,
		"prod/kustomization.yaml": overlay + `patches: [{target: {kind: KubernetesNodes}, patch: "- {op: add, path: /spec/version, value: v1.34}"}]`,
	})
	// The work tree counts, whatever is staged. A workload that was there and no longer fits is reported as stranded.
	write(t, map[string]string{"pools/a.yaml": tainted, "apps/web.yaml": strings.Replace(web, "containers:", "nodeSelector: {a: b}, containers:", 1)})
	git("add", "pools")
	write(t, map[string]string{"pools/a.yaml": resized})
	index, _ := os.ReadFile(".git/index")

	expect(t, map[string]string{
		"plan --against main pools":                          "0 a:replace b:none",
		"plan --against main pools/a.yaml --fail-on replace": "1 a:replace",
		"plan --against main pools --exclude a.yaml":         "0 b:none (1 file, excluded)",
		"plan --against main prod":                           "0 prod-md0:replace",
		"plan --against main new":                            "0 c:create [not-evaluated new/c.yaml]",
		"plan --against main old":                            "0 c:delete [not-evaluated old]",
		"plan --against main old new":                        "0 c:none",
		"plan --against main nowhere":                        "2 nowhere: no such file",
		"plan --against main broken":                         "2 broken/d.yaml:1: at main: not valid YAML",
		"plan --against main rendered":                       "2 git does not keep this",
		"plan --against main -":                              "2 git does not keep this",
		"plan --against mian pools":                          `2 git knows no commit "mian"`,
		"plan --against=--output=x pools":                    "2 git knows no commit",
		"plan --against= pools":                              "2 --against needs a ref",
		"plan --against main " + t.TempDir():                 "2 not a git repository",

		"plan --against main pools/b.yaml --workloads apps":                    "1 b:none [workload-stranded apps/web.yaml:2]",
		"plan --against main pools/b.yaml --workloads rendered/web.yaml":       "0 b:none",
		"plan --against main pools/b.yaml --workloads apps --workloads - -n a": "1 b:none [workload-stranded apps/web.yaml:2] [duplicate-workload <stdin>:1]",
	})
	if now, _ := os.ReadFile(".git/index"); string(now) != string(index) || git("status", "--short") != "M apps/web.yaml\nMM pools/a.yaml" {
		t.Errorf("the index or the work tree has changed:\n%s", git("status", "--short"))
	}
	t.Chdir("pools")
	expect(t, map[string]string{"plan --against main": "0 a:replace b:none", "plan --against main ../base": "0 prod-md0:none"})
}

func TestAgainstSaysWhatItCannotCompare(t *testing.T) {
	long := pool + "labels:\n  example.com/a: a\n  example.com/b: b\n  example.com/c: c\n"
	branch(t, map[string]string{
		"old/c.yaml": long, ".gitignore": "rendered\n", "typo/p.yaml": strings.Replace(nodes, "KubernetesNodes", "KubernetesNode", 1),
		"base/kustomization.yaml": "resources: [pool.yaml]", "base/pool.yaml": nodes, "prod/kustomization.yaml": "resources: [../base]",
		"was-remote/kustomization.yaml": "resources: [p.yaml, 'https://example.invalid/a']", "was-remote/p.yaml": nodes,
	}, map[string]string{
		"old": "", "new/c.yaml": strings.Replace(long, "large", "xlarge", 1), "pools/rendered/e.yaml": pool, "typo/p.yaml": nodes,
		"prod": "", "live/kustomization.yaml": "resources: [../base]", "was-remote/kustomization.yaml": "resources: [p.yaml]",
	})
	expect(t, map[string]string{
		"plan --against main new":                      "0 c:create [not-evaluated new/c.yaml]",
		"plan --against main new old":                  "0 c:replace",
		"plan --against main live":                     "0 prod-md0:create [not-evaluated live/kustomization.yaml]",
		"plan --against main pools":                    "2 pools/rendered/e.yaml: git does not keep this",
		"plan --against main pools --exclude rendered": "0 a:none b:none (1 folder, excluded)",
		"plan --against main typo":                     "2 typo/p.yaml:2: at main: ",
	})
	if got := clitest.Run(t, "", "plan", "--against", "main", "was-remote").Stdout; !strings.Contains(got, "at main: this is not built") {
		t.Errorf("got %s", got)
	}
}

func TestAgainstWithMovedWorkloads(t *testing.T) {
	const budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1}}"
	const readme = "# What runs here\n"
	branch(t,
		map[string]string{"old/web.yaml": web, "README.md": readme, "typo/budget.yaml": strings.Replace(budget, "policy/", "", 1)},
		map[string]string{"old": "", "apps/web.yaml": web, "README.md": "", "typo/README.md": readme, "typo/budget.yaml": budget})
	expect(t, map[string]string{
		"plan --against main pools/b.yaml --workloads old":                  "2 old: no such file",
		"plan --against main pools/b.yaml --workloads typo":                 "0 b:none",
		"plan --against main pools/b.yaml --workloads old --workloads typo": "0 b:none [not-evaluated apps/web.yaml]",
		"plan --against main pools/b.yaml --workloads apps":                 "0 b:none [not-evaluated apps/web.yaml]",
		"plan --against main pools/b.yaml --workloads apps --workloads old": "0 b:none",
	})
}

func TestAgainstWithASubmodule(t *testing.T) {
	git := branch(t, nil, map[string]string{"pools/a.yaml": resized})
	module := git("rev-parse", "--show-toplevel")
	clitest.InFolder(t, map[string]string{"own.yaml": pool})
	git("init")
	git("submodule", "add", module, "fleet")
	git("-C", "fleet", "checkout", "origin/change^")
	git("add", "--all")
	git("commit", "--message", "add the fleet")
	git("switch", "--create", "change")
	git("-C", "fleet", "checkout", "origin/change")
	git("commit", "--all", "--message", "update the fleet")
	expect(t, map[string]string{"plan --against main fleet/pools": "0 a:replace b:none"})
	git("submodule", "deinit", "fleet")
	expect(t, map[string]string{
		"plan --against main":          "0 own:none [not-evaluated fleet]",
		"plan --against main own.yaml": "0 own:none",
		"plan --against change":        "0 own:none",
	})
}

func TestAgainstInAShallowClone(t *testing.T) {
	git := branch(t, nil, map[string]string{"pools/a.yaml": resized})
	origin, clone := git("rev-parse", "--show-toplevel"), t.TempDir()
	t.Chdir(clone)
	git("clone", "--depth=1", "file://"+origin, ".")
	expect(t, map[string]string{"plan --against origin/main pools": "2 this shallow clone has no commit"})
	git("fetch", "--depth=1", "origin", "main:refs/remotes/origin/main")
	expect(t, map[string]string{"plan --against origin/main pools": "2 git fetch --unshallow"})
	git("fetch", "--deepen=1", "origin", "main", "change")
	expect(t, map[string]string{"plan --against origin/main pools": "0 a:replace b:none"})
}
