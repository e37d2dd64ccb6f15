package scheduling_test

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/scheduling/internal/binpack"
)

// shortfalls returns the unplaced pods, the soft taints tolerated, the cores added and the preferences dropped.
func shortfalls(solution *scheduling.Solution) []int {
	var unplaced, taints, cores, dropped int
	for _, p := range solution.Pods {
		if p.Node == nil {
			unplaced++
		}
		for _, step := range p.Steps {
			if step.Kind == scheduling.StepTolerateTaint {
				taints++
			} else {
				dropped++
			}
		}
	}
	for i := range solution.Nodes {
		if n := &solution.Nodes[i]; n.New {
			cores += int(n.Object().Status.Allocatable.Cpu().Value())
		}
	}
	return []int{unplaced, taints, cores, dropped}
}

func TestEachPassIsNeeded(t *testing.T) {
	type pools = []scheduling.Pool
	type batch = [][]*corev1.Pod
	twoSizes := withTypes(pool("p"), offering("small", 1, "cpu~2"), offering("large", 5, "cpu~8"))
	overZones, overHosts := spreadWeb("zone", "DoNotSchedule", ""), spreadWeb("HOST", "DoNotSchedule", "")
	anyPodOverHosts := `topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: HOST}]`
	cases := map[string]struct {
		pools  pools
		daemon *corev1.Pod
		pods   batch
	}{
		"one-at-a-time": {
			pools: pools{withMinMax(pool("p"), 0, 2)},
			pods: batch{
				replicas(2, pod("exclusive", "500m", `affinity: {podAntiAffinity: {REQUIRED: [{topologyKey: HOST, labelSelector: {}}]}}`)),
				{pod("a", "0", strings.Replace(anyPodOverHosts, "HOST", "HOST, labelSelector: {matchExpressions: [{key: x, operator: DoesNotExist}]}", 1))},
				{pod("b", "0", anyPodOverHosts)},
			},
		},
		"most-constrained-first": {
			pools: pools{withMinMax(pool("a", "zone=a"), 0, 1), pool("soft", "s:PreferNoSchedule")},
			pods:  batch{{pod("bound", "2", `nodeSelector: {zone: a}`), pod("free", "3")}},
		},
		"largest-first": {
			pools: pools{inZone(twoSizes, "a")},
			pods:  batch{{pod("web", "3")}, replicas(5, pod("db", "1", overZones))},
		},
		"largest-types": {
			pools: pools{withMinMax(inZone(twoSizes, "a"), 0, 2)},
			pods:  batch{replicas(12, pod("db", "1", overZones))},
		},
		"across-priorities": {
			pools: pools{twoSizes},
			pods:  batch{{pod("db", "3"), pod("app", "1", `priority: 1`)}},
		},
		"without-absent-nodes": {
			pools:  pools{pool("a", "zone=a"), withMinMax(inZone(twoSizes, "b"), 0, 1)},
			daemon: pod("web", "0"),
			pods:   batch{replicas(5, pod("web", "500m", overZones))},
		},
		"without-nodes-ahead": {
			pools: pools{withMinMax(pool("a", "cpu~8"), 0, 1), withMinMax(pool("b", "cpu~2"), 0, 1)},
			pods:  batch{replicas(2, pod("web", "3", `priority: 1`)), replicas(2, pod("db", "2", overHosts))},
		},
		"on-all-nodes": {
			pools: pools{pool("p")},
			pods:  batch{{pod("db", "2")}, replicas(3, pod("web", "1", webSoftAntiAffinity))},
		},
		"untainted-pools": {
			pools: pools{
				withMinMax(pool("a", "zone=a", "s:PreferNoSchedule", "cpu~8"), 3, 3), withMinMax(pool("b", "zone=b"), 0, 3), pool("c", "zone=a", "pods~3"),
			},
			daemon: pod("web", "0"),
			pods:   batch{{pod("free", "0"), pod("db", "8", overZones)}},
		},
		"unschedulable": {
			pools:  pools{withMinMax(pool("a", "zone=c"), 0, 1), pool("b", "zone=a")},
			daemon: pod("web", "0", `nodeSelector: {zone: a}`),
			pods:   batch{replicas(2, pod("web", "3", overZones)), replicas(5, pod("db", "1", `nodeSelector: {zone: a}`, overHosts))},
		},
		"cheaper-types": {
			pools: pools{withLimit(inZone(withTypes(pool("p"), offering("small", 1, "cpu~2"), offering("large", 2, "cpu~8")), "a"), "cpu", "8")},
			pods:  batch{replicas(2, pod("web", "1500m", requiredTerm("podAntiAffinity", "zone", "web", ""))), {pod("db", "3", requiredTerm("podAffinity", "HOST", "none", ""))}},
		},
		"without-host-preferences": {
			pools: pools{withMinMax(pool("p"), 2, 9)},
			pods:  batch{replicas(2, pod("web", "1", webSoftAntiAffinity)), {pod("large", "4", `priority: -1`)}},
		},
	}
	equal(t, len(cases), len(binpack.Passes()))
	for _, pass := range binpack.Passes() {
		t.Run(pass.Name, func(t *testing.T) {
			c, ok := cases[pass.Name]
			if !ok {
				t.Fatal("the pass has no case")
			}
			cluster := scheduling.Cluster{Pools: c.pools}
			if c.daemon != nil {
				cluster.DaemonSets = []*appsv1.DaemonSet{daemonSet(c.daemon)}
			}
			s, pods := compile(t, cluster), slices.Concat(c.pods...)
			without, err := s.SolveWithout(t.Context(), pass.Name, pods)
			if err != nil {
				t.Fatal(err)
			}
			if with, without := shortfalls(solve(t, s, pods...)), shortfalls(without); slices.Compare(with, without) >= 0 {
				t.Errorf("unplaced, soft taints, cores and dropped preferences: %v with the pass, %v without", with, without)
			}
		})
	}
}
