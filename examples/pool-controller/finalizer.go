package main

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// finalizer holds a deleted pool until its objects are deleted too. The garbage
// collector would keep them, since Cluster API makes the Cluster their second owner.
const finalizer = "example.com/pool-controller"

// finalize deletes what the pool controls, unless the user asked to orphan it.
func (c *controller) finalize(ctx context.Context, pool *unstructured.Unstructured) error {
	if !slices.Contains(pool.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		for _, resource := range []schema.GroupVersionResource{deployments, templates} {
			if err := c.deleteControlled(ctx, pool, resource); err != nil {
				return err
			}
		}
	}
	return c.setFinalizer(ctx, pool, false)
}

// deleteControlled asks the server, since the cache may lack an object that was just made.
func (c *controller) deleteControlled(ctx context.Context, pool metav1.Object, resource schema.GroupVersionResource) error {
	client := c.client.Resource(resource).Namespace(c.namespace)
	list, err := client.List(ctx, metav1.ListOptions{LabelSelector: poolLabel})
	if err != nil {
		return err
	}
	for _, item := range list.Items {
		if !metav1.IsControlledBy(&item, pool) {
			continue
		}
		err := client.Delete(ctx, item.GetName(), *metav1.NewPreconditionDeleteOptions(string(item.GetUID())))
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// release lets go of a ConfigMap that has lost its label, and leaves its nodes running.
func (c *controller) release(ctx context.Context, name string) error {
	live, err := c.client.Resource(pools).Namespace(c.namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	if _, isPool := live.GetLabels()[poolLabel]; isPool {
		return nil // the cache lags, and its event is on the way
	}
	return c.setFinalizer(ctx, live, false)
}

func (c *controller) setFinalizer(ctx context.Context, pool *unstructured.Unstructured, want bool) error {
	finalizers := pool.GetFinalizers()
	switch i := slices.Index(finalizers, finalizer); {
	case want == (i >= 0):
		return nil
	case want:
		finalizers = append(finalizers, finalizer)
	default:
		finalizers = slices.Delete(finalizers, i, i+1)
	}
	pool = pool.DeepCopy() // the cache's objects are shared
	pool.SetFinalizers(finalizers)
	_, err := c.client.Resource(pools).Namespace(c.namespace).Update(ctx, pool, metav1.UpdateOptions{})
	return err
}
