package capienv

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/testenv"
)

const loopback = "127.0.0.1"

// contractLabels are added to the CRDs by kustomize in a release.
func contractLabels() map[string]string {
	return map[string]string{"cluster.x-k8s.io/v1beta2": providerVersion}
}

// addManifests has envtest install Cluster API's CRDs and webhooks, and the stand-ins' CRDs.
func addManifests(t testing.TB, env *envtest.Environment) {
	t.Helper()
	module := testenv.ClusterAPIModule(t)
	for _, pattern := range []string{
		"config/crd/bases/cluster.x-k8s.io_*.yaml",
		"config/crd/bases/runtime.*.yaml", // the ClusterClass controller watches ExtensionConfigs, whatever the gates
		"bootstrap/kubeadm/config/crd/bases/*.yaml",
	} {
		files, err := filepath.Glob(filepath.Join(module, pattern))
		check(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			check(t, err)
			crd := &apiextensionsv1.CustomResourceDefinition{}
			check(t, yaml.Unmarshal(text, crd))
			crd.Labels = contractLabels()
			env.CRDs = append(env.CRDs, crd)
		}
	}
	for _, kind := range []schema.GroupKind{genericCluster, genericControlPlane, genericMachine} {
		env.CRDs = append(env.CRDs, schemaless(kind.Group, kind.Kind), schemaless(kind.Group, kind.Kind+"Template"))
	}

	env.WebhookInstallOptions.LocalServingHost = loopback
	env.WebhookInstallOptions.MaxTime = 2 * time.Minute
	for i, folder := range []string{"config", "bootstrap/kubeadm/config"} {
		text, err := os.ReadFile(filepath.Join(module, folder, "webhook/manifests.yaml"))
		check(t, err)
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			addWebhooks(t, &env.WebhookInstallOptions, document, strconv.Itoa(i))
		}
	}
}

// addWebhooks adds a configuration under a suffix, since the core and the bootstrap provider use the same names.
func addWebhooks(t testing.TB, install *envtest.WebhookInstallOptions, document, suffix string) {
	t.Helper()
	timeout := int32(30) // the most that is allowed, for a busy machine
	if strings.Contains(document, "kind: MutatingWebhookConfiguration") {
		mutating := &admissionregistrationv1.MutatingWebhookConfiguration{}
		check(t, yaml.Unmarshal([]byte(document), mutating))
		mutating.Name += suffix
		for i := range mutating.Webhooks {
			mutating.Webhooks[i].TimeoutSeconds = &timeout
		}
		install.MutatingWebhooks = append(install.MutatingWebhooks, mutating)
		return
	}
	validating := &admissionregistrationv1.ValidatingWebhookConfiguration{}
	check(t, yaml.Unmarshal([]byte(document), validating))
	validating.Name += suffix
	for i := range validating.Webhooks {
		validating.Webhooks[i].TimeoutSeconds = &timeout
	}
	install.ValidatingWebhooks = append(install.ValidatingWebhooks, validating)
}

func schemaless(group, kind string) *apiextensionsv1.CustomResourceDefinition {
	plural, preserve := strings.ToLower(kind)+"s", true
	anything := apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: &preserve}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group, Labels: contractLabels()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group,
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: providerVersion, Served: true, Storage: true,
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{
					Type:       "object",
					Properties: map[string]apiextensionsv1.JSONSchemaProps{"spec": anything, "status": anything},
				}},
			}},
		},
	}
}
