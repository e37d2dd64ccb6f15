package ssa_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/ssa"
)

// settings returns a ConfigMap that two programs, both named "manager", have written.
// Ours created it with image and verbosity, and a provider added providerID.
func settings() *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{
			Name: "settings", ResourceVersion: "42",
			ManagedFields: []metav1.ManagedFieldsEntry{{
				Manager: "manager", Operation: "Update", APIVersion: "v1", FieldsType: "FieldsV1",
				FieldsV1: &metav1.FieldsV1{Raw: []byte(`{"f:data":{".":{},"f:image":{},"f:providerID":{},"f:verbosity":{}}}`)},
			}},
		},
		Data: map[string]string{"image": "a", "verbosity": "2", "providerID": "cloud://i-1", "note": "from a restore"},
	}
}

func ExampleMigrator_Plan() {
	migrator, errs := ssa.NewMigrator(ssa.Options{From: []string{"manager"}, Manager: "pool-controller"})
	if errs != nil {
		log.Fatal(errs.ToAggregate())
	}
	last := &corev1.ConfigMap{Data: map[string]string{"image": "a", "verbosity": "2"}}
	plan, err := migrator.Plan(settings(), last, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, move := range plan.Moves {
		fmt.Printf("%s to %s: %s\n", move.From, move.To, move.Fields)
	}
	for _, kept := range plan.Kept {
		fmt.Printf("%s keeps: %s\n", kept.Owner, kept.Fields)
	}
	// Output:
	// manager (Update) to pool-controller (Apply): data.image, data.verbosity
	// manager (Update) keeps: data.providerID
}

// StrategyWhole needs no last object, but lets the next apply delete the provider's field.
func ExampleMigrator_Plan_whole() {
	migrator, errs := ssa.NewMigrator(ssa.Options{From: []string{"manager"}, Manager: "pool-controller", Strategy: ssa.StrategyWhole})
	if errs != nil {
		log.Fatal(errs.ToAggregate())
	}
	plan, err := migrator.Plan(settings(), nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Deletable)
	// Output: data, data.image, data.providerID, data.verbosity
}

// Fallback migrates an object whose last is unknown, where StrategySelective alone returns ErrNoLast.
func ExampleOptions_fallback() {
	migrator, errs := ssa.NewMigrator(ssa.Options{From: []string{"manager"}, Manager: "pool-controller", Fallback: ssa.StrategyWhole})
	if errs != nil {
		log.Fatal(errs.ToAggregate())
	}
	plan, err := migrator.Plan(settings(), nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Warnings[0].Reason)
	// Output: fallback-strategy
}

func ExampleExplain() {
	explanation, err := ssa.Explain(settings())
	if err != nil {
		log.Fatal(err)
	}
	for _, field := range explanation.Fields {
		fmt.Println(field.Path, field.Owners)
	}
	// Output:
	// data [manager (Update)]
	// data.image [manager (Update)]
	// data.note []
	// data.providerID [manager (Update)]
	// data.verbosity [manager (Update)]
}

func ExamplePlanDrop() {
	plan, err := ssa.PlanDrop(settings(), "manager", "pool-controller")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.Orphaned)
	fmt.Printf("%s\n", plan.Patch)
	// Output:
	// data.image, data.providerID, data.verbosity
	// {"metadata":{"resourceVersion":"42","managedFields":[{"manager":"pool-controller","operation":"Apply","apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:name":{}}}}]}}
}

// A reconcile of one object. The client is, for instance, dynamicClient.Resource(gvr).Namespace(ns).
func ExampleLifecycle() {
	lifecycle, errs := ssa.NewLifecycle(ssa.Options{
		Manager:              "pool-controller",
		MetadataManager:      "pool-controller-metadata",
		From:                 []string{"manager"},
		InProgressAnnotation: "example.com/update-in-progress",
	})
	if errs != nil {
		log.Fatal(errs.ToAggregate())
	}
	reconcile := func(ctx context.Context, client ssa.Client, live, last, desired ssa.Object, updateInPlace bool) error {
		if live == nil {
			_, err := lifecycle.Create(ctx, client, desired)
			return err
		}
		result, err := lifecycle.Migrate(ctx, client, live, last)
		if err != nil {
			return err
		}
		result, err = lifecycle.SyncMetadata(ctx, client, result.Object, desired)
		if err != nil || !updateInPlace {
			return err
		}
		_, err = lifecycle.UpdateSpec(ctx, client, result.Object, desired)
		return err
	}
	_ = reconcile
	fmt.Println(lifecycle.NeedsMigration(settings()))
	// Output: true
}
