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

// TestCoresBought fails if the packing adds more cores than it does now. Lower a figure when it gets better.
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
			solution := solve(t, compilePools(t, load.Pools()...), loadPods(t, c.kind, c.pods)...)
			equal(t, len(solution.Order), c.pods)
			cores := load.Cores(load.Pools(), solution.NewNodes)
			t.Log(cores, "cores")
			if cores > c.most {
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

// BenchmarkSolveAwkward has the hard inputs that the loads above lack.
func BenchmarkSolveAwkward(b *testing.B) {
	// workloads makes 10,000 pods in n workloads, each with a rule about its own label.
	workloads := func(n int, rule string) (pods []*corev1.Pod) {
		for w := range n {
			name := fmt.Sprintf("w%d", w)
			pods = append(pods, replicas(10_000/n, pod(name, fmt.Sprintf("%dm", 100+w%9*150), fmt.Sprintf(rule, name)))...)
		}
		return pods
	}
	const spread = `topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}, `
	const zoneSpread, hostSpread = spread + `topologyKey: topology.kubernetes.io/zone}]`, spread + `topologyKey: HOST}]`
	required := requiredTerm("podAntiAffinity", "HOST", "%s", "")
	preferred := `affinity: {` + preferredTerm("podAntiAffinity", "HOST", "%s", 1) + `}`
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
				c.Pools[i] = withMinMax(c.Pools[i], 2, 15)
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
		{"5000-workloads-apart", func(*scheduling.Cluster) []*corev1.Pod { return workloads(5000, required) }},
		{"200-full-pools", func(c *scheduling.Cluster) []*corev1.Pod {
			c.Pools = manyPools()
			return workloads(5000, zoneSpread)
		}},
		{"preferably-apart", func(*scheduling.Cluster) []*corev1.Pod { return workloads(10, preferred) }},
		{"spread-over-hosts", func(*scheduling.Cluster) []*corev1.Pod { return workloads(10, hostSpread) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			cluster := scheduling.Cluster{Pools: load.Pools()}
			pods := c.prepare(&cluster)
			benchmarkSolve(b, cluster, pods)
		})
	}
}

// timedContext is a context that records the longest time between two calls to Err.
type timedContext struct {
	context.Context
	last    time.Time
	longest time.Duration
}

func (c *timedContext) Err() error {
	now := time.Now()
	c.last, c.longest = now, max(c.longest, now.Sub(c.last))
	return nil
}

// BenchmarkCancellation reports the longest that Solve could take to notice that it is cancelled.
func BenchmarkCancellation(b *testing.B) {
	s, pods := compilePools(b, load.Pools()...), mutuallyAntiAffine(4000, 3)
	ctx := &timedContext{Context: b.Context()}
	for b.Loop() {
		ctx.last = time.Now()
		check(b, errorOf(s.Solve(ctx, pods)))
		_ = ctx.Err() // records the time since the last call
	}
	b.ReportMetric(float64(ctx.longest.Milliseconds()), "ms-to-notice")
}

func manyPools() (pools []scheduling.Pool) {
	for i := range 10 {
		for _, p := range load.Pools() {
			p.Name, p.Priority = fmt.Sprintf("%s-%d", p.Name, i), 0
			pools = append(pools, withMinMax(p, 1, 2))
		}
	}
	return pools
}

// BenchmarkExplain asks about one pod against 200 pools.
func BenchmarkExplain(b *testing.B) {
	s := compilePools(b, manyPools()...)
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
			compilePools(b, pools...)
		}
	})
	s := compilePools(b, pools...)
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
