// Package schedcheck is a simple, slow checker of placements that shares no code
// with the scheduling engine. It keeps no index and recounts everything each
// time. The tests in internal/e2e/scheduling compare it with a real kube-scheduler.
package schedcheck

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodekit/nodekit/scheduling"
)

// Cluster answers one question, as kube-scheduler's filters do: may this pod go on that node now?
type Cluster struct {
	Nodes []*Node
	given *scheduling.Cluster
}

// Node is a node with the admitted pods that are bound to it.
type Node struct {
	*corev1.Node
	Pool         string
	AttachLimits map[string]int
	Pods         []*corev1.Pod
}

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// New returns the existing nodes of a valid cluster, with their pods and DaemonSet pods.
func New(given scheduling.Cluster) *Cluster {
	c := &Cluster{given: &given}
	for _, existing := range given.Nodes {
		n := &Node{Node: existing.Object, Pool: existing.Pool, AttachLimits: existing.AttachLimits}
		for _, pod := range existing.Pods {
			n.Pods = append(n.Pods, c.Admit(pod))
		}
		c.Nodes = append(c.Nodes, c.withDaemons(n))
	}
	return c
}

// With returns a copy that has more nodes, and whose lists of pods are its own.
func (c *Cluster) With(added ...*Node) *Cluster {
	out := &Cluster{given: c.given}
	for _, n := range slices.Concat(c.Nodes, added) {
		out.Nodes = append(out.Nodes, &Node{n.Node, n.Pool, n.AttachLimits, slices.Clone(n.Pods)})
	}
	return out
}

// Node returns the node of that name, or nil.
func (c *Cluster) Node(name string) *Node {
	return find(c.Nodes, func(n *Node) bool { return n.Name == name })
}

// Pool returns the pool of that name, or nil.
func (c *Cluster) Pool(name string) *scheduling.Pool {
	for i := range c.given.Pools {
		if c.given.Pools[i].Name == name {
			return &c.given.Pools[i]
		}
	}
	return nil
}

func find[T any](list []*T, wanted func(*T) bool) *T {
	if i := slices.IndexFunc(list, wanted); i >= 0 {
		return list[i]
	}
	return nil
}

// Types returns a pool's instance types, or one without a name that stands for the pool.
func Types(pool *scheduling.Pool) []scheduling.InstanceType {
	if len(pool.InstanceTypes) > 0 {
		return pool.InstanceTypes
	}
	return []scheduling.InstanceType{{Allocatable: pool.Allocatable}}
}

// NodeObject returns what a node of the pool and type is once it is ready.
func NodeObject(pool *scheduling.Pool, t scheduling.InstanceType, name string) *corev1.Node {
	all := labels.Merge(pool.Labels, t.Labels)
	all[corev1.LabelHostname] = name
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: all},
		Spec:       corev1.NodeSpec{Taints: slices.Clone(pool.Taints)},
		Status:     corev1.NodeStatus{Allocatable: t.Allocatable, Capacity: t.Allocatable},
	}
}

// NewNode returns a node with its DaemonSet pods. It is not added to the cluster.
func (c *Cluster) NewNode(pool *scheduling.Pool, t scheduling.InstanceType, name string) *Node {
	return c.withDaemons(&Node{Node: NodeObject(pool, t, name), Pool: pool.Name, AttachLimits: pool.AttachLimits})
}

// withDaemons binds the pods that the DaemonSet controller would create on a node.
func (c *Cluster) withDaemons(n *Node) *Node {
	for _, daemonSet := range c.given.DaemonSets {
		template := daemonSet.Spec.Template.DeepCopy()
		owner := metav1.OwnerReference{
			APIVersion: "apps/v1", Kind: "DaemonSet", Name: daemonSet.Name, UID: "daemon-set", Controller: new(true),
		}
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Name, pod.Namespace = daemonSet.Name, orDefault(daemonSet.Namespace)
		pod.OwnerReferences = []metav1.OwnerReference{owner}
		tolerate := func(effect corev1.TaintEffect, keys ...string) {
			for _, key := range keys {
				added := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, added)
			}
		}
		tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeUnschedulable,
			corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure)
		if pod.Spec.HostNetwork {
			tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
		}
		isThere := slices.ContainsFunc(n.Running(), func(other *corev1.Pod) bool {
			return other.Namespace == pod.Namespace && slices.ContainsFunc(other.OwnerReferences, func(r metav1.OwnerReference) bool {
				return r.Kind == owner.Kind && r.Name == owner.Name
			})
		})
		if !isThere && cmp.Or(pod.Spec.NodeName, n.Name) == n.Name && selects(pod, n) && toleratesHardTaints(pod, n) {
			pod.Spec.NodeName = n.Name
			n.Pods = append(n.Pods, c.Admit(pod))
		}
	}
	return n
}

// Running leaves out finished pods, which the scheduler never sees.
func (n *Node) Running() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(n.Pods), isFinished)
}

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func (c *Cluster) namespaceLabels(name string) map[string]string {
	own := map[string]string{corev1.LabelMetadataName: name}
	if namespace := find(c.given.Namespaces, func(n *corev1.Namespace) bool { return n.Name == name }); namespace != nil {
		return labels.Merge(namespace.Labels, own)
	}
	return own
}

func orDefault(namespace string) string { return cmp.Or(namespace, corev1.NamespaceDefault) }

// MayAdd reports whether the maximum and the limits of a new node's pool leave room for it.
func (c *Cluster) MayAdd(added *Node) bool {
	pool := c.Pool(added.Pool)
	nodes := slices.DeleteFunc(c.With(added).Nodes, func(n *Node) bool { return n.Pool != pool.Name })
	for name, limit := range pool.Limits {
		var total resource.Quantity
		for _, n := range nodes {
			total.Add(n.Status.Allocatable[name])
		}
		if size := added.Status.Allocatable[name]; !size.IsZero() && total.Cmp(limit) > 0 {
			return false
		}
	}
	return pool.MaxNodes == nil || len(nodes) <= *pool.MaxNodes
}
