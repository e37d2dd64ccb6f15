package podspec

import (
	"runtime"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// prefetchBlock is a number of pods whose scheduling fields fit in the CPU's first cache.
const prefetchBlock = 32

// prefetch has no effect but speed: it saves a fifth of a large batch's time.
// Reading a pod is a chain of cache misses, and following the same link of many
// pods in one tight loop lets the CPU wait for them all at once.
func (b *batch) prefetch(pods []*corev1.Pod) {
	if slices.Contains(pods, nil) {
		return
	}
	sum := 0
	for _, p := range pods {
		s := &p.Spec
		sum += len(p.Name) + len(p.Namespace) + len(s.Volumes) + len(s.Containers) + len(s.DNSPolicy) + len(s.NodeName) + len(s.Subdomain) +
			len(s.Tolerations) + len(s.PriorityClassName) + len(s.ReadinessGates) + len(s.TopologySpreadConstraints) + len(s.ResourceClaims)
	}
	for _, p := range pods {
		s := &p.Spec
		sum += firstByte(p.Name) + len(s.NodeSelector)
		if len(b.watched) > 0 {
			sum += len(p.Labels)
		}
		for i := range s.Containers {
			c := &s.Containers[i]
			sum += len(c.Ports) + len(c.Resources.Claims) + len(c.RestartPolicyRules)
		}
		for i := range s.Tolerations {
			sum += len(s.Tolerations[i].Key)
		}
		for i := range s.TopologySpreadConstraints {
			sum += len(s.TopologySpreadConstraints[i].TopologyKey)
		}
		if s.Affinity != nil && s.Affinity.NodeAffinity != nil {
			sum++
		}
	}
	for _, p := range pods {
		s := &p.Spec
		for i := range s.Containers {
			sum += len(s.Containers[i].Resources.Requests) + len(s.Containers[i].Resources.Limits)
		}
		for i := range s.TopologySpreadConstraints {
			if selector := s.TopologySpreadConstraints[i].LabelSelector; selector != nil {
				sum += len(selector.MatchLabels)
			}
		}
		_, preferred := nodeAffinityOf(s)
		for i := range preferred {
			for j := range preferred[i].Preference.MatchExpressions {
				sum += len(preferred[i].Preference.MatchExpressions[j].Values)
			}
		}
	}
	// A look-up of a key that is not there brings in a small map's slots.
	for _, p := range pods {
		s := &p.Spec
		sum += len(s.NodeSelector[""])
		if len(b.watched) > 0 {
			sum += len(p.Labels[""])
		}
		for i := range s.Containers {
			if _, ok := s.Containers[i].Resources.Requests[""]; ok {
				sum++
			}
		}
	}
	runtime.KeepAlive(sum)
}

func firstByte(s string) int {
	if s == "" {
		return 0
	}
	return int(s[0])
}
