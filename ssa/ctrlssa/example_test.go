package ctrlssa_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/nodekit/nodekit/ssa"
	"github.com/nodekit/nodekit/ssa/ctrlssa"
)

// A reconciler, run on the fake client. Under a manager, pass mgr.GetClient() and mgr.GetAPIReader().
func Example() {
	c := fake.NewClientBuilder().WithReturnManagedFields().Build()
	lifecycle, errs := ctrlssa.NewLifecycle(c, c, ssa.Options{
		Manager: "pool", MetadataManager: "pool-metadata", InProgressAnnotation: "example.com/update-in-progress",
	})
	if errs != nil {
		log.Fatal(errs.ToAggregate())
	}
	reconcile := func(ctx context.Context, desired *corev1.ConfigMap) (ssa.Result, error) {
		live := &corev1.ConfigMap{}
		err := c.Get(ctx, client.ObjectKeyFromObject(desired), live)
		if apierrors.IsNotFound(err) {
			return lifecycle.Create(ctx, desired)
		}
		if err != nil {
			return ssa.Result{}, err
		}
		result, err := lifecycle.Migrate(ctx, live, nil)
		if err != nil {
			return result, err
		}
		result, err = lifecycle.SyncMetadata(ctx, result.Object, desired)
		if err != nil {
			return result, err
		}
		return lifecycle.UpdateSpec(ctx, result.Object, desired)
	}

	meta := metav1.ObjectMeta{Namespace: "default", Name: "settings", Labels: map[string]string{"tier": "gold"}}
	for _, data := range []map[string]string{{"image": "v1", "verbosity": "2"}, {"image": "v2"}, {"image": "v2"}} {
		result, err := reconcile(context.Background(), &corev1.ConfigMap{ObjectMeta: meta, Data: data})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Changed, result.Object.Object["data"], result.Object.GetAnnotations())
	}
	// Output:
	// true map[image:v1 verbosity:2] map[]
	// true map[image:v2] map[example.com/update-in-progress:]
	// false map[image:v2] map[example.com/update-in-progress:]
}

// CheckSpec lets a controller get ready for an update, such as by a drain, before it writes.
func ExampleLifecycle_CheckSpec() {
	ctx, c := context.Background(), fake.NewClientBuilder().WithReturnManagedFields().Build()
	lifecycle, errs := ctrlssa.NewLifecycle(c, c, ssa.Options{Manager: "pool", MetadataManager: "pool-metadata"})
	if errs != nil {
		log.Fatal(errs.ToAggregate())
	}
	settings := func(image string) *corev1.ConfigMap {
		meta := metav1.ObjectMeta{Namespace: "default", Name: "settings"}
		return &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"image": image}}
	}
	created, err := lifecycle.Create(ctx, settings("v1"))
	if err != nil {
		log.Fatal(err)
	}
	for _, image := range []string{"v1", "v2"} {
		change, err := lifecycle.CheckSpec(ctx, created.Object, settings(image))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(image, change)
	}
	// Output:
	// v1 unchanged
	// v2 changed
}
