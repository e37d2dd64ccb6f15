package workload

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/scheduling"
)

const kindBudget = "PodDisruptionBudget"

// readBudget adds a PodDisruptionBudget, unless the API server would refuse it or its name is taken.
func (r *reader) readBudget(d *manifest.Document) error {
	budget := &policyv1.PodDisruptionBudget{}
	if err := manifest.Decode(d, budget); err != nil {
		return err
	}
	budget.Namespace = cmp.Or(budget.Namespace, corev1.NamespaceDefault)
	r.documents[budget] = d
	// In the old version, an empty selector selects no pod.
	if selector := budget.Spec.Selector; d.APIVersion == "policy/v1beta1" && selector != nil && selector.Size() == 0 {
		budget.Spec.Selector = nil
	}
	leaveOut := func(field, why, fix string) {
		r.BudgetFindings = append(r.BudgetFindings, r.Locate(budget, field).Finding(report.Warning, rules.NotEvaluated,
			why+"; the rollout is rehearsed without it", fix))
	}
	faults := scheduling.ValidateBudget(budget)
	for _, fault := range faults {
		leaveOut(fault.Field, "the API server would refuse this budget: "+fault.ErrorBody(), "correct the field")
	}
	name := reference{kindBudget, budget.Namespace, budget.Name}
	switch first := r.budgets[name]; {
	case len(faults) > 0:
	case first == nil:
		r.Budgets, r.budgets[name] = append(r.Budgets, budget), budget
	case !equality.Semantic.DeepEqual(&first.Spec, &budget.Spec):
		leaveOut("", "this differs from the same budget at "+r.Locate(first, "").String(), "give one version of it, such as the output of kustomize build")
	}
	return nil
}

// Locate returns where a field of one of the set's budgets or volumes stands.
func (s *Set) Locate(object metav1.Object, field string) report.Location {
	d := s.documents[object]
	at := d.Location(field)
	if d.Kind == kindBudget {
		at.Object = kindBudget + "/" + object.GetNamespace() + "/" + object.GetName()
	}
	return at
}
