package scheduling

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// world is a cluster and the pods that wait in it. All its pods are templates:
// the API server has not seen them yet.
type world struct {
	Pools   []pool        `json:"pools,omitempty"`
	Daemons []*corev1.Pod `json:"daemons,omitempty"`
	Pending []*corev1.Pod `json:"pending,omitempty"`
}

type pool struct {
	Name         string              `json:"name"`
	Labels       map[string]string   `json:"labels,omitempty"`
	Taints       []corev1.Taint      `json:"taints,omitempty"`
	Allocatable  corev1.ResourceList `json:"allocatable,omitempty"`
	AttachLimits map[string]int32    `json:"attachLimits,omitempty"`
	Priority     int                 `json:"priority,omitempty"`
	Nodes        []existingNode      `json:"nodes,omitempty"`
	// Spare is how many empty nodes the pool starts with beside Nodes.
	Spare int `json:"spare,omitempty"`
	// Growth is how many nodes may be added to those, or unlimited.
	Growth int `json:"growth,omitempty"`
}

const unlimited = -1

type existingNode struct {
	Name     string        `json:"name"`
	Cordoned bool          `json:"cordoned,omitempty"`
	Pods     []*corev1.Pod `json:"pods,omitempty"`
}

// node is a Node with the admitted pods that are bound to it.
type node struct {
	*corev1.Node
	pool *pool
	pods []*corev1.Pod
}

func (p *pool) newNode(name string) *node {
	labels := map[string]string{corev1.LabelHostname: name}
	maps.Copy(labels, p.Labels)
	return &node{pool: p, Node: &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.NodeSpec{Taints: slices.Clone(p.Taints)},
		Status:     corev1.NodeStatus{Allocatable: p.Allocatable, Capacity: p.Allocatable},
	}}
}

func (p *pool) existingNode(e existingNode) *node {
	n := p.newNode(e.Name)
	n.Spec.Unschedulable = e.Cordoned
	for _, pod := range e.Pods {
		n.bind(admit(pod))
	}
	return n
}

func (n *node) bind(pod *corev1.Pod) {
	pod.Spec.NodeName = n.Name
	n.pods = append(n.pods, pod)
}

// existing returns the nodes that the world starts with.
func (w *world) existing() cluster {
	var c cluster
	for i := range w.Pools {
		for _, e := range w.Pools[i].Nodes {
			c = append(c, w.withDaemons(w.Pools[i].existingNode(e)))
		}
	}
	return c
}

// withDaemons binds the pods that the DaemonSet controller would create on a node.
func (w *world) withDaemons(n *node) *node {
	for _, template := range w.Daemons {
		pod := template.DeepCopy()
		tolerate := func(effect corev1.TaintEffect, keys ...string) {
			for _, key := range keys {
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
			}
		}
		tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeUnschedulable, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure)
		if selects(pod, n) && toleratesHardTaints(pod, n) {
			n.bind(admit(pod))
		}
	}
	return n
}

// freshNode returns one more node of a pool, under a name that no rule mentions.
func (w *world) freshNode(p *pool) *node { return w.withDaemons(p.newNode(p.Name + "-fresh")) }

func (w *world) hasNodes() bool {
	return slices.ContainsFunc(w.Pools, func(p pool) bool { return len(p.Nodes) > 0 })
}

func (w *world) pool(name string) *pool {
	return &w.Pools[slices.IndexFunc(w.Pools, func(p pool) bool { return p.Name == name })]
}

func (w *world) String() string {
	text, err := yaml.Marshal(w)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// GoString makes rapid print a failing world in the form that testdata holds.
func (w *world) GoString() string { return "\n" + w.String() }

func (w *world) json() []byte {
	text, err := json.Marshal(w)
	if err != nil {
		panic(err)
	}
	return text
}

func (w *world) clone() *world {
	out := new(world)
	if err := json.Unmarshal(w.json(), out); err != nil {
		panic(err)
	}
	return out
}
