package scheduling

import (
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A keyBuffer holds an unambiguous encoding of scheduling fields: pods with
// equal keys are interchangeable. Each of a pod's three keys must cover every
// field that is read to validate and compile its part of a class.
type keyBuffer []byte

func (b keyBuffer) number(n int) keyBuffer {
	if uint(n) < 0x80 {
		return append(b, byte(n))
	}
	return binary.LittleEndian.AppendUint64(append(b, 0x80), uint64(n))
}

func (b keyBuffer) flag(set bool) keyBuffer {
	if set {
		return append(b, 1)
	}
	return append(b, 0)
}

func (b keyBuffer) text(s string) keyBuffer {
	if s == "" {
		return append(b, 0)
	}
	return append(b.number(len(s)), s...)
}

func (b keyBuffer) texts(list []string) keyBuffer {
	b = b.number(len(list))
	for _, s := range list {
		b = b.text(s)
	}
	return b
}

func optionalText[T ~string](b keyBuffer, s *T) keyBuffer {
	if s == nil {
		return append(b, 0)
	}
	return append(b, 1).text(string(*s))
}

func (b keyBuffer) optionalNumber(n *int32) keyBuffer {
	if n == nil {
		return append(b, 0)
	}
	return append(b, 1).number(int(*n))
}

func (b keyBuffer) bits(set bitset) keyBuffer {
	for _, word := range set {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return b
}

func (b keyBuffer) labels(labels map[string]string) keyBuffer {
	b = b.number(len(labels))
	switch len(labels) {
	case 0:
	case 1:
		for key, value := range labels {
			return b.text(key).text(value)
		}
	default:
		var buffer [8]label
		for _, l := range appendLabels(buffer[:0], labels) {
			b = b.text(l.key).text(l.value)
		}
	}
	return b
}

// watchedLabels encodes the labels whose keys are in a sorted list.
func (b keyBuffer) watchedLabels(labels map[string]string, keys []string) keyBuffer {
	if len(keys) <= 8 {
		for _, key := range keys {
			if value, ok := labels[key]; ok {
				b = b.text(key).text(value)
			}
		}
		return b
	}
	var buffer [16]label
	for _, l := range appendLabels(buffer[:0], labels) {
		if _, ok := slices.BinarySearch(keys, l.key); ok {
			b = b.text(l.key).text(l.value)
		}
	}
	return b
}

// labelKeys encodes matchLabelKeys, and what they fold into a selector.
func (b keyBuffer) labelKeys(pod *corev1.Pod, keys []string) keyBuffer {
	b = b.number(len(keys))
	for _, key := range keys {
		value, ok := pod.Labels[key]
		b = b.text(key).flag(ok).text(value).flag(isStored(pod))
	}
	return b
}

func (b keyBuffer) selector(s *metav1.LabelSelector) keyBuffer {
	if s == nil {
		return append(b, 0)
	}
	b = append(b, 1).labels(s.MatchLabels).number(len(s.MatchExpressions))
	for i := range s.MatchExpressions {
		r := &s.MatchExpressions[i]
		b = b.text(r.Key).text(string(r.Operator)).texts(r.Values)
	}
	return b
}

func (b keyBuffer) nodeTerm(term *corev1.NodeSelectorTerm) keyBuffer {
	return b.requirements(term.MatchExpressions).requirements(term.MatchFields)
}

func (b keyBuffer) requirements(list []corev1.NodeSelectorRequirement) keyBuffer {
	b = b.number(len(list))
	for i := range list {
		b = b.text(list[i].Key).text(string(list[i].Operator)).texts(list[i].Values)
	}
	return b
}

func (b keyBuffer) nodeRules(spec *corev1.PodSpec) keyBuffer {
	b = optionalText(b.text(spec.NodeName), spec.RuntimeClassName).labels(spec.NodeSelector).number(len(spec.Tolerations))
	for i := range spec.Tolerations {
		t := &spec.Tolerations[i]
		b = b.text(t.Key).text(string(t.Operator)).text(t.Value).text(string(t.Effect)).flag(t.TolerationSeconds != nil)
	}
	required, preferred := nodeAffinityOf(spec)
	if b = b.flag(required != nil); required != nil {
		b = b.number(len(required.NodeSelectorTerms))
		for i := range required.NodeSelectorTerms {
			b = b.nodeTerm(&required.NodeSelectorTerms[i])
		}
	}
	b = b.number(len(preferred))
	for i := range preferred {
		b = b.number(int(preferred[i].Weight)).nodeTerm(&preferred[i].Preference)
	}
	return b
}

func (b keyBuffer) podRules(pod *corev1.Pod) keyBuffer {
	spec := &pod.Spec
	b = b.text(namespaceOf(pod))
	for t := range affinityTerms(spec) {
		b = append(b, 1, byte(t.kind)).flag(t.soft).number(int(t.weight)).text(t.TopologyKey).selector(t.LabelSelector).
			texts(t.Namespaces).selector(t.NamespaceSelector).labelKeys(pod, t.MatchLabelKeys).labelKeys(pod, t.MismatchLabelKeys)
	}
	b = append(b, 0).number(len(spec.TopologySpreadConstraints))
	for i := range spec.TopologySpreadConstraints {
		c := &spec.TopologySpreadConstraints[i]
		b = b.number(int(c.MaxSkew)).text(c.TopologyKey).text(string(c.WhenUnsatisfiable)).selector(c.LabelSelector).
			optionalNumber(c.MinDomains).labelKeys(pod, c.MatchLabelKeys)
		b = optionalText(optionalText(b, c.NodeAffinityPolicy), c.NodeTaintsPolicy)
	}
	return b
}

func (b keyBuffer) resourceList(list corev1.ResourceList) keyBuffer {
	if b = b.number(len(list)); len(list) == 0 {
		return b
	}
	var buffer [4]amount
	for _, a := range appendAmounts(buffer[:0], list) {
		switch a.name {
		case corev1.ResourceCPU:
			b = append(b, 'c')
		case corev1.ResourceMemory:
			b = append(b, 'm')
		default:
			b = append(b, 'o').text(string(a.name))
		}
		b = binary.BigEndian.AppendUint64(b, uint64(a.value))
	}
	return b
}

func (b keyBuffer) containers(containers []corev1.Container, hostNetwork bool) keyBuffer {
	b = b.number(len(containers))
	for i := range containers {
		c := &containers[i]
		b = b.resourceList(c.Resources.Requests).resourceList(c.Resources.Limits).flag(isSidecar(c))
		for j := range c.Ports {
			if p := &c.Ports[j]; hostNetwork || !isOrdinary(p) {
				b = b.number(j + 1).number(int(p.HostPort)).number(int(p.ContainerPort)).text(p.HostIP).text(string(p.Protocol))
			}
		}
		b = append(b, 0)
	}
	return b
}

// appendOwnKey encodes the rest of a class: the demand, the priority and the caveats.
func (s *Scheduler) appendOwnKey(b keyBuffer, pod *corev1.Pod, isShared func(string) bool) keyBuffer {
	spec := &pod.Spec
	b = b.containers(spec.Containers, spec.HostNetwork).containers(spec.InitContainers, spec.HostNetwork).
		flag(spec.HostNetwork).resourceList(spec.Overhead).flag(spec.Resources != nil)
	if spec.Resources != nil {
		b = b.resourceList(spec.Resources.Requests).resourceList(spec.Resources.Limits).flag(losesToRounding(spec))
	}
	b = b.optionalNumber(spec.Priority).text(spec.PriorityClassName).text(spec.SchedulerName).
		flag(len(spec.ResourceClaims) > 0).flag(len(spec.SchedulingGates) > 0)
	claims := false
	for i := range spec.Volumes {
		if v := &spec.Volumes[i]; isClaim(v) {
			_, _, known := s.storage.resolve(namespaceOf(pod), v)
			b, claims = b.number(i+1).flag(known), true
		}
	}
	b = append(b, 0)
	if claims {
		for _, a := range s.attachments(pod) {
			if a.volume != "" && !isShared(a.volume) {
				a.volume = ""
			}
			b = b.number(a.dimension).text(a.volume)
		}
	}
	return append(b, 0)
}
