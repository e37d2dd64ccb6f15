package scheduling_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/scheduling"
)

// At each stage of a node's start, the pod that it was added for must wait for it.
func TestAStartingNodeIsNotAddedAgain(t *testing.T) {
	gpus := pool("gpus", "kind=gpu", "example.com/gpu~1", "dedicated:NoSchedule")
	gpus.StartupTaints, gpus.UnknownLabels = pool("", "cni:NoExecute").Taints, []string{"zone"}
	waiting := pod("train", "", withResources(`{limits: {example.com/gpu: 1}}`), `nodeSelector: {kind: gpu, zone: a}, tolerations: [{key: dedicated}]`)
	newNodes := func(node scheduling.Node) int {
		node.Pool = gpus.Name
		return solve(t, compile(t, scheduling.Cluster{Pools: []scheduling.Pool{gpus}, Nodes: []scheduling.Node{node}}), waiting).NewNodes[gpus.Name]
	}
	starting := func(node scheduling.Node) scheduling.Node {
		node.Starting = true
		return node
	}
	notReady := nodeLike(pool("n", "kind=gpu", "zone=a", "example.com/gpu~1", "node.kubernetes.io/not-ready:NoSchedule"))
	for stage, c := range map[string]struct {
		node scheduling.Node
		want int
	}{
		"not registered":       {node: starting(scheduling.Node{Object: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}})},
		"not ready":            {node: starting(notReady)},
		"uninitialized":        {node: nodeLike(pool("n", "node.cluster.x-k8s.io/uninitialized:NoSchedule"))},
		"a startup taint":      {node: nodeLike(pool("n", "cni=x:NoExecute", "example.com/gpu~0"))},
		"no longer ready":      {node: notReady, want: 1},
		"in the wrong zone":    {node: starting(nodeLike(pool("n", "zone=b"))), want: 1},
		"with another's taint": {node: starting(nodeLike(pool("n", "repair:NoSchedule"))), want: 1},
	} {
		t.Run(stage, func(t *testing.T) {
			before := c.node.Object.DeepCopy()
			equal(t, newNodes(c.node), c.want)
			equal(t, c.node.Object, before)
		})
	}
}

func TestTheTypeOfAStartingNode(t *testing.T) {
	typed := scheduling.Pool{Name: "p", InstanceTypes: []scheduling.InstanceType{
		{Name: "small", Allocatable: pool("", "cpu~1").Allocatable},
		{Name: "large", Allocatable: pool("", "cpu~8").Allocatable, Labels: map[string]string{"zone": "a"}},
		{Name: "large", Allocatable: pool("", "cpu~7").Allocatable, Labels: map[string]string{"zone": "b"}},
	}}
	size := func(name string, labels ...string) string {
		object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: pool("", labels...).Labels}}
		node := scheduling.Node{Object: object, Pool: "p", Starting: true, InstanceType: name}
		s, errs := scheduling.New(scheduling.Cluster{Pools: []scheduling.Pool{typed}, Nodes: []scheduling.Node{node}})
		if len(errs) > 0 {
			return errs[0].Field
		}
		return fmt.Sprint(s.Simulate().Node("n").Status.Allocatable.Cpu())
	}
	equal(t, size("small"), "1")
	equal(t, size("large", "zone=b"), "7")
	equal(t, size("", corev1.LabelInstanceTypeStable+"=large", "zone=a"), "8")
	equal(t, size("large"), "nodes[0].instanceType")
	equal(t, size("medium"), "nodes[0].instanceType")
}

func TestAStartingNodeOfSeveralPossibleTypes(t *testing.T) {
	gpus := withTypes(pool("p", "zone=a"),
		offering("one", 1, "kind=gpu", "example.com/gpu~1"), offering("four", 4, "kind=gpu", "zone=b", "example.com/gpu~4", "cpu~16"))
	node := nodeLike(pool("n", "karpenter.sh/unregistered:NoExecute"))
	node.Pool, node.Object.Status.Allocatable = "p", nil
	got := compile(t, scheduling.Cluster{Pools: []scheduling.Pool{gpus}, Nodes: []scheduling.Node{node}}).Simulate().Node("n")
	equal(t, got.Labels, map[string]string{"kind": "gpu", corev1.LabelHostname: "n"})
	equal(t, got.Status.Allocatable, gpus.InstanceTypes[0].Allocatable)
}
