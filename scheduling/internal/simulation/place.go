package simulation

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A Verdict is how a pod fares on a node, or on one more node of a pool.
type Verdict struct {
	filter.Rejection
	// Node is empty for a pool.
	Node string
	// Limit says what keeps a pool from adding a node that passes the filters.
	Limit string
	// Rank and Unmet are set where the filters pass.
	Rank  filter.Rank
	Unmet []*podspec.Rule
}

// Fits reports whether the pod can go there.
func (v *Verdict) Fits() bool { return v.Reason == "" && v.Limit == "" }

// Compile returns the pod as the filters see it, or else why it is invalid.
// The methods of this file take only valid pods.
func (s *Simulation) Compile(p *Pod) (*filter.Pod, field.ErrorList) {
	in := s.registry.compile(p)
	return in.Pod, in.invalid
}

func (s *Simulation) judge(p *filter.Pod, c *filter.Constraints, n *filter.Node) Verdict {
	v := Verdict{Rejection: s.live.OnNode(p, c, n), Node: s.Name(n)}
	if v.Fits() {
		v.Rank, v.Unmet = p.Rank(c, v.At), c.AppendUnmet(nil, v.At)
		v.Rank.Weight += p.HostWeight(c, v.At)
	}
	return v
}

func (s *Simulation) bind(p *Pod, n *filter.Node) {
	s.setNode(n.With(s.registry.compile(p).replacement))
	s.setStatus(p, p.statusOncePlaced())
}

// Place puts a pod that is on no node on the best one, if there is any.
func (s *Simulation) Place(p *Pod) (Verdict, bool) { return s.place(p, nil) }

func (s *Simulation) place(p *Pod, except sets.Set[int]) (Verdict, bool) {
	in := s.registry.compile(p)
	c := s.live.Constraints(in.Pod)
	n := s.live.Find(in.Pod, c, except)
	if n == nil {
		return Verdict{}, false
	}
	v := s.judge(in.Pod, c, n)
	s.bind(p, n)
	return v, true
}

// PlaceOn puts a pod that is on no node on this one, if it fits.
func (s *Simulation) PlaceOn(p *Pod, n *filter.Node) Verdict {
	in := s.registry.compile(p)
	v := s.judge(in.Pod, s.live.Constraints(in.Pod), n)
	if v.Fits() {
		s.bind(p, n)
	}
	return v
}

// Grow puts a pod that is on no node on a new one: of the best rank, then the highest pool priority, then the lowest cost.
func (s *Simulation) Grow(p *Pod, pools []*filter.Pool) (best Verdict, found bool) {
	in := s.registry.compile(p)
	for _, pool := range pools {
		if v := s.onPool(in.Pod, pool); v.Fits() && (!found || Compare(v, best) < 0) {
			best, found = v, true
		}
	}
	if found {
		n := s.AddNode(best.At.Template)
		s.bind(p, n)
		best.Node = s.Name(n)
	}
	return best, found
}

// Compare orders the places where a pod fits as Place and Grow do, the best first.
func Compare(a, b Verdict) int {
	x, y := a.At.Template, b.At.Template
	if order := a.Rank.Compare(b.Rank); order != 0 || a.Node != "" {
		return cmp.Or(order, b.At.Node-a.At.Node)
	}
	return cmp.Or(cmp.Compare(y.Priority(), x.Priority()), cmp.Compare(x.InstanceType.Cost, y.InstanceType.Cost), x.Index-y.Index)
}

// onPool returns the best instance type that the pool may add or, failing that, the one that comes closest.
func (s *Simulation) onPool(p *filter.Pod, pool *filter.Pool) Verdict {
	best := Verdict{Rejection: p.OnPool(nil, &s.live.Snapshot, pool)}
	if best.Reason != "" {
		return best
	}
	// Only the preferences about other pods can add to the rank that a type has by itself.
	top, preferred := best.At.Template, s.live.Constraints(p).Preferred.MaxWeight()
	tried := false
	mayBeBetter := func(t *filter.Template) bool {
		rank := p.NodeRules.Rank(t)
		rank.Weight += preferred
		return !tried || !best.Fits() || rank.Compare(best.Rank) < 0
	}
	for _, t := range pool.Templates {
		if !p.NodeRules.Allowed.Has(t.Index) || !t.Holds(p.Requests) || !mayBeBetter(t) {
			continue
		}
		if tried && best.Reason == "" && !s.live.CanAdd(t) {
			continue
		}
		v := Verdict{Limit: s.live.DescribeLimit(t)}
		v.Rejection, v.Rank, v.Unmet = s.live.OnNewNode(p, t)
		if !tried || v.isBetter(&best) {
			best, tried = v, true
		}
		if !mayBeBetter(top) {
			break
		}
	}
	return best
}

func (v *Verdict) isBetter(other *Verdict) bool {
	if v.Fits() && other.Fits() {
		return v.Rank.Compare(other.Rank) < 0
	}
	return v.Fits() || v.Reason == "" && other.Reason != ""
}

// OnNodes judges each node.
func (s *Simulation) OnNodes(p *Pod) []Verdict {
	return s.withoutPod(p, func(pod *filter.Pod) (verdicts []Verdict) {
		c := s.live.Constraints(pod)
		for _, n := range s.Nodes() {
			verdicts = append(verdicts, s.judge(pod, c, n))
		}
		return verdicts
	})
}

// OnPools judges one more node of each pool.
func (s *Simulation) OnPools(p *Pod) []Verdict {
	return s.withoutPod(p, func(pod *filter.Pod) (verdicts []Verdict) {
		for _, pool := range s.live.Pools {
			verdicts = append(verdicts, s.onPool(pod, pool))
		}
		return verdicts
	})
}

// withoutPod asks about a pod that is on a node as if it had been evicted, so that it is not in its own way.
func (s *Simulation) withoutPod(p *Pod, ask func(*filter.Pod) []Verdict) (verdicts []Verdict) {
	s.try(func() {
		s.Remove(p)
		verdicts = ask(s.registry.compile(p).Pod)
	})
	return verdicts
}
