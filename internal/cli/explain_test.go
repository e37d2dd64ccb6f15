package cli_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/ruledoc"
)

func TestExplainPrintsEachRule(t *testing.T) {
	var all struct{ Rules []ruledoc.Rule }
	if err := json.Unmarshal([]byte(clitest.Run(t, "", "explain", "-o", "json").Stdout), &all); err != nil || len(all.Rules) == 0 {
		t.Fatalf("%d rules: %v", len(all.Rules), err)
	}
	list := clitest.Run(t, "", "explain").Stdout
	for _, rule := range all.Rules {
		got := clitest.Run(t, "", "explain", rule.Name)
		text := strings.Join(strings.Fields(got.Stdout), " ")
		for _, want := range []string{rule.Name, rule.SeverityText(), rule.Meaning, rule.Fix} {
			if got.Code != 0 || !strings.Contains(text, want) {
				t.Errorf("%s: exit code %d, and %q is not in:\n%s", rule.Name, got.Code, want, got.Stdout)
			}
		}
		if !slices.Contains([]string{"error", "warning", "note"}, rule.Severity) || rule.Meaning == "" || !strings.Contains(list, rule.Name) {
			t.Errorf("incomplete, or not listed: %+v", rule)
		}
	}
}

func TestExplainRefusesAnUnknownRule(t *testing.T) {
	for name, want := range map[string]string{"rollout-bloked": "did you mean rollout-blocked", "\x1b[2J": "lists them", "": "lists them"} {
		got := clitest.Run(t, "", "explain", name)
		if got.Code != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, want) || strings.Contains(got.Stderr, "\x1b") {
			t.Errorf("%q: %+v", name, got)
		}
	}
}
