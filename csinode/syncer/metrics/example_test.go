package metrics_test

import (
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/kubernetes"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
	"github.com/nodekit/nodekit/csinode/syncer/metrics"
)

// Two bindings in one registry, told apart by a label.
func ExampleNewCollector() {
	var physical, virtual kubernetes.Clientset // no request is sent before Start
	registry := prometheus.NewRegistry()
	for _, binding := range []string{"lab", "prod"} {
		id, errs := csinode.Kubeocean("c1", binding)
		if len(errs) > 0 {
			log.Fatal(errs.ToAggregate())
		}
		mirrors, errs := syncer.New(&physical, &virtual, id, syncer.Options{})
		if len(errs) > 0 {
			log.Fatal(errs.ToAggregate())
		}
		prometheus.WrapRegistererWith(prometheus.Labels{"binding": binding}, registry).MustRegister(metrics.NewCollector(mirrors))
	}
	families, err := registry.Gather()
	if err != nil {
		log.Fatal(err)
	}
	for _, family := range families {
		if family.GetName() != "nodekit_csinode_ready" {
			continue
		}
		for _, metric := range family.GetMetric() {
			fmt.Println(metric.GetLabel()[0].GetValue(), metric.GetGauge().GetValue())
		}
	}
	// Output:
	// lab 0
	// prod 0
}
