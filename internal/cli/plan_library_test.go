package cli_test

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/plan"
)

func TestAReportIsTheCommandsJSON(t *testing.T) {
	t.Chdir("../../examples/fleet")
	report, err := plan.Analyze(t.Context(), plan.Files("before"), plan.Files("after"), plan.Options{Workloads: plan.Files("workloads")})
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(report)
	if err != nil {
		t.Fatal(err)
	}
	var marshalled map[string]any
	if err := json.Unmarshal(text, &marshalled); err != nil {
		t.Fatal(err)
	}
	printed := clitest.JSON[map[string]any](t, clitest.Run(t, "", "plan", "before", "after", "--workloads", "workloads", "-o", "json"))
	if diff := cmp.Diff(printed, marshalled); diff != "" {
		t.Error(diff)
	}
}
