// Package metrics exposes a [syncer.Syncer] to Prometheus. It is a package of its
// own so that the syncer does not link the Prometheus client.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
)

// NewCollector returns the nodekit_csinode_* metrics of s. To register those of
// several Syncers, give each a label with [prometheus.WrapRegistererWith].
func NewCollector(s *syncer.Syncer) prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		emit := func(kind prometheus.ValueType, name, help string, value int, labels prometheus.Labels) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("nodekit_csinode_"+name, help, nil, labels), kind, float64(value))
		}
		gauge := func(name, help string, value int) { emit(prometheus.GaugeValue, name, help, value, nil) }

		status, totals := s.Status(), s.Totals()
		gauge("leader", "1 if this replica is the one that syncs.", oneIf(s.Started()))
		gauge("ready", "1 if this replica is syncing and watches both clusters.", oneIf(s.Ready() == nil))
		gauge("nodes", "Virtual Nodes of this binding.", status.Nodes)
		gauge("missing_sources", "Virtual Nodes that have no physical CSINode.", status.MissingSources)
		gauge("failing_mirrors", "Mirrors whose last attempt ended in an error.", status.Failing)
		gauge("queue_depth", "Mirrors that wait for a worker.", status.Queued)
		emit(prometheus.CounterValue, "errors_total", "Attempts that left a mirror out of step.", totals.Errors, nil)
		// A series that starts at 0 lets rate() see the first step.
		for _, action := range []csinode.Action{csinode.ActionCreate, csinode.ActionUpdate, csinode.ActionReplaceDriver, csinode.ActionDelete} {
			emit(prometheus.CounterValue, "steps_total", "Steps written, by action.", totals.Steps[action], prometheus.Labels{"action": string(action)})
		}
	})
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
