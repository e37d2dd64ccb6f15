// Package csinode mirrors a physical cluster's CSINode objects into a virtual
// cluster, whose scheduler needs them to respect attach limits and topology.
//
// One update cannot keep such a mirror in step, because the API server refuses
// changes to a driver's entry. This package plans for that rule, and writes
// only to objects that carry its identity.
//
// # Whose mirrors
//
// An [Identity] says which virtual Nodes and mirrors belong to one binding.
// [Kubeocean] returns the default one, and [NewIdentity] makes one from another
// project's [Protocol]. A mirror always has the name of its virtual Node.
//
// # Deciding
//
// [Diff] turns a [State] into a [Plan] of [Step] values, each with an [Action]
// and a [Reason]. It is pure. Every object in a State is an [Observed], made by
// [Observe], [ObserveNamed], [Found] or [Absent], so that a failed read is never
// taken for a deleted object.
//
// # Writing
//
// [Apply] carries out a plan through a [Client]. Callers that share a [Gate]
// replace drivers on one node at a time.
//
// Package [github.com/nodekit/nodekit/csinode/syncer] is a complete
// controller over Diff and Apply.
package csinode
