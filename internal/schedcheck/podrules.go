package schedcheck

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func matches(selector *metav1.LabelSelector, set map[string]string) bool {
	s, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		panic(err)
	}
	return s.Matches(labels.Set(set))
}

// HardSpreads returns the pod's DoNotSchedule constraints.
func HardSpreads(pod *corev1.Pod) []corev1.TopologySpreadConstraint {
	return slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable != corev1.DoNotSchedule
	})
}

func (c *Cluster) spreadHolds(pod *corev1.Pod, n *Node) bool {
	for _, spread := range HardSpreads(pod) {
		domain, ok := n.Labels[spread.TopologyKey]
		if !ok {
			return false
		}
		counts := c.spreadCounts(pod, spread)
		least := 0
		if len(counts) > 0 && (spread.MinDomains == nil || len(counts) >= int(*spread.MinDomains)) {
			least = slices.Min(slices.Collect(maps.Values(counts)))
		}
		here := counts[domain]
		if matches(spread.LabelSelector, pod.Labels) {
			here++
		}
		if here-least > int(spread.MaxSkew) {
			return false
		}
	}
	return true
}

// spreadCounts returns the count of matching pods in each eligible domain.
func (c *Cluster) spreadCounts(pod *corev1.Pod, spread corev1.TopologySpreadConstraint) map[string]int {
	honorAffinity := spread.NodeAffinityPolicy == nil || *spread.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor
	honorTaints := spread.NodeTaintsPolicy != nil && *spread.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
	// An empty selector matches the incoming pod, yet the scheduler counts no pod for it.
	empty := spread.LabelSelector != nil && len(spread.LabelSelector.MatchLabels)+len(spread.LabelSelector.MatchExpressions) == 0
	counts := map[string]int{}
	for _, n := range c.Nodes {
		lacksKey := slices.ContainsFunc(HardSpreads(pod), func(s corev1.TopologySpreadConstraint) bool {
			_, ok := n.Labels[s.TopologyKey]
			return !ok
		})
		if lacksKey || honorAffinity && !selects(pod, n) || honorTaints && !toleratesHardTaints(pod, n) {
			continue
		}
		count := 0
		for _, other := range n.Running() {
			if !empty && other.DeletionTimestamp == nil && other.Namespace == pod.Namespace && matches(spread.LabelSelector, other.Labels) {
				count++
			}
		}
		counts[n.Labels[spread.TopologyKey]] += count
	}
	return counts
}

// AffinityTerms returns the pod's required affinity.
func AffinityTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// AntiAffinityTerms returns the pod's required anti-affinity.
func AntiAffinityTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// termMatches reports whether a term of the owner selects the target.
func (c *Cluster) termMatches(term corev1.PodAffinityTerm, owner, target *corev1.Pod) bool {
	inScope := slices.Contains(term.Namespaces, target.Namespace) || matches(term.NamespaceSelector, c.namespaceLabels(target.Namespace))
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		inScope = owner.Namespace == target.Namespace
	}
	return inScope && matches(term.LabelSelector, target.Labels)
}

// asIncoming returns the terms as kube-scheduler 1.34 reads them in the pod that it
// is placing: a namespaceSelector that matches an empty label set matches all.
func asIncoming(terms []corev1.PodAffinityTerm) []corev1.PodAffinityTerm {
	terms = slices.Clone(terms)
	for i := range terms {
		if matches(terms[i].NamespaceSelector, nil) {
			terms[i].NamespaceSelector = &metav1.LabelSelector{}
		}
	}
	return terms
}

func sameDomain(key string, a, b *Node) bool {
	x, inA := a.Labels[key]
	y, inB := b.Labels[key]
	return inA && inB && x == y
}

// affinityHolds counts only pods that match all the terms at once. The first pod
// of a group with affinity to itself may go on any node that has the topology keys.
func (c *Cluster) affinityHolds(pod *corev1.Pod, n *Node) bool {
	terms := asIncoming(AffinityTerms(pod))
	matchesAll := func(target *corev1.Pod) bool {
		return !slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return !c.termMatches(t, pod, target) })
	}
	allMet, first := true, true
	for _, term := range terms {
		if _, ok := n.Labels[term.TopologyKey]; !ok {
			return false
		}
		met := false
		for _, m := range c.Nodes {
			if _, ok := m.Labels[term.TopologyKey]; ok && slices.ContainsFunc(m.Running(), matchesAll) {
				first = false
				met = met || sameDomain(term.TopologyKey, n, m)
			}
		}
		allMet = allMet && met
	}
	return allMet || first && matchesAll(pod)
}

func (c *Cluster) antiAffinityForbids(terms []corev1.PodAffinityTerm, owner, target *corev1.Pod, a, b *Node) bool {
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool {
		return sameDomain(t.TopologyKey, a, b) && c.termMatches(t, owner, target)
	})
}

func (c *Cluster) antiAffinityHolds(pod *corev1.Pod, n *Node) bool {
	terms := asIncoming(AntiAffinityTerms(pod))
	return !slices.ContainsFunc(c.Nodes, func(m *Node) bool {
		return slices.ContainsFunc(m.Running(), func(other *corev1.Pod) bool { return c.antiAffinityForbids(terms, pod, other, n, m) })
	})
}

func (c *Cluster) existingAntiAffinityHolds(pod *corev1.Pod, n *Node) bool {
	return !slices.ContainsFunc(c.Nodes, func(m *Node) bool {
		return slices.ContainsFunc(m.Running(), func(other *corev1.Pod) bool { return c.antiAffinityForbids(AntiAffinityTerms(other), other, pod, n, m) })
	})
}
