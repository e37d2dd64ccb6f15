package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/nodekit/nodekit/scheduling"
)

// snapshot reads what kube-scheduler would look at, and the pods that wait for it.
// It needs no DaemonSets or classes: stored pods have been through admission, and
// those of daemons are pods like any other.
func snapshot(ctx context.Context, client kubernetes.Interface) (cluster scheduling.Cluster, pending []*corev1.Pod, err error) {
	var (
		core, storage = client.CoreV1(), client.StorageV1()
		nodes         []*corev1.Node
		pods          []*corev1.Pod
		csiNodes      []*storagev1.CSINode
	)
	for _, read := range []func(context.Context) error{
		list(&nodes, "nodes", core.Nodes().List),
		list(&pods, "pods", core.Pods(metav1.NamespaceAll).List),
		list(&csiNodes, "CSI nodes", storage.CSINodes().List),
		list(&cluster.Namespaces, "namespaces", core.Namespaces().List),
		list(&cluster.PersistentVolumeClaims, "claims", core.PersistentVolumeClaims(metav1.NamespaceAll).List),
		list(&cluster.PersistentVolumes, "volumes", core.PersistentVolumes().List),
		list(&cluster.StorageClasses, "storage classes", storage.StorageClasses().List),
	} {
		if err := read(ctx); err != nil {
			return scheduling.Cluster{}, nil, err
		}
	}

	bound := map[string][]*corev1.Pod{}
	for _, pod := range pods {
		switch {
		case pod.Spec.NodeName != "":
			bound[pod.Spec.NodeName] = append(bound[pod.Spec.NodeName], pod)
		case pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp == nil:
			pending = append(pending, pod)
		}
	}
	limits := map[string]map[string]int{}
	for _, csiNode := range csiNodes {
		limits[csiNode.Name] = map[string]int{}
		for _, driver := range csiNode.Spec.Drivers {
			if driver.Allocatable != nil && driver.Allocatable.Count != nil {
				limits[csiNode.Name][driver.Name] = int(*driver.Allocatable.Count)
			}
		}
	}
	for _, node := range nodes {
		cluster.Nodes = append(cluster.Nodes, scheduling.Node{Object: node, Pods: bound[node.Name], AttachLimits: limits[node.Name]})
	}
	return cluster, pending, nil
}

// list returns a function that reads all the objects of a kind, a page at a time.
func list[T, L runtime.Object](into *[]T, what string, page func(context.Context, metav1.ListOptions) (L, error)) func(context.Context) error {
	return func(ctx context.Context) error {
		pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) { return page(ctx, opts) })
		err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
			*into = append(*into, object.(T))
			return nil
		})
		if err != nil {
			return fmt.Errorf("listing %s: %w", what, err)
		}
		return nil
	}
}
