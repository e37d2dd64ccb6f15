package ctrlssa_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/nodekit/nodekit/ssa"
	"github.com/nodekit/nodekit/ssa/ctrlssa"
)

// The steps are tested on a real API server in internal/e2e/ssa. These tests check what the package comment says of the fake client.

var options = ssa.Options{Manager: "app", MetadataManager: "app-metadata", From: []string{"old"}, InProgressAnnotation: "in-progress"}

func newLifecycle(t *testing.T, c client.Client) *ctrlssa.Lifecycle {
	t.Helper()
	lc, errs := ctrlssa.NewLifecycle(c, c, options)
	if errs != nil {
		t.Fatal(errs)
	}
	return lc
}

func deployment(containers ...string) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", Labels: map[string]string{"a": "b"}}}
	for _, name := range containers {
		d.Spec.Template.Spec.Containers = append(d.Spec.Template.Spec.Containers, corev1.Container{Name: name, Image: name})
	}
	return d
}

func TestAnOldObjectOnTheFakeClient(t *testing.T) {
	ctx, c := t.Context(), fake.NewClientBuilder().WithReturnManagedFields().Build()
	lc, live, desired := newLifecycle(t, c), deployment("web", "sidecar"), deployment("web")
	if err := c.Create(ctx, live, client.FieldOwner("old")); err != nil {
		t.Fatal(err)
	}
	done := func(result ssa.Result, err error) client.Object {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return result.Object
	}
	obj := done(lc.Migrate(ctx, live, deployment("web", "sidecar")))
	obj = done(lc.SyncMetadata(ctx, obj, desired))
	if change, err := lc.CheckSpec(ctx, obj, desired); change != ssa.SpecChanged {
		t.Errorf("before the update: %s, %v", change, err)
	}
	obj = done(lc.UpdateSpec(ctx, obj, desired))
	if _, found := obj.GetAnnotations()["in-progress"]; !found {
		t.Error("the update did not set the in-progress annotation")
	}
	obj = done(lc.FinishUpdate(ctx, obj))
	if change, err := lc.CheckSpec(ctx, obj, desired); change != ssa.SpecUnchanged || lc.NeedsMigration(obj) {
		t.Errorf("after the update: %s, %v", change, err)
	}

	got := &appsv1.Deployment{}
	if err := c.Get(ctx, client.ObjectKeyFromObject(live), got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(desired.Spec, got.Spec); diff != "" || len(got.Annotations) > 0 {
		t.Errorf("annotations %v, spec:\n%s", got.Annotations, diff)
	}
	if diff := cmp.Diff(deployment("web"), desired); diff != "" {
		t.Errorf("desired was edited:\n%s", diff)
	}
}

func TestTheFakeClientMustReturnManagedFields(t *testing.T) {
	_, err := newLifecycle(t, fake.NewClientBuilder().Build()).Create(t.Context(), deployment("web"))
	if !errors.Is(err, ssa.ErrNoManagedFields) {
		t.Errorf("got %v", err)
	}
}

func TestBadInput(t *testing.T) {
	ctx := t.Context()
	lc := newLifecycle(t, fake.NewClientBuilder().Build())
	noKinds := newLifecycle(t, fake.NewClientBuilder().WithScheme(runtime.NewScheme()).Build())
	errorOf := func(_ ssa.Result, err error) error { return err }
	_, faults := ctrlssa.NewLifecycle(nil, nil, options)
	for want, err := range map[string]error{
		"reader: Required":                faults.ToAggregate(),
		"the object is nil":               errorOf(lc.FinishUpdate(ctx, (*corev1.Secret)(nil))),
		"desired: Required":               errorOf(lc.SyncMetadata(ctx, deployment(), nil)),
		"desired.kind":                    errorOf(lc.UpdateSpec(ctx, deployment(), &appsv1.DaemonSet{})),
		"finding the kind of default/web": errorOf(noKinds.Create(ctx, deployment())),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
