package scheduling_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodekit/nodekit/scheduling"
)

// runningCluster has nodes of 32 CPUs in three zones, each with so many pods
// that together request the given millicores. Workloads have ten replicas and a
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

func owned(p *corev1.Pod, kind string) *corev1.Pod {
	p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: p.Name, Controller: new(true)}}
	return p
}

func budget(app, maxUnavailable string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: policyv1.PodDisruptionBudgetSpec{
		Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
		MaxUnavailable: new(intstr.Parse(maxUnavailable)),
	}}
}

// BenchmarkCanNodesGo asks of 2,000 nodes with 40,000 pods whether each can go,
// and reports the time for one node. CanDrain's includes its share of New and Simulate.
func BenchmarkCanNodesGo(b *testing.B) {
	for name, millicores := range map[string]int{"roomy": 22_000, "full": 31_000} {
		cluster := runningCluster(2000, 20, millicores)
		b.Run(name+"/CanDrain", func(b *testing.B) {
			blocked := 0
			for b.Loop() {
				simulation := compile(b, cluster).Simulate()
				for _, node := range simulation.Nodes() {
					blocked += min(1, len(canDrain(b, simulation, node).Blockers))
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*len(cluster.Nodes)), "µs/node")
			b.ReportMetric(float64(blocked/b.N), "blocked")
		})
		b.Run(name+"/NewAndSolve", func(b *testing.B) {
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
			b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N), "µs/node")
		})
	}
}

// BenchmarkReplaceNodes replaces each node in turn, with a surge of one.
func BenchmarkReplaceNodes(b *testing.B) {
	for _, nodes := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			cluster := runningCluster(nodes, 30, 22_000)
			s := compile(b, cluster)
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
		})
	}
}

func BenchmarkClone(b *testing.B) {
	simulation := compile(b, runningCluster(1000, 30, 22_000)).Simulate()
	for b.Loop() {
		simulation.Clone()
	}
}
