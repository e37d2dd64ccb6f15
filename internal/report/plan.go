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

// Hidden stands for a value that may be a secret.
const Hidden = "(hidden)"

// Change is a field that differs. From is nil for an addition, and To for a removal.
type Change struct {
	Location
	From, To *string
	Effect   Action
}
