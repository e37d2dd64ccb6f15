package scheduling

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// cluster answers one question, as kube-scheduler's filters do: may this admitted
// pod go on that node now? It keeps no index and recounts everything each time.
type cluster []*node

// rule names a hard rule.
type rule string

const (
	ruleCordon           rule = "cordon"
	ruleTaint            rule = "taint"
	ruleNodeAffinity     rule = "node selector or affinity"
	ruleResources        rule = "resources"
	rulePodSlots         rule = "pod slots"
	ruleAttachLimit      rule = "attach limit"
	ruleHostPort         rule = "host port"
	ruleSpread           rule = "topology spread"
	ruleAffinity         rule = "pod affinity"
	ruleAntiAffinity     rule = "pod anti-affinity"
	ruleOthersAntiAffine rule = "another pod's anti-affinity"
)

// broken returns every rule that forbids the pod on the node.
func (c cluster) broken(pod *corev1.Pod, n *node) []rule {
	var out []rule
	check := func(r rule, holds bool) {
		if !holds {
			out = append(out, r)
		}
	}
	check(ruleCordon, !n.Spec.Unschedulable || tolerates(pod, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}))
	check(ruleTaint, toleratesHardTaints(pod, n))
	check(ruleNodeAffinity, selects(pod, n))
	check(ruleResources, resourcesFit(pod, n))
	check(rulePodSlots, int64(len(n.running())) < n.Status.Allocatable.Pods().Value())
	check(ruleAttachLimit, volumesFit(pod, n))
	check(ruleHostPort, portsFree(pod, n))
	check(ruleSpread, c.spreadHolds(pod, n))
	check(ruleAffinity, c.affinityHolds(pod, n))
	check(ruleAntiAffinity, c.antiAffinityHolds(pod, n))
	check(ruleOthersAntiAffine, c.othersAllow(pod, n))
	return out
}

// feasible returns the sorted names of the nodes that can take the pod.
func (c cluster) feasible(pod *corev1.Pod) []string {
	var names []string
	for _, n := range c {
		if len(c.broken(pod, n)) == 0 {
			names = append(names, n.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (c cluster) node(name string) *node {
	if i := slices.IndexFunc(c, func(n *node) bool { return n.Name == name }); i >= 0 {
		return c[i]
	}
	return nil
}

// running leaves out finished pods, which the scheduler never sees.
func (n *node) running() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(n.pods), func(p *corev1.Pod) bool {
		return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
	})
}

func tolerates(pod *corev1.Pod, taint corev1.Taint) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Effect == "" || t.Effect == taint.Effect) &&
			(t.Key == "" || t.Key == taint.Key) &&
			(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value)
	})
}

func toleratesHardTaints(pod *corev1.Pod, n *node) bool {
	return !slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !tolerates(pod, t)
	})
}

// softTaints counts the PreferNoSchedule taints that the pod does not tolerate.
func softTaints(pod *corev1.Pod, n *node) int {
	count := 0
	for _, t := range n.Spec.Taints {
		if t.Effect == corev1.TaintEffectPreferNoSchedule && !tolerates(pod, t) {
			count++
		}
	}
	return count
}

func selects(pod *corev1.Pod, n *node) bool {
	// The error is that of a term that cannot be parsed, which matches nothing.
	ok, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(n.Node)
	return ok
}

// units counts CPU in millicores and everything else in whole units, rounded up.
func units(name corev1.ResourceName, q resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return q.MilliValue()
	}
	return q.Value()
}

func requests(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
}

func resourcesFit(pod *corev1.Pod, n *node) bool {
	for name, quantity := range requests(pod) {
		free := units(name, n.Status.Allocatable[name])
		for _, other := range n.running() {
			free -= units(name, requests(other)[name])
		}
		if want := units(name, quantity); want > 0 && want > free {
			return false
		}
	}
	return true
}

func volumes(driver string, pods ...*corev1.Pod) sets.Set[string] {
	out := sets.New[string]()
	for _, pod := range pods {
		for _, v := range pod.Spec.Volumes {
			if claim := v.PersistentVolumeClaim; claim != nil && driverOf(claim.ClaimName) == driver {
				out.Insert(pod.Namespace + "/" + claim.ClaimName)
			}
		}
	}
	return out
}

func volumesFit(pod *corev1.Pod, n *node) bool {
	for driver, limit := range n.pool.AttachLimits {
		attached := volumes(driver, n.running()...)
		if added := volumes(driver, pod).Difference(attached).Len(); added > 0 && attached.Len()+added > int(limit) {
			return false
		}
	}
	return true
}

func hostPorts(pod *corev1.Pod) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for _, c := range pod.Spec.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			ports = append(ports, c.Ports...)
		}
	}
	for _, c := range pod.Spec.Containers {
		ports = append(ports, c.Ports...)
	}
	return slices.DeleteFunc(ports, func(p corev1.ContainerPort) bool { return p.HostPort == 0 })
}

func portsFree(pod *corev1.Pod, n *node) bool {
	everywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	for _, a := range hostPorts(pod) {
		for _, other := range n.running() {
			for _, b := range hostPorts(other) {
				if a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || everywhere(a.HostIP) || everywhere(b.HostIP)) {
					return false
				}
			}
		}
	}
	return true
}

func matches(selector *metav1.LabelSelector, set map[string]string) bool {
	s, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		panic(err)
	}
	return s.Matches(labels.Set(set))
}

func hardSpreads(pod *corev1.Pod) []corev1.TopologySpreadConstraint {
	return slices.DeleteFunc(slices.Clone(pod.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable != corev1.DoNotSchedule
	})
}

func (c cluster) spreadHolds(pod *corev1.Pod, n *node) bool {
	for _, spread := range hardSpreads(pod) {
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
func (c cluster) spreadCounts(pod *corev1.Pod, spread corev1.TopologySpreadConstraint) map[string]int {
	honorAffinity := spread.NodeAffinityPolicy == nil || *spread.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor
	honorTaints := spread.NodeTaintsPolicy != nil && *spread.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
	// An empty selector matches the incoming pod, yet the scheduler counts no pod for it.
	empty := spread.LabelSelector != nil && len(spread.LabelSelector.MatchLabels)+len(spread.LabelSelector.MatchExpressions) == 0
	counts := map[string]int{}
	for _, n := range c {
		lacksKey := slices.ContainsFunc(hardSpreads(pod), func(s corev1.TopologySpreadConstraint) bool {
			_, ok := n.Labels[s.TopologyKey]
			return !ok
		})
		if lacksKey || honorAffinity && !selects(pod, n) || honorTaints && !toleratesHardTaints(pod, n) {
			continue
		}
		count := 0
		for _, other := range n.running() {
			if !empty && other.DeletionTimestamp == nil && other.Namespace == pod.Namespace && matches(spread.LabelSelector, other.Labels) {
				count++
			}
		}
		counts[n.Labels[spread.TopologyKey]] += count
	}
	return counts
}

func affinityTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func antiAffinityTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// termMatches reports whether a term of the owner selects the target.
func termMatches(term corev1.PodAffinityTerm, owner, target *corev1.Pod) bool {
	inScope := slices.Contains(term.Namespaces, target.Namespace) || matches(term.NamespaceSelector, namespaceLabels[target.Namespace])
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

func sameDomain(key string, a, b *node) bool {
	x, inA := a.Labels[key]
	y, inB := b.Labels[key]
	return inA && inB && x == y
}

// affinityHolds counts only pods that match all the terms at once. The first pod
// of a group that is affine to itself may go wherever the keys are.
func (c cluster) affinityHolds(pod *corev1.Pod, n *node) bool {
	terms := asIncoming(affinityTerms(pod))
	matchesAll := func(target *corev1.Pod) bool {
		return !slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return !termMatches(t, pod, target) })
	}
	allMet, first := true, true
	for _, term := range terms {
		if _, ok := n.Labels[term.TopologyKey]; !ok {
			return false
		}
		met := false
		for _, m := range c {
			if _, ok := m.Labels[term.TopologyKey]; ok && slices.ContainsFunc(m.running(), matchesAll) {
				first = false
				met = met || sameDomain(term.TopologyKey, n, m)
			}
		}
		allMet = allMet && met
	}
	return allMet || first && matchesAll(pod)
}

func repels(terms []corev1.PodAffinityTerm, owner, target *corev1.Pod, a, b *node) bool {
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool {
		return sameDomain(t.TopologyKey, a, b) && termMatches(t, owner, target)
	})
}

func (c cluster) antiAffinityHolds(pod *corev1.Pod, n *node) bool {
	terms := asIncoming(antiAffinityTerms(pod))
	return !slices.ContainsFunc(c, func(m *node) bool {
		return slices.ContainsFunc(m.running(), func(other *corev1.Pod) bool { return repels(terms, pod, other, n, m) })
	})
}

func (c cluster) othersAllow(pod *corev1.Pod, n *node) bool {
	return !slices.ContainsFunc(c, func(m *node) bool {
		return slices.ContainsFunc(m.running(), func(other *corev1.Pod) bool { return repels(antiAffinityTerms(other), other, pod, n, m) })
	})
}
