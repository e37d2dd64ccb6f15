package rollout

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/report"
)

// outdated keeps pods off the nodes that are yet to be replaced, while others have room.
var outdated = corev1.Taint{Key: "node.cluster.x-k8s.io/outdated-revision", Effect: corev1.TaintEffectPreferNoSchedule}

// machines is a pool during a rehearsal.
type machines struct {
	*pool
	// replicas is the size that the pool is heading for. The autoscaler raises it.
	replicas int
	// old are the nodes of the start that are not yet draining, the last of them next.
	old []string
	// unreplaced are those whose replacements are yet to start, in the same order.
	unreplaced []string
	// starting and ready count the new machines.
	draining, starting, ready int

	steps []report.RolloutStep
	// stoppedBy is set once a drain has not ended, and stalled if that was for want of a node.
	stoppedBy *pod
	stalled   bool
}

func (r *run) newMachines(p *pool) *machines {
	m := &machines{pool: p, replicas: p.target(), old: slices.Clone(r.start.nodes[p])}
	slices.Reverse(m.old)
	shuffle(r, m.old)
	m.unreplaced = slices.Clone(m.old)
	if p.isReplaced() {
		for _, node := range m.old {
			r.recordError(r.sim.Taint(node, outdated))
		}
	}
	m.record("before")
	return m
}

func shuffle[T any](r *run, list []T) {
	if r.random != nil {
		r.random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	}
}

// next returns how many machines to create, and how many to begin to delete.
func (m *machines) next() (create, remove int) {
	kept, created := len(m.old), m.starting+m.ready
	switch {
	case m.settings == nil && m.losesNodes():
		return 0, 0
	case !m.isReplaced():
		return max(m.replicas-kept-created, 0), min(max(kept+created-m.replicas, 0), kept)
	}
	surge, unavailable := m.limitsAt(m.replicas)
	// A draining machine takes up surge. It also counts against the next deletion
	// a second time, beyond its no longer being available, as it does in Cluster API.
	create = min(m.replicas+surge-(kept+m.draining+created), m.replicas-created)
	remove = kept + m.ready - m.draining - (m.replicas - unavailable)
	return max(create, 0), min(max(remove, 0), kept)
}

func (r *run) scale(m *machines) {
	create, remove := m.next()
	if create+remove == 0 {
		return
	}
	m.starting += create
	for range remove {
		last := len(m.old) - 1
		r.deleteMachine(m, m.old[last])
		m.old = m.old[:last]
	}
	var events []string
	if create > 0 {
		events = append(events, "add "+strconv.Itoa(create))
	}
	if remove > 0 {
		events = append(events, "drain "+strconv.Itoa(remove))
	}
	m.record(strings.Join(events, ", "))
}

// finishStarting makes the new machines ready, and reports whether there were any.
func (r *run) finishStarting() bool {
	before := len(r.newNodes)
	for _, m := range r.machines {
		for ; m.starting > 0; m.starting-- {
			r.nodeAdded(m, r.addReplacement(m))
		}
	}
	if len(r.newNodes) == before {
		return false
	}
	r.retryPending(true)
	return true
}

// addReplacement adds a node for the next old one or, past the last of those, of the pool's cheapest type.
func (r *run) addReplacement(m *machines) string {
	instanceType := ""
	if last := len(m.unreplaced) - 1; last >= 0 {
		instanceType, m.unreplaced = r.start.typeOf[m.unreplaced[last]], m.unreplaced[:last]
	}
	node, err := r.sim.AddNode(m.name, instanceType)
	r.recordError(err)
	return node
}

func (r *run) nodeAdded(m *machines, node string) {
	m.ready++
	r.newNodes, r.allNodes = append(r.newNodes, node), append(r.allNodes, node)
}

// autoscale adds a node for a pod, if a pool that it fits is below its maximum.
func (r *run) autoscale(p *pod) bool {
	var pools []string
	for _, candidate := range r.after.poolsFor(p.representative) {
		if r.machines[candidate.index].replicas < candidate.After.Max {
			pools = append(pools, candidate.name)
		}
	}
	if len(pools) == 0 {
		return false
	}
	fit, err := r.sim.Grow(p.object, pools...)
	if err != nil {
		return false
	}
	m := r.machines[r.byName[fit.Pool].index]
	m.replicas++
	r.nodeAdded(m, fit.Node)
	return true
}
