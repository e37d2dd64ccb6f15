package rollout

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"sigs.k8s.io/cluster-api/feature"

	"github.com/nodekit/nodekit/internal/testenv/capienv"
)

type cluster struct {
	*capienv.Env
	clients kubernetes.Interface
	pods    corelisters.PodLister
	nodes   corelisters.NodeLister
	// fastDrains skips the 20 s that Cluster API waits between two rounds of a drain, at a cost in CPU.
	fastDrains bool
}

func startCluster(t *testing.T, fastDrains bool) *cluster {
	t.Helper()
	if err := feature.MutableGates.SetFromMap(map[string]bool{string(feature.ReconcilerRateLimiting): !fastDrains}); err != nil {
		t.Fatal(err)
	}
	env := capienv.Start(t, capienv.Options{Node: register})
	env.StartScheduler(t)
	// The node lifecycle controller taints a cordoned node. No node sends heartbeats, hence the long grace periods.
	env.StartControllerManager(t, "--controllers=deployment,replicaset,statefulset,disruption,nodelifecycle",
		"--node-monitor-grace-period=24h", "--node-startup-grace-period=24h")
	c := &cluster{Env: env, clients: kubernetes.NewForConfigOrDie(env.Config), fastDrains: fastDrains}
	factory := informers.NewSharedInformerFactory(c.clients, 0)
	c.pods, c.nodes = factory.Core().V1().Pods().Lister(), factory.Core().V1().Nodes().Lister()
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		c.runKubelets(t.Context())
	}()
	t.Cleanup(func() {
		<-stopped
		factory.Shutdown()
	})
	if err := env.Apply(t.Context(), poolNamespace, capienv.ClusterYAML); err != nil {
		t.Fatal(err)
	}
	return c
}

// register gives a Node what a kubelet and a cloud controller would.
func register(machine *unstructured.Unstructured, node *corev1.Node) {
	cpu, _, _ := unstructured.NestedString(machine.Object, "spec", "cpu")
	zone, _, _ := unstructured.NestedString(machine.Object, "spec", "zone")
	boot, _, _ := unstructured.NestedInt64(machine.Object, "spec", "bootSeconds")
	time.Sleep(time.Until(machine.GetCreationTimestamp().Add(time.Duration(boot) * time.Second)))
	node.Labels[corev1.LabelHostname], node.Labels[corev1.LabelTopologyZone] = node.Name, zone
	for _, key := range []string{scenarioLabel, poolLabel} {
		node.Labels[key] = machine.GetLabels()[key]
	}
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse("16Gi"), corev1.ResourcePods: resource.MustParse("110"),
	}
	node.Status.Capacity = node.Status.Allocatable
}

// runKubelets starts and stops the pods that have a node. It also deletes those whose node is gone,
// for which the pod garbage collector would take a minute. A failed write is made again in the next round.
func (c *cluster) runKubelets(ctx context.Context) {
	for ticks := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		pods, _ := c.pods.List(labels.Everything())
		for _, pod := range pods {
			client := c.clients.CoreV1().Pods(pod.Namespace)
			switch {
			case pod.Spec.NodeName == "":
			case pod.DeletionTimestamp != nil, c.isGone(ctx, pod.Spec.NodeName):
				_ = client.Delete(ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
			case pod.Status.Phase == corev1.PodPending:
				_, _ = client.UpdateStatus(ctx, running(pod), metav1.UpdateOptions{})
			}
		}
	}
}

func (c *cluster) isGone(ctx context.Context, node string) bool {
	if _, err := c.nodes.Get(node); err == nil {
		return false
	}
	_, err := c.clients.CoreV1().Nodes().Get(ctx, node, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

func running(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}
	if pod.Labels[neverReady] != "" {
		ready.Status = corev1.ConditionFalse
	}
	pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, append(pod.Status.Conditions, ready)
	return pod
}
