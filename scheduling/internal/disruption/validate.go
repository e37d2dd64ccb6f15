package disruption

import (
	"strconv"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate returns what the API server would refuse in a budget's spec.
func Validate(spec *policyv1.PodDisruptionBudgetSpec, path *field.Path) (errs field.ErrorList) {
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		errs = append(errs, field.Forbidden(path.Child("maxUnavailable"), "minAvailable and maxUnavailable cannot be both set"))
	}
	errs = append(errs, validateAmount(spec.MinAvailable, path.Child("minAvailable"))...)
	errs = append(errs, validateAmount(spec.MaxUnavailable, path.Child("maxUnavailable"))...)
	options := metavalidation.LabelSelectorValidationOptions{}
	errs = append(errs, metavalidation.ValidateLabelSelector(spec.Selector, options, path.Child("selector"))...)
	if policy := spec.UnhealthyPodEvictionPolicy; policy != nil && *policy != policyv1.AlwaysAllow && *policy != policyv1.IfHealthyBudget {
		supported := []policyv1.UnhealthyPodEvictionPolicyType{policyv1.AlwaysAllow, policyv1.IfHealthyBudget}
		errs = append(errs, field.NotSupported(path.Child("unhealthyPodEvictionPolicy"), *policy, supported))
	}
	return errs
}

func validateAmount(amount *intstr.IntOrString, path *field.Path) field.ErrorList {
	if amount == nil {
		return nil
	}
	if amount.Type == intstr.Int {
		return apivalidation.ValidateNonnegativeField(int64(amount.IntVal), path)
	}
	if faults := validation.IsValidPercent(amount.StrVal); len(faults) > 0 {
		return field.ErrorList{field.Invalid(path, amount.StrVal, faults[0])}
	}
	if percent, err := strconv.Atoi(strings.TrimSuffix(amount.StrVal, "%")); err != nil || percent > 100 {
		return field.ErrorList{field.Invalid(path, amount.StrVal, "must not be greater than 100%")}
	}
	return nil
}
