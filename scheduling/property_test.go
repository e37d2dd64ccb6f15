package scheduling_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/scheduling"
)

func oneOf(t *rapid.T, options ...string) string { return rapid.SampledFrom(options).Draw(t, "option") }

// maybe draws one of the options half of the time.
func maybe(t *rapid.T, options ...string) []string {
	if rapid.Bool().Draw(t, "present") {
		return []string{oneOf(t, options...)}
	}
	return nil
}

func drawPool(t *rapid.T, name string) scheduling.Pool {
	p := pool(name, slices.Concat(
		[]string{oneOf(t, "zone=a", "zone=b", "zone=c", "rack=1"), oneOf(t, "cpu~2", "cpu~4", "cpu~8"), oneOf(t, "pods~110", "pods~4")},
		maybe(t, "t=a", "t=b"), maybe(t, "s:PreferNoSchedule", "r:PreferNoSchedule", "k:NoSchedule"), maybe(t, "example.com/gpu~2"))...)
	p.Priority, p.UnknownLabels = rapid.IntRange(0, 1).Draw(t, "priority"), maybe(t, "zone", "other", "another")
	if rapid.Bool().Draw(t, "limited") {
		least := rapid.IntRange(0, 2).Draw(t, "min")
		p = withAttachLimit(withMinMax(p, least, least+rapid.IntRange(0, 3).Draw(t, "growth")), 2)
	}
	return p
}

func drawPod(t *rapid.T, name string) *corev1.Pod {
	key, app := oneOf(t, "zone", "HOST"), oneOf(t, "web", "db")
	soft := `: {PREFERRED: [{weight: 9, podAffinityTerm: {topologyKey: ` + key + `, labelSelector: {matchLabels: {app: ` + app + `}}}}]}}`
	p := pod(name, "", slices.Concat(
		[]string{oneOf(t, withResources(`{requests: {cpu: 100m}}`), withResources(`{limits: {cpu: 1, memory: 5Gi}}`), withResources(`{requests: {cpu: 3, memory: 1.5Gi}}`),
			withResources(`{limits: {example.com/gpu: 1}}`), withPorts(`{containerPort: 80, hostPort: 80}`))},
		maybe(t, `nodeSelector: {t: a}`, `tolerations: [{operator: Exists}]`, `priority: 1`, ephemeralVolume),
		maybe(t, requiredTerm("podAffinity", key, app, ""), requiredTerm("podAntiAffinity", key, app, ""), requiredTerm("podAntiAffinity", key, app, "matchLabelKeys: [version]"),
			`affinity: {podAffinity`+soft, `affinity: {podAntiAffinity`+soft, prefers(`{key: zone, operator: In, values: [b]}`), requires(`{key: t, operator: DoesNotExist}`)),
		maybe(t, spreadWeb(key, "DoNotSchedule", ""), spreadWeb(key, "DoNotSchedule", "minDomains: 2, matchLabelKeys: [version]"), spreadWeb(key, "ScheduleAnyway", "")))...)
	p.Labels = map[string]string{"app": oneOf(t, "web", "db", "other"), "version": oneOf(t, "1", "2")}
	return p
}

func drawProblem(t *rapid.T) (scheduling.Cluster, []*corev1.Pod) {
	cluster := scheduling.Cluster{StorageClasses: diskClass()}
	for i := range rapid.IntRange(1, 4).Draw(t, "pools") {
		cluster.Pools = append(cluster.Pools, drawPool(t, fmt.Sprint("pool", i)))
	}
	for i := range rapid.IntRange(0, 2).Draw(t, "nodes") {
		node := nodeLike(drawPool(t, fmt.Sprint("node", i)), drawPod(t, "old"), drawPod(t, "older"))
		node.Pool = oneOf(t, "", "pool0")
		cluster.Nodes = append(cluster.Nodes, node)
	}
	for i := range rapid.IntRange(0, 2).Draw(t, "daemons") {
		cluster.DaemonSets = append(cluster.DaemonSets, daemonSet(drawPod(t, fmt.Sprint("agent", i))))
	}
	var pods []*corev1.Pod
	for i := range rapid.IntRange(1, 6).Draw(t, "workloads") {
		pods = append(pods, replicas(rapid.IntRange(1, 8).Draw(t, "replicas"), drawPod(t, fmt.Sprint("w", i)))...)
	}
	return cluster, pods
}

// forAll runs a property on generated problems.
func forAll(t *testing.T, property func(*rapid.T, *scheduling.Scheduler, scheduling.Cluster, []*corev1.Pod)) {
	rapid.Check(t, func(t *rapid.T) {
		cluster, pods := drawProblem(t)
		property(t, compile(t, cluster), cluster, pods)
	})
}

// answers renders all that the scheduler says about each pod, by the pod's name.
func answers(t tester, s *scheduling.Scheduler, pods []*corev1.Pod) map[string]string {
	solution := solve(t, s, pods...)
	result := map[string]string{"": fmt.Sprint(solution.NewNodes)}
	for i, p := range solution.Pods {
		onNodes, _ := s.ExplainNodes(pods[i])
		result[pods[i].Name] = fmt.Sprint(slices.Index(solution.Order, i), p.Steps, p.NotEvaluated, p.Rejections(), explain(t, s, pods[i]), onNodes)
		if p.Node != nil {
			result[pods[i].Name] += p.Node.Name
		}
	}
	return result
}

func shuffled[T any](t *rapid.T, list []T) []T { return rapid.Permutation(list).Draw(t, "order") }

func TestAnswersIgnoreInputOrder(t *testing.T) {
	forAll(t, func(t *rapid.T, s *scheduling.Scheduler, cluster scheduling.Cluster, pods []*corev1.Pod) {
		cluster.Pools, cluster.Nodes, cluster.DaemonSets = shuffled(t, cluster.Pools), shuffled(t, cluster.Nodes), shuffled(t, cluster.DaemonSets)
		for i := range cluster.Nodes {
			cluster.Nodes[i].Pods = shuffled(t, cluster.Nodes[i].Pods)
		}
		equal(t, answers(t, compile(t, cluster), shuffled(t, pods)), answers(t, s, pods))
	})
}

func TestArgumentsAreNotEdited(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster, pods := drawProblem(t)
		snapshot := func() string {
			data, err := json.Marshal([]any{cluster, pods})
			if err != nil {
				t.Fatal(err)
			}
			return string(data)
		}
		before := snapshot()
		s := compile(t, cluster)
		answers(t, s, pods)
		for i, p := range solve(t, s, pods...).Pods {
			scheduling.Relax(pods[i], p.Steps)
			s.Admit(pods[i])
			_, errs := s.ExplainDaemonSet(daemonSet(pods[i]))
			noErrors(t, errs)
		}
		equal(t, snapshot(), before)
	})
}

func TestConcurrentUse(t *testing.T) {
	forAll(t, func(t *rapid.T, s *scheduling.Scheduler, cluster scheduling.Cluster, pods []*corev1.Pod) {
		results := make([]map[string]string, 3)
		var group sync.WaitGroup
		for i := range results {
			group.Go(func() { results[i] = answers(t, s, pods) })
		}
		group.Wait()
		want := answers(t, compile(t, cluster), pods)
		for _, got := range results {
			equal(t, got, want)
		}
	})
}

func TestAdmissionChangesNoVerdict(t *testing.T) {
	forAll(t, func(t *rapid.T, s *scheduling.Scheduler, _ scheduling.Cluster, pods []*corev1.Pod) {
		for _, p := range pods {
			admitted := s.Admit(p)
			equal(t, s.Admit(admitted), admitted)
			equal(t, fmt.Sprint(explain(t, s, admitted)), fmt.Sprint(explain(t, s, p)))
		}
	})
}

func TestRelaxedPodGivesUpNothingMore(t *testing.T) {
	forAll(t, func(t *rapid.T, s *scheduling.Scheduler, _ scheduling.Cluster, pods []*corev1.Pod) {
		for _, fit := range explain(t, s, pods[0]).Feasible {
			again := explain(t, s, scheduling.Relax(pods[0], fit.Steps)).Feasible
			i := slices.IndexFunc(again, func(f scheduling.Fit) bool { return f.Pool == fit.Pool })
			if i < 0 || len(again[i].Steps) > 0 {
				t.Fatalf("relaxed for %v, the pod has %v", fit, again)
			}
		}
	})
}

func TestSolutionsAccountForEveryPod(t *testing.T) {
	forAll(t, func(t *rapid.T, s *scheduling.Scheduler, cluster scheduling.Cluster, pods []*corev1.Pod) {
		solution := solve(t, s, pods...)
		var onNodes []int
		added := counts{}
		for i := range solution.Nodes {
			n := &solution.Nodes[i]
			for _, p := range n.Pods {
				equal(t, solution.Pods[p].Node == n, true)
			}
			onNodes = append(onNodes, n.Pods...)
			if n.New {
				added[n.Pool]++
			}
		}
		equal(t, solution.NewNodes, added)
		equal(t, slices.Sorted(slices.Values(onNodes)), slices.Sorted(slices.Values(solution.Order)))
		reasons := len(cluster.Pools)
		for _, n := range cluster.Nodes {
			if n.Pool == "" {
				reasons++
			}
		}
		for i, p := range solution.Pods {
			// A node that could take an unplaced pod would have no reason to give.
			if !slices.Contains(onNodes, i) {
				equal(t, len(p.Rejections()), reasons)
			}
		}
	})
}
