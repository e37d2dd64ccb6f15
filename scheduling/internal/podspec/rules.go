package podspec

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

// RuleKind says what a Rule asks for.
type RuleKind uint8

// The kinds of rule.
const (
	Affinity RuleKind = iota
	AntiAffinity
	Spread
	// ExistingAntiAffinity is the other side of another pod's required anti-affinity.
	ExistingAntiAffinity
)

// A Rule is a rule of a pod about other pods.
type Rule struct {
	Kind RuleKind
	Soft bool
	// Index is the rule's place in its list in the spec.
	Index  int
	Weight int32
	Term   *Term

	MaxSkew, MinDomains          int
	HonorsAffinity, HonorsTaints bool
}

// A Term selects pods, and names the label that divides nodes into domains.
type Term struct {
	// ID is equal for equal terms.
	ID          string
	TopologyKey string
	// Selector selects nothing when it is nil. MatchLabels are its own, sorted.
	Selector          *metav1.LabelSelector
	MatchLabels       []Label
	Namespaces        []string
	NamespaceSelector *metav1.LabelSelector
}

// A Label is an entry of a map of labels.
type Label struct{ Key, Value string }

// AppendLabels appends a map's entries, sorted by key.
func AppendLabels(to []Label, labels map[string]string) []Label {
	start := len(to)
	for key, value := range labels {
		to = append(to, Label{key, value})
	}
	if len(labels) > 1 {
		slices.SortFunc(to[start:], func(a, b Label) int { return cmp.Compare(a.Key, b.Key) })
	}
	return to
}

// An affinityTerm is a term from any of the four lists of pod affinity and anti-affinity.
type affinityTerm struct {
	*corev1.PodAffinityTerm
	Rule
}

func affinityTerms(spec *corev1.PodSpec) iter.Seq[affinityTerm] {
	return func(yield func(affinityTerm) bool) {
		if spec.Affinity == nil {
			return
		}
		both := [...]*corev1.PodAffinity{Affinity: spec.Affinity.PodAffinity, AntiAffinity: (*corev1.PodAffinity)(spec.Affinity.PodAntiAffinity)}
		for kind, a := range both {
			if a == nil {
				continue
			}
			for i := range a.RequiredDuringSchedulingIgnoredDuringExecution {
				if !yield(affinityTerm{&a.RequiredDuringSchedulingIgnoredDuringExecution[i], Rule{Kind: RuleKind(kind), Index: i}}) {
					return
				}
			}
			for i := range a.PreferredDuringSchedulingIgnoredDuringExecution {
				t := &a.PreferredDuringSchedulingIgnoredDuringExecution[i]
				if !yield(affinityTerm{&t.PodAffinityTerm, Rule{Kind: RuleKind(kind), Soft: true, Index: i, Weight: t.Weight}}) {
					return
				}
			}
		}
	}
}

// Path is the path of the rule's entry in its list.
func (r *Rule) Path(spec *field.Path) *field.Path {
	if r.Kind == Spread {
		return spec.Child("topologySpreadConstraints").Index(r.Index)
	}
	side, list := "podAffinity", RequiredField
	if r.Kind == AntiAffinity {
		side = "podAntiAffinity"
	}
	if r.Soft {
		list = PreferredField
	}
	return spec.Child("affinity", side, list).Index(r.Index)
}

func (t *affinityTerm) termPath(spec *field.Path) *field.Path {
	if t.Soft {
		return t.Path(spec).Child("podAffinityTerm")
	}
	return t.Path(spec)
}

func newRules(pod *corev1.Pod) (rules []Rule) {
	for t := range affinityTerms(&pod.Spec) {
		t.Term = newAffinityTerm(pod, t.PodAffinityTerm)
		rules = append(rules, t.Rule)
	}
	for i := range pod.Spec.TopologySpreadConstraints {
		c := &pod.Spec.TopologySpreadConstraints[i]
		rule := Rule{
			Kind: Spread, Index: i, MaxSkew: int(c.MaxSkew), MinDomains: 1,
			Term:           newTerm(c.TopologyKey, foldLabelKeys(pod, c.LabelSelector, c.MatchLabelKeys, nil), []string{NamespaceOf(pod)}, nil),
			HonorsAffinity: c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor,
			HonorsTaints:   c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
		}
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			rule.Soft, rule.Weight = true, spreadWeight
		}
		if c.MinDomains != nil {
			rule.MinDomains = int(*c.MinDomains)
		}
		rules = append(rules, rule)
	}
	return rules
}

func newAffinityTerm(pod *corev1.Pod, t *corev1.PodAffinityTerm) *Term {
	namespaces := t.Namespaces
	if len(namespaces) == 0 && t.NamespaceSelector == nil {
		namespaces = []string{NamespaceOf(pod)}
	}
	return newTerm(t.TopologyKey, foldLabelKeys(pod, t.LabelSelector, t.MatchLabelKeys, t.MismatchLabelKeys), namespaces, t.NamespaceSelector)
}

func newTerm(key string, selector *metav1.LabelSelector, namespaces []string, namespaceSelector *metav1.LabelSelector) *Term {
	id := codec{key: make([]byte, 0, 128)}
	id.text(&key)
	id.selector(&selector)
	id.texts(&namespaces)
	id.selector(&namespaceSelector)
	t := &Term{ID: string(id.key), TopologyKey: key, Selector: selector, Namespaces: namespaces, NamespaceSelector: namespaceSelector}
	if selector != nil {
		t.MatchLabels = AppendLabels(nil, selector.MatchLabels)
	}
	return t
}

// LabelKeys yields the keys of the pod labels that the term looks at.
func (t *Term) LabelKeys(yield func(string) bool) {
	if t.Selector == nil {
		return
	}
	for _, l := range t.MatchLabels {
		if !yield(l.Key) {
			return
		}
	}
	for _, r := range t.Selector.MatchExpressions {
		if !yield(r.Key) {
			return
		}
	}
}

// SelectsEverything reports whether the selector is {}.
func (t *Term) SelectsEverything() bool {
	return t.Selector != nil && len(t.MatchLabels)+len(t.Selector.MatchExpressions) == 0
}

// OnHost reports whether each node is a domain of the rule.
func (r *Rule) OnHost() bool { return r.Term.TopologyKey == corev1.LabelHostname }
