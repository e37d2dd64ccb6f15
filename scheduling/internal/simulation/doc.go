// Package simulation is a working copy of a cluster: it gives nodes their names,
// follows pods through eviction and replacement, and drains nodes. Package
// filter decides where a pod may go, and package disruption whether it may leave.
//
// The choice among nodes and the order of a drain are free to change. The
// properties of internal/e2e/scheduling hold every step to the slow checker.
package simulation
