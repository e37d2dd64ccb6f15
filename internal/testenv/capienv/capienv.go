// Package capienv runs Cluster API's own controllers and webhooks for tests, on a real API server
// that listens on loopback only. That server also plays every workload cluster, so label sync,
// taints and drains are real. The providers are stand-ins, whose kinds take any spec:
// GenericCluster, GenericControlPlane, GenericMachine, and their templates.
package capienv

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1" //nolint:staticcheck // users still write v1beta1
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // users still write v1beta1
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/api/core/v1beta2/index"
	runtimev1 "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	bootstrapwebhooks "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks"
	"sigs.k8s.io/cluster-api/controllers"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/cluster-api/webhooks"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/nodekit/nodekit/internal/testenv"
)

// WithMachines is the value of the label clusterv1.WatchLabel that exempts a pool from Options.Light.
const WithMachines = "machines"

// Options adjusts the environment.
type Options struct {
	// Light runs only the controllers of topologies and MachineDeployments, so that a rollout shows only as a new
	// MachineSet. A pool still gets Machines if its template and its Cluster have the label clusterv1.WatchLabel: WithMachines.
	Light bool
	// Node, if set, may edit the Node of an infrastructure machine before it is created, status included.
	// It is called from several goroutines.
	Node func(machine *unstructured.Unstructured, node *corev1.Node)
}

// Env is a management cluster with ClusterTopology and MachineTaintPropagation on.
type Env struct {
	*testenv.Cluster
	// Client reads from the API server.
	Client client.Client
	// Cache reads what the controllers see, which costs the server nothing.
	Cache client.Reader
}

// Upstream keeps these settings for the whole process.
var configureProcess = sync.OnceValue(func() error {
	clusterv1beta1.SetAPIVersionGetter(func(kind schema.GroupKind) (string, error) {
		return kind.Group + "/" + providerVersion, nil
	})
	// Rate limiting would make each step of a rollout take a second.
	return feature.MutableGates.Set("ClusterTopology=true,MachineTaintPropagation=true,ReconcilerRateLimiting=false")
})

// Start starts an environment. It takes about ten seconds, so share one, with a namespace for each case.
func Start(t testing.TB, opts Options) *Env {
	t.Helper()
	check(t, configureProcess())
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, runtimev1.AddToScheme,
		clusterv1beta1.AddToScheme, clusterv1.AddToScheme, bootstrapv1beta1.AddToScheme, bootstrapv1.AddToScheme)
	check(t, builder.AddToScheme(scheme))

	flags := map[string]string{
		"disable-admission-plugins":    "ServiceAccount,TaintNodesByCondition",
		"enable-priority-and-fairness": "false",
	}
	var serving *envtest.WebhookInstallOptions
	cluster := testenv.Start(t, testenv.Options{APIServerFlags: flags, Configure: func(env *envtest.Environment) {
		env.Scheme = scheme // envtest sets up conversion for the kinds that have two versions here
		addManifests(t, env)
		serving = &env.WebhookInstallOptions
	}})
	cluster.Config.WarningHandler = rest.NoWarnings{}

	skipNameValidation := true // a process may start several environments
	manager, err := ctrl.NewManager(cluster.Config, ctrl.Options{
		Scheme:     scheme,
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: &skipNameValidation, CacheSyncTimeout: 5 * time.Minute},
		Client: client.Options{Cache: &client.CacheOptions{
			Unstructured: true,
			DisableFor:   []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}},
		}},
		WebhookServer: webhook.NewServer(webhook.Options{
			Host: loopback, Port: serving.LocalServingPort, CertDir: serving.LocalServingCertDir,
		}),
	})
	check(t, err)
	kubeconfig, err := os.ReadFile(cluster.Kubeconfig)
	check(t, err)
	addClusterAPI(t, manager, opts)
	check(t, provider{client: manager.GetClient(), kubeconfig: kubeconfig, editNode: opts.Node}.setUp(manager))
	run(t, manager)

	direct, err := client.New(cluster.Config, client.Options{Scheme: scheme})
	check(t, err)
	return &Env{Cluster: cluster, Client: direct, Cache: manager.GetClient()}
}

var concurrently = controller.Options{MaxConcurrentReconciles: 10}

// addClusterAPI stands in for Cluster API's main, whose webhook server listens on every interface.
func addClusterAPI(t testing.TB, manager ctrl.Manager, opts Options) {
	t.Helper()
	ctx, cached, direct := t.Context(), manager.GetClient(), manager.GetAPIReader()
	var filter string
	if opts.Light {
		filter = WithMachines
	}
	check(t, index.AddDefaultIndexes(ctx, manager))
	clusters, err := clustercache.SetupWithManager(ctx, manager, clustercache.Options{
		SecretClient:     cached,
		WatchFilterValue: filter,
		Cache:            clustercache.CacheOptions{Indexes: []clustercache.CacheOptionsIndex{clustercache.NodeProviderIDIndex}},
		Client: clustercache.ClientOptions{
			UserAgent: "capienv", QPS: 100, Burst: 200,
			Cache: clustercache.ClientCacheOptions{DisableFor: []client.Object{
				&corev1.ConfigMap{}, &corev1.Secret{}, &corev1.Pod{}, &corev1.PersistentVolume{},
				&appsv1.DaemonSet{}, &storagev1.VolumeAttachment{},
			}},
		},
	}, concurrently)
	check(t, err)

	for _, reconciler := range []interface {
		SetupWithManager(context.Context, ctrl.Manager, controller.Options) error
	}{
		&controllers.ClusterClassReconciler{Client: cached},
		&controllers.ClusterTopologyReconciler{Client: cached, APIReader: direct, ClusterCache: clusters},
		&controllers.MachineDeploymentTopologyReconciler{Client: cached, APIReader: direct, WatchFilterValue: filter},
		&controllers.MachineSetTopologyReconciler{Client: cached, APIReader: direct, WatchFilterValue: filter},
		&controllers.ClusterReconciler{
			Client: cached, APIReader: direct, ClusterCache: clusters, WatchFilterValue: filter,
			RemoteConnectionGracePeriod: 5 * time.Minute,
		},
		&controllers.MachineReconciler{
			Client: cached, APIReader: direct, ClusterCache: clusters, WatchFilterValue: filter,
			RemoteConditionsGracePeriod: 10 * time.Minute,
		},
		&controllers.MachineSetReconciler{
			Client: cached, APIReader: direct, ClusterCache: clusters, WatchFilterValue: filter,
			PreflightChecks: sets.New(clusterv1.MachineSetPreflightCheckAll),
		},
		&controllers.MachineDeploymentReconciler{Client: cached, APIReader: direct},
	} {
		check(t, reconciler.SetupWithManager(ctx, manager, concurrently))
	}
	for _, hook := range []interface{ SetupWebhookWithManager(ctrl.Manager) error }{
		&webhooks.ClusterClass{Client: cached}, &webhooks.Cluster{Client: cached, ClusterCacheReader: clusters},
		&webhooks.Machine{}, &webhooks.MachineSet{}, &webhooks.MachineDeployment{}, &webhooks.MachinePool{},
		&webhooks.MachineDrainRule{}, &webhooks.MachineHealthCheck{},
		&bootstrapwebhooks.KubeadmConfig{}, &bootstrapwebhooks.KubeadmConfigTemplate{},
	} {
		check(t, hook.SetupWebhookWithManager(manager))
	}
}

// run starts the manager until the test ends, and waits until it serves.
func run(t testing.TB, manager ctrl.Manager) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() {
		defer cancel()
		stopped <- manager.Start(ctx)
	}()
	t.Cleanup(func() {
		// On a busy machine a controller may outlast the grace period, which says nothing about the test.
		if err := <-stopped; errors.Is(err, context.DeadlineExceeded) {
			t.Logf("Cluster API's manager: %v", err)
		} else if err != nil {
			t.Errorf("Cluster API's manager: %v", err)
		}
	})
	serving := manager.GetWebhookServer().StartedChecker()
	check(t, wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		return serving(nil) == nil && manager.GetCache().WaitForCacheSync(ctx), nil
	}))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("starting Cluster API: %v", err)
	}
}
