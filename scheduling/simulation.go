package scheduling

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling/internal/disruption"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/simulation"
)

// Simulation is a working copy of a cluster, in which nodes are added, cordoned
// and removed, and pods evicted and placed, with nothing compiled again. It is
// not safe for concurrent use, even to ask a question; its clones are independent.
//
// A node goes by its name, and a pod by its pointer, so each replica needs a Pod
// of its own. Once a pod is evicted the same pointer stands for its replacement,
// which has the same labels and spec but names no node.
//
// A bound pod is as ready as its status says, and ready if it has no conditions.
// A pod that is placed is ready at once, unless the one that it replaces was
// running and not ready. Placing a pod does not bind its claims.
type Simulation struct {
	cluster *filter.Cluster
	state   *simulation.Simulation
}

// Binding is where a [Simulation] put a pod.
type Binding struct {
	Fit
	NotEvaluated []Caveat
}

// ErrUnschedulable says that a valid pod has no place. [Simulation.ExplainNodes]
// and [Simulation.Explain] say why. Test for it with [errors.Is].
var ErrUnschedulable = errors.New("the pod is unschedulable")

// Simulate returns a working copy with the nodes that the cluster starts with.
// The pending pods count under their budgets; other pods can be placed too.
func (s *Scheduler) Simulate(pending ...*corev1.Pod) *Simulation {
	pending = slices.DeleteFunc(slices.Clone(pending), func(pod *corev1.Pod) bool { return pod == nil })
	budgets := disruption.NewIndex(s.budgets, s.controllers)
	return &Simulation{s.cluster, simulation.New(s.cluster, budgets, pending)}
}

// Clone returns a copy that changes by itself. It copies a few bytes for each pod.
func (m *Simulation) Clone() *Simulation { return &Simulation{m.cluster, m.state.Clone()} }

// Nodes returns the names of the nodes: those of the cluster, and then the added ones in turn.
func (m *Simulation) Nodes() (names []string) {
	for _, n := range m.state.Nodes() {
		names = append(names, m.state.Name(n))
	}
	return names
}

// Node returns a node as a new Node object, with the taints and cordon that it
// has now. It returns nil for a node that is not there.
func (m *Simulation) Node(name string) *corev1.Node {
	n, err := m.state.Node(name)
	if err != nil {
		return nil
	}
	object := nodeObject(n.Template, name)
	object.Spec.Unschedulable, object.Spec.Taints = n.Cordoned, nil
	for _, taint := range n.Template.Taints {
		object.Spec.Taints = append(object.Spec.Taints, *taint.DeepCopy())
	}
	return object
}

// Pods returns those on a node. It leaves out finished pods, and the ones that
// [Cluster.DaemonSets] stand for.
func (m *Simulation) Pods(node string) (pods []*corev1.Pod) {
	n, err := m.state.Node(node)
	if err != nil {
		return nil
	}
	for _, pod := range n.BoundPods {
		if pod.Object != nil {
			pods = append(pods, pod.Object)
		}
	}
	return pods
}

// NodeOf returns the name of a pod's node, or "" if it is pending or gone.
func (m *Simulation) NodeOf(pod *corev1.Pod) string {
	if pod == nil {
		return ""
	}
	if n := m.state.NodeOf(m.state.Pod(pod)); n != nil {
		return m.state.Name(n)
	}
	return ""
}

// AddNode adds a node that is ready and has its daemons, even past the pool's
// maximum and limits, as a surge does. It takes the cheapest instance type of
// that name or, for "", of the pool.
func (m *Simulation) AddNode(pool, instanceType string) (name string, err error) {
	p, err := m.pool(pool)
	if err != nil {
		return "", err
	}
	for _, t := range p.Templates {
		if instanceType == "" || instanceType == t.InstanceType.Name {
			return m.state.Name(m.state.AddNode(t)), nil
		}
	}
	return "", fmt.Errorf("pool %q has no instance type %q", pool, instanceType)
}

func (m *Simulation) pool(name string) (*filter.Pool, error) {
	pool := m.cluster.PoolByName[name]
	if pool == nil {
		return nil, fmt.Errorf("there is no pool %q", name)
	}
	return pool, nil
}

// Taint adds a taint to a node, and evicts nothing. It refuses an invalid taint,
// and another value for a key and effect that the node has.
func (m *Simulation) Taint(node string, taint corev1.Taint) error {
	n, err := m.state.Node(node)
	if err != nil {
		return err
	}
	if errs := validateTaints([]corev1.Taint{taint}, field.NewPath("taints")); len(errs) > 0 {
		return errs.ToAggregate()
	}
	return m.state.Taint(n, taint)
}

// Cordon marks a node unschedulable, and gives it the taint that a cluster then adds.
func (m *Simulation) Cordon(node string) error {
	n, err := m.state.Node(node)
	if err == nil {
		m.state.Cordon(n)
	}
	return err
}

// RemoveNode deletes a node and its pods, whatever their budgets say. It returns
// the pods whose replacements are now pending.
func (m *Simulation) RemoveNode(node string) (pending []*corev1.Pod, err error) {
	n, err := m.state.Node(node)
	if err != nil {
		return nil, err
	}
	return m.state.RemoveNode(n), nil
}

// Delete takes a pod off its node, whatever its budgets say. Its replacement is
// then pending. A pod without a controller, a DaemonSet's pod and a static pod get
// no replacement. Nor does a terminating pod, unless a StatefulSet owns it.
func (m *Simulation) Delete(pod *corev1.Pod) {
	if pod != nil {
		m.state.Delete(m.state.Pod(pod))
	}
}

// SetReady says whether a pod that is on a node counts as healthy under its budgets.
func (m *Simulation) SetReady(pod *corev1.Pod, ready bool) {
	if pod != nil {
		m.state.SetReady(m.state.Pod(pod), ready)
	}
}

func (m *Simulation) compile(pod *corev1.Pod) (*simulation.Pod, *filter.Pod, field.ErrorList) {
	if pod == nil {
		return nil, nil, Validate(nil, nil)
	}
	p := m.state.Pod(pod)
	compiled, errs := m.state.Compile(p)
	return p, compiled, errs
}

// Place puts a pod on the node with the fewest soft taints, then the most
// preferences met, and then on the newest. Like kube-scheduler, it weighs the
// preferences about other pods on at most 100 nodes. The error is [ErrUnschedulable]
// if no node takes the pod. Any other is for a pod that is invalid or on a node already.
func (m *Simulation) Place(pod *corev1.Pod) (Binding, error) {
	return m.place(pod, func(p *simulation.Pod) (simulation.Verdict, error) {
		return orUnschedulable(m.state.Place(p))
	})
}

// PlaceOn is [Simulation.Place] for one node. If a hard rule keeps the pod off it,
// the error says which, and wraps [ErrUnschedulable].
func (m *Simulation) PlaceOn(pod *corev1.Pod, node string) (Binding, error) {
	n, err := m.state.Node(node)
	if err != nil {
		return Binding{}, err
	}
	return m.place(pod, func(p *simulation.Pod) (simulation.Verdict, error) {
		verdict := m.state.PlaceOn(p, n)
		if !verdict.Fits() {
			return verdict, rejectedError{rejectionOf(verdict)}
		}
		return verdict, nil
	})
}

// Grow is [Simulation.Place] on a new node, within the maximum and limits of one of
// the named pools, or of any if none is named. It chooses as [Scheduler.Solve] does for one pod.
func (m *Simulation) Grow(pod *corev1.Pod, pools ...string) (Binding, error) {
	var named []*filter.Pool
	for _, name := range pools {
		pool, err := m.pool(name)
		if err != nil {
			return Binding{}, err
		}
		named = append(named, pool)
	}
	if named == nil {
		named = m.cluster.Pools
	}
	return m.place(pod, func(p *simulation.Pod) (simulation.Verdict, error) {
		return orUnschedulable(m.state.Grow(p, named))
	})
}

func orUnschedulable(verdict simulation.Verdict, placed bool) (simulation.Verdict, error) {
	if !placed {
		return verdict, ErrUnschedulable
	}
	return verdict, nil
}

func (m *Simulation) place(pod *corev1.Pod, place func(*simulation.Pod) (simulation.Verdict, error)) (Binding, error) {
	p, compiled, errs := m.compile(pod)
	if len(errs) > 0 {
		return Binding{}, errs.ToAggregate()
	}
	if at := m.state.NodeOf(p); at != nil {
		return Binding{}, fmt.Errorf("pod %q is on node %q already", pod.Name, m.state.Name(at))
	}
	verdict, err := place(p)
	if err != nil {
		return Binding{}, err
	}
	return Binding{fitOf(compiled, verdict), newCaveats(compiled.Caveats)}, nil
}

// ExplainNodes says which nodes could take the pod now. One that is on a node is
// judged as if it had been evicted. The error is that of [Validate].
func (m *Simulation) ExplainNodes(pod *corev1.Pod) (Explanation, field.ErrorList) {
	return m.explain(pod, m.state.OnNodes)
}

// Explain says which pools could add a node for the pod now. One that may not
// grow gives [ReasonPoolFull]. The error is that of [Validate].
func (m *Simulation) Explain(pod *corev1.Pod) (Explanation, field.ErrorList) {
	return m.explain(pod, m.state.OnPools)
}

func (m *Simulation) explain(pod *corev1.Pod, judge func(*simulation.Pod) []simulation.Verdict) (Explanation, field.ErrorList) {
	p, compiled, errs := m.compile(pod)
	if len(errs) > 0 {
		return Explanation{}, errs
	}
	result := Explanation{NotEvaluated: newCaveats(compiled.Caveats)}
	var feasible []simulation.Verdict
	for _, verdict := range judge(p) {
		if verdict.Fits() {
			feasible = append(feasible, verdict)
		} else {
			result.Rejected = append(result.Rejected, rejectionOf(verdict))
		}
	}
	slices.SortFunc(feasible, simulation.Compare)
	for _, verdict := range feasible {
		result.Feasible = append(result.Feasible, fitOf(compiled, verdict))
	}
	return result, nil
}

func fitOf(pod *filter.Pod, v simulation.Verdict) Fit {
	t := v.At.Template
	return Fit{Pool: t.PoolName(), Node: v.Node, Steps: newSteps(pod.NodeRules, t, v.Unmet)}
}

func rejectionOf(v simulation.Verdict) Rejection {
	why := &cause{Rejection: v.Rejection, asPool: v.Node == ""}
	if why.Reason == "" {
		why.Reason, why.limit = string(ReasonPoolFull), v.Limit
	}
	return why.rejection(v.Node)
}
