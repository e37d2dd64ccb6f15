// Command pool-controller keeps a MachineDeployment and its KubeadmConfigTemplate in
// step with a pool. It shows packages bootstrap and ctrlssa under controller-runtime.
//
// A pool is a labelled ConfigMap, as in pool.yaml beside this file:
//
//	kubectl apply -f examples/pool-controller/pool.yaml
//	go run ./examples/pool-controller -namespace default
//
// An edit to a role or a synced label keeps the template's name, so Cluster API
// updates the nodes in place. An edit to a taint or another label makes a new
// template, so Cluster API replaces them. Old templates stay, since MachineSets still
// refer to them.
//
// Deleting the ConfigMap deletes the MachineDeployment, and so the nodes, and the
// templates. Removing its label, or deleting it with --cascade=orphan, leaves them.
// So may --cascade=foreground, where the garbage collector can disown them first.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	namespace := flag.String("namespace", "default", "`namespace` of the pools")
	flag.Parse() // controller-runtime adds -kubeconfig
	log := logr.FromSlogHandler(slog.Default().Handler())
	ctrl.SetLogger(log)
	if err := run(ctrl.SetupSignalHandler(), ctrl.GetConfigOrDie(), *namespace, log); err != nil {
		log.Error(err, "stopping")
		os.Exit(1)
	}
}

// run reconciles pools until ctx ends.
func run(ctx context.Context, config *rest.Config, namespace string, log logr.Logger) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), bootstrapv1.AddToScheme(scheme)); err != nil {
		return err
	}
	hasPoolLabel, err := labels.Parse(poolLabel)
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Logger:  log,
		Cache:   cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}, DefaultLabelSelector: hasPoolLabel},
		Metrics: metrics.Options{BindAddress: "0"},
		// Names matter only to metrics, and their check would keep run from being called twice.
		Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return err
	}
	if err := addPoolController(mgr); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
