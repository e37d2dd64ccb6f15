package ssa_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodekit/nodekit/internal/testenv"
	"github.com/nodekit/nodekit/ssa"
)

type adapter struct {
	reader    client.Reader // mgr.GetAPIReader(), which has no cache
	writer    client.Writer // mgr.GetClient()
	gvk       schema.GroupVersionKind
	namespace string
}

func (a adapter) object(name string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(a.gvk)
	u.SetNamespace(a.namespace)
	u.SetName(name)
	return u
}

func (a adapter) Get(ctx context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	u := a.object(name)
	return u, a.reader.Get(ctx, client.ObjectKeyFromObject(u), u)
}

func (a adapter) Patch(ctx context.Context, name string, pt types.PatchType, data []byte, o metav1.PatchOptions, _ ...string) (*unstructured.Unstructured, error) {
	u := a.object(name)
	options := &client.PatchOptions{DryRun: o.DryRun, Force: o.Force, FieldManager: o.FieldManager}
	return u, a.writer.Patch(ctx, u, client.RawPatch(pt, data), options)
}

func (c *cluster) testAdapter(t *testing.T) {
	a, lc, cl := c.nodeConfigs(t), newLifecycle(ssa.StrategySelective), must(client.New(c.Config, client.Options{}))
	old, fresh := nodeConfig(c.newName(), first), nodeConfig(c.newName(), first)
	a.createOld(old)
	for _, last := range []object{old, fresh} {
		a.ok(nil, reconcile(t.Context(), lc, adapter{cl, cl, last.GroupVersionKind(), "default"}, last, like(last, second)))
		has(t, a.get(last), "spec.verbosity", "null")
	}
	same(t, "values", values(a.get(old)), values(a.get(fresh)))
}

func TestTheDocsShowThisAdapter(t *testing.T) {
	source := string(must(os.ReadFile("adapter_test.go")))
	code := source[strings.Index(source, "type adapter struct"):strings.Index(source, "\nfunc (c *cluster)")]
	if !strings.Contains(string(must(os.ReadFile(filepath.Join(testenv.Root(t), "docs", "fields.md")))), code) {
		t.Error("docs/fields.md does not hold the adapter that is tested here")
	}
}
