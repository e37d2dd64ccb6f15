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

// Once returns to a mirror whose failure may pass, within these bounds.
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
	// refer to, by its name. Having no Node, these put nothing out of step.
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

// Diff returns what [Syncer.Once] would set out to do. It only lists, and fails
// if a list does.
func (s *Syncer) Diff(ctx context.Context) (Report, error) {
	v, err := s.snapshot(ctx)
	if err != nil {
		return Report{}, err
	}
	var results []Result
	for _, name := range v.names(nil) {
		plan := csinode.Diff(s.id, v.state(name), time.Now())
		result := Result{Plan: plan, Err: plan.Err}
		if result.Err == nil {
			result.Err = s.checkMassDelete(ctx, v, plan)
		}
		results = append(results, result)
	}
	return s.report(v, results), nil
}

// Once brings every mirror in step and returns. A mirror that fails is retried
// for a few seconds, holds up no other, and has its error in the report. Once
// itself fails when a cluster cannot be listed or stops answering, or when ctx
// ends. The report then holds the mirrors that it had reached.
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
			earlier := results[i].Applied
			results[i] = s.sync(ctx, v, names[i])
			results[i].Applied = append(earlier, results[i].Applied...)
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
			return s.report(v, results), context.Cause(ctx)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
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
	results = slices.DeleteFunc(results, func(r Result) bool {
		return r.Plan.Name == "" || r.Plan.Reason == csinode.ReasonUnrelated && len(r.Applied) == 0
	})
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
