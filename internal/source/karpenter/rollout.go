package karpenter

import (
	"slices"
	"time"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// findHold says what holds back the replacement of drifted nodes.
func (p *pool) findHold(diff *nodepool.Diff) {
	now := p.in.Now
	i := slices.IndexFunc(p.budgets, func(b budget) bool { return b.isZero() && b.isActive(now) })
	if i < 0 {
		return
	}
	diff.Held = "a disruption budget of 0 applies to drift"
	fix := "raise the budget, or leave Drifted out of its reasons; until then only expiry and consolidation replace a node"
	if end, ends := endOfHold(p.budgets, now); ends {
		diff.Held, fix = diff.Held+" until "+end.Format(time.RFC3339), "expect the rollout from then on; this plan has not rehearsed it"
	}
	diff.Findings = append(diff.Findings, p.Finding(report.Warning, rules.RolloutHeld, p.budgets[i].at,
		"the pool's nodes drift, and none is replaced yet: "+diff.Held, fix))
}
