package filter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

const (
	requiredPath  = "spec.affinity.nodeAffinity." + podspec.RequiredField
	preferredPath = "spec.affinity.nodeAffinity." + podspec.PreferredField
)

// A preference is a preferred node affinity term.
type preference struct {
	match
	weight int32
	// onHost is set for a term about particular hosts, which never adds a node.
	onHost bool
}

// A match is the templates that are sure to meet a rule, and those that possibly do.
type match struct{ sure, possible bitset.Set }

// A matcher evaluates node selector terms, and notes the labels that some pools cannot know.
type matcher struct {
	*templateIndex
	unknown []unknownLabel
}

type unknownLabel struct {
	field string
	label *NodeLabel
}

func (r *NodeRules) matchRequired(m *matcher) {
	selected := m.everything()
	for _, l := range r.spec.Selector {
		m.narrow(selected, selectorRequirement(l), "spec.nodeSelector")
	}
	r.selectorMet = selected.possible
	if r.spec.Required != nil {
		r.selectorMet = selected.possible.Clone()
		anyTerm := m.nothing()
		for i := range r.spec.Required.NodeSelectorTerms {
			term := m.matchTerm(&r.spec.Required.NodeSelectorTerms[i], requiredPath)
			anyTerm.sure.Or(term.sure)
			anyTerm.possible.Or(term.possible)
		}
		selected.sure.And(anyTerm.sure)
		selected.possible.And(anyTerm.possible)
	}
	r.Selected, r.uncertain = selected.possible, m.complement(selected.sure)
}

func (r *NodeRules) matchPreferred(m *matcher) {
	for i := range r.spec.Preferred {
		term, weight := &r.spec.Preferred[i].Preference, r.spec.Preferred[i].Weight
		if !parses(term) {
			r.Caveats = append(r.Caveats, podspec.Caveat{
				Kind: podspec.CaveatBrokenPreference, Field: fmt.Sprintf("%s[%d]", preferredPath, i),
				Message: "kube-scheduler cannot parse this term, and fails on the pod whenever it has more than one node to choose from",
			})
			r.preferences = append(r.preferences, preference{match: m.nothing(), weight: weight})
			continue
		}
		p := preference{match: m.matchTerm(term, preferredPath), weight: weight}
		if isEmpty(term) {
			p.possible = m.every // it asks for nothing, so there is nothing to give up
		}
		p.onHost = len(term.MatchFields) > 0 || slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == corev1.LabelHostname
		})
		r.preferences = append(r.preferences, p)
	}
}

func (m *matcher) everything() match { return match{m.every.Clone(), m.every.Clone()} }
func (m *matcher) nothing() match    { return match{m.none(), m.none()} }

func (m *matcher) appendCaveats(caveats []podspec.Caveat, allowed bitset.Set) []podspec.Caveat {
	for _, u := range m.unknown {
		if !u.label.unknown.Intersects(allowed) {
			continue
		}
		if c := unknownLabelCaveat(u.field, u.label.Key); !slices.Contains(caveats, c) {
			caveats = append(caveats, c)
		}
	}
	return caveats
}

func unknownLabelCaveat(field, key string) podspec.Caveat {
	return podspec.Caveat{Kind: podspec.CaveatUnknownLabel, Field: field, Message: "the label " + key + " is not known before a node exists"}
}

func selectorRequirement(l podspec.Label) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: l.Key, Operator: corev1.NodeSelectorOpIn, Values: []string{l.Value}}
}

func (m *matcher) narrow(to match, r corev1.NodeSelectorRequirement, field string) {
	label := m.label(r.Key)
	set := m.matchLabel(label, r.Operator, r.Values)
	to.sure.And(set)
	if label.unknown != nil {
		to.sure.AndNot(label.unknown)
		set.Or(label.unknown)
		m.unknown = append(m.unknown, unknownLabel{field, label})
	}
	to.possible.And(set)
}

// matchTerm matches nothing for an empty term, or one that kube-scheduler cannot parse.
func (m *matcher) matchTerm(term *corev1.NodeSelectorTerm, field string) match {
	if isEmpty(term) || !comparesNumbers(term) {
		return m.nothing()
	}
	result := m.everything()
	for _, r := range term.MatchExpressions {
		m.narrow(result, r, field)
	}
	for _, r := range term.MatchFields {
		set := m.matchName(r)
		result.sure.And(set)
		result.possible.And(set)
	}
	return result
}

// matchLabel returns the templates whose labels meet a valid requirement.
func (x *templateIndex) matchLabel(label *NodeLabel, op corev1.NodeSelectorOperator, values []string) bitset.Set {
	set := x.none()
	switch op {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		for _, value := range values {
			if domain, ok := slices.BinarySearch(label.values, value); ok {
				label.templates[domain].addTo(set)
			}
		}
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		set.Or(label.present)
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		bound, err := strconv.ParseInt(values[0], 10, 64)
		if err != nil {
			return set
		}
		for domain, value := range label.values {
			n, err := strconv.ParseInt(value, 10, 64)
			if err == nil && n != bound && (n > bound) == (op == corev1.NodeSelectorOpGt) {
				label.templates[domain].addTo(set)
			}
		}
	}
	if op == corev1.NodeSelectorOpNotIn || op == corev1.NodeSelectorOpDoesNotExist {
		return x.complement(set)
	}
	return set
}

// matchName returns the templates that meet a valid requirement of matchFields.
func (x *templateIndex) matchName(r corev1.NodeSelectorRequirement) bitset.Set {
	if r.Operator == corev1.NodeSelectorOpNotIn {
		return x.complement(x.named(r.Values[0]))
	}
	return x.named(r.Values[0])
}

func (x *templateIndex) named(name string) bitset.Set {
	set := x.none()
	if i, ok := x.names[name]; ok {
		set.Add(i)
	}
	return set
}

func isEmpty(term *corev1.NodeSelectorTerm) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) == 0
}

func comparesNumbers(term *corev1.NodeSelectorTerm) bool {
	for _, r := range term.MatchExpressions {
		if r.Operator == corev1.NodeSelectorOpGt || r.Operator == corev1.NodeSelectorOpLt {
			if _, err := strconv.ParseInt(r.Values[0], 10, 64); err != nil {
				return false
			}
		}
	}
	return true
}

// parses reports whether kube-scheduler can use a preferred term that the API server admitted.
func parses(term *corev1.NodeSelectorTerm) bool {
	for _, r := range term.MatchExpressions {
		for _, value := range r.Values {
			if len(validation.IsValidLabelValue(value)) > 0 {
				return false
			}
		}
	}
	return comparesNumbers(term)
}

// possible returns the templates that may meet a requirement.
func (x *templateIndex) possible(r corev1.NodeSelectorRequirement) bitset.Set {
	m := matcher{templateIndex: x}
	result := m.everything()
	m.narrow(result, r, "")
	return result.possible
}

// closestMatch returns the cheapest of a pool's instance types among those that
// meet the most of the selector and of the first required term, taken in order.
func (r *NodeRules) closestMatch(pool *Pool) *Template {
	var requirements []corev1.NodeSelectorRequirement
	for _, l := range r.spec.Selector {
		requirements = append(requirements, selectorRequirement(l))
	}
	if r.spec.Required != nil {
		requirements = append(requirements, r.spec.Required.NodeSelectorTerms[0].MatchExpressions...)
	}
	closest := r.index.every
	for _, requirement := range requirements {
		narrower := r.index.possible(requirement)
		narrower.And(closest)
		if pool.firstIn(narrower) != nil {
			closest = narrower
		}
	}
	return pool.firstIn(closest)
}

func (r *Rejection) fails(requirement corev1.NodeSelectorRequirement) bool {
	return !r.pod.NodeRules.index.possible(requirement).Has(r.At.Template.Index)
}

func (r *Rejection) describeNodeSelector() string {
	var clauses []string
	for _, l := range r.pod.NodeRules.spec.Selector {
		if r.fails(selectorRequirement(l)) {
			clauses = append(clauses, fmt.Sprintf("%s=%s (it has %s)", l.Key, l.Value, r.describeLabel(l.Key)))
		}
	}
	return "does not match the node selector " + strings.Join(clauses, " and ")
}

func (r *Rejection) describeNodeAffinity() string {
	var clauses []string
	for _, term := range r.pod.NodeRules.spec.Required.NodeSelectorTerms {
		clauses = append(clauses, r.describeTerm(&term))
	}
	return "does not match the required node affinity: " + strings.Join(clauses, ", or ")
}

func (r *Rejection) describeTerm(term *corev1.NodeSelectorTerm) string {
	if !comparesNumbers(term) {
		return "a term whose Gt or Lt value is not a number, which matches nothing"
	}
	for _, e := range term.MatchExpressions {
		if r.fails(e) {
			text := e.Key + " " + string(e.Operator)
			if len(e.Values) > 0 {
				text += " [" + strings.Join(e.Values, ", ") + "]"
			}
			return text + " (it has " + r.describeLabel(e.Key) + ")"
		}
	}
	for _, e := range term.MatchFields {
		if !r.pod.NodeRules.index.matchName(e).Has(r.At.Template.Index) {
			return fmt.Sprintf("%s %s [%s]", e.Key, e.Operator, e.Values[0])
		}
	}
	return "an empty term, which matches nothing"
}

func (r *Rejection) describeLabel(key string) string {
	if value, ok := r.At.Template.Label(key); ok {
		return key + "=" + value
	}
	if key == corev1.LabelHostname && r.At.Template.IsSimulated() {
		return "a new hostname for each node"
	}
	return "no such label"
}
