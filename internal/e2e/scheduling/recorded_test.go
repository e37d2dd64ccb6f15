package scheduling

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/schedcheck"
	"github.com/nodekit/nodekit/internal/schedgen"
)

// recordedCase is a scenario on which the engine, the checker and kube-scheduler once disagreed.
type recordedCase struct {
	schedgen.Scenario
	// Feasible is kube-scheduler's verdict for each pending pod, in testdata/verdicts.
	Feasible map[string][]string `json:"feasible"`
}

func recorded(t *testing.T, folder string) map[string]*recordedCase {
	t.Helper()
	files, err := filepath.Glob(filepath.Join("testdata", folder, "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases in testdata/%s: %v", folder, err)
	}
	cases := map[string]*recordedCase{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		c := new(recordedCase)
		if err := yaml.UnmarshalStrict(text, c); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		cases[strings.TrimSuffix(filepath.Base(file), ".yaml")] = c
	}
	return cases
}

func TestRecordedVerdicts(t *testing.T) {
	for name, c := range recorded(t, "verdicts") {
		t.Run(name, func(t *testing.T) {
			s, err := compile(&c.Scenario)
			must(t, err)
			for _, pod := range c.Pending {
				got, err := explainNodes(s.ExplainNodes, schedcheck.New(c.Cluster()), pod)
				if want := c.Feasible[pod.Name]; err != nil || !slices.Equal(got, want) {
					t.Errorf("%s fits on %v, want %v; error: %v", pod.Name, got, want, err)
				}
			}
		})
	}
}

func TestRecordedBatches(t *testing.T) {
	for name, c := range recorded(t, "batches") {
		t.Run(name, func(t *testing.T) {
			must(t, checkBatch(t.Context(), &c.Scenario))
		})
	}
}
