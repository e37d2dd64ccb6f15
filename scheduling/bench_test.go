package scheduling_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/scheduling/internal/load"
)

func loadPods(t testing.TB, kind load.Kind, n int) []*corev1.Pod {
	t.Helper()
	pods, err := load.Pods(kind, n)
	if err != nil {
		t.Fatal(err)
	}
	return pods
}

// TestCoresBought holds the packing to what it buys now. Lower a figure when it gets better.
func TestCoresBought(t *testing.T) {
	for _, c := range []struct {
		kind       load.Kind
		pods, most int
	}{
		{load.Plain, 1000, 904}, {load.Plain, 5000, 4360}, {load.Plain, 10000, 8696},
		{load.Relax, 1000, 936}, {load.Relax, 5000, 4408}, {load.Relax, 10000, 8760},
		{load.Topo, 1000, 1096}, {load.Topo, 5000, 5376}, {load.Topo, 10000, 10744},
		{load.Distinct, 5000, 4472},
	} {
		t.Run(fmt.Sprintf("%s/%d", c.kind, c.pods), func(t *testing.T) {
			solution := solve(t, over(t, load.Pools()...), loadPods(t, c.kind, c.pods)...)
			equal(t, len(solution.Order), c.pods)
			cores := load.Cores(load.Pools(), solution.NewNodes)
			if t.Log(cores, "cores"); cores > c.most {
				t.Errorf("want at most %d", c.most)
			}
		})
	}
}

func benchmarkSolve(b *testing.B, cluster scheduling.Cluster, pods []*corev1.Pod) {
	b.ReportAllocs()
	var solution *scheduling.Solution
	for b.Loop() {
		solution = solve(b, compile(b, cluster), pods...)
	}
	b.ReportMetric(float64(load.Cores(cluster.Pools, solution.NewNodes)), "cores")
	b.ReportMetric(float64(len(pods)-len(solution.Order)), "unplaced")
}

func BenchmarkSolve(b *testing.B) {
	for _, kind := range []load.Kind{load.Plain, load.Relax, load.Topo, load.Distinct} {
		for _, n := range []int{1000, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", kind, n), func(b *testing.B) {
				benchmarkSolve(b, scheduling.Cluster{Pools: load.Pools()}, loadPods(b, kind, n))
			})
		}
	}
}

// BenchmarkSolveAwkward has the inputs that the loads above are kind about.
func BenchmarkSolveAwkward(b *testing.B) {
	// workloads makes 10,000 pods of so many workloads, each with a rule about its own label.
	workloads := func(n int, rule string) (pods []*corev1.Pod) {
		for w := range n {
			name := fmt.Sprintf("w%d", w)
			pods = append(pods, replicas(10_000/n, pod(name, fmt.Sprintf("%dm", 100+w%9*150), fmt.Sprintf(rule, name)))...)
		}
		return pods
	}
	const (
		apart      = `affinity: {podAntiAffinity: {REQUIRED: [{topologyKey: HOST, labelSelector: {matchLabels: {app: %s}}}]}}`
		rather     = `affinity: {podAntiAffinity: {PREFERRED: [{weight: 1, podAffinityTerm: {topologyKey: HOST, labelSelector: {matchLabels: {app: %s}}}}]}}`
		zoneSpread = `topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}}]`
		hostSpread = `topologySpreadConstraints: [{maxSkew: 1, topologyKey: HOST, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}}]`
	)
	for _, c := range []struct {
		name    string
		prepare func(*scheduling.Cluster) []*corev1.Pod
	}{
		{"shuffled", func(*scheduling.Cluster) []*corev1.Pod {
			pods := loadPods(b, load.Plain, 10_000)
			rand.New(rand.NewPCG(1, 2)).Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
			return pods
		}},
		{"equal-priority", func(c *scheduling.Cluster) []*corev1.Pod {
			for i := range c.Pools {
				c.Pools[i].Priority = 0
			}
			return loadPods(b, load.Distinct, 10_000)
		}},
		{"too-few-nodes", func(c *scheduling.Cluster) []*corev1.Pod {
			for i := range c.Pools {
				c.Pools[i] = sized(c.Pools[i], 2, 15)
			}
			return loadPods(b, load.Topo, 10_000)
		}},
		{"5000-existing-nodes", func(c *scheduling.Cluster) []*corev1.Pod {
			for i := range 5000 {
				p := c.Pools[i%len(c.Pools)]
				p.Name = fmt.Sprint("node-", i)
				c.Nodes = append(c.Nodes, nodeLike(p, pod("old", "6")))
			}
			return loadPods(b, load.Topo, 10_000)
		}},
		{"5000-workloads-apart", func(*scheduling.Cluster) []*corev1.Pod { return workloads(5000, apart) }},
		{"200-full-pools", func(c *scheduling.Cluster) []*corev1.Pod {
			c.Pools = manyPools()
			return workloads(5000, zoneSpread)
		}},
		{"preferably-apart", func(*scheduling.Cluster) []*corev1.Pod { return workloads(10, rather) }},
		{"spread-over-hosts", func(*scheduling.Cluster) []*corev1.Pod { return workloads(10, hostSpread) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			cluster := scheduling.Cluster{Pools: load.Pools()}
			pods := c.prepare(&cluster)
			benchmarkSolve(b, cluster, pods)
		})
	}
}

// stopwatch is a context that times the longest gap between two looks at it.
type stopwatch struct {
	context.Context
	last    time.Time
	longest time.Duration
}

func (s *stopwatch) Err() error {
	now := time.Now()
	s.last, s.longest = now, max(s.longest, now.Sub(s.last))
	return nil
}

// BenchmarkCancellation reports the longest that Solve could take to notice that it is cancelled.
func BenchmarkCancellation(b *testing.B) {
	s, pods := over(b, load.Pools()...), eachApartFromAllOthers(4000, 3)
	ctx := &stopwatch{Context: b.Context()}
	for b.Loop() {
		ctx.last = time.Now()
		check(b, errorOf(s.Solve(ctx, pods)))
		check(b, ctx.Err())
	}
	b.ReportMetric(float64(ctx.longest.Milliseconds()), "ms-to-notice")
}

func manyPools() (pools []scheduling.Pool) {
	for i := range 10 {
		for _, p := range load.Pools() {
			p.Name, p.Priority = fmt.Sprintf("%s-%d", p.Name, i), 0
			pools = append(pools, sized(p, 1, 2))
		}
	}
	return pools
}

// BenchmarkExplain asks about one pod against 200 pools.
func BenchmarkExplain(b *testing.B) {
	s := over(b, manyPools()...)
	for _, kind := range []load.Kind{load.Plain, load.Relax, load.Topo} {
		b.Run(string(kind), func(b *testing.B) {
			b.ReportAllocs()
			pods := loadPods(b, kind, 100)
			for i := 0; b.Loop(); i++ {
				explain(b, s, pods[i%len(pods)])
			}
		})
	}
}

// BenchmarkExplainOfferings asks about pods that all differ, against 20 pools of 1,000 offerings each.
func BenchmarkExplainOfferings(b *testing.B) {
	pools := load.Pools()
	for i := range pools {
		pools[i].Allocatable = nil
		for n := range 1000 {
			cpu := 1 + n/6%96
			words := []string{fmt.Sprint("cpu~", cpu), fmt.Sprint("memory~", cpu<<(n%3+1), "Gi"), fmt.Sprint("spot=", n%2)}
			pools[i].InstanceTypes = append(pools[i].InstanceTypes, offering(fmt.Sprint("t", n/2), float64(cpu*(4+n%6)), words...))
		}
	}
	b.Run("New", func(b *testing.B) {
		for b.Loop() {
			over(b, pools...)
		}
	})
	s := over(b, pools...)
	tooLarge := []*corev1.Pod{pod("large", "100")}
	for name, pods := range map[string][]*corev1.Pod{
		"distinct": loadPods(b, load.Distinct, 5000), "relax": loadPods(b, load.Relax, 100),
		"topo": loadPods(b, load.Topo, 100), "too-large": tooLarge,
	} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				explain(b, s, pods[i%len(pods)])
			}
		})
	}
}
