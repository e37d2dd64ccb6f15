package disruption

import (
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Counts follows the pods under each budget of an [Index].
type Counts struct {
	budgets []count
	// shares is the number of pods in each share.
	shares []int32
}

type count struct {
	pods, healthy int
	// replicas is what the controllers of those pods want.
	replicas int
	// assumed is the number of pods whose controller is not known.
	assumed int
	// noScale are the controllers whose replicas cannot be counted. Clones share the list.
	noScale []*Controller
}

// NewCounts returns the counts of a cluster without pods.
func (x *Index) NewCounts() Counts { return Counts{budgets: make([]count, x.size)} }

// Clone returns a copy that changes by itself.
func (c *Counts) Clone() Counts { return Counts{slices.Clone(c.budgets), slices.Clone(c.shares)} }

// Add counts a pod in or out: each number is -1, 0 or 1. A pod is healthy if
// it is ready and not terminating.
func (c *Counts) Add(m *Member, pods, healthy int) {
	for i, b := range m.budgets {
		n := &c.budgets[b.id]
		n.pods += pods
		n.healthy += healthy
		if m.assumed {
			n.assumed += pods
		}
		if m.replica {
			n.replicas += pods
		}
		if m.controller != nil && pods != 0 {
			c.addToShare(n, m.shares[i], m.controller, pods)
		}
	}
}

// addToShare counts a controller for as long as the budget selects one of its pods.
func (c *Counts) addToShare(n *count, share int, controller *Controller, pods int) {
	for len(c.shares) <= share {
		c.shares = append(c.shares, 0)
	}
	before := c.shares[share]
	c.shares[share] += int32(pods)
	switch {
	case before > 0 && c.shares[share] > 0:
	case !controller.WithoutScale:
		n.replicas += pods * controller.Replicas
	case pods > 0:
		n.noScale = append(slices.Clip(n.noScale), controller)
	default:
		n.noScale = slices.DeleteFunc(slices.Clone(n.noScale), func(other *Controller) bool { return other == controller })
	}
}

// Status is a budget's status, as the public type Budget describes it.
type Status struct {
	Object                                                           *policyv1.PodDisruptionBudget
	ExpectedPods, CurrentHealthy, DesiredHealthy, DisruptionsAllowed int
	OwnerWithoutScale                                                string
	Assumed                                                          bool
}

func (c *Counts) status(b *budget) Status {
	n, spec := &c.budgets[b.id], &b.object.Spec
	s := Status{Object: b.object, CurrentHealthy: n.healthy}
	switch {
	case spec.MinAvailable != nil && spec.MinAvailable.Type == intstr.Int:
		s.ExpectedPods, s.DesiredHealthy = n.pods, spec.MinAvailable.IntValue()
	case spec.MinAvailable != nil:
		s.countReplicas(n)
		s.DesiredHealthy = roundedUp(spec.MinAvailable, s.ExpectedPods)
	case spec.MaxUnavailable != nil:
		s.countReplicas(n)
		s.DesiredHealthy = max(0, s.ExpectedPods-roundedUp(spec.MaxUnavailable, s.ExpectedPods))
	}
	if s.ExpectedPods > 0 {
		s.DisruptionsAllowed = max(0, s.CurrentHealthy-s.DesiredHealthy)
	}
	return s
}

// countReplicas sets ExpectedPods. Where a controller is not known, the status
// of a budget that was read from a cluster says more than the pods do.
func (s *Status) countReplicas(n *count) {
	live := &s.Object.Status
	condition := meta.FindStatusCondition(live.Conditions, policyv1.DisruptionAllowedCondition)
	switch {
	case len(n.noScale) > 0:
		first := slices.MinFunc(n.noScale, compareControllers)
		s.OwnerWithoutScale = first.Kind + " " + first.Name
	case n.assumed == 0:
		s.ExpectedPods = n.replicas
	case condition != nil && condition.Reason == policyv1.SyncFailedReason:
		s.OwnerWithoutScale = "a controller of its pods"
	case live.ExpectedPods > 0 && live.ObservedGeneration >= s.Object.Generation:
		s.ExpectedPods = int(live.ExpectedPods)
	default:
		s.ExpectedPods, s.Assumed = n.replicas, true
	}
}

func roundedUp(amount *intstr.IntOrString, total int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(amount, total, true) // the amount is valid
	return n
}

// Health is the state of the pod that is to be evicted.
type Health uint8

const (
	// Inactive is a pod that is pending, finished or terminating. No budget protects it.
	Inactive Health = iota
	// NotReady is a pod that runs and is not ready.
	NotReady
	// Ready is a pod that counts as healthy.
	Ready
)

// The answers of the eviction API, as HTTP status codes.
const (
	Evicted        = 201
	Forbidden      = 429
	SeveralBudgets = 500
)

// Judge returns the answer to the eviction of a pod that is counted in, and its budgets by name.
func (c *Counts) Judge(m *Member, health Health) (code int, budgets []Status) {
	for _, b := range m.budgets {
		budgets = append(budgets, c.status(b))
	}
	switch {
	case health == Inactive || len(budgets) == 0:
		return Evicted, budgets
	case len(budgets) > 1:
		return SeveralBudgets, budgets
	case budgets[0].DisruptionsAllowed > 0 || health == NotReady && budgets[0].allowsUnhealthy():
		return Evicted, budgets
	}
	return Forbidden, budgets
}

func (s *Status) allowsUnhealthy() bool {
	if policy := s.Object.Spec.UnhealthyPodEvictionPolicy; policy != nil && *policy == policyv1.AlwaysAllow {
		return true
	}
	return s.DesiredHealthy > 0 && s.CurrentHealthy >= s.DesiredHealthy
}
