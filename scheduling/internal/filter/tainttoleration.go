package filter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
)

// Tolerates reports whether one of the tolerations covers the taint.
func Tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	const comparisonOperators = false // a default API server refuses Gt and Lt
	return corev1helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, taint, comparisonOperators)
}

func (r *NodeRules) matchTaints() {
	x := r.index
	untolerated := x.none()
	for i := range x.taints {
		switch t := &x.taints[i]; {
		case Tolerates(r.spec.Tolerations, &t.taint):
		case t.taint.Effect == corev1.TaintEffectPreferNoSchedule:
			set := x.none()
			t.addTo(set)
			r.countSoftTaint(set)
		default:
			t.addTo(untolerated)
		}
	}
	r.tolerated = x.complement(untolerated)
}

// toleratesAdded reports whether the pod tolerates the hard taints that a node got in a Live.
func (r *NodeRules) toleratesAdded(t *Template) bool { return r.untoleratedAdded(t, false) == 0 }

func (r *NodeRules) untoleratedAdded(t *Template, soft bool) (n int32) {
	for i := range t.addedTaints {
		taint := &t.addedTaints[i]
		if (taint.Effect == corev1.TaintEffectPreferNoSchedule) == soft && !Tolerates(r.spec.Tolerations, taint) {
			n++
		}
	}
	return n
}

// countSoftTaint moves each member of the set up a level. It takes over the set.
func (r *NodeRules) countSoftTaint(set bitset.Set) {
	for _, level := range r.softTaints {
		for i := range level {
			level[i], set[i] = level[i]|set[i], level[i]&set[i]
		}
	}
	if !set.IsEmpty() {
		r.softTaints = append(r.softTaints, set)
	}
}

// Untolerated returns the template's soft or hard taints that the pod does not tolerate, sorted.
func (r *NodeRules) Untolerated(t *Template, soft bool) (taints []corev1.Taint) {
	for i := range t.Taints {
		taint := &t.Taints[i]
		if (taint.Effect == corev1.TaintEffectPreferNoSchedule) == soft && !Tolerates(r.spec.Tolerations, taint) {
			taints = append(taints, *taint)
		}
	}
	slices.SortFunc(taints, func(a, b corev1.Taint) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect)) })
	return taints
}

func (r *Rejection) describeTaints() string {
	var taints []string
	for _, taint := range r.pod.NodeRules.Untolerated(r.At.Template, false) {
		taints = append(taints, taint.ToString())
	}
	return fmt.Sprintf("has the %s %s, which the pod does not tolerate", plural(len(taints), "taint"), strings.Join(taints, " and "))
}
