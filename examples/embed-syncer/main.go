// Command embed-syncer shows how a client-go program embeds the CSINode syncer.
//
//	go run ./examples/embed-syncer physical.yaml virtual.yaml c1 prod
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) != 4 {
		return errors.New("usage: embed-syncer PHYSICAL-KUBECONFIG VIRTUAL-KUBECONFIG CLUSTER-ID BINDING")
	}
	physical, err := connect(args[0])
	if err != nil {
		return err
	}
	virtual, err := connect(args[1])
	if err != nil {
		return err
	}
	id, errs := csinode.Kubeocean(args[2], args[3])
	if len(errs) > 0 {
		return errs.ToAggregate()
	}

	mirrors, errs := syncer.New(physical, virtual, id, syncer.Options{
		OnResult: func(result syncer.Result) {
			for _, step := range result.Applied {
				fmt.Fprintf(out, "%s %s: %s\n", step.Action, result.Plan.Name, step.Message)
			}
		},
	})
	if len(errs) > 0 {
		return errs.ToAggregate()
	}
	return mirrors.Start(ctx)
}

func connect(kubeconfig string) (kubernetes.Interface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1 // at the default of 5 a second, 5,000 mirrors take 17 minutes
	return kubernetes.NewForConfig(config)
}
