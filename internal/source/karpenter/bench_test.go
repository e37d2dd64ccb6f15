package karpenter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/report"
)

// BenchmarkPlan plans 20 NodePools over 1,000 offerings, with 5,000 workloads.
func BenchmarkPlan(b *testing.B) {
	for _, narrowed := range []int{1, 20} {
		b.Run(fmt.Sprint("narrowed=", narrowed), func(b *testing.B) { benchmarkPlan(b, narrowed) })
	}
}

func benchmarkPlan(b *testing.B, narrowed int) {
	var types, before, after, workloads strings.Builder
	types.WriteString("instanceTypes:\n")
	for i := range 1000 {
		offering, size, family := i%4, i/4%10, i/40
		cores := 2 * (size + 1) * (size + 1)
		fmt.Fprintf(&types, "- {name: %c%d%c.%dxlarge, capacity: {cpu: %d, memory: %dGi}, price: %.4f, labels: {%s: z%d, karpenter.sh/capacity-type: %s, kubernetes.io/arch: amd64}}\n",
			"cmr"[family%3], 5+family/3%3, "aid"[family/9], size+1, cores, cores<<(1+family%3),
			float64(cores*(40+10*(family%3)+family))/float64(1000*(1+offering/2)), zone, offering%2, []string{"on-demand", "spot"}[offering/2])
	}
	for i := range 20 {
		pool := "---\n" + edit(inSpec("limits: {cpu: 100000}"), "general", fmt.Sprint("pool", i), "team: a", fmt.Sprint("team: t", i))
		before.WriteString(pool)
		if i < narrowed {
			pool = edit(pool, amd64, amd64+"\n      - "+requirement(generation, "Gt", "5"))
		}
		after.WriteString(pool)
	}
	for i := range 5000 {
		selector := fmt.Sprint("team: t", i%20) + []string{"", ", " + zone + ": z1", ", karpenter.sh/capacity-type: on-demand"}[i%3]
		workloads.WriteString(edit(deployment(fmt.Sprint("w", i), 1+i%5, fmt.Sprint(100+i%37*100, "m"), "nodeSelector: {"+selector+"}"),
			"requests: {", fmt.Sprintf("requests: {memory: %dMi, ", 256*(1+i%23))))
	}
	clitest.InFolder(b, map[string]string{"types.yaml": types.String(), "before.yaml": before.String(), "after.yaml": after.String(), "workloads.yaml": workloads.String()})
	b.ReportAllocs()
	for b.Loop() {
		result := clitest.JSON[planResult](b, clitest.Run(b, "", "plan", "before.yaml", "after.yaml", "--workloads", "workloads.yaml", "--instance-types", "types.yaml", "-o", "json"))
		if result.HourlyCost == nil || result.Findings.Count(report.Error) > 0 {
			b.Fatalf("got %+v", result)
		}
	}
}
