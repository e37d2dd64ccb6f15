package plan_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodekit/nodekit/plan"
)

// A pool gets a taint that a DaemonSet does not tolerate, and a budget blocks its rollout.
func Example() {
	const shop = "../examples/shop/"
	report, err := plan.Analyze(context.Background(), plan.Files(shop+"before.yaml"), plan.Files(shop+"after.yaml"),
		plan.Options{Workloads: plan.Files(shop + "workloads")})
	if err != nil {
		log.Fatal(err)
	}
	for _, pool := range report.Pools {
		fmt.Println(pool.Name, pool.Action)
		if pool.Rollout != nil {
			fmt.Println(" ", pool.Rollout.Nodes, "nodes go:", pool.Rollout.Result)
		}
	}
	for _, finding := range report.Findings {
		fmt.Println(finding.Severity, finding.Rule, finding.Object)
	}
	// Output:
	// db replace
	//   3 nodes go: blocked
	// web in-place
	// error rollout-blocked PodDisruptionBudget/shop/postgres
	// warning daemon-excluded DaemonSet/shop/log-agent
}

// A controller or a webhook has its objects in memory.
func ExampleObjects() {
	before := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apps.cozystack.io/v1alpha1",
		"kind":       "KubernetesNodes",
		"metadata":   map[string]any{"name": "prod-batch"},
		"spec":       map[string]any{"cluster": "prod", "instanceType": "u1.large"},
	}}
	after := before.DeepCopy()
	if err := unstructured.SetNestedField(after.Object, "u1.xlarge", "spec", "instanceType"); err != nil {
		log.Fatal(err)
	}
	report, err := plan.Analyze(context.Background(), plan.Objects(before), plan.Objects(after), plan.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, change := range report.Pools[0].Changes {
		fmt.Println(change.Effect, change.Field, *change.From, *change.To)
	}
	// Output: replace spec.instanceType u1.large u1.xlarge
}

// A NodePool gives up spot instances.
func ExampleCost() {
	const folder = "../examples/karpenter/"
	offering := func(capacityType string, price float64) plan.InstanceType {
		return plan.InstanceType{
			Name: "m6i.32xlarge", Price: price, Labels: map[string]string{"karpenter.sh/capacity-type": capacityType},
			Capacity: corev1.ResourceList{"cpu": resource.MustParse("128"), "memory": resource.MustParse("512Gi")},
		}
	}
	report, err := plan.Analyze(context.Background(), plan.Files(folder+"before.yaml"), plan.Files(folder+"after.yaml"), plan.Options{
		Workloads:     plan.Files(folder + "workloads.yaml"),
		InstanceTypes: []plan.InstanceType{offering("spot", 2.5), offering("on-demand", 6)},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.HourlyCost.Before, "->", report.HourlyCost.After)
	// Output: 2.5 -> 6
}

// A GPU pool gets a taint that its device plugin does not tolerate.
func Example_gpu() {
	const fleet = "../examples/fleet/"
	report, err := plan.Analyze(context.Background(), plan.Files(fleet+"before"), plan.Files(fleet+"after"),
		plan.Options{Workloads: plan.Files(fleet + "workloads")})
	if err != nil {
		log.Fatal(err)
	}
	for _, pool := range report.Pools {
		fmt.Println(pool.Name, pool.Action)
	}
	for _, finding := range report.Findings {
		if finding.Severity == plan.SeverityError {
			fmt.Println(finding.Rule, finding.Object)
		}
	}
	// Output:
	// prod-edge in-place
	// prod-gpu replace
	// prod-md0 none
	// daemon-excluded DaemonSet/cozy-hami/hami-device-plugin
	// workload-stranded Deployment/ml/ranker
	// rollout-blocked PodDisruptionBudget/ml/ranker
}
