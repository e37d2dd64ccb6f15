// Package plan says what a change to worker pools does, before it is made: whether
// the pools are valid, whose nodes are replaced, and what stops running.
//
// [Analyze] is the analysis of "nodekit plan", and its [Report] marshals to that
// command's JSON. It takes [Files], or [Objects] that are in memory, as in an
// admission webhook. It talks to no cluster, and is safe for concurrent use.
// To expand ClusterClasses and to run Cluster API's webhooks, as the command does,
// also import [github.com/nodekit/nodekit/plan/clusterapi].
//
// A report without errors and warnings means that the change was checked. What could
// not be checked is counted in [Coverage], and is a warning if the change bears on it.
// Without [Options.Workloads] only the pools are checked, and no drain is: Coverage.Workloads is 0.
package plan
