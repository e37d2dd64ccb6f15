package clusterapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/plan"
)

// BenchmarkClassEdit plans an edit to a class that replaces all three pools of each cluster.
func BenchmarkClassEdit(b *testing.B) {
	for _, clusters := range []int{20, 200} {
		b.Run(fmt.Sprint(clusters, " clusters"), func(b *testing.B) {
			before := load(b, "topology").edit(b, "$topology/workers/machineDeployments/- = {class: gpu, name: third}")
			for i := 2; i <= clusters; i++ {
				before = before.edit(b, fmt.Sprint("Cluster/c1 > c", i))
			}
			after := before.edit(b, "KubeadmConfigTemplate/std/$spec/preKubeadmCommands = [a]")
			from, to := plan.Files(before.write(b)), plan.Files(after.write(b))
			b.ReportAllocs()
			for b.Loop() {
				report, err := plan.Analyze(b.Context(), from, to, plan.Options{})
				must(b, err)
				if replaced := strings.Count(verdict(report), ":replace"); replaced != 3*clusters {
					b.Fatalf("%d pools are replaced", replaced)
				}
			}
		})
	}
}
