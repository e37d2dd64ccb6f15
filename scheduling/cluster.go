package scheduling

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Cluster is everything that pods are scheduled against. Every field is
// optional. Objects of one kind and name must not contradict each other.
type Cluster struct {
	Pools []Pool
	Nodes []Node

	// DaemonSets take room on each node that they run on, and their pods count
	// for host ports, affinity and spread. On an existing node, one is left out
	// when a pod of [Node.Pods] names it as its owner.
	DaemonSets []*appsv1.DaemonSet

	// Namespaces gives the labels that a namespaceSelector sees. Every
	// namespace, listed or not, has kubernetes.io/metadata.name.
	Namespaces []*corev1.Namespace

	// PriorityClasses and RuntimeClasses resolve the class names of pods that
	// have not been through admission.
	PriorityClasses []*schedulingv1.PriorityClass
	RuntimeClasses  []*nodev1.RuntimeClass

	// These three say where a pod's claimed volumes can be used, and whose
	// attach limit they count towards. A claim, or a generic ephemeral volume,
	// goes by the volume that it is bound to, or else by its storage class.
	PersistentVolumeClaims []*corev1.PersistentVolumeClaim
	PersistentVolumes      []*corev1.PersistentVolume
	StorageClasses         []*storagev1.StorageClass

	// DeviceClasses name the extended resources that dynamic resource allocation
	// serves. Such a request is not evaluated, unless a pool or a node lists the resource.
	DeviceClasses []*resourcev1.DeviceClass

	// PodDisruptionBudgets and Controllers decide the evictions of a [Simulation].
	// For an owner that is not listed, a budget goes by its own status if it has
	// one, and else takes the owner to want the pods that it has.
	PodDisruptionBudgets []*policyv1.PodDisruptionBudget
	Controllers          []Controller
}

// Pool is a set of nodes that can grow: all alike, or each of one of its instance types.
type Pool struct {
	// Name must be unique among the pools.
	Name string

	// Labels are all the labels of a node of the pool, the kubelet's included:
	// nothing is assumed about the OS or the architecture. The one exception is
	// kubernetes.io/hostname, which each node gets a value of its own for. A
	// rule that names a host or a node therefore matches only a [Node].
	Labels map[string]string

	// UnknownLabels lists the label keys that the pool's nodes may or may not
	// get, such as a zone that is chosen at boot. An entry that ends in "*" is a
	// prefix. A rule on such a key is listed as not evaluated and does not
	// reject the pool. A key that is in Labels is known.
	UnknownLabels []string

	Taints []corev1.Taint

	// StartupTaints are those that a node has only until it is ready, such as a
	// network plugin's. They keep no pod from the pool, and they mark one of its
	// nodes as starting. A taint matches by its key and effect.
	StartupTaints []corev1.Taint

	// Allocatable is the size of one node. A resource that is not listed is
	// zero, and that includes "pods".
	Allocatable corev1.ResourceList

	// InstanceTypes are the kinds of node that the pool can add, in place of
	// Allocatable. The pool takes a pod if one of them does.
	InstanceTypes []InstanceType

	// AttachLimits is the number of volumes that one node can attach, by CSI
	// driver. A driver that is not listed has no limit.
	AttachLimits map[string]int

	// Priority chooses the pool that grows; higher goes first.
	Priority int

	// MinNodes is the size that the pool starts at. Empty nodes make up for
	// what [Cluster.Nodes] lacks, as far as Limits leave room, and are not
	// counted as new. [New] refuses Limits that are too low for them alone.
	// A cluster may start with at most 100,000 such nodes.
	MinNodes int

	// MaxNodes is the size that the pool may grow to, existing nodes included.
	// Nil means no limit.
	MaxNodes *int

	// Limits caps the sum of the allocatable resources of the pool's nodes,
	// existing ones included. A resource that is not listed has no limit.
	Limits corev1.ResourceList
}

// sizes returns the instance types, or one without a name for a pool of one size.
func (p *Pool) sizes() []InstanceType {
	if len(p.InstanceTypes) == 0 {
		return []InstanceType{{Allocatable: p.Allocatable}}
	}
	return p.InstanceTypes
}

// InstanceType is one kind of node that a [Pool] can add.
type InstanceType struct {
	// Name may repeat within a pool with other labels, as for a zone or for spot.
	Name string

	// Labels are added to the pool's, and replace those of the same key.
	Labels map[string]string

	// Allocatable is as in [Pool].
	Allocatable corev1.ResourceList

	// Price is that of one node, in any unit that the whole cluster shares.
	// Zero means not known: the cost is then estimated from the node's CPU,
	// memory and devices.
	Price float64
}

// Node is a node that exists, with what runs on it.
type Node struct {
	// Object gives the name, labels, taints, spec.unschedulable and
	// status.allocatable. Only a starting node inherits from its pool.
	Object *corev1.Node

	// Pool names the pool whose size this node counts towards. It is empty for
	// a node that belongs to none.
	Pool string

	// Pods are bound to the node. Those that have finished are passed over.
	Pods []*corev1.Pod

	// AttachLimits is as in [Pool]; a CSINode has the figures.
	AttachLimits map[string]int

	// Starting is for a node that was asked for and is not ready yet. It counts
	// as what it will be: without its startup and not-ready taints, and with the
	// labels, taints, resources and attach limits of its pool where it has none of
	// its own. Its Object needs only a name. A node of a pool is starting anyway
	// while it has one of the pool's StartupTaints, or the "uninitialized" taint of
	// a cloud provider or Cluster API, or Karpenter's "unregistered".
	Starting bool

	// InstanceType names that of a starting node. It may be left out if the
	// node's labels tell which it is. A node that several types fit inherits
	// the labels that they share, and the least of each resource.
	InstanceType string
}
