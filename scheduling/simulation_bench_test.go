//go:build unix

package scheduling_test

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// startCPUClock returns a function that reads the CPU seconds of the process since now, the garbage collector's included.
func startCPUClock(b *testing.B) func() float64 {
	read := func() float64 {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
	}
	runtime.GC()
	start := read()
	return func() float64 { return read() - start }
}

// BenchmarkCanNodesGo asks of 2,000 nodes with 40,000 pods whether each can go,
// and reports the time for one node. CanDrain's includes its share of New and Simulate.
func BenchmarkCanNodesGo(b *testing.B) {
	for name, millicores := range map[string]int{"roomy": 22_000, "full": 31_000} {
		cluster := runningCluster(2000, 20, millicores)
		b.Run(name+"/CanDrain", func(b *testing.B) {
			blocked, elapsed := 0, startCPUClock(b)
			for b.Loop() {
				simulation := compile(b, cluster).Simulate()
				for _, node := range simulation.Nodes() {
					blocked += min(1, len(canDrain(b, simulation, node).Blockers))
				}
			}
			b.ReportMetric(elapsed()*1e6/float64(b.N*len(cluster.Nodes)), "CPU-µs/node")
			b.ReportMetric(float64(blocked/b.N), "blocked")
		})
		b.Run(name+"/NewAndSolve", func(b *testing.B) {
			elapsed := startCPUClock(b)
			for i := 0; b.Loop(); i++ {
				others, at := cluster, i%len(cluster.Nodes)
				others.Nodes = slices.Delete(slices.Clone(cluster.Nodes), at, at+1)
				others.PodDisruptionBudgets, others.Controllers = nil, nil // Solve does not need them
				var pods []*corev1.Pod
				for _, p := range cluster.Nodes[at].Pods {
					pods = append(pods, new(*p))
					pods[len(pods)-1].Spec.NodeName = ""
				}
				solve(b, compile(b, others), pods...)
			}
			b.ReportMetric(elapsed()*1e6/float64(b.N), "CPU-µs/node")
		})
	}
}

// BenchmarkReplaceNodes replaces each node in turn, with a surge of one.
func BenchmarkReplaceNodes(b *testing.B) {
	for _, nodes := range []int{100, 1000, 5000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			cluster := runningCluster(nodes, 30, 22_000)
			s := compile(b, cluster)
			elapsed := startCPUClock(b)
			for b.Loop() {
				simulation := s.Simulate()
				for _, n := range cluster.Nodes {
					check(b, simulation.Taint(n.Object.Name, corev1.Taint{Key: "old", Effect: corev1.TaintEffectPreferNoSchedule}))
				}
				for _, n := range cluster.Nodes {
					_, err := simulation.AddNode(n.Pool, "")
					check(b, err)
					d, err := simulation.Drain(b.Context(), n.Object.Name)
					check(b, err)
					equal(b, len(d.Blockers), 0)
				}
			}
			b.ReportMetric(elapsed()*1e6/float64(b.N*nodes), "CPU-µs/node")
		})
	}
}

func BenchmarkClone(b *testing.B) {
	simulation := compile(b, runningCluster(1000, 30, 22_000)).Simulate()
	for b.Loop() {
		simulation.Clone()
	}
}
