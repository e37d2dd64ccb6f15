package capi_test

import (
	"fmt"
	"log"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/capi"
)

// The pool changes its role. The old role's label goes, and another writer's stays.
func ExampleSetV1Beta2() {
	var md clusterv1.MachineDeployment
	md.Spec.Template.Labels = map[string]string{"example.com/cost-centre": "42"}

	for _, role := range []string{"batch", "db"} {
		layout, errs := bootstrap.Policy{}.Resolve(bootstrap.Pool{Roles: []string{role}}, nil)
		if len(errs) > 0 {
			log.Fatal(errs.ToAggregate())
		}
		if err := capi.SetV1Beta2(&md, layout); err != nil {
			log.Fatal(err)
		}
		fmt.Println(md.Spec.Template.Labels)
	}
	fmt.Println(md.Annotations[capi.KeysAnnotation])
	// Output:
	// map[example.com/cost-centre:42 node-role.kubernetes.io/batch:]
	// map[example.com/cost-centre:42 node-role.kubernetes.io/db:]
	// {"labels":["node-role.kubernetes.io/db"],"annotations":["capacity.cluster-autoscaler.kubernetes.io/labels"]}
}
