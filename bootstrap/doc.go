// Package bootstrap turns a worker pool's roles, labels and taints into what
// Cluster API, the cluster autoscaler and the node's operating system each need,
// and says what an edit does to running nodes.
//
//   - [Policy.Resolve] validates a [Pool] and returns its [Layout].
//   - [Policy.Plan] compares two pools: which changes apply in place, and which
//     replace nodes.
//   - A [Registration] is what a node registers with. Its
//     [Registration.Fingerprint] goes in the bootstrap template's name.
//   - An [OSBackend] writes a Registration as bootstrap config.
//
// The backends are in the subpackages talos and kairos; capi sets a Layout on a
// MachineDeployment, and bootstraptest checks a backend of your own.
//
// Nothing here does I/O or edits its arguments, and everything is safe for
// concurrent use.
package bootstrap
