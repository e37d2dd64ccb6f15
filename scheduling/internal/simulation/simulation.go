package simulation

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/scheduling/internal/disruption"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A Simulation is not safe for concurrent use, but its clones are independent.
type Simulation struct {
	registry *registry
	live     *filter.Live
	budgets  disruption.Counts
	// statuses is indexed by filter.BoundPod.ID.
	statuses []status
	names    names
	// undo takes back each change, while it is not nil.
	undo []func()
}

// New starts from the cluster as it was given. It takes over the index.
func New(cluster *filter.Cluster, budgets *disruption.Index, waiting []*corev1.Pod) *Simulation {
	bound := cluster.BoundPods()
	r := &registry{
		cluster: cluster, budgets: budgets, parts: cluster.Compiler.NewParts(),
		rules: map[*podspec.NodeRules]*filter.NodeRules{}, byObject: make(map[*corev1.Pod]*Pod, len(bound)),
	}
	s := &Simulation{registry: r, live: cluster.NewLive(), budgets: budgets.NewCounts(), names: newNames(cluster)}
	for _, pod := range bound {
		if pod.Object == nil {
			r.add(pod, daemonPod(pod))
			continue
		}
		p := r.add(pod, pod.Object)
		p.wasBound = true
		s.setStatus(p, statusOnNode(pod.Object))
	}
	for _, n := range s.live.Nodes {
		s.names.add(n)
		s.countDaemons(n, 1)
		// A finished pod takes no room, but a budget still asks for its controller.
		for _, object := range n.Template.Finished {
			p := s.Pod(object)
			p.wasBound = true
			s.setStatus(p, pending)
		}
	}
	for _, object := range waiting {
		if p := s.Pod(object); !s.status(p).exists {
			s.setStatus(p, pending)
		}
	}
	return s
}

func daemonPod(pod *filter.BoundPod) *corev1.Pod {
	object := podspec.DaemonPod(pod.DaemonSet)
	object.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: pod.DaemonSet.Name, Controller: new(true)}}
	return object
}

// Clone returns a copy that changes by itself.
func (s *Simulation) Clone() *Simulation {
	return &Simulation{
		registry: s.registry, live: s.live.Clone(), budgets: s.budgets.Clone(),
		statuses: slices.Clone(s.statuses), names: s.names.clone(),
	}
}

func (s *Simulation) status(p *Pod) status {
	if p.bound.ID >= len(s.statuses) {
		return gone
	}
	return s.statuses[p.bound.ID]
}

func (s *Simulation) setStatus(p *Pod, to status) {
	from := s.status(p)
	for len(s.statuses) <= p.bound.ID {
		s.statuses = append(s.statuses, gone)
	}
	s.statuses[p.bound.ID] = to
	podsBefore, healthyBefore := from.counts()
	pods, healthy := to.counts()
	s.budgets.Add(&p.member, pods-podsBefore, healthy-healthyBefore)
	if s.undo != nil {
		s.undo = append(s.undo, func() { s.setStatus(p, from) })
	}
}

func (s *Simulation) setNode(n *filter.Node) {
	old := s.live.Set(n)
	switch {
	case old.Removed && !n.Removed:
		s.countDaemons(n, 1)
	case n.Removed && !old.Removed:
		s.countDaemons(old, -1)
	}
	if s.undo != nil {
		s.undo = append(s.undo, func() { s.setNode(old) })
	}
}

// countDaemons counts the pods that DaemonSets would put on a node as healthy under their budgets.
func (s *Simulation) countDaemons(n *filter.Node, delta int) {
	for _, pod := range n.BoundPods {
		if pod.Object == nil {
			s.budgets.Add(&s.registry.podOf(pod).member, delta, delta)
		}
	}
}

// try takes back all that a function changes. The function may not add a node.
func (s *Simulation) try(change func()) {
	s.undo = make([]func(), 0, 64)
	change()
	undo := s.undo
	s.undo = nil
	for _, step := range slices.Backward(undo) {
		step()
	}
}

// NodeOf returns nil for a pod that is pending or gone.
func (s *Simulation) NodeOf(p *Pod) *filter.Node { return s.live.NodeOf(p.bound) }

// CanEvict returns the eviction API's answer, and the pod's budgets.
func (s *Simulation) CanEvict(p *Pod) (code int, budgets []disruption.Status) {
	if !s.status(p).exists {
		return disruption.Evicted, nil
	}
	return s.budgets.Judge(&p.member, s.status(p).health)
}

// Delete takes a pod off its node. It reports whether a replacement is pending.
func (s *Simulation) Delete(p *Pod) bool {
	recreated := s.status(p).exists && p.isRecreated()
	s.Remove(p)
	if recreated {
		s.setStatus(p, pending)
	}
	return recreated
}

// Remove deletes a pod that is not replaced.
func (s *Simulation) Remove(p *Pod) {
	if n := s.NodeOf(p); n != nil {
		s.setNode(n.Without(p.bound))
	}
	s.setStatus(p, gone)
}

// SetReady does nothing to a pod that is on no node.
func (s *Simulation) SetReady(p *Pod, ready bool) {
	if s.NodeOf(p) != nil {
		s.setStatus(p, running(ready))
	}
}

// names has the name of each node, by its index.
type names struct {
	cluster   *filter.Cluster
	list      []string
	simulated map[string]int
	// serials is indexed by pool.
	serials []int
}

func newNames(cluster *filter.Cluster) names {
	return names{cluster: cluster, simulated: map[string]int{}, serials: make([]int, len(cluster.Pools))}
}

func (x *names) clone() names {
	return names{x.cluster, slices.Clip(x.list), maps.Clone(x.simulated), slices.Clone(x.serials)}
}

func (x *names) add(n *filter.Node) {
	name := n.Template.NodeName()
	if pool := n.Template.Pool; n.Template.IsSimulated() {
		name = x.cluster.NextName(pool, &x.serials[pool.Index])
		x.simulated[name] = n.Index
	}
	x.list = append(x.list, name)
}
