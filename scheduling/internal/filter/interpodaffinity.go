package filter

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// addAffinity adds the checks of a pod's affinity and anti-affinity terms.
func (t *Topology) addAffinity(p *Pod, to *Constraints) {
	required := requiredAffinity(p.Spec)
	allTerms := make([]*Counter, len(required))

	for i := range p.Spec.Rules {
		rule := &p.Spec.Rules[i]
		if rule.Kind == podspec.Spread {
			continue
		}
		terms := []*podspec.Term{rule.Term}
		if rule.Kind == podspec.Affinity && !rule.Soft {
			terms = required
		}
		t.id = appendText(append(t.id[:0], 'a'), rule.Term.TopologyKey)
		for _, term := range terms {
			t.id = appendText(t.id, term.ID)
		}
		check := &Check{Rule: rule, SelectsSelf: t.matchesIncoming(terms, p.Spec.Namespace, p.Spec.Labels)}
		check.Counter, _ = t.counter(rule.Term.TopologyKey, terms...)
		switch {
		case rule.Kind == podspec.AntiAffinity && !rule.Soft:
			owners := t.ownersOf(rule.Term)
			owners.Classes++
			to.Counters = append(to.Counters, owners)
		case rule.Kind == podspec.Affinity && !rule.Soft:
			check.Counter.required = true
			allTerms[rule.Index], check.allTerms = check.Counter, allTerms
		case rule.Kind == podspec.Affinity:
			check.allTerms = []*Counter{check.Counter}
		}
		to.add(check)
	}
}

// requiredAffinity returns terms that go together: kube-scheduler counts a pod only if it matches all of them.
func requiredAffinity(spec *podspec.Pod) (terms []*podspec.Term) {
	for _, rule := range spec.Rules {
		if rule.Kind == podspec.Affinity && !rule.Soft {
			terms = append(terms, rule.Term)
		}
	}
	return terms
}

// ownersOf returns the counter of the pods that have a required anti-affinity term.
func (t *Topology) ownersOf(term *podspec.Term) *Counter {
	if c := t.owners[term.ID]; c != nil {
		return c
	}
	c := t.newCounter(term.TopologyKey)
	t.owners[term.ID] = c
	t.existingAntiAffinity.add(term, &Check{Rule: &podspec.Rule{Kind: podspec.ExistingAntiAffinity, Term: term}, Counter: c})
	return c
}

// isFirstSelfAffinePod reports whether the pod is the first of a set with affinity to itself, which may go anywhere.
func (c *Check) isFirstSelfAffinePod(at Candidate) bool {
	return c.SelectsSelf && !slices.ContainsFunc(c.allTerms, func(counter *Counter) bool {
		return counter.total > 0 || at.New && counter.daemonsOn(at.Template) > 0
	})
}

// matchesExisting evaluates a term of a pod that is on a node against one that is being scheduled.
func (c *Cluster) matchesExisting(t *podspec.Term, namespace string, labels map[string]string) bool {
	if !matchesLabels(t, labels) {
		return false
	}
	return slices.Contains(t.Namespaces, namespace) || matchesNamespace(t, func(key string) (string, bool) {
		if key == corev1.LabelMetadataName {
			return namespace, true
		}
		value, ok := c.namespaces[namespace][key]
		return value, ok
	})
}

// matchesIncoming evaluates terms of the pod that is being scheduled, all together. In this
// direction kube-scheduler also tries the namespace selector on no labels at all, so one
// with only NotIn and DoesNotExist selects every namespace.
func (c *Cluster) matchesIncoming(terms []*podspec.Term, namespace string, labels map[string]string) bool {
	for _, t := range terms {
		everywhere := matchesNamespace(t, func(string) (string, bool) { return "", false })
		if everywhere && !matchesLabels(t, labels) || !everywhere && !c.matchesExisting(t, namespace, labels) {
			return false
		}
	}
	return true
}

func matchesLabels(t *podspec.Term, labels map[string]string) bool {
	return t.Selector != nil && meets(t.MatchLabels, t.Selector.MatchExpressions, func(key string) (string, bool) {
		value, ok := labels[key]
		return value, ok
	})
}

func matchesNamespace(t *podspec.Term, lookup func(string) (string, bool)) bool {
	if t.NamespaceSelector == nil {
		return false
	}
	var buffer [4]podspec.Label
	return meets(podspec.AppendLabels(buffer[:0], t.NamespaceSelector.MatchLabels), t.NamespaceSelector.MatchExpressions, lookup)
}

// meets evaluates a label selector. Converting it to a labels.Selector would
// validate it again, which costs more than all its uses.
func meets(matchLabels []podspec.Label, expressions []metav1.LabelSelectorRequirement, lookup func(string) (string, bool)) bool {
	for _, l := range matchLabels {
		if value, ok := lookup(l.Key); !ok || value != l.Value {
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

func (r *Rejection) describeAntiAffinity() string {
	counter := r.check.Counter
	pods := count(counter.countAt(r.At, counter.Label.DomainAt(r.At)), "pod")
	if r.check.Kind == podspec.ExistingAntiAffinity {
		return fmt.Sprintf("has %s %s whose anti-affinity forbids pods with %s", pods, r.describeDomain(), r.describeSelector())
	}
	return fmt.Sprintf("has %s with %s %s, which the pod's anti-affinity forbids", pods, r.describeSelector(), r.describeDomain())
}

func (r *Rejection) describeAffinity() string {
	switch terms := len(r.check.allTerms); {
	case r.check.Counter.Label.DomainAt(r.At) == NoDomain:
		return r.describeMissingKey("pod affinity")
	case terms > 1:
		return fmt.Sprintf("has no pod %s that matches all %d terms of the pod's affinity", r.describeDomain(), terms)
	}
	return fmt.Sprintf("has no pod with %s %s, which the pod's affinity needs", r.describeSelector(), r.describeDomain())
}

func (r *Rejection) describeMissingKey(rule string) string {
	return fmt.Sprintf("has no label %s, which the pod's %s needs", r.check.Counter.Label.Key, rule)
}

func (r *Rejection) describeDomain() string {
	if label := r.check.Counter.Label; !label.IsHost {
		return "in " + r.describeLabel(label.Key)
	}
	return "on the node"
}

func (r *Rejection) describeSelector() string {
	if r.check.Term.SelectsEverything() {
		return "any labels"
	}
	return metav1.FormatLabelSelector(r.check.Term.Selector)
}
