package scheduling

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A demand is what one pod takes from its node, beside a pod slot.
type demand struct {
	cpu, memory int64
	other       []need
	ports       []hostPort
	// shared are the volumes that other pods use too, and that a node attaches only once.
	shared []attachment
}

// A need is a positive amount of one dimension of a room.
type need struct {
	dimensionKey
	dimension int
	value     int64
}

type hostPort struct {
	ip       string
	protocol corev1.Protocol
	port     int32
}

const anyIP = "0.0.0.0"

func (p hostPort) conflicts(other hostPort) bool {
	return p.port == other.port && p.protocol == other.protocol && (p.ip == other.ip || p.ip == anyIP || other.ip == anyIP)
}

// newDemand takes a template or an admitted pod. For a bound pod, the status
// counts too: it holds more than its spec says while a resize is under way.
func (s *Scheduler) newDemand(pod *corev1.Pod, bound bool, isShared func(volume string) bool) *demand {
	var resized *corev1.PodStatus
	if bound {
		resized = &pod.Status
	}
	var buffer, overhead [4]amount
	total := containerTotal(buffer[:0], &pod.Spec, resized)
	total = total.merge(podLevelRequests(&pod.Spec, total), second)
	total = total.merge(appendAmounts(overhead[:0], s.overheadOf(&pod.Spec)), sum)

	d := &demand{ports: hostPorts(&pod.Spec)}
	for _, a := range total {
		switch value := wholeUnits(a.name, a.value); {
		case a.name == corev1.ResourceCPU:
			d.cpu = value
		case a.name == corev1.ResourceMemory:
			d.memory = value
		case value > 0:
			key := dimensionKey{resource: a.name}
			d.other = append(d.other, need{key, s.dimensions[key], value})
		}
	}
	for _, a := range s.attachments(pod) {
		if a.volume != "" && isShared(a.volume) {
			d.shared = append(d.shared, a)
		} else if i := slices.IndexFunc(d.other, func(n need) bool { return n.driver == a.driver }); i >= 0 {
			d.other[i].value++
		} else {
			d.other = append(d.other, need{dimensionKey{driver: a.driver}, a.dimension, 1})
		}
	}
	return d
}

// containerTotal returns the larger of what runs for good (containers and
// sidecars) and the peak of the start-up (an init container and the sidecars
// before it).
func containerTotal(total amounts, spec *corev1.PodSpec, resized *corev1.PodStatus) amounts {
	var peak amounts
	var buffer [4]amount
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		if isSidecar(c) {
			total = total.merge(containerRequests(buffer[:0], c, resized), sum)
		} else {
			peak = peak.merge(containerRequests(buffer[:0], c, nil).merge(total, sum), larger)
		}
	}
	for i := range spec.Containers {
		total = total.merge(containerRequests(buffer[:0], &spec.Containers[i], resized), sum)
	}
	return total.merge(peak, larger)
}

func containerRequests(to amounts, c *corev1.Container, resized *corev1.PodStatus) amounts {
	var buffer [4]amount
	to = appendAmounts(to, c.Resources.Requests).merge(appendAmounts(buffer[:0], c.Resources.Limits), first)
	if resized == nil {
		return to
	}
	for _, statuses := range [][]corev1.ContainerStatus{resized.ContainerStatuses, resized.InitContainerStatuses} {
		for i := range statuses {
			if status := &statuses[i]; status.Name == c.Name && status.Resources != nil {
				if resizeRefused(resized) {
					to = to[:0]
				}
				to = to.merge(appendAmounts(buffer[:0], status.Resources.Requests), larger)
				to = to.merge(appendAmounts(buffer[:0], status.AllocatedResources), larger)
			}
		}
	}
	return to
}

func resizeRefused(status *corev1.PodStatus) bool {
	return slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodResizePending && c.Reason == corev1.PodReasonInfeasible
	})
}

// podLevelRequests returns spec.resources.requests as admission leaves it.
// Where there are pod-level limits, a missing request is the containers' total
// or, failing that, the limit.
func podLevelRequests(spec *corev1.PodSpec, containers amounts) amounts {
	if spec.Resources == nil {
		return nil
	}
	requests := appendAmounts(nil, spec.Resources.Requests)
	if len(spec.Resources.Limits) > 0 {
		for _, a := range containers {
			if a.name == corev1.ResourceCPU || a.name == corev1.ResourceMemory {
				requests = requests.merge(amounts{a}, first)
			}
		}
		requests = requests.merge(appendAmounts(nil, spec.Resources.Limits), first)
	}
	return slices.DeleteFunc(requests, func(a amount) bool { return !isPodLevel(a.name) })
}

func isPodLevel(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || isHugePages(name)
}

func isSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// hostPorts leaves out ordinary init containers, as kube-scheduler does.
func hostPorts(spec *corev1.PodSpec) (ports []hostPort) {
	add := func(c *corev1.Container) {
		for i := range c.Ports {
			if p := hostPortOf(&c.Ports[i], spec.HostNetwork); p.port > 0 {
				ports = append(ports, p)
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; isSidecar(c) {
			add(c)
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}

func hostPortOf(p *corev1.ContainerPort, hostNetwork bool) hostPort {
	port := p.HostPort
	if hostNetwork && port == 0 {
		port = p.ContainerPort
	}
	return hostPort{cmp.Or(p.HostIP, anyIP), cmp.Or(p.Protocol, corev1.ProtocolTCP), port}
}
