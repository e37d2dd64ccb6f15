package rollout

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/scheduling"
)

// withDetailsFromNodes adds to each pool the labels and resources that its Nodes have and its definition lacks.
// Whatever added them is assumed to add them to new nodes too. A label that differs among the Nodes is unknown.
func (a *analysis) withDetailsFromNodes(pools []scheduling.Pool) []scheduling.Pool {
	pools = slices.Clone(pools)
	for i := range pools {
		described, p := &pools[i], a.byName[pools[i].Name]
		if !p.hasNodes() {
			continue
		}
		addLabelsOfNodes(described, p)
		if described.Allocatable != nil && (p.After == nil || p.After.Node.Machine == p.Before.Node.Machine) {
			described.Allocatable = sizeOfNodes(described.Allocatable, p)
		}
	}
	return pools
}

func addLabelsOfNodes(described *scheduling.Pool, p *pool) {
	nodes, keys := p.Before.Nodes, sets.New[string]()
	for _, node := range nodes {
		keys.Insert(slices.Collect(maps.Keys(node.Labels))...)
	}
	keys = keys.Difference(sets.KeySet(p.Before.Node.AllLabels())).Delete(corev1.LabelHostname)
	added := map[string]string{}
	described.UnknownLabels = slices.Clone(described.UnknownLabels)
	for _, key := range sets.List(keys) {
		value := nodes[0].Labels[key]
		differs := func(node *corev1.Node) bool {
			own, has := node.Labels[key]
			return !has || own != value
		}
		// A pool that chooses its machines may choose otherwise next time.
		if p.Before.Node.Launch != nil || slices.ContainsFunc(nodes, differs) {
			described.UnknownLabels = append(described.UnknownLabels, key)
		} else {
			added[key] = value
		}
	}
	maps.Copy(added, described.Labels)
	described.Labels = added
}

// sizeOfNodes adds the resources that only the Nodes of a pool list. Unless the change resizes
// the pool's nodes, what they report also replaces the size that was worked out for them.
func sizeOfNodes(estimate corev1.ResourceList, p *pool) corev1.ResourceList {
	least := corev1.ResourceList{}
	for _, node := range p.Before.Nodes {
		for name, amount := range node.Status.Allocatable {
			if other, listed := least[name]; !listed || amount.Cmp(other) < 0 {
				least[name] = amount
			}
		}
	}
	size := maps.Clone(least)
	maps.Copy(size, estimate)
	resized := p.After != nil && !nodepool.SameResources(p.Before.Node.Allocatable, p.After.Node.Allocatable)
	// A rollout that is under way, or held, leaves Nodes of an earlier machine.
	isOtherMachine := func(node *corev1.Node) bool {
		own, defined := node.Labels[corev1.LabelInstanceTypeStable], p.Before.Node.InstanceType
		return own != "" && defined != "" && own != defined || !node.Status.Allocatable.Cpu().Equal(*least.Cpu())
	}
	if !resized && !slices.ContainsFunc(p.Before.Nodes, isOtherMachine) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
			if amount, listed := least[name]; listed {
				size[name] = amount
			}
		}
	}
	return size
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
