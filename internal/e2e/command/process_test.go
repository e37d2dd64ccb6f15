//go:build unix

// Package command_test runs the built command as a process.
package command_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nodekit/nodekit/internal/testenv"
)

func build(t testing.TB) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "nodekit")
	cmd := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "./cmd/nodekit")
	cmd.Dir = testenv.Root(t)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return binary
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestProcess(t *testing.T) {
	binary := build(t)
	start := func(t *testing.T, stdin io.Reader, stdout io.Writer, args ...string) (*exec.Cmd, *bytes.Buffer) {
		cmd, stderr := exec.CommandContext(t.Context(), binary, args...), &bytes.Buffer{}
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
		must(t, cmd.Start())
		return cmd, stderr
	}

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			reader, writer, err := os.Pipe()
			must(t, err)
			cmd, stderr := start(t, reader, nil, "validate", "-")
			// More than a pipe holds, so that the write ends only once the command is reading.
			_, err = writer.WriteString(strings.Repeat("#\n", 1<<20))
			must(t, err)
			must(t, cmd.Process.Signal(signal))
			if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 || stderr.String() != "nodekit: interrupted\n" {
				t.Errorf("%v: %s", err, stderr)
			}
			must(t, writer.Close())
		})
	}

	t.Run("closed pipe", func(t *testing.T) {
		reader, writer, err := os.Pipe()
		must(t, err)
		must(t, reader.Close())
		cmd, stderr := start(t, strings.NewReader("roles: []"), writer, "validate", "-")
		if err := cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGPIPE || stderr.Len() > 0 {
			t.Errorf("%v: %s", err, stderr)
		}
	})

	t.Run("output that cannot be written", func(t *testing.T) {
		readOnly, err := os.Open(binary)
		must(t, err)
		cmd, stderr := start(t, strings.NewReader("roles: []"), readOnly, "validate", "-")
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(stderr.String(), "writing the result") {
			t.Errorf("%v: %s", err, stderr)
		}
	})
}

// BenchmarkPlan includes starting the process. Each pool is a file with 10 labels
// and 3 taints, and every pool changes.
func BenchmarkPlan(b *testing.B) {
	binary := build(b)
	for _, pools := range []int{1000, 10_000} {
		dir := b.TempDir()
		for _, side := range []string{"before", "after"} {
			must(b, os.Mkdir(filepath.Join(dir, side), 0o755))
			for i := range pools {
				must(b, os.WriteFile(filepath.Join(dir, side, fmt.Sprint(i, ".yaml")), poolFile(i, side), 0o644))
			}
		}
		b.Run(fmt.Sprint(pools), func(b *testing.B) {
			var cpu, peak float64
			for b.Loop() {
				cmd := exec.CommandContext(b.Context(), binary, "plan", filepath.Join(dir, "before"), filepath.Join(dir, "after"))
				must(b, cmd.Run())
				cpu += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
				peak = max(peak, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
			}
			b.ReportMetric(cpu/float64(b.N), "cpu-s/op")
			b.ReportMetric(peak*1024/1e6, "peak-MB") // Linux counts in KiB
		})
	}
}

func poolFile(i int, value string) []byte {
	text := fmt.Sprintf(`apiVersion: apps.cozystack.io/v1alpha1
kind: KubernetesNodes
metadata:
  name: prod-pool%d
  namespace: tenant-acme
spec:
  cluster: prod
  instanceType: u1.xlarge
  roles: [worker]
  taints:
`, i)
	for n := range 3 {
		text += fmt.Sprintf("    - key: example.com/taint%d\n      effect: NoSchedule\n", n)
	}
	text += "  labels:\n    tier: " + value + "\n"
	for n := range 9 {
		text += fmt.Sprintf("    example.com/label%d: value%d\n", n, i)
	}
	return []byte(text)
}
