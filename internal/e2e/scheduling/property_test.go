package scheduling

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/internal/schedcheck"
	"github.com/nodekit/nodekit/internal/schedgen"
)

// checkBatch solves a scenario and audits the result.
func checkBatch(ctx context.Context, sc *schedgen.Scenario) error {
	p, err := solve(ctx, sc)
	if err != nil {
		return err
	}
	a := newAuditor(sc)
	if v := a.Audit(p.Plan); v != nil {
		return fmt.Errorf("%w\n%s", v, a.Describe(p.Plan))
	}
	return nil
}

// checkExplanations compares the engine's answers about each pending pod with the checker's.
func checkExplanations(sc *schedgen.Scenario) error {
	s, err := compile(sc)
	if err != nil {
		return err
	}
	c := schedcheck.New(sc.Cluster())
	for _, pod := range sc.Pending {
		if _, err := explainNodes(s.ExplainNodes, c, pod); err != nil {
			return fmt.Errorf("ExplainNodes of %s: %w", pod.Name, err)
		}
		if _, err := checkExplanation(s.Explain, c, pod, freshNodes(c, sc)); err != nil {
			return fmt.Errorf("Explain of %s: %w", pod.Name, err)
		}
	}
	return nil
}

var batchKinds = []struct {
	name      string
	scenarios *rapid.Generator[*schedgen.Scenario]
}{
	{"any rule", schedgen.Batches(0, 1)},
	{"soft taints and priorities", schedgen.Batches(schedgen.WithSoftTaints|schedgen.WithPriorities, 1)},
	{"rules between pods", schedgen.Batches(schedgen.WithSpread|schedgen.WithAffinity|schedgen.WithAntiAffinity, 1)},
	{"daemons", schedgen.Batches(schedgen.WithDaemons, 1)},
	{"volumes in zones", schedgen.Batches(schedgen.WithVolumeTopology, 1)},
	{"instance types", schedgen.Batches(schedgen.WithTypes, 1)},
	{"long runs of equal pods", schedgen.Batches(0, 8)},
}

func TestSolutionsPassTheAudit(t *testing.T) {
	for _, kind := range batchKinds {
		t.Run(kind.name, rapid.MakeCheck(func(t *rapid.T) {
			if err := checkBatch(t.Context(), kind.scenarios.Draw(t, "scenario")); err != nil {
				t.Fatal(err)
			}
		}))
	}
}

func TestExplanationsAgreeWithTheChecker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if err := checkExplanations(schedgen.Clusters(0, 8).Draw(t, "scenario")); err != nil {
			t.Fatal(err)
		}
	})
}

func TestSolutionsIgnoreInputOrder(t *testing.T) {
	describe := func(t *rapid.T, sc *schedgen.Scenario) string {
		before := sc.JSON()
		p, err := solve(t.Context(), sc)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(sc.JSON(), before) {
			t.Fatal("Solve edited its input")
		}
		return newAuditor(sc).Describe(p.Plan)
	}
	rapid.Check(t, func(t *rapid.T) {
		sc := schedgen.Batches(0, 1).Draw(t, "scenario")
		shuffled := sc.Clone()
		shuffled.Pools = rapid.Permutation(shuffled.Pools).Draw(t, "pools")
		shuffled.Daemons = rapid.Permutation(shuffled.Daemons).Draw(t, "daemons")
		shuffled.Pending = rapid.Permutation(shuffled.Pending).Draw(t, "pods")
		if want, got := describe(t, sc), describe(t, shuffled); got != want {
			t.Fatalf("as drawn:\n%s\nshuffled:\n%s", want, got)
		}
	})
}
