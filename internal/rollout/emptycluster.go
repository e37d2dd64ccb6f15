package rollout

import (
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/scheduling"
)

// emptyCluster says where a pod could run, on one side of the change, if no other pod were in its way.
type emptyCluster struct {
	*scheduling.Scheduler
	byName   map[string]*pool
	hasNodes bool
	pools    map[*corev1.Pod][]*pool
}

func (a *analysis) compile(pools []scheduling.Pool, nodes []scheduling.Node) (*scheduling.Scheduler, error) {
	cluster := a.cluster
	cluster.Pools, cluster.Nodes = pools, nodes
	scheduler, errs := scheduling.New(cluster)
	if len(errs) > 0 {
		return nil, fmt.Errorf("rehearsing the rollout: %w", errs.ToAggregate())
	}
	return scheduler, nil
}

// newEmptyCluster leaves out the pools that can have no node.
func (a *analysis) newEmptyCluster(pools []scheduling.Pool, nodes []scheduling.Node) (*emptyCluster, error) {
	pools = slices.DeleteFunc(slices.Clone(pools), func(p scheduling.Pool) bool { return p.MaxNodes != nil && *p.MaxNodes == 0 })
	for i := range pools {
		pools[i].MinNodes = 0
	}
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i].Pods, nodes[i].Pool = nil, ""
	}
	scheduler, err := a.compile(pools, nodes)
	return &emptyCluster{scheduler, a.byName, len(nodes) > 0, map[*corev1.Pod][]*pool{}}, err
}

// poolsFor returns the pools that a pod fits, in their order.
func (c *emptyCluster) poolsFor(object *corev1.Pod) []*pool {
	pools, known := c.pools[object]
	if known {
		return pools
	}
	explanation, _ := c.Explain(object) // the pod is valid
	for _, fit := range explanation.Feasible {
		pools = append(pools, c.byName[fit.Pool])
	}
	for _, rejection := range explanation.Rejected {
		if dependsOnOtherPods(rejection) {
			pools = append(pools, c.byName[rejection.Pool])
		}
	}
	slices.SortFunc(pools, func(a, b *pool) int { return a.index - b.index })
	c.pools[object] = pools
	return pools
}

func (c *emptyCluster) fitsNode(object *corev1.Pod) bool {
	if !c.hasNodes {
		return false
	}
	explanation, _ := c.ExplainNodes(object)
	return len(explanation.Feasible) > 0 || slices.ContainsFunc(explanation.Rejected, dependsOnOtherPods)
}

func (c *emptyCluster) fits(object *corev1.Pod) bool {
	return len(c.poolsFor(object)) > 0 || c.fitsNode(object)
}

func dependsOnOtherPods(r scheduling.Rejection) bool { return r.Reason == scheduling.ReasonPodAffinity }

// poolsOf returns the pools that a pod may be on at the start. That of its simulated node is the first.
func (a *analysis) poolsOf(p *pod) []*pool {
	var pools []*pool
	first := a.start.poolOf[p.node]
	if first != nil {
		pools = append(pools, first)
	}
	if !p.bound {
		for _, other := range a.before.poolsFor(p.representative) {
			if other != first {
				pools = append(pools, other)
			}
		}
	}
	return pools
}

// eachDrainOf yields the pools that a pod may be on, and whose drain applies one of the behaviors to it. The pool of
// the pod's own node comes first, so that a caller that stops there needs no call to the engine.
func (a *analysis) eachDrainOf(p *pod, behaviors ...nodepool.DrainBehavior) iter.Seq[*pool] {
	return func(yield func(*pool) bool) {
		if !a.anyDrainApplies(p, behaviors) {
			return
		}
		applies := func(of *pool) bool { return of.isDrained() && slices.Contains(behaviors, a.drainRule(of, p).Behavior) }
		first := a.start.poolOf[p.node]
		if first != nil && applies(first) && !yield(first) || p.bound {
			return
		}
		for _, other := range a.drainedPools.poolsFor(p.representative) {
			if other != first && applies(other) && !yield(other) {
				return
			}
		}
	}
}

func (a *analysis) drainsOf(p *pod, behaviors ...nodepool.DrainBehavior) []*pool {
	return slices.Collect(a.eachDrainOf(p, behaviors...))
}

// firstDrainOf returns the first pool of eachDrainOf, or nil.
func (a *analysis) firstDrainOf(p *pod, behaviors ...nodepool.DrainBehavior) *pool {
	for of := range a.eachDrainOf(p, behaviors...) {
		return of
	}
	return nil
}

// isConfinedTo reports whether a running pod is sure to be on one of the pools, wherever the scheduler put it. The
// pools must be among poolsOf(p).
func (a *analysis) isConfinedTo(p *pod, pools []*pool) bool {
	if len(pools) == 0 || len(pools) < len(a.poolsOf(p)) || p.node == "" {
		return false
	}
	return p.bound || !a.mayRunElsewhere(p) && !a.before.fitsNode(p.representative)
}

// mayRunElsewhere reports whether a pod may be on a node that the input does not have.
func (a *analysis) mayRunElsewhere(p *pod) bool {
	return a.OtherNodes || !p.bound && a.New.Has(p.workload) || len(a.Nodes) == 0 && p.mayRunOnControlPlane()
}

func loseAllNodes(pools []*pool) bool {
	return !slices.ContainsFunc(pools, func(p *pool) bool { return !p.losesAllNodes() })
}

// distinctPods drops each unbound pod that fits the same nodes as the one before it, and so would
// give the same answers.
func distinctPods(pods []*pod) []*pod {
	return slices.CompactFunc(slices.Clone(pods), func(a, b *pod) bool {
		return !a.bound && !b.bound && a.representative == b.representative && (a.node == "") == (b.node == "")
	})
}
