package syncservice

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
)

const metricPrefix = "nodekit_csinode_"

type metrics struct {
	handler http.Handler
	steps   *prometheus.CounterVec
	errors  prometheus.Counter
}

func newMetrics(s *service) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	register := promauto.With(registry)
	gauge := func(name, help string, value func() int) {
		register.NewGaugeFunc(prometheus.GaugeOpts{Name: metricPrefix + name, Help: help}, func() float64 { return float64(value()) })
	}
	gauge("leader", "1 if this replica is the one that syncs.", func() int { return oneIf(s.leading.Load()) })
	gauge("ready", "1 if this replica is syncing and watches both clusters.", func() int { return oneIf(s.syncer.Ready() == nil) })
	gauge("nodes", "Virtual Nodes of this binding.", func() int { return s.syncer.Status().Nodes })
	gauge("missing_sources", "Virtual Nodes that have no physical CSINode.", func() int { return s.syncer.Status().MissingSources })
	gauge("failing_mirrors", "Mirrors whose last attempt ended in an error.", func() int { return s.syncer.Status().Failing })
	gauge("queue_depth", "Mirrors that wait for a worker.", func() int { return s.syncer.Status().Queued })

	m := &metrics{
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		steps:   register.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + "steps_total", Help: "Steps written, by action."}, []string{"action"}),
		errors:  register.NewCounter(prometheus.CounterOpts{Name: metricPrefix + "errors_total", Help: "Attempts that left a mirror out of step."}),
	}
	// A series that starts at 0 lets rate() see the first step.
	for _, action := range []csinode.Action{csinode.ActionCreate, csinode.ActionUpdate, csinode.ActionReplaceDriver, csinode.ActionDelete} {
		m.steps.WithLabelValues(string(action))
	}
	return m
}

func (m *metrics) count(result syncer.Result) {
	for _, step := range result.Applied {
		m.steps.WithLabelValues(string(step.Action)).Inc()
	}
	if result.Err != nil {
		m.errors.Inc()
	}
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
