// Package pools_test runs the label policy and the OS backends against the programs
// that consume their output. No node is booted.
package pools_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/internal/backendtest"
	"github.com/nodekit/nodekit/internal/testenv"
)

// registrations draws only those with a label or a taint.
var registrations = bootstraptest.Registration().Filter(func(r bootstrap.Registration) bool { return !r.IsEmpty() })

// forEachPool runs a check that starts a program, and so is too slow for rapid's
// hundred cases and their shrinking. It takes one awkward pool and a tenth of
// RAPID_CHECKS generated ones, each named after its seed.
func forEachPool(t *testing.T, check func(t *testing.T, r bootstrap.Registration)) {
	t.Run("awkward", func(t *testing.T) {
		longest := strings.Repeat(strings.Repeat("d", 49)+".", 5) + "com/" + strings.Repeat("n", 63)
		check(t, backendtest.Register(t, "cache=on,rev=1.10,010=null,empty=,node.kubernetes.io/pool=a,"+longest+"=v",
			"on=010:NoSchedule", "on:NoExecute", longest+"=true:PreferNoSchedule"))
	})
	seed := testenv.Seed(t)
	checks, err := strconv.Atoi(os.Getenv("RAPID_CHECKS"))
	if err != nil {
		checks = 100
	}
	for i := range checks / 10 {
		seed := int(seed%1e9) + i
		t.Run("seed "+strconv.Itoa(seed), func(t *testing.T) { check(t, registrations.Example(seed)) })
	}
}

// run runs a program in a folder of its own, which is also its home. It returns
// both output streams, and whether the program exited with 0.
func run(t *testing.T, name string, args ...string) (output string, ok bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, testenv.Binary(t, name), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "TMPDIR=" + cmd.Dir}
	out, err := cmd.CombinedOutput()
	if exit, exited := errors.AsType[*exec.ExitError](err); err != nil && (!exited || !exit.Exited()) {
		t.Fatalf("running %s: %v\n%s", name, err, out)
	}
	return string(out), err == nil
}

func mustRun(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, ok := run(t, name, args...)
	if !ok {
		t.Fatalf("%s failed:\n%s", name, output)
	}
	return output
}

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.yaml")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// kairosBase returns a config that has the label and the taint which withBase adds.
func kairosBase(t *testing.T, name string) string {
	t.Helper()
	return readFile(t, filepath.Join(testenv.Root(t), "bootstrap", "kairos", "testdata", name+".yaml"))
}

// withBase returns what a node should get from r and a base in testdata.
func withBase(r bootstrap.Registration) string {
	labels := r.Labels()
	if _, set := labels["rack"]; !set {
		labels["rack"] = "r1"
	}
	return backendtest.Summary(labels, append(r.Taints(), corev1.Taint{Key: "example.com/booting", Effect: corev1.TaintEffectNoSchedule}))
}
