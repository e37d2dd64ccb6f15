package scheduling

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// nodeRules are the rules of a pod that depend on the node alone, evaluated
// against every site. A label that a pool cannot know counts in its favour.
type nodeRules struct {
	nodeName    string
	selector    []label
	required    *corev1.NodeSelector
	tolerations []corev1.Toleration

	// selected pass the selector and the required affinity; tolerated have no
	// hard taint in the way; allowed pass everything.
	selected, tolerated, allowed bitset
	// selectorMet pass the selector, whatever the affinity says.
	selectorMet bitset
	// doubtful are allowed only thanks to an unknown label.
	doubtful bitset
	// softTaints counts the untolerated PreferNoSchedule taints of each site. It is nil for none.
	softTaints  []int32
	preferences []preference
	caveats     []Caveat

	// tiers is set by Solve.
	tiers []*tier
}

// A preference is a preferred node affinity term.
type preference struct {
	weight int32
	// met are the sites known to match, and possible those that may.
	met, possible bitset
	// onHost is set for a term about particular hosts, which never adds a node.
	onHost bool
}

// A rank orders the places that a pod may go to.
type rank struct {
	softTaints, weight int32
	doubtful           bool
}

// compare is negative when r is the better.
func (r rank) compare(other rank) int {
	switch {
	case r.softTaints != other.softTaints:
		return int(r.softTaints - other.softTaints)
	case r.weight != other.weight:
		return int(other.weight - r.weight)
	case r.doubtful == other.doubtful:
		return 0
	case r.doubtful:
		return 1
	}
	return -1
}

// A tier is the allowed sites of one rank.
type tier struct {
	rank
	sites bitset
	pools []*site
}

func nodeAffinityOf(spec *corev1.PodSpec) (*corev1.NodeSelector, []corev1.PreferredSchedulingTerm) {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil, nil
	}
	a := spec.Affinity.NodeAffinity
	return a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution
}

func (s *Scheduler) newNodeRules(spec *corev1.PodSpec) *nodeRules {
	// A pod that names its node goes past the scheduler, and the kubelet minds only NoExecute.
	tolerations := s.tolerationsOf(spec)
	if spec.NodeName != "" {
		tolerations = append(tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	return s.index.evaluate(spec, s.nodeSelectorOf(spec), tolerations)
}

// evaluate takes a valid spec, and the selector and tolerations to use in place of its own.
func (x *siteIndex) evaluate(spec *corev1.PodSpec, selector map[string]string, tolerations []corev1.Toleration) *nodeRules {
	required, preferred := nodeAffinityOf(spec)
	r := &nodeRules{nodeName: spec.NodeName, selector: appendLabels(nil, selector), required: required, tolerations: tolerations}
	var doubts []doubt

	selected := x.newMatch()
	for _, l := range r.selector {
		x.narrow(selected, l.key, corev1.NodeSelectorOpIn, []string{l.value}, "spec.nodeSelector", &doubts)
	}
	if required != nil {
		r.selectorMet = selected.possible.clone()
		anyTerm := match{x.none(), x.none()}
		for i := range required.NodeSelectorTerms {
			m := x.matchTerm(&required.NodeSelectorTerms[i], "spec.affinity.nodeAffinity."+requiredField, &doubts)
			anyTerm.sure.or(m.sure)
			anyTerm.possible.or(m.possible)
		}
		selected.sure.and(anyTerm.sure)
		selected.possible.and(anyTerm.possible)
	}
	r.selected, r.doubtful = selected.possible, x.complement(selected.sure)

	r.tolerated = x.every.clone()
	for taint, sites := range x.taints {
		switch {
		case tolerates(tolerations, &taint):
		case taint.Effect != corev1.TaintEffectPreferNoSchedule:
			r.tolerated.removeAll(sites)
		default:
			if r.softTaints == nil {
				r.softTaints = make([]int32, len(x.every)*64)
			}
			for _, i := range sites {
				r.softTaints[i]++
			}
		}
	}

	r.allowed = r.selected.clone()
	r.allowed.and(r.tolerated)
	if !r.toleratesCordon() {
		r.allowed.andNot(x.cordoned)
	}
	if spec.NodeName != "" {
		named := x.none()
		named.addAll(x.names[spec.NodeName])
		r.allowed.and(named)
	}

	for i := range preferred {
		term := &preferred[i].Preference
		if !parses(term) {
			r.caveats = append(r.caveats, Caveat{CaveatBrokenPreference, fmt.Sprintf("spec.affinity.nodeAffinity.%s[%d]", preferredField, i),
				"kube-scheduler cannot parse this term, and fails on the pod whenever it has more than one node to choose from"})
			r.preferences = append(r.preferences, preference{weight: preferred[i].Weight, met: x.none(), possible: x.none()})
			continue
		}
		m := x.matchTerm(term, "spec.affinity.nodeAffinity."+preferredField, &doubts)
		if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			m.possible = x.every // it asks for nothing, so there is nothing to give up
		}
		onHost := len(term.MatchFields) > 0 || slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == corev1.LabelHostname
		})
		r.preferences = append(r.preferences, preference{preferred[i].Weight, m.sure, m.possible, onHost})
	}
	for _, d := range doubts {
		if d.pools.intersects(r.allowed) {
			if c := unknownLabel(d.field, d.key); !slices.Contains(r.caveats, c) {
				r.caveats = append(r.caveats, c)
			}
		}
	}
	return r
}

// A match is the sites that are sure to meet a rule, and those that possibly do.
type match struct{ sure, possible bitset }

// A doubt is a label that a rule asks about and some pools cannot know.
type doubt struct {
	field, key string
	pools      bitset
}

func (x *siteIndex) newMatch() match { return match{x.every.clone(), x.every.clone()} }

func (x *siteIndex) narrow(m match, key string, op corev1.NodeSelectorOperator, values []string, field string, doubts *[]doubt) {
	set := x.matchLabel(key, op, values)
	m.sure.and(set)
	if unknown := x.unknownAt(key); unknown != nil {
		m.sure.andNot(unknown)
		set.or(unknown)
		*doubts = append(*doubts, doubt{field, key, unknown})
	}
	m.possible.and(set)
}

// matchTerm matches nothing for an empty term, or one that kube-scheduler cannot parse.
func (x *siteIndex) matchTerm(term *corev1.NodeSelectorTerm, field string, doubts *[]doubt) match {
	if len(term.MatchExpressions)+len(term.MatchFields) == 0 || !comparesNumbers(term) {
		return match{x.none(), x.none()}
	}
	m := x.newMatch()
	for _, r := range term.MatchExpressions {
		x.narrow(m, r.Key, r.Operator, r.Values, field, doubts)
	}
	for i := range term.MatchFields {
		set := x.matchName(&term.MatchFields[i])
		m.sure.and(set)
		m.possible.and(set)
	}
	return m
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

func tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	for i := range tolerations {
		t := &tolerations[i]
		if (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
			(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value) {
			return true
		}
	}
	return false
}

func (r *nodeRules) toleratesCordon() bool {
	return tolerates(r.tolerations, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

// untolerated returns the site's soft or hard taints that the pod does not tolerate, sorted.
func (r *nodeRules) untolerated(at *site, soft bool) (taints []corev1.Taint) {
	for i := range at.taints {
		if t := &at.taints[i]; (t.Effect == corev1.TaintEffectPreferNoSchedule) == soft && !tolerates(r.tolerations, t) {
			taints = append(taints, *t)
		}
	}
	slices.SortFunc(taints, func(a, b corev1.Taint) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect)) })
	return taints
}

func (r *nodeRules) rankAt(at *site) rank {
	result := rank{weight: r.weightAt(at, false), doubtful: r.doubtful.has(at.index)}
	if r.softTaints != nil {
		result.softTaints = r.softTaints[at.index]
	}
	return result
}

func (r *nodeRules) weightAt(at *site, onHost bool) (weight int32) {
	for i := range r.preferences {
		if p := &r.preferences[i]; p.onHost == onHost && p.met.has(at.index) {
			weight += p.weight
		}
	}
	return weight
}

// hostWeight is the most that preferences for particular hosts can add.
func (r *nodeRules) hostWeight() (weight int32) {
	for i := range r.preferences {
		if r.preferences[i].onHost {
			weight += r.preferences[i].weight
		}
	}
	return weight
}

func (s *Scheduler) newTiers(r *nodeRules) (tiers []*tier) {
	for i := range r.allowed.all() {
		at := s.sites[i]
		rank := r.rankAt(at)
		j, found := slices.BinarySearchFunc(tiers, rank, (*tier).compare)
		if !found {
			tiers = slices.Insert(tiers, j, &tier{rank: rank, sites: s.index.none()})
		}
		tiers[j].sites.add(i)
		if at.isPool() {
			tiers[j].pools = append(tiers[j].pools, at)
		}
	}
	return tiers
}
