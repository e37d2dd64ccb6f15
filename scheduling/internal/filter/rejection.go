package filter

import (
	"strconv"

	"github.com/nodekit/nodekit/scheduling/internal/bitset"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// This file runs the filters in their order.

// The reasons for a Rejection, which package scheduling documents.
const (
	ReasonNodeName        = "node-name"
	ReasonUnschedulable   = "unschedulable"
	ReasonNodeSelector    = "node-selector"
	ReasonNodeAffinity    = "node-affinity"
	ReasonTaint           = "taint"
	ReasonVolumeTopology  = "volume-topology"
	ReasonResources       = "resources"
	ReasonVolumeLimit     = "volume-limit"
	ReasonHostPort        = "host-port"
	ReasonTopologySpread  = "topology-spread"
	ReasonPodAntiAffinity = "pod-anti-affinity"
	ReasonPodAffinity     = "pod-affinity"
)

// A Rejection is the first filter that keeps a pod out. It is worded only on
// demand, from the node and the Topology as they are then.
type Rejection struct {
	// Reason is empty if the pod passes every filter.
	Reason string
	At     Candidate

	pod       *Pod
	available *Available
	check     *Check
}

// OnNode runs the filters on a node. The constraints may be nil.
func (p *Pod) OnNode(c *Constraints, n *Node) Rejection {
	r := Rejection{At: n.Candidate(), pod: p, available: &n.Available}
	if !n.admits(p.NodeRules) && !p.NodeRules.namesAnother(n.Template) {
		r.Reason = ReasonUnschedulable
	} else {
		r.run(c)
	}
	return r
}

// OnNewNode runs the filters on a node that holds only its daemons. The constraints may be nil.
func (p *Pod) OnNewNode(c *Constraints, at Candidate) Rejection {
	r := Rejection{At: at, pod: p, available: &at.Template.Available}
	r.run(c)
	return r
}

func (r *Rejection) run(c *Constraints) {
	pod, left := r.pod.Requests, r.available
	switch {
	case !r.pod.NodeRules.Allowed.Has(r.At.Template.Index) || !r.pod.NodeRules.toleratesAdded(r.At.Template):
		r.Reason = r.pod.NodeRules.reasonAt(r.At.Template)
	case left.Holds(pod):
		if r.check = c.Failed(r.At); r.check != nil {
			r.Reason = r.check.reason()
		}
	case left.shortfall(pod) > 0:
		r.Reason = ReasonResources
	case !left.HoldsOther(pod.Other) || left.overAttached(pod) >= 0:
		r.Reason = ReasonVolumeLimit
	default:
		r.Reason = ReasonHostPort
	}
}

// reasonAt says why a template is not allowed.
func (r *NodeRules) reasonAt(t *Template) string {
	switch {
	case r.namesAnother(t):
		return ReasonNodeName
	case !r.selectorMet.Has(t.Index):
		return ReasonNodeSelector
	case !r.Selected.Has(t.Index):
		return ReasonNodeAffinity
	case r.tolerated.Has(t.Index) && r.toleratesAdded(t):
		return ReasonVolumeTopology
	}
	return ReasonTaint
}

func (c *Check) reason() string {
	switch c.Kind {
	case podspec.Affinity:
		return ReasonPodAffinity
	case podspec.Spread:
		return ReasonTopologySpread
	}
	return ReasonPodAntiAffinity
}

// OnPool runs the filters on the node that a pool would add to the Snapshot, whatever its limits.
// It returns the cheapest instance type of the best Rank or, if none passes, the one that comes closest.
func (p *Pod) OnPool(c *Constraints, s *Snapshot, pool *Pool) Rejection {
	var best *Template
	var bestRank Rank
	maxWeight := p.maxWeight(c, pool)
	for i := range p.NodeRules.Allowed.Between(pool.bounds()) {
		t := s.Templates[i]
		if !t.Holds(p.Requests) {
			continue
		}
		rank := p.Rank(c, s.Next(t))
		if best != nil && rank.Compare(bestRank) >= 0 || c.Failed(s.Next(t)) != nil {
			continue
		}
		best, bestRank = t, rank
		if rank.Weight == maxWeight && !rank.Uncertain {
			break
		}
	}
	if best == nil {
		return p.OnNewNode(c, s.Next(p.closest(c, s, pool)))
	}
	return Rejection{At: s.Next(best), pod: p}
}

// closest returns the instance type that passes the most filters, and then lacks the least.
func (p *Pod) closest(c *Constraints, s *Snapshot, pool *Pool) *Template {
	closest, least := p.NodeRules.Closest(pool), -1.0
	for i := range p.NodeRules.Allowed.Between(pool.bounds()) {
		t := s.Templates[i]
		var distance float64
		switch {
		case !t.Holds(p.Requests):
			distance = 2 + t.shortfall(p.Requests)
		case c.Failed(s.Next(t)).Kind != podspec.Affinity:
			distance = 1
		}
		if least < 0 || distance < least {
			closest, least = t, distance
		}
	}
	return closest
}

// Closest returns the cheapest instance type of the pool among those that pass the most of the rules.
func (r *NodeRules) Closest(pool *Pool) *Template {
	if len(pool.Templates) > 1 {
		for _, set := range [...]bitset.Set{r.Allowed, r.Selected, r.selectorMet} {
			if t := pool.firstIn(set); t != nil {
				return t
			}
		}
	}
	return pool.Templates[0]
}

// OnTemplate runs only the filters on labels, taints and the name.
func (p *Pod) OnTemplate(t *Template) Rejection {
	r := Rejection{At: Candidate{Template: t}, pod: p}
	if !p.NodeRules.Allowed.Has(t.Index) {
		r.Reason = p.NodeRules.reasonAt(t)
	}
	return r
}

func (p *Pool) firstIn(set bitset.Set) *Template {
	start, end := p.bounds()
	for i := range set.Between(start, end) {
		return p.Templates[i-start]
	}
	return nil
}

// Describe returns a predicate with the figures, such as "is cordoned". For the node that a
// pool would add, it also returns the instance type that the predicate is about.
func (r Rejection) Describe(asPool bool) (*Template, string) {
	if asPool && (r.Reason == ReasonNodeSelector || r.Reason == ReasonNodeAffinity) {
		r.At.Template = r.pod.NodeRules.closestMatch(r.At.Template.Pool)
	}
	return r.At.Template, r.describe()
}

func (r *Rejection) describe() string {
	switch r.Reason {
	case ReasonNodeName:
		return r.describeNodeName()
	case ReasonUnschedulable:
		return "is cordoned"
	case ReasonNodeSelector:
		return r.describeNodeSelector()
	case ReasonNodeAffinity:
		return r.describeNodeAffinity()
	case ReasonTaint:
		return r.describeTaints()
	case ReasonVolumeTopology:
		return r.describeVolumeTopology()
	case ReasonResources:
		return r.describeResources()
	case ReasonVolumeLimit:
		return r.describeVolumeLimit()
	case ReasonHostPort:
		return r.describeHostPort()
	case ReasonTopologySpread:
		return r.describeSpread()
	case ReasonPodAntiAffinity:
		return r.describeAntiAffinity()
	case ReasonPodAffinity:
		return r.describeAffinity()
	}
	return "takes the pod"
}

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

func count(n int, noun string) string { return strconv.Itoa(n) + " " + plural(n, noun) }
