package report

// RolloutResult says whether a pool's nodes go as planned.
type RolloutResult string

// The results of a rollout.
const (
	RolloutCompletes RolloutResult = "completes"
	RolloutBlocked   RolloutResult = "blocked"
	RolloutHeld      RolloutResult = "held"
	RolloutUnknown   RolloutResult = "unknown"
)

// Rollout is how a pool's nodes are replaced or removed.
type Rollout struct {
	Result RolloutResult
	// Nodes is the number of nodes that go.
	Nodes          int
	MaxSurge       int
	MaxUnavailable int
	// PeakNodes is the most machines that the pool has at once, before any autoscaling.
	PeakNodes int

	// Summary says all this in one line.
	Summary string
	// Steps lead up to a drain that does not end, if a rehearsal met one.
	Steps []RolloutStep
}

// RolloutStep counts a pool's nodes at one moment of a rollout.
type RolloutStep struct {
	// Number counts from 1. Steps in the middle of a long rollout are left out.
	Number                       int
	Old, Draining, Starting, New int
	// Event says what led to the step, or what waits.
	Event string
}
