// Package binpack chooses which nodes to add, and which pods go on each.
//
// A run places the batch once, highest priority first. Pods whose node depends on other pods are placed one at a
// time (sequential.go). The rest are packed in bulk, a node at a time, for the lowest cost (bulk.go, packer.go).
// Then each of the [Passes] may find a better run.
//
// Equal pods form a class, and a group is the state of a class in one run. A tier is the nodes and
// instance types that a class ranks equally. A run has losses if a pod is unplaced, or tolerates a
// PreferNoSchedule taint, only because of the other pods.
//
// All of it is free to change, as long as package filter accepts each placement and
// the order that package scheduling documents is kept. The slow checker of
// internal/e2e/scheduling judges that. TestCoresBought and `make bench` judge the cost.
package binpack
