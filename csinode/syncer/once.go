package syncer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodekit/nodekit/csinode"
)

// These bound the retries of Once after a transient error.
const (
	maxRounds = 4
	maxPause  = time.Minute // a server can ask for any Retry-After
)

// Report is the outcome of one pass over a binding.
type Report struct {
	// Results has an element for each of the binding's virtual Nodes and mirrors,
	// sorted by name.
	Results []Result
	// Unmirrorable has an error for each physical CSINode that no virtual Node can
	// refer to, by its name. They have no Node, and so do not affect [Report.InStep].
	Unmirrorable map[string]error
}

// InStep reports whether no mirror failed and none has steps left to apply.
func (r Report) InStep() bool {
	return !slices.ContainsFunc(r.Results, func(result Result) bool { return !result.InStep() })
}

// InStep reports whether the mirror was in step, or was brought in step.
func (r Result) InStep() bool {
	return r.Err == nil && (r.Plan.InStep() || len(r.Applied) > 0)
}

// Diff returns what [Syncer.Once] would try to do. It only lists, and fails
// if a list does.
func (s *Syncer) Diff(ctx context.Context) (Report, error) {
	v, err := s.snapshot(ctx)
	if err != nil {
		return Report{}, err
	}
	var results []Result
	for _, name := range v.names(nil) {
		results = append(results, s.preview(ctx, v, name))
	}
	return s.report(v, results), nil
}

func (s *Syncer) preview(ctx context.Context, v *view, name string) Result {
	plan := csinode.Diff(s.id, v.state(name), time.Now())
	if plan.Err != nil {
		return Result{Plan: plan, Err: plan.Err}
	}
	return Result{Plan: plan, Err: s.checkMassDelete(ctx, v, plan)}
}

// Once brings every mirror in step and returns. A mirror that fails is retried
// for a few seconds, blocks no other, and has its error in the report. Once
// itself fails when a cluster cannot be listed or stops answering, or when ctx
// ends. Unless a list failed, the report still has every mirror: one that needed
// a write and was not reached has an error.
func (s *Syncer) Once(ctx context.Context) (Report, error) {
	v, err := s.snapshot(ctx)
	if err != nil {
		return Report{}, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	names := s.initialOrder(ctx, v)
	results := make([]Result, len(names))
	pending := make([]int, len(names))
	for i := range pending {
		pending[i] = i
	}
	for round := 0; ; round++ {
		workqueue.ParallelizeUntil(ctx, s.opts.Workers, len(pending), func(p int) {
			i := pending[p]
			result := s.sync(ctx, v, names[i])
			if !result.attempted() {
				return
			}
			result.Applied = append(results[i].Applied, result.Applied...)
			result.Unconfirmed = result.Unconfirmed || results[i].Unconfirmed
			results[i] = result
			if isRetriable(results[i]) && !gotResponse(results[i].Err) && ctx.Err() == nil {
				if err := s.probe(ctx); err != nil {
					abort(err) // or each remaining mirror would wait for its own timeout
				}
			}
		})
		pending = slices.DeleteFunc(pending, func(i int) bool { return !isRetriable(results[i]) })
		var pause time.Duration
		for _, i := range pending {
			pause = max(pause, backoff(results[i].Err, round))
		}
		if len(pending) == 0 || round+1 == maxRounds || pause > maxPause || ctx.Err() != nil {
			break
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	for i, name := range names {
		if !results[i].attempted() {
			results[i] = s.notAttempted(ctx, v, name)
		}
	}
	return s.report(v, results), context.Cause(ctx)
}

// attempted is false when the context ended before a plan was made.
func (r Result) attempted() bool { return r.Plan.Reason != "" }

func (s *Syncer) notAttempted(ctx context.Context, v *view, name string) Result {
	result := s.preview(ctx, v, name)
	if result.Err == nil && !result.Plan.InStep() {
		result.Err = fmt.Errorf("CSINode %q was not written: %w", name, context.Cause(ctx))
	}
	return result
}

func isRetriable(r Result) bool {
	return r.Err != nil && !waitsForEvent(r.Plan) && (!isPermanent(r.Err) || errors.Is(r.Err, csinode.ErrDriverMissing))
}

// gotResponse reports whether an error shows that nothing is wrong with the connection.
func gotResponse(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) || errors.Is(err, csinode.ErrPostponed)
}

// probe returns an error if a cluster does not answer at all.
func (s *Syncer) probe(ctx context.Context) error {
	sources, _, mirrors := s.resources()
	for _, r := range []resource{mirrors, sources} {
		if _, err := r.page(ctx, metav1.ListOptions{Limit: 1}); err != nil && !gotResponse(err) {
			return fmt.Errorf("%s cluster: stopped answering: %w", r.cluster, err)
		}
	}
	return nil
}

func (s *Syncer) report(v *view, results []Result) Report {
	results = slices.DeleteFunc(results, Result.isUnrelated)
	slices.SortFunc(results, func(a, b Result) int { return strings.Compare(a.Plan.Name, b.Plan.Name) })
	return Report{Results: results, Unmirrorable: s.unmirrorable(v)}
}

func (s *Syncer) unmirrorable(v *view) map[string]error {
	errs := map[string]error{}
	for _, name := range v.sources.ListKeys() {
		if err := s.id.CheckSourceName(name); err != nil {
			errs[name] = err
		}
	}
	return errs
}
