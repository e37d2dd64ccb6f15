// Package ssa reads and edits the ownership of fields under server-side apply.
//
// An apply deletes a field only if the applier owned it alone. So an object that was
// once written by updates keeps fields that its new applier leaves out, unless their
// ownership is moved; and moving too much makes the next apply delete other writers' fields.
// Here "spec" means every top-level field but metadata and status.
//
// # Reading
//
// [Explain] lists each field's owners, the shared and unowned fields, and what is in danger.
//
// # Migrating
//
// [NewMigrator] takes [Options], with one of three strategies: [StrategySelective],
// [StrategyOrphan] or [StrategyWhole]. [Migrator.Plan] returns a [Plan] without any I/O.
// [Migrator.Preview] and [Migrator.Migrate] work through a [Client].
//
// [PlanCutMetadata], [PlanDrop] and [PlanRelabel] plan smaller repairs, and [Write] carries them out.
//
// # Two managers
//
// A controller that syncs labels all the time, but changes the spec only during an
// in-place update, needs two managers: under one, applying the labels would delete
// the spec. [NewLifecycle] gives it the steps:
//
//   - [Lifecycle.Create] makes an object in that layout.
//   - [Lifecycle.Migrate] brings an old one into it; [Lifecycle.NeedsMigration] is its check.
//   - [Lifecycle.SyncMetadata] applies labels and annotations.
//   - [Lifecycle.CheckSpec] says whether the spec would change.
//   - [Lifecycle.UpdateSpec] applies the spec, and [Lifecycle.FinishUpdate] marks the update done.
//
// [MachineSetOptions] and [KubeadmControlPlaneOptions] hold Cluster API's names.
// Package ctrlssa has the same steps for controller-runtime's client.
//
// The steps need get, patch and create on the resource, and their applies are forced.
// They try up to ten times on conflicts. Emptying a map takes two writes, because the
// server refuses to do it in one.
//
// An unchanged object causes no request, unless a cache has stripped its managedFields.
// A Lifecycle remembers up to 32,768 results as digests, so after a restart an object
// with defaults costs a read and a dry run, once. If admission mutates an apply, the result counts
// as up to date until the desired object or one of its live fields changes, or the process restarts.
//
// Without a dry run, UpdateSpec corrects the in-progress annotation by the apply's reply:
//
//   - After a restart, a change that defaults could explain, such as one more key in an
//     atomic map, gets the annotation in a second write, or never if the process dies before it.
//   - If a webhook rewrites a value, the annotation is added and removed again once for each
//     restart. If the caller stops stating a default, that happens once.
//
// # Errors
//
// The constructors return a field.ErrorList for bad options. Other bad input is
// reported before any write, as a *field.Error or an aggregate of them.
// Errors from the server are wrapped, so apierrors.IsNotFound and its like still work.
// No error or warning holds a value of a Secret.
package ssa
