package embed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/cli"
	_ "github.com/nodekit/nodekit/internal/cli/clusterapi" // as the command does
)

// commandResult holds the keys of -o json that these tests read.
type commandResult struct {
	Findings []struct{ Severity, Rule, Pool, Field, Message string }
	Pools    []struct {
		layout
		Name, Action, Bootstrap string
		Changes                 []struct{ Field, Effect string }
	}
}

// nodekit runs the command with -o json, and fails the test if it could not run.
func nodekit(t *testing.T, stdin []byte, args ...string) commandResult {
	t.Helper()
	var stdout, stderr bytes.Buffer
	code := cli.Run(t.Context(), slices.Concat(args, []string{"-o", "json"}), bytes.NewReader(stdin), &stdout, &stderr)
	var result commandResult
	if err := json.Unmarshal(stdout.Bytes(), &result); err != nil || code > 1 {
		t.Fatalf("nodekit %q: exit %d, %v\n%.2000s%s", args, code, err, &stdout, &stderr)
	}
	return result
}

func (o options) flags() []string {
	var flags []string
	for name, values := range map[string][]string{"--sync-label": o.SyncLabels, "--allow-key": o.AllowKeys, "--reserve-key": o.ReserveKeys} {
		for _, value := range values {
			flags = append(flags, name, value)
		}
	}
	return flags
}

// checkCommand gives the command the values that Helm had, so that the way in which
// each reads them is compared too.
func checkCommand(t *testing.T, b batch, fromHelm []helmResult) {
	t.Helper()
	var all, accepted []byte
	index := map[string]int{}
	for i, p := range b.pools {
		name, spec := fmt.Sprint("demo-", i), maps.Clone(p.values)
		index[name], spec["cluster"] = i, "demo"
		text := append(toJSON(t, application(t, "KubernetesNodes", "tenant", name, spec)), '\n')
		all = append(all, text...)
		if fromHelm[i].Faults == "" {
			accepted = append(accepted, text...)
		}
	}

	refused := map[string]string{}
	for _, finding := range nodekit(t, all, append([]string{"validate", "-"}, b.options.flags()...)...).Findings {
		if finding.Severity == "error" {
			refused[finding.Pool] = finding.Message
		}
	}
	for name, i := range index {
		if (refused[name] == "") != (fromHelm[i].Faults == "") {
			t.Fatalf("the verdicts differ\npool: %s\nnodekit validate: %s\nHelm: %s", b.pools[i], refused[name], fromHelm[i].Faults)
		}
	}

	rendered := nodekit(t, accepted, append([]string{"render", "-"}, b.options.flags()...)...).Pools
	if len(rendered) != len(index)-len(refused) {
		t.Fatalf("nodekit render gave %d pools of %d", len(rendered), len(index)-len(refused))
	}
	for _, pool := range rendered {
		var got layout
		if err := yaml.UnmarshalStrict([]byte(fromHelm[index[pool.Name]].Layout), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(pool.layout, got); diff != "" {
			t.Fatalf("pool: %s\n(-nodekit render +Helm):\n%s", b.pools[index[pool.Name]], diff)
		}
	}
}
