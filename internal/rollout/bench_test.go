//go:build unix

package rollout_test

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nodekit/nodekit/internal/cli/clitest"
)

// large has 30 pods and 3 budgets for each node of the pool w. A dump also has the Nodes and Pods.
func large(nodes int, dump bool) document {
	var all strings.Builder
	add := func(d document) { all.WriteString(string(join(d))) }
	for i := range 3 * nodes {
		name := fmt.Sprintf("app%d", i)
		add(deployment(name, 10))
		add(budget(name, "maxUnavailable: 1"))
		for replica := 0; dump && replica < 10; replica++ {
			add(running(name, replica, fmt.Sprintf("w-set-%d", (10*i+replica)%nodes)))
		}
	}
	for i := 0; dump && i < nodes; i++ {
		add(node("w", i))
	}
	return document(all.String())
}

func cpuOf(b *testing.B, says string, args ...string) time.Duration {
	b.Helper()
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	start := used()
	if result := clitest.Run(b, "", args...); result.Code != 0 || !strings.Contains(result.Stdout, says) {
		b.Fatalf("exit code %d: %s%.2000s", result.Code, result.Stderr, result.Stdout)
	}
	return used() - start
}

// BenchmarkRehearsal reports the CPU time of plan, and of schedule on the same input.
func BenchmarkRehearsal(b *testing.B) {
	for _, input := range []string{"manifests", "dump"} {
		for _, nodes := range []int{100, 1000} {
			b.Run(fmt.Sprintf("%s/%d", input, nodes), func(b *testing.B) {
				before, after := write(b, "before.yaml", pool("w", nodes)), write(b, "after.yaml", pool("w", nodes).upgraded())
				workloads := write(b, "workloads.yaml", large(nodes, input == "dump"))
				var planning, scheduling time.Duration
				for b.Loop() {
					scheduling += cpuOf(b, "", "schedule", "--pools", before, "--workloads", workloads)
					planning += cpuOf(b, "completes", "plan", before, after, "--workloads", workloads)
				}
				b.ReportMetric(planning.Seconds()/float64(b.N), "plan-cpu-s")
				b.ReportMetric(scheduling.Seconds()/float64(b.N), "schedule-cpu-s")
				b.ReportMetric(float64(planning)/float64(scheduling), "times-schedule")
			})
		}
	}
}
