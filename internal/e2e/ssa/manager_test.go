package ssa_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	ctrl "sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nodekit/nodekit/ssa"
	"github.com/nodekit/nodekit/ssa/ctrlssa"
)

// deploymentReconciler keeps one typed Deployment, and finishes each update as soon as it is in progress.
type deploymentReconciler struct {
	client    client.Client
	lifecycle *ctrlssa.Lifecycle
	desired   atomic.Pointer[appsv1.Deployment]
	events    chan event.GenericEvent
	stop      func()

	requests, updates, reconciles atomic.Int64
	// reconciled is the resourceVersion at which the last successful reconcile started.
	reconciled atomic.Value
}

func (r *deploymentReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	desired, live := r.desired.Load(), &appsv1.Deployment{}
	if request.Name != desired.Name {
		return ctrl.Result{}, nil
	}
	err := r.client.Get(ctx, request.NamespacedName, live)
	if apierrors.IsNotFound(err) {
		_, err = r.lifecycle.Create(ctx, desired)
		return ctrl.Result{}, err
	}
	result := ssa.Result{}
	if err == nil {
		result, err = r.lifecycle.Migrate(ctx, live, nil)
	}
	if err == nil {
		result, err = r.lifecycle.SyncMetadata(ctx, result.Object, desired)
	}
	if err == nil {
		result, err = r.lifecycle.UpdateSpec(ctx, result.Object, desired)
	}
	if err == nil && result.Changed && isInProgress(result.Object) {
		r.updates.Add(1)
	}
	if err == nil {
		_, err = r.lifecycle.FinishUpdate(ctx, result.Object)
	}
	if err == nil {
		r.reconciled.Store(live.ResourceVersion)
		r.reconciles.Add(1)
	}
	return ctrl.Result{}, err
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// startManager runs a reconciler, and counts the requests that name its object.
func (c *cluster) startManager(t *testing.T, desired *appsv1.Deployment, offline bool) *deploymentReconciler {
	r := &deploymentReconciler{events: make(chan event.GenericEvent)}
	r.desired.Store(desired)
	counted := rest.CopyConfig(c.Config)
	counted.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(request *http.Request) (*http.Response, error) {
			if strings.Contains(request.URL.Path, "/deployments/") {
				r.requests.Add(1)
			}
			return next.RoundTrip(request)
		})
	})
	mgr := must(manager.New(counted, manager.Options{
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	}))
	r.client = mgr.GetClient()
	r.lifecycle = valid(ctrlssa.NewLifecycle(r.client, mgr.GetAPIReader(), ssa.Options{
		Manager: "app", MetadataManager: "app-metadata", InProgressAnnotation: inProgress, Offline: offline,
	}))
	triggers := source.Channel(r.events, &handler.EnqueueRequestForObject{})
	if err := builder.ControllerManagedBy(mgr).For(&appsv1.Deployment{}).WatchesRawSource(triggers).Complete(r); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := mgr.Start(ctx); err != nil {
			t.Error(err)
		}
	})
	r.stop = func() { cancel(); running.Wait() }
	t.Cleanup(r.stop)
	return r
}

// reconcileOnce returns after a reconcile that it has caused, or a later one.
func (r *deploymentReconciler) reconcileOnce(t *testing.T) {
	before := r.reconciles.Load()
	r.events <- event.GenericEvent{Object: r.desired.Load()}
	eventually(t, "it has reconciled", func() bool { return r.reconciles.Load() > before })
}

func (c *cluster) testManager(t *testing.T) {
	for _, offline := range []bool{false, true} {
		t.Run(fmt.Sprint("offline=", offline), func(t *testing.T) {
			a, obj := c.api(t, "apps/v1", "deployments"), build("apps/v1", "Deployment", c.newName(), metadata+"\nspec: {"+workloadSpec+"}")
			desired := withoutKind(asTyped(obj)).(*appsv1.Deployment)
			desired.Namespace = "default"
			// checkIdle waits for the reconciler to see its own last write, and then checks that more reconciles send no request.
			checkIdle := func(r *deploymentReconciler, when string, updates int64) {
				caughtUp := func() bool {
					live := a.get(obj)
					image := asTyped(live).(*appsv1.Deployment).Spec.Template.Spec.Containers[0].Image
					return image == r.desired.Load().Spec.Template.Spec.Containers[0].Image &&
						!isInProgress(live) && r.reconciled.Load() == live.GetResourceVersion()
				}
				r.reconcileOnce(t)
				eventually(t, "it has caught up "+when, caughtUp)
				requests := r.requests.Load()
				for n := range 2 {
					a.patch("kube-controller-manager", obj, fmt.Sprintf(`status: {replicas: %d}`, n+1), "status")
					eventually(t, "it has seen the status", caughtUp)
					r.reconcileOnce(t)
				}
				t.Logf("%d requests so far %s", requests, when)
				same(t, "idle requests "+when, r.requests.Load()-requests, 0)
				same(t, "updates "+when, r.updates.Load(), updates)
			}

			r := c.startManager(t, desired, offline)
			checkIdle(r, "after the creation", 0)
			r.stop()

			r = c.startManager(t, desired, offline)
			checkIdle(r, "after a restart", 0)
			same(t, "requests of the restart: a read, and a dry run or an apply", r.requests.Load(), 2)

			desired = desired.DeepCopy()
			desired.Spec.Template.Spec.Containers[0].Image = "web:2"
			r.desired.Store(desired)
			checkIdle(r, "after an edit", 1)
		})
	}
}
