package plan

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/internal/impact"
	"github.com/nodekit/nodekit/internal/report"
)

// Report is what a change does. Its lists are never nil.
type Report struct {
	// Findings are sorted, the worst first.
	Findings []Finding `json:"findings"`
	// Pools has each pool of either side, by name. An object that makes nodes and is
	// not read is among them, as Kind/name, only if it changes.
	Pools []Pool `json:"pools"`
	// HourlyCost is nil unless [Options.InstanceTypes] prices some pool's nodes.
	HourlyCost *Cost    `json:"hourlyCost,omitempty"`
	Coverage   Coverage `json:"coverage"`
}

// Cost is the price of the pools' nodes for an hour.
type Cost struct {
	Before float64 `json:"before"`
	After  float64 `json:"after"`
	// UnpricedPools have nodes whose price or number is not known. Both sums leave them out.
	UnpricedPools []string `json:"unpricedPools,omitempty"`
}

// Severity says how much a finding matters.
type Severity string

const (
	// SeverityError means that the harm is certain from the input.
	SeverityError Severity = "error"
	// SeverityWarning means that the harm is possible, or that the change bears on something that was not checked.
	SeverityWarning Severity = "warning"
	// SeverityNote is worth knowing, and no reason to stop.
	SeverityNote Severity = "note"
)

// Finding is one thing that the author of a change should know. What does not apply is empty, or 0.
type Finding struct {
	Severity Severity `json:"severity"`
	// Rule is a stable name, such as workload-stranded. "nodekit explain" describes each.
	Rule string `json:"rule"`
	Pool string `json:"pool"`
	// Object is Kind/namespace/name.
	Object string `json:"object"`
	Field  string `json:"field"`
	// File is objects[0], objects[1] and so on for the arguments of [Objects].
	File string `json:"file"`
	Line int    `json:"line"`
	// Message and Fix are for people. Their wording may change.
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// GroupKey, if set, is equal in the findings of one rule and severity that can be shown as one.
	// Its text has no meaning, and may change.
	GroupKey string `json:"-"`
}

// Action is what happens to a pool.
type Action string

const (
	// ActionNone means that nothing changes.
	ActionNone Action = "none"
	// ActionCreate is for a pool that is only after the change.
	ActionCreate Action = "create"
	// ActionDelete is for a pool that is only before it.
	ActionDelete Action = "delete"
	// ActionInPlace means that no node is replaced. A lower size can still remove some.
	ActionInPlace Action = "in-place"
	// ActionUnknown means that a field changes whose effect is not known.
	ActionUnknown Action = "unknown"
	// ActionReplace means that the pool's nodes are replaced.
	ActionReplace Action = "replace"
)

// Disruptive reports whether the action is ActionReplace, ActionDelete or ActionUnknown.
// A pool that only shrinks is ActionInPlace, and has a [Pool.Rollout].
func (a Action) Disruptive() bool { return report.Action(a).Disruptive() }

// Pool is what happens to one pool.
type Pool struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Action is the worst effect among Changes, for a pool that is on both sides.
	Action  Action   `json:"action"`
	Changes []Change `json:"changes"`
	// Rollout is nil for a pool that keeps its nodes.
	Rollout *Rollout `json:"rollout,omitempty"`
	// HeldReason says why no node is replaced yet, though Action is ActionReplace. It is empty if the rollout starts.
	HeldReason string `json:"-"`
	// File and Line are those of the worst change, or else of the pool.
	File string `json:"-"`
	Line int    `json:"-"`
}

// Change is a field that differs.
type Change struct {
	Field string `json:"field"`
	// From is nil for an addition, and To for a removal. A value that may be a secret is "(hidden)".
	From *string `json:"from"`
	To   *string `json:"to"`
	// Effect is ActionInPlace, ActionUnknown or ActionReplace.
	Effect Action `json:"effect"`
}

// Coverage says what was checked, and what was not.
type Coverage struct {
	Pools     int       `json:"pools"`
	Workloads int       `json:"workloads"`
	Skipped   []Skipped `json:"skipped"`
}

// Skipped counts the objects of one kind that were not checked, or not in full.
type Skipped struct {
	Kind   string `json:"kind"`
	Count  int    `json:"count"`
	Reason string `json:"reason"`
}

func newReport(findings report.Findings, pools []impact.PoolPlan, coverage report.Coverage) Report {
	r := Report{
		Findings: make([]Finding, 0, len(findings)), Pools: make([]Pool, 0, len(pools)),
		Coverage: Coverage{Pools: coverage.Pools, Workloads: coverage.Workloads, Skipped: []Skipped{}},
	}
	for _, f := range findings.Sorted() {
		r.Findings = append(r.Findings, Finding{Severity(f.Severity), f.Rule, f.Pool, f.Object, f.Field, f.File, f.Line, f.Message, f.Fix, f.Cause})
	}
	for _, p := range pools {
		r.Pools = append(r.Pools, newPool(p))
	}
	slices.SortStableFunc(r.Pools, func(a, b Pool) int { return cmp.Compare(a.Name, b.Name) })
	for _, skipped := range coverage.Skipped {
		r.Coverage.Skipped = append(r.Coverage.Skipped, Skipped(skipped))
	}
	return r
}

func newPool(p impact.PoolPlan) Pool {
	pool := Pool{
		Name: p.Name, Namespace: p.Namespace, Action: Action(p.Action), Changes: make([]Change, len(p.Changes)),
		HeldReason: p.Held, Rollout: newRollout(p.Rollout), File: p.Location.File, Line: p.Location.Line,
	}
	for i, c := range p.Changes {
		pool.Changes[i] = Change{Field: report.MaskCredentials(c.Field), From: c.From, To: c.To, Effect: Action(c.Effect)}
	}
	return pool
}
