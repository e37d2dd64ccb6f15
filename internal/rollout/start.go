package rollout

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling"
)

// start is the cluster as the rollout begins.
type start struct {
	// empty has the nodes with their bound pods, and placed has the other pods too, each on its pod.node.
	empty, placed *scheduling.Simulation
	// unbound are the pods that placed has added, in an order that their rules allow.
	unbound []*pod
	// all has the names of the nodes, and nodes has them by pool.
	all    []string
	nodes  map[*pool][]string
	poolOf map[string]*pool
	// typeOf has the instance type that replaces each node, where its pool has several.
	typeOf map[string]string
}

// findStart places the pods that are not bound on the old pools, which gives those their sizes.
func (a *analysis) findStart(ctx context.Context) error {
	nodes := a.runningNodes()
	oldPools := slices.Clone(a.Before.Pools)
	for i := range oldPools {
		p := a.byName[oldPools[i].Name]
		oldPools[i].MinNodes, oldPools[i].MaxNodes = p.size, new(max(p.size, p.Before.Max))
	}
	unbound := slices.DeleteFunc(slices.Clone(a.pods), func(p *pod) bool { return p.bound })
	objects := objectsOf(unbound)
	scheduler, err := a.compile(withoutExceededLimits(a.withDetailsFromNodes(oldPools), nodes), nodes)
	if err != nil {
		return err
	}
	solution, err := scheduler.Solve(ctx, objects)
	if err != nil {
		return err
	}
	for name, added := range solution.NewNodes {
		a.byName[name].size += added
	}
	oldPools, newPools := a.withDetailsFromNodes(oldPools), a.withDetailsFromNodes(a.newPools(oldPools))
	if err := a.compileEmptyClusters(oldPools, newPools, nodes); err != nil {
		return err
	}
	names, err := a.addNodes(oldPools, newPools, nodes, solution, objects)
	if err != nil {
		return err
	}
	a.start.placed = a.start.empty.Clone()
	for _, i := range solution.Order {
		// A change in place may keep the pod off its node. It then starts as pending.
		p, node := unbound[i], names[solution.Pods[i].Node.Name]
		if _, err := a.start.placed.PlaceOn(p.object, node); err == nil {
			p.node, a.start.unbound = node, append(a.start.unbound, p)
			p.setReadiness(a.start.placed)
		}
	}
	return ctx.Err()
}

// runningNodes returns the Nodes with their pods, but for those that are on their way out.
func (a *analysis) runningNodes() []scheduling.Node {
	pods := map[string][]*corev1.Pod{}
	for _, listed := range a.Set.Pods {
		pods[listed.Node] = append(pods[listed.Node], listed.Pod)
	}
	nodes := slices.SortedFunc(slices.Values(a.Nodes), func(a, b scheduling.Node) int { return cmp.Compare(a.Object.Name, b.Object.Name) })
	for i := range nodes {
		node := &nodes[i]
		node.Pods = pods[node.Object.Name]
		slices.SortFunc(node.Pods, func(a, b *corev1.Pod) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
		if p := a.byNode[node.Object.Name]; p != nil {
			node.Pool = p.Before.Name
		}
	}
	return nodes
}

// withoutExceededLimits lets a pool that is above its limits start with all its nodes. It cannot grow.
func withoutExceededLimits(pools []scheduling.Pool, nodes []scheduling.Node) []scheduling.Pool {
	pools = slices.Clone(pools)
	for i, unlisted := range pools {
		if len(unlisted.Limits) == 0 {
			continue
		}
		for _, node := range nodes {
			if node.Pool == unlisted.Name {
				unlisted.MinNodes--
			}
		}
		if unlisted.MinNodes <= 0 {
			continue
		}
		if _, errs := scheduling.New(scheduling.Cluster{Pools: []scheduling.Pool{unlisted}}); len(errs) > 0 {
			pools[i].Limits, pools[i].MaxNodes = nil, new(pools[i].MinNodes)
		}
	}
	return pools
}

// newPools returns the pools that nodes are added to. One that is held stays as it was.
func (a *analysis) newPools(oldPools []scheduling.Pool) []scheduling.Pool {
	old := make(map[*pool]scheduling.Pool, len(oldPools))
	for _, described := range oldPools {
		old[a.byName[described.Name]] = described
	}
	pools := slices.Clone(a.After.Pools)
	for i := range pools {
		p := a.byName[pools[i].Name]
		if described, existed := old[p]; existed && p.Held {
			pools[i] = described
		}
		pools[i].Name, pools[i].MinNodes, pools[i].MaxNodes = p.name, 0, new(max(p.target(), p.After.Max))
	}
	return pools
}

func (a *analysis) compileEmptyClusters(oldPools, newPools []scheduling.Pool, nodes []scheduling.Node) (err error) {
	var inNoPool, staying []scheduling.Node
	for _, node := range nodes {
		p := a.byNode[node.Object.Name]
		if p == nil {
			inNoPool = append(inNoPool, node)
		}
		if p == nil || !p.losesAllNodes() {
			staying = append(staying, changedInPlace(node, p))
		}
	}
	if a.before, err = a.newEmptyCluster(oldPools, inNoPool); err != nil {
		return err
	}
	if a.after, err = a.newEmptyCluster(newPools, staying); err != nil {
		return err
	}
	a.drainedPools = a.before
	drained := slices.DeleteFunc(slices.Clone(oldPools), func(p scheduling.Pool) bool { return !a.byName[p.Name].isDrained() })
	if len(drained) < len(oldPools) {
		a.drainedPools, err = a.newEmptyCluster(drained, nil)
	}
	return err
}

// addNodes makes the simulation that all rehearsals start from. It returns the name there of each node of the solution.
func (a *analysis) addNodes(
	oldPools, newPools []scheduling.Pool, nodes []scheduling.Node, solution *scheduling.Solution, pending []*corev1.Pod,
) (map[string]string, error) {
	// A simulated node that is to go comes from a pool of its own, which the autoscaler is never asked to grow.
	pools, origin := slices.Clone(newPools), map[*pool]string{}
	for _, described := range oldPools {
		p := a.byName[described.Name]
		origin[p] = p.name
		if p.losesAllNodes() {
			for a.byName[origin[p]] != nil {
				origin[p] += "-old"
			}
			described.Name, described.MinNodes = origin[p], 0
			pools, a.byName[described.Name] = append(pools, described), p
		}
	}
	nodes = slices.Clone(nodes)
	for i := range nodes {
		if p := a.byNode[nodes[i].Object.Name]; p != nil {
			nodes[i] = changedInPlace(nodes[i], p)
			nodes[i].Pool = origin[p]
		}
	}
	scheduler, err := a.compile(pools, nodes)
	if err != nil {
		return nil, err
	}
	s := &start{empty: scheduler.Simulate(pending...), nodes: map[*pool][]string{}, poolOf: map[string]*pool{}, typeOf: map[string]string{}}
	names := make(map[string]string, len(solution.Nodes))
	replacements := newReplacementTypes(newPools, a.LabelKeys)
	for _, planned := range solution.Nodes {
		name, p := planned.Name, a.byName[planned.Pool]
		if !planned.Existing {
			if name, err = s.empty.AddNode(origin[p], planned.InstanceType); err != nil {
				return nil, err
			}
		}
		names[planned.Name], s.poolOf[name] = name, p
		if p != nil && p.isReplaced() {
			s.typeOf[name] = replacements.of(p.name, &planned)
		}
		s.all, s.nodes[p] = append(s.all, name), append(s.nodes[p], name)
	}
	a.start = s
	return names, nil
}
