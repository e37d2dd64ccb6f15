package scheduling

import (
	"fmt"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// Reason says which hard rule keeps a pod out. Where several do, it is the
// first in the order below, except that the rules between pods come in the
// pod's own order with affinity last. Later releases may add reasons.
type Reason string

const (
	// ReasonNodeName is a pod whose spec.nodeName names another node.
	ReasonNodeName Reason = "node-name"
	// ReasonUnschedulable is a cordoned node.
	ReasonUnschedulable Reason = "unschedulable"
	// ReasonNodeSelector is a spec.nodeSelector that does not match.
	ReasonNodeSelector Reason = "node-selector"
	// ReasonNodeAffinity is a required node affinity with no matching term.
	ReasonNodeAffinity Reason = "node-affinity"
	// ReasonTaint is a NoSchedule or NoExecute taint that is not tolerated.
	ReasonTaint Reason = "taint"
	// ReasonVolumeTopology is a claimed volume that cannot be used there: by its
	// node affinity or zone labels, or by the allowedTopologies of its storage class.
	ReasonVolumeTopology Reason = "volume-topology"
	// ReasonResources is too little of a resource, or no pod slot.
	ReasonResources Reason = "resources"
	// ReasonVolumeLimit is a CSI driver's attach limit.
	ReasonVolumeLimit Reason = "volume-limit"
	// ReasonHostPort is a host port that is in use.
	ReasonHostPort Reason = "host-port"
	// ReasonTopologySpread is a DoNotSchedule spread constraint.
	ReasonTopologySpread Reason = "topology-spread"
	// ReasonPodAntiAffinity is a required anti-affinity, of this pod or of one that is there.
	ReasonPodAntiAffinity Reason = "pod-anti-affinity"
	// ReasonPodAffinity is a required pod affinity. Every other rule is met.
	ReasonPodAffinity Reason = "pod-affinity"
	// ReasonPoolFull is a pool where a new node would take the pod, but that
	// may not grow. Only a [Solution] and a [Simulation] give it.
	ReasonPoolFull Reason = "pool-full"
)

// Rejection says why a pool or a node cannot take a pod. For a pool with
// instance types, it is about the one that comes closest.
type Rejection struct {
	// Pool is empty for a node that is in none, and Node is empty for a pool.
	Pool, Node string
	Reason     Reason

	cause *cause
}

// A cause holds what a message is made from, so that it is formatted only on demand.
type cause struct {
	filter.Rejection
	// asPool is set if it is about the node that a pool would add.
	asPool bool
	// full is set for ReasonPoolFull.
	full *unplaced
	// limit is set in its place by a Simulation.
	limit string
}

func (c *cause) rejection(node string) Rejection {
	return Rejection{c.At.Template.PoolName(), node, Reason(c.Reason), c}
}

// rejectedError keeps Rejection from being an error itself, which loggers would print as a string.
type rejectedError struct{ rejection Rejection }

func (e rejectedError) Error() string { return e.rejection.Message() }
func (rejectedError) Unwrap() error   { return ErrUnschedulable }

// String returns the message.
func (r Rejection) String() string { return r.Message() }

// Message returns a sentence with the name of the pool or node and the
// figures, such as "node a has 500m of 4 cpu free, and the pod needs 2".
func (r Rejection) Message() string {
	subject := "pool " + r.Pool
	if r.Node != "" {
		subject = "node " + r.Node
	}
	switch {
	case r.cause == nil:
		return fmt.Sprintf("%s is rejected: %s", subject, r.Reason)
	case r.cause.limit != "":
		return subject + " " + r.cause.limit
	case r.cause.full != nil:
		return subject + " " + r.cause.full.describeFull(r.cause.At.Template)
	}
	t, predicate := r.cause.Describe(r.cause.asPool)
	if r.cause.asPool && len(t.Pool.Templates) > 1 && r.Reason != ReasonTaint && r.Reason != ReasonNodeName {
		return fmt.Sprintf("%s has no instance type for the pod: the closest, %s, %s", subject, t.InstanceType.Name, predicate)
	}
	return subject + " " + predicate
}
