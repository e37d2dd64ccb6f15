package filter

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// Input is a valid cluster. NewCluster takes over its Pools and Nodes.
type Input struct {
	Pools      []*Pool
	Nodes      []ExistingNode
	DaemonSets []*appsv1.DaemonSet
	Namespaces []*corev1.Namespace
	Admission  podspec.Admission
	Storage    podspec.Storage
	// DeviceResources are the extended resources that a DeviceClass serves.
	DeviceResources sets.Set[corev1.ResourceName]
}

// An ExistingNode is a Node object with its pods.
type ExistingNode struct {
	Object       *corev1.Node
	Pool         string
	Pods         []*corev1.Pod
	AttachLimits map[string]int
	// Starting is set for a node that may yet get the UnknownLabels of its pool.
	Starting bool
}

// A Cluster is a compiled Input. It is safe for concurrent use.
type Cluster struct {
	Compiler podspec.Compiler
	// Pools are sorted by priority, the highest first, and then by name.
	Pools      []*Pool
	PoolByName map[string]*Pool
	// Templates has Simulated, and then the existing nodes by their pool's priority and by name.
	Templates []*Template
	// Simulated has the instance types of each pool in turn.
	Simulated []*Template
	// Start has the existing nodes, and then the empty ones that pools start with. Clone it to edit it.
	Start *Snapshot

	index      templateIndex
	dimensions map[Dimension]int
	namespaces map[string]map[string]string
	bound      boundPods
}

// A Template is what rules on labels and taints are evaluated against: an
// instance type of a pool, for all its nodes, or one existing node.
type Template struct {
	Index int
	// Pool is nil for an existing node that is in none.
	Pool *Pool
	// Either InstanceType or Object is set.
	InstanceType *InstanceType
	Object       *corev1.Node
	Taints       []corev1.Taint

	Allocatable Resources
	// Available is what is left beside BoundPods, which are bound or belong to DaemonSets.
	Available
	BoundPods []*BoundPod
	// DaemonSets are those that room is set aside for.
	DaemonSets []*appsv1.DaemonSet
	// Usage is what one node takes of each of the pool's limits.
	Usage []int64
	// Finished are the pods of an existing node that take no room.
	Finished []*corev1.Pod

	// addedTaints are those of Taints that came in a Live. The sets of NodeRules know nothing of them.
	addedTaints []corev1.Taint
	starting    bool
}

// IsSimulated reports whether the template is an instance type.
func (t *Template) IsSimulated() bool { return t.Object == nil }

// HasAddedTaints reports whether the node was tainted in a Live.
func (t *Template) HasAddedTaints() bool { return len(t.addedTaints) > 0 }

// PoolName is empty for a node that is in no pool.
func (t *Template) PoolName() string {
	if t.Pool == nil {
		return ""
	}
	return t.Pool.Name
}

// NodeName is empty for an instance type.
func (t *Template) NodeName() string {
	if t.IsSimulated() {
		return ""
	}
	return t.Object.Name
}

// Priority is that of the pool.
func (t *Template) Priority() int {
	if t.Pool == nil {
		return 0
	}
	return t.Pool.Priority
}

// Label returns a label. A simulated node's hostname is its own, and so not the template's.
func (t *Template) Label(key string) (value string, ok bool) {
	if !t.IsSimulated() {
		value, ok = t.Object.Labels[key]
		return value, ok
	}
	if key == corev1.LabelHostname {
		return "", false
	}
	if value, ok = t.InstanceType.Labels[key]; !ok {
		value, ok = t.Pool.Labels[key]
	}
	return value, ok
}

// NewCluster compiles a cluster.
func NewCluster(in Input) *Cluster {
	c := &Cluster{
		Compiler:   podspec.Compiler{Admission: in.Admission, Storage: in.Storage, LimitedDrivers: sets.New[string]()},
		Pools:      in.Pools,
		namespaces: make(map[string]map[string]string, len(in.Namespaces)),
	}
	c.Compiler.DeviceResources = in.DeviceResources
	for _, namespace := range in.Namespaces {
		c.namespaces[namespace.Name] = namespace.Labels
	}
	c.addDimensions(&in)
	c.addPools()
	c.addNodes(in.Nodes)
	c.index.init(c)
	c.addBoundPods(in.Nodes, in.DaemonSets)
	c.Start = c.newSnapshot()
	return c
}

// addNodes sorts the nodes into the order of their templates.
func (c *Cluster) addNodes(nodes []ExistingNode) {
	priority := func(node ExistingNode) int {
		if pool := c.PoolByName[node.Pool]; pool != nil {
			return pool.Priority
		}
		return 0
	}
	slices.SortFunc(nodes, func(a, b ExistingNode) int {
		return cmp.Or(cmp.Compare(priority(b), priority(a)), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	for _, node := range nodes {
		t := c.newTemplate(c.PoolByName[node.Pool], node.Object.Status.Allocatable, node.AttachLimits)
		t.Index, t.Object, t.Taints = len(c.Templates), node.Object, node.Object.Spec.Taints
		t.starting = node.Starting && t.Pool != nil
		c.Templates = append(c.Templates, t)
	}
}

func (c *Cluster) newTemplate(pool *Pool, allocatable corev1.ResourceList, attachLimits map[string]int) *Template {
	t := &Template{Pool: pool, Allocatable: c.newResources(allocatable, attachLimits)}
	t.Resources.CopyFrom(&t.Allocatable)
	if pool != nil {
		t.Usage = pool.usageOf(allocatable)
	}
	return t
}

// addDimensions numbers all that nodes have a number of, beside CPU, memory and pod slots.
func (c *Cluster) addDimensions(in *Input) {
	c.dimensions = map[Dimension]int{}
	addResources := func(list corev1.ResourceList) {
		for name := range list {
			if name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourcePods {
				c.dimensions[Dimension{Resource: name}] = 0
			}
		}
	}
	addDrivers := func(limits map[string]int) {
		for driver := range limits {
			if driver != "" {
				c.dimensions[Dimension{Driver: driver}] = 0
				c.Compiler.LimitedDrivers.Insert(driver)
			}
		}
	}
	for _, pool := range in.Pools {
		addDrivers(pool.AttachLimits)
		for i := range pool.InstanceTypes {
			addResources(pool.InstanceTypes[i].Allocatable)
		}
	}
	for _, node := range in.Nodes {
		addDrivers(node.AttachLimits)
		addResources(node.Object.Status.Allocatable)
	}
	for i, dimension := range slices.SortedFunc(maps.Keys(c.dimensions), func(a, b Dimension) int {
		return cmp.Or(cmp.Compare(a.Driver, b.Driver), cmp.Compare(a.Resource, b.Resource))
	}) {
		c.dimensions[dimension] = i + 1
	}
}
