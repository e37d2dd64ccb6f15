package scheduling_test

import (
	"context"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling"
)

func nodeOf(cpu string) corev1.ResourceList {
	return corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("110")}
}

func podOf(name, cpu string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:      "app",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
		}}},
	}
}

// A PreferNoSchedule pool takes what the clean pool has no room for.
func ExampleScheduler_Solve() {
	s, errs := scheduling.New(scheduling.Cluster{Pools: []scheduling.Pool{
		{Name: "general", Allocatable: nodeOf("4"), MinNodes: 1, MaxNodes: new(2)},
		{Name: "spot", Allocatable: nodeOf("4"), Taints: []corev1.Taint{{Key: "spot", Effect: corev1.TaintEffectPreferNoSchedule}}},
	}})
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	pods := []*corev1.Pod{podOf("web-0", "3"), podOf("web-1", "3"), podOf("web-2", "3"), podOf("giant", "6")}
	solution, err := s.Solve(context.Background(), pods)
	if err != nil {
		log.Fatal(err)
	}
	for i, p := range solution.Pods {
		if p.Node != nil {
			fmt.Println(pods[i].Name, "on", p.Node.Name, p.Steps)
		}
		for _, rejection := range p.Rejections() {
			fmt.Println(pods[i].Name+":", rejection.Message())
		}
	}
	fmt.Println("new nodes:", solution.NewNodes)
	// Output:
	// web-0 on general-sim-1 []
	// web-1 on general-sim-2 []
	// web-2 on spot-sim-1 [tolerate spot:PreferNoSchedule]
	// giant: pool general has nodes with 4 cpu, and the pod needs 6
	// giant: pool spot has nodes with 4 cpu, and the pod needs 6
	// new nodes: map[general:1 spot:1]
}

func ExampleScheduler_Explain() {
	s, errs := scheduling.New(scheduling.Cluster{Pools: []scheduling.Pool{
		{Name: "small", Allocatable: nodeOf("2")},
		{Name: "gpu", Allocatable: nodeOf("8"), Taints: []corev1.Taint{{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}}},
		{Name: "spot", Allocatable: nodeOf("8"), Taints: []corev1.Taint{{Key: "spot", Effect: corev1.TaintEffectPreferNoSchedule}}},
	}})
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	pod := podOf("web", "3")
	explanation, errs := s.Explain(pod)
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	for _, rejection := range explanation.Rejected {
		fmt.Printf("%s: %s\n", rejection.Reason, rejection.Message())
	}
	best := explanation.Feasible[0]
	fmt.Println("best:", best.Pool, best.Steps)
	fmt.Println("the relaxed pod tolerates", scheduling.Relax(pod, best.Steps).Spec.Tolerations[0].Key)
	// Output:
	// taint: pool gpu has the taint nvidia.com/gpu:NoSchedule, which the pod does not tolerate
	// resources: pool small has nodes with 2 cpu, and the pod needs 3
	// best: spot [tolerate spot:PreferNoSchedule]
	// the relaxed pod tolerates spot
}

// Before it taints a pool, a controller asks which DaemonSets would leave it.
func ExampleScheduler_ExplainDaemonSet() {
	daemon := func(name string, spec corev1.PodSpec) *appsv1.DaemonSet {
		return &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: spec}}}
	}
	daemonSets := []*appsv1.DaemonSet{
		daemon("cni", corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}),
		daemon("device-plugin", corev1.PodSpec{NodeSelector: map[string]string{"gpu": "on"}}),
		daemon("ingress", corev1.PodSpec{NodeSelector: map[string]string{"edge": "on"}}),
	}

	s, errs := scheduling.New(scheduling.Cluster{Pools: []scheduling.Pool{{
		Name:   "gpu",
		Labels: map[string]string{"gpu": "on"},
		Taints: []corev1.Taint{{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}},
	}}})
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	for _, daemonSet := range daemonSets {
		explanation, errs := s.ExplainDaemonSet(daemonSet)
		if len(errs) > 0 {
			log.Fatal(errs.ToAggregate())
		}
		for _, excluded := range explanation.Excluded {
			// With any other reason, the DaemonSet was not on the pool to begin with.
			if excluded.Reason == scheduling.ReasonTaint {
				fix := excluded.Tolerations[0]
				fmt.Printf("%s would leave %s; add {key: %s, operator: %s, effect: %s}\n", daemonSet.Name, excluded.Pool, fix.Key, fix.Operator, fix.Effect)
			}
		}
	}
	// Output:
	// device-plugin would leave gpu; add {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
}

func ExampleValidate() {
	template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Tolerations: []corev1.Toleration{{Key: "spot", Operator: corev1.TolerationOpExists, Value: "true"}},
	}}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	for _, err := range scheduling.Validate(pod, field.NewPath("spec", "template")) {
		fmt.Println(err)
	}
	// Output:
	// spec.template.spec.tolerations[0].operator: Invalid value: "true": `value` must be empty when `operator` is Exists
}

// A pool with instance types buys the cheapest mix that it finds.
func ExampleInstanceType() {
	s, errs := scheduling.New(scheduling.Cluster{Pools: []scheduling.Pool{{
		Name: "general",
		InstanceTypes: []scheduling.InstanceType{
			{Name: "small", Allocatable: nodeOf("2"), Price: 0.10},
			{Name: "large", Allocatable: nodeOf("8"), Price: 0.30},
		},
		Limits: corev1.ResourceList{"cpu": resource.MustParse("100")},
	}}})
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	var pods []*corev1.Pod
	for i := range 5 {
		pods = append(pods, podOf(fmt.Sprint("web-", i), "2"))
	}
	solution, err := s.Solve(context.Background(), pods)
	if err != nil {
		log.Fatal(err)
	}
	for _, node := range solution.Nodes {
		fmt.Println(node.InstanceType, node.Pods)
	}
	fmt.Printf("cost: %.2f\n", solution.Cost)
	// Output:
	// large [0 1 2 3]
	// small [4]
	// cost: 0.40
}

// An autoscaler lists the nodes that it has asked for, so that it does not buy them again.
func ExampleNode_starting() {
	s, errs := scheduling.New(scheduling.Cluster{
		Pools: []scheduling.Pool{{Name: "general", Allocatable: nodeOf("4")}},
		Nodes: []scheduling.Node{{
			Object: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "requested"}}, Pool: "general", Starting: true,
		}},
	})
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	solution, err := s.Solve(context.Background(), []*corev1.Pod{podOf("web", "3")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("web waits for", solution.Pods[0].Node.Name, "and needs", len(solution.NewNodes), "new nodes")
	// Output: web waits for requested and needs 0 new nodes
}

// Why is a pod pending? The objects would come from listers, or from a client's lists.
func ExampleFromObjects() {
	running := podOf("db", "3")
	running.Spec.NodeName = "a"
	cluster, pending, err := scheduling.FromObjects(
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Status: corev1.NodeStatus{Allocatable: nodeOf("4")}},
		&corev1.PodList{Items: []corev1.Pod{*running, *podOf("web", "2")}},
	)
	if err != nil {
		log.Fatal(err)
	}
	s, errs := scheduling.New(cluster)
	if len(errs) > 0 {
		log.Fatal(errs.ToAggregate())
	}
	for _, pod := range pending {
		explanation, errs := s.ExplainNodes(pod)
		if len(errs) > 0 {
			log.Fatal(errs.ToAggregate())
		}
		fmt.Println(pod.Name, explanation.Rejected)
	}
	// Output: web [node a has 1 of 4 cpu free, and the pod needs 2]
}

func ExampleCluster_WithoutInvalidDaemonSets() {
	broken := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "logs"}}
	broken.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "spot", Effect: "Never"}}
	cluster, faults := scheduling.Cluster{DaemonSets: []*appsv1.DaemonSet{broken}}.WithoutInvalidDaemonSets()
	for _, fault := range faults {
		fmt.Println("left out for", fault.Field)
	}
	_, errs := scheduling.New(cluster)
	fmt.Println(len(errs), "errors")
	// Output:
	// left out for daemonSets[0].spec.template.spec.tolerations[0].effect
	// 0 errors
}
