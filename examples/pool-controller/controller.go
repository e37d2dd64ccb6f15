package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodekit/nodekit/ssa"
	"github.com/nodekit/nodekit/ssa/ctrlssa"
)

type poolReconciler struct {
	// client reads from the cache, which may lag and holds only what has poolLabel. reader asks the server.
	client    client.Client
	reader    client.Reader
	lifecycle *ctrlssa.Lifecycle
}

func addPoolController(mgr ctrl.Manager) error {
	lifecycle, errs := ctrlssa.NewLifecycle(mgr.GetClient(), mgr.GetAPIReader(), ssa.Options{
		Manager:         "pool-controller",
		MetadataManager: "pool-controller-metadata",
	})
	if errs != nil {
		return errs.ToAggregate()
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&corev1.ConfigMap{}).
		Owns(&bootstrapv1.KubeadmConfigTemplate{}).
		Owns(&clusterv1.MachineDeployment{}).
		Complete(&poolReconciler{mgr.GetClient(), mgr.GetAPIReader(), lifecycle})
}

func (r *poolReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	pool := &corev1.ConfigMap{}
	err := r.client.Get(ctx, request.NamespacedName, pool)
	switch {
	case apierrors.IsNotFound(err):
		err = r.release(ctx, request.NamespacedName)
	case err != nil:
	case pool.DeletionTimestamp != nil:
		err = r.finalize(ctx, pool)
	default:
		err = r.reconcilePool(ctx, pool)
	}
	return ctrl.Result{}, err
}

func (r *poolReconciler) reconcilePool(ctx context.Context, pool *corev1.ConfigMap) error {
	template, deployment, err := desired(pool)
	if err != nil {
		// Only an edit can help, and until then the nodes stay as they are.
		return reconcile.TerminalError(fmt.Errorf("the pool is invalid: %w", err))
	}
	if err := r.addFinalizer(ctx, pool); err != nil {
		return err
	}
	// The template comes first, so that the deployment never refers to a missing one.
	if err := r.apply(ctx, pool, &bootstrapv1.KubeadmConfigTemplate{}, template); err != nil {
		return err
	}
	return r.apply(ctx, pool, &clusterv1.MachineDeployment{}, deployment)
}

// apply reads the object into live. It sends no request when the cached object is already as wanted.
func (r *poolReconciler) apply(ctx context.Context, pool, live, want client.Object) error {
	key := client.ObjectKeyFromObject(want)
	err := r.client.Get(ctx, key, live)
	if apierrors.IsNotFound(err) {
		err = r.reader.Get(ctx, key, live)
	}
	if apierrors.IsNotFound(err) {
		_, err = r.lifecycle.Create(ctx, want)
		return err
	}
	if err != nil {
		return err
	}
	if !metav1.IsControlledBy(live, pool) {
		return fmt.Errorf("%T %s does not belong to this pool", live, key)
	}
	result, err := r.lifecycle.Migrate(ctx, live, nil)
	if err != nil {
		return err
	}
	result, err = r.lifecycle.SyncMetadata(ctx, result.Object, want)
	if err != nil {
		return err
	}
	result, err = r.lifecycle.UpdateSpec(ctx, result.Object, want)
	for _, warning := range result.Warnings {
		ctrl.LoggerFrom(ctx).Info(warning.Message, "object", key, "fields", warning.Fields.Paths())
	}
	return err
}
