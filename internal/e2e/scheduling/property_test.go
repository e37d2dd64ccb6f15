package scheduling

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

// checkBatch solves a world and audits the result.
func checkBatch(ctx context.Context, w *world) error {
	p, err := solve(ctx, w)
	if err != nil {
		return err
	}
	a := newAuditor(w)
	if v := a.audit(p); v != nil {
		return fmt.Errorf("%w\n%s", v, a.describe(p))
	}
	return nil
}

// checkExplanations holds the answers about each pending pod to the checker.
func checkExplanations(w *world) error {
	s, err := compile(w)
	if err != nil {
		return err
	}
	for _, pod := range w.Pending {
		if _, err := explainNodes(s, w, pod); err != nil {
			return fmt.Errorf("ExplainNodes of %s: %w", pod.Name, err)
		}
		if _, err := explainPools(s, w, pod); err != nil {
			return fmt.Errorf("Explain of %s: %w", pod.Name, err)
		}
	}
	return nil
}

var batchKinds = []struct {
	name   string
	worlds *rapid.Generator[*world]
}{
	{"any rule", batches(0, 1)},
	{"soft taints and priorities", batches(withSoftTaints|withPriorities, 1)},
	{"rules between pods", batches(withSpread|withAffinity|withAntiAffinity, 1)},
	{"daemons", batches(withDaemons, 1)},
	{"long runs of equal pods", batches(0, 8)},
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
		if err := checkExplanations(clusters(0, 8).Draw(t, "world")); err != nil {
			t.Fatal(err)
		}
	})
}

func TestSolutionsIgnoreInputOrder(t *testing.T) {
	describe := func(t *rapid.T, w *world) string {
		before := w.json()
		p, err := solve(t.Context(), w)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(w.json(), before) {
			t.Fatal("Solve edited its input")
		}
		return newAuditor(w).describe(p)
	}
	rapid.Check(t, func(t *rapid.T) {
		w := batches(0, 1).Draw(t, "world")
		shuffled := w.clone()
		shuffled.Pools = rapid.Permutation(shuffled.Pools).Draw(t, "pools")
		shuffled.Daemons = rapid.Permutation(shuffled.Daemons).Draw(t, "daemons")
		shuffled.Pending = rapid.Permutation(shuffled.Pending).Draw(t, "pods")
		if want, got := describe(t, w), describe(t, shuffled); got != want {
			t.Fatalf("as drawn:\n%s\nshuffled:\n%s", want, got)
		}
	})
}
