package podspec

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// This file lists the fields of a class key. Each function writes one part of
// the key from a pod, or reads that part back into an empty pod. Workloads often
// share some of the parts, so each is validated and compiled by itself.

// nodeRules are the fields that are judged against a node alone.
func (c *codec) nodeRules(pod *corev1.Pod) {
	spec := &pod.Spec
	c.text(&spec.NodeName)
	if present(c, &spec.RuntimeClassName) {
		c.text(spec.RuntimeClassName)
	}
	c.labels(&spec.NodeSelector)
	for i := range length(c, &spec.Tolerations) {
		t := &spec.Tolerations[i]
		c.text(&t.Key)
		c.text((*string)(&t.Operator))
		c.text(&t.Value)
		c.text((*string)(&t.Effect))
		present(c, &t.TolerationSeconds)
	}
	if !c.boolean(spec.Affinity != nil && spec.Affinity.NodeAffinity != nil) {
		return
	}
	if c.reading {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}}
	}
	affinity := spec.Affinity.NodeAffinity
	if present(c, &affinity.RequiredDuringSchedulingIgnoredDuringExecution) {
		required := affinity.RequiredDuringSchedulingIgnoredDuringExecution
		for i := range length(c, &required.NodeSelectorTerms) {
			c.nodeTerm(&required.NodeSelectorTerms[i])
		}
	}
	for i := range length(c, &affinity.PreferredDuringSchedulingIgnoredDuringExecution) {
		term := &affinity.PreferredDuringSchedulingIgnoredDuringExecution[i]
		c.int32(&term.Weight)
		c.nodeTerm(&term.Preference)
	}
}

// topologies say where the claimed volumes are. They follow the nodeRules, in the same part.
func (c *codec) topologies(list *[]VolumeTopology) {
	for i := range length(c, list) {
		t := &(*list)[i]
		if index := c.number(t.Index); c.reading {
			t.Index = index
		}
		c.text(&t.Name)
		c.text(&t.Class)
		c.flag(&t.Zone)
		for j := range length(c, &t.Terms) {
			c.nodeTerm(&t.Terms[j])
		}
	}
}

func (c *codec) nodeTerm(term *corev1.NodeSelectorTerm) {
	c.requirements(&term.MatchExpressions)
	c.requirements(&term.MatchFields)
}

func (c *codec) requirements(list *[]corev1.NodeSelectorRequirement) {
	for i := range length(c, list) {
		r := &(*list)[i]
		c.text(&r.Key)
		c.text((*string)(&r.Operator))
		c.texts(&r.Values)
	}
}

// podRules are the rules about other pods.
func (c *codec) podRules(pod *corev1.Pod) {
	spec := &pod.Spec
	namespace := NamespaceOf(pod)
	if c.text(&namespace); c.reading {
		pod.Namespace = namespace
	}
	if c.boolean(spec.Affinity != nil && (spec.Affinity.PodAffinity != nil || spec.Affinity.PodAntiAffinity != nil)) {
		if c.reading {
			spec.Affinity = &corev1.Affinity{}
		}
		if present(c, &spec.Affinity.PodAffinity) {
			c.podAffinity(pod, spec.Affinity.PodAffinity)
		}
		if present(c, &spec.Affinity.PodAntiAffinity) {
			c.podAffinity(pod, (*corev1.PodAffinity)(spec.Affinity.PodAntiAffinity))
		}
	}
	for i := range length(c, &spec.TopologySpreadConstraints) {
		s := &spec.TopologySpreadConstraints[i]
		c.int32(&s.MaxSkew)
		c.text(&s.TopologyKey)
		c.text((*string)(&s.WhenUnsatisfiable))
		c.selector(&s.LabelSelector)
		c.labelKeys(pod, &s.MatchLabelKeys)
		if present(c, &s.MinDomains) {
			c.int32(s.MinDomains)
		}
		if present(c, &s.NodeAffinityPolicy) {
			c.text((*string)(s.NodeAffinityPolicy))
		}
		if present(c, &s.NodeTaintsPolicy) {
			c.text((*string)(s.NodeTaintsPolicy))
		}
	}
}

func (c *codec) podAffinity(pod *corev1.Pod, a *corev1.PodAffinity) {
	for i := range length(c, &a.RequiredDuringSchedulingIgnoredDuringExecution) {
		c.podTerm(pod, &a.RequiredDuringSchedulingIgnoredDuringExecution[i])
	}
	for i := range length(c, &a.PreferredDuringSchedulingIgnoredDuringExecution) {
		term := &a.PreferredDuringSchedulingIgnoredDuringExecution[i]
		c.int32(&term.Weight)
		c.podTerm(pod, &term.PodAffinityTerm)
	}
}

func (c *codec) podTerm(pod *corev1.Pod, t *corev1.PodAffinityTerm) {
	c.text(&t.TopologyKey)
	c.selector(&t.LabelSelector)
	c.texts(&t.Namespaces)
	c.selector(&t.NamespaceSelector)
	c.labelKeys(pod, &t.MatchLabelKeys)
	c.labelKeys(pod, &t.MismatchLabelKeys)
}

// labelKeys are matchLabelKeys, and what decides how they are folded into a selector.
func (c *codec) labelKeys(pod *corev1.Pod, keys *[]string) {
	c.texts(keys)
	for _, key := range *keys {
		value, ok := pod.Labels[key]
		if !c.boolean(ok) {
			continue
		}
		if c.text(&value); c.reading {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value)
		}
	}
	if len(*keys) > 0 && c.boolean(isStored(pod)) && c.reading {
		pod.CreationTimestamp = metav1.Unix(1, 0)
	}
}

func (c *codec) selector(selector **metav1.LabelSelector) {
	if !present(c, selector) {
		return
	}
	s := *selector
	c.labels(&s.MatchLabels)
	for i := range length(c, &s.MatchExpressions) {
		r := &s.MatchExpressions[i]
		c.text(&r.Key)
		c.text((*string)(&r.Operator))
		c.texts(&r.Values)
	}
}

// resources are the requests and ports.
func (c *codec) resources(pod *corev1.Pod) {
	spec := &pod.Spec
	c.flag(&spec.HostNetwork)
	c.containers(&spec.Containers, spec.HostNetwork)
	c.containers(&spec.InitContainers, spec.HostNetwork)
	c.resourceList(&spec.Overhead)
	if present(c, &spec.RuntimeClassName) {
		c.text(spec.RuntimeClassName)
	}
	if present(c, &spec.Resources) {
		c.resourceList(&spec.Resources.Requests)
		c.resourceList(&spec.Resources.Limits)
	}
}

func (c *codec) containers(containers *[]corev1.Container, hostNetwork bool) {
	for i := range length(c, containers) {
		container := &(*containers)[i]
		c.resourceList(&container.Resources.Requests)
		c.resourceList(&container.Resources.Limits)
		if c.boolean(isSidecar(container)) && c.reading {
			container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		// Ports that take no host port are left out: they would only split pods that are otherwise equal.
		if !c.boolean(hostNetwork || !allOrdinary(container.Ports)) {
			continue
		}
		for j := range length(c, &container.Ports) {
			p := &container.Ports[j]
			c.int32(&p.HostPort)
			c.int32(&p.ContainerPort)
			c.text(&p.HostIP)
			c.text((*string)(&p.Protocol))
		}
	}
}

// boundResources adds the status, which holds more than the spec while a resize is under way.
func (c *codec) boundResources(pod *corev1.Pod) {
	c.resources(pod)
	c.containerStatuses(pod.Spec.Containers, &pod.Status.ContainerStatuses)
	c.containerStatuses(pod.Spec.InitContainers, &pod.Status.InitContainerStatuses)
	if pod.Spec.Resources != nil && present(c, &pod.Status.Resources) {
		c.resourceList(&pod.Status.Resources.Requests)
		c.resourceList(&pod.Status.AllocatedResources)
	}
	if c.boolean(resourcehelper.IsPodResizeInfeasible(pod)) && c.reading {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
	}
}

func (c *codec) containerStatuses(containers []corev1.Container, statuses *[]corev1.ContainerStatus) {
	for i := range length(c, statuses) {
		status := &(*statuses)[i]
		c.text(&status.Name)
		c.resourceList(&status.AllocatedResources)
		if present(c, &status.Resources) {
			c.resourceList(&status.Resources.Requests)
		}
	}
	for i := range containers {
		c.text(&containers[i].Name)
	}
}

// others are the priority, and the fields that are reported as not evaluated.
func (c *codec) others(pod *corev1.Pod) {
	spec := &pod.Spec
	if present(c, &spec.Priority) {
		c.int32(spec.Priority)
	}
	c.text(&spec.PriorityClassName)
	c.text(&spec.SchedulerName)
	length(c, &spec.ResourceClaims)
	length(c, &spec.SchedulingGates)
	if c.boolean(isInGang(spec)) && c.reading {
		setEmptyGang(spec)
	}
	if c.boolean(needsUserNamespace(spec)) && c.reading {
		spec.HostUsers = new(false)
	}
	if c.boolean(restartsAllContainers(spec)) && c.reading {
		rule := corev1.ContainerRestartRule{Action: corev1.ContainerRestartRuleActionRestartAllContainers}
		spec.Containers = append(spec.Containers, corev1.Container{RestartPolicyRules: []corev1.ContainerRestartRule{rule}})
	}
}

// volumes are the claimed volumes, as the cluster's storage objects resolve them.
func (c *codec) volumes(volumes *[]Volume) {
	for i := range length(c, volumes) {
		v := &(*volumes)[i]
		if index := c.number(v.Index); c.reading {
			v.Index = index
		}
		if binding := c.number(int(v.Binding)); c.reading {
			v.Binding = Binding(binding)
		}
		c.text(&v.Driver)
		c.text(&v.ID)
	}
}
