package main

import (
	"context"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nodekit/nodekit/ssa"
)

var (
	pools       = corev1.SchemeGroupVersion.WithResource("configmaps")
	templates   = bootstrapv1.GroupVersion.WithResource("kubeadmconfigtemplates")
	deployments = clusterv1.GroupVersion.WithResource("machinedeployments")
)

type controller struct {
	client    dynamic.Interface
	namespace string
	log       *slog.Logger
	informers dynamicinformer.DynamicSharedInformerFactory
	queue     workqueue.TypedRateLimitingInterface[string]
	lifecycle *ssa.Lifecycle
}

func newController(client dynamic.Interface, namespace string, log *slog.Logger) (*controller, error) {
	lifecycle, errs := ssa.NewLifecycle(ssa.Options{Manager: "pool-controller", MetadataManager: "pool-controller-metadata"})
	if errs != nil {
		return nil, errs.ToAggregate()
	}
	c := &controller{
		client: client, namespace: namespace, log: log, lifecycle: lifecycle,
		informers: dynamicinformer.NewFilteredDynamicSharedInformerFactory(client, 0, namespace,
			func(options *metav1.ListOptions) { options.LabelSelector = poolLabel }),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]()),
	}
	for _, resource := range []schema.GroupVersionResource{pools, templates, deployments} {
		enqueue := func(item any) {
			if deleted, ok := item.(cache.DeletedFinalStateUnknown); ok {
				item = deleted.Obj
			}
			object, ok := item.(metav1.Object)
			if ok && resource == pools {
				c.queue.Add(object.GetName())
			} else if ok && metav1.GetControllerOf(object) != nil {
				c.queue.Add(metav1.GetControllerOf(object).Name)
			}
		}
		_, err := c.informers.ForResource(resource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: enqueue, DeleteFunc: enqueue, UpdateFunc: func(_, item any) { enqueue(item) },
		})
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

// run reconciles pools until ctx ends.
func (c *controller) run(ctx context.Context) {
	c.informers.Start(ctx.Done())
	defer c.informers.Shutdown()
	context.AfterFunc(ctx, c.queue.ShutDown)
	c.informers.WaitForCacheSync(ctx.Done())
	for {
		name, stopped := c.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		if err := c.reconcile(ctx, name); err != nil {
			c.log.Error("will try again", "pool", name, "error", err)
			c.queue.AddRateLimited(name)
		} else {
			c.queue.Forget(name)
		}
		c.queue.Done(name)
	}
}

func (c *controller) reconcile(ctx context.Context, name string) error {
	pool := c.cached(pools, name)
	if pool == nil {
		return c.release(ctx, name)
	}
	if pool.GetDeletionTimestamp() != nil {
		return c.finalize(ctx, pool)
	}
	template, deployment, err := desired(pool)
	if err != nil {
		// Only an edit can help, and until then the nodes stay as they are.
		c.log.Error("the pool is invalid", "pool", name, "error", err)
		return nil
	}
	if err := c.setFinalizer(ctx, pool, true); err != nil {
		return err
	}
	// The template comes first, so that the deployment never refers to a missing one.
	if err := c.apply(ctx, pool, templates, template); err != nil {
		return err
	}
	return c.apply(ctx, pool, deployments, deployment)
}

// apply sends no request when the cached object is already as wanted.
func (c *controller) apply(ctx context.Context, pool metav1.Object, resource schema.GroupVersionResource, want ssa.Object) error {
	client := c.client.Resource(resource).Namespace(c.namespace)
	live := c.cached(resource, want.GetName())
	if live == nil { // the cache may lag, and holds only what has the label
		var err error
		if live, err = client.Get(ctx, want.GetName(), metav1.GetOptions{}); apierrors.IsNotFound(err) {
			_, err = c.lifecycle.Create(ctx, client, want)
			return err
		} else if err != nil {
			return err
		}
	}
	if !metav1.IsControlledBy(live, pool) {
		return fmt.Errorf("%s %s does not belong to this pool", live.GetKind(), live.GetName())
	}
	result, err := c.lifecycle.Migrate(ctx, client, live, nil)
	if err != nil {
		return err
	}
	if result, err = c.lifecycle.SyncMetadata(ctx, client, result.Object, want); err != nil {
		return err
	}
	_, err = c.lifecycle.UpdateSpec(ctx, client, result.Object, want)
	return err
}

func (c *controller) cached(resource schema.GroupVersionResource, name string) *unstructured.Unstructured {
	item, _ := c.informers.ForResource(resource).Lister().ByNamespace(c.namespace).Get(name) // its one error is "not found"
	object, _ := item.(*unstructured.Unstructured)
	return object
}
