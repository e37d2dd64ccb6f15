package schedgen

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/nodekit/nodekit/internal/schedcheck"
	"github.com/nodekit/nodekit/scheduling"
)

// Image is the image of every container.
const Image = "example.invalid/app"

// pod draws a template that the API server accepts.
func (g generator) pod(name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: g.namespace(), Labels: g.podLabels()}}
	spec := &pod.Spec
	g.addContainers(pod)
	if g.has(WithTaints | WithSoftTaints) {
		spec.Tolerations = several(g, 0, 2, g.toleration)
	}
	if g.has(WithVolumes | WithVolumeTopology) {
		spec.Volumes = g.volumes()
	}
	if g.has(WithPriorities) {
		spec.PriorityClassName = pick(g, "", "high", "highest", "low")
	}
	var affinity corev1.Affinity
	if g.has(WithSelectors) && g.oneIn(3) {
		key := pick(g, zoneKey, zoneKey, rackKey, rackKey, sizeKey, corev1.LabelHostname)
		spec.NodeSelector = map[string]string{key: pick(g, nodeLabelValues[key]...)}
	}
	if g.has(WithSelectors) && g.oneIn(2) {
		affinity.NodeAffinity = &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: several(g, 1, 2, g.nodeTerm)},
		}
	}
	if g.has(WithSpread) && !g.oneIn(4) {
		g.addSpreads(pod, corev1.DoNotSchedule)
	}
	if g.has(WithAffinity) && g.oneIn(2) {
		affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.podTerms(pod)}
	}
	if g.has(WithAntiAffinity) && g.oneIn(2) {
		affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.podTerms(pod)}
	}
	if g.has(WithPreferences) {
		g.addPreferences(pod, &affinity)
	}
	if affinity != (corev1.Affinity{}) {
		spec.Affinity = &affinity
	}
	return pod
}

func (g generator) namespace() string {
	if g.has(WithNamespaces) {
		return pick(g, Namespaces...)
	}
	return Namespaces[0]
}

func (g generator) podLabels() map[string]string {
	labels := map[string]string{}
	if !g.oneIn(8) {
		labels["app"] = pick(g, "x", "x", "x", "y")
	}
	if !g.oneIn(4) {
		labels["rev"] = pick(g, "1", "2")
	}
	return labels
}

func (g generator) addContainers(pod *corev1.Pod) {
	spec := &pod.Spec
	spec.HostNetwork = g.has(WithPorts) && g.oneIn(4)
	taken := map[int32]bool{}
	container := func(name string) corev1.Container {
		c := corev1.Container{Name: name, Image: Image, Resources: g.resources()}
		if g.has(WithPorts) {
			c.Ports = g.ports(spec.HostNetwork, taken)
		}
		return c
	}
	if g.has(WithResources | WithPorts) {
		for i := range pick(g, 0, 0, 1, 2, 3) {
			c := container(fmt.Sprintf("init-%d", i))
			if g.oneIn(2) {
				c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			}
			spec.InitContainers = append(spec.InitContainers, c)
		}
	}
	spec.Containers = []corev1.Container{container("main")}
	if !g.has(WithResources) {
		return
	}
	if g.oneIn(3) {
		spec.Containers = append(spec.Containers, container("second"))
	}
	if g.oneIn(5) {
		spec.RuntimeClassName = &sandbox().Name
	}
	if g.oneIn(3) {
		g.addPodResources(pod)
	}
}

func (g generator) resources() corev1.ResourceRequirements {
	if !g.has(WithResources) {
		return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: g.quantity("100m", "100m", "250m", "500m")}}
	}
	r := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		switch g.below(6) {
		case 2, 3:
			r.Requests[name] = g.amount(name)
		case 4:
			r.Limits[name] = g.amount(name)
		case 5:
			r.Requests[name] = g.amount(name)
			limit := r.Requests[name].DeepCopy()
			limit.Add(g.amount(name))
			r.Limits[name] = limit
		}
	}
	// Huge pages need a CPU or memory quantity beside them.
	if len(r.Requests)+len(r.Limits) > 0 && g.oneIn(4) {
		name := pick(g, GPU, GPU, hugePages, corev1.ResourceEphemeralStorage)
		r.Limits[name] = g.amount(name)
		if g.oneIn(2) {
			r.Requests[name] = r.Limits[name]
		}
	}
	return r
}

// addPodResources sets pod-level requests or limits, which may not be below the containers'.
func (g generator) addPodResources(pod *corev1.Pod) {
	name := pick(g, corev1.ResourceCPU, corev1.ResourceMemory)
	alone := g.oneIn(2)
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if alone {
			clear(c.Resources.Requests)
			clear(c.Resources.Limits)
		}
		// The API server would derive a request from unrounded quantities, and refuse it.
		schedcheck.RoundUp(c.Resources.Requests)
		schedcheck.RoundUp(c.Resources.Limits)
	}
	floor := resourcehelper.AggregateContainerRequests(schedcheck.New(scheduling.Cluster{}).Admit(pod), resourcehelper.PodResourcesOptions{})
	quantity := g.amount(name)
	quantity.Add(g.amount(name))
	quantity.Add(floor[name])
	if g.oneIn(2) {
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{name: quantity}}
	} else {
		quantity.Add(resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{})[name])
		pod.Spec.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{name: quantity}}
	}
}

func (g generator) ports(hostNetwork bool, taken map[int32]bool) []corev1.ContainerPort {
	number := pick[int32](g, 80, 80, 443)
	if taken[number] || g.oneIn(3) {
		return nil
	}
	taken[number] = true
	port := corev1.ContainerPort{
		ContainerPort: number,
		Protocol:      pick(g, "", "", corev1.ProtocolTCP, corev1.ProtocolUDP),
		HostIP:        pick(g, "", "", "0.0.0.0", "192.0.2.1", "192.0.2.2", "::"),
	}
	if hostNetwork == g.oneIn(4) {
		port.HostPort = number
	}
	return []corev1.ContainerPort{port}
}

func (g generator) volumes() []corev1.Volume {
	claims := anyZoneClaims
	if g.has(WithVolumeTopology) {
		claims = slices.Concat(claims, claimsWithTopology())
	}
	if g.has(WithUnboundClaims) {
		claims = slices.Concat(claims, unboundClaims)
	}
	var out []corev1.Volume
	for i := range g.between(0, 2) {
		out = append(out, corev1.Volume{Name: fmt.Sprintf("v%d", i), VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pick(g, claims...)},
		}})
	}
	return out
}

func (g generator) toleration() corev1.Toleration {
	t := corev1.Toleration{
		Key:      pick(g, taintKeys...),
		Operator: pick(g, corev1.TolerationOpExists, corev1.TolerationOpExists, corev1.TolerationOpEqual, ""),
		Effect:   pick(g, "", "", corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule),
	}
	switch {
	case t.Operator != corev1.TolerationOpExists:
		t.Value = pick(g, taintValues...)
	case g.oneIn(4):
		t.Key = pick(g, "", "", corev1.TaintNodeUnschedulable)
	}
	if t.Effect == corev1.TaintEffectNoExecute && g.oneIn(2) {
		t.TolerationSeconds = new(int64(0))
	}
	return t
}

func (g generator) nodeTerm() corev1.NodeSelectorTerm {
	var term corev1.NodeSelectorTerm
	for range pick(g, 1, 1, 1, 1, 2, 2, 0) {
		term.MatchExpressions = append(term.MatchExpressions, g.nodeRequirement())
	}
	if g.oneIn(6) {
		term.MatchFields = several(g, 1, 2, func() corev1.NodeSelectorRequirement {
			return corev1.NodeSelectorRequirement{
				Key:      metav1.ObjectNameField,
				Operator: pick(g, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpIn),
				Values:   []string{pick(g, nodeLabelValues[corev1.LabelHostname]...)},
			}
		})
	}
	return term
}

func (g generator) nodeRequirement() corev1.NodeSelectorRequirement {
	r := corev1.NodeSelectorRequirement{
		Key: pick(g, zoneKey, zoneKey, rackKey, sizeKey, corev1.LabelHostname),
		Operator: pick(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpNotIn,
			corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt),
	}
	switch r.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		r.Values = subset(g, nodeLabelValues[r.Key]...)
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		r.Key, r.Values = sizeKey, []string{pick(g, "6", "7", "05", "10", "big")}
	}
	return r
}

func (g generator) topologyKey() string {
	return pick(g, zoneKey, zoneKey, corev1.LabelHostname, corev1.LabelHostname, rackKey)
}

// podSelector never names "rev", which is left to matchLabelKeys.
func (g generator) podSelector(owner *corev1.Pod) *metav1.LabelSelector {
	app, labelled := owner.Labels["app"]
	expression := func(op metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: op, Values: values}}}
	}
	switch g.below(16) {
	case 8, 9:
		labelled = false
	case 10:
		return expression(metav1.LabelSelectorOpIn, subset(g, "x", "y", "z")...)
	case 11:
		return expression(metav1.LabelSelectorOpNotIn, pick(g, "x", "y"))
	case 12:
		return expression(metav1.LabelSelectorOpExists)
	case 13:
		return expression(metav1.LabelSelectorOpDoesNotExist)
	case 14:
		return &metav1.LabelSelector{}
	case 15:
		return nil
	}
	if !labelled {
		app = pick(g, "x", "y")
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func (g generator) addSpreads(pod *corev1.Pod, when corev1.UnsatisfiableConstraintAction) {
	policy := func(usual, otherwise corev1.NodeInclusionPolicy) *corev1.NodeInclusionPolicy {
		return pick(g, nil, new(otherwise), new(otherwise), new(usual))
	}
	var keys []string
	for range pick(g, 1, 1, 2) {
		c := corev1.TopologySpreadConstraint{
			MaxSkew: pick[int32](g, 1, 1, 1, 2), TopologyKey: g.topologyKey(), WhenUnsatisfiable: when,
			LabelSelector:      g.podSelector(pod),
			NodeAffinityPolicy: policy(corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore),
			NodeTaintsPolicy:   policy(corev1.NodeInclusionPolicyIgnore, corev1.NodeInclusionPolicyHonor),
		}
		if when == corev1.DoNotSchedule && g.oneIn(3) {
			c.MinDomains = new(pick[int32](g, 4, 3, 2, 8))
		}
		if c.LabelSelector != nil && g.oneIn(4) {
			c.MatchLabelKeys = []string{"rev"}
		}
		if !slices.Contains(keys, c.TopologyKey) {
			keys = append(keys, c.TopologyKey)
			pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, c)
		}
	}
}

func (g generator) podTerms(owner *corev1.Pod) []corev1.PodAffinityTerm {
	terms := []corev1.PodAffinityTerm{g.podTerm(owner)}
	if g.oneIn(4) {
		terms = append(terms, g.podTerm(owner))
	}
	return terms
}

func (g generator) podTerm(owner *corev1.Pod) corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: g.topologyKey(), LabelSelector: g.podSelector(owner)}
	if term.LabelSelector != nil && g.oneIn(4) {
		*pick(g, &term.MatchLabelKeys, &term.MismatchLabelKeys) = []string{"rev"}
	}
	if g.has(WithNamespaces) && g.oneIn(3) {
		term.Namespaces = subset(g, Namespaces...)
	}
	if g.has(WithNamespaces) && g.oneIn(3) {
		term.NamespaceSelector = pick(g,
			&metav1.LabelSelector{},
			&metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}},
			&metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: "blue"}},
			&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "env", Operator: metav1.LabelSelectorOpDoesNotExist}}},
		)
	}
	return term
}

func (g generator) addPreferences(pod *corev1.Pod, a *corev1.Affinity) {
	weight := func() int32 { return pick[int32](g, 1, 30, 50, 100) }
	podTerm := func() corev1.WeightedPodAffinityTerm {
		return corev1.WeightedPodAffinityTerm{Weight: weight(), PodAffinityTerm: g.podTerm(pod)}
	}
	if g.oneIn(2) {
		a.NodeAffinity = orNew(a.NodeAffinity)
		a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = several(g, 1, 3, func() corev1.PreferredSchedulingTerm {
			return corev1.PreferredSchedulingTerm{Weight: weight(), Preference: g.nodeTerm()}
		})
	}
	if g.oneIn(4) {
		a.PodAffinity = orNew(a.PodAffinity)
		a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution = several(g, 1, 2, podTerm)
	}
	if g.oneIn(4) {
		a.PodAntiAffinity = orNew(a.PodAntiAffinity)
		a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution = several(g, 1, 2, podTerm)
	}
	if g.oneIn(4) {
		g.addSpreads(pod, corev1.ScheduleAnyway)
	}
}

func orNew[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}
