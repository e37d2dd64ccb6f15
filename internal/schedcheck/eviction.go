package schedcheck

import (
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodekit/nodekit/scheduling"
)

// Eviction returns the HTTP status that the eviction API would answer.
func (s *Simulation) Eviction(given *corev1.Pod) int {
	pod := s.current[given]
	if pod == nil || isFinishedOrTerminating(pod) || pod.Status.Phase == corev1.PodPending {
		return http.StatusCreated
	}
	var budget *policyv1.PodDisruptionBudget
	for _, b := range s.given.PodDisruptionBudgets {
		if covers(b, pod) {
			if budget != nil && budget.Name != b.Name {
				return http.StatusInternalServerError
			}
			budget = b
		}
	}
	if budget == nil {
		return http.StatusCreated
	}
	expected, desired, healthy := s.statusOf(budget)
	policy := budget.Spec.UnhealthyPodEvictionPolicy
	unhealthyMayGo := policy != nil && *policy == policyv1.AlwaysAllow || desired > 0 && healthy >= desired
	if expected > 0 && healthy > desired || !isHealthy(pod) && unhealthyMayGo {
		return http.StatusCreated
	}
	return http.StatusTooManyRequests
}

func covers(b *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	return orDefault(b.Namespace) == pod.Namespace && matches(b.Spec.Selector, pod.Labels)
}

func isHealthy(pod *corev1.Pod) bool {
	ready := len(pod.Status.Conditions) == 0
	for _, c := range pod.Status.Conditions {
		ready = ready || c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}
	return ready && !isFinishedOrTerminating(pod) && pod.Status.Phase != corev1.PodPending
}

func (s *Simulation) statusOf(b *policyv1.PodDisruptionBudget) (expected, desired, healthy int) {
	pods := slices.Clone(s.pending)
	for _, n := range s.Nodes {
		pods = append(pods, n.Pods...)
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !covers(b, pod) })
	for _, pod := range pods {
		if isHealthy(pod) {
			healthy++
		}
	}
	scaled := func(amount *intstr.IntOrString) int {
		n, _ := intstr.GetScaledValueFromIntOrPercent(amount, expected, true)
		return n
	}
	switch least, most := b.Spec.MinAvailable, b.Spec.MaxUnavailable; {
	case least != nil && least.Type == intstr.Int:
		expected, desired = len(pods), least.IntValue()
	case least != nil:
		expected = s.replicasOf(b, pods)
		desired = scaled(least)
	case most != nil:
		expected = s.replicasOf(b, pods)
		desired = max(0, expected-scaled(most))
	}
	return expected, desired, healthy
}

// replicasOf returns the desired replicas of the pods' controllers, or 0 if one of them has no scale subresource.
func (s *Simulation) replicasOf(b *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (replicas int) {
	var counted []*scheduling.Controller
	assumed := false
	for _, pod := range pods {
		owner := metav1.GetControllerOf(pod)
		if owner == nil {
			continue
		}
		c := s.controllerOf(pod, owner)
		switch {
		case c != nil && c.WithoutScale, c == nil && (owner.Kind == "Job" || StaysOnNode(pod)):
			return 0
		case c == nil:
			assumed = true
			if !isFinishedOrTerminating(pod) || owner.Kind == "StatefulSet" {
				replicas++
			}
		case !slices.Contains(counted, c):
			counted, replicas = append(counted, c), replicas+c.Replicas
		}
	}
	live := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
	switch {
	case assumed && live != nil && live.Reason == policyv1.SyncFailedReason:
		return 0
	case assumed && b.Status.ExpectedPods > 0 && b.Status.ObservedGeneration >= b.Generation:
		return int(b.Status.ExpectedPods)
	}
	return replicas
}

func (s *Simulation) controllerOf(pod *corev1.Pod, owner *metav1.OwnerReference) *scheduling.Controller {
	lookUp := func(kind, name string) *scheduling.Controller {
		for i, c := range s.given.Controllers {
			if c.Kind == kind && c.Name == name && orDefault(c.Namespace) == pod.Namespace {
				return &s.given.Controllers[i]
			}
		}
		return nil
	}
	c := lookUp(owner.Kind, owner.Name)
	deployment, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels["pod-template-hash"])
	if c != nil {
		deployment = c.Deployment
	}
	if d := lookUp("Deployment", deployment); d != nil && (c != nil || hashed && owner.Kind == "ReplicaSet") {
		return d
	}
	return c
}
