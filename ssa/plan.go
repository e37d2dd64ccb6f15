package ssa

import (
	"errors"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	// ErrNoManagedFields means that an object has no entries. Either a cache or
	// kubectl left them out, or the server has lost them.
	ErrNoManagedFields = errors.New("the object has no managedFields")
	// ErrNoLast means that StrategySelective has fields to migrate, but was given no last
	// object and found no last-applied annotation. Options.Fallback avoids it.
	ErrNoLast = errors.New("the selective strategy needs the object that was last written")
	// ErrNeedsMigration means that a step of a Lifecycle met an old object. Call Migrate first.
	ErrNeedsMigration = errors.New("the object needs migrating first")
	// ErrReplaced means that the object was deleted, and another now has its name. Nothing is written to that one.
	ErrReplaced = errors.New("it was replaced")
	// ErrUnexpectedReply means that the server accepted a request, but its reply
	// does not show the ownership that was asked for.
	ErrUnexpectedReply = errors.New("the server did not keep the ownership that was sent")
)

// Owner identifies an entry of managedFields. One manager can have several.
type Owner struct {
	Manager     string                            `json:"manager"`
	Operation   metav1.ManagedFieldsOperationType `json:"operation"`
	APIVersion  string                            `json:"apiVersion"`
	Subresource string                            `json:"subresource,omitempty"`
}

// String returns such text as "kubelet (Update, status)". It leaves out the version.
func (o Owner) String() string {
	text := printable(o.Manager) + " (" + string(o.Operation)
	if o.Subresource != "" {
		text += ", " + printable(o.Subresource)
	}
	return text + ")"
}

func printable(name string) string {
	if quoted := strconv.Quote(name); name == "" || quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}

// Holding is some of the fields of one owner.
type Holding struct {
	Owner  Owner    `json:"owner"`
	Fields FieldSet `json:"fields"`
}

// Move is a transfer of fields between two owners.
type Move struct {
	From   Owner    `json:"from"`
	To     Owner    `json:"to"`
	Fields FieldSet `json:"fields"`
}

// Plan is a change of ownership. It never changes a value, and never leaves the
// list of entries empty. A plan with no work has a nil Patch, and holds nothing
// but Kept and Warnings.
type Plan struct {
	// Moves lists what changes hands.
	Moves []Move `json:"moves,omitempty"`
	// Released lists what an owner gives up with no successor, such as server
	// defaults and its "." markers on containers.
	Released []Holding `json:"released,omitempty"`
	// Kept lists what stays with the source managers.
	Kept []Holding `json:"kept,omitempty"`
	// Orphaned holds the values that had an owner and will have none.
	Orphaned FieldSet `json:"orphaned"`
	// Deletable holds the fields that a target manager will own alone. Its next
	// apply deletes each one that it leaves out, and with a list item all that is in it.
	Deletable FieldSet `json:"deletable"`
	// Warnings lists what to know before writing the plan.
	Warnings []Warning `json:"warnings,omitempty"`
	// ManagedFields is the list of entries after the change.
	ManagedFields []metav1.ManagedFieldsEntry `json:"-"`
	// Patch is a JSON merge patch that sets managedFields and nothing else, on
	// the condition that the object's resourceVersion has not changed.
	Patch []byte `json:"-"`
}

// Warning is something about an object's ownership that deserves attention.
type Warning struct {
	Reason Reason `json:"reason"`
	// Message is for people. Its wording may change.
	Message string `json:"message"`
	// Fields is empty if the warning is about the whole object.
	Fields FieldSet `json:"fields"`
}

// Reason names a kind of Warning.
type Reason string

// Reasons that plans and writes give.
const (
	// ReasonOffline means that StrategySelective had no dry run to learn the defaults from.
	ReasonOffline Reason = "offline-rule"
	// ReasonNoSource means that no entry has the name of a source manager.
	ReasonNoSource Reason = "no-source"
	// ReasonNotTriggered means that StrategyOrphan did not take the object for an old one.
	ReasonNotTriggered Reason = "not-triggered"
	// ReasonOtherVersion means that an entry was recorded at another API version.
	ReasonOtherVersion Reason = "other-version"
	// ReasonRemovedVersion means that an entry at a removed API version is relabelled.
	ReasonRemovedVersion Reason = "removed-version"
	// ReasonLifetimeFields means that an applier takes over finalizers or owner references.
	ReasonLifetimeFields Reason = "lifetime-fields"
	// ReasonRebuilt means that the server had no entries, and they are made anew.
	ReasonRebuilt Reason = "rebuilt"
	// ReasonFieldKept means that an update left fields out, but another owner keeps them.
	ReasonFieldKept Reason = "field-kept"
	// ReasonFallback means that there was no last, so Options.Fallback was used.
	ReasonFallback Reason = "fallback-strategy"
	// ReasonSourceKeeps means that StrategySelective left spec fields with a source. They are
	// another writer's, or else last was not what the caller wrote.
	ReasonSourceKeeps Reason = "source-keeps-fields"
	// ReasonIgnoredMetadata means that desired has finalizers or owner references that the object lacks.
	ReasonIgnoredMetadata Reason = "ignored-metadata"
	// ReasonOtherOwner means that Lifecycle.Create met an object that is not the caller's.
	ReasonOtherOwner Reason = "other-owner"
)

// Reasons that Explain gives, besides ReasonOtherVersion.
const (
	// ReasonStuck means that an applier cannot remove fields, because an Update entry shares them.
	ReasonStuck Reason = "stuck-field"
	// ReasonOrphanAtRisk means that unowned fields can be deleted along with their container.
	ReasonOrphanAtRisk Reason = "orphan-at-risk"
	// ReasonBlockingDefault means that an unowned default makes the server refuse another type of strategy.
	ReasonBlockingDefault Reason = "blocking-default"
	// ReasonForeignMarker means that an applier cannot remove a container that another entry marks.
	ReasonForeignMarker Reason = "foreign-marker"
	// ReasonForeignInItem means that fields are inside a list item that another manager can remove.
	ReasonForeignInItem Reason = "foreign-field-in-item"
	// ReasonAnonymousOwner means that before-first-apply or ancient-changes owns fields.
	ReasonAnonymousOwner Reason = "anonymous-owner"
	// ReasonSelfConflict means that one manager has both an Apply and an Update entry.
	ReasonSelfConflict Reason = "self-conflict"
)
