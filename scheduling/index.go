package scheduling

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// siteIndex finds the sites that have a label, a name or a taint, so that a
// rule is evaluated against all sites at once.
type siteIndex struct {
	every, pools, cordoned bitset

	labels map[string]map[string][]int
	names  map[string][]int
	// unknown has the pools that list each entry of Pool.UnknownLabels.
	unknown map[string][]int
	taints  map[corev1.Taint][]int
}

func newSiteIndex(sites []*site) siteIndex {
	x := siteIndex{
		every: newBitset(len(sites)), pools: newBitset(len(sites)), cordoned: newBitset(len(sites)),
		labels: map[string]map[string][]int{}, names: map[string][]int{},
		unknown: map[string][]int{}, taints: map[corev1.Taint][]int{},
	}
	for i, s := range sites {
		x.every.add(i)
		for key, value := range s.labels {
			if x.labels[key] == nil {
				x.labels[key] = map[string][]int{}
			}
			x.labels[key][value] = append(x.labels[key][value], i)
		}
		for _, taint := range s.taints {
			taint.TimeAdded = nil
			x.taints[taint] = append(x.taints[taint], i)
		}
		if s.isPool() {
			x.pools.add(i)
			for _, pattern := range s.pool.UnknownLabels {
				x.unknown[pattern] = append(x.unknown[pattern], i)
			}
			continue
		}
		x.names[s.name] = []int{i}
		if s.object.Spec.Unschedulable {
			x.cordoned.add(i)
		}
	}
	return x
}

func (x *siteIndex) none() bitset { return make(bitset, len(x.every)) }

// unknownAt returns the pools that cannot say whether they have the label, or nil.
func (x *siteIndex) unknownAt(key string) bitset {
	if key == corev1.LabelHostname {
		return nil
	}
	var set bitset
	for pattern, pools := range x.unknown {
		if prefix, ok := strings.CutSuffix(pattern, "*"); pattern == key || ok && strings.HasPrefix(key, prefix) {
			if set == nil {
				set = x.none()
			}
			set.addAll(pools)
		}
	}
	if set != nil {
		for _, sites := range x.labels[key] {
			set.removeAll(sites)
		}
	}
	return set
}

// matchLabel returns the sites whose labels meet a valid requirement.
func (x *siteIndex) matchLabel(key string, op corev1.NodeSelectorOperator, values []string) bitset {
	set := x.none()
	switch op {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		for _, value := range values {
			set.addAll(x.labels[key][value])
		}
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		for _, sites := range x.labels[key] {
			set.addAll(sites)
		}
		if key == corev1.LabelHostname {
			set.or(x.pools)
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		bound, err := strconv.ParseInt(values[0], 10, 64)
		if err != nil {
			return set
		}
		for value, sites := range x.labels[key] {
			n, err := strconv.ParseInt(value, 10, 64)
			if err == nil && n != bound && (n > bound) == (op == corev1.NodeSelectorOpGt) {
				set.addAll(sites)
			}
		}
	}
	if op == corev1.NodeSelectorOpNotIn || op == corev1.NodeSelectorOpDoesNotExist {
		return x.complement(set)
	}
	return set
}

// matchName returns the sites that meet a valid requirement of matchFields.
func (x *siteIndex) matchName(r *corev1.NodeSelectorRequirement) bitset {
	set := x.none()
	set.addAll(x.names[r.Values[0]])
	if r.Operator == corev1.NodeSelectorOpNotIn {
		return x.complement(set)
	}
	return set
}

func (x *siteIndex) complement(set bitset) bitset {
	for i := range set {
		set[i] = x.every[i] &^ set[i]
	}
	return set
}
