package ssa

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Client reads and patches the objects of one resource in one namespace.
// client-go's dynamic.ResourceInterface satisfies it. Get must not use a cache.
type Client interface {
	Get(ctx context.Context, name string, options metav1.GetOptions, subresources ...string) (*unstructured.Unstructured, error)
	Patch(ctx context.Context, name string, pt types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (*unstructured.Unstructured, error)
}

// Result says what a call did.
type Result struct {
	// Object is the newest state that the call saw; pass it to the next step. If
	// no request was needed, it may be the very object that was passed in.
	Object *unstructured.Unstructured
	// Changed reports whether anything was written. It holds on an error too.
	Changed bool
	// Plan is the change of ownership that was written or previewed, if any.
	Plan Plan
	// Warnings holds those of Plan, and those of the call itself.
	Warnings []Warning
}

// nodekitManager is the field manager of the requests that should own no field.
const nodekitManager = "nodekit"

// maxAttempts bounds the tries of one call, which then returns the conflict.
const maxAttempts = 10

// Write carries out the plan that a function such as PlanDrop makes. It plans on
// a fresh read, plans again after a conflict, and checks the server's reply.
func Write(ctx context.Context, c Client, live Object, plan func(live Object) (Plan, error)) (Result, error) {
	s := &session{client: c}
	return s.run(ctx, live, func() error {
		p, err := plan(s.Object)
		if err != nil {
			return err
		}
		return s.write(ctx, p)
	})
}

// session sends the requests of one call, and builds its Result.
type session struct {
	client  Client
	offline bool
	Result
}

// run repeats step on a fresh read until it meets no conflict. The caller's copy
// is never the basis of a write: it may be stale, stripped, or of a type that drops fields.
func (s *session) run(ctx context.Context, live Object, step func() error) (Result, error) {
	if isNil(live) {
		return Result{}, errNilObject
	}
	err := retry(ctx, func() error {
		current, err := s.client.Get(ctx, live.GetName(), metav1.GetOptions{})
		if err != nil {
			return err
		}
		if uid := live.GetUID(); uid != "" && uid != current.GetUID() {
			return fmt.Errorf("%w: its uid was %s and is now %s", ErrReplaced, uid, current.GetUID())
		}
		s.Object = current
		return step()
	})
	return s.Result, withObjectName(live, err)
}

func retry(ctx context.Context, attempt func() error) error {
	backoff := wait.Backoff{Duration: 5 * time.Millisecond, Factor: 1.6, Jitter: 1, Steps: maxAttempts}
	for n := 1; ; n++ {
		err := attempt()
		if !apierrors.IsConflict(err) || n == maxAttempts {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(backoff.Step()):
		}
	}
}

// withObjectName prefixes an error with the object's kind, namespace and name.
func withObjectName(obj Object, err error) error {
	if err == nil {
		return nil
	}
	_, kind := typeOf(obj)
	parts := slices.DeleteFunc([]string{kind, obj.GetNamespace(), obj.GetName()}, func(s string) bool { return s == "" })
	if len(parts) == 0 {
		return err
	}
	return fmt.Errorf("%s: %w", strings.Join(parts, "/"), err)
}

// whyNoDryRun returns "" if the object's server may be sent a dry run.
func (s *session) whyNoDryRun() string {
	switch {
	case s.Object.GroupVersionKind().Group == "apps.cozystack.io":
		return "apps.cozystack.io may store a dry run and is never sent one"
	case s.offline:
		return "dry runs are turned off"
	}
	return ""
}

// isRefusal reports whether the server rejected a request permanently, so that a retry would not help.
func isRefusal(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	switch status.Status().Code {
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	case http.StatusInternalServerError:
		return isSchemaMismatch(err)
	}
	return status.Status().Code/100 == 4 || status.Status().Code == http.StatusNotImplemented
}

// dryRunStopsWrite reports whether a dry run's error should stop the write. A refusal does not,
// since the server may refuse only dry runs.
func dryRunStopsWrite(dryRunErr error) bool {
	return apierrors.IsConflict(dryRunErr) || dryRunErr != nil && !isRefusal(dryRunErr)
}

// isSchemaMismatch recognises an apply whose body does not fit the schema, which the server answers with 500.
func isSchemaMismatch(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

// patchOptions returns the options of a write, or of its dry run.
func patchOptions(manager string, dryRun bool) metav1.PatchOptions {
	options := metav1.PatchOptions{FieldManager: manager}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return options
}

// apply sends a forced apply: a controller is the authority on the fields that it states.
func (s *session) apply(ctx context.Context, manager string, body map[string]any, dryRun bool) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	options := patchOptions(manager, dryRun)
	options.Force = new(true)
	sent := &unstructured.Unstructured{Object: body}
	reply, err := s.client.Patch(ctx, sent.GetName(), types.ApplyPatchType, data, options)
	return reply, withholdSecrets(sent, err)
}

// emptyApply returns an apply body with no fields, and with the object's uid and resourceVersion as preconditions.
func (s *session) emptyApply() map[string]any {
	return map[string]any{"apiVersion": s.Object.GetAPIVersion(), "kind": s.Object.GetKind(), "metadata": map[string]any{
		"name": s.Object.GetName(), "uid": string(s.Object.GetUID()), "resourceVersion": s.Object.GetResourceVersion(),
	}}
}

func (s *session) setReply(reply *unstructured.Unstructured) {
	s.Changed = s.Changed || s.Object == nil || reply.GetResourceVersion() != s.Object.GetResourceVersion()
	s.Object = reply
}

// withholdSecrets drops the server's message from an error about a Secret,
// since validators and webhooks quote values.
func withholdSecrets(obj Object, err error) error {
	var failure apierrors.APIStatus
	if !isSecret(typeOf(obj)) || !errors.As(err, &failure) {
		return err
	}
	status := metav1.Status{Status: metav1.StatusFailure, Code: failure.Status().Code, Reason: failure.Status().Reason}
	if status.Code == http.StatusInternalServerError && isRefusal(err) {
		status.Code, status.Reason = http.StatusBadRequest, metav1.StatusReasonBadRequest
	}
	status.Message = fmt.Sprintf("the server answered %d %s (its message is withheld, as it could quote the Secret)",
		status.Code, http.StatusText(int(status.Code)))
	return &apierrors.StatusError{ErrStatus: status}
}

func (s *session) write(ctx context.Context, p Plan) error {
	if p.Patch != nil {
		want, errs := decodeEntries(p.ManagedFields)
		if len(errs) > 0 {
			return errs.ToAggregate()
		}
		if err := s.mergePatch(ctx, p.Patch, want); err != nil {
			return err
		}
	}
	if p.Patch != nil || s.Plan.Patch == nil {
		s.Plan, s.Warnings = p, slices.Clone(p.Warnings)
	}
	return nil
}

// mergePatch sends a merge patch, and checks that the reply has the entries in want.
func (s *session) mergePatch(ctx context.Context, patch []byte, want []*entry) error {
	send := func(dryRun bool) (*unstructured.Unstructured, error) {
		reply, err := s.client.Patch(ctx, s.Object.GetName(), types.MergePatchType, patch, patchOptions(nodekitManager, dryRun))
		return reply, withholdSecrets(s.Object, err)
	}
	// If the server cannot convert to the version of one entry, it accepts the patch and erases them all.
	foreign := slices.IndexFunc(want, func(e *entry) bool { return e.APIVersion != s.Object.GetAPIVersion() })
	if foreign >= 0 && s.whyNoDryRun() == "" {
		reply, err := send(true)
		if dryRunStopsWrite(err) {
			return err
		}
		if err == nil && len(reply.GetManagedFields()) == 0 {
			return fmt.Errorf("%w in a dry run, so nothing was written: it would erase every entry; "+
				"either %s was removed, and its entries need relabelling, or a conversion webhook is failing",
				ErrUnexpectedReply, printable(want[foreign].APIVersion))
		}
	}
	reply, err := send(false)
	if err != nil {
		return err
	}
	s.setReply(reply)
	got, err := readReply(reply)
	if err != nil {
		return err
	}
	for _, e := range want {
		if !sameFields(e.set, got.find(e.Owner).fields()) {
			return fmt.Errorf("%w: the fields of %s differ", ErrUnexpectedReply, e.Owner)
		}
	}
	for _, e := range got.entries {
		if !slices.ContainsFunc(want, func(w *entry) bool { return w.identity() == e.identity() }) {
			return fmt.Errorf("%w: it has an entry for %s", ErrUnexpectedReply, e.Owner)
		}
	}
	return nil
}

func readReply(reply Object) (*entryList, error) {
	l, err := readEntries(reply)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnexpectedReply, err)
	}
	return l, nil
}

// sameFields compares two sets. If a container has become atomic, the server replaces the
// fields in it with the container itself, which counts as the same.
func sameFields(want, got *fieldpath.Set) bool {
	if want == nil || got == nil || want.Equals(got) {
		return (want == nil) == (got == nil)
	}
	same := filter(got, func(b branch) bool { return !branchAt(want, b.element).exists() }) == nil
	each(want, func(w branch) {
		g := branchAt(got, w.element)
		atomic := g.member && g.below == nil
		same = same && (atomic || w.member == g.member && sameFields(w.below, g.below))
	})
	return same
}

// applyAndCheck applies, and makes sure that the server went on tracking the object's owners.
func (s *session) applyAndCheck(ctx context.Context, manager string, body map[string]any, before *entryList) (*entryList, error) {
	reply, err := s.apply(ctx, manager, body, false)
	if err != nil {
		return nil, err
	}
	s.setReply(reply)
	after, err := readReply(reply)
	if err != nil {
		return nil, err
	}
	for _, e := range after.entries {
		if e.Manager == beforeFirstApply && before.find(e.Owner) == nil {
			return nil, fmt.Errorf("%w: it credited the fields to %s", ErrUnexpectedReply, beforeFirstApply)
		}
	}
	return after, nil
}
