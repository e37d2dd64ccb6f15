package scheduling_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/scheduling"
)

// newNodesByType counts the new nodes by instance type or, without one, by pool.
func newNodesByType(solution *scheduling.Solution) counts {
	result := counts{}
	for _, n := range solution.Nodes {
		switch {
		case !n.New:
		case n.InstanceType == "":
			result[n.Pool]++
		default:
			result[n.InstanceType]++
		}
	}
	return result
}

func TestInstanceTypeChoice(t *testing.T) {
	type pools = []scheduling.Pool
	small, large := offering("small", 1, "cpu~2"), offering("large", 5, "cpu~8")
	both := withTypes(pool("p"), small, large)
	webs := func(n int, entries ...string) []*corev1.Pod { return replicas(n, pod("web", "1", entries...)) }
	gpuJob := func(n int, name, cpu string) []*corev1.Pod {
		return replicas(n, pod(name, "", withResources(`{limits: {cpu: `+cpu+`, example.com/gpu: 1}}`)))
	}
	var pairs []*corev1.Pod
	for i := range 4 {
		cache := fmt.Sprint("cache", i)
		pairs = append(pairs, pod(cache, "1"), pod(fmt.Sprint("web", i), "1", requiredTerm("podAffinity", "HOST", cache, "")))
	}
	for name, c := range map[string]struct {
		pools    pools
		pods     []*corev1.Pod
		want     counts
		cost     float64
		unplaced int
	}{
		"the cheapest for each core": {pools{both}, webs(8), counts{"small": 4}, 4, 0},
		"a mix, for the last pods": {
			pools{withTypes(pool("p"), small, offering("large", 3, "cpu~8"))}, webs(17), counts{"large": 2, "small": 1}, 7, 0},
		"a type's own labels": {
			pools{withTypes(pool("p", "arch=amd"), small, offering("arm", 9, "arch=arm"))}, webs(1, `nodeSelector: {arch: arm}`), counts{"arm": 1}, 9, 0},
		"a preference before the price": {
			pools{withTypes(pool("p"), small, offering("liked", 9, "t=a"))}, webs(1, prefers(`{key: t, operator: In, values: [a]}`)), counts{"liked": 1}, 9, 0},
		"pool priority before the price": {
			byPriority(withTypes(pool("first"), large), withTypes(pool("second"), small)), webs(1), counts{"large": 1}, 5, 0},
		"no soft taint for a lower price": {
			pools{withTypes(pool("clean"), large), withTypes(pool("soft", "s:PreferNoSchedule"), small)}, webs(1), counts{"large": 1}, 5, 0},
		"a pool without prices is estimated in their unit": {
			pools{withTypes(pool("p"), offering("huge", 0.5, "cpu~64")), pool("plain")}, webs(1), counts{"plain": 1}, 0, 0},
		"no device for a pod that needs none": {
			pools{pool("gpu", "example.com/gpu~1"), pool("plain", "cpu~8")}, webs(1), counts{"plain": 1}, 0, 0},
		"no device is stranded": {
			pools{pool("gpu", "cpu~96", "example.com/gpu~8")}, slices.Concat(gpuJob(10, "wide", "16"), gpuJob(6, "slim", "4")), counts{"gpu": 2}, 0, 0},

		"few nodes must be large":             {pools{withMinMax(both, 0, 2)}, webs(16), counts{"large": 2}, 10, 0},
		"few nodes are no larger than needed": {pools{withMinMax(both, 0, 2)}, webs(10), counts{"large": 1, "small": 1}, 6, 0},
		"a limit on cores":                    {pools{withLimit(both, "cpu", "7")}, webs(9), counts{"small": 3}, 3, 3},
		"a limit counts the nodes that a pool starts with": {
			pools{withLimit(withMinMax(both, 2, 9), "cpu", "7")}, webs(9), counts{"small": 1}, 1, 3},
		"a limit on devices does not limit other types": {
			pools{withLimit(withTypes(pool("p"), small, offering("gpu", 4, "cpu~1", "example.com/gpu~1")), "example.com/gpu", "1")},
			append(webs(4), gpuJob(2, "job", "1")...), counts{"small": 2, "gpu": 1}, 6, 1},

		"small nodes, where one pod a node needs many": {
			pools{withTypes(pool("p"), offering("small", 2, "cpu~8"), offering("large", 7, "cpu~32"))},
			append(webs(12, webAntiAffinity), replicas(12, pod("svc", "6"))...), counts{"small": 12}, 24, 0},
		"one pod a node, beside a spread over zones": {
			pools{pool("a", "zone=a"), pool("b", "zone=b"), pool("c", "zone=c")},
			slices.Concat(replicas(30, pod("db", "3", requiredTerm("podAntiAffinity", "HOST", "db", ""))), webs(30, spreadWeb("zone", "DoNotSchedule", ""))),
			counts{"a": 10, "b": 10, "c": 10}, 0, 0},
		"a spread over the zones of one type": {
			pools{withTypes(pool("p"), offering("t", 1, "zone=a"), offering("t", 2, "zone=b"))},
			webs(8, spreadWeb("zone", "DoNotSchedule", "")), counts{"t": 2}, 3, 0},

		"pod affinity shares a node":               {pools{pool("p")}, pairs, counts{"p": 2}, 0, 0},
		"pod affinity gets a type that holds both": {pools{withTypes(pool("p"), offering("tiny", 0.1, "cpu~1"), small)}, pairs, counts{"small": 4}, 4, 0},
		"pod affinity gets a pool that both select": {
			pools{pool("a"), pool("b", "t=b")},
			append(webs(1), pod("app", "1", `nodeSelector: {t: b}`, requiredTerm("podAffinity", "HOST", "web", ""))), counts{"b": 1}, 0, 0},
		"pod affinity along a chain": {
			pools{both}, append(webs(1), pod("app", "1", requiredTerm("podAffinity", "HOST", "web", "")), pod("job", "1", requiredTerm("podAffinity", "HOST", "app", ""))),
			counts{"large": 1}, 5, 0},
		"pod affinity across priorities": {
			pools{pool("p")}, append(webs(4), replicas(4, pod("app", "3", `priority: -1`, requiredTerm("podAffinity", "HOST", "web", "")))...), counts{"p": 4}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			solution := solve(t, compilePools(t, c.pools...), c.pods...)
			equal(t, newNodesByType(solution), c.want)
			equal(t, solution.Cost, c.cost)
			equal(t, len(c.pods)-len(solution.Order), c.unplaced)
		})
	}
}

func TestNodeOfAnInstanceType(t *testing.T) {
	spot := offering("t", 1, "capacity=spot")
	p := withTypes(pool("p", "capacity=any", "team=a"), offering("t", 3, "capacity=on-demand"), spot, offering("gpu", 2, "gpu=yes"))
	s := compile(t, scheduling.Cluster{
		Pools: []scheduling.Pool{p}, DaemonSets: []*appsv1.DaemonSet{daemonSet(pod("driver", "1", `nodeSelector: {gpu: "yes"}`))},
	})
	n := solve(t, s, pod("web", "4")).Nodes[0]
	equal(t, n.Object().Labels, map[string]string{"capacity": "spot", "team": "a", corev1.LabelHostname: "p-sim-1"})
	equal(t, n.Object().Status.Allocatable, spot.Allocatable)
	equal(t, fmt.Sprint(n.InstanceType, " ", n.Price, " ", len(n.DaemonSets)), "t 1 0")

	// The daemon runs on one type, and takes room only there.
	daemon, _ := s.ExplainDaemonSet(daemonSet(pod("driver", "1", `nodeSelector: {gpu: "yes"}`)))
	equal(t, names(daemon.Runs), []string{"p"})
	equal(t, placed(solve(t, s, pod("web", "4", `nodeSelector: {gpu: "yes"}`))), counts{"": 1})
}

func TestExplainOverInstanceTypes(t *testing.T) {
	types := []scheduling.InstanceType{offering("small", 1, "cpu~2"), offering("arm", 2, "arch=arm"), offering("large", 5, "cpu~8")}
	s := compilePools(t, withTypes(pool("a"), types[1:]...), withTypes(pool("b"), types...))
	equal(t, names(explain(t, s, pod("web", "1")).Feasible), []string{"b", "a"})
	equal(t, names(explain(t, s, pod("web", "6")).Feasible), []string{"a", "b"})
	equal(t, explain(t, s, pod("web", "1", prefers(`{key: arch, operator: In, values: [arm]}`))).Feasible[0].Steps, nil)
	for want, p := range map[string]*corev1.Pod{
		"large, has nodes with 8 cpu, and the pod needs 9":                 pod("web", "9"),
		"arm, has nodes with 4 cpu, and the pod needs 6":                   pod("web", "6", `nodeSelector: {arch: arm}`),
		"arm, does not match the node selector t=a (it has no such label)": pod("web", "1", `nodeSelector: {arch: arm, t: a}`),
	} {
		equal(t, explain(t, s, p).Rejected[1].Message(), "pool b has no instance type for the pod: the closest, "+want)
	}
}

func TestLimitIsNamed(t *testing.T) {
	p := withLimit(pool("p"), "cpu", "10")
	old := nodeLike(pool("old"))
	old.Pool = "p"
	solution := solve(t, compile(t, scheduling.Cluster{Pools: []scheduling.Pool{p}, Nodes: []scheduling.Node{old}}), replicas(3, pod("web", "4"))...)
	equal(t, solution.Pods[2].Rejections()[0].Reason, scheduling.ReasonPoolFull)
	equal(t, texts(solution.Pods[2].Rejections()), []string{
		"pool p has 2 left of its limit of 10 cpu, where a node has 4, and none can take the pod: node old has 0 of 4 cpu free, and the pod needs 4",
	})
}

func TestEmptyNodesStayWithinTheLimits(t *testing.T) {
	p := withTypes(withMinMax(pool("p"), 3, 9), offering("spot", 1, "cpu~8"), offering("small", 2, "cpu~2"))
	old := nodeLike(pool("old", "cpu~8"))
	old.Pool = "p"
	start := func(limit string, nodes ...scheduling.Node) string {
		s, errs := scheduling.New(scheduling.Cluster{Pools: []scheduling.Pool{withLimit(p, "cpu", limit)}, Nodes: nodes})
		if len(errs) > 0 {
			return errs[0].Error()
		}
		var types []string
		for _, n := range solve(t, s).Nodes[len(nodes):] {
			types = append(types, n.InstanceType)
		}
		return fmt.Sprint(types)
	}
	equal(t, start("24"), "[spot spot spot]")
	equal(t, start("6"), "[small small small]")
	equal(t, start("10", old), "[small]")
	equal(t, start("5"), "pools[0].limits[cpu]: Invalid value: \"5\": must be at least 3 times 2, for the nodes that `minNodes` adds")
}

func TestNewRefusesBadInstanceTypes(t *testing.T) {
	p := withLimit(pool("p"), "cpu", "-1")
	p.InstanceTypes = []scheduling.InstanceType{offering("", 1), offering("a", -1), offering("b", math.NaN()), offering("c", math.Inf(1), "cpu~-1")}
	_, errs := scheduling.New(scheduling.Cluster{Pools: []scheduling.Pool{p}})
	equal(t, paths(errs), []string{
		"pools[0].allocatable", "pools[0].instanceTypes[0].name", "pools[0].instanceTypes[1].price", "pools[0].instanceTypes[2].price",
		"pools[0].instanceTypes[3].price", "pools[0].instanceTypes[3].allocatable[cpu]", "pools[0].limits[cpu]",
	})
}

func TestAnswersIgnoreTheOrderOfInstanceTypes(t *testing.T) {
	forAll(t, func(t *rapid.T, _ *scheduling.Scheduler, cluster scheduling.Cluster, pods []*corev1.Pod) {
		var types []scheduling.InstanceType
		for range rapid.IntRange(2, 5).Draw(t, "types") {
			price := float64(rapid.IntRange(0, 2).Draw(t, "price"))
			types = append(types, offering(oneOf(t, "x", "y"), price, oneOf(t, "cpu~2", "cpu~8"), oneOf(t, "zone=a", "zone=b", "t=a")))
		}
		describe := func(types []scheduling.InstanceType) (all []string) {
			cluster.Pools[0] = withTypes(cluster.Pools[0], types...)
			solution := solve(t, compile(t, cluster), pods...)
			for i := range solution.Nodes {
				n := &solution.Nodes[i]
				all = append(all, fmt.Sprint(n.InstanceType, n.Price, n.Object().Labels, n.Pods))
			}
			return all
		}
		equal(t, describe(shuffled(t, types)), describe(types))
	})
}

// mutuallyAntiAffine returns workloads whose anti-affinity selects every pod but their own.
func mutuallyAntiAffine(workloads, replicaCount int) (pods []*corev1.Pod) {
	const rule = `affinity: {podAntiAffinity: {REQUIRED: [{topologyKey: HOST,
		labelSelector: {matchExpressions: [{key: app, operator: NotIn, values: [%s]}]}}]}}`
	for i := range workloads {
		name := fmt.Sprint("w", i)
		pods = append(pods, replicas(replicaCount, pod(name, "200m", fmt.Sprintf(rule, name)))...)
	}
	return pods
}

// TestCancellationAmongRulesThatSelectEveryPod cancels a batch whose preparation is quadratic,
// before any pod is placed.
func TestCancellationAmongRulesThatSelectEveryPod(t *testing.T) {
	const workloads = 640
	pods := mutuallyAntiAffine(workloads, 1)
	s := compilePools(t, pool("p"))
	countCalls := func(pods []*corev1.Pod, allowed int64) (int64, error) {
		ctx := &countdownContext{Context: t.Context()}
		ctx.left.Store(allowed)
		_, err := s.Solve(ctx, pods)
		return allowed - ctx.left.Load(), err
	}
	all, _ := countCalls(pods, math.MaxInt32)
	plain, _ := countCalls(replicas(workloads, pod("w", "1")), math.MaxInt32)
	if all-plain < 3*workloads/64 {
		t.Errorf("the rules added only %d calls to Err", all-plain)
	}
	for _, allowed := range []int64{all / 2, all * 3 / 4, all - 2} {
		if made, err := countCalls(pods, allowed); !errors.Is(err, context.Canceled) || made > allowed+10 {
			t.Errorf("cancelled at call %d: %v after %d calls", allowed, err, made)
		}
	}
}
