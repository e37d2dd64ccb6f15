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

// A property test for code that plans nodes. Here that code is Solve itself.
func ExampleCases() {
	var t *testing.T // the test's own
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

func ExampleCheckPod() {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	node.Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	cluster := scheduling.Cluster{Nodes: []scheduling.Node{{Object: node}}}
	fmt.Println(schedulingtest.CheckPod(cluster, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web"}}, "a"))
	// Output: web may not go on a: ["hard taint" "pod slots"]
}

// A drain that removes a node without evicting its pod is refused.
func ExampleCheckDrain() {
	cluster := scheduling.Cluster{Nodes: []scheduling.Node{{
		Object: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}},
		Pods:   []*corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "web"}}},
	}}}
	s, _ := scheduling.New(cluster)
	drain, _ := s.Simulate().CanDrain(context.Background(), "a")
	fmt.Println(schedulingtest.CheckDrain(cluster, []string{"a"}, drain))

	hasty := scheduling.Drain{Steps: []scheduling.DrainStep{{Action: scheduling.DrainRemove, Node: "a"}}}
	fmt.Println(schedulingtest.CheckDrain(cluster, []string{"a"}, hasty))
	// Output:
	// <nil>
	// steps of a drain: remove on a is out of turn
}
