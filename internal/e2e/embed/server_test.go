package embed

import (
	"context"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodekit/nodekit/internal/testenv"
)

const cozystackCRDs = "testdata/cozystack-crds.yaml"

// TestOnAPIServer shares one server among all that need one.
func TestOnAPIServer(t *testing.T) {
	s := startServer(t, testenv.Options{CRDs: append(testenv.ClusterAPICRDs(t), cozystackCRDs)})
	t.Run("policy agrees with Go", s.testPolicyParity)
	t.Run("policy passes old faults", s.testPolicyUpdates)
	t.Run("policy at its limits", s.testPolicyLimits)
	t.Run("Cluster API takes the example chart", s.testExampleChart)
}

// The server refuses an expression that needs a newer CEL library than its version has.
func TestPolicyOnOldestKubernetes(t *testing.T) {
	s := startServer(t, testenv.Options{CRDs: []string{cozystackCRDs}, APIServerFlags: map[string]string{"emulated-version": "1.31"}})
	s.installPolicy(t, "default", options{SyncLabels: []string{"rack$"}, AllowKeys: []string{"a/b"}, ReserveKeys: []string{"a/*"}})
	if err := s.dryRunCreate(t.Context(), application(t, "KubernetesNodes", "default", "pool", trickyPool().values)); err != nil {
		t.Error(err)
	}
}

type server struct{ client.Client }

func startServer(t *testing.T, opts testenv.Options) server {
	t.Helper()
	config := rest.CopyConfig(testenv.Start(t, opts).Config)
	config.WarningHandler = rest.NoWarnings{} // Cluster API's v1beta1 is deprecated
	c, err := client.New(config, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return server{client.WithFieldValidation(c, "Strict")}
}

func (s server) create(t *testing.T, item *unstructured.Unstructured) {
	t.Helper()
	if err := s.Create(t.Context(), item); err != nil {
		t.Fatalf("creating %s %s: %v", item.GetKind(), item.GetName(), err)
	}
}

// dryRunCreate returns the server's answer to a new object, without storing it.
func (s server) dryRunCreate(ctx context.Context, item *unstructured.Unstructured) error {
	return s.Create(ctx, item.DeepCopy(), client.DryRunAll)
}

func (s server) createNamespace(t *testing.T, name string) {
	t.Helper()
	s.create(t, &unstructured.Unstructured{Object: object{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": name}}})
}

// installPolicy installs the chart for one namespace, and waits until the server enforces it.
func (s server) installPolicy(t *testing.T, namespace string, opts options) {
	t.Helper()
	values := fromYAML(t, string(toJSON(t, opts)))
	values["namespaceSelector"] = object{"matchLabels": object{"kubernetes.io/metadata.name": namespace}}
	for _, item := range objects(t, mustTemplate(t, namespace, policyChart, values)) {
		s.create(t, item)
	}
	bad := application(t, "KubernetesNodes", namespace, "probe", object{"roles": []string{"not a role"}})
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		err := s.dryRunCreate(ctx, bad)
		if apierrors.IsInvalid(err) {
			return true, nil
		}
		return false, err
	})
	if err != nil {
		t.Fatalf("waiting for the policy: %v", err)
	}
}

// application returns one of Cozystack's objects.
func application(t *testing.T, kind, namespace, name string, spec any) *unstructured.Unstructured {
	t.Helper()
	var item unstructured.Unstructured
	err := item.UnmarshalJSON(toJSON(t, object{
		"apiVersion": "apps.cozystack.io/v1alpha1", "kind": kind,
		"metadata": object{"namespace": namespace, "name": name}, "spec": spec,
	}))
	if err != nil {
		t.Fatal(err)
	}
	return &item
}
