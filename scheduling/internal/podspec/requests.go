package podspec

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Resources are what one pod takes from its node, beside a pod slot and attachments.
type Resources struct {
	// Requests are sorted by name, in the units of WholeUnits.
	Requests Amounts
	Ports    []HostPort
}

// A HostPort is a port of the node that a pod listens on.
type HostPort struct {
	IP       string
	Protocol corev1.Protocol
	Port     int32
}

// AnyIP is the IP of a port on all of the node's addresses.
const AnyIP = "0.0.0.0"

// newResources edits the pod, which must have been read from a key.
func (p *Parts) newResources(pod *corev1.Pod) *Resources {
	spec := &pod.Spec
	defaultRequests(spec)
	if spec.Resources != nil {
		for _, r := range podLevelRequests(spec, containerTotal(spec)) {
			setDefault(&spec.Resources.Requests, r.Name, *milliQuantity(r.Name, r.Value))
		}
	}
	if overhead := p.overheadOf(spec); len(spec.Overhead) == 0 && len(overhead) > 0 {
		var c codec
		c.resourceList(&overhead)
		reader(string(c.key)).resourceList(&spec.Overhead)
	}
	p.total = resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		Reuse: p.total, UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true,
	})
	requests := AppendAmounts(make(Amounts, 0, len(p.total)), p.total)
	for i := range requests {
		requests[i].Value = WholeUnits(requests[i].Name, requests[i].Value)
	}
	return &Resources{Requests: requests, Ports: hostPorts(spec)}
}

// defaultRequests takes the containers' missing requests from their limits.
func defaultRequests(spec *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			r := &containers[i].Resources
			for name, limit := range r.Limits {
				setDefault(&r.Requests, name, limit)
			}
		}
	}
}

// containerTotal returns what the containers of a template request together.
func containerTotal(spec *corev1.PodSpec) Amounts {
	var c codec
	c.resources(&corev1.Pod{Spec: *spec})
	var pod corev1.Pod
	reader(string(c.key)).resources(&pod)
	defaultRequests(&pod.Spec)
	return AppendAmounts(nil, resourcehelper.AggregateContainerRequests(&pod, resourcehelper.PodResourcesOptions{}))
}

// podLevelRequests returns spec.resources.requests as admission leaves it.
// Where there are pod-level limits, a missing request is the containers' total
// or, failing that, the limit.
func podLevelRequests(spec *corev1.PodSpec, containers Amounts) Amounts {
	requests := AppendAmounts(nil, spec.Resources.Requests)
	if len(spec.Resources.Limits) > 0 {
		for _, a := range containers {
			if a.Name == corev1.ResourceCPU || a.Name == corev1.ResourceMemory {
				requests = requests.withDefaults(Amounts{a})
			}
		}
		requests = requests.withDefaults(AppendAmounts(nil, spec.Resources.Limits))
	}
	return slices.DeleteFunc(requests, func(a Amount) bool { return !isPodLevel(a.Name) })
}

func isPodLevel(name corev1.ResourceName) bool {
	return resourcehelper.IsSupportedPodLevelResource(name)
}

func isSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func allOrdinary(ports []corev1.ContainerPort) bool {
	for i := range ports {
		if !isOrdinary(&ports[i]) {
			return false
		}
	}
	return true
}

// hostPorts leaves out ordinary init containers, as kube-scheduler does.
func hostPorts(spec *corev1.PodSpec) (ports []HostPort) {
	add := func(c *corev1.Container) {
		for i := range c.Ports {
			if p := hostPortOf(&c.Ports[i], spec.HostNetwork); p.Port > 0 {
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

func hostPortOf(p *corev1.ContainerPort, hostNetwork bool) HostPort {
	port := p.HostPort
	if hostNetwork && port == 0 {
		port = p.ContainerPort
	}
	return HostPort{cmp.Or(p.HostIP, AnyIP), cmp.Or(p.Protocol, corev1.ProtocolTCP), port}
}
