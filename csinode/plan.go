package csinode

import (
	"slices"

	storagev1 "k8s.io/api/storage/v1"
)

// Plan is what it takes to bring one mirror in step. It has steps, or an error,
// or neither when there is nothing to do.
type Plan struct {
	// Name is that of the virtual Node and of its mirror. It is empty if neither
	// could be read and the state did not come from [ObserveNamed].
	Name string
	// Source is the name of the physical CSINode, if the Node or mirror gave one.
	Source string
	// Steps are the writes, in order. A caller may leave some out before [Apply].
	Steps []Step
	// Reason says why there are no steps, or else is the first step's reason.
	Reason Reason
	// Err is set when the mirror may be out of step and no write is safe.
	Err error
	// MissingTopologyLabels are the source's topology keys that are not labels of the
	// virtual Node, sorted. A provisioner that uses topology fails on such a Node.
	// They do not affect [Plan.InStep].
	MissingTopologyLabels []string

	mirror *storagev1.CSINode // the version that the steps start from
}

// InStep reports whether there is nothing to write and nothing in the way.
func (p Plan) InStep() bool { return len(p.Steps) == 0 && p.Err == nil }

// Has reports whether one of the steps has this action.
func (p Plan) Has(action Action) bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Action == action })
}

// Step is one change to a mirror. Only [Diff] makes steps that [Apply] accepts.
type Step struct {
	Action Action
	Reason Reason
	// Driver is the name of the entry, for ActionReplaceDriver.
	Driver string
	// Message describes the change to a person. Its wording may change.
	Message string

	// The metadata to write, and for a create or an update the drivers too,
	// still with their old counts. For a delete, the mirror itself.
	object *storagev1.CSINode
	// The new entry of a replacement, or those of an update's changed counts.
	entries []storagev1.CSINodeDriver
	// The update changes nothing but those counts.
	onlyLimits bool
}

// Action is the kind of a [Step].
type Action string

const (
	// ActionCreate creates the mirror, complete, in one write.
	ActionCreate Action = "create"
	// ActionUpdate changes labels, annotations, the set of drivers and attach
	// limits in one write. Where the server treats limits as immutable, [Apply]
	// replaces those drivers instead.
	ActionUpdate Action = "update"
	// ActionReplaceDriver removes a driver's entry and adds the new one, in two
	// writes that keep the mirror's UID and its other drivers.
	ActionReplaceDriver Action = "replace-driver"
	// ActionDelete deletes the mirror.
	ActionDelete Action = "delete"
)

// Reason says why a step is needed, or why a plan has none.
type Reason string

// Reasons for a step. An update with several has the first that applies.
const (
	// ReasonMirrorMissing means that the source and the virtual Node exist, and the mirror does not.
	ReasonMirrorMissing Reason = "mirror-missing"
	// ReasonDriverAdded means that the mirror lacks one of the source's drivers.
	ReasonDriverAdded Reason = "driver-added"
	// ReasonDriverRemoved means that the mirror has a driver that the source lacks.
	ReasonDriverRemoved Reason = "driver-removed"
	// ReasonLimitChanged means that a driver's allocatable count differs.
	ReasonLimitChanged Reason = "limit-changed"
	// ReasonMetadataChanged means that labels or annotations differ.
	ReasonMetadataChanged Reason = "metadata-changed"
	// ReasonDriverChanged means that a driver's nodeID or topology keys differ.
	ReasonDriverChanged Reason = "driver-changed"
	// ReasonSourceGone means that the source is absent or terminating.
	ReasonSourceGone Reason = "source-gone"
	// ReasonNodeGone means that the virtual Node is absent.
	ReasonNodeGone Reason = "node-gone"
)

// Reasons for doing nothing when all is well.
const (
	// ReasonInStep means that the mirror equals its source.
	ReasonInStep Reason = "in-step"
	// ReasonUnrelated means that there is neither a Node nor a mirror of this identity.
	ReasonUnrelated Reason = "unrelated"
	// ReasonNoSource means that the virtual Node has no source, and no mirror either.
	ReasonNoSource Reason = "no-source"
	// ReasonAlreadyDeleted means that an unwanted mirror only waits for its finalizers.
	ReasonAlreadyDeleted Reason = "already-deleted"
)

// Reasons for doing nothing that come with an error.
const (
	// ReasonUnreadable means that an object was not read, or another was read in its place.
	ReasonUnreadable Reason = "unreadable"
	// ReasonNodeMismatch means that the virtual Node's labels are wrong.
	ReasonNodeMismatch Reason = "node-mismatch"
	// ReasonForeignObject means that somebody else's CSINode has the mirror's name.
	ReasonForeignObject Reason = "foreign-object"
	// ReasonMirrorTerminating means that the mirror must go before it can be created again.
	ReasonMirrorTerminating Reason = "mirror-terminating"
)
