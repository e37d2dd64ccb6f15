package report

// Action is what a plan does to a pool. A change's effect is InPlace, Unknown or Replace.
type Action string

// The actions.
const (
	None    Action = "none"
	Create  Action = "create"
	Delete  Action = "delete"
	InPlace Action = "in-place"
	Unknown Action = "unknown"
	Replace Action = "replace"
)

// Disruptive reports whether running nodes will, or may, go away.
func (a Action) Disruptive() bool { return a == Replace || a == Delete || a == Unknown }

// Plan is the result of the plan command.
type Plan struct {
	Findings Findings   `json:"findings"`
	Pools    []PoolPlan `json:"pools"`
}

// PoolPlan is what happens to one pool.
type PoolPlan struct {
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	Action    Action   `json:"action"`
	Changes   []Change `json:"changes"`
	File      string   `json:"-"`
	Line      int      `json:"-"`
}

// Change is a field that differs. From is nil for an addition, and To for a removal.
type Change struct {
	Field  string  `json:"field"`
	From   *string `json:"from"`
	To     *string `json:"to"`
	Effect Action  `json:"effect"`
}
