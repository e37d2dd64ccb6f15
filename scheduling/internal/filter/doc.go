// Package filter decides whether a pod may run on a node. Each of kube-scheduler's
// filter plugins has a file of its name, with its rule and the wording of its refusal.
//
// A [Cluster] is compiled once and never changes. Rules on labels and taints are
// evaluated against all its [Template]s at once, as sets. A [Snapshot] has the
// nodes as they are now, and is cheap to copy and edit. A [Topology] counts the
// pods of a Snapshot for the rules that some pods have about others.
//
// Its verdicts must equal kube-scheduler's, and may change only to follow it. The
// differential test of internal/e2e/scheduling judges that on a real scheduler.
package filter
