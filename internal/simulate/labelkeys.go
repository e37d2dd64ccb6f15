package simulate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// LabelKeys returns the node labels that a pod's rules ask about.
func LabelKeys(spec *corev1.PodSpec) sets.Set[string] {
	keys := sets.New[string]()
	addLabelKeys(keys, spec)
	return keys
}

func addLabelKeys(keys sets.Set[string], spec *corev1.PodSpec) {
	for key := range spec.NodeSelector {
		keys.Insert(key)
	}
	visitRules(spec, func(term corev1.NodeSelectorTerm) {
		for _, requirement := range term.MatchExpressions {
			keys.Insert(requirement.Key)
		}
	}, func(key string) { keys.Insert(key) })
}

// visitRules visits a pod's node affinity terms, and the topology keys of its other rules.
func visitRules(spec *corev1.PodSpec, nodeTerm func(corev1.NodeSelectorTerm), topologyKey func(string)) {
	for i := range spec.TopologySpreadConstraints {
		topologyKey(spec.TopologySpreadConstraints[i].TopologyKey)
	}
	if spec.Affinity == nil {
		return
	}
	podTerms := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
		for i := range required {
			topologyKey(required[i].TopologyKey)
		}
		for i := range preferred {
			topologyKey(preferred[i].PodAffinityTerm.TopologyKey)
		}
	}
	if a := spec.Affinity.NodeAffinity; a != nil {
		if required := a.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
			for _, term := range required.NodeSelectorTerms {
				nodeTerm(term)
			}
		}
		for _, term := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			nodeTerm(term.Preference)
		}
	}
	if a := spec.Affinity.PodAffinity; a != nil {
		podTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := spec.Affinity.PodAntiAffinity; a != nil {
		podTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

// namesHosts returns the field, if any, in which a pod requires particular nodes.
func namesHosts(spec *corev1.PodSpec) string {
	if _, named := spec.NodeSelector[corev1.LabelHostname]; named {
		return "spec.nodeSelector"
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	for _, term := range spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if r.Operator == corev1.NodeSelectorOpIn && (r.Key == corev1.LabelHostname || r.Key == "metadata.name") {
				return "spec.affinity.nodeAffinity"
			}
		}
	}
	return ""
}
