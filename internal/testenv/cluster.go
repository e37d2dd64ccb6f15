package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// Without a logger, envtest prints a stack trace to complain.
func init() { ctrllog.SetLogger(logr.Discard()) }

// Options adjusts a test cluster.
type Options struct {
	// APIServerFlags are set over the defaults, without their leading dashes.
	APIServerFlags map[string]string
	// CRDs are files or folders of CustomResourceDefinitions to install.
	CRDs []string
	// Configure, if set, may edit the environment before the cluster starts, for example to add webhooks.
	Configure func(*envtest.Environment)
}

// Cluster is an etcd and a kube-apiserver with RBAC and NodeRestriction on.
type Cluster struct {
	// Config is an administrator's, with no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is the path of a file with the same credentials.
	Kubeconfig string

	env *envtest.Environment
}

// Start starts a cluster. It takes seconds, so share one among subtests.
func Start(t testing.TB, opts Options) *Cluster {
	t.Helper()
	server := &envtest.APIServer{Path: Binary(t, "kube-apiserver")}
	flags := server.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("authorization-mode", "Node,RBAC").
		Set("enable-admission-plugins", "NodeRestriction")
	for name, value := range opts.APIServerFlags {
		flags.Set(name, value)
	}
	useExisting := false // never the developer's own cluster, whatever USE_EXISTING_CLUSTER says
	env := &envtest.Environment{
		ControlPlane: envtest.ControlPlane{
			APIServer:   server,
			Etcd:        &envtest.Etcd{Path: Binary(t, "etcd")},
			KubectlPath: Binary(t, "kubectl"),
		},
		UseExistingCluster:       &useExisting,
		CRDDirectoryPaths:        opts.CRDs,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: 2 * time.Minute},
		ErrorIfCRDPathMissing:    true,
		ControlPlaneStartTimeout: 3 * time.Minute,
		ControlPlaneStopTimeout:  2 * time.Minute,
	}
	if opts.Configure != nil {
		opts.Configure(env)
	}
	t.Cleanup(func() {
		if err := env.Stop(); err != nil {
			t.Errorf("stopping the cluster: %v", err)
		}
	})
	if _, err := env.Start(); err != nil {
		t.Fatalf("starting a cluster: %v", err)
	}
	c := &Cluster{env: env}
	c.Config, c.Kubeconfig = c.User(t, "admin", "system:masters")
	return c
}

// User returns a client configuration and a kubeconfig file for a new identity.
func (c *Cluster) User(t testing.TB, name string, groups ...string) (config *rest.Config, kubeconfig string) {
	t.Helper()
	user, err := c.env.AddUser(envtest.User{Name: name, Groups: groups}, &rest.Config{QPS: -1})
	if err != nil {
		t.Fatalf("adding user %s: %v", name, err)
	}
	text, err := user.KubeConfig()
	if err != nil {
		t.Fatal(err)
	}
	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(kubeconfig, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return user.Config(), kubeconfig
}

// StartScheduler runs kube-scheduler against the cluster.
func (c *Cluster) StartScheduler(t testing.TB, args ...string) {
	t.Helper()
	c.startComponent(t, "kube-scheduler", args)
}

// StartControllerManager runs kube-controller-manager against the cluster.
func (c *Cluster) StartControllerManager(t testing.TB, args ...string) {
	t.Helper()
	c.startComponent(t, "kube-controller-manager", args)
}

func (c *Cluster) startComponent(t testing.TB, name string, args []string) {
	t.Helper()
	args = append([]string{
		"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=1000", "--kube-api-burst=1000",
	}, args...)
	var log bytes.Buffer
	cmd := exec.CommandContext(t.Context(), Binary(t, name), args...)
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		t.Fatalf("starting %s: %v", name, err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has killed it
		if t.Failed() {
			const tail = 4096
			t.Logf("end of the %s log:\n%s", name, log.Bytes()[max(0, log.Len()-tail):])
		}
	})
}
