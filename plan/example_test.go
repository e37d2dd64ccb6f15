package plan_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nodekit/nodekit/plan"
)

// A GPU pool gets a taint that its device plugin does not tolerate.
func Example() {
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
