// Package plan says what a change to worker pools does, before it is made: whether
// the pools are valid, whose nodes are replaced, and what stops running.
//
// [Analyze] is the analysis of "nodekit plan", and its [Report] marshals to that
// command's JSON. It takes [Files], or [Objects] that are in memory, as in an
// admission webhook. It talks to no cluster, and is safe for concurrent use.
//
// A report without errors and warnings means that the change was checked. What could
// not be checked is counted in [Coverage], and is a warning if the change bears on it.
package plan
