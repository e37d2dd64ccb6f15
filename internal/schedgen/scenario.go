// Package schedgen generates small clusters and pods whose scheduling rules interact, for
// the tests of the scheduling engine and for package schedulingtest.
package schedgen

import (
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/schedcheck"
	"github.com/nodekit/nodekit/scheduling"
)

// Scenario is a cluster and its pending pods, in a form that is short as YAML.
// All its pods are templates, without the defaults of admission.
type Scenario struct {
	Pools   []Pool        `json:"pools,omitempty"`
	Daemons []*corev1.Pod `json:"daemons,omitempty"`
	Pending []*corev1.Pod `json:"pending,omitempty"`

	Budgets     []*policyv1.PodDisruptionBudget `json:"budgets,omitempty"`
	Controllers []scheduling.Controller         `json:"controllers,omitempty"`
}

// Pool is a [scheduling.Pool] with its nodes, which are all of its first type.
type Pool struct {
	Name         string                    `json:"name"`
	Labels       map[string]string         `json:"labels,omitempty"`
	Taints       []corev1.Taint            `json:"taints,omitempty"`
	Allocatable  corev1.ResourceList       `json:"allocatable,omitempty"`
	Types        []scheduling.InstanceType `json:"types,omitempty"`
	Limits       corev1.ResourceList       `json:"limits,omitempty"`
	AttachLimits map[string]int            `json:"attachLimits,omitempty"`
	Priority     int                       `json:"priority,omitempty"`
	Nodes        []Node                    `json:"nodes,omitempty"`
	// Spare is how many empty nodes the pool starts with beside Nodes.
	Spare int `json:"spare,omitempty"`
	// Growth is how many nodes may be added to those, or Unlimited.
	Growth int `json:"growth,omitempty"`
}

// Unlimited is the growth of a pool without a maximum.
const Unlimited = -1

// Node is an existing node.
type Node struct {
	Name     string        `json:"name"`
	Cordoned bool          `json:"cordoned,omitempty"`
	Pods     []*corev1.Pod `json:"pods,omitempty"`
}

// Cluster returns the scenario as the engine takes it, with the [Fixtures].
func (s *Scenario) Cluster() scheduling.Cluster {
	c := Fixtures()
	c.PodDisruptionBudgets, c.Controllers = s.Budgets, s.Controllers
	admission := schedcheck.New(c)
	for _, p := range s.Pools {
		pool := scheduling.Pool{
			Name: p.Name, Labels: p.Labels, Taints: p.Taints, Allocatable: p.Allocatable, InstanceTypes: p.Types,
			Limits: p.Limits, AttachLimits: p.AttachLimits, Priority: p.Priority, MinNodes: len(p.Nodes) + p.Spare,
		}
		if p.Growth != Unlimited {
			pool.MaxNodes = new(pool.MinNodes + p.Growth)
		}
		c.Pools = append(c.Pools, pool)
		for _, existing := range p.Nodes {
			object := schedcheck.NodeObject(&pool, schedcheck.Types(&pool)[0], existing.Name)
			object.Spec.Unschedulable = existing.Cordoned
			node := scheduling.Node{Object: object, Pool: p.Name, AttachLimits: p.AttachLimits}
			for _, template := range existing.Pods {
				pod := admission.Admit(template)
				pod.Spec.NodeName = existing.Name
				node.Pods = append(node.Pods, pod)
			}
			c.Nodes = append(c.Nodes, node)
		}
	}
	for _, pod := range s.Daemons {
		template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
		c.DaemonSets = append(c.DaemonSets, &appsv1.DaemonSet{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace},
			Spec:       appsv1.DaemonSetSpec{Template: template},
		})
	}
	return c
}

// HasNodes reports whether any pool has an existing node.
func (s *Scenario) HasNodes() bool {
	return slices.ContainsFunc(s.Pools, func(p Pool) bool { return len(p.Nodes) > 0 })
}

func (s *Scenario) String() string {
	text, err := yaml.Marshal(s)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// GoString makes rapid print a failing scenario in the form of a recorded case.
func (s *Scenario) GoString() string { return "\n" + s.String() }

// JSON returns the scenario, encoded.
func (s *Scenario) JSON() []byte {
	text, err := json.Marshal(s)
	if err != nil {
		panic(err)
	}
	return text
}

// Clone returns a deep copy.
func (s *Scenario) Clone() *Scenario {
	out := new(Scenario)
	if err := json.Unmarshal(s.JSON(), out); err != nil {
		panic(err)
	}
	return out
}
