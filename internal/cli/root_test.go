package cli_test

import (
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
)

func TestSlipsInArguments(t *testing.T) {
	clitest.InFolder(t, map[string]string{"pool.yaml": "labels: {a: b}"})
	for want, args := range map[string][]string{
		`unknown command "bsh"`:         {"completion", "bsh"},
		`unknown command "paln"`:        {"help", "paln"},
		"--base is empty":               {"render", "pool.yaml", "--base", ""},
		"the path is empty":             {"plan", "", "pool.yaml"},
		"<stdin>: this holds no object": {"fields", "explain", "-"},
	} {
		if got := clitest.Run(t, "", args...); got.Code != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("%q: got %+v, want exit code 2 and %q", args, got, want)
		}
	}
}

func TestBuiltinCommands(t *testing.T) {
	for args, want := range map[string]string{
		"completion":          "powershell",
		"completion bash":     "__start_nodekit",
		"help":                "Available Commands",
		"help fields explain": "--show-managed-fields",
		"__complete help pl":  "plan",
	} {
		if got := clitest.Run(t, "", strings.Fields(args)...); got.Code != 0 || !strings.Contains(got.Stdout, want) {
			t.Errorf("%s: got %+v, want exit code 0 and %q", args, got, want)
		}
	}
}
