package syncer

import (
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodekit/nodekit/csinode"
)

// isPermanent reports whether a failure will stay until somebody changes something.
func isPermanent(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsRequestEntityTooLargeError(err) || errors.Is(err, ErrMassDelete) || errors.Is(err, errMutated)
}

// waitsForEvent reports whether only a change to a watched object can end a failure.
func waitsForEvent(plan csinode.Plan) bool {
	return plan.Err != nil && plan.Reason != csinode.ReasonUnreadable
}

// backoff is the pause before the next attempt, after some earlier failures in a row.
func backoff(err error, earlier int) time.Duration {
	first, longest := 200*time.Millisecond, 5*time.Minute
	switch {
	case errors.Is(err, csinode.ErrDriverMissing):
		first, longest = 50*time.Millisecond, 5*time.Second
	case errors.Is(err, csinode.ErrPostponed):
		longest = 30 * time.Second
	case errors.Is(err, ErrMassDelete):
		first, longest = time.Second, 30*time.Second
	case isPermanent(err):
		first = 5 * time.Second
	}
	delay := min(first<<min(earlier, 20), longest)
	if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
		delay = max(delay, time.Duration(seconds)*time.Second)
	}
	return wait.Jitter(delay, 0.2)
}

// retries is both the work queue's rate limiter and its ordering. Both depend on a mirror's
// last error: one that lacks a driver has the shortest backoff, and goes to the front.
type retries struct {
	mu       sync.Mutex
	failures map[string]failure

	// The work queue guards these.
	urgent, rest workqueue.Queue[string]
}

type failure struct {
	err   error
	count int
}

func newRetries() *retries {
	return &retries{
		failures: map[string]failure{},
		urgent:   workqueue.DefaultQueue[string](),
		rest:     workqueue.DefaultQueue[string](),
	}
}

func (r *retries) failed(name string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures[name] = failure{err: err, count: r.failures[name].count + 1}
}

func (r *retries) last(name string) failure {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failures[name]
}

func (r *retries) When(name string) time.Duration {
	last := r.last(name)
	return backoff(last.err, max(0, last.count-1))
}

func (r *retries) NumRequeues(name string) int { return r.last(name).count }

func (r *retries) Forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.failures, name)
}

func (r *retries) Touch(string) {}

func (r *retries) Len() int { return r.urgent.Len() + r.rest.Len() }

func (r *retries) Push(name string) {
	if errors.Is(r.last(name).err, csinode.ErrDriverMissing) {
		r.urgent.Push(name)
	} else {
		r.rest.Push(name)
	}
}

func (r *retries) Pop() string {
	if r.urgent.Len() > 0 {
		return r.urgent.Pop()
	}
	return r.rest.Pop()
}

func (r *retries) queue() workqueue.TypedRateLimitingInterface[string] {
	ordered := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[string]{Queue: r})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[string]{Queue: ordered})
	return workqueue.NewTypedRateLimitingQueueWithConfig(r, workqueue.TypedRateLimitingQueueConfig[string]{DelayingQueue: delaying})
}
