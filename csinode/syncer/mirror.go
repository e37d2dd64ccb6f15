package syncer

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodekit/nodekit/csinode"
)

// SyncMirror brings the mirror of one virtual Node in step now, and so creates it
// for a new Node. It reads from the servers, and works with or without
// [Syncer.Start]. A Node whose source does not exist yet is no error: the plan's
// reason is [csinode.ReasonNoSource]. The error is the Result's.
func (s *Syncer) SyncMirror(ctx context.Context, nodeName string) (Result, error) {
	return s.runNow(ctx, nodeName, func(m *mirrorState) Result {
		m.deletedForNode, m.deletedUntil = "", time.Time{}
		return s.reconcile(ctx, nil, nodeName, m)
	})
}

// DeleteMirror deletes the mirror of a virtual Node that is gone or about to go,
// if the mirror is this identity's. It needs only the virtual cluster. A running
// Syncer does not create the mirror again for the same Node during one resync
// period, unless [Syncer.SyncMirror] asks for it. The error is the Result's.
func (s *Syncer) DeleteMirror(ctx context.Context, nodeName string) (Result, error) {
	return s.runNow(ctx, nodeName, func(m *mirrorState) Result {
		node, err := s.getNode(ctx, nodeName).Get()
		if err != nil {
			return Result{
				Plan: csinode.Plan{Name: nodeName, Reason: csinode.ReasonUnreadable},
				Err:  fmt.Errorf("virtual cluster: reading Node %q: %w", nodeName, err),
			}
		}
		result := s.write(ctx, m, func(bool) (csinode.Plan, error) {
			state := csinode.State{Node: csinode.Absent[corev1.Node](nodeName), Mirror: s.getMirror(ctx, nodeName)}
			// With the Node gone, the source makes no difference.
			state.Source = csinode.Absent[storagev1.CSINode](s.id.SourceName(state.Node, state.Mirror))
			return csinode.Diff(s.id, state, time.Now()), nil
		})
		if result.Err == nil {
			m.lastSource = nil
			if node != nil {
				m.deletedForNode, m.deletedUntil = node.UID, time.Now().Add(s.opts.Resync)
			}
		}
		return result
	})
}

// runNow runs the work of SyncMirror or DeleteMirror, outside the queue.
func (s *Syncer) runNow(ctx context.Context, name string, work func(*mirrorState) Result) (Result, error) {
	if faults := validation.IsDNS1123Subdomain(name); len(faults) > 0 {
		err := fmt.Errorf("virtual cluster: %q cannot be the name of a Node: %s", name, faults[0])
		return Result{Plan: csinode.Plan{Name: name}, Err: err}, err
	}
	result := s.attempt(ctx, name, func(m *mirrorState) Result {
		result := work(m)
		if !s.started.Load() {
			// The other fields matter only to the caches and workers of Start, and nothing else would clear them.
			*m = mirrorState{
				lastSource: m.lastSource, failure: m.failure, missingDriver: m.missingDriver, missingLabels: m.missingLabels,
			}
		}
		return result
	})
	if c := s.controller.Load(); c != nil && result.Err != nil {
		c.retry(name, result.Err) // the caller may not retry, and a driver may be missing
	}
	return result, result.Err
}
