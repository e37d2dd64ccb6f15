// Package ssa_test proves package ssa and the fields commands on a real API server.
package ssa_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/testenv"
	"github.com/nodekit/nodekit/ssa"
)

const (
	legacy          = "manager"
	specManager     = "capi-machineset"
	metadataManager = "capi-machineset-metadata"
	clusterLabel    = "cluster.x-k8s.io/cluster-name"
	clonedFrom      = "cluster.x-k8s.io/cloned-from-name"
)

type object = *unstructured.Unstructured

func TestOnAPIServer(t *testing.T) {
	crds := append(testenv.ClusterAPICRDs(t), recordedFile(t, "crd"))
	c := &cluster{Cluster: testenv.Start(t, testenv.Options{CRDs: crds})}
	config := rest.CopyConfig(c.Config)
	config.WarningHandler = rest.NoWarnings{}
	c.dynamic = dynamic.NewForConfigOrDie(config)

	t.Run("Lifecycle", c.testLifecycle)
	t.Run("Faults", c.testFaults)
	t.Run("Reports", c.testReports)
	t.Run("Kinds", c.testKinds)
	t.Run("Idle", c.testIdle)
	t.Run("InProgress", c.testInProgress)
	t.Run("Manager", c.testManager)
	t.Run("Adoption", c.testAdoption)
	t.Run("Command", c.testCommand)
	t.Run("Twin", c.testTwin)
}

type cluster struct {
	*testenv.Cluster
	dynamic dynamic.Interface
	names   atomic.Int64
}

func (c *cluster) newName() string { return fmt.Sprint("object-", c.names.Add(1)) }

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
}

// api makes plain requests, with no help from the code under test, and fails the test on an error.
type api struct {
	dynamic.ResourceInterface
	t failer
}

func (c *cluster) api(t failer, apiVersion, resource string) api {
	gv := must(schema.ParseGroupVersion(apiVersion))
	return api{c.dynamic.Resource(gv.WithResource(resource)).Namespace("default"), t}
}

func (c *cluster) nodeConfigs(t failer) api { return c.api(t, "example.test/v1", "nodeconfigs") }

func (a api) ok(obj object, err error) object {
	a.t.Helper()
	if err != nil {
		a.t.Fatalf("%v", err)
	}
	return obj
}

func (a api) done(result ssa.Result, err error) ssa.Result {
	a.t.Helper()
	a.ok(nil, err)
	return result
}

func (a api) get(obj object) object {
	a.t.Helper()
	return a.ok(a.Get(a.t.Context(), obj.GetName(), metav1.GetOptions{}))
}

func (a api) post(manager string, obj object) object {
	a.t.Helper()
	return a.ok(a.Create(a.t.Context(), obj, metav1.CreateOptions{FieldManager: manager}))
}

func (a api) tryApply(manager string, obj object) (object, error) {
	return a.Apply(a.t.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: manager, Force: true})
}

func (a api) apply(manager string, obj object) object {
	a.t.Helper()
	return a.ok(a.tryApply(manager, obj))
}

func (a api) patch(manager string, obj object, patch string, subresources ...string) object {
	a.t.Helper()
	data := must(yaml.YAMLToJSON([]byte(patch)))
	return a.ok(a.Patch(a.t.Context(), obj.GetName(), types.MergePatchType, data, metav1.PatchOptions{FieldManager: manager}, subresources...))
}

func (a api) clearEntries(obj object) object {
	a.t.Helper()
	return a.patch("x", obj, `metadata: {managedFields: [{}]}`)
}

// createOld creates an object as Cluster API did up to v1.11.
func (a api) createOld(obj object) object {
	a.t.Helper()
	a.post(legacy, obj)
	return a.apply(specManager, labelsOnly(obj))
}

// provide writes as a provider that shares the legacy name.
func (a api) provide(obj object) object {
	a.t.Helper()
	a.patch(legacy, obj, `
metadata:
  finalizers: [example.test/machine]
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta2, controller: true, kind: Machine, name: m1, uid: 11111111-1111-1111-1111-111111111111}]
spec: {providerID: "cloud://i-1", network: {address: 192.0.2.7}}`)
	return a.patch(legacy, obj, `status: {ready: true}`, "status")
}

// spy is a client that lets a test act before each request that is not a read.
type spy struct {
	ssa.Client
	reads, dryRuns, writes int
	beforeWrite            func(n int) error
	afterWrite             func(n int) error
}

func (s *spy) requests() int { return s.reads + s.dryRuns + s.writes }

func (s *spy) Get(ctx context.Context, name string, options metav1.GetOptions, subresources ...string) (object, error) {
	s.reads++
	return s.Client.Get(ctx, name, options, subresources...)
}

func (s *spy) Patch(ctx context.Context, name string, pt types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string) (object, error) {
	if len(options.DryRun) > 0 {
		s.dryRuns++
		return s.Client.Patch(ctx, name, pt, data, options, subresources...)
	}
	s.writes++
	if s.beforeWrite != nil {
		if err := s.beforeWrite(s.writes); err != nil {
			return nil, err
		}
	}
	reply, err := s.Client.Patch(ctx, name, pt, data, options, subresources...)
	if err == nil && s.afterWrite != nil {
		err = s.afterWrite(s.writes)
	}
	return reply, err
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(text string) object {
	u := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(must(yaml.YAMLToJSON([]byte(text))), &u.Object); err != nil {
		panic(err)
	}
	return u
}

func build(apiVersion, kind, name, body string) object {
	u := parse(body)
	u.SetAPIVersion(apiVersion)
	u.SetKind(kind)
	u.SetName(name)
	return u
}

func nodeConfig(name, body string) object { return build("example.test/v1", "NodeConfig", name, body) }

// like returns an object with the identity of obj.
func like(obj object, body string) object {
	return build(obj.GetAPIVersion(), obj.GetKind(), obj.GetName(), body)
}

func labelsOnly(obj object) object {
	u := like(obj, `{}`)
	u.SetLabels(obj.GetLabels())
	return u
}

func recordedFile(t *testing.T, name string) string {
	return filepath.Join(testenv.Root(t), "ssa", "testdata", name+".yaml")
}

func recorded(t *testing.T, name string) object {
	return parse(string(must(os.ReadFile(recordedFile(t, name)))))
}

// values returns what an object says, less what the server gives each object of its own.
func values(obj object) map[string]any {
	content := obj.DeepCopy().Object
	for _, name := range []string{"name", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(content, "metadata", name)
	}
	return content
}

// owners returns an object's entries in a form that is blind to order and time.
func owners(obj object) map[string]any {
	m := map[string]any{}
	for _, e := range obj.GetManagedFields() {
		var fields any
		if err := json.Unmarshal(e.FieldsV1.Raw, &fields); err != nil {
			panic(err)
		}
		m[fmt.Sprint(e.Manager, " ", e.Operation, " ", e.APIVersion, " ", e.Subresource)] = fields
	}
	return m
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func sameObject(t *testing.T, got, want object) {
	t.Helper()
	same(t, "values", values(got), values(want))
	same(t, "owners", owners(got), owners(want))
}

// has checks the value at a dotted path against YAML, in which null means absent.
func has(t *testing.T, obj object, path, want string) {
	t.Helper()
	got, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	same(t, path, got, parse("value: " + want).Object["value"])
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

func warning(t *testing.T, result ssa.Result, reason ssa.Reason) ssa.Warning {
	t.Helper()
	i := slices.IndexFunc(result.Warnings, func(w ssa.Warning) bool { return w.Reason == reason })
	if i < 0 {
		t.Fatalf("no %s among the warnings %v", reason, result.Warnings)
	}
	return result.Warnings[i]
}

func reasons(warnings []ssa.Warning) (all []ssa.Reason) {
	for _, w := range warnings {
		all = append(all, w.Reason)
	}
	return all
}

func newLifecycle(strategy ssa.Strategy) *ssa.Lifecycle {
	opts := ssa.MachineSetOptions(strategy)
	opts.InProgressAnnotation = inProgress
	return valid(ssa.NewLifecycle(opts))
}

func newMigrator(from, to string, strategy ssa.Strategy) *ssa.Migrator {
	return valid(ssa.NewMigrator(ssa.Options{From: []string{from}, Manager: to, Strategy: strategy}))
}

func valid[T any](v T, errs field.ErrorList) T { return must(v, errs.ToAggregate()) }
