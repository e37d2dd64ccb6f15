package scheduling_test

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/scheduling/internal/load"
)

func TestPreferencesOnHostsCountAgainstANewNode(t *testing.T) {
	s := compile(t, scheduling.Cluster{
		Pools: []scheduling.Pool{pool("b", "zone=b")},
		Nodes: []scheduling.Node{nodeLike(pool("old", "zone=a"), pod("cache", "1"))},
	})
	const inZoneB = `nodeAffinity: {PREFERRED: [{weight: 10, preference: {matchExpressions: [{key: zone, operator: In, values: [b]}]}}]}`
	for name, c := range map[string]struct{ onHost, want string }{
		"the host weighs more":   {preferredTerm("podAffinity", "HOST", "cache", 100), "old"},
		"both weigh the same":    {preferredTerm("podAffinity", "HOST", "cache", 10), "old"},
		"the zone weighs more":   {preferredTerm("podAffinity", "HOST", "cache", 9), "b"},
		"a new node meets both":  {preferredTerm("podAntiAffinity", "HOST", "absent", 100), "b"},
		"no node meets the host": {preferredTerm("podAffinity", "HOST", "absent", 100), "b"},
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, placed(solve(t, s, pod("app", "1", `affinity: {`+inZoneB+`, `+c.onHost+`}`))), counts{c.want: 1})
		})
	}
}

func TestPreferredHostCountsAgainstANewNode(t *testing.T) {
	s := compile(t, scheduling.Cluster{Pools: []scheduling.Pool{pool("b", "zone=b")}, Nodes: []scheduling.Node{nodeLike(pool("old", "zone=a"))}})
	solution := solve(t, s, pod("app", "1", `affinity: {nodeAffinity: {PREFERRED: [
		{weight: 100, preference: {matchExpressions: [{key: HOST, operator: In, values: [old]}]}},
		{weight: 10, preference: {matchExpressions: [{key: zone, operator: In, values: [b]}]}}]}}`))
	equal(t, placed(solution), counts{"old": 1})
	equal(t, texts(solution.Pods[0].Steps), []string{"drop preferred node affinity term 1 (weight 10)"})
}

func TestPreferencesOnHostsCostNoNodeAndNoPod(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var with, without []*corev1.Pod
		for i, cpu := range rapid.SliceOfNDistinct(rapid.IntRange(1, 16), 1, 5, rapid.ID).Draw(t, "quarter cores") {
			name, cpu, n := fmt.Sprint("w", i), fmt.Sprint(250*cpu, "m"), rapid.IntRange(1, 6).Draw(t, "replicas")
			rule := oneOf(t, "", preferredTerm("podAntiAffinity", "HOST", name, 50), preferredTerm("podAffinity", "HOST", "w0", 50))
			with = append(with, replicas(n, pod(name, cpu, `affinity: {`+rule+`}`))...)
			without = append(without, replicas(n, pod(name, cpu))...)
		}
		s := compilePools(t, withMinMax(pool("p"), rapid.IntRange(0, 4).Draw(t, "min"), rapid.IntRange(4, 30).Draw(t, "max")))
		got, plain := solve(t, s, with...), solve(t, s, without...)
		if len(got.Order) < len(plain.Order) || len(got.Order) == len(plain.Order) && got.NewNodes["p"] > plain.NewNodes["p"] {
			t.Fatalf("%d pods on %v, but without the preferences %d on %v", len(got.Order), got.NewNodes, len(plain.Order), plain.NewNodes)
		}
	})
}

func TestPreferencesOnHostsDoNotCrowdOutALargePod(t *testing.T) {
	solution := solve(t, compilePools(t, withMinMax(pool("p"), 2, 9)), append(replicas(2, pod("web", "1", webSoftAntiAffinity)), pod("large", "4"))...)
	equal(t, placed(solution), counts{"p": 3})
	equal(t, solution.NewNodes, nil)
	equal(t, texts(slices.Concat(solution.Pods[0].Steps, solution.Pods[2].Steps)), nil)
	equal(t, len(solution.Pods[1].Steps), 1)
}

func TestPreferredAffinityFollowsAPodOfTheBatch(t *testing.T) {
	s := compilePools(t, byPriority(pool("a", "zone=a"), pool("b", "zone=b"))...)
	for _, key := range []string{"zone", "HOST"} {
		for _, selector := range []string{"{}", "{zone: b}"} {
			t.Run(key+selector, func(t *testing.T) {
				solution := solve(t, s, pod("app", "2", `affinity: {`+preferredTerm("podAffinity", key, "db", 50)+`}`), pod("db", "1", `nodeSelector: `+selector))
				equal(t, texts(solution.Pods[0].Steps), nil)
				equal(t, len(solution.Nodes), 1)
			})
		}
	}
	t.Run("each replica beside one", func(t *testing.T) {
		app := pod("app", "2", `affinity: {`+preferredTerm("podAffinity", "HOST", "db", 50)+`}`)
		solution := solve(t, s, slices.Concat(replicas(6, app), replicas(6, pod("db", "2")))...)
		equal(t, solution.NewNodes, counts{"a": 6})
		for _, p := range solution.Pods {
			equal(t, texts(p.Steps), nil)
		}
	})
}

func TestBoundPodsRuleOnAnUnknownLabelIsListed(t *testing.T) {
	p := pool("p")
	p.UnknownLabels = []string{"zone"}
	antiAffine := pod("anti-affine", "1", requiredTerm("podAntiAffinity", "zone", "web", ""))
	s := compile(t, scheduling.Cluster{Pools: []scheduling.Pool{p}, Nodes: []scheduling.Node{nodeLike(pool("old", "zone=a"), antiAffine)}})
	pods := []*corev1.Pod{pod("web", "1"), pod("other", "1")}
	solution := solve(t, s, pods...)
	for i, want := range [][]string{{"metadata.labels: another pod's anti-affinity selects this one, and the label zone is not known before a node exists"}, nil} {
		equal(t, texts(explain(t, s, pods[i]).NotEvaluated), want)
		equal(t, texts(solution.Pods[i].NotEvaluated), want)
	}
}

func TestNewRefusesObjectsWhoseOrderWouldMatter(t *testing.T) {
	meta := metav1.ObjectMeta{Name: "twice"}
	_, errs := scheduling.New(scheduling.Cluster{
		Namespaces:      []*corev1.Namespace{{ObjectMeta: meta}, {ObjectMeta: meta}, {ObjectMeta: metav1.ObjectMeta{Name: "twice", Labels: map[string]string{"team": "a"}}}},
		PriorityClasses: []*schedulingv1.PriorityClass{{ObjectMeta: meta, Value: 1}, {ObjectMeta: meta, Value: 2}},
		PersistentVolumeClaims: []*corev1.PersistentVolumeClaim{
			{ObjectMeta: meta},
			{ObjectMeta: metav1.ObjectMeta{Name: "twice", Namespace: "other"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "a"}},
			{ObjectMeta: metav1.ObjectMeta{Name: "twice", Namespace: "default"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "b"}},
		},
	})
	equal(t, paths(errs), []string{"namespaces[2].metadata.name", "priorityClasses[1].metadata.name", "persistentVolumeClaims[2].metadata.name"})
}

func TestLargeBatchKeepsItsPreferencesOnHosts(t *testing.T) {
	var pods []*corev1.Pod
	for w := range 1000 {
		name, size := fmt.Sprint("w", w), fmt.Sprintf("{requests: {cpu: %dm, memory: %dMi}}", 100+w%9*150, 256<<(w%5))
		pods = append(pods, replicas(3, pod(name, "", withResources(size), `affinity: {`+preferredTerm("podAntiAffinity", "HOST", name, 50)+`}`))...)
	}
	// Without the preferences, these pods happen to pack on 132 nodes in place of 133.
	for i, p := range solve(t, compilePools(t, load.Pools()...), pods...).Pods {
		if p.Node == nil || len(p.Steps) > 0 {
			t.Fatal(pods[i].Name, p.Node, p.Steps)
		}
	}
}

func TestPoolsAreChosenForPodsOfAllPriorities(t *testing.T) {
	s := compile(t, scheduling.Cluster{
		Pools:      []scheduling.Pool{pool("a-small", "cpu~2"), pool("large", "cpu~16")},
		DaemonSets: []*appsv1.DaemonSet{daemonSet(pod("agent", "1"))},
	})
	for _, important := range []int{1, 2, 20} {
		pods := replicas(20, pod("web", "700m"))
		for i := range important {
			pods[i].Spec.Priority = new(int32(100 - i))
		}
		solution := solve(t, s, pods...)
		equal(t, solution.NewNodes, counts{"large": 1})
		equal(t, len(solution.Order) == len(pods) && slices.IsSorted(solution.Order), true)
	}
}
