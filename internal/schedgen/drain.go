package schedgen

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/scheduling"
)

// Running draws scenarios whose workloads are on nodes, with controllers and
// budgets, and a few pending pods.
func Running(given Feature) *rapid.Generator[*Scenario] {
	return rapid.Custom(func(t *rapid.T) *Scenario {
		g := newGenerator(t, given)
		s := &Scenario{}
		var nodes []*Node
		for i := range g.between(1, 3) {
			p := g.pool(i)
			p.Growth = pick(g, 0, 1, 2, Unlimited)
			g.addNodes(&p, g.between(1, 3), 1)
			s.Pools = append(s.Pools, p)
			for j := range p.Nodes {
				nodes = append(nodes, &p.Nodes[j])
			}
		}
		if g.has(WithDaemons) {
			s.Daemons = g.daemons()
		}
		for i := range g.between(1, 4) {
			template, replicas := g.pod(fmt.Sprintf("w%d", i)), g.between(1, 4)
			g.addOwner(s, template, replicas)
			if g.oneIn(2) {
				s.Budgets = append(s.Budgets, g.budget(template))
			}
			for replica := range replicas {
				pod, n := template.DeepCopy(), pick(g, nodes...)
				pod.Name = fmt.Sprintf("%s-%d", template.Name, replica)
				g.addStatus(pod)
				n.Pods = append(n.Pods, pod)
			}
		}
		for i := range g.between(1, 2) {
			s.Pending = append(s.Pending, g.pod(fmt.Sprintf("pod-%d", i)))
		}
		return s
	})
}

func (g generator) addOwner(s *Scenario, pod *corev1.Pod, replicas int) {
	kind := pick(g, "ReplicaSet", "ReplicaSet", "ReplicaSet", "ReplicaSet", "StatefulSet", "StatefulSet", "Job", "")
	if kind == "" {
		return
	}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: pod.Name, Controller: new(true)}}
	if kind == "Job" || g.oneIn(4) {
		return
	}
	c := scheduling.Controller{Kind: kind, Namespace: pod.Namespace, Name: pod.Name, Replicas: replicas + pick(g, 0, 0, 0, 1, -1)}
	if kind == "ReplicaSet" && g.oneIn(2) {
		deployment := c
		deployment.Kind = "Deployment"
		c.Replicas, c.Deployment = 1, deployment.Name
		s.Controllers = append(s.Controllers, deployment)
	}
	s.Controllers = append(s.Controllers, c)
}

func (g generator) addStatus(pod *corev1.Pod) {
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: pick(g, "True", "True", "True", "True", "True", corev1.ConditionFalse)}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{ready}}
	switch g.below(24) {
	case 21:
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending}
	case 22:
		pod.Status = corev1.PodStatus{Phase: corev1.PodSucceeded}
	case 23:
		pod.DeletionTimestamp = new(metav1.Unix(1, 0))
	}
}

func (g generator) budget(owner *corev1.Pod) *policyv1.PodDisruptionBudget {
	b := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name}}
	b.Spec.Selector = g.podSelector(owner)
	*pick(g, &b.Spec.MaxUnavailable, &b.Spec.MinAvailable) = new(intstr.Parse(pick(g, "1", "1", "2", "0", "50%", "34%")))
	if g.oneIn(4) {
		b.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	}
	return b
}
