package scheduling

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling/internal/disruption"
)

// Controller is an owner of pods. A budget with maxUnavailable, or with a
// percentage, counts the replicas that the owners of its pods want.
type Controller struct {
	// Kind and Name are as in a pod's controller reference.
	Kind, Namespace, Name string
	Replicas              int
	// Deployment names the owner of a ReplicaSet, whose replicas count in its place.
	Deployment string
	// WithoutScale is set for an owner that is gone, or has no scale subresource.
	// Jobs and DaemonSets are known to have none, and need not be listed.
	WithoutScale bool
}

// ValidateBudget returns what the API server would refuse in a budget's spec. [New] refuses the same.
func ValidateBudget(budget *policyv1.PodDisruptionBudget) field.ErrorList {
	if budget == nil {
		return field.ErrorList{field.Required(field.NewPath("spec"), "the PodDisruptionBudget is nil")}
	}
	return disruption.Validate(&budget.Spec, field.NewPath("spec"))
}

// Eviction is the eviction API's answer for one pod.
type Eviction struct {
	// Code is the HTTP status: 201 if the pod may go, 429 if its budget forbids
	// that, and 500 if more than one budget selects it.
	Code int
	// Budgets are those that select the pod, by name, as they stood before.
	Budgets []Budget
}

// Budget is a PodDisruptionBudget, with the status that its controller would give it.
type Budget struct {
	Object *policyv1.PodDisruptionBudget
	// These four are as in [policyv1.PodDisruptionBudgetStatus].
	ExpectedPods, CurrentHealthy, DesiredHealthy, DisruptionsAllowed int
	// OwnerWithoutScale names an owner whose replicas cannot be counted, such as
	// "Job backup". The budget then allows no disruption.
	OwnerWithoutScale string
	// Assumed is set if ExpectedPods rests on an owner that [Cluster.Controllers]
	// lacks, and that is taken to want as many pods as it has.
	Assumed bool
}

// Allowed reports whether the pod may go.
func (e Eviction) Allowed() bool { return e.Code == disruption.Evicted }

// String returns the message.
func (e Eviction) String() string { return e.Message() }

// Message returns a sentence with the budget's name and figures, such as
// "the budget web needs 2 healthy pods, and has 2".
func (e Eviction) Message() string {
	var names []string
	for _, b := range e.Budgets {
		if b.Object != nil {
			names = append(names, b.Object.Name)
		}
	}
	switch {
	case e.Allowed():
		return "the eviction is allowed"
	case len(names) == 0:
		return "the eviction is refused"
	case len(names) > 1:
		return "the budgets " + strings.Join(names, " and ") + " select the pod, and the eviction API accepts only one"
	}
	return "the budget " + names[0] + " " + e.Budgets[0].refusal()
}

func (b Budget) refusal() string {
	switch {
	case b.OwnerWithoutScale != "":
		return "cannot count the replicas of " + b.OwnerWithoutScale + ", and so allows no eviction"
	case b.Object.Spec.MinAvailable == nil && b.Object.Spec.MaxUnavailable == nil:
		return "has neither minAvailable nor maxUnavailable, and so allows no eviction"
	case b.ExpectedPods == 0:
		return "expects no pod, as no controller wants replicas of them, and so allows no eviction"
	case b.DesiredHealthy == 0:
		return "has no healthy pod, and then lets none go that is not ready"
	case b.DesiredHealthy == 1:
		return fmt.Sprintf("needs 1 healthy pod, and has %d", b.CurrentHealthy)
	}
	return fmt.Sprintf("needs %d healthy pods, and has %d", b.DesiredHealthy, b.CurrentHealthy)
}

func newEviction(code int, statuses []disruption.Status) Eviction {
	e := Eviction{Code: code}
	for _, status := range statuses {
		e.Budgets = append(e.Budgets, Budget(status))
	}
	return e
}

// CanEvict returns what the eviction API would answer now. A pod that is
// pending, terminating or gone may always go.
func (m *Simulation) CanEvict(pod *corev1.Pod) Eviction {
	if pod == nil {
		return Eviction{Code: disruption.Evicted}
	}
	return newEviction(m.state.CanEvict(m.state.Pod(pod)))
}

// Evict is [Simulation.CanEvict] and then, if that allows it, [Simulation.Delete].
func (m *Simulation) Evict(pod *corev1.Pod) Eviction {
	e := m.CanEvict(pod)
	if e.Allowed() {
		m.Delete(pod)
	}
	return e
}
