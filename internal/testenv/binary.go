// Package testenv runs the real Kubernetes, Talos and Helm programs for tests.
// Every server listens on loopback only and stops when its test ends.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Binary returns the path of a program, looking in KUBEBUILDER_ASSETS, in the
// folder that "make tools" fills, and on PATH. A missing program fails the test
// under CI=true and skips it elsewhere. So does -short, which asks for the pure
// tests alone.
func Binary(t testing.TB, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short leaves out tests that run %s", name)
	}
	for _, dir := range []string{os.Getenv("KUBEBUILDER_ASSETS"), filepath.Join(Root(t), ".tools", "bin")} {
		if dir == "" {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	path, err := exec.LookPath(name)
	if err == nil {
		return path
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed; run make tools", name)
	}
	t.Skipf("%s is not installed; run make tools", name)
	return ""
}

// Root returns the folder that holds the enclosing go.mod.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			t.Fatal("no go.mod above the working directory")
		}
		dir = parent
	}
}

// ClusterAPIModule returns the folder of the Cluster API module that go.mod requires.
func ClusterAPIModule(t testing.TB) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api").Output()
	dir := strings.TrimSpace(string(out))
	if err != nil || dir == "" {
		t.Fatalf("finding the Cluster API module (run go mod download): %v", err)
	}
	return dir
}

// ClusterAPICRDs returns the files of Cluster API's CRDs for MachineDeployment,
// KubeadmConfig and KubeadmConfigTemplate, at the version that go.mod requires.
func ClusterAPICRDs(t testing.TB) []string {
	t.Helper()
	dir := ClusterAPIModule(t)
	return []string{
		filepath.Join(dir, "config/crd/bases/cluster.x-k8s.io_machinedeployments.yaml"),
		filepath.Join(dir, "bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_kubeadmconfigs.yaml"),
		filepath.Join(dir, "bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_kubeadmconfigtemplates.yaml"),
	}
}
