package labels_test

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/labels"
)

func ExamplePolicy_Validate() {
	var policy labels.Policy
	errs := policy.Validate(map[string]string{
		"example.com/team":              "ml",
		"node-role.kubernetes.io/batch": "",
		"topology.kubernetes.io/zone":   "a",
	}, field.NewPath("spec", "labels"))
	for _, err := range errs {
		fmt.Println(err.Origin, "at", err.Field)
	}
	// Output:
	// label-role at spec.labels[node-role.kubernetes.io/batch]
	// label-owned at spec.labels[topology.kubernetes.io/zone]
}

func ExamplePolicy_Route() {
	var policy labels.Policy
	fmt.Println(policy.Route("node-restriction.kubernetes.io/team"))
	fmt.Println(policy.Route("example.com/team"))
	fmt.Println(policy.Route("app.kubernetes.io/name"))
	// Output:
	// machine
	// bootstrap
	// none
}

// Give the policy the patterns that Cluster API's manager runs with.
func ExampleNewPolicy() {
	policy, errs := labels.NewPolicy(labels.Options{SyncLabels: []string{`^example\.com/`}})
	if errs != nil {
		panic(errs.ToAggregate())
	}
	fmt.Println(policy.Route("example.com/team"))
	// Output: machine
}
