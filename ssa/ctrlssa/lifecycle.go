// Package ctrlssa is package ssa for controller-runtime. It takes any client.Object,
// typed or unstructured, and finds its kind in the client's scheme.
//
// No method edits its arguments. The newest state is Result.Object, which is a
// client.Object too: pass it to the next step.
//
// # The fake client
//
// Build it with WithReturnManagedFields, or every step fails with ssa.ErrNoManagedFields.
// For a custom resource, give it WithTypeConverters too, or it takes every list for an atomic one.
// It sets no defaults and does not answer dry runs, so the steps work as with Options.Offline.
package ctrlssa

import (
	"context"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodekit/nodekit/ssa"
)

// Lifecycle is an ssa.Lifecycle for objects of every kind. It is safe for concurrent use.
// It remembers which specs the server already has, so keep one for the life of the manager.
type Lifecycle struct {
	client    client.Client
	reader    client.Reader
	lifecycle *ssa.Lifecycle
}

// NewLifecycle takes a manager's GetClient and GetAPIReader, and returns every fault in the options.
// reader must have no cache. It is used only when a step may have to write.
func NewLifecycle(c client.Client, reader client.Reader, opts ssa.Options) (*Lifecycle, field.ErrorList) {
	lifecycle, errs := ssa.NewLifecycle(opts)
	if c == nil {
		errs = append(errs, field.Required(field.NewPath("client"), ""))
	}
	if reader == nil {
		errs = append(errs, field.Required(field.NewPath("reader"), "a reader with no cache, such as the manager's GetAPIReader"))
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return &Lifecycle{c, reader, lifecycle}, nil
}

// Create creates desired, and changes no value of an object that exists. See ssa.Lifecycle.Create.
func (lc *Lifecycle) Create(ctx context.Context, desired client.Object) (ssa.Result, error) {
	c, desired, err := lc.clientFor(desired)
	if err != nil {
		return ssa.Result{}, err
	}
	return lc.lifecycle.Create(ctx, c, desired)
}

// NeedsMigration reports whether Migrate has anything to do or to check. See ssa.Lifecycle.NeedsMigration.
func (lc *Lifecycle) NeedsMigration(live client.Object) bool {
	return lc.lifecycle.NeedsMigration(live)
}

// Migrate brings an object into the two-manager layout. last may be nil. See ssa.Lifecycle.Migrate.
func (lc *Lifecycle) Migrate(ctx context.Context, live, last client.Object) (ssa.Result, error) {
	c, live, err := lc.clientFor(live)
	if err != nil {
		return ssa.Result{}, err
	}
	return lc.lifecycle.Migrate(ctx, c, live, lc.withKindIfKnown(last))
}

// SyncMetadata applies the labels and annotations of desired. See ssa.Lifecycle.SyncMetadata.
func (lc *Lifecycle) SyncMetadata(ctx context.Context, live, desired client.Object) (ssa.Result, error) {
	c, live, err := lc.clientFor(live)
	if err != nil {
		return ssa.Result{}, err
	}
	return lc.lifecycle.SyncMetadata(ctx, c, live, lc.withKindIfKnown(desired))
}

// CheckSpec reports whether UpdateSpec would change a value, and writes nothing. See ssa.Lifecycle.CheckSpec.
func (lc *Lifecycle) CheckSpec(ctx context.Context, live, desired client.Object) (ssa.SpecChange, error) {
	c, live, err := lc.clientFor(live)
	if err != nil {
		return ssa.SpecUnknown, err
	}
	return lc.lifecycle.CheckSpec(ctx, c, live, lc.withKindIfKnown(desired))
}

// UpdateSpec applies the spec and the spec annotations of desired. See ssa.Lifecycle.UpdateSpec.
func (lc *Lifecycle) UpdateSpec(ctx context.Context, live, desired client.Object) (ssa.Result, error) {
	c, live, err := lc.clientFor(live)
	if err != nil {
		return ssa.Result{}, err
	}
	return lc.lifecycle.UpdateSpec(ctx, c, live, lc.withKindIfKnown(desired))
}

// FinishUpdate removes the in-progress annotation, if it is there.
func (lc *Lifecycle) FinishUpdate(ctx context.Context, live client.Object) (ssa.Result, error) {
	c, live, err := lc.clientFor(live)
	if err != nil {
		return ssa.Result{}, err
	}
	return lc.lifecycle.FinishUpdate(ctx, c, live)
}

// clientFor returns a client for obj, and obj with its kind.
func (lc *Lifecycle) clientFor(obj client.Object) (ssa.Client, client.Object, error) {
	c, err := ClientFor(lc.client, lc.reader, obj)
	return c, lc.withKindIfKnown(obj), err
}

// withKindIfKnown fills in TypeMeta on a copy, so that package ssa refuses an object of another kind than live.
func (lc *Lifecycle) withKindIfKnown(obj client.Object) client.Object {
	kind, err := kindOf(lc.client, obj)
	if err != nil || obj.GetObjectKind().GroupVersionKind() == kind {
		return obj
	}
	obj = obj.DeepCopyObject().(client.Object)
	obj.GetObjectKind().SetGroupVersionKind(kind)
	return obj
}
