package scheduling

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// spreadWeight is the weight of a ScheduleAnyway constraint among the preferences.
const spreadWeight = 100

type ruleKind uint8

const (
	affinity ruleKind = iota
	antiAffinity
	spread
	// repelled is the other side of another pod's required anti-affinity.
	repelled
)

// A podRule is a rule of a pod about other pods.
type podRule struct {
	kind ruleKind
	soft bool
	// index is the rule's place in its list in the spec.
	index  int
	weight int32
	term   *podTerm

	maxSkew, minDomains          int
	honorsAffinity, honorsTaints bool
}

// A podTerm selects pods, and names the label that divides nodes into domains.
type podTerm struct {
	// id is equal for equal terms.
	id  string
	key string
	// selector selects nothing when it is nil.
	selector          *metav1.LabelSelector
	matchLabels       []label
	namespaces        []string
	namespaceSelector *metav1.LabelSelector
}

type label struct{ key, value string }

// appendLabels appends a map's entries, sorted by key.
func appendLabels(to []label, labels map[string]string) []label {
	start := len(to)
	for key, value := range labels {
		to = append(to, label{key, value})
	}
	if len(labels) > 1 {
		slices.SortFunc(to[start:], func(a, b label) int { return cmp.Compare(a.key, b.key) })
	}
	return to
}

// An affinityTerm is a term from any of the four lists of pod affinity and anti-affinity.
type affinityTerm struct {
	*corev1.PodAffinityTerm
	podRule
}

func affinityTerms(spec *corev1.PodSpec) iter.Seq[affinityTerm] {
	return func(yield func(affinityTerm) bool) {
		if spec.Affinity == nil {
			return
		}
		both := [...]*corev1.PodAffinity{affinity: spec.Affinity.PodAffinity, antiAffinity: (*corev1.PodAffinity)(spec.Affinity.PodAntiAffinity)}
		for kind, a := range both {
			if a == nil {
				continue
			}
			for i := range a.RequiredDuringSchedulingIgnoredDuringExecution {
				if !yield(affinityTerm{&a.RequiredDuringSchedulingIgnoredDuringExecution[i], podRule{kind: ruleKind(kind), index: i}}) {
					return
				}
			}
			for i := range a.PreferredDuringSchedulingIgnoredDuringExecution {
				t := &a.PreferredDuringSchedulingIgnoredDuringExecution[i]
				if !yield(affinityTerm{&t.PodAffinityTerm, podRule{kind: ruleKind(kind), soft: true, index: i, weight: t.Weight}}) {
					return
				}
			}
		}
	}
}

// entryPath is the path of the rule's entry in its list.
func (r *podRule) entryPath(spec *field.Path) *field.Path {
	if r.kind == spread {
		return spec.Child("topologySpreadConstraints").Index(r.index)
	}
	side, list := "podAffinity", requiredField
	if r.kind == antiAffinity {
		side = "podAntiAffinity"
	}
	if r.soft {
		list = preferredField
	}
	return spec.Child("affinity", side, list).Index(r.index)
}

func (t *affinityTerm) path(spec *field.Path) *field.Path {
	if t.soft {
		return t.entryPath(spec).Child("podAffinityTerm")
	}
	return t.entryPath(spec)
}

func newPodRules(pod *corev1.Pod) (rules []podRule) {
	for t := range affinityTerms(&pod.Spec) {
		t.term = newAffinityTerm(pod, t.PodAffinityTerm)
		rules = append(rules, t.podRule)
	}
	for i := range pod.Spec.TopologySpreadConstraints {
		c := &pod.Spec.TopologySpreadConstraints[i]
		rule := podRule{
			kind: spread, index: i, maxSkew: int(c.MaxSkew), minDomains: 1,
			term:           newPodTerm(c.TopologyKey, foldLabelKeys(pod, c.LabelSelector, c.MatchLabelKeys, nil), []string{namespaceOf(pod)}, nil),
			honorsAffinity: c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor,
			honorsTaints:   c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
		}
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			rule.soft, rule.weight = true, spreadWeight
		}
		if c.MinDomains != nil {
			rule.minDomains = int(*c.MinDomains)
		}
		rules = append(rules, rule)
	}
	return rules
}

func requiredAntiAffinity(pod *corev1.Pod) (terms []*podTerm) {
	for t := range affinityTerms(&pod.Spec) {
		if t.kind == antiAffinity && !t.soft {
			terms = append(terms, newAffinityTerm(pod, t.PodAffinityTerm))
		}
	}
	return terms
}

func newAffinityTerm(pod *corev1.Pod, t *corev1.PodAffinityTerm) *podTerm {
	namespaces := t.Namespaces
	if len(namespaces) == 0 && t.NamespaceSelector == nil {
		namespaces = []string{namespaceOf(pod)}
	}
	return newPodTerm(t.TopologyKey, foldLabelKeys(pod, t.LabelSelector, t.MatchLabelKeys, t.MismatchLabelKeys), namespaces, t.NamespaceSelector)
}

func newPodTerm(key string, selector *metav1.LabelSelector, namespaces []string, namespaceSelector *metav1.LabelSelector) *podTerm {
	id := make(keyBuffer, 0, 128).text(key).selector(selector).texts(namespaces).selector(namespaceSelector)
	t := &podTerm{id: string(id), key: key, selector: selector, namespaces: namespaces, namespaceSelector: namespaceSelector}
	if selector != nil {
		t.matchLabels = appendLabels(nil, selector.MatchLabels)
	}
	return t
}

// labelKeys yields the keys of the pod labels that the term looks at.
func (t *podTerm) labelKeys(yield func(string) bool) {
	if t.selector == nil {
		return
	}
	for _, l := range t.matchLabels {
		if !yield(l.key) {
			return
		}
	}
	for _, r := range t.selector.MatchExpressions {
		if !yield(r.Key) {
			return
		}
	}
}

func (t *podTerm) selectsEverything() bool {
	return t.selector != nil && len(t.matchLabels)+len(t.selector.MatchExpressions) == 0
}

// selects evaluates a term of a pod that is on a node against one that is being scheduled.
func (s *Scheduler) selects(t *podTerm, namespace string, labels map[string]string) bool {
	return t.selectsLabels(labels) && (slices.Contains(t.namespaces, namespace) || t.selectsNamespace(func(key string) (string, bool) {
		if key == corev1.LabelMetadataName {
			return namespace, true
		}
		value, ok := s.namespaces[namespace][key]
		return value, ok
	}))
}

// seeks evaluates a term of the pod that is being scheduled. In this direction
// kube-scheduler also tries the namespace selector on no labels at all, so one
// with only NotIn and DoesNotExist selects every namespace.
func (s *Scheduler) seeks(t *podTerm, namespace string, labels map[string]string) bool {
	if t.selectsNamespace(func(string) (string, bool) { return "", false }) {
		return t.selectsLabels(labels)
	}
	return s.selects(t, namespace, labels)
}

func (t *podTerm) selectsLabels(labels map[string]string) bool {
	return t.selector != nil && meets(t.matchLabels, t.selector.MatchExpressions, func(key string) (string, bool) {
		value, ok := labels[key]
		return value, ok
	})
}

func (t *podTerm) selectsNamespace(lookup func(string) (string, bool)) bool {
	var buffer [4]label
	return t.namespaceSelector != nil && meets(appendLabels(buffer[:0], t.namespaceSelector.MatchLabels), t.namespaceSelector.MatchExpressions, lookup)
}

// meets evaluates a label selector. Converting it to a labels.Selector would
// validate it again, which costs more than all its uses.
func meets(matchLabels []label, expressions []metav1.LabelSelectorRequirement, lookup func(string) (string, bool)) bool {
	for _, l := range matchLabels {
		if value, ok := lookup(l.key); !ok || value != l.value {
			return false
		}
	}
	for i := range expressions {
		r := &expressions[i]
		value, ok := lookup(r.Key)
		if r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpNotIn {
			ok = ok && slices.Contains(r.Values, value)
		}
		if ok != (r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpExists) {
			return false
		}
	}
	return true
}

// A termIndex finds the values whose terms may select a pod, by a label that each term requires.
type termIndex[T any] struct {
	keys    []string
	byLabel map[label][]T
	others  []T
}

func (x *termIndex[T]) add(t *podTerm, value T) {
	switch {
	case t.selector == nil:
		return
	case len(t.matchLabels) > 0:
		// The rarest label so far: charts give all their workloads some labels in common.
		x.addLabel(slices.MinFunc(t.matchLabels, func(a, b label) int { return len(x.byLabel[a]) - len(x.byLabel[b]) }), value)
		return
	}
	for _, r := range t.selector.MatchExpressions {
		if r.Operator == metav1.LabelSelectorOpIn && len(r.Values) == 1 {
			x.addLabel(label{r.Key, r.Values[0]}, value)
			return
		}
	}
	x.others = append(x.others, value)
}

func (x *termIndex[T]) addLabel(l label, value T) {
	if x.byLabel == nil {
		x.byLabel = map[label][]T{}
	}
	if !slices.Contains(x.keys, l.key) {
		x.keys = append(x.keys, l.key)
	}
	x.byLabel[l] = append(x.byLabel[l], value)
}

func (x *termIndex[T]) candidates(labels map[string]string, visit func(T)) {
	for _, key := range x.keys {
		if value, ok := labels[key]; ok {
			for _, candidate := range x.byLabel[label{key, value}] {
				visit(candidate)
			}
		}
	}
	for _, candidate := range x.others {
		visit(candidate)
	}
}
