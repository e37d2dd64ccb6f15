package scheduling

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
)

// Explanation says where one pod could run. Each pool, or each node, is in
// exactly one of Feasible and Rejected.
type Explanation struct {
	// Feasible has the best place first.
	Feasible []Fit
	// Rejected is sorted by pool priority and then by name.
	Rejected     []Rejection
	NotEvaluated []Caveat
}

// Fit is a pool or a node that could run a pod.
type Fit struct {
	// Pool is empty for a node that is in none, and Node is empty for a pool.
	Pool, Node string
	// Steps are what the pod gives up there.
	Steps []Step
}

// Explain says which pools could run the pod on a node that holds only its
// daemons, whether or not the pool may still grow. A pool with instance types
// is judged by the best of them. Rules between pods see the nodes that the
// cluster starts with, and their pods. The error is that of [Validate].
func (s *Scheduler) Explain(pod *corev1.Pod) (Explanation, field.ErrorList) {
	start := s.cluster.Start
	return s.explain(pod, len(start.Pools), func(i int, p *filter.Pod, c *filter.Constraints) cause {
		return cause{Rejection: p.OnPool(c, start, start.Pools[i]), asPool: true}
	})
}

// ExplainNodes says which of [Cluster.Nodes] could take the pod now, beside
// the pods that they have. The error is that of [Validate].
func (s *Scheduler) ExplainNodes(pod *corev1.Pod) (Explanation, field.ErrorList) {
	start := s.cluster.Start
	return s.explain(pod, len(start.Templates)-len(start.Simulated), func(i int, p *filter.Pod, c *filter.Constraints) cause {
		return cause{Rejection: p.OnNode(c, start.Nodes[i])}
	})
}

// explain asks for a verdict on each of a number of places.
func (s *Scheduler) explain(
	object *corev1.Pod, places int, verdict func(int, *filter.Pod, *filter.Constraints) cause,
) (Explanation, field.ErrorList) {
	if errs := Validate(object, nil); len(errs) > 0 {
		return Explanation{}, errs
	}
	pod := s.compile(object)
	topology, _ := filter.NewTopology(context.Background(), s.cluster.Start, []*filter.Pod{pod}, false) // it is never cancelled
	constraints := topology.Constraints[0]

	feasible := make([]rankedPlace, 0, places)
	var causes []cause
	result := Explanation{NotEvaluated: newCaveats(pod.Caveats)}
	for i := range places {
		why := verdict(i, pod, constraints)
		if why.Reason == "" {
			feasible = append(feasible, newRankedPlace(pod, constraints, why.At))
			continue
		}
		if causes == nil {
			causes, result.Rejected = make([]cause, 0, places-i), make([]Rejection, 0, places-i)
		}
		causes = append(causes, why)
		result.Rejected = append(result.Rejected, causes[len(causes)-1].rejection(why.At.Template.NodeName()))
	}
	slices.SortFunc(feasible, rankedPlace.compare)
	result.Feasible = slices.Grow(result.Feasible, len(feasible))
	for _, place := range feasible {
		t := place.Template
		steps := newSteps(pod.NodeRules, t, constraints.AppendUnmet(nil, place.Candidate))
		result.Feasible = append(result.Feasible, Fit{Pool: t.PoolName(), Node: t.NodeName(), Steps: steps})
	}
	return result, nil
}

type rankedPlace struct {
	filter.Candidate
	rank filter.Rank
	// cost is zero for a node that exists.
	cost float64
}

func newRankedPlace(pod *filter.Pod, c *filter.Constraints, at filter.Candidate) rankedPlace {
	place := rankedPlace{Candidate: at, rank: pod.Rank(c, at)}
	if at.New {
		place.cost = at.Template.InstanceType.Cost
	} else {
		place.rank.Weight += pod.HostWeight(c, at)
	}
	return place
}

func (a rankedPlace) compare(b rankedPlace) int {
	if order := a.rank.Compare(b.rank); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(b.Template.Priority(), a.Template.Priority()), cmp.Compare(a.cost, b.cost), a.Template.Index-b.Template.Index)
}
