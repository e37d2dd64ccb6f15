// Package csinode_test runs the CSINode syncer against two real API servers.
package csinode_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"

	"github.com/nodekit/nodekit/internal/cli"
	"github.com/nodekit/nodekit/internal/testenv"
)

const (
	// asCommand makes the test binary act as nodekit, so that signals and exit codes are real.
	asCommand   = "CSINODE_TEST_AS_COMMAND"
	namespace   = "csinode"
	waitTimeout = 2 * time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(cli.Main())
	}
	if os.Getenv("RAPID_CHECKS") == "" {
		_ = flag.Set("rapid.checks", "6") // each check takes seconds
	}
	klog.SetLogger(klog.Logger{}) // client-go would log every injected fault
	os.Exit(m.Run())
}

// TestTwoServers shares two servers among all scenarios. One lets an attach limit
// change in place and one does not, and each is in turn the virtual cluster.
// The syncer always has exactly the permissions that the chart grants.
func TestTwoServers(t *testing.T) {
	testenv.Binary(t, "helm")
	frozen, mutable := startServer(t, false), startServer(t, true)

	// Scenarios mostly wait for a backoff, so more of them run at once than -parallel allows.
	var running errgroup.Group
	running.SetLimit(8)
	run := func(name string, physical, virtual *server, scenario func(*testing.T, *binding)) {
		running.Go(func() error {
			t.Run(name, func(t *testing.T) { scenario(t, newBinding(t, physical, virtual)) })
			return nil
		})
	}
	for _, s := range append([]scenario{{"state machine", stateMachine}, {"scheduler respects the limit", schedulerRespectsTheLimit}}, faults...) {
		run("limits immutable/"+s.name, mutable, frozen, s.run)
		run("limits mutable/"+s.name, frozen, mutable, s.run)
	}
	for _, s := range commands {
		run("command/"+s.name, mutable, frozen, s.run)
	}
	_ = running.Wait()
}

type scenario struct {
	name string
	run  func(*testing.T, *binding)
}

// server is an API server with the chart installed twice: as "source" for a
// physical cluster, and as "syncer" for a virtual one.
type server struct {
	*testenv.Cluster
	admin                 kubernetes.Interface
	mutableLimits         bool
	asPhysical, asVirtual account
}

type account struct {
	config     *rest.Config
	kubeconfig string
}

func startServer(t testing.TB, mutableLimits bool) *server {
	t.Helper()
	cluster := testenv.Start(t, testenv.Options{APIServerFlags: map[string]string{
		"feature-gates": fmt.Sprintf("MutableCSINodeAllocatableCount=%t", mutableLimits),
	}})
	s := &server{Cluster: cluster, admin: kubernetes.NewForConfigOrDie(cluster.Config), mutableLimits: mutableLimits}
	s.asPhysical = s.install(t, "source", "--set=cluster=physical")
	s.asVirtual = s.install(t, "syncer", "--set="+requiredValues, "--set=replicas=2,metrics.enabled=true,workers=2,maxMissingSources=7")
	return s
}

const requiredValues = "image=registry.example/nodekit:v1,clusterID=chart,binding=chart,physicalKubeconfig.secretName=physical"

func helm(t testing.TB, verb, release string, args ...string) (string, error) {
	t.Helper()
	chart := filepath.Join(testenv.Root(t), "charts", "csinode-syncer")
	cmd := exec.CommandContext(t.Context(), testenv.Binary(t, "helm"), append([]string{verb, release, chart, "--namespace=" + namespace}, args...)...)
	home := t.TempDir()
	cmd.Env = append(os.Environ(), "HELM_CACHE_HOME="+home, "HELM_CONFIG_HOME="+home, "HELM_DATA_HOME="+home, "KUBECACHEDIR="+home)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// install installs a release, and returns the credentials of its ServiceAccount.
func (s *server) install(t testing.TB, release string, args ...string) account {
	t.Helper()
	if out, err := helm(t, "install", release, append(args, "--create-namespace", "--kubeconfig="+s.Kubeconfig)...); err != nil {
		t.Fatalf("helm install: %v\n%s", err, out)
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 3600))}}
	token := must(s.admin.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), release, request, metav1.CreateOptions{}))(t)
	config := rest.AnonymousClientConfig(s.Config)
	config.BearerToken = token.Status.Token
	s.awaitAccess(t, "system:serviceaccount:"+namespace+":"+release)
	return account{config: config, kubeconfig: writeKubeconfig(t, config)}
}

func (s *server) awaitAccess(t tester, user string) {
	t.Helper()
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Group: "storage.k8s.io", Resource: "csinodes"},
	}}
	eventually(t, "the role takes effect", func() error {
		answer := must(s.admin.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), review, metav1.CreateOptions{}))(t)
		return unless(answer.Status.Allowed, "%s may not list CSINodes", user)
	})
}

func writeKubeconfig(t testing.TB, config *rest.Config) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"u": {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"x": {Cluster: "c", AuthInfo: "u", Namespace: namespace}},
		CurrentContext: "x",
	}, path))
	return path
}

// tester is what testing.TB and rapid.T have in common.
type tester interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Failed() bool
	Logf(string, ...any)
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func must[T any](value T, err error) func(tester) T {
	return func(t tester) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func eventually(t tester, what string, condition func() error) {
	t.Helper()
	deadline := time.Now().Add(waitTimeout)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting until %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// unless turns a condition into an error for eventually.
func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// lockedBuffer can be read while it is written.
type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
