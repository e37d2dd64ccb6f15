package syncer

import (
	"context"
	"errors"
	"fmt"

	"github.com/nodekit/nodekit/csinode"
)

// ErrMassDelete is in the error for a mirror that is kept although its source is
// gone, because so many sources are gone that the physical cluster may be the
// wrong one, or half restored. See Options.MaxMissingSources. A mirror whose
// virtual Node is gone is always deleted: no scheduler reads it.
var ErrMassDelete = errors.New("mass deletion held")

// sourceCount counts Nodes and not mirrors. So a mirror that was deleted earlier, even by
// another process, still counts, and sources that go one by one reach the limit too.
type sourceCount struct{ nodes, missing int }

// exceeds reports whether too many sources are missing. A limit of 0 means the default.
func (c sourceCount) exceeds(limit int) bool {
	if limit > 0 {
		return c.missing > limit
	}
	return c.missing > max(3, c.nodes/2) || c.missing == c.nodes && c.nodes > 1
}

// checkMassDelete returns an error if a plan is part of a mass deletion.
// If v is nil, it lists both clusters.
func (s *Syncer) checkMassDelete(ctx context.Context, v *view, plan csinode.Plan) error {
	if plan.Reason != csinode.ReasonSourceGone || s.opts.AllowMassDelete {
		return nil
	}
	if v == nil {
		var err error
		if v, err = s.snapshot(ctx); err != nil {
			return err
		}
	}
	if c := v.count(); c.exceeds(s.opts.MaxMissingSources) {
		return fmt.Errorf("virtual cluster: keeping CSINode %q: %w: the physical cluster has no CSINode for %d of %d virtual Nodes",
			plan.Name, ErrMassDelete, c.missing, c.nodes)
	}
	return nil
}
