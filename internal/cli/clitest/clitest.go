// Package clitest runs the command in process, for tests.
package clitest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/plan"
)

// Result is what a run of the command gave.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs the command with the given standard input.
func Run(t testing.TB, stdin string, args ...string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	code := cli.Run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
	return Result{code, stdout.String(), stderr.String()}
}

// JSON decodes standard output.
func JSON[T any](t testing.TB, result Result) T {
	t.Helper()
	var decoded T
	if err := json.Unmarshal([]byte(result.Stdout), &decoded); err != nil {
		t.Fatalf("the output is not JSON: %v\n%+v", err, result)
	}
	return decoded
}

// Plan is the JSON of plan, with findings in the form that every command has.
type Plan struct {
	Findings report.Findings
	Pools    []plan.Pool
	Coverage plan.Coverage
}

// InFolder makes a new folder with these files the working directory.
func InFolder(t testing.TB, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
