package nodepool

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodekit/nodekit/internal/report"
)

// Rollout says how a platform takes a pool's nodes away.
type Rollout struct {
	// MaxSurge and MaxUnavailable are numbers of nodes, or percentages of the pool.
	MaxSurge, MaxUnavailable intstr.IntOrString
	// Budgets take their place on a platform that starts a replacement before each drain. The
	// tightest is the surge, and percentages round up.
	Budgets []intstr.IntOrString
	// Location is where the pace is set, and SurgeFix says how to get a surge. It is empty if that cannot be done.
	Location report.Location
	SurgeFix string

	// PlacesPodsFirst is set if a node is replaced only once each of its pods has another place to go.
	PlacesPodsFirst bool
	// ChecksDaemons is set if DrainRules and budgets also let the pod of a DaemonSet keep its node from being replaced.
	ChecksDaemons bool
	// SkipDrain is set if a node is deleted with its pods on it.
	SkipDrain bool
	// DrainTimeout is how long a drain may take before the node is deleted anyway. Zero is for ever.
	DrainTimeout time.Duration
	// IgnoresFinishedPods is set if no rule makes a drain wait for a pod that has finished.
	IgnoresFinishedPods bool
	// DrainRules are tried in order. A pod that none selects is evicted.
	DrainRules []DrainRule
}

// Limits returns the pace for a pool of a size. A percentage of surge rounds up, and one of
// unavailable rounds down. If both come to 0, one node may be unavailable.
func (r *Rollout) Limits(size int) (surge, unavailable int) {
	if len(r.Budgets) > 0 {
		surge = size
		for i := range r.Budgets {
			allowed, _ := intstr.GetScaledValueFromIntOrPercent(&r.Budgets[i], size, true)
			surge = min(surge, allowed)
		}
		return surge, 0
	}
	// The source reports an amount that is not valid. Here it counts as 0.
	surge, _ = intstr.GetScaledValueFromIntOrPercent(&r.MaxSurge, size, true)
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(&r.MaxUnavailable, size, false)
	if surge <= 0 && unavailable <= 0 {
		unavailable = 1
	}
	return max(surge, 0), min(max(unavailable, 0), size)
}

// DrainBehavior is what a drain does with a pod.
type DrainBehavior int

const (
	// Evict asks the eviction API until it agrees.
	Evict DrainBehavior = iota
	// Skip leaves the pod to go with its node.
	Skip
	// Wait holds the drain until the pod is gone.
	Wait
)

// DrainRule says what a drain does with some pods.
type DrainRule struct {
	// Name is what a message calls the rule, and Fix says how to free a pod that it waits for.
	Name, Fix string
	// Pods selects a pod if any one of them does.
	Pods     []PodSelector
	Behavior DrainBehavior
	// Order parts a node's pods into batches. Each waits until those of a lower order are gone.
	Order int
}

// PodSelector selects a pod if each of its selectors does. A nil one selects all.
type PodSelector struct {
	Labels, Annotations, NamespaceLabels labels.Selector
	// Tolerates selects the pods that tolerate a taint.
	Tolerates *corev1.Taint
}
