package scheduling_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodekit/nodekit/scheduling"
)

func canDrain(t tester, m *scheduling.Simulation, nodes ...string) scheduling.Drain {
	t.Helper()
	d, err := m.CanDrain(t.Context(), nodes...)
	check(t, err)
	return d
}

// describeDrain returns a line for each step, blocker and pod that is not re-created.
func describeDrain(d scheduling.Drain) (lines []string) {
	for _, step := range d.Steps {
		if step.Pod == nil {
			lines = append(lines, fmt.Sprint(step.Action, " ", step.Node))
		} else {
			lines = append(lines, fmt.Sprint(step.Action, " ", step.Pod.Name, " ", step.Node))
		}
	}
	for _, b := range d.Blockers {
		if b.Eviction != nil {
			lines = append(lines, b.Pod.Name+": "+b.Eviction.Message())
			continue
		}
		e, _ := b.Explain()
		lines = append(lines, fmt.Sprint(b.Pod.Name, ": ", e.Rejected))
	}
	for _, p := range d.NotRecreated {
		lines = append(lines, p.Name+" is not re-created")
	}
	return lines
}

func TestDrains(t *testing.T) {
	web := func(n int, cpu string, entries ...string) []*corev1.Pod {
		return replicas(n, owned(pod("web", cpu, entries...), "ReplicaSet"))
	}
	type budgets = []*policyv1.PodDisruptionBudget
	second := budget("web", "2")
	second.Name = "second"
	finished := owned(pod("web", "1"), "Job")
	finished.Status.Phase = corev1.PodSucceeded
	agent := daemonSet(pod("web", "0"))

	for name, c := range map[string]struct {
		pods    []*corev1.Pod
		budgets budgets
		daemons []*appsv1.DaemonSet
		want    []string
	}{
		"one at a time": {pods: web(2, "1"), budgets: budgets{budget("web", "1")},
			want: []string{"evict web-0 a", "place web-0 b", "evict web-1 a", "place web-1 b", "remove a"}},
		"a budget that allows nothing": {pods: web(1, "1"), budgets: budgets{budget("web", "0")},
			want: []string{"web-0: the budget web needs 1 healthy pod, and has 1"}},
		"two budgets": {pods: web(1, "1"), budgets: budgets{budget("web", "1"), second},
			want: []string{"web-0: the budgets second and web select the pod, and the eviction API accepts only one"}},
		"a finished pod of a Job": {pods: append(web(1, "1"), finished), budgets: budgets{budget("web", "1")},
			want: []string{"web-0: the budget web cannot count the replicas of Job web, and so allows no eviction"}},
		"a daemon under the budget": {pods: web(1, "1"), budgets: budgets{budget("web", "1")}, daemons: []*appsv1.DaemonSet{agent},
			want: []string{"web-0: the budget web cannot count the replicas of DaemonSet web, and so allows no eviction"}},
		"a pending replacement holds up the rest": {pods: web(2, "3"), budgets: budgets{budget("web", "1")}, want: []string{
			"evict web-0 a", "web-1: the budget web needs 1 healthy pod, and has 1",
			"web-0: [node a is cordoned node b has 2 cpu, and the pod needs 3]"}},
		"a spread waits for the node to go": {pods: web(2, "1", spreadWeb("zone", "DoNotSchedule", "")),
			want: []string{"evict web-0 a", "evict web-1 a", "place web-0 b", "remove a", "place web-1 b"}},
		"a pod that tolerates the cordon": {pods: web(1, "3", `tolerations: [{operator: Exists}]`),
			want: []string{"evict web-0 a", "remove a", "web-0: [node b has 2 cpu, and the pod needs 3]"}},
		"a bare pod, and a daemon's": {pods: []*corev1.Pod{pod("bare", "1"), owned(pod("agent", "1"), "DaemonSet")},
			want: []string{"evict bare a", "remove a", "bare is not re-created"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, p := range c.pods {
				p.Spec.NodeName = "a"
			}
			nodes := []scheduling.Node{nodeLike(pool("a", "zone=a", "cpu~8"), c.pods...), nodeLike(pool("b", "zone=b", "cpu~2"))}
			m := compile(t, scheduling.Cluster{Nodes: nodes, PodDisruptionBudgets: c.budgets, DaemonSets: c.daemons}).Simulate()
			equal(t, describeDrain(canDrain(t, m, "a")), c.want)
			equal(t, m.Node("a"), nodes[0].Object)
			equal(t, m.NodeOf(c.pods[0]), "a")
		})
	}
}

func TestADrainSaysWhatItDidNotEvaluate(t *testing.T) {
	db, web := owned(podWithClaim("db", "not-given"), "StatefulSet"), owned(pod("web", "1"), "ReplicaSet")
	nodes := []scheduling.Node{nodeLike(pool("a", "zone=a"), db, web), nodeLike(pool("b", "zone=b"))}
	d := canDrain(t, compile(t, scheduling.Cluster{Nodes: nodes}).Simulate(), "a")
	equal(t, len(d.Blockers), 0)
	var caveats []string
	for _, step := range d.Steps {
		for _, caveat := range step.NotEvaluated {
			caveats = append(caveats, string(step.Action)+" "+step.Pod.Name+" "+string(caveat.Kind))
		}
	}
	equal(t, caveats, []string{"place db " + string(scheduling.CaveatVolume)})
}

func TestPlacePlaceOnAndGrowAgree(t *testing.T) {
	m := compilePools(t, withMinMax(pool("p"), 1, 2)).Simulate()
	for name, place := range map[string]func(*corev1.Pod) (scheduling.Binding, error){
		"Place":   m.Place,
		"PlaceOn": func(p *corev1.Pod) (scheduling.Binding, error) { return m.PlaceOn(p, "p-sim-1") },
		"Grow":    func(p *corev1.Pod) (scheduling.Binding, error) { return m.Grow(p) },
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, errors.Is(errorOf(place(pod("large", "5"))), scheduling.ErrUnschedulable), true)
			db := podWithClaim("db", "not-given")
			binding, err := place(db)
			check(t, err)
			equal(t, []string{binding.Pool, binding.Node}, []string{"p", m.NodeOf(db)})
			equal(t, binding.NotEvaluated[0].Kind, scheduling.CaveatVolume)
		})
	}
}

func TestRejectionsStayTheSameAfterChanges(t *testing.T) {
	web := replicas(2, pod("web", "3", requiredTerm("podAntiAffinity", "zone", "web", "")))
	m := compilePools(t, withMinMax(pool("p", "zone=a"), 2, 2)).Simulate()
	check(t, errorOf(m.PlaceOn(web[0], "p-sim-1")))
	onNodes, _ := m.ExplainNodes(web[1])
	m.Delete(web[0])
	equal(t, texts(onNodes.Rejected), []string{
		"node p-sim-1 has 1 of 4 cpu free, and the pod needs 3",
		"node p-sim-2 has 1 pod with app=web in zone=a, which the pod's anti-affinity forbids",
	})
	onPools, _ := m.Explain(web[1])
	equal(t, texts(onPools.Rejected), []string{"pool p is at its maximum of 2 nodes"})
}

func TestAPlacedPodIsHealthyOnlyWhileReady(t *testing.T) {
	web := replicas(2, owned(pod("web", "1"), "ReplicaSet"))
	cluster := scheduling.Cluster{Pools: []scheduling.Pool{withMinMax(pool("p"), 1, 1)}}
	cluster.PodDisruptionBudgets = append(cluster.PodDisruptionBudgets, budget("web", "1"))
	m := compile(t, cluster).Simulate(web...)
	check(t, errorOf(m.Place(web[0])))
	equal(t, m.CanEvict(web[0]).Code, 429)
	check(t, errorOf(m.Place(web[1])))
	equal(t, m.CanEvict(web[0]).Code, 201)
	m.SetReady(web[1], false)
	equal(t, m.CanEvict(web[0]).Code, 429)
	equal(t, m.CanEvict(web[0]).Budgets[0].Assumed, true)
}

func TestSimulationRefusesBadInput(t *testing.T) {
	web := pod("web", "1")
	m := compilePools(t, withMinMax(pool("p", "k=v:NoSchedule"), 1, 1), withMinMax(pool("q"), 1, 1)).Simulate(nil)
	check(t, errorOf(m.PlaceOn(web, "q-sim-1")))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, err := range map[string]error{
		`there is no pool "x"`:                                errorOf(m.AddNode("x", "")),
		`pool "p" has no instance type "x"`:                   errorOf(m.AddNode("p", "x")),
		`there is no node "a"`:                                m.Cordon("a"),
		`there is no node "b"`:                                errorOf(m.RemoveNode("b")),
		`there is no node "c"`:                                errorOf(m.Drain(t.Context(), "q-sim-1", "c")),
		`context canceled`:                                    errorOf(m.CanDrain(cancelled, "q-sim-1")),
		`taints[0].key: Required value`:                       m.Taint("p-sim-1", corev1.Taint{Effect: "NoSchedule"}),
		`pod "web" is on node "q-sim-1" already`:              errorOf(m.PlaceOn(web, "q-sim-1")),
		`there is no pool "y"`:                                errorOf(m.Grow(pod("db", "1"), "q", "y")),
		`node "p-sim-1" already has the taint k=v:NoSchedule`: m.Taint("p-sim-1", corev1.Taint{Key: "k", Effect: "NoSchedule"}),
	} {
		equal(t, fmt.Sprint(err), want)
	}
	equal(t, m.NodeOf(web), "q-sim-1")
	equal(t, m.Node("q-sim-1").Spec.Unschedulable, false)
	for _, invalid := range []*corev1.Pod{nil, pod("negative", "-1")} {
		_, errs := m.ExplainNodes(invalid)
		for _, err := range []error{errorOf(m.Place(invalid)), errorOf(m.PlaceOn(invalid, "q-sim-1")), errorOf(m.Grow(invalid))} {
			equal(t, err.Error(), errs.ToAggregate().Error())
			equal(t, errors.Is(err, scheduling.ErrUnschedulable), false)
		}
	}

	_, errs := scheduling.New(scheduling.Cluster{
		PodDisruptionBudgets: []*policyv1.PodDisruptionBudget{budget("web", "101%"), budget("web", "1"), nil},
		Controllers:          []scheduling.Controller{{Name: "web", Replicas: -1}, {Name: "web", Namespace: "default"}},
	})
	equal(t, paths(errs), []string{
		"podDisruptionBudgets[0].spec.maxUnavailable", "controllers[0].replicas", "controllers[1].name",
		"podDisruptionBudgets[2]", "podDisruptionBudgets[1].metadata.name",
	})
}

func TestClonesRunConcurrently(t *testing.T) {
	m := compile(t, runningCluster(12, 10, 20_000)).Simulate()
	drains := make([][]string, 4)
	var group sync.WaitGroup
	for i := range drains {
		clone := m.Clone()
		group.Go(func() {
			equal(t, errorOf(clone.Grow(owned(pod("w2", "1", requiredTerm("podAntiAffinity", "HOST", "w1", "")), "ReplicaSet"))), nil)
			drains[i] = describeDrain(canDrain(t, clone, "node-0", "node-1"))
		})
	}
	group.Wait()
	for _, got := range drains {
		equal(t, got, drains[0])
	}
}

func TestFromObjects(t *testing.T) {
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }
	pods := &corev1.PodList{Items: []corev1.Pod{
		*pod("bound", "1", "nodeName: a"), *pod("elsewhere", "1", "nodeName: gone"), *pod("waiting", "1"), *pod("failed", "1"),
	}}
	pods.Items[3].Status.Phase = corev1.PodFailed
	csiNode := &storagev1.CSINode{ObjectMeta: named("a")}
	csiNode.Spec.Drivers = []storagev1.CSINodeDriver{{Name: "disk", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(8))}}, {Name: "nfs"}}
	set := &appsv1.ReplicaSet{ObjectMeta: owned(pod("web", "1"), "Deployment").ObjectMeta}
	node, web := &corev1.Node{ObjectMeta: named("a")}, budget("web", "1")

	cluster, pending, err := scheduling.FromObjects(pods, csiNode, node, set, web, &corev1.Secret{})
	check(t, err)
	equal(t, pending, []*corev1.Pod{&pods.Items[2]})
	equal(t, cluster, scheduling.Cluster{
		Nodes:                []scheduling.Node{{Object: node, Pods: []*corev1.Pod{&pods.Items[0]}, AttachLimits: map[string]int{"disk": 8}}},
		Controllers:          []scheduling.Controller{{Kind: "ReplicaSet", Namespace: "default", Name: "web", Replicas: 1, Deployment: "web"}},
		PodDisruptionBudgets: []*policyv1.PodDisruptionBudget{web},
	})

	_, _, err = scheduling.FromObjects(node, &unstructured.Unstructured{})
	equal(t, fmt.Sprint(err), "objects[1]: got a *unstructured.Unstructured, and need a typed object such as a *v1.Pod")
	_, _, err = scheduling.FromObjects((*corev1.Node)(nil))
	equal(t, fmt.Sprint(err), "objects[0]: the object is nil")
}

// runningCluster has nodes of 32 CPUs in three zones. The pods of a node
// together request about the given millicores. Workloads have ten replicas and a
// budget. A third of them spread over the zones, and another third over the hosts.
func runningCluster(nodes, podsPerNode, millicores int) (c scheduling.Cluster) {
	const replicaCount = 10
	for zone := range 3 {
		c.Pools = append(c.Pools, pool(fmt.Sprint("pool-", zone), fmt.Sprint("zone=", zone), "cpu~32"))
	}
	for i := range nodes {
		p := c.Pools[i%3]
		p.Name = fmt.Sprint("node-", i)
		c.Nodes = append(c.Nodes, nodeLike(p))
		c.Nodes[i].Pool = c.Pools[i%3].Name
	}
	for w := range nodes * podsPerNode / replicaCount {
		name := fmt.Sprint("w", w)
		selector := "labelSelector: {matchLabels: {app: " + name + "}}"
		rule := []string{
			"restartPolicy: Always",
			"topologySpreadConstraints: [{maxSkew: 2, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, " + selector + "}]",
			"affinity: {podAntiAffinity: {REQUIRED: [{topologyKey: HOST, " + selector + "}]}}",
		}[w%3]
		template := owned(pod(name, fmt.Sprintf("%dm", millicores/podsPerNode*(2+w%7)/5), rule), "ReplicaSet")
		for i, p := range replicas(replicaCount, template) {
			n := &c.Nodes[(w*replicaCount+i)%nodes]
			p.Spec.NodeName, n.Pods = n.Object.Name, append(n.Pods, p)
		}
		c.Controllers = append(c.Controllers, scheduling.Controller{Kind: "ReplicaSet", Name: name, Replicas: replicaCount})
		c.PodDisruptionBudgets = append(c.PodDisruptionBudgets, budget(name, "1"))
	}
	return c
}
