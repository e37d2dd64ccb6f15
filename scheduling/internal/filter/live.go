package filter

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// Live is a Snapshot in which nodes and pods come and go, and whose counters
// follow. Its Nodes are never edited: Set puts a changed copy in the place of
// one. That makes a clone cheap, and a change easy to take back.
// It is not safe for concurrent use, but its clones are independent.
type Live struct {
	Snapshot
	added *addedPods
	// locations is indexed by BoundPod.ID.
	locations []location
	sets      nodeSets

	// These are built on demand, and a clone starts without them.
	tiers    map[*NodeRules]*nodeTiers
	counters *liveCounters
}

// A location is where a pod is. The zero value is on no node.
type location struct {
	node               int32
	bound, terminating bool
}

// addedPods are those that a Live or one of its clones has seen, and the Cluster has not.
type addedPods struct {
	mutex sync.RWMutex
	index *podIndex
	antiAffinityIndex
}

// NewLive starts from the cluster as it was given.
func (c *Cluster) NewLive() *Live {
	added := &addedPods{index: newPodIndex(nil)}
	added.owners = map[string][]*BoundPod{}
	return newLive(*c.Start, added)
}

func newLive(start Snapshot, added *addedPods) *Live {
	l := &Live{Snapshot: start, added: added, locations: make([]location, len(start.bound.all))}
	l.Nodes, l.headroom = slices.Clone(l.Nodes), slices.Clone(l.headroom)
	none := &Node{Template: &Template{}, Removed: true}
	for _, n := range l.Nodes {
		l.sets.update(none, n)
		l.count(n, n.BoundPods, 1)
	}
	return l
}

// Checkpoint returns a function that makes a clone of the Live as it is now.
// The checkpoint takes time only for each node, and the function for each pod.
func (l *Live) Checkpoint() func() *Live {
	now, added := l.Snapshot, l.added
	now.Nodes, now.headroom = slices.Clone(l.Nodes), slices.Clone(l.headroom)
	return func() *Live { return newLive(now, added) }
}

// Clone returns a copy that changes by itself.
func (l *Live) Clone() *Live {
	clone := &Live{Snapshot: l.Snapshot, added: l.added, locations: slices.Clone(l.locations), sets: l.sets.clone()}
	clone.Nodes, clone.headroom = slices.Clone(l.Nodes), slices.Clone(l.headroom)
	return clone
}

// Register gives an ID to a pod that the Cluster does not have, for this Live and all its clones.
func (l *Live) Register(pod *BoundPod) {
	l.added.mutex.Lock()
	defer l.added.mutex.Unlock()
	pod.ID = len(l.bound.all) + len(l.added.index.all)
	l.added.index.add(pod)
	l.added.addOwner(pod)
}

// NodeOf returns the node that has the pod or its replacement, or nil.
func (l *Live) NodeOf(pod *BoundPod) *Node {
	if pod.ID >= len(l.locations) || !l.locations[pod.ID].bound {
		return nil
	}
	return l.Nodes[l.locations[pod.ID].node]
}

// ExistingNode returns the index of one of the Cluster's nodes.
func (l *Live) ExistingNode(name string) (index int, ok bool) {
	template, ok := l.index.names[name]
	return template - len(l.Simulated), ok
}

// Reserve allocates an index for a new node of an instance type, and returns the node. It counts
// only once it is Set.
func (l *Live) Reserve(t *Template) *Node {
	n := &Node{Available: t.Available, Template: t, Index: len(l.Nodes), BoundPods: t.BoundPods}
	l.Nodes = append(l.Nodes, n.AsRemoved())
	return n
}

// Set puts a node in its place, and returns the one that was there.
func (l *Live) Set(n *Node) (old *Node) {
	old = l.Nodes[n.Index]
	gone, come := old.BoundPods, n.BoundPods
	if old.Template == n.Template && old.Removed == n.Removed {
		gone, come = trimCommon(gone, come)
	} else {
		l.moveNode(old, -1)
		l.moveNode(n, 1)
	}
	l.count(old, gone, -1)
	l.count(n, come, 1)
	l.sets.update(old, n)
	l.Nodes[n.Index] = n
	return old
}

// trimCommon drops what two lists begin and end with alike.
func trimCommon(a, b []*BoundPod) (_, _ []*BoundPod) {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}

// moveNode counts a node in or out, but not its pods.
func (l *Live) moveNode(n *Node, delta int) {
	if n.Removed {
		return
	}
	l.charge(n.Template, int64(delta))
	if l.counters != nil {
		for _, domains := range l.counters.domains {
			domains.add(n, delta)
		}
	}
}

// count counts some pods of a node in or out.
func (l *Live) count(n *Node, pods []*BoundPod, delta int) {
	if n.Removed {
		return
	}
	for _, pod := range pods {
		for len(l.locations) <= pod.ID {
			l.locations = append(l.locations, location{})
		}
		l.locations[pod.ID] = location{int32(n.Index), delta > 0, pod.terminating}
		if l.counters != nil {
			l.countPod(n, pod, delta)
		}
	}
}

// OnNode runs the filters on a node. Later changes leave the result as it is.
func (l *Live) OnNode(p *Pod, c *Constraints, n *Node) Rejection {
	r := p.OnNode(c, n)
	if r.check != nil {
		r.check = r.check.frozenAt(r.At)
	}
	return r
}

// OnNewNode runs the filters on one more node of an instance type, whatever its
// pool's limits say. It also returns the node's Rank, and the preferred rules that it misses.
func (l *Live) OnNewNode(p *Pod, t *Template) (Rejection, Rank, []*podspec.Rule) {
	r := p.OnNewNode(nil, l.Next(t))
	if r.Reason != "" {
		return r, Rank{}, nil
	}
	n := l.Reserve(t)
	absent := l.Set(n)
	c := l.Constraints(p)
	r = l.OnNode(p, c, n)
	rank, unmet := p.Rank(c, r.At), c.AppendUnmet(nil, r.At)
	l.Set(absent)
	l.Nodes = l.Nodes[:n.Index]
	return r, rank, unmet
}

// Replacement returns the pod that a controller would create in this one's place.
func (p *BoundPod) Replacement(compiled *Pod) *BoundPod {
	replacement := *p
	replacement.Requests, replacement.terminating = compiled.Requests, false
	return &replacement
}

// With returns a copy of the node that has the pod, whether or not it fits.
func (n *Node) With(pod *BoundPod) *Node {
	changed := *n
	changed.BoundPods, changed.Available = slices.Concat(n.BoundPods, []*BoundPod{pod}), n.Available.Clone()
	changed.Take(pod.Requests, 1)
	return &changed
}

// Without returns a copy of the node that has neither the pod nor its replacement.
func (n *Node) Without(pod *BoundPod) *Node {
	changed := *n
	changed.BoundPods, changed.Available = make([]*BoundPod, 0, len(n.BoundPods)), Available{}
	changed.CopyFrom(&n.Template.Allocatable)
	for _, other := range n.BoundPods {
		if other.ID != pod.ID {
			changed.BoundPods = append(changed.BoundPods, other)
			changed.Take(other.Requests, 1)
		}
	}
	return &changed
}

// WithTaint returns a copy of the node that has one more taint.
func (n *Node) WithTaint(taint corev1.Taint) *Node {
	changed, template := *n, *n.Template
	template.Taints = append(slices.Clip(template.Taints), taint)
	template.addedTaints = append(slices.Clip(template.addedTaints), taint)
	changed.Template = &template
	return &changed
}

// AsRemoved returns a copy of the node that is gone, with its pods.
func (n *Node) AsRemoved() *Node {
	changed := *n
	changed.Removed = true
	return &changed
}
