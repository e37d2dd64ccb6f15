package plan

import "github.com/nodekit/nodekit/internal/report"

// Rollout is how a pool's nodes are replaced or removed.
type Rollout struct {
	Result RolloutResult `json:"result"`
	// Nodes is the number of nodes that go, or that are out of date if the rollout is held.
	// If the input does not tell the pool's size, Nodes and PeakNodes are for its minimum, which may be 0.
	Nodes          int `json:"nodes"`
	MaxSurge       int `json:"maxSurge"`
	MaxUnavailable int `json:"maxUnavailable"`
	// PeakNodes is the most machines that the pool has at once, if the autoscaler adds none.
	PeakNodes int `json:"peakNodes"`

	// Summary says all this in one line, for people.
	Summary string `json:"-"`
	// Steps lead up to a drain that does not end, if a rehearsal met one.
	Steps []RolloutStep `json:"-"`
}

// RolloutResult says whether a pool's nodes go as planned.
type RolloutResult string

const (
	// RolloutCompletes means that every rehearsal ended, if only by a drain timeout.
	RolloutCompletes RolloutResult = "completes"
	// RolloutBlocked means that a drain never ends, or that it ended in no rehearsal.
	RolloutBlocked RolloutResult = "blocked"
	// RolloutHeld means that the nodes are out of date, and none is replaced yet.
	RolloutHeld RolloutResult = "held"
	// RolloutUnknown means that a drain may not end, or that it was not rehearsed.
	RolloutUnknown RolloutResult = "unknown"
)

// RolloutStep counts a pool's nodes at one moment of a rollout.
type RolloutStep struct {
	// Number counts from 1. Steps in the middle of a long rollout are left out.
	Number                       int
	Old, Draining, Starting, New int
	// Event says what led to the step, or in the last one what waits. It is for people.
	Event string
}

func newRollout(r *report.Rollout) *Rollout {
	if r == nil {
		return nil
	}
	rollout := &Rollout{
		Result: RolloutResult(r.Result), Nodes: r.Nodes, MaxSurge: r.MaxSurge, MaxUnavailable: r.MaxUnavailable,
		PeakNodes: r.PeakNodes, Summary: r.Summary,
	}
	for _, step := range r.Steps {
		rollout.Steps = append(rollout.Steps, RolloutStep(step))
	}
	return rollout
}
