package clusterapi_test

import (
	"context"
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nodekit/nodekit/plan"
	_ "github.com/nodekit/nodekit/plan/clusterapi"
)

// With the import, plan knows that Cluster API's webhook refuses a version that it cannot parse.
func Example() {
	before := &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	before.Spec.ClusterName = "shop"
	before.Spec.Selector.MatchLabels = map[string]string{"pool": "web"}
	before.Spec.Template.Labels = map[string]string{"pool": "web"}
	before.Spec.Template.Spec = clusterv1.MachineSpec{
		ClusterName: "shop",
		Version:     "v1.33.6",
		Bootstrap:   clusterv1.Bootstrap{DataSecretName: new("web")},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{
			APIGroup: "infrastructure.cluster.x-k8s.io", Kind: "AWSMachineTemplate", Name: "web",
		},
	}
	after := before.DeepCopy()
	after.Spec.Template.Spec.Version = "v1.34"

	report, err := plan.Analyze(context.Background(), plan.Objects(before), plan.Objects(after), plan.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range report.Findings {
		if finding.Severity == plan.SeverityError {
			fmt.Println(finding.Rule, finding.Field)
		}
	}
	// Output: edit-refused spec.template.spec.version
}
