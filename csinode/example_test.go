package csinode_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/csinode"
)

// exampleObjects returns a virtual Node, its source, and a mirror with an old nodeID.
func exampleObjects() (node *corev1.Node, source, mirror *storagev1.CSINode) {
	meta := metav1.ObjectMeta{Name: "vnode-worker-1", UID: "7c1e", ResourceVersion: "41", Labels: map[string]string{
		"kubeocean.io/managed-by":          "kubeocean",
		"kubeocean.io/cluster-binding":     "prod",
		"kubeocean.io/physical-cluster-id": "c1",
		"kubeocean.io/physical-node-name":  "worker-1",
	}}
	disk := func(nodeID string) storagev1.CSINodeSpec {
		return storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: "disk.example", NodeID: nodeID}}}
	}
	return &corev1.Node{ObjectMeta: meta},
		&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "worker-1"}, Spec: disk("i-new")},
		&storagev1.CSINode{ObjectMeta: meta, Spec: disk("i-old")}
}

func ExampleDiff() {
	id, errs := csinode.Kubeocean("c1", "prod")
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	node, source, mirror := exampleObjects()

	plan := csinode.Diff(id, csinode.State{
		Node:   csinode.Found(node),
		Mirror: csinode.Found(mirror),
		Source: csinode.Found(source),
	}, time.Now())
	for _, step := range plan.Steps {
		fmt.Printf("%s (%s) %s\n", step.Action, step.Reason, step.Message)
	}
	// Output:
	// replace-driver (driver-changed) disk.example: nodeID "i-old" -> "i-new"
}

// A source that could not be read is not a source that is gone.
func ExampleObserve() {
	id, _ := csinode.Kubeocean("c1", "prod")
	node, _, mirror := exampleObjects()
	get := func(string) (*storagev1.CSINode, error) { return nil, errors.New("connection refused") }

	state := csinode.State{Node: csinode.Found(node), Mirror: csinode.Found(mirror)}
	state.Source = csinode.Observe(get(id.SourceName(state.Node, state.Mirror)))
	plan := csinode.Diff(id, state, time.Now())
	fmt.Println(len(plan.Steps), plan.Err)

	state.Source = csinode.Absent[storagev1.CSINode]("worker-1")
	plan = csinode.Diff(id, state, time.Now())
	fmt.Println(plan.Steps[0].Action, plan.Reason)
	// Output:
	// 0 physical cluster: reading CSINode "worker-1": connection refused
	// delete source-gone
}

func ExampleApply() {
	id, _ := csinode.Kubeocean("c1", "prod")
	node, source, mirror := exampleObjects()
	client := &recorder{stored: mirror} // in a program: clientset.StorageV1().CSINodes()
	gate := csinode.NewGate()           // one for all workers

	plan := csinode.Diff(id, csinode.State{Node: csinode.Found(node), Mirror: csinode.Found(mirror), Source: csinode.Found(source)}, time.Now())
	if _, err := csinode.Apply(context.Background(), client, plan, gate); err != nil {
		log.Fatal(err)
	}
	for _, request := range client.requests {
		fmt.Println(request)
	}
	// Output:
	// dry-run create
	// dry-run update
	// update
	// update disk.example=i-new
}

// A project whose nodes have the same name in both clusters needs one label.
func ExampleNewIdentity() {
	id, errs := csinode.NewIdentity(csinode.Protocol{
		Labels: map[string]string{"example.com/managed-by": "tenant-a"},
	})
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	meta := metav1.ObjectMeta{Name: "worker-1"}

	plan := csinode.Diff(id, csinode.State{
		Node:   csinode.Found(&corev1.Node{ObjectMeta: meta}),
		Mirror: csinode.Absent[storagev1.CSINode]("worker-1"),
		Source: csinode.Found(&storagev1.CSINode{ObjectMeta: meta}),
	}, time.Now())
	fmt.Println(plan.Steps[0].Action, plan.Name)
	// Output: create worker-1
}
