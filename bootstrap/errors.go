package bootstrap

import "strconv"

// MergeError is a fault in the base that was given to [OSBackend.Merge]. This
// module's backends return one for each such fault: find it with errors.As.
// It quotes no value from the base, which holds secrets.
type MergeError struct {
	// Line counts from 1. It is 0 in a typed base, and for a fault of the whole base.
	Line int
	// Field is a path such as machine.kubelet.extraArgs, or empty.
	Field string
	// Message gives the cause, and Fix, which may be empty, the remedy.
	// Their wording may change.
	Message, Fix string
}

func (e *MergeError) Error() string {
	text := "base"
	if e.Line > 0 {
		text += ":" + strconv.Itoa(e.Line)
	}
	if e.Field != "" {
		text += ": " + e.Field
	}
	text += ": " + e.Message
	if e.Fix != "" {
		text += "; " + e.Fix
	}
	return text
}
