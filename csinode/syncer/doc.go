// Package syncer keeps a virtual cluster's CSINode mirrors in step with a
// physical cluster, using [csinode.Diff] and [csinode.Apply].
//
// [New] makes a [Syncer] from two clients, an identity and [Options].
//
//   - [Syncer.Start] runs it as a controller. The method fits controller-runtime's
//     Runnable, so a manager can run it under its leader election.
//   - [Syncer.ReadyCheck] is the readiness probe, for a leader and a standby.
//   - [Syncer.Status] and [Syncer.Totals] are its counts, which the subpackage
//     metrics gives to Prometheus.
//   - [Syncer.Once] makes a single pass, and [Syncer.Diff] previews one. Both
//     return a [Report].
//   - [Syncer.SyncMirror] and [Syncer.DeleteMirror] let a Node controller create
//     or delete one mirror at a moment of its choosing.
//
// A deletion is always confirmed by reading from the servers, and never follows a
// failed read. [ErrMassDelete] holds deletions back when too many sources are missing.
//
// The physical client needs get, list and watch on csinodes. The virtual client
// needs those on nodes and csinodes, and create, update and delete on csinodes.
// Give both a QPS of -1 or a high one: client-go's default is 5 requests a second,
// and Options.Workers already bounds the load.
//
// # Retries
//
//   - A driver's entry may be missing: at once, then from 50 ms to 5 s, ahead of the queue.
//   - A conflict: twice at once, and then as for a timeout.
//   - 429, 5xx, a timeout or no connection: from 200 ms to 5 min, with jitter, never before Retry-After.
//   - 403, 422 or a write that admission altered: from 5 s to 5 min.
//   - A held deletion or a postponed replacement: at least every 36 s.
//   - A mismatch, a foreign object or a finalizer: when the object changes.
package syncer
