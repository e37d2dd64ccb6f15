package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/nodekit/nodekit/scheduling"
)

// snapshot reads what kube-scheduler would look at, and the pods that wait for it.
// It needs no DaemonSets or classes: stored pods have been through admission, and
// those of daemons are pods like any other.
func snapshot(ctx context.Context, client kubernetes.Interface) (scheduling.Cluster, []*corev1.Pod, error) {
	core, storage := client.CoreV1(), client.StorageV1()
	var objects []runtime.Object
	for _, read := range []func(context.Context) (runtime.Object, error){
		list("nodes", core.Nodes().List),
		list("pods", core.Pods(metav1.NamespaceAll).List),
		list("CSI nodes", storage.CSINodes().List),
		list("namespaces", core.Namespaces().List),
		list("claims", core.PersistentVolumeClaims(metav1.NamespaceAll).List),
		list("volumes", core.PersistentVolumes().List),
		list("storage classes", storage.StorageClasses().List),
	} {
		all, err := read(ctx)
		if err != nil {
			return scheduling.Cluster{}, nil, err
		}
		objects = append(objects, all)
	}
	return scheduling.FromObjects(objects...)
}

// list returns a function that reads all the objects of a kind, a page at a time.
func list[L runtime.Object](
	what string, page func(context.Context, metav1.ListOptions) (L, error),
) func(context.Context) (runtime.Object, error) {
	return func(ctx context.Context) (runtime.Object, error) {
		pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) { return page(ctx, opts) })
		all, _, err := pages.List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", what, err)
		}
		return all, nil
	}
}
