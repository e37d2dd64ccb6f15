package scheduling

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/simulation"
)

// Drain says whether some nodes can go, where their pods go, and what stops that.
type Drain struct {
	// Steps are what happens once all the nodes are cordoned, in order.
	Steps []DrainStep
	// Blockers has every pod that is left at the end. It is empty if the drain completes.
	Blockers []Blocker
	// NotRecreated are the evicted pods that have no controller.
	NotRecreated []*corev1.Pod
}

// DrainStep is one thing that a drain does to a node.
type DrainStep struct {
	Action DrainAction
	// Pod is nil for [DrainRemove].
	Pod  *corev1.Pod
	Node string
	// NotEvaluated lists what a [DrainPlace] assumes, such as the zone of a volume that was not given.
	NotEvaluated []Caveat
}

// DrainAction says what a [DrainStep] does.
type DrainAction string

const (
	// DrainEvict evicts the pod from the node.
	DrainEvict DrainAction = "evict"
	// DrainPlace puts the pod's replacement on the node.
	DrainPlace DrainAction = "place"
	// DrainRemove removes the node, with its DaemonSet and static pods.
	DrainRemove DrainAction = "remove"
)

// Blocker is a pod that cannot be evicted, or whose replacement fits nowhere.
type Blocker struct {
	Pod *corev1.Pod
	// Node is the one that the pod is on, or was on.
	Node string
	// Eviction is nil for a pod that was evicted.
	Eviction *Eviction

	end *drainEnd
}

type drainEnd struct {
	cluster *filter.Cluster
	state   func() *simulation.Simulation
}

// Explain says why each node that is left cannot take the pod, as
// [Simulation.ExplainNodes] would have at the end of the drain. The answer is
// built by each call.
func (b Blocker) Explain() (Explanation, field.ErrorList) {
	if b.end == nil {
		return Explanation{}, nil
	}
	return (&Simulation{b.end.cluster, b.end.state()}).ExplainNodes(b.Pod)
}

// Drain cordons the nodes, evicts their pods as the budgets allow, places the
// replacements on the other nodes, and removes each node once only DaemonSet and
// static pods are on it. It adds no node. A drain that is blocked, or whose
// context ends, leaves the Simulation where it stopped.
//
// Replacements are placed one at a time, by priority and then the largest first,
// so a pod that fits nowhere might have fitted in another order.
// The error is the context's, or is for a node that is not there.
func (m *Simulation) Drain(ctx context.Context, nodes ...string) (Drain, error) {
	return m.drain(ctx, nodes, m.state.Drain)
}

// CanDrain returns what [Simulation.Drain] would, and changes nothing. It takes
// time for the pods of these nodes, not for the whole cluster.
func (m *Simulation) CanDrain(ctx context.Context, nodes ...string) (Drain, error) {
	return m.drain(ctx, nodes, m.state.CanDrain)
}

type drainFunc func(context.Context, []*filter.Node) (simulation.Drain, error)

func (m *Simulation) drain(ctx context.Context, names []string, run drainFunc) (result Drain, err error) {
	nodes := make([]*filter.Node, len(names))
	for i, name := range names {
		if nodes[i], err = m.state.Node(name); err != nil {
			return Drain{}, err
		}
	}
	d, err := run(ctx, nodes)
	if err != nil {
		return Drain{}, err
	}
	result.NotRecreated = d.NotRecreated
	for _, step := range d.Steps {
		var caveats []Caveat
		if DrainAction(step.Action) == DrainPlace {
			_, compiled, _ := m.compile(step.Pod)
			caveats = newCaveats(compiled.Caveats)
		}
		result.Steps = append(result.Steps, DrainStep{DrainAction(step.Action), step.Pod, step.Node, caveats})
	}
	end := &drainEnd{m.cluster, d.End}
	for _, p := range d.Refused {
		result.Blockers = append(result.Blockers, Blocker{p.Object, p.Node, new(newEviction(p.Code, p.Budgets)), end})
	}
	for _, p := range d.Unplaced {
		result.Blockers = append(result.Blockers, Blocker{p.Object, p.Node, nil, end})
	}
	return result, nil
}
