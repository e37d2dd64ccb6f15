package upstream

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/testenv"
)

// The tables may ask nothing that a CRD does not, and have all the patterns, and a pool's enums and minimums.
func TestTheTablesAgreeWithTheCRDs(t *testing.T) {
	for _, plural := range []string{"machinedeployments", "machinepools", "clusters", "clusterclasses"} {
		crd := readCRD(t, "config/crd/bases/cluster.x-k8s.io_"+plural+".yaml")
		for _, version := range crd.Spec.Versions {
			if version.Served {
				compareSchema(t, version.Schema.OpenAPIV3Schema.Properties["spec"], crd.Spec.Names.Kind+".spec", version.Name)
			}
		}
	}
}

func compareSchema(t *testing.T, schema apiextensionsv1.JSONSchemaProps, path, version string) {
	ours, isPool := constraintsOf(path, version == "v1beta2"), strings.HasPrefix(path, "Machine")
	var enum []string
	for _, value := range schema.Enum {
		enum = append(enum, strings.Trim(string(value.Raw), `"`))
	}
	notNegative := schema.Minimum != nil && *schema.Minimum == 0
	notEmpty := schema.MinItems != nil || schema.MinProperties != nil || schema.MinLength != nil && *schema.MinLength > 0
	var pattern string
	if ours.pattern != nil {
		pattern = ours.pattern().String()
	}
	for what, wrong := range map[string]bool{
		"enum":      (isPool || ours.enum != nil) && !slices.Equal(ours.enum, enum),
		"minimum":   (isPool || ours.notNegative) && ours.notNegative != notNegative,
		"pattern":   pattern != schema.Pattern,
		"length":    ours.maxLength > 0 && (schema.MaxLength == nil || *schema.MaxLength != int64(ours.maxLength)),
		"emptiness": ours.notEmpty && !notEmpty,
		"list keys": ours.listKeys != nil && !slices.Equal(ours.listKeys, schema.XListMapKeys),
		"required":  slices.ContainsFunc(ours.required, func(name string) bool { return !slices.Contains(schema.Required, name) }),
	} {
		if wrong {
			t.Errorf("%s at %s: the %s differs from the CRD's: %+v", path, version, what, ours)
		}
	}
	for name, property := range schema.Properties {
		if !opaque.Has(name) {
			compareSchema(t, property, path+"."+name, version)
		}
	}
	if schema.Items != nil {
		compareSchema(t, *schema.Items.Schema, path+"[]", version)
	}
}

func readCRD(t *testing.T, path string) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.ClusterAPIModule(t), path))
	if err != nil {
		t.Fatal(err)
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := yaml.Unmarshal(text, crd); err != nil {
		t.Fatal(err)
	}
	return crd
}

func TestOnlyWhatKubeadmsCRDRefusesMustNotBeEmpty(t *testing.T) {
	var walk func(schema apiextensionsv1.JSONSchemaProps, name string)
	walk = func(schema apiextensionsv1.JSONSchemaProps, name string) {
		least := cmp.Or(schema.MinItems, schema.MinProperties)
		refused := least != nil && *least > 0 || len(schema.Required) > 0
		if (schema.Type == "array" || schema.Type == "object") && !refused && !mayBeEmpty.Has(name) {
			t.Errorf("%q may be empty", name)
		}
		for name, property := range schema.Properties {
			walk(property, name)
		}
		if schema.Items != nil {
			walk(*schema.Items.Schema, "")
		}
	}
	for _, plural := range []string{"kubeadmconfigs", "kubeadmconfigtemplates"} {
		for _, version := range readCRD(t, "bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_"+plural+".yaml").Spec.Versions {
			if version.Name == "v1beta2" {
				walk(version.Schema.OpenAPIV3Schema.Properties["spec"], "spec")
			}
		}
	}
}
