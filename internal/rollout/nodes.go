package rollout

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/scheduling"
)

// withWhatNodesShow gives each pool what its Nodes have and its definition does not explain. Something
// else added that, and is taken to do so again. A label that differs among them is not known.
func (a *analysis) withWhatNodesShow(pools []scheduling.Pool) []scheduling.Pool {
	pools = slices.Clone(pools)
	for i := range pools {
		described, p := &pools[i], a.byName[pools[i].Name]
		if !p.hasNodes() {
			continue
		}
		nodes, defined := p.Before.Nodes, p.Before.Node.AllLabels()
		added := map[string]string{}
		described.UnknownLabels = slices.Clone(described.UnknownLabels)
		for key, value := range nodes[0].Labels {
			if _, explained := defined[key]; explained || key == corev1.LabelHostname {
				continue
			}
			// A pool that chooses its machines may choose otherwise next time.
			if p.Before.Node.Launch != nil || slices.ContainsFunc(nodes, func(n *corev1.Node) bool { return n.Labels[key] != value }) {
				described.UnknownLabels = append(described.UnknownLabels, key)
			} else {
				added[key] = value
			}
		}
		maps.Copy(added, described.Labels)
		described.Labels = added
		if described.Allocatable != nil && (p.After == nil || p.After.Node.Machine == p.Before.Node.Machine) {
			resources := corev1.ResourceList{}
			maps.Copy(resources, nodes[0].Status.Allocatable)
			maps.Copy(resources, described.Allocatable)
			described.Allocatable = resources
		}
	}
	return pools
}

// changedInPlace returns a Node that stays with the labels and taints that its pool gains, and without those that it loses.
func changedInPlace(node scheduling.Node, p *pool) scheduling.Node {
	if p == nil || !p.changesInPlace() {
		return node
	}
	before, after := &p.Before.Node, &p.After.Node
	object := node.Object.DeepCopy()
	object.Labels = map[string]string{}
	maps.Copy(object.Labels, node.Object.Labels)
	for key := range before.Labels {
		delete(object.Labels, key)
	}
	maps.Copy(object.Labels, after.Labels)
	object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(t corev1.Taint) bool {
		return slices.ContainsFunc(before.Taints, func(old corev1.Taint) bool { return old.MatchTaint(&t) })
	})
	object.Spec.Taints = nodepool.ValidTaints(slices.Concat(after.Taints, object.Spec.Taints))
	node.Object = object
	return node
}

func (p *pool) changesInPlace() bool {
	if p.Before == nil || p.Held || p.losesAllNodes() {
		return false
	}
	return !maps.Equal(p.Before.Node.Labels, p.After.Node.Labels) || !slices.Equal(p.Before.Node.Taints, p.After.Node.Taints)
}
