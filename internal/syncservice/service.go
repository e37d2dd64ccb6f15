// Package syncservice runs the CSINode syncer as a process: credentials, logs,
// probes, metrics and leader election.
package syncservice

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
	"github.com/nodekit/nodekit/csinode/syncer/metrics"
)

// Options are a service's own. The zero value opens no port and elects no leader.
type Options struct {
	// HealthAddress serves /healthz and /readyz, and MetricsAddress /metrics.
	// They may be the same.
	HealthAddress, MetricsAddress string
	// Lease, if set, names the Lease in the virtual cluster that replicas compete for.
	Lease, LeaseNamespace string
}

type service struct {
	virtual *Cluster
	syncer  *syncer.Syncer
	log     *slog.Logger

	electing    bool
	knowsLeader atomic.Bool
}

// Run syncs until ctx ends, and then returns nil. syncOpts.Logger must be set.
func Run(ctx context.Context, physical, virtual *Cluster, id *csinode.Identity, syncOpts syncer.Options, opts Options) error {
	mirrors, errs := syncer.New(physical.Client, virtual.Client, id, syncOpts)
	if len(errs) > 0 {
		return errs.ToAggregate()
	}
	s := &service{virtual: virtual, syncer: mirrors, log: syncOpts.Logger, electing: opts.Lease != ""}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		metrics.NewCollector(mirrors),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)

	muxes := map[string]*http.ServeMux{opts.HealthAddress: http.NewServeMux(), opts.MetricsAddress: http.NewServeMux()}
	muxes[opts.HealthAddress].HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	muxes[opts.HealthAddress].HandleFunc("GET /readyz", s.serveReady)
	muxes[opts.MetricsAddress].Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	delete(muxes, "")
	for address, mux := range muxes {
		stop, err := s.listen(ctx, address, mux)
		if err != nil {
			return err
		}
		defer stop()
	}

	var err error
	if !s.electing {
		err = s.syncer.Start(ctx)
	} else {
		err = s.whileLeading(ctx, opts.LeaseNamespace, opts.Lease)
	}
	if err == nil {
		s.log.Info("Stopped")
	}
	return err
}

func (s *service) listen(ctx context.Context, address string, handler http.Handler) (stop func(), err error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving probes or metrics: %w", err)
	}
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("Stopped serving", "address", address, "err", err)
		}
	}()
	s.log.Info("Listening", "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}

func (s *service) serveReady(w http.ResponseWriter, r *http.Request) {
	state, err := "ok", error(nil)
	switch {
	case !s.electing || s.syncer.Started():
		err = s.syncer.Ready()
	case !s.knowsLeader.Load():
		err = errors.New("virtual cluster: the Lease has not been read or acquired yet")
	default:
		state, err = "ok: standing by", s.syncer.ReadyCheck(r)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, state)
}
