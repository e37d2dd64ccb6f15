// Package binpack chooses which nodes to add, and which pods go on each.
//
// A run places the batch once, by priority. Pods whose place depends on other pods
// go one at a time (sequential.go). The rest are packed a node at a time, by value
// for money (bulk.go, packer.go). Then each of the [Passes] may find a better run.
//
// All of it is free to change, as long as package filter accepts each placement and
// the order that package scheduling documents is kept. The slow checker of
// internal/e2e/scheduling judges that. TestCoresBought and `make bench` judge the cost.
package binpack
