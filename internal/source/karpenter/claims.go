package karpenter

import (
	"cmp"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
)

// claim is a node that a pool has, from its NodeClaim or else from its Node.
type claim struct {
	// name is the Node's, or the NodeClaim's until it has one.
	name   string
	labels map[string]string
	// fromNode is set if the labels are the Node's, to which others may have added.
	fromNode bool
	// node is nil if the input has none.
	node *corev1.Node
}

// readClaims returns the launched nodes of each pool, by its name.
func readClaims(in *nodepool.Input) (map[string][]claim, error) {
	byName := map[string]claim{}
	var errs []error
	for _, d := range slices.Concat(in.Documents, in.Others) {
		if d.APIVersion != apiVersion || d.Kind != "NodeClaim" {
			continue
		}
		var metadata metav1.ObjectMeta
		errs = append(errs, manifest.Decode(d, &metadata, "metadata"))
		name := cmp.Or(d.Root.Get("status", "nodeName").Value(), d.Name)
		if _, seen := byName[name]; !seen && metadata.Labels[corev1.LabelInstanceTypeStable] != "" {
			byName[name] = claim{name: name, labels: metadata.Labels}
		}
	}
	for _, d := range in.Documents {
		if d.APIVersion == apiVersion && d.Kind == "NodeClaim" {
			in.Used.Insert(d)
		}
	}
	for _, node := range in.Nodes {
		c, claimed := byName[node.Name]
		if !claimed {
			c = claim{name: node.Name, labels: node.Labels, fromNode: true}
		}
		c.node = node
		byName[node.Name] = c
	}
	byPool := map[string][]claim{}
	for _, c := range byName {
		if pool := c.labels[labelNodePool]; pool != "" {
			byPool[pool] = append(byPool[pool], c)
		}
	}
	return byPool, errors.Join(errs...)
}

func (p *pool) takeNodes(claims []claim) {
	p.claims = slices.SortedFunc(slices.Values(claims), func(a, b claim) int { return cmp.Compare(a.name, b.name) })
	for _, c := range p.claims {
		if c.node != nil {
			p.Nodes = append(p.Nodes, c.node)
		}
	}
	p.Size = max(len(claims), p.Root(p.Document).Get("status", "nodes").Int(0, 0))
}
