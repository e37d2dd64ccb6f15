// Command embed-syncer runs the CSINode syncer in a controller-runtime manager, with
// leader election, a readiness probe and metrics.
//
//	go run ./examples/embed-syncer physical.yaml virtual.yaml c1 prod
package main

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
	"github.com/nodekit/nodekit/csinode/syncer/metrics"
)

func main() {
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(ctrl.SetupSignalHandler(), os.Args[1:], "127.0.0.1:8081", "127.0.0.1:8080"); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string, probeAddress, metricsAddress string) error {
	if len(args) != 4 {
		return errors.New("usage: embed-syncer PHYSICAL-KUBECONFIG VIRTUAL-KUBECONFIG CLUSTER-ID BINDING")
	}
	_, physical, err := connect(args[0])
	if err != nil {
		return err
	}
	config, virtual, err := connect(args[1])
	if err != nil {
		return err
	}
	id, errs := csinode.Kubeocean(args[2], args[3])
	if len(errs) > 0 {
		return errs.ToAggregate()
	}
	mirrors, errs := syncer.New(physical, virtual, id, syncer.Options{Workers: 4})
	if len(errs) > 0 {
		return errs.ToAggregate()
	}

	manager, err := ctrl.NewManager(config, ctrl.Options{
		LeaderElection:                true,
		LeaderElectionID:              "embed-syncer",
		LeaderElectionNamespace:       "default",
		LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress:        probeAddress,
		Metrics:                       metricsserver.Options{BindAddress: metricsAddress},
	})
	if err != nil {
		return err
	}
	collector := metrics.NewCollector(mirrors)
	defer ctrlmetrics.Registry.Unregister(collector)
	if err := errors.Join(
		manager.Add(mirrors), // it starts on the leader alone
		manager.AddReadyzCheck("csinode", mirrors.ReadyCheck),
		ctrlmetrics.Registry.Register(collector),
	); err != nil {
		return err
	}
	return manager.Start(ctx)
}

func connect(kubeconfig string) (*rest.Config, kubernetes.Interface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	config.QPS = -1 // at the default of 5 a second, 5,000 mirrors take 17 minutes
	client, err := kubernetes.NewForConfig(config)
	return config, client, err
}
