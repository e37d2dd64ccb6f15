package syncer

import (
	"context"
	"errors"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const standbyTimeout = 5 * time.Second

// Status is a count of what a running Syncer sees.
type Status struct {
	// Nodes is the number of virtual Nodes of this identity.
	Nodes int
	// MissingSources is how many of those Nodes have no source.
	MissingSources int
	// Failing is the number of mirrors whose last attempt ended in an error.
	Failing int
	// Queued is the number of mirrors that wait for a worker.
	Queued int
}

// Status returns zeros until [Syncer.Start] has filled its caches.
func (s *Syncer) Status() Status {
	c := s.controller.Load()
	if c == nil || !c.synced.Load() {
		return Status{}
	}
	count := c.view.count()
	return Status{Nodes: count.nodes, MissingSources: count.missing, Failing: int(s.mirrors.failing.Load()), Queued: c.queue.Len()}
}

// Ready returns nil while [Syncer.Start] has full caches and is watching both
// clusters. Otherwise the error names the cluster, the resource and the cause.
// A mirror that fails does not make the Syncer unready.
//
// Under leader election, give a probe [Syncer.ReadyCheck] instead.
func (s *Syncer) Ready() error {
	c := s.controller.Load()
	if c == nil {
		return errors.New("the syncer is not running")
	}
	var errs []error
	for _, w := range c.watchers {
		errs = append(errs, w.health())
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if !c.synced.Load() {
		return errors.New("the caches are being filled")
	}
	return nil
}

// Started reports whether [Syncer.Start] has been called. Under leader election it
// tells the leader from a standby.
func (s *Syncer) Started() bool { return s.started.Load() }

// ReadyCheck is a readiness probe that a standby can pass, as a rolling update needs.
// It fits controller-runtime's healthz.Checker:
//
//	manager.AddReadyzCheck("csinode", mirrors.ReadyCheck)
//
// Once [Syncer.Start] has been called it is [Syncer.Ready]. Until then it lists one
// object of each kind, so that a replica whose credentials do not work is not ready.
func (s *Syncer) ReadyCheck(req *http.Request) error {
	if s.Started() {
		return s.Ready()
	}
	ctx, cancel := context.WithTimeout(req.Context(), standbyTimeout)
	defer cancel()
	var errs []error
	sources, nodes, mirrors := s.resources()
	for _, r := range []resource{sources, nodes, mirrors} {
		if _, err := r.page(ctx, metav1.ListOptions{Limit: 1}); err != nil {
			errs = append(errs, r.wrapError("listing", err))
		}
	}
	return errors.Join(errs...)
}
