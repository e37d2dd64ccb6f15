// Package scheduling says which worker pool takes each pod, what the pod has
// to give up to run there, and how many nodes that needs.
//
// Describe the pools and nodes as a [Cluster], by hand or with [FromObjects], and
// compile it once with [New]. The [Scheduler] then answers:
//
//   - [Scheduler.Explain]: which pools could run one pod, and why not the others?
//   - [Scheduler.ExplainNodes]: the same for the existing nodes, as full as they are.
//   - [Scheduler.ExplainDaemonSet]: on which pools does a DaemonSet run?
//   - [Scheduler.Solve]: where does each pod of a batch go, and which nodes must be added?
//   - [Scheduler.Simulate]: what if nodes come and go, and can these be drained within the budgets?
//
// A [Pool] has one size, or a priced [InstanceType] for each choice. Package
// schedulingtest generates clusters for property tests, and checks the answers.
//
// [Validate] checks a pod's scheduling fields as the API server does,
// [Scheduler.Admit] shows what admission makes of a template, and [Relax]
// applies the steps of an answer to a copy of the pod. Calling them is
// optional: every question validates its pods, and takes templates and
// admitted pods alike.
//
// # Order
//
// Hard rules are kube-scheduler's and are never relaxed. Among the places that
// pass them, a pod goes to the one with
//
//  1. the fewest PreferNoSchedule taints that it does not tolerate;
//  2. the highest sum of met preference weights, where a ScheduleAnyway spread weighs 100;
//  3. no required node label left in doubt by [Pool.UnknownLabels];
//  4. room on a node, before a new node;
//  5. the highest pool priority;
//  6. the lowest cost: the price of the new nodes or, without one, their CPU, memory and devices.
//
// Preferences on the hostname choose among nodes and never add one.
//
// # Guarantees
//
// Nothing here does I/O or edits an argument, and no answer depends on the
// order of the input. A Scheduler is safe for concurrent use. It and its
// answers point into the objects they were given and share slices with one
// another, so treat both as read-only. The wording of messages, and the choice
// among equally good placements, may change between releases.
package scheduling
