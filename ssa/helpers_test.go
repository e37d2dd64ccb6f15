package ssa_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/ssa"
)

// created is what "manager" sent to create the object of testdata/legacy-with-provider-id.yaml.
const created = `
apiVersion: example.test/v1
kind: NodeConfig
metadata:
  labels: {cluster.x-k8s.io/cluster-name: c1, tier: gold}
  annotations: {cluster.x-k8s.io/cloned-from-name: tpl}
spec:
  image: a
  verbosity: 2
  sysctls: {vm.swappiness: "0", net.core/x: "1"}
  commands: [one, two]
  ntp: {server: s}
  network: {subnet: s1}
  files: [{path: /a, content: A}, {path: /b, content: B}]
`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(text string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(must(yaml.YAMLToJSON([]byte(text))), &u.Object); err != nil {
		panic(err)
	}
	return u
}

func load(name string) *unstructured.Unstructured {
	return parse(string(must(os.ReadFile(filepath.Join("testdata", name+".yaml")))))
}

// object returns a live object with the given body and entries.
func object(body string, entries ...metav1.ManagedFieldsEntry) *unstructured.Unstructured {
	u := intent(body)
	u.SetResourceVersion("7")
	u.SetManagedFields(entries)
	return u
}

func intent(body string) *unstructured.Unstructured {
	u := parse(body)
	u.SetAPIVersion("example.test/v1")
	u.SetKind("NodeConfig")
	u.SetName("n")
	return u
}

// dryRun returns a server's reply to an apply by "app".
func dryRun(body, fields string) *unstructured.Unstructured {
	u := object(body, applied("app", fields))
	u.SetName("unused")
	return u
}

func updated(manager, fields string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "example.test/v1",
		FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{Raw: []byte(fields)},
	}
}

func applied(manager, fields string) metav1.ManagedFieldsEntry {
	e := updated(manager, fields)
	e.Operation = metav1.ManagedFieldsOperationApply
	return e
}

func at(apiVersion string, e metav1.ManagedFieldsEntry) metav1.ManagedFieldsEntry {
	e.APIVersion = apiVersion
	return e
}

// layout returns entries in a form that is blind to order and time.
func layout(entries []metav1.ManagedFieldsEntry) map[string]any {
	m := map[string]any{}
	for _, e := range entries {
		var fields any
		if err := json.Unmarshal(e.FieldsV1.Raw, &fields); err != nil {
			panic(err)
		}
		m[fmt.Sprint(e.Manager, " ", e.Operation, " ", e.APIVersion, " ", e.Subresource)] = fields
	}
	return m
}

// after returns a copy of live as the plan would leave it.
func after(live *unstructured.Unstructured, p ssa.Plan) *unstructured.Unstructured {
	live = live.DeepCopy()
	if p.Patch != nil {
		live.SetManagedFields(p.ManagedFields)
	}
	return live
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func reasons(warnings []ssa.Warning) (all []ssa.Reason) {
	for _, w := range warnings {
		all = append(all, w.Reason)
	}
	return all
}

func migrator(opts ssa.Options) *ssa.Migrator { return valid(ssa.NewMigrator(opts)) }

func oldToApp(strategy ssa.Strategy) *ssa.Migrator {
	return migrator(ssa.Options{From: []string{"old"}, Manager: "app", Strategy: strategy})
}

func valid[T any](v T, errs field.ErrorList) T { return must(v, errs.ToAggregate()) }
