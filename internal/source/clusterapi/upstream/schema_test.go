package upstream

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/testenv"
)

// The tables may ask nothing that a CRD does not, and have all of a pool's enums and minimums.
func TestTheTablesAgreeWithTheCRDs(t *testing.T) {
	module := testenv.ClusterAPIModule(t)
	for _, plural := range []string{"machinedeployments", "machinepools", "clusters", "clusterclasses"} {
		text, err := os.ReadFile(filepath.Join(module, "config/crd/bases/cluster.x-k8s.io_"+plural+".yaml"))
		if err != nil {
			t.Fatal(err)
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			t.Fatal(err)
		}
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
	for what, wrong := range map[string]bool{
		"enum":      (isPool || ours.enum != nil) && !slices.Equal(ours.enum, enum),
		"minimum":   (isPool || ours.notNegative) && ours.notNegative != notNegative,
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
