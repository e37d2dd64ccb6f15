// Package clusterapi_test checks plan on Cluster API's objects, and compares it with the real controllers.
package clusterapi_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/plan"
	_ "github.com/nodekit/nodekit/plan/clusterapi"
)

// objects is one side of a plan.
type objects []*unstructured.Unstructured

func load(t testing.TB, name string) (all objects) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name+".yaml"))
	must(t, err)
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		object := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte(document), object))
		all = append(all, object)
	}
	return all
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (all objects) index(kind, name string) int {
	return slices.IndexFunc(all, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind && o.GetName() == name })
}

var abbreviations = strings.NewReplacer(
	"$machine", "MachineDeployment/md/spec/template/spec",
	"$md", "MachineDeployment/md",
	"$mp", "MachinePool/mp",
	"$topology", "Cluster/c1/spec/topology",
	"$general", "Cluster/c1/spec/topology/workers/machineDeployments/0",
	"$gpuClass", "ClusterClass/std/spec/workers/machineDeployments/1",
	"$gpu", "Cluster/c1/spec/topology/workers/machineDeployments/1",
	"$class", "ClusterClass/std/spec",
	"$spec", "spec/template/spec",
	"$paused", "metadata/annotations/cluster.x-k8s.io~1paused",
	"$defer", "metadata/annotations/topology.cluster.x-k8s.io~1defer-upgrade",
	"$hold", "metadata/annotations/topology.cluster.x-k8s.io~1hold-upgrade-sequence",
	"$infrastructure", "infrastructure.cluster.x-k8s.io",
	// The start of a patch on the gpu pool's machines, up to its list of operations.
	"$onGPU", "definitions: [{selector: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: GenericMachineTemplate, "+
		"matchResources: {machineDeploymentClass: {names: [gpu]}}}, jsonPatches",
)

// edit returns a copy with some edits, each a list of steps joined by " ; ":
//
//	Kind/name/json/pointer = YAML    sets a field
//	Kind/name/json/pointer           removes a field, or the object
//	Kind/name > other                copies the object under another name
func (all objects) edit(t testing.TB, edits ...string) objects {
	t.Helper()
	all = slices.Clone(all)
	for step := range strings.SplitSeq(abbreviations.Replace(strings.Join(edits, " ; ")), " ; ") {
		if step == "" {
			continue
		}
		target, value, sets := strings.Cut(step, " = ")
		target, other, copies := strings.Cut(target, " > ")
		parts := strings.SplitN(target, "/", 3)
		i := all.index(parts[0], parts[1])
		switch {
		case i < 0:
			t.Fatalf("%s: there is no such object", step)
		case copies:
			copied := all[i].DeepCopy()
			copied.SetName(other)
			if j := all.index(parts[0], other); j >= 0 {
				all[j] = copied
			} else {
				all = slices.Insert(all, i+1, copied)
			}
		case len(parts) == 2:
			all = slices.Delete(all, i, i+1)
		default:
			all[i] = patched(t, all[i], "/"+parts[2], value, sets)
		}
	}
	return all
}

func patched(t testing.TB, object *unstructured.Unstructured, pointer, value string, sets bool) *unstructured.Unstructured {
	t.Helper()
	operation := map[string]any{"op": "remove", "path": pointer}
	if sets {
		text, err := yaml.YAMLToJSON([]byte(value))
		must(t, err)
		operation["op"], operation["value"] = "add", json.RawMessage(text)
	}
	text, err := json.Marshal([]any{operation})
	must(t, err)
	patch, err := jsonpatch.DecodePatch(text)
	must(t, err)
	text, err = object.MarshalJSON()
	must(t, err)
	text, err = patch.ApplyWithOptions(text, &jsonpatch.ApplyOptions{EnsurePathExistsOnAdd: true, AllowMissingPathOnRemove: true})
	must(t, err)
	result := &unstructured.Unstructured{}
	must(t, result.UnmarshalJSON(text))
	return result
}

func (all objects) write(t testing.TB) string {
	t.Helper()
	var documents []string
	for _, object := range all {
		text, err := yaml.Marshal(object.Object)
		must(t, err)
		documents = append(documents, string(text))
	}
	path := filepath.Join(t.TempDir(), "objects.yaml")
	must(t, os.WriteFile(path, []byte(strings.Join(documents, "---\n")), 0o600))
	return path
}

func analyze(t testing.TB, before, after objects) plan.Report {
	t.Helper()
	report, err := plan.Analyze(t.Context(), plan.Files(before.write(t)), plan.Files(after.write(t)), plan.Options{})
	must(t, err)
	return report
}
