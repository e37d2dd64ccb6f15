package scheduling

import (
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Solution is the outcome of [Scheduler.Solve]. It refers to a pod by its index in the batch.
type Solution struct {
	// Pods has an entry for each pod of the batch.
	Pods []Placement
	// Nodes has every node, with pods or without: the existing ones, then the
	// empty ones that pools start with, then the new ones.
	Nodes []PlannedNode
	// NewNodes is the number of nodes added to each pool. A pool that did not grow is left out.
	NewNodes map[string]int
	// Cost is the sum of the prices of the new nodes. One without a price adds nothing.
	Cost float64
	// Order lists the placed pods. With all of Nodes and their daemons in
	// place, kube-scheduler accepts each pod on its node when they come in this
	// order. Spread and affinity can forbid another order.
	Order []int
}

// Placement is what became of one pod.
type Placement struct {
	// Node points into [Solution.Nodes]. It is nil for a pod that was not placed.
	Node *PlannedNode
	// Steps are what the pod gave up.
	Steps        []Step
	NotEvaluated []Caveat
	// Invalid is the result of [Validate]. An invalid pod is not placed.
	Invalid field.ErrorList

	unplaced *group
}

// Rejections says why a valid pod was not placed: one entry for each pool, and
// then one for each existing node that is in none, as they are at the end of
// the batch. It is nil for any other pod. The list is built by each call.
func (p Placement) Rejections() []Rejection {
	if p.unplaced == nil {
		return nil
	}
	return p.unplaced.run.rejections(p.unplaced)
}

// PlannedNode is a node of a [Solution].
type PlannedNode struct {
	// Name is <pool>-sim-<n> for a simulated node, and is its hostname too.
	Name string
	Pool string
	// InstanceType and Price are those of a simulated node of a pool that has
	// instance types. Object has the labels that tell types of one name apart.
	InstanceType string
	Price        float64
	// Existing is set for a node of [Cluster.Nodes], and New for one that has to
	// be added. One that a pool's MinNodes provides has neither.
	Existing, New bool
	// Pods are the pods of the batch that go here, in the order of placement.
	Pods []int
	// DaemonSets are those that room was set aside for.
	DaemonSets []*appsv1.DaemonSet

	site *site
}

// Object returns the node as a new Node object: a copy of an existing node, or
// what a node of the pool would register.
func (n *PlannedNode) Object() *corev1.Node {
	if n.site == nil {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
	}
	if !n.site.isPool() {
		return n.site.object.DeepCopy()
	}
	pool := n.site.pool
	labels := map[string]string{corev1.LabelHostname: n.Name}
	maps.Copy(labels, n.site.labels)
	return (&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels},
		Spec:       corev1.NodeSpec{Taints: pool.Taints},
		Status:     corev1.NodeStatus{Capacity: pool.Allocatable, Allocatable: pool.Allocatable},
	}).DeepCopy()
}

func (r *run) solution(classes []*class, pods int) *Solution {
	result := &Solution{Pods: make([]Placement, pods), Nodes: make([]PlannedNode, 0, len(r.nodes)), NewNodes: map[string]int{}}
	r.examples = map[*Pool]*node{}
	placed := 0
	for _, n := range r.nodes {
		placed += n.placed
	}
	result.Order = make([]int, 0, placed)
	indexes := make([]int, placed)
	serials := make([]int, len(r.pools))
	planned := make([]*PlannedNode, len(r.nodes))
	for i, n := range r.nodes {
		if r.isSpare(n) {
			continue
		}
		at := n.site
		p := PlannedNode{Name: at.name, Pool: at.poolName(), Existing: !at.isPool(), New: i >= len(r.start), DaemonSets: slices.Clip(at.daemons), site: at}
		p.Pods, indexes = indexes[:0:n.placed], indexes[n.placed:]
		for taken := at.isPool(); taken; taken = r.hostnames.Has(p.Name) {
			serials[at.index]++
			p.Name = at.name + "-sim-" + strconv.Itoa(serials[at.index])
		}
		if p.New {
			result.NewNodes[p.Pool]++
		}
		if n.name = p.Name; at.pool == nil {
			r.strays = append(r.strays, n)
		} else if r.examples[at.pool] == nil {
			r.examples[at.pool] = n
		}
		result.Nodes = append(result.Nodes, p)
		planned[i] = &result.Nodes[len(result.Nodes)-1]
	}

	type rulesAt struct {
		rules *nodeRules
		site  *site
	}
	known := map[rulesAt][]Step{}
	for _, e := range r.log {
		g, to := &r.groups[e.group], planned[e.node]
		var steps []Step
		if rules := g.nodeRules; rules.softTaints != nil || rules.preferences != nil {
			if g.stepsSite != to.site {
				key := rulesAt{rules, to.site}
				if _, ok := known[key]; !ok {
					known[key] = rules.stepsAt(to.site)
				}
				g.stepsSite, g.steps = to.site, known[key]
			}
			steps = g.steps
		}
		if e.unmet > 0 {
			steps = joinSteps(steps, r.unmet[e.unmet-1])
		}
		for _, m := range g.members[g.reported:][:e.count] {
			p := &result.Pods[m]
			if p.Node = to; steps != nil || g.caveats != nil {
				p.Steps, p.NotEvaluated = steps, g.caveats
			}
			to.Pods = append(to.Pods, int(m))
			result.Order = append(result.Order, int(m))
		}
		g.reported += int(e.count)
	}
	for i := range r.groups {
		g := &r.groups[i]
		for _, m := range g.members[g.reported:] {
			result.Pods[m] = Placement{NotEvaluated: g.caveats, unplaced: g}
		}
	}
	for _, c := range classes {
		for i := 0; c.invalid != nil && i < len(c.members); i++ {
			result.Pods[c.members[i]].Invalid = c.invalid
		}
	}
	return result
}

// rejections only reads the run, so that a Solution can be shared.
func (r *run) rejections(g *group) []Rejection {
	onNode := func(n *node) *Rejection {
		why := &cause{index: &r.index, class: g.class, at: n.spot(), left: &n.vacancy}
		reason := why.reject(g.ties)
		if reason == "" {
			return nil
		}
		return &Rejection{n.site.poolName(), n.name, reason, why}
	}
	all, causes := slices.Grow([]Rejection(nil), len(r.pools)), make([]cause, len(r.pools))
	for i, pool := range r.pools {
		why := &causes[i]
		*why = cause{index: &r.index, class: g.class, at: r.nextSpot(pool), left: &pool.vacancy, size: r.sizes[pool.index]}
		reason := why.reject(g.ties)
		if reason == "" {
			reason = ReasonPoolFull
			if n := r.examples[pool.pool]; n != nil {
				why.example = onNode(n)
			}
		}
		all = append(all, why.rejection(reason))
	}
	for _, n := range r.strays {
		if rejection := onNode(n); rejection != nil {
			all = append(all, *rejection)
		}
	}
	return all
}
