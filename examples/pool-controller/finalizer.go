package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// finalizer holds a deleted pool until its objects are deleted too. The garbage
// collector would keep them, since Cluster API makes the Cluster their second owner.
const finalizer = "example.com/pool-controller"

// finalize deletes what the pool controls, unless the user asked to orphan it.
func (r *poolReconciler) finalize(ctx context.Context, pool *corev1.ConfigMap) error {
	if !controllerutil.ContainsFinalizer(pool, metav1.FinalizerOrphanDependents) {
		for _, list := range []client.ObjectList{&clusterv1.MachineDeploymentList{}, &bootstrapv1.KubeadmConfigTemplateList{}} {
			if err := r.deleteControlled(ctx, pool, list); err != nil {
				return err
			}
		}
	}
	return r.removeFinalizer(ctx, pool)
}

// deleteControlled asks the server, since the cache may lack an object that was just made.
func (r *poolReconciler) deleteControlled(ctx context.Context, pool client.Object, list client.ObjectList) error {
	if err := r.reader.List(ctx, list, client.InNamespace(pool.GetNamespace()), client.HasLabels{poolLabel}); err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		object := item.(client.Object)
		if !metav1.IsControlledBy(object, pool) {
			return nil
		}
		return client.IgnoreNotFound(r.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
	})
}

// release removes the finalizer from a ConfigMap that has lost its label, and leaves its nodes running.
func (r *poolReconciler) release(ctx context.Context, key client.ObjectKey) error {
	live := &corev1.ConfigMap{}
	if err := r.reader.Get(ctx, key, live); err != nil {
		return client.IgnoreNotFound(err)
	}
	if metav1.HasLabel(live.ObjectMeta, poolLabel) {
		return nil // the cache lags, and its event is on the way
	}
	return r.removeFinalizer(ctx, live)
}

func (r *poolReconciler) addFinalizer(ctx context.Context, pool client.Object) error {
	if !controllerutil.AddFinalizer(pool, finalizer) {
		return nil
	}
	return r.client.Update(ctx, pool)
}

func (r *poolReconciler) removeFinalizer(ctx context.Context, pool client.Object) error {
	if !controllerutil.RemoveFinalizer(pool, finalizer) {
		return nil
	}
	return client.IgnoreNotFound(r.client.Update(ctx, pool))
}
