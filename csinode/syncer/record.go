package syncer

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync"

	"github.com/nodekit/nodekit/csinode"
)

// Totals counts what a Syncer has done since it was made.
type Totals struct {
	// Steps is the number of steps written, by action.
	Steps map[csinode.Action]int
	// Errors is the number of attempts that left a mirror out of step.
	Errors int
}

// Totals returns a copy of the counts.
func (s *Syncer) Totals() Totals {
	s.counters.mu.Lock()
	defer s.counters.mu.Unlock()
	return Totals{Steps: maps.Clone(s.counters.Steps), Errors: s.counters.Errors}
}

type counters struct {
	mu sync.Mutex
	Totals
}

func (c *counters) add(result Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, step := range result.Applied {
		c.Steps[step.Action]++
	}
	if result.Err != nil {
		c.Errors++
	}
}

// record logs and counts a result, and hands it to the caller's hook.
func (s *Syncer) record(ctx context.Context, m *mirrorState, result Result) {
	name := result.Plan.Name
	for _, step := range result.Applied {
		s.log.InfoContext(ctx, "Wrote mirror", "name", name, "action", step.Action, "reason", step.Reason, "change", step.Message)
	}
	// A cancelled attempt does not count as a failure, unless it leaves a driver missing.
	stopped := errors.Is(ctx.Err(), context.Canceled) && result.Err != nil && !errors.Is(result.Err, csinode.ErrDriverMissing)
	if stopped || errors.Is(result.Err, errDelayed) {
		s.counters.add(Result{Applied: result.Applied})
		return
	}
	s.counters.add(result)
	switch {
	case result.Err != nil:
		level := slog.LevelError
		if m.failure == result.Err.Error() {
			level = slog.LevelDebug
		} else if m.failure == "" {
			s.mirrors.failing.Add(1)
		}
		m.failure = result.Err.Error()
		s.log.Log(ctx, level, "Mirror is out of step", "name", name, "reason", result.Plan.Reason, "err", result.Err)
	case m.failure != "":
		m.failure = ""
		s.mirrors.failing.Add(-1)
		s.log.InfoContext(ctx, "Mirror is in step again", "name", name)
	}
	if result.Plan.Reason != csinode.ReasonUnreadable {
		missing := strings.Join(result.Plan.MissingTopologyLabels, ",")
		if missing != "" && missing != m.missingLabels {
			s.log.WarnContext(ctx, "Node lacks labels that topology keys name", "name", name, "labels", missing)
		}
		m.missingLabels = missing
	}
	if s.opts.OnResult != nil && !result.isUnrelated() {
		s.opts.OnResult(result)
	}
}

// isUnrelated reports whether a result is about another binding's objects, or none.
func (r Result) isUnrelated() bool {
	return r.Plan.Reason == csinode.ReasonUnrelated && len(r.Applied) == 0 && !r.Unconfirmed
}
