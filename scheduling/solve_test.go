package scheduling_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/scheduling/internal/load"
)

func TestSolve(t *testing.T) {
	type pools = []scheduling.Pool
	zones := func(third ...string) pools {
		return byPriority(withMinMax(pool("a", "zone=a"), 1, 1), withMinMax(pool("b", "zone=b"), 1, 1), withMinMax(pool("c", append(third, "zone=c")...), 1, 1))
	}
	spread := func(n int, more string, entries ...string) []*corev1.Pod {
		return replicas(n, pod("web", "100m", append(entries, spreadWeb("zone", "DoNotSchedule", more))...))
	}
	versions := spread(8, "minDomains: 4, matchLabelKeys: [version]")
	for i, p := range versions {
		p.Labels["version"] = fmt.Sprint(i % 2)
	}
	for name, c := range map[string]struct {
		pools         pools
		pods          []*corev1.Pod
		placed, nodes counts
	}{
		"nothing": {nil, nil, nil, nil},
		"no pools": {
			nil, replicas(2, pod("web", "1")), counts{"": 2}, nil,
		},
		"a node with room before a new node": {
			byPriority(pool("first"), withMinMax(pool("second"), 1, 1)),
			replicas(5, pod("web", "1")),
			counts{"first": 1, "second": 4}, counts{"first": 1},
		},
		"a new clean node before a soft-tainted one with room": {
			byPriority(withMinMax(pool("soft", "s:PreferNoSchedule"), 1, 1), pool("clean")),
			replicas(1, pod("web", "1")),
			counts{"clean": 1}, counts{"clean": 1},
		},
		"a soft-tainted pool when the clean one is full": {
			byPriority(pool("soft", "s:PreferNoSchedule"), withMinMax(pool("clean"), 0, 2)),
			replicas(9, pod("web", "1")),
			counts{"clean": 8, "soft": 1}, counts{"clean": 2, "soft": 1},
		},
		"never a hard-tainted pool": {
			byPriority(pool("hard", "s:NoExecute"), withMinMax(pool("clean"), 0, 1)),
			replicas(5, pod("web", "1")),
			counts{"clean": 4, "": 1}, counts{"clean": 1},
		},
		"the last pod gets a small node": {
			pools{pool("small", "cpu~2", "memory~8Gi"), pool("large", "cpu~15", "memory~60Gi")},
			replicas(11, pod("web", "1500m")),
			counts{"large": 10, "small": 1}, counts{"large": 1, "small": 1},
		},
		"a pod with a choice leaves room for one without": {
			byPriority(withMinMax(pool("a", "t=a"), 0, 1), pool("b")),
			[]*corev1.Pod{pod("free", "4"), pod("bound", "1", `nodeSelector: {t: a}`)},
			counts{"a": 1, "b": 1}, counts{"a": 1, "b": 1},
		},
		"devices are not crowded out": {
			pools{withMinMax(pool("gpu", "example.com/gpu~1"), 1, 1), withMinMax(pool("plain"), 1, 1)},
			append(replicas(2, pod("web", "3")), pod("small", "1"), pod("train", "", withResources(`{limits: {cpu: 1, example.com/gpu: 1}}`))),
			counts{"gpu": 2, "plain": 2}, nil,
		},
		"CPU and memory run out together": {
			pools{pool("p")},
			slices.Concat(replicas(10, pod("cpu", "", withResources(`{limits: {cpu: 1500m, memory: 2Gi}}`))), replicas(10, pod("mem", "", withResources(`{limits: {cpu: 500m, memory: 6Gi}}`)))),
			counts{"p": 20}, counts{"p": 5},
		},
		"a host port a node": {
			pools{pool("p")},
			replicas(3, pod("web", "", withPorts(`{containerPort: 80, hostPort: 80}`))),
			counts{"p": 3}, counts{"p": 3},
		},
		"other pods fill the nodes of anti-affine pods": {
			pools{pool("p")},
			slices.Concat(replicas(9, pod("filler", "1")), replicas(3, pod("web", "1", webAntiAffinity))),
			counts{"p": 12}, counts{"p": 3},
		},
		"anti-affinity keeps out pods that declare none": {
			pools{pool("p")},
			[]*corev1.Pod{pod("anti-affine", "1", webAntiAffinity), pod("web", "2")},
			counts{"p": 2}, counts{"p": 2},
		},
		"anti-affinity over zones": {
			zones(),
			replicas(4, pod("web", "1", requiredTerm("podAntiAffinity", "zone", "web", ""))),
			counts{"a": 1, "b": 1, "c": 1, "": 1}, nil,
		},
		"affinity waits for the pod that it selects": {
			pools{pool("p")},
			slices.Concat(replicas(3, pod("app", "2", requiredTerm("podAffinity", "HOST", "web", ""))), replicas(3, pod("web", "1", webAntiAffinity)), replicas(6, pod("filler", "500m"))),
			counts{"p": 12}, counts{"p": 3},
		},
		"affinity waits for a pod of lower priority": {
			pools{withMinMax(pool("p"), 0, 1)},
			append(replicas(4, pod("web", "1")), pod("app", "3", `priority: 1`, requiredTerm("podAffinity", "HOST", "web", ""))),
			counts{"p": 2, "": 3}, counts{"p": 1},
		},
		"pods that must share a host get one that holds them": {
			pools{withMinMax(pool("small", "cpu~1"), 1, 1), pool("large")},
			replicas(4, pod("web", "1", requiredTerm("podAffinity", "HOST", "web", ""))),
			counts{"large": 4}, counts{"large": 1},
		},

		"a tainted zone counts by default": {
			zones("k:NoSchedule"), spread(6, ""), counts{"a": 1, "b": 1, "": 4}, nil,
		},
		"nodeTaintsPolicy Honor skips a tainted zone": {
			zones("k:NoSchedule"), spread(6, "nodeTaintsPolicy: Honor"), counts{"a": 3, "b": 3}, nil,
		},
		"nodeTaintsPolicy Honor counts a soft-tainted zone": {
			zones("k:PreferNoSchedule"), spread(6, "nodeTaintsPolicy: Honor"), counts{"a": 2, "b": 2, "c": 2}, nil,
		},
		"an excluded zone does not count": {
			zones(), spread(6, "", requires(`{key: zone, operator: NotIn, values: [c]}`)), counts{"a": 3, "b": 3}, nil,
		},
		"nodeAffinityPolicy Ignore counts an excluded zone": {
			zones(),
			spread(6, "nodeAffinityPolicy: Ignore", requires(`{key: zone, operator: NotIn, values: [c]}`)),
			counts{"a": 1, "b": 1, "": 4}, nil,
		},
		"too few domains": {
			zones()[:2], spread(6, "minDomains: 3"), counts{"a": 1, "b": 1, "": 4}, nil,
		},
		"each version is spread by itself": {
			zones(), versions, counts{"a": 2, "b": 2, "c": 2, "": 2}, nil,
		},
		"an unusable pool without nodes is no domain": {
			pools{pool("a", "zone=a"), pool("b", "zone=b", "k:NoSchedule")},
			spread(3, ""),
			counts{"a": 3}, counts{"a": 1},
		},
		"an unusable pool is a domain once another pod grows it": {
			pools{pool("a", "zone=a"), pool("b", "zone=b", "k:NoSchedule")},
			append(spread(3, ""), pod("late", "1", `priority: 1, nodeSelector: {zone: b}, tolerations: [{operator: Exists}]`)),
			counts{"a": 1, "b": 1, "": 2}, counts{"a": 1, "b": 1},
		},
		"a pod of lower priority may not add such a domain": {
			pools{pool("a", "zone=a"), pool("b", "zone=b", "k:NoSchedule")},
			append(spread(3, ""), pod("late", "1", `priority: -1, nodeSelector: {zone: b}, tolerations: [{operator: Exists}]`)),
			counts{"a": 3, "": 1}, counts{"a": 1},
		},
		"a soft spread adds nodes in zones": {
			pools{pool("a", "zone=a"), pool("b", "zone=b")},
			replicas(4, pod("web", "100m", spreadWeb("zone", "ScheduleAnyway", ""))),
			counts{"a": 2, "b": 2}, counts{"a": 1, "b": 1},
		},
		"a soft spread is dropped before a taint is tolerated": {
			zones("k:PreferNoSchedule"),
			replicas(4, pod("web", "2", spreadWeb("zone", "ScheduleAnyway", ""))),
			counts{"a": 2, "b": 2}, nil,
		},
		"a soft spread on hosts adds no node": {
			pools{pool("p")},
			replicas(4, pod("web", "100m", spreadWeb("HOST", "ScheduleAnyway", ""))),
			counts{"p": 4}, counts{"p": 1},
		},
		"a hard spread on hosts uses the existing nodes": {
			pools{withMinMax(pool("p"), 3, 9)},
			replicas(6, pod("web", "100m", spreadWeb("HOST", "DoNotSchedule", ""))),
			counts{"p": 6}, nil,
		},
		"a hard spread on hosts adds the nodes that the pods need": {
			pools{pool("p")},
			replicas(20, pod("web", "1", spreadWeb("HOST", "DoNotSchedule", ""))),
			counts{"p": 20}, counts{"p": 5},
		},
		"a hard spread on hosts adds nodes for minDomains": {
			pools{pool("p")},
			replicas(6, pod("web", "100m", spreadWeb("HOST", "DoNotSchedule", "minDomains: 3"))),
			counts{"p": 6}, counts{"p": 3},
		},
	} {
		t.Run(name, func(t *testing.T) {
			solution := solve(t, compilePools(t, c.pools...), c.pods...)
			equal(t, placed(solution), c.placed)
			equal(t, solution.NewNodes, c.nodes)
		})
	}
}

// TestNodesThatAreNotAddedBlockNoPod has pods whose spread counts a pool that they then cannot use.
func TestNodesThatAreNotAddedBlockNoPod(t *testing.T) {
	zones := []scheduling.Pool{pool("a", "zone=a"), pool("b", "zone=b")}
	t.Run("affinity holds the pod back", func(t *testing.T) {
		s := compile(t, scheduling.Cluster{Pools: zones, Nodes: []scheduling.Node{nodeLike(pool("old", "zone=a"), replicas(2, pod("web", "0"))...)}})
		equal(t, placed(solve(t, s, pod("app", "1", requiredTerm("podAffinity", "HOST", "web", ""), spreadWeb("zone", "DoNotSchedule", "")))), counts{"old": 1})
	})
	daemons := []*appsv1.DaemonSet{daemonSet(pod("web", "0"))}
	t.Run("each node would bring a daemon that counts", func(t *testing.T) {
		s, web := compile(t, scheduling.Cluster{Pools: zones, DaemonSets: daemons}), pod("web", "1", spreadWeb("zone", "DoNotSchedule", ""))
		equal(t, placed(solve(t, s, web)), counts{"a": 1})
		equal(t, names(explain(t, s, web).Feasible), []string{"a", "b"})
	})
	t.Run("a second node's daemon would not break the spread", func(t *testing.T) {
		s := compile(t, scheduling.Cluster{Pools: zones[:1], DaemonSets: daemons})
		equal(t, placed(solve(t, s, pod("db", "4", spreadWeb("zone", "DoNotSchedule", "")), pod("app", "4"))), counts{"a": 2})
	})
	t.Run("a second node's daemon would break the spread", func(t *testing.T) {
		s := compile(t, scheduling.Cluster{Pools: byPriority(pool("a", "zone=a"), pool("racked", "zone=a", "rack=1")), DaemonSets: daemons})
		solution := solve(t, s, pod("db", "1", spreadWeb("zone", "DoNotSchedule", "minDomains: 4")), pod("app", "1", `nodeSelector: {rack: "1"}`, requiredTerm("podAffinity", "zone", "db", "")))
		equal(t, solution.Pods[0].Node != nil, true)
		equal(t, len(solution.Nodes), 1)
	})
}

// TestSpreadsCountOnlyThePlannedNodes has batches with an unschedulable pod,
// which makes the engine run its retry passes.
func TestSpreadsCountOnlyThePlannedNodes(t *testing.T) {
	spread := func(key, selector string) string {
		return `topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: ` + key + `, labelSelector: ` + selector + `}]`
	}
	t.Run("the emptiest host fills up", func(t *testing.T) {
		exclusive := pod("exclusive", "500m", `affinity: {podAntiAffinity: {REQUIRED: [{topologyKey: HOST, labelSelector: {}}]}}`)
		solution := solve(t, compilePools(t, withMinMax(pool("p", "cpu~1"), 0, 2)), append(replicas(2, exclusive), pod("a", "0", spread("HOST", "{matchExpressions: [{key: x, operator: DoesNotExist}]}")), pod("b", "0", spread("HOST", "null")))...)
		equal(t, placed(solution), counts{"p": 3, "": 1})
	})
	t.Run("daemons count on every host", func(t *testing.T) {
		s := compile(t, scheduling.Cluster{
			Pools:      []scheduling.Pool{withMinMax(pool("soft", "s:PreferNoSchedule"), 2, 2), withMinMax(pool("clean", "t=a", "pods~3"), 0, 3)},
			DaemonSets: []*appsv1.DaemonSet{daemonSet(pod("web", "0")), daemonSet(pod("web", "0", `nodeSelector: {t: a}`))},
		})
		top := pod("top", "0", `priority: 1`, spreadWeb("HOST", "DoNotSchedule", ""))
		solution := solve(t, s, append(replicas(3, pod("low", "0")), pod("nowhere", "0", spread("rack", "null")), top)...)
		equal(t, solution.Pods[4].Node.Pool, "clean")
	})
	t.Run("a rack that has a node is not empty", func(t *testing.T) {
		s := compile(t, scheduling.Cluster{Pools: []scheduling.Pool{pool("p", "rack=1", "cpu~2")}, Nodes: []scheduling.Node{nodeLike(pool("old", "rack=2", "cpu~2"))}})
		pods := append(replicas(3, pod("web", "1500m", spreadWeb("rack", "DoNotSchedule", ""))), pod("nowhere", "1", spread("HOST", "null"), requiredTerm("podAffinity", "HOST", "absent", "")))
		equal(t, placed(solve(t, s, pods...)), counts{"old": 1, "p": 2, "": 1})
	})
}

func TestMinDomainsKeepsTheNodesItCounted(t *testing.T) {
	s := compile(t, scheduling.Cluster{
		Pools:      []scheduling.Pool{withMinMax(pool("p0"), 0, 1), withMinMax(pool("p2"), 0, 1)},
		Nodes:      []scheduling.Node{nodeLike(pool("a", "pods~0")), nodeLike(pool("b", "pods~0"))},
		DaemonSets: []*appsv1.DaemonSet{daemonSet(pod("web", "0"))},
	})
	// Each host has a daemon that counts, so the pod fits only where there are four.
	solution := solve(t, s, pod("web", "1", spreadWeb("HOST", "DoNotSchedule", "minDomains: 4")))
	equal(t, placed(solution), counts{"p2": 1})
	equal(t, solution.NewNodes, counts{"p0": 1, "p2": 1})
}

func TestPreferencesOnHostsUseTheNodesOfOtherPods(t *testing.T) {
	solution := solve(t, compilePools(t, pool("p")), slices.Concat(replicas(3, pod("web", "1", webSoftAntiAffinity)), replicas(9, pod("filler", "1")))...)
	equal(t, solution.NewNodes, counts{"p": 3})
	for _, p := range solution.Pods {
		equal(t, p.Steps, nil)
	}
}

func TestHigherPriorityWins(t *testing.T) {
	s := compile(t, scheduling.Cluster{Pools: []scheduling.Pool{withMinMax(pool("p"), 0, 1)}, PriorityClasses: []*schedulingv1.PriorityClass{
		{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 20},
		{ObjectMeta: metav1.ObjectMeta{Name: "usual"}, Value: 10, GlobalDefault: true},
	}})
	solution := solve(t, s, pod("low", "2", `priority: 5`), pod("usual", "1"), pod("high", "1", `priorityClassName: high`), pod("top", "1", `priorityClassName: system-node-critical`))
	equal(t, solution.Order, []int{3, 2, 1})
	equal(t, texts(solution.Pods[0].Rejections()), []string{
		"pool p is at its maximum of 1 node, and none can take the pod: node p-sim-1 has 1 of 4 cpu free, and the pod needs 2",
	})
}

func TestExistingNodes(t *testing.T) {
	agent := pod("agent", "1")
	running := agent.DeepCopy()
	running.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: "agent"}}
	withAgent, without := nodeLike(pool("p-sim-1"), running), nodeLike(pool("young"))
	withAgent.Pool, without.Pool = "p", "p"
	s := compile(t, scheduling.Cluster{
		Pools: []scheduling.Pool{withMinMax(pool("p", "t=a", "s:PreferNoSchedule"), 3, 4)}, Nodes: []scheduling.Node{withAgent, without}, DaemonSets: []*appsv1.DaemonSet{daemonSet(agent)},
	})
	solution := solve(t, s, replicas(13, pod("web", "1"))...)
	var got []string
	for _, n := range solution.Nodes {
		got = append(got, fmt.Sprint(n.Name, " ", n.Existing, n.New, len(n.DaemonSets), n.Pods))
	}
	equal(t, got, []string{"p-sim-1 true false 0 [0 1 2]", "young true false 1 [3 4 5]", "p-sim-2 false false 1 [6 7 8]", "p-sim-3 false true 1 [9 10 11]"})
	equal(t, solution.Pods[12].Rejections()[0].Reason, scheduling.ReasonPoolFull)
	equal(t, solution.Nodes[1].Object(), without.Object)
	want := nodeLike(pool("p-sim-3", "t=a", "s:PreferNoSchedule")).Object
	want.Status.Capacity = want.Status.Allocatable
	equal(t, solution.Nodes[3].Object(), want)
}

func TestAttachLimits(t *testing.T) {
	uses := func(name, claim string) *corev1.Pod {
		return pod(name, "0", `volumes: [{name: v, persistentVolumeClaim: {claimName: `+claim+`}}]`)
	}
	cluster := scheduling.Cluster{Pools: []scheduling.Pool{withAttachLimit(pool("p"), 2)}, StorageClasses: diskClass()}
	cluster.StorageClasses[0].Annotations = map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}
	var own []*corev1.Pod
	for i := range 6 {
		name := fmt.Sprint("c", i)
		own = append(own, uses(name, name))
		cluster.PersistentVolumeClaims = append(cluster.PersistentVolumeClaims, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	equal(t, solve(t, compile(t, cluster), own...).NewNodes, counts{"p": 3})
	equal(t, solve(t, compile(t, cluster), append(replicas(6, uses("web", "c0")), own[1])...).NewNodes, counts{"p": 1})

	// The volume that a claim is bound to overrides its class.
	cluster.PersistentVolumes = []*corev1.PersistentVolume{{ObjectMeta: metav1.ObjectMeta{Name: "nfs"}}}
	cluster.PersistentVolumeClaims[5].Spec.VolumeName = "nfs"
	cluster.Pools, cluster.Nodes = nil, []scheduling.Node{nodeLike(withAttachLimit(pool("a"), 1), own[0], own[1])}
	solution := solve(t, compile(t, cluster), uses("again", "c0"), own[2], own[5])
	equal(t, placed(solution), counts{"a": 2, "": 1})
	equal(t, texts(solution.Pods[1].Rejections()), []string{"node a has 0 of 1 attachments of csi.example.com free, and the pod needs 1"})
}

func TestInvalidPodsDoNotHoldUpOthers(t *testing.T) {
	solution := solve(t, compilePools(t, pool("p")), pod("bad", "1", `tolerations: [{value: v}]`), nil, pod("good", "1"), nil, pod("worse", "-1"))
	equal(t, solution.Order, []int{2})
	for i, want := range [][]string{{"spec.tolerations[0].operator"}, {"spec"}, nil, {"spec"}, {"spec.containers[0].resources.requests[cpu]"}} {
		equal(t, paths(solution.Pods[i].Invalid), want)
		equal(t, texts(solution.Pods[i].Rejections()), nil)
	}
}

func TestExtremeQuantities(t *testing.T) {
	huge := []string{"1e999999999", "9223372036854775807", "1e19", "8Ei", "5P", "92233720368547758070.5"}
	for _, quantity := range huge {
		t.Run(quantity, func(t *testing.T) {
			container := `{name: c, resources: {limits: {cpu: "` + quantity + `", memory: "` + quantity + `", example.com/gpu: "` + quantity + `"}}}`
			greedy := pod("greedy", "", `containers: [`+container+`,`+container+`,`+container+`], initContainers: [`+container+`]`, `overhead: {cpu: "`+quantity+`"}`)
			vast := pool("vast", "cpu~"+quantity, "memory~"+quantity, "pods~"+quantity, "example.com/gpu~"+quantity)
			s := compile(t, scheduling.Cluster{Pools: []scheduling.Pool{vast}, Nodes: []scheduling.Node{nodeLike(pool("a"), replicas(5, greedy)...)}})
			solution := solve(t, s, append(replicas(500, pod("web", "1000")), greedy, s.Admit(greedy), pod("negative", "-"+quantity))...)
			equal(t, placed(solution), counts{"vast": 500, "": 3})
			equal(t, solution.NewNodes, counts{"vast": 1})
			equal(t, len(texts(solution.Pods[501].Rejections())), 2)
			equal(t, len(solution.Pods[502].Invalid), 1)
		})
	}
	equal(t, placed(solve(t, compilePools(t, pool("p", "cpu~0")), pod("zero", "0e999999999"))), counts{"p": 1})
}

// countdownContext is cancelled after a number of calls to Err.
type countdownContext struct {
	context.Context
	left atomic.Int64
}

func (c *countdownContext) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancellation(t *testing.T) {
	s := compilePools(t, load.Pools()...)
	for kind, pods := range map[load.Kind][]*corev1.Pod{
		load.Distinct: loadPods(t, load.Distinct, 2000), load.Topo: loadPods(t, load.Topo, 2000),
		"preferably apart": append(replicas(400, pod("web", "1", webSoftAntiAffinity)), replicas(20, pod("large", "16"))...),
	} {
		for calls := int64(0); ; calls++ {
			ctx := &countdownContext{Context: t.Context()}
			ctx.left.Store(calls)
			solution, err := s.Solve(ctx, pods)
			if err == nil {
				equal(t, len(solution.Order), len(pods))
				if calls < 10 {
					t.Errorf("%s: called Err only %d times", kind, calls)
				}
				break
			}
			if !errors.Is(err, context.Canceled) || solution != nil || ctx.left.Load() < -10 {
				t.Fatalf("%s, cancelled at call %d: %v, and %d more calls", kind, calls, err, -ctx.left.Load())
			}
		}
	}
}
