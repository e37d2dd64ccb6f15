package syncer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodekit/nodekit/csinode"
)

const (
	// maxAttempts bounds the immediate retries of one mirror.
	maxAttempts = 3
	// noVersion stands for the resourceVersion of an object that does not exist.
	noVersion = "none"
)

// errDelayed ends an attempt that must wait for Options.DeleteDelay, or for the backoff
// after a refused write. It does not count as a failure.
var errDelayed = errors.New("write delayed")

var errMutated = errors.New("the server did not store what was written; check mutating admission policies and webhooks")

// sync brings one mirror in step, starting from a view.
func (s *Syncer) sync(ctx context.Context, v *view, name string) Result {
	return s.attempt(ctx, name, func(m *mirrorState) Result { return s.reconcile(ctx, v, name, m) })
}

// attempt runs work under the mirror's lock, and records the result.
func (s *Syncer) attempt(ctx context.Context, name string, work func(*mirrorState) Result) Result {
	result := Result{Plan: csinode.Plan{Name: name}}
	if err := s.mirrors.with(ctx, name, func(m *mirrorState) {
		result = work(m)
		s.record(ctx, m, result)
	}); err != nil {
		result.Err = err
	}
	return result
}

// reconcile plans from the view. It reads from the servers instead if v is nil,
// on a retry, and before it removes a driver's entry.
func (s *Syncer) reconcile(ctx context.Context, v *view, name string, m *mirrorState) Result {
	var state csinode.State
	result := s.write(ctx, m, func(retrying bool) (csinode.Plan, error) {
		if v != nil && !retrying {
			state = s.cachedState(ctx, v, name, m)
			plan := s.plan(state, m)
			// A held deletion is retried again and again, so it returns here, before any request.
			if err := s.checkDelay(ctx, v, state, plan, m); err != nil || !removesDriver(plan, state) {
				return plan, err
			}
		}
		state = csinode.State{Node: s.getNode(ctx, name), Mirror: s.getMirror(ctx, name)}
		if source := s.id.SourceName(state.Node, state.Mirror); source != "" {
			state.Source = get(ctx, s.opts.RequestTimeout, s.physical.StorageV1().CSINodes().Get, source)
		}
		plan := s.plan(state, m)
		return plan, s.checkDelay(ctx, v, state, plan, m)
	})
	if result.Err == nil && result.reply != nil {
		result.Err = s.checkStored(state, result.reply)
	}
	if isPermanent(result.Err) && !errors.Is(result.Err, csinode.ErrDriverMissing) && result.reply != nil {
		source, _ := state.Source.Get()
		m.refused = refusal{
			source: versionOf(source), mirror: versionOf(result.reply),
			count: m.refused.count + 1, until: time.Now().Add(backoff(result.Err, m.refused.count)),
		}
	}
	if result.Err == nil {
		m.lastSource, m.refused = nil, refusal{}
		if result.Plan.Reason == csinode.ReasonInStep || len(result.Applied) > 0 && !result.Plan.Has(csinode.ActionDelete) {
			m.lastSource, _ = state.Source.Get()
		}
	}
	return result
}

// checkStored returns an error if what the server stored for a write is not in step.
func (s *Syncer) checkStored(state csinode.State, stored *storagev1.CSINode) error {
	state.Mirror = csinode.Found(stored)
	switch plan := csinode.Diff(s.id, state, time.Time{}); {
	case plan.Err != nil:
		return fmt.Errorf("%w: %w", plan.Err, errMutated)
	case len(plan.Steps) > 0:
		return fmt.Errorf("virtual cluster: CSINode %q still needs a change (%s): %w", plan.Name, plan.Steps[0].Message, errMutated)
	}
	return nil
}

// removesDriver reports whether a plan takes a driver's entry away, if only briefly.
// Pods that are bound meanwhile stay bound, so such a plan must not rest on a cache.
func removesDriver(plan csinode.Plan, state csinode.State) bool {
	if !plan.Has(csinode.ActionUpdate) {
		return plan.Has(csinode.ActionDelete) || plan.Has(csinode.ActionReplaceDriver)
	}
	// Diff plans an update only when it has both.
	mirror, _ := state.Mirror.Get()
	source, _ := state.Source.Get()
	notInSource := func(have storagev1.CSINodeDriver) bool {
		return !slices.ContainsFunc(source.Spec.Drivers, func(want storagev1.CSINodeDriver) bool { return want.Name == have.Name })
	}
	return plan.Has(csinode.ActionReplaceDriver) || slices.ContainsFunc(mirror.Spec.Drivers, notInSource)
}

// write applies a plan, and asks for another at once if the first was stale or
// left a driver missing.
func (s *Syncer) write(ctx context.Context, m *mirrorState, makePlan func(retrying bool) (csinode.Plan, error)) Result {
	var result Result
	for attempt := 1; ; attempt++ {
		result.Plan, result.Err = makePlan(attempt > 1)
		if result.Err != nil {
			// The gate must see every plan, or it would wait for a driver that is no longer wanted.
			held := result.Plan
			held.Steps = nil
			_, _ = csinode.Apply(ctx, s.writer, held, s.gate) // writes nothing
			m.missingDriver = false
			return result
		}
		applied, err := csinode.Apply(ctx, s.writer, result.Plan, s.gate)
		if m.missingDriver && result.Plan.Reason == csinode.ReasonUnreadable {
			err = fmt.Errorf("%w; %w", err, csinode.ErrDriverMissing)
		}
		m.missingDriver = errors.Is(err, csinode.ErrDriverMissing)
		result.Applied, result.reply, result.Err = append(result.Applied, applied.Steps...), applied.Mirror, err
		if len(result.Plan.Steps) == 0 {
			return result
		}
		result.Unconfirmed = result.Unconfirmed || mayHaveWritten(err)
		m.cacheStale, m.writtenVersion = true, ""
		if err == nil {
			m.writtenVersion = versionOf(applied.Mirror)
		}
		if attempt == maxAttempts || ctx.Err() != nil || !retryAtOnce(err) {
			return result
		}
	}
}

// cachedState reads from the view, but gets the mirror from the server until the view has the last write.
func (s *Syncer) cachedState(ctx context.Context, v *view, name string, m *mirrorState) csinode.State {
	state := v.state(name)
	if !m.cacheStale {
		return state
	}
	cached, _ := state.Mirror.Get()
	if versionOf(cached) != m.writtenVersion {
		state.Mirror = s.getMirror(ctx, name)
		state.Source = lookup[storagev1.CSINode](v.sources, s.id.SourceName(state.Node, state.Mirror))
		if live, err := state.Mirror.Get(); err != nil || versionOf(live) != versionOf(cached) {
			return state
		}
	}
	m.cacheStale, m.writtenVersion = false, ""
	return state
}

// plan is csinode.Diff, in which a Node counts as absent for a while after DeleteMirror.
func (s *Syncer) plan(state csinode.State, m *mirrorState) csinode.Plan {
	now := time.Now()
	if node, err := state.Node.Get(); err == nil && !m.deletedUntil.IsZero() {
		if node != nil && node.UID == m.deletedForNode && now.Before(m.deletedUntil) {
			state.Node = csinode.Absent[corev1.Node](node.Name)
		} else {
			m.deletedForNode, m.deletedUntil = "", time.Time{}
		}
	}
	state.LastSource = m.lastSource
	return csinode.Diff(s.id, state, now)
}

// checkDelay returns an error while a plan must wait: a deletion for DeleteDelay or the
// mass-deletion guard, and a refused write for its backoff.
func (s *Syncer) checkDelay(ctx context.Context, v *view, state csinode.State, plan csinode.Plan, m *mirrorState) error {
	if plan.Reason != csinode.ReasonSourceGone {
		if plan.Reason != csinode.ReasonUnreadable {
			m.goneSince = time.Time{}
		}
		if v != nil && v.watched && len(plan.Steps) > 0 && !plan.Has(csinode.ActionDelete) && m.refused.inBackoff(state) {
			return errDelayed
		}
		return nil
	}
	if v != nil && v.watched {
		if m.goneSince.IsZero() {
			m.goneSince = time.Now()
		}
		if time.Since(m.goneSince) < s.opts.DeleteDelay {
			return errDelayed
		}
	}
	return s.checkMassDelete(ctx, v, plan)
}

func versionOf(object *storagev1.CSINode) string {
	if object == nil {
		return noVersion
	}
	return object.ResourceVersion
}

// mayHaveWritten reports whether the server may have stored a write of an Apply that failed.
func mayHaveWritten(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code >= http.StatusInternalServerError || errors.Is(err, csinode.ErrDriverMissing)
	}
	return err != nil && !errors.Is(err, csinode.ErrPostponed)
}

func retryAtOnce(err error) bool {
	if _, asked := apierrors.SuggestsClientDelay(err); asked {
		return false
	}
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) ||
		errors.Is(err, csinode.ErrDriverMissing)
}
