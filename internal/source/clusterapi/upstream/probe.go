package upstream

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

// setVariables gives its variables to each target that a patch selects. They are the old
// topology's if nothing that they are made of has changed, as under an edit to a patch or a template.
func (e *expansion) setVariables(ctx context.Context) error {
	var selected []*target
	var places []int
	for i, t := range e.targets {
		if slices.ContainsFunc(e.class.Spec.Patches, t.selectedByPatch) {
			selected, places = append(selected, t), append(places, i)
		}
	}
	spec := e.class.Spec
	spec.Patches = nil
	inputs := management.PatchInputs{Digest: sha256.Sum256(toJSON([]any{e.Stored, e.class.Name, e.class.Namespace, spec, places}))}
	if e.old != nil && e.old.PatchInputs.Digest == inputs.Digest {
		inputs = e.old.PatchInputs
	} else if len(selected) > 0 {
		var err error
		if inputs.Variables, err = e.probe(ctx, selected); err != nil {
			return err
		}
	}
	e.PatchInputs = inputs
	for i, t := range selected {
		t.Variables = inputs.Variables[i]
	}
	return nil
}

// probe returns some targets' variables. Upstream computes the built-in ones in
// internal code, so a patch is made to write them all into empty templates.
func (e *expansion) probe(ctx context.Context, targets []*target) ([]map[string]any, error) {
	const key = "variables"
	patch := clusterv1.ClusterClassPatch{Name: "probe"}
	seen := sets.New[[2]string]()
	for _, t := range targets {
		template := emptyTemplate(t.ref)
		kind := [2]string{template.GetAPIVersion(), template.GetKind()}
		if seen.Has(kind) {
			continue
		}
		seen.Insert(kind)
		patch.Definitions = append(patch.Definitions, clusterv1.PatchDefinition{
			Selector: clusterv1.PatchSelector{APIVersion: kind[0], Kind: kind[1], MatchResources: clusterv1.PatchSelectorMatch{
				InfrastructureCluster:  new(true),
				ControlPlane:           new(true),
				MachineDeploymentClass: &clusterv1.PatchSelectorMatchMachineDeploymentClass{Names: []string{"*"}},
				MachinePoolClass:       &clusterv1.PatchSelectorMatchMachinePoolClass{Names: []string{"*"}},
			}},
			JSONPatches: []clusterv1.JSONPatch{{
				Op: "add", Path: "/spec/template/spec/" + key,
				ValueFrom: &clusterv1.JSONPatchValue{Template: `"{{ toJson . | b64enc }}"`},
			}},
		})
	}
	results, err := e.generate(ctx, emptyTemplate, []clusterv1.ClusterClassPatch{patch})
	if err != nil {
		return nil, err
	}
	variables := make([]map[string]any, len(targets))
	for i, t := range targets {
		object := results[t.Template].Object
		encoded, found, _ := unstructured.NestedString(object, "spec", key)
		if !found {
			encoded, _, _ = unstructured.NestedString(object, "spec", "template", "spec", key)
		}
		text, err := base64.StdEncoding.DecodeString(encoded)
		if err := errors.Join(err, json.Unmarshal(text, &variables[i])); err != nil {
			return nil, fmt.Errorf("reading the variables of a patch: %w", err)
		}
	}
	return variables, nil
}
