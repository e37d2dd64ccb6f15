package rollout

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Only narrows a replacement to the nodes of these names. The pool's other Nodes then count as in no
// pool. Unless the input has each of them, any node may be one that goes, and no harm is certain.
func (c Change) Only(names []string) Change {
	going := sets.New(names...)
	nodes := slices.DeleteFunc(slices.Clone(c.Before.Nodes), func(node *corev1.Node) bool { return !going.Has(node.Name) })
	if len(names) == 0 || len(nodes) < len(names) {
		c.uncertain = true
		return c
	}
	before, after := *c.Before, *c.After
	c.staying = before.Size - len(nodes)
	before.Nodes, before.Size = nodes, len(nodes)
	if after.Replicas != nil {
		size := max(*after.Replicas-c.staying, 0)
		before.Replicas, after.Replicas, after.Min, after.Max = nil, &size, size, size
	}
	c.Before, c.After = &before, &after
	return c
}
