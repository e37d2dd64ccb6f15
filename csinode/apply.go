package csinode

import (
	"context"
	"errors"
	"fmt"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Client writes CSINodes in the virtual cluster. The result of client-go's
// StorageV1().CSINodes() is one. An adapter must pass the options on: they
// carry preconditions and dry runs.
type Client interface {
	Create(ctx context.Context, node *storagev1.CSINode, opts metav1.CreateOptions) (*storagev1.CSINode, error)
	Update(ctx context.Context, node *storagev1.CSINode, opts metav1.UpdateOptions) (*storagev1.CSINode, error)
	Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error
}

// Result is what [Apply] did, also when it failed.
type Result struct {
	// Steps are those that were completed. An update of attach limits that the
	// server refused appears as the replacements that took its place.
	Steps []Step
	// Mirror is the server's reply to the last create or update, if there was one.
	Mirror *storagev1.CSINode
}

// Apply carries out a plan. For a plan without steps it returns the plan's Err.
//
// Updates and deletes carry the UID and resourceVersion of the mirror that [Diff]
// saw, so they never reach an object that has changed since. Apply does not
// retry: after an error, read again and make a new plan. The server's errors are
// wrapped, so checks such as [apierrors.IsConflict] work on them.
//
// A driver is removed only after dry runs have accepted its new entry. From then
// on Apply ignores the end of ctx, for up to 30 seconds a write, so that it can put an entry back.
//
// Concurrent callers must share a gate and give it every plan, even an empty one.
// A nil gate suits a caller that applies one plan at a time and stops at an error.
func Apply(ctx context.Context, client Client, plan Plan, gate *Gate) (Result, error) {
	if gate == nil {
		gate = NewGate()
	}
	if plan.Reason != ReasonDriverAdded && plan.Reason != ReasonUnreadable {
		gate.repaired(plan.Name)
	}
	if plan.Err != nil {
		return Result{}, plan.Err
	}
	for _, step := range plan.Steps {
		if step.object == nil || step.object.Name != plan.Name {
			return Result{}, fmt.Errorf("the %s step was not made by Diff for %q", step.Action, plan.Name)
		}
	}
	if m := plan.mirror; m != nil && len(plan.Steps) > 0 && (m.UID == "" || m.ResourceVersion == "") {
		return Result{}, fmt.Errorf("CSINode %q has no UID or resourceVersion to make the write conditional on", m.Name)
	}

	w := writer{client: client, gate: gate, mirror: plan.mirror}
	for _, step := range plan.Steps {
		if err := w.do(ctx, step); err != nil {
			if gate.failed(plan.Name, err) {
				err = fmt.Errorf("%w; %w", err, ErrDriverMissing)
			}
			return w.result, fmt.Errorf("virtual cluster: %s CSINode %q: %w", step.Action.verb(), plan.Name, err)
		}
	}
	return w.result, nil
}

func (a Action) verb() string {
	switch a {
	case ActionCreate:
		return "creating"
	case ActionDelete:
		return "deleting"
	}
	return "updating"
}

// writer applies the steps of one plan, and tracks the mirror's latest version.
type writer struct {
	client Client
	gate   *Gate
	mirror *storagev1.CSINode // the latest version known
	result Result
}

func (w *writer) do(ctx context.Context, step Step) error {
	switch {
	case step.Action == ActionCreate:
		return w.create(ctx, step)
	case w.mirror == nil:
		return errors.New("the plan was not made by Diff")
	case step.Action == ActionUpdate:
		return w.update(ctx, step)
	case step.Action == ActionReplaceDriver && len(step.entries) == 1:
		return w.replace(ctx, step)
	case step.Action == ActionDelete:
		return w.delete(ctx, step)
	}
	return fmt.Errorf("unknown action %q", step.Action)
}

// singleWrite runs a step that needs one write. Such steps may run at once on several mirrors.
func (w *writer) singleWrite(ctx context.Context, step Step, write func() error) error {
	leave, err := w.gate.enter(ctx, shared)
	if err != nil {
		return err
	}
	defer leave()
	if err := write(); err != nil {
		return err
	}
	w.gate.repaired(step.object.Name)
	w.result.Steps = append(w.result.Steps, step)
	return nil
}

func (w *writer) create(ctx context.Context, step Step) error {
	return w.singleWrite(ctx, step, func() error {
		return w.setReply(w.client.Create(ctx, step.object.DeepCopy(), metav1.CreateOptions{}))
	})
}

func (w *writer) delete(ctx context.Context, step Step) error {
	return w.singleWrite(ctx, step, func() error {
		// The UID alone would let the delete through after a change of owner.
		preconditions := &metav1.Preconditions{UID: new(w.mirror.UID), ResourceVersion: new(w.mirror.ResourceVersion)}
		err := w.client.Delete(ctx, w.mirror.Name, metav1.DeleteOptions{Preconditions: preconditions})
		if notFoundName(err) != "" {
			return nil
		}
		return err
	})
}

// update tries new attach limits in place. Whether the server allows that
// depends on a feature gate, which only its answer reveals.
func (w *writer) update(ctx context.Context, step Step) error {
	drivers := step.object.Spec.Drivers
	err := w.singleWrite(ctx, step, func() error { return w.put(ctx, step, withDrivers(drivers, step.entries...)) })
	if len(step.entries) == 0 || !isImmutableDriver(err) {
		return err
	}
	if !step.onlyLimits {
		if err := w.singleWrite(ctx, step, func() error { return w.put(ctx, step, drivers) }); err != nil {
			return err
		}
	}
	for _, entry := range step.entries {
		if err := w.replace(ctx, replaceStep(ReasonLimitChanged, step.object, entry)); err != nil {
			return err
		}
	}
	return nil
}

// next returns the object to write: the latest mirror with the step's labels and
// annotations, and these drivers. It shares no memory with either.
func (w *writer) next(step Step, drivers []storagev1.CSINodeDriver) *storagev1.CSINode {
	next := *w.mirror
	next.Spec.Drivers = drivers
	if w.result.Mirror == nil { // later writes keep the metadata as admission mutated it
		next.Labels, next.Annotations = step.object.Labels, step.object.Annotations
	}
	return next.DeepCopy()
}

func (w *writer) put(ctx context.Context, step Step, drivers []storagev1.CSINodeDriver) error {
	return w.setReply(w.client.Update(ctx, w.next(step, drivers), metav1.UpdateOptions{}))
}

func (w *writer) setReply(reply *storagev1.CSINode, err error) error {
	if err == nil {
		w.mirror, w.result.Mirror = reply, reply
	}
	return err
}

// isImmutableDriver reports whether the only thing wrong with an update is that
// it changes an entry. Bad content is Invalid too, but names another field.
func isImmutableDriver(err error) bool {
	var status apierrors.APIStatus
	if !apierrors.IsInvalid(err) || !errors.As(err, &status) || status.Status().Details == nil {
		return false
	}
	causes := status.Status().Details.Causes
	for _, cause := range causes {
		if cause.Field != "spec.drivers" || !strings.Contains(cause.Message, "immutable") {
			return false
		}
	}
	return len(causes) > 0
}

// isRefusal reports whether the server rejected a write permanently, so that a retry would not help.
func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsRequestEntityTooLargeError(err)
}
