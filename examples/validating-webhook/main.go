// Command validating-webhook refuses an edit to a MachineDeployment that would leave a
// workload with no pool. It shows package plan on objects in memory.
//
// It serves /validate for UPDATE of machinedeployments, and suits a cluster that manages
// its own machines. Where the workloads are in another cluster, list them from there.
//
//	go run ./examples/validating-webhook -cert-dir /certs -host 0.0.0.0
package main

import (
	"context"
	"flag"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	var opts webhook.Options
	flag.StringVar(&opts.Host, "host", "127.0.0.1", "`address` to listen on")
	flag.IntVar(&opts.Port, "port", 9443, "`port` to listen on")
	flag.StringVar(&opts.CertDir, "cert-dir", "", "`folder` with tls.crt and tls.key")
	flag.Parse() // controller-runtime adds -kubeconfig
	log := logr.FromSlogHandler(slog.Default().Handler())
	ctrl.SetLogger(log)
	if err := run(ctrl.SetupSignalHandler(), ctrl.GetConfigOrDie(), opts); err != nil {
		log.Error(err, "stopping")
		os.Exit(1)
	}
}

// run serves the webhook until ctx ends.
func run(ctx context.Context, config *rest.Config, opts webhook.Options) error {
	c, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	server := webhook.NewServer(opts)
	server.Register("/validate", &webhook.Admission{Handler: validator{c}})
	return server.Start(ctx)
}
