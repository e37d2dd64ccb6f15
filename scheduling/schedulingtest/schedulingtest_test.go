package schedulingtest_test

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/scheduling"
	"github.com/nodekit/nodekit/scheduling/schedulingtest"
)

func TestGeneratedCasesAreSolvedAndChecked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := schedulingtest.Cases().Draw(t, "case")
		s, errs := scheduling.New(c.Cluster)
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		solution, err := s.Solve(t.Context(), c.Pods)
		if err != nil {
			t.Fatal(err)
		}
		if err := schedulingtest.CheckSolution(c.Cluster, c.Pods, solution); err != nil {
			t.Fatal(err)
		}

		simulation := s.Simulate()
		nodes := simulation.Nodes()
		nodes = nodes[:min(len(nodes), 1)]
		drain, err := simulation.CanDrain(t.Context(), nodes...)
		if err != nil {
			t.Fatal(err)
		}
		if err := schedulingtest.CheckDrain(c.Cluster, nodes, drain); err != nil {
			t.Fatal(err)
		}

		pod := schedulingtest.Pods().Draw(t, "pod")
		e, _ := s.ExplainNodes(pod)
		for _, fit := range e.Feasible {
			if err := schedulingtest.CheckPod(c.Cluster, pod, fit.Node); err != nil {
				t.Fatal(err)
			}
		}
		for _, rejection := range e.Rejected {
			if schedulingtest.CheckPod(c.Cluster, pod, rejection.Node) == nil {
				t.Fatalf("the checker allows what the engine rejects: %s", rejection)
			}
		}
	})
}

// A solution is out of date once its pool has been tainted.
func ExampleCheckSolution() {
	size := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
	cluster := scheduling.Cluster{Pools: []scheduling.Pool{{Name: "general", Allocatable: size}}}
	pods := []*corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web"}}},
	}}
	s, _ := scheduling.New(cluster)
	solution, _ := s.Solve(context.Background(), pods)
	fmt.Println(schedulingtest.CheckSolution(cluster, pods, solution))

	tainted := cluster.Pools[0]
	tainted.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	fmt.Println(schedulingtest.CheckSolution(scheduling.Cluster{Pools: []scheduling.Pool{tainted}}, pods, solution))
	// Output:
	// <nil>
	// hard taint: web may not go on general-sim-1
}
