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

// Image is that of every container.
const Image = "example.invalid/app"

// pod draws a template that the API server accepts.
func (d dice) pod(name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: d.namespace(), Labels: d.podLabels()}}
	spec := &pod.Spec
	d.addContainers(pod)
	if d.has(WithTaints | WithSoftTaints) {
		spec.Tolerations = several(d, 0, 2, d.toleration)
	}
	if d.has(WithVolumes | WithVolumeTopology) {
		spec.Volumes = d.volumes()
	}
	if d.has(WithPriorities) {
		spec.PriorityClassName = pick(d, "", "high", "highest", "low")
	}
	var affinity corev1.Affinity
	if d.has(WithSelectors) && d.oneIn(3) {
		key := pick(d, zoneKey, zoneKey, rackKey, rackKey, sizeKey, corev1.LabelHostname)
		spec.NodeSelector = map[string]string{key: pick(d, nodeLabelValues[key]...)}
	}
	if d.has(WithSelectors) && d.oneIn(2) {
		affinity.NodeAffinity = &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: several(d, 1, 2, d.nodeTerm)},
		}
	}
	if d.has(WithSpread) && !d.oneIn(4) {
		d.addSpreads(pod, corev1.DoNotSchedule)
	}
	if d.has(WithAffinity) && d.oneIn(2) {
		affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: d.podTerms(pod)}
	}
	if d.has(WithAntiAffinity) && d.oneIn(2) {
		affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: d.podTerms(pod)}
	}
	if d.has(WithPreferences) {
		d.addPreferences(pod, &affinity)
	}
	if affinity != (corev1.Affinity{}) {
		spec.Affinity = &affinity
	}
	return pod
}

func (d dice) namespace() string {
	if d.has(WithNamespaces) {
		return pick(d, Namespaces...)
	}
	return Namespaces[0]
}

func (d dice) podLabels() map[string]string {
	labels := map[string]string{}
	if !d.oneIn(8) {
		labels["app"] = pick(d, "x", "x", "x", "y")
	}
	if !d.oneIn(4) {
		labels["rev"] = pick(d, "1", "2")
	}
	return labels
}

func (d dice) addContainers(pod *corev1.Pod) {
	spec := &pod.Spec
	spec.HostNetwork = d.has(WithPorts) && d.oneIn(4)
	taken := map[int32]bool{}
	container := func(name string) corev1.Container {
		c := corev1.Container{Name: name, Image: Image, Resources: d.resources()}
		if d.has(WithPorts) {
			c.Ports = d.ports(spec.HostNetwork, taken)
		}
		return c
	}
	if d.has(WithResources | WithPorts) {
		for i := range pick(d, 0, 0, 1, 2, 3) {
			c := container(fmt.Sprintf("init-%d", i))
			if d.oneIn(2) {
				c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			}
			spec.InitContainers = append(spec.InitContainers, c)
		}
	}
	spec.Containers = []corev1.Container{container("main")}
	if !d.has(WithResources) {
		return
	}
	if d.oneIn(3) {
		spec.Containers = append(spec.Containers, container("second"))
	}
	if d.oneIn(5) {
		spec.RuntimeClassName = &sandbox().Name
	}
	if d.oneIn(3) {
		d.addPodResources(pod)
	}
}

func (d dice) resources() corev1.ResourceRequirements {
	if !d.has(WithResources) {
		return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: d.quantity("100m", "100m", "250m", "500m")}}
	}
	r := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		switch d.below(6) {
		case 2, 3:
			r.Requests[name] = d.amount(name)
		case 4:
			r.Limits[name] = d.amount(name)
		case 5:
			r.Requests[name] = d.amount(name)
			limit := r.Requests[name].DeepCopy()
			limit.Add(d.amount(name))
			r.Limits[name] = limit
		}
	}
	// Huge pages need a CPU or memory figure beside them.
	if len(r.Requests)+len(r.Limits) > 0 && d.oneIn(4) {
		name := pick(d, GPU, GPU, hugePages, corev1.ResourceEphemeralStorage)
		r.Limits[name] = d.amount(name)
		if d.oneIn(2) {
			r.Requests[name] = r.Limits[name]
		}
	}
	return r
}

// addPodResources sets pod-level figures, which may not be below the containers'.
func (d dice) addPodResources(pod *corev1.Pod) {
	name := pick(d, corev1.ResourceCPU, corev1.ResourceMemory)
	alone := d.oneIn(2)
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if alone {
			clear(c.Resources.Requests)
			clear(c.Resources.Limits)
		}
		// The API server would derive a request from unrounded figures, and refuse it.
		schedcheck.RoundUp(c.Resources.Requests)
		schedcheck.RoundUp(c.Resources.Limits)
	}
	floor := resourcehelper.AggregateContainerRequests(schedcheck.New(scheduling.Cluster{}).Admit(pod), resourcehelper.PodResourcesOptions{})
	figure := d.amount(name)
	figure.Add(d.amount(name))
	figure.Add(floor[name])
	if d.oneIn(2) {
		pod.Spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{name: figure}}
	} else {
		figure.Add(resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{})[name])
		pod.Spec.Resources = &corev1.ResourceRequirements{Limits: corev1.ResourceList{name: figure}}
	}
}

func (d dice) ports(hostNetwork bool, taken map[int32]bool) []corev1.ContainerPort {
	number := pick[int32](d, 80, 80, 443)
	if taken[number] || d.oneIn(3) {
		return nil
	}
	taken[number] = true
	port := corev1.ContainerPort{
		ContainerPort: number,
		Protocol:      pick(d, "", "", corev1.ProtocolTCP, corev1.ProtocolUDP),
		HostIP:        pick(d, "", "", "0.0.0.0", "192.0.2.1", "192.0.2.2", "::"),
	}
	if hostNetwork == d.oneIn(4) {
		port.HostPort = number
	}
	return []corev1.ContainerPort{port}
}

func (d dice) volumes() []corev1.Volume {
	claims := freeClaims
	if d.has(WithVolumeTopology) {
		claims = slices.Concat(claims, placedClaims())
	}
	if d.has(WithUnboundClaims) {
		claims = slices.Concat(claims, unboundClaims)
	}
	var out []corev1.Volume
	for i := range d.between(0, 2) {
		out = append(out, corev1.Volume{Name: fmt.Sprintf("v%d", i), VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pick(d, claims...)},
		}})
	}
	return out
}

func (d dice) toleration() corev1.Toleration {
	t := corev1.Toleration{
		Key:      pick(d, taintKeys...),
		Operator: pick(d, corev1.TolerationOpExists, corev1.TolerationOpExists, corev1.TolerationOpEqual, ""),
		Effect:   pick(d, "", "", corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule),
	}
	switch {
	case t.Operator != corev1.TolerationOpExists:
		t.Value = pick(d, taintValues...)
	case d.oneIn(4):
		t.Key = pick(d, "", "", corev1.TaintNodeUnschedulable)
	}
	if t.Effect == corev1.TaintEffectNoExecute && d.oneIn(2) {
		t.TolerationSeconds = new(int64(0))
	}
	return t
}

func (d dice) nodeTerm() corev1.NodeSelectorTerm {
	var term corev1.NodeSelectorTerm
	for range pick(d, 1, 1, 1, 1, 2, 2, 0) {
		term.MatchExpressions = append(term.MatchExpressions, d.nodeRequirement())
	}
	if d.oneIn(6) {
		term.MatchFields = several(d, 1, 2, func() corev1.NodeSelectorRequirement {
			return corev1.NodeSelectorRequirement{
				Key:      metav1.ObjectNameField,
				Operator: pick(d, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpIn),
				Values:   []string{pick(d, nodeLabelValues[corev1.LabelHostname]...)},
			}
		})
	}
	return term
}

func (d dice) nodeRequirement() corev1.NodeSelectorRequirement {
	r := corev1.NodeSelectorRequirement{
		Key: pick(d, zoneKey, zoneKey, rackKey, sizeKey, corev1.LabelHostname),
		Operator: pick(d, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpNotIn,
			corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt),
	}
	switch r.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		r.Values = subset(d, nodeLabelValues[r.Key]...)
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		r.Key, r.Values = sizeKey, []string{pick(d, "6", "7", "05", "10", "big")}
	}
	return r
}

func (d dice) topologyKey() string {
	return pick(d, zoneKey, zoneKey, corev1.LabelHostname, corev1.LabelHostname, rackKey)
}

// podSelector never names "rev", which is left to matchLabelKeys.
func (d dice) podSelector(owner *corev1.Pod) *metav1.LabelSelector {
	app, labelled := owner.Labels["app"]
	expression := func(op metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: op, Values: values}}}
	}
	switch d.below(16) {
	case 8, 9:
		labelled = false
	case 10:
		return expression(metav1.LabelSelectorOpIn, subset(d, "x", "y", "z")...)
	case 11:
		return expression(metav1.LabelSelectorOpNotIn, pick(d, "x", "y"))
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
		app = pick(d, "x", "y")
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func (d dice) addSpreads(pod *corev1.Pod, when corev1.UnsatisfiableConstraintAction) {
	policy := func(usual, otherwise corev1.NodeInclusionPolicy) *corev1.NodeInclusionPolicy {
		return pick(d, nil, new(otherwise), new(otherwise), new(usual))
	}
	var keys []string
	for range pick(d, 1, 1, 2) {
		c := corev1.TopologySpreadConstraint{
			MaxSkew: pick[int32](d, 1, 1, 1, 2), TopologyKey: d.topologyKey(), WhenUnsatisfiable: when,
			LabelSelector:      d.podSelector(pod),
			NodeAffinityPolicy: policy(corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore),
			NodeTaintsPolicy:   policy(corev1.NodeInclusionPolicyIgnore, corev1.NodeInclusionPolicyHonor),
		}
		if when == corev1.DoNotSchedule && d.oneIn(3) {
			c.MinDomains = new(pick[int32](d, 4, 3, 2, 8))
		}
		if c.LabelSelector != nil && d.oneIn(4) {
			c.MatchLabelKeys = []string{"rev"}
		}
		if !slices.Contains(keys, c.TopologyKey) {
			keys = append(keys, c.TopologyKey)
			pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, c)
		}
	}
}

func (d dice) podTerms(owner *corev1.Pod) []corev1.PodAffinityTerm {
	terms := []corev1.PodAffinityTerm{d.podTerm(owner)}
	if d.oneIn(4) {
		terms = append(terms, d.podTerm(owner))
	}
	return terms
}

func (d dice) podTerm(owner *corev1.Pod) corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: d.topologyKey(), LabelSelector: d.podSelector(owner)}
	if term.LabelSelector != nil && d.oneIn(4) {
		*pick(d, &term.MatchLabelKeys, &term.MismatchLabelKeys) = []string{"rev"}
	}
	if d.has(WithNamespaces) && d.oneIn(3) {
		term.Namespaces = subset(d, Namespaces...)
	}
	if d.has(WithNamespaces) && d.oneIn(3) {
		term.NamespaceSelector = pick(d,
			&metav1.LabelSelector{},
			&metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}},
			&metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: "blue"}},
			&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "env", Operator: metav1.LabelSelectorOpDoesNotExist}}},
		)
	}
	return term
}

func (d dice) addPreferences(pod *corev1.Pod, a *corev1.Affinity) {
	weight := func() int32 { return pick[int32](d, 1, 30, 50, 100) }
	podTerm := func() corev1.WeightedPodAffinityTerm {
		return corev1.WeightedPodAffinityTerm{Weight: weight(), PodAffinityTerm: d.podTerm(pod)}
	}
	if d.oneIn(2) {
		a.NodeAffinity = orNew(a.NodeAffinity)
		a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = several(d, 1, 3, func() corev1.PreferredSchedulingTerm {
			return corev1.PreferredSchedulingTerm{Weight: weight(), Preference: d.nodeTerm()}
		})
	}
	if d.oneIn(4) {
		a.PodAffinity = orNew(a.PodAffinity)
		a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution = several(d, 1, 2, podTerm)
	}
	if d.oneIn(4) {
		a.PodAntiAffinity = orNew(a.PodAntiAffinity)
		a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution = several(d, 1, 2, podTerm)
	}
	if d.oneIn(4) {
		d.addSpreads(pod, corev1.ScheduleAnyway)
	}
}

func orNew[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}
