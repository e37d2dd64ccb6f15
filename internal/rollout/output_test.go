package rollout_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/plan"
)

func TestABlockedRolloutIsDrawn(t *testing.T) {
	// The pod is on the last of 12 nodes, by name.
	workloads := join(deployment("web", 1), budget("web", "minAvailable: 1"), running("web", 0, "w-set-9"))
	for i := range 12 {
		workloads += join(node("w", i))
	}
	args := []string{
		"plan", write(t, "a.yaml", pool("w", 12)), write(t, "b.yaml", pool("w", 12).upgraded()), "--workloads", write(t, "w.yaml", workloads),
	}
	for format, wanted := range map[string][]string{
		"text": {
			"rollout   replaces 12 nodes, 1 at a time, 13 at the peak; blocked\n", " 1  [12 old] ", "\n      ...\n",
			"25  [draining] [12 new] ", "stops here\n      Pod/default/web-h-0 cannot be evicted\n",
		},
		"markdown": {"- `w` replaces 12 nodes", "  ```text\n", "stops here\n  ```\n  `Pod/default/web-h-0` cannot be evicted\n"},
	} {
		got := clitest.Run(t, "", append(args, "-o", format)...).Stdout
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %q:\n%s", format, want, got)
			}
		}
	}
}

// countdown is cancelled once it has been asked some number of times.
type countdown struct {
	context.Context
	left atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestARehearsalCanBeInterruptedAtEachStep(t *testing.T) {
	const nodes, plenty = 200, 1 << 40
	before, after := plan.Files(write(t, "a.yaml", pool("w", nodes))), plan.Files(write(t, "b.yaml", pool("w", nodes).upgraded()))
	opts := plan.Options{Workloads: plan.Files(write(t, "w.yaml", deployment("web", 2)))}
	ctx := &countdown{Context: t.Context()}
	ctx.left.Store(plenty)
	if _, err := plan.Analyze(ctx, before, after, opts); err != nil || plenty-ctx.left.Load() < nodes {
		t.Fatalf("the context was asked %d times, and the error is %v", plenty-ctx.left.Load(), err)
	}
	ctx.left.Store((plenty - ctx.left.Load()) / 2)
	if _, err := plan.Analyze(ctx, before, after, opts); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
