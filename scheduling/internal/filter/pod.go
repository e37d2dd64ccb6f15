package filter

import (
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A Pod is a pod to be placed, or a class of them, compiled against a Cluster.
type Pod struct {
	Spec *podspec.Pod
	*Requests
	NodeRules *NodeRules
	// Caveats are what is not evaluated, those of Spec included.
	Caveats []podspec.Caveat
}

// NewPod takes the result of NewNodeRules for the pod's rules, which many pods can share.
func (c *Cluster) NewPod(spec *podspec.Pod, rules *NodeRules) *Pod {
	p := &Pod{Spec: spec, Requests: c.newRequests(spec), NodeRules: rules}
	p.Caveats = slices.Concat(rules.Caveats, c.topologyCaveats(p), spec.Caveats)
	return p
}

// NodeRules are the rules of a pod that depend on the node alone, evaluated
// against every template. A label that a pool cannot know counts in its favour.
type NodeRules struct {
	spec  *podspec.NodeRules
	index *templateIndex

	// Allowed pass everything. Selected pass the selector and the required affinity.
	Allowed, Selected bitset.Set
	// selectorMet pass the selector, and tolerated have no hard taint in the way.
	selectorMet, tolerated bitset.Set
	// uncertain are not sure to be selected, given the labels that are known.
	uncertain bitset.Set
	// softTaints[n] have more than n PreferNoSchedule taints that are not tolerated.
	softTaints      []bitset.Set
	preferences     []preference
	toleratesCordon bool

	Caveats []podspec.Caveat
}

// NewNodeRules takes valid rules.
func (c *Cluster) NewNodeRules(spec *podspec.NodeRules) *NodeRules {
	r := &NodeRules{spec: spec, index: &c.index, toleratesCordon: toleratesCordon(spec.Tolerations)}
	m := matcher{templateIndex: &c.index}
	r.matchRequired(&m)
	r.matchTaints()
	r.Allowed = r.Selected.Clone()
	r.Allowed.And(r.tolerated)
	r.matchNodeName()
	r.matchVolumes(&m)
	r.matchPreferred(&m)
	r.Caveats = m.appendCaveats(r.Caveats, r.Allowed)
	return r
}
