package syncer_test

import (
	"context"
	"fmt"
	"log"

	"k8s.io/client-go/kubernetes"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
)

// The examples need two clusters. examples/embed-syncer is a whole program.
var (
	ctx               = context.Background()
	physical, virtual kubernetes.Interface
	mirrors           *syncer.Syncer
)

func ExampleSyncer_Start() {
	id, errs := csinode.Kubeocean("c1", "prod")
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	mirrors, errs := syncer.New(physical, virtual, id, syncer.Options{Workers: 4})
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	// With controller-runtime: manager.Add(mirrors), as in examples/embed-syncer.
	if err := mirrors.Start(ctx); err != nil {
		log.Fatal(err)
	}
}

func ExampleSyncer_Once() {
	report, err := mirrors.Once(ctx)
	if err != nil {
		log.Fatal(err) // a cluster could not be read
	}
	for _, result := range report.Results {
		for _, step := range result.Applied {
			fmt.Println(step.Action, result.Plan.Name, step.Message)
		}
		if result.Err != nil {
			fmt.Println(result.Err)
		}
	}
}

// A Node controller can have the attach limits in place before it lets pods onto
// a new virtual Node, and remove them before it drops the Node's finalizer.
func ExampleSyncer_SyncMirror() {
	result, err := mirrors.SyncMirror(ctx, "vnode-c1-worker-1")
	if err != nil {
		log.Fatal(err)
	}
	if result.Plan.Reason == csinode.ReasonNoSource {
		fmt.Println("the kubelet has not created its CSINode yet")
	}

	if _, err := mirrors.DeleteMirror(ctx, "vnode-c1-worker-1"); err != nil {
		log.Fatal(err)
	}
}
