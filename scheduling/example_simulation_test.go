package scheduling_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodekit/nodekit/scheduling"
)

// twoWebNodes has the nodes a and b of one pool, each half full with a pod of web, whose budget keeps one running.
func twoWebNodes() *scheduling.Simulation {
	web := map[string]string{"app": "web"}
	cluster := scheduling.Cluster{
		Pools: []scheduling.Pool{{Name: "general", Allocatable: nodeOf("4"), MaxNodes: new(3)}},
		PodDisruptionBudgets: []*policyv1.PodDisruptionBudget{{
			ObjectMeta: metav1.ObjectMeta{Name: "web"},
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: web}, MinAvailable: new(intstr.FromInt32(1)),
			},
		}},
	}
	for _, name := range []string{"a", "b"} {
		pod := podOf("web-"+name, "2")
		pod.Labels, pod.Spec.NodeName = web, name
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web", Controller: new(true)}}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{Allocatable: nodeOf("4")}}
		cluster.Nodes = append(cluster.Nodes, scheduling.Node{Object: node, Pool: "general", Pods: []*corev1.Pod{pod}})
	}
	s, errs := scheduling.New(cluster)
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	return s.Simulate()
}

// A rolling update adds a node, and then drains an old one.
func ExampleSimulation() {
	simulation := twoWebNodes()
	for _, old := range simulation.Nodes() {
		if _, err := simulation.AddNode("general", ""); err != nil {
			log.Fatal(err)
		}
		drain, err := simulation.Drain(context.Background(), old)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("drained", old, "with", len(drain.Blockers), "blockers:", simulation.Nodes())
	}
	// Output:
	// drained a with 0 blockers: [b general-sim-1]
	// drained b with 0 blockers: [general-sim-1 general-sim-2]
}

func ExampleSimulation_CanDrain() {
	simulation := twoWebNodes()
	for _, nodes := range [][]string{{"a"}, {"a", "b"}} {
		drain, err := simulation.CanDrain(context.Background(), nodes...)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(nodes, "can go:", len(drain.Blockers) == 0)
		for _, step := range drain.Steps {
			if step.Action == scheduling.DrainPlace {
				fmt.Println(" ", step.Pod.Name, "moves to", step.Node)
			}
		}
		for _, blocker := range drain.Blockers {
			if blocker.Eviction != nil {
				fmt.Println(" ", blocker.Pod.Name, "stays:", blocker.Eviction)
			} else {
				why, _ := blocker.Explain()
				fmt.Println(" ", blocker.Pod.Name, "fits nowhere:", why.Rejected)
			}
		}
	}
	// Output:
	// [a] can go: true
	//   web-a moves to b
	// [a b] can go: false
	//   web-b stays: the budget web needs 1 healthy pod, and has 1
	//   web-a fits nowhere: [node b is cordoned]
}

// The second eviction has to wait until the first pod's replacement has a node.
func ExampleSimulation_Evict() {
	simulation := twoWebNodes()
	first, second := simulation.Pods("a")[0], simulation.Pods("b")[0]
	fmt.Println(simulation.Evict(first))
	fmt.Println(simulation.Evict(second))
	if _, err := simulation.Place(first); err != nil {
		log.Fatal(err)
	}
	fmt.Println(simulation.Evict(second))
	// Output:
	// the eviction is allowed
	// the budget web needs 1 healthy pod, and has 1
	// the eviction is allowed
}

// As an autoscaler would, add a node only for a pod that has no place.
func ExampleSimulation_Grow() {
	simulation := twoWebNodes()
	for _, pod := range []*corev1.Pod{podOf("small", "2"), podOf("large", "3"), podOf("late", "3")} {
		binding, err := simulation.Place(pod)
		if errors.Is(err, scheduling.ErrUnschedulable) {
			binding, err = simulation.Grow(pod)
		}
		switch {
		case errors.Is(err, scheduling.ErrUnschedulable):
			why, _ := simulation.Explain(pod)
			fmt.Println(pod.Name, "stays pending:", why.Rejected)
		case err != nil:
			log.Fatal(err)
		default:
			fmt.Println(pod.Name, "on", binding.Node)
		}
	}
	// Output:
	// small on b
	// large on general-sim-1
	// late stays pending: [pool general is at its maximum of 3 nodes]
}
