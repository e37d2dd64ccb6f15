package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	notNegative = "must be greater than or equal to 0"
	positive    = "must be greater than zero"
)

// The two lists of an affinity.
const (
	RequiredField  = "requiredDuringSchedulingIgnoredDuringExecution"
	PreferredField = "preferredDuringSchedulingIgnoredDuringExecution"
)

// Validate returns what the API server would refuse in the scheduling fields of a new Pod.
func Validate(pod *corev1.Pod, path *field.Path) field.ErrorList {
	spec := path.Child("spec")
	if pod == nil {
		return field.ErrorList{field.Required(spec, "the pod is nil")}
	}
	return slices.Concat(validateNodeRules(&pod.Spec, spec), validatePodRules(pod, spec), validateContainers(&pod.Spec, spec))
}

func validateNodeRules(spec *corev1.PodSpec, path *field.Path) (errs field.ErrorList) {
	if spec.NodeName != "" {
		errs = append(errs, invalid(path.Child("nodeName"), spec.NodeName, validation.IsDNS1123Subdomain)...)
	}
	errs = append(errs, validateLabels(spec.NodeSelector, path.Child("nodeSelector"))...)
	for i := range spec.Tolerations {
		errs = append(errs, validateToleration(&spec.Tolerations[i], path.Child("tolerations").Index(i))...)
	}
	required, preferred := nodeAffinityOf(spec)
	if required != nil {
		terms := path.Child("affinity", "nodeAffinity", RequiredField, "nodeSelectorTerms")
		if len(required.NodeSelectorTerms) == 0 {
			errs = append(errs, field.Required(terms, "must have at least one node selector term"))
		}
		for i := range required.NodeSelectorTerms {
			errs = append(errs, validateNodeTerm(&required.NodeSelectorTerms[i], true, terms.Index(i))...)
		}
	}
	for i := range preferred {
		term := path.Child("affinity", "nodeAffinity", PreferredField).Index(i)
		errs = append(errs, validateWeight(preferred[i].Weight, term)...)
		errs = append(errs, validateNodeTerm(&preferred[i].Preference, false, term.Child("preference"))...)
	}
	return errs
}

func validateToleration(t *corev1.Toleration, path *field.Path) (errs field.ErrorList) {
	operator := path.Child("operator")
	if t.Key != "" {
		errs = append(errs, validateLabelKey(t.Key, path.Child("key"))...)
	} else if t.Operator != corev1.TolerationOpExists {
		errs = append(errs, field.Invalid(operator, t.Operator, "must be Exists when `key` is empty"))
	}
	if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		errs = append(errs, field.Invalid(path.Child("effect"), t.Effect, "must be NoExecute when `tolerationSeconds` is set"))
	}
	// The API server reports a bad value at the operator's path, too.
	switch t.Operator {
	case corev1.TolerationOpEqual, "":
		errs = append(errs, invalid(operator, t.Value, labelValueFaults)...)
	case corev1.TolerationOpExists:
		if t.Value != "" {
			errs = append(errs, field.Invalid(operator, t.Value, "`value` must be empty when `operator` is Exists"))
		}
	default:
		errs = append(errs, validateOneOf(t.Operator, operator, corev1.TolerationOpEqual, corev1.TolerationOpExists)...)
	}
	if t.Effect != "" {
		errs = append(errs, ValidateEffect(t.Effect, path.Child("effect"))...)
	}
	return errs
}

func validateNodeTerm(term *corev1.NodeSelectorTerm, required bool, path *field.Path) (errs field.ErrorList) {
	for i, r := range term.MatchExpressions {
		path := path.Child("matchExpressions").Index(i)
		switch r.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			if len(r.Values) == 0 {
				errs = append(errs, field.Required(path.Child("values"), "must be given when `operator` is In or NotIn"))
			}
		case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
			if len(r.Values) > 0 {
				errs = append(errs, field.Forbidden(path.Child("values"), "must be empty when `operator` is Exists or DoesNotExist"))
			}
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			if len(r.Values) != 1 {
				errs = append(errs, field.Required(path.Child("values"), "must have one value when `operator` is Gt or Lt"))
			}
		default:
			errs = append(errs, field.Invalid(path.Child("operator"), r.Operator, "must be In, NotIn, Exists, DoesNotExist, Gt or Lt"))
		}
		errs = append(errs, validateLabelKey(r.Key, path.Child("key"))...)
		// The API server lets any value pass in a preferred term.
		for j := 0; required && j < len(r.Values); j++ {
			errs = append(errs, invalid(path.Child("values").Index(j), r.Values[j], labelValueFaults)...)
		}
	}
	for i, r := range term.MatchFields {
		path := path.Child("matchFields").Index(i)
		if r.Operator != corev1.NodeSelectorOpIn && r.Operator != corev1.NodeSelectorOpNotIn {
			errs = append(errs, field.Invalid(path.Child("operator"), r.Operator, "must be In or NotIn"))
		} else if len(r.Values) != 1 {
			errs = append(errs, field.Required(path.Child("values"), "must have exactly one value"))
		}
		if r.Key != metav1.ObjectNameField {
			errs = append(errs, field.Invalid(path.Child("key"), r.Key, "must be metadata.name"))
			continue
		}
		for j, value := range r.Values {
			errs = append(errs, invalid(path.Child("values").Index(j), value, validation.IsDNS1123Subdomain)...)
		}
	}
	return errs
}

func validatePodRules(pod *corev1.Pod, path *field.Path) (errs field.ErrorList) {
	for t := range affinityTerms(&pod.Spec) {
		if t.Soft {
			errs = append(errs, validateWeight(t.Weight, t.Path(path))...)
		}
		path := t.termPath(path)
		errs = append(errs, validateSelector(t.LabelSelector, path.Child("labelSelector"))...)
		errs = append(errs, validateSelector(t.NamespaceSelector, path.Child("namespaceSelector"))...)
		for _, namespace := range t.Namespaces {
			errs = append(errs, invalid(path.Child("namespace"), namespace, validation.IsDNS1123Label)...)
		}
		errs = append(errs, validateLabelKeys(pod, t.LabelSelector, t.MatchLabelKeys, t.MismatchLabelKeys, path)...)
		if t.TopologyKey == "" {
			errs = append(errs, field.Required(path.Child("topologyKey"), ""))
		} else {
			errs = append(errs, validateLabelKey(t.TopologyKey, path.Child("topologyKey"))...)
		}
	}
	for i := range pod.Spec.TopologySpreadConstraints {
		errs = append(errs, validateSpread(pod, i, path.Child("topologySpreadConstraints").Index(i))...)
	}
	return errs
}

func validateSpread(pod *corev1.Pod, i int, path *field.Path) (errs field.ErrorList) {
	c := &pod.Spec.TopologySpreadConstraints[i]
	if c.MaxSkew <= 0 {
		errs = append(errs, field.Invalid(path.Child("maxSkew"), c.MaxSkew, positive))
	}
	if c.TopologyKey == "" {
		errs = append(errs, field.Required(path.Child("topologyKey"), ""))
	}
	errs = append(errs, validateOneOf(c.WhenUnsatisfiable, path.Child("whenUnsatisfiable"), corev1.DoNotSchedule, corev1.ScheduleAnyway)...)
	if slices.ContainsFunc(pod.Spec.TopologySpreadConstraints[i+1:], func(later corev1.TopologySpreadConstraint) bool {
		return later.TopologyKey == c.TopologyKey && later.WhenUnsatisfiable == c.WhenUnsatisfiable
	}) {
		errs = append(errs, field.Duplicate(path.Child("{topologyKey, whenUnsatisfiable}"), "{"+c.TopologyKey+", "+string(c.WhenUnsatisfiable)+"}"))
	}
	if c.MinDomains != nil {
		if *c.MinDomains <= 0 {
			errs = append(errs, field.Invalid(path.Child("minDomains"), *c.MinDomains, positive))
		}
		if c.WhenUnsatisfiable != corev1.DoNotSchedule {
			errs = append(errs, field.Invalid(path.Child("minDomains"), *c.MinDomains, "needs `whenUnsatisfiable` to be DoNotSchedule"))
		}
	}
	if p := c.NodeAffinityPolicy; p != nil {
		errs = append(errs, validateOneOf(*p, path.Child("nodeAffinityPolicy"), corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)...)
	}
	if p := c.NodeTaintsPolicy; p != nil {
		errs = append(errs, validateOneOf(*p, path.Child("nodeTaintsPolicy"), corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)...)
	}
	errs = append(errs, validateLabelKeys(pod, c.LabelSelector, c.MatchLabelKeys, nil, path)...)
	return append(errs, validateSelector(c.LabelSelector, path.Child("labelSelector"))...)
}

func validateLabelKeys(pod *corev1.Pod, selector *metav1.LabelSelector, match, mismatch []string, path *field.Path) (errs field.ErrorList) {
	check := func(name string, keys []string) {
		if len(keys) > 0 && selector == nil {
			errs = append(errs, field.Forbidden(path.Child(name), "needs a labelSelector"))
			return
		}
		for i, key := range keys {
			errs = append(errs, validateLabelKey(key, path.Child(name).Index(i))...)
		}
	}
	check("matchLabelKeys", match)
	check("mismatchLabelKeys", mismatch)

	// The API server validates after it has folded the keys in, so it allows one use of each.
	folded := foldLabelKeys(pod, selector, match, mismatch)
	for i, key := range match {
		if slices.Contains(mismatch, key) {
			errs = append(errs, field.Invalid(path.Child("matchLabelKeys").Index(i), key, "is in mismatchLabelKeys too"))
		}
		if folded == nil {
			continue
		}
		uses := 0
		if _, ok := folded.MatchLabels[key]; ok {
			uses++
		}
		for _, r := range folded.MatchExpressions {
			if r.Key == key {
				uses++
			}
		}
		_, labelled := pod.Labels[key]
		if uses > 1 || labelled && slices.Contains(match[i+1:], key) {
			errs = append(errs, field.Invalid(path.Child("matchLabelKeys").Index(i), key, "is in labelSelector too, or listed twice"))
		}
	}
	return errs
}

func validateSelector(selector *metav1.LabelSelector, path *field.Path) field.ErrorList {
	if selector == nil {
		return nil
	}
	errs := validateLabels(selector.MatchLabels, path.Child("matchLabels"))
	for i, r := range selector.MatchExpressions {
		errs = append(errs, metavalidation.ValidateLabelSelectorRequirement(r, metavalidation.LabelSelectorValidationOptions{}, path.Child("matchExpressions").Index(i))...)
	}
	return errs
}

// ValidateEffect checks the effect of a taint or a toleration.
func ValidateEffect(effect corev1.TaintEffect, path *field.Path) field.ErrorList {
	return validateOneOf(effect, path, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
}

func validateWeight(weight int32, term *field.Path) field.ErrorList {
	if weight < 1 || weight > 100 {
		return field.ErrorList{field.Invalid(term.Child("weight"), weight, "must be in the range 1-100")}
	}
	return nil
}

func validateOneOf[T ~string](value T, path *field.Path, allowed ...T) field.ErrorList {
	if slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, allowed)}
}

func invalid(path *field.Path, value string, check func(string) []string) (errs field.ErrorList) {
	for _, message := range check(value) {
		errs = append(errs, field.Invalid(path, value, message))
	}
	return errs
}
