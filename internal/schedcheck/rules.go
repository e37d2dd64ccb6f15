package schedcheck

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodekit/nodekit/scheduling"
)

// Rule names a hard rule.
type Rule string

// The rules of one pod on one node.
const (
	RuleNodeName             Rule = "node name"
	RuleCordon               Rule = "cordoned node"
	RuleTaint                Rule = "hard taint"
	RuleNodeAffinity         Rule = "node selector or affinity"
	RuleVolumeTopology       Rule = "volume topology"
	RuleResources            Rule = "free resources"
	RulePodSlots             Rule = "pod slots"
	RuleAttachLimit          Rule = "attach limit"
	RuleHostPort             Rule = "host port"
	RuleSpread               Rule = "topology spread"
	RuleAffinity             Rule = "pod affinity"
	RuleAntiAffinity         Rule = "pod anti-affinity"
	RuleExistingAntiAffinity Rule = "another pod's anti-affinity"
)

// Broken returns every rule that forbids an admitted pod on the node.
func (c *Cluster) Broken(pod *corev1.Pod, n *Node) []Rule {
	var out []Rule
	check := func(r Rule, holds bool) {
		if !holds {
			out = append(out, r)
		}
	}
	if pod.Spec.NodeName != "" {
		// Such a pod bypasses the scheduler, and the kubelet checks only NoExecute taints.
		check(RuleNodeName, pod.Spec.NodeName == n.Name)
		pod = pod.DeepCopy()
		anyNoSchedule := corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, anyNoSchedule)
	}
	check(RuleCordon, !n.Spec.Unschedulable || tolerates(pod, cordonTaint))
	check(RuleTaint, toleratesHardTaints(pod, n))
	check(RuleNodeAffinity, selects(pod, n))
	check(RuleResources, resourcesFit(pod, n))
	check(RulePodSlots, int64(len(n.Running())) < n.Status.Allocatable.Pods().Value())
	check(RuleVolumeTopology, pod.Spec.NodeName != "" || c.volumeTopologyHolds(pod, n))
	check(RuleAttachLimit, c.attachLimitsHold(pod, n))
	check(RuleHostPort, portsFree(pod, n))
	check(RuleSpread, c.spreadHolds(pod, n))
	check(RuleAffinity, c.affinityHolds(pod, n))
	check(RuleAntiAffinity, c.antiAffinityHolds(pod, n))
	check(RuleExistingAntiAffinity, c.existingAntiAffinityHolds(pod, n))
	return out
}

// Feasible returns the sorted names of the nodes that can take the pod.
func (c *Cluster) Feasible(pod *corev1.Pod) []string {
	var names []string
	for _, n := range c.Nodes {
		if len(c.Broken(pod, n)) == 0 {
			names = append(names, n.Name)
		}
	}
	slices.Sort(names)
	return names
}

func tolerates(pod *corev1.Pod, taint corev1.Taint) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Effect == "" || t.Effect == taint.Effect) &&
			(t.Key == "" || t.Key == taint.Key) &&
			(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value)
	})
}

func toleratesHardTaints(pod *corev1.Pod, n *Node) bool {
	return !slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !tolerates(pod, t)
	})
}

// SoftTaints counts the PreferNoSchedule taints that the pod does not tolerate.
func SoftTaints(pod *corev1.Pod, n *Node) int {
	count := 0
	for _, t := range n.Spec.Taints {
		if t.Effect == corev1.TaintEffectPreferNoSchedule && !tolerates(pod, t) {
			count++
		}
	}
	return count
}

func selects(pod *corev1.Pod, n *Node) bool {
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
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true,
	})
}

func resourcesFit(pod *corev1.Pod, n *Node) bool {
	for name, quantity := range requests(pod) {
		free := units(name, n.Status.Allocatable[name])
		for _, other := range n.Running() {
			free -= units(name, requests(other)[name])
		}
		if want := units(name, quantity); want > 0 && want > free {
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

func portsFree(pod *corev1.Pod, n *Node) bool {
	everywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	for _, a := range hostPorts(pod) {
		for _, other := range n.Running() {
			for _, b := range hostPorts(other) {
				if a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || everywhere(a.HostIP) || everywhere(b.HostIP)) {
					return false
				}
			}
		}
	}
	return true
}

// Explains reports whether the engine may give the reason when the rule is broken.
func (r Rule) Explains(reason scheduling.Reason) bool {
	return slices.Contains(map[Rule][]scheduling.Reason{
		RuleNodeName:             {scheduling.ReasonNodeName},
		RuleCordon:               {scheduling.ReasonUnschedulable},
		RuleNodeAffinity:         {scheduling.ReasonNodeSelector, scheduling.ReasonNodeAffinity},
		RuleTaint:                {scheduling.ReasonTaint},
		RuleVolumeTopology:       {scheduling.ReasonVolumeTopology},
		RuleResources:            {scheduling.ReasonResources},
		RulePodSlots:             {scheduling.ReasonResources},
		RuleAttachLimit:          {scheduling.ReasonVolumeLimit},
		RuleHostPort:             {scheduling.ReasonHostPort},
		RuleSpread:               {scheduling.ReasonTopologySpread},
		RuleAntiAffinity:         {scheduling.ReasonPodAntiAffinity},
		RuleExistingAntiAffinity: {scheduling.ReasonPodAntiAffinity},
		RuleAffinity:             {scheduling.ReasonPodAffinity},
	}[r], reason)
}
