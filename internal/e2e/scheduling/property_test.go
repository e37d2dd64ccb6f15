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

// checkBatch solves a world and audits the result.
func checkBatch(ctx context.Context, w *schedgen.World) error {
	p, err := solve(ctx, w)
	if err != nil {
		return err
	}
	a := newAuditor(w)
	if v := a.Audit(p.Plan); v != nil {
		return fmt.Errorf("%w\n%s", v, a.Describe(p.Plan))
	}
	return nil
}

// checkExplanations holds the answers about each pending pod to the checker.
func checkExplanations(w *schedgen.World) error {
	s, err := compile(w)
	if err != nil {
		return err
	}
	c := schedcheck.New(w.Cluster())
	for _, pod := range w.Pending {
		if _, err := explainNodes(s.ExplainNodes, c, pod); err != nil {
			return fmt.Errorf("ExplainNodes of %s: %w", pod.Name, err)
		}
		if _, err := checkExplanation(s.Explain, c, pod, freshNodes(c, w)); err != nil {
			return fmt.Errorf("Explain of %s: %w", pod.Name, err)
		}
	}
	return nil
}

var batchKinds = []struct {
	name   string
	worlds *rapid.Generator[*schedgen.World]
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
			if err := checkBatch(t.Context(), kind.worlds.Draw(t, "world")); err != nil {
				t.Fatal(err)
			}
		}))
	}
}

func TestExplanationsAgreeWithTheChecker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if err := checkExplanations(schedgen.Clusters(0, 8).Draw(t, "world")); err != nil {
			t.Fatal(err)
		}
	})
}

func TestSolutionsIgnoreInputOrder(t *testing.T) {
	describe := func(t *rapid.T, w *schedgen.World) string {
		before := w.JSON()
		p, err := solve(t.Context(), w)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(w.JSON(), before) {
			t.Fatal("Solve edited its input")
		}
		return newAuditor(w).Describe(p.Plan)
	}
	rapid.Check(t, func(t *rapid.T) {
		w := schedgen.Batches(0, 1).Draw(t, "world")
		shuffled := w.Clone()
		shuffled.Pools = rapid.Permutation(shuffled.Pools).Draw(t, "pools")
		shuffled.Daemons = rapid.Permutation(shuffled.Daemons).Draw(t, "daemons")
		shuffled.Pending = rapid.Permutation(shuffled.Pending).Draw(t, "pods")
		if want, got := describe(t, w), describe(t, shuffled); got != want {
			t.Fatalf("as drawn:\n%s\nshuffled:\n%s", want, got)
		}
	})
}
