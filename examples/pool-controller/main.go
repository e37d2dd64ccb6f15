// Command pool-controller keeps a MachineDeployment and its KubeadmConfigTemplate in
// step with a pool. It shows packages bootstrap and ssa in a client-go controller.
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
	"flag"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	flag.StringVar(&rules.ExplicitPath, "kubeconfig", "", "`file` with the management cluster's credentials")
	namespace := flag.String("namespace", "default", "`namespace` of the pools")
	flag.Parse()
	if err := run(rules, *namespace); err != nil {
		slog.Error("stopping", "error", err)
		os.Exit(1)
	}
}

func run(rules clientcmd.ClientConfigLoader, namespace string) error {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	c, err := newController(client, namespace, slog.Default())
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c.run(ctx)
	return nil
}
