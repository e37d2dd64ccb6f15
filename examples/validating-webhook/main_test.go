package main

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/testenv"
)

func pool(name, template string) string {
	return fmt.Sprintf(`apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: %s, namespace: default}
spec:
  clusterName: c
  replicas: 2
  selector: {}
  template:
    spec:
      clusterName: c
      bootstrap: {configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: %s}}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VMTemplate, name: vm}`, name, template)
}

func template(name, registration string) string {
	return fmt.Sprintf(`apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: %s, namespace: default}
spec: {template: {spec: {joinConfiguration: {nodeRegistration: {%s}}}}}`, name, registration)
}

const web = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}`

// start returns a function that applies an object to a cluster which calls the webhook.
func start(t *testing.T) (apply func(text string) error) {
	var hooks *envtest.WebhookInstallOptions
	cluster := testenv.Start(t, testenv.Options{CRDs: testenv.ClusterAPICRDs(t), Configure: func(env *envtest.Environment) {
		hooks = &env.WebhookInstallOptions
		hooks.LocalServingHost = "127.0.0.1"
		hooks.ValidatingWebhooks = []*admissionv1.ValidatingWebhookConfiguration{{
			ObjectMeta: metav1.ObjectMeta{Name: "pools"},
			Webhooks: []admissionv1.ValidatingWebhook{{
				Name: "pools.example.com", AdmissionReviewVersions: []string{"v1"},
				SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
				ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Path: new("validate")}},
				Rules: []admissionv1.RuleWithOperations{{
					Operations: []admissionv1.OperationType{admissionv1.Update},
					Rule:       admissionv1.Rule{APIGroups: []string{"cluster.x-k8s.io"}, APIVersions: []string{"v1beta2"}, Resources: []string{"machinedeployments"}},
				}},
			}},
		}}
	}})
	stopped := make(chan error, 1)
	go func() {
		stopped <- run(t.Context(), cluster.Config, webhook.Options{Host: hooks.LocalServingHost, Port: hooks.LocalServingPort, CertDir: hooks.LocalServingCertDir})
	}()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	c, err := client.New(cluster.Config, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), object); err != nil {
			t.Fatal(err)
		}
		return c.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"))
	}
}

func TestWebhookRefusesAnEditThatStrandsAWorkload(t *testing.T) {
	apply := start(t)
	for _, object := range []string{
		template("plain", "name: node"), template("tainted", "taints: [{key: dedicated, effect: NoSchedule}]"), pool("a", "plain"), web,
	} {
		if err := apply(object); err != nil {
			t.Fatal(err)
		}
	}

	var err error
	const want = "Deployment/default/web has no pool left: a has the taint dedicated:NoSchedule"
	// The server has to start, and the API server to learn of it.
	if wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		err = apply(pool("a", "tainted"))
		return err == nil || !strings.Contains(err.Error(), "failed calling webhook"), nil
	}) != nil || err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("tainting the only pool gave %v, want %s", err, want)
	}

	if err := apply(pool("b", "plain")); err != nil {
		t.Fatal(err)
	}
	if err := apply(pool("a", "tainted")); err != nil {
		t.Errorf("with another pool for the workload: %v", err)
	}
	if err := apply(pool("b", "tainted")); err == nil || !strings.Contains(err.Error(), "has no pool left") {
		t.Errorf("tainting that one too gave %v", err)
	}
}
