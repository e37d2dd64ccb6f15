// Command explain-pending says, for each pod that waits for a node, which nodes
// could take it and why the others cannot. It only reads from the cluster.
//
//	go run ./examples/explain-pending [-kubeconfig FILE] [-namespace NAME]
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodekit/nodekit/scheduling"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the kubeconfig file (default: as kubectl finds it)")
	namespace := flag.String("namespace", "", "explain only the pods of this namespace")
	flag.Parse()
	log.SetFlags(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *kubeconfig, *namespace, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, kubeconfig, namespace string, out io.Writer) error {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	// The pods of every namespace take room, so all are read.
	cluster, pending, err := snapshot(ctx, client)
	if err != nil {
		return err
	}
	scheduler, errs := scheduling.New(cluster)
	if len(errs) > 0 {
		return errs.ToAggregate()
	}

	explained := 0
	for _, pod := range pending {
		if namespace == "" || pod.Namespace == namespace {
			explain(out, scheduler, pod)
			explained++
		}
	}
	if explained == 0 {
		fmt.Fprintln(out, "No pod is waiting for a node.")
	}
	return nil
}

// explain judges the pod by itself, as if it were the next to be scheduled.
func explain(out io.Writer, scheduler *scheduling.Scheduler, pod *corev1.Pod) {
	name := pod.Namespace + "/" + pod.Name
	e, errs := scheduler.ExplainNodes(pod)
	if len(errs) > 0 {
		// A newer API server may admit what the package does not know.
		fmt.Fprintf(out, "%s cannot be judged: %v\n", name, errs.ToAggregate())
		return
	}
	fmt.Fprintf(out, "%s fits on %d of %d nodes\n", name, len(e.Feasible), len(e.Feasible)+len(e.Rejected))
	for _, fit := range e.Feasible {
		fmt.Fprintf(out, "  Fits: node %s\n", fit.Node)
		for _, step := range fit.Steps {
			fmt.Fprintf(out, "    %s\n", step)
		}
	}
	for _, rejection := range e.Rejected {
		fmt.Fprintf(out, "  %s: %s\n", rejection.Reason, rejection.Message())
	}
	for _, caveat := range e.NotEvaluated {
		fmt.Fprintf(out, "  Not evaluated: %s\n", caveat)
	}
}
