package podspec

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A Pod is all that the filters know of a pod. Pods share their parts, so it is read-only.
type Pod struct {
	Namespace string
	// Labels of a class are only those that some rule looks at.
	Labels map[string]string
	// NodeRules is nil for a bound pod.
	NodeRules *NodeRules
	Rules     []Rule
	*Resources
	Volumes  []Volume
	Priority int32
	Caveats  []Caveat
}

// NodeRules are the rules of a pod that depend on the node alone.
type NodeRules struct {
	NodeName    string
	Selector    []Label
	Required    *corev1.NodeSelector
	Preferred   []corev1.PreferredSchedulingTerm
	Tolerations []corev1.Toleration
	Volumes     []VolumeTopology
}

// A Compiler makes Pods for one cluster. It is safe for concurrent use.
type Compiler struct {
	Admission
	Storage Storage
	// LimitedDrivers are the CSI drivers that have an attach limit on some node.
	LimitedDrivers sets.Set[string]
	// DeviceResources are the extended resources that a DeviceClass serves.
	DeviceResources sets.Set[corev1.ResourceName]
}

// Compile takes one valid pod, as a template or admitted.
func (c *Compiler) Compile(pod *corev1.Pod) *Pod {
	parts := c.NewParts()
	parts.writer.key = make([]byte, 0, 512)
	ends := parts.write(pod, c.appendVolumes(nil, pod))
	compiled, _ := parts.compile(string(parts.writer.key), ends)
	compiled.Labels = pod.Labels
	return &compiled
}

// Parts compiles each distinct part of many pods once. It is not safe for concurrent use.
type Parts struct {
	*Compiler
	writer, reader codec
	// scratch is the pod that parts are read into, and total what its requests are added up in.
	scratch    corev1.Pod
	total      corev1.ResourceList
	topologies []VolumeTopology

	nodeRules map[string]*NodeRules
	podRules  map[string]podRules
	resources map[string]*Resources
	// incoming has the valid pods that Incoming has seen, by their key.
	incoming map[string]Pod
}

type podRules struct {
	namespace string
	rules     []Rule
}

// NewParts returns an empty cache.
func (c *Compiler) NewParts() *Parts {
	return &Parts{
		Compiler:  c,
		nodeRules: map[string]*NodeRules{}, podRules: map[string]podRules{}, resources: map[string]*Resources{},
	}
}

// partEnds are the places in a key where the parts that are cached end.
type partEnds struct{ nodeRules, podRules, resources int }

// write puts a pod's key in the writer, but for its labels.
func (p *Parts) write(pod *corev1.Pod, volumes []Volume) (ends partEnds) {
	w := &p.writer
	w.key = w.key[:0]
	w.nodeRules(pod)
	p.topologies = topologiesOf(p.topologies[:0], pod, volumes)
	w.topologies(&p.topologies)
	ends.nodeRules = len(w.key)
	w.podRules(pod)
	ends.podRules = len(w.key)
	w.resources(pod)
	ends.resources = len(w.key)
	w.others(pod)
	w.volumes(&volumes)
	return ends
}

// read returns a reader of a part, and the scratch pod with nothing in it. Both are good until the next call.
// Reusing the containers and their maps halves what a batch of distinct pods allocates.
func (p *Parts) read(part string) (*codec, *corev1.Pod) {
	containers := p.scratch.Spec.Containers
	for i := range containers {
		p.reader.recycle(containers[i].Resources.Requests)
		p.reader.recycle(containers[i].Resources.Limits)
	}
	p.scratch = corev1.Pod{}
	p.scratch.Spec.Containers = containers[:0]
	p.reader.rest, p.reader.reading = part, true
	return &p.reader, &p.scratch
}

// compile returns the pod of a key, and a reader at the end of what write wrote.
func (p *Parts) compile(key string, ends partEnds) (Pod, *codec) {
	rules := p.podRulesOf(key[ends.nodeRules:ends.podRules])
	compiled := Pod{Namespace: rules.namespace, Rules: rules.rules, NodeRules: p.nodeRulesOf(key[:ends.nodeRules])}

	r, pod := p.read(key[ends.podRules:])
	r.resources(pod)
	r.others(pod)
	r.volumes(&compiled.Volumes)
	compiled.Priority, _ = p.priorityOf(&pod.Spec)
	compiled.Caveats = p.caveatsOf(&pod.Spec, compiled.Volumes)

	part := key[ends.podRules:ends.resources]
	compiled.Resources = p.resources[part]
	if compiled.Resources == nil {
		compiled.Resources = p.newResources(pod)
		p.resources[part] = compiled.Resources
	}
	compiled.Caveats = append(compiled.Caveats, p.deviceCaveats(compiled.Resources)...)
	return compiled, r
}

func (p *Parts) nodeRulesOf(part string) *NodeRules {
	if known := p.nodeRules[part]; known != nil {
		return known
	}
	r, pod := p.read(part)
	r.nodeRules(pod)
	spec := &pod.Spec
	rules := &NodeRules{NodeName: spec.NodeName, Selector: AppendLabels(nil, p.nodeSelectorOf(spec)), Tolerations: p.tolerationsOf(spec)}
	r.topologies(&rules.Volumes)
	rules.Required, rules.Preferred = nodeAffinityOf(spec)
	// A pod with spec.nodeName bypasses the scheduler, and the kubelet enforces only NoExecute taints.
	if spec.NodeName != "" {
		rules.Tolerations = append(rules.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	p.nodeRules[part] = rules
	return rules
}

func (p *Parts) podRulesOf(part string) podRules {
	rules, known := p.podRules[part]
	if !known {
		r, pod := p.read(part)
		r.podRules(pod)
		rules = podRules{pod.Namespace, newRules(pod)}
		p.podRules[part] = rules
	}
	return rules
}

// Incoming validates and compiles a pod that is to be placed.
func (p *Parts) Incoming(pod *corev1.Pod) (*Pod, field.ErrorList) {
	ends := p.write(pod, p.appendVolumes(nil, pod))
	compiled, known := p.incoming[string(p.writer.key)]
	// The key rounds quantities, which can hide a fault in pod-level resources.
	if !known || pod.Spec.Resources != nil {
		if errs := Validate(pod, nil); len(errs) > 0 {
			return nil, errs
		}
	}
	if !known {
		key := string(p.writer.key)
		compiled, _ = p.compile(key, ends)
		if p.incoming == nil {
			p.incoming = map[string]Pod{}
		}
		p.incoming[key] = compiled
	}
	compiled.Labels = pod.Labels
	return &compiled, nil
}

// Bound compiles a pod that is on a node. It need not be valid.
func (p *Parts) Bound(pod *corev1.Pod) Pod {
	w := &p.writer
	w.key = w.key[:0]
	w.podRules(pod)
	rules, known := p.podRules[string(w.key)]
	if !known {
		rules = p.podRulesOf(string(w.key))
	}

	w.key = w.key[:0]
	w.boundResources(pod)
	resources := p.resources[string(w.key)]
	if resources == nil {
		part := string(w.key)
		r, read := p.read(part)
		r.boundResources(read)
		resources = p.newResources(read)
		p.resources[part] = resources
	}
	return Pod{Namespace: rules.namespace, Labels: pod.Labels, Rules: rules.rules, Resources: resources, Volumes: p.appendVolumes(nil, pod)}
}

// IsTerminal reports whether the pod has succeeded or failed.
func IsTerminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// NamespaceOf returns the namespace that the pod is created in.
func NamespaceOf(pod *corev1.Pod) string { return cmp.Or(pod.Namespace, corev1.NamespaceDefault) }

func nodeAffinityOf(spec *corev1.PodSpec) (*corev1.NodeSelector, []corev1.PreferredSchedulingTerm) {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil, nil
	}
	a := spec.Affinity.NodeAffinity
	return a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution
}
