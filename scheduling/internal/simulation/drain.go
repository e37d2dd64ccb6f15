package simulation

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/scheduling/internal/disruption"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// The actions of a Step, which package scheduling documents.
const (
	ActionEvict  = "evict"
	ActionPlace  = "place"
	ActionRemove = "remove"
)

// A Step is one thing that a drain does.
type Step struct {
	Action string
	Pod    *corev1.Pod
	Node   string
}

// A DrainedPod is a pod, and the node that it has to leave.
type DrainedPod struct {
	*Pod
	Node     string
	priority int32
	// Code and Budgets are the last answer to its eviction.
	Code    int
	Budgets []disruption.Status
}

// A Drain is what happened, and what is left.
type Drain struct {
	Steps        []Step
	NotRecreated []*corev1.Pod
	// Refused could not be evicted, and the replacements of Unplaced fit nowhere.
	Refused, Unplaced []DrainedPod
	// End returns a Simulation with the nodes as the drain left them, if a pod is left. It knows no budgets.
	End func() *Simulation
}

// A drainer is the state of one drain.
type drainer struct {
	*Simulation
	Drain
	nodes sets.Set[int]
	// podsLeft counts the pods to evict from each node that is not removed yet.
	podsLeft map[int]int
}

// CanDrain is Drain, and then takes it back.
func (s *Simulation) CanDrain(ctx context.Context, nodes []*filter.Node) (d Drain, err error) {
	s.try(func() { d, err = s.Drain(ctx, nodes) })
	return d, err
}

// Drain cordons the nodes, and goes on until each is removed or nothing more can happen.
// The only error is the context's.
func (s *Simulation) Drain(ctx context.Context, nodes []*filter.Node) (Drain, error) {
	d := drainer{Simulation: s, nodes: sets.New[int](), podsLeft: map[int]int{}}
	for _, n := range nodes {
		if !d.nodes.Has(n.Index) {
			d.start(n)
		}
	}
	slices.SortStableFunc(d.Refused, comparePods)
	for steps := -1; steps < len(d.Steps); {
		steps = len(d.Steps)
		d.Refused = slices.DeleteFunc(d.Refused, d.evict)
		// A replacement comes while the old nodes are there, and is tried again once they are gone.
		d.Unplaced = slices.DeleteFunc(d.Unplaced, func(p DrainedPod) bool { return ctx.Err() == nil && d.replace(p) })
		d.removeEmptyNodes()
		if err := ctx.Err(); err != nil {
			return Drain{}, err
		}
	}
	for i := range d.Refused {
		p := &d.Refused[i]
		p.Code, p.Budgets = s.CanEvict(p.Pod)
	}
	if len(d.Refused)+len(d.Unplaced) > 0 {
		live, names := s.live.Checkpoint(), names{list: slices.Clip(s.names.list)}
		d.End = func() *Simulation {
			return &Simulation{registry: s.registry, live: live(), budgets: s.registry.budgets.NewCounts(), names: names}
		}
	}
	return d.Drain, nil
}

func (d *drainer) start(n *filter.Node) {
	d.Cordon(n)
	d.nodes.Insert(n.Index)
	d.podsLeft[n.Index] = 0
	for _, pod := range n.BoundPods {
		if p := d.registry.podOf(pod); !p.belongsToNode() {
			drained := DrainedPod{Pod: p, Node: d.Name(n)}
			if in := d.registry.compile(p); in.Pod != nil {
				drained.priority = in.Spec.Priority
			}
			d.Refused = append(d.Refused, drained)
			d.podsLeft[n.Index]++
		}
	}
}

// comparePods puts the highest priority first, as kube-scheduler does, and then the hardest to fit.
func comparePods(a, b DrainedPod) int {
	x, y := a.bound.Requests, b.bound.Requests
	return cmp.Or(
		cmp.Compare(b.priority, a.priority), cmp.Compare(y.CPU, x.CPU), cmp.Compare(y.Memory, x.Memory),
		cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name))
}

func (d *drainer) evict(p DrainedPod) bool {
	if code, _ := d.CanEvict(p.Pod); code != disruption.Evicted {
		return false
	}
	d.podsLeft[d.NodeOf(p.Pod).Index]--
	d.Steps = append(d.Steps, Step{ActionEvict, p.Object, p.Node})
	if d.Delete(p.Pod) {
		d.Unplaced = append(d.Unplaced, p)
	} else if !isTerminalOrDeleting(p.Object) {
		d.NotRecreated = append(d.NotRecreated, p.Object)
	}
	return true
}

// replace keeps even a pod that tolerates the cordon off the drained nodes.
func (d *drainer) replace(p DrainedPod) bool {
	if _, errs := d.Compile(p.Pod); len(errs) > 0 {
		return false
	}
	v, placed := d.place(p.Pod, d.nodes)
	if placed {
		d.Steps = append(d.Steps, Step{ActionPlace, p.Object, v.Node})
	}
	return placed
}

func (d *drainer) removeEmptyNodes() {
	for _, i := range slices.Sorted(maps.Keys(d.podsLeft)) {
		if n := d.live.Nodes[i]; d.podsLeft[i] == 0 {
			delete(d.podsLeft, i)
			d.RemoveNode(n)
			d.Steps = append(d.Steps, Step{Action: ActionRemove, Node: d.Name(n)})
		}
	}
}
