package scheduling

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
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
// daemons, whether or not the pool may still grow. Rules between pods see the
// nodes that the cluster starts with, and their pods. The error is that of [Validate].
func (s *Scheduler) Explain(pod *corev1.Pod) (Explanation, field.ErrorList) {
	return s.explain(pod, s.pools)
}

// ExplainNodes says which of [Cluster.Nodes] could take the pod now, beside
// the pods that they have. The error is that of [Validate].
func (s *Scheduler) ExplainNodes(pod *corev1.Pod) (Explanation, field.ErrorList) {
	return s.explain(pod, s.sites[len(s.pools):])
}

func (s *Scheduler) explain(pod *corev1.Pod, sites []*site) (Explanation, field.ErrorList) {
	if errs := Validate(pod, nil); len(errs) > 0 {
		return Explanation{}, errs
	}
	c := s.newClass(pod, s.newNodeRules(&pod.Spec), newPodRules(pod), func(string) bool { return true })
	_, all := s.newTopology([]*class{c}, true)
	ties := all[0]
	spotAt := func(at *site) spot { return spot{at, len(s.start), at.isPool()} }

	type ranked struct {
		rank
		site       *site
		efficiency float64
	}
	feasible := make([]ranked, 0, len(sites))
	var causes []cause
	var left room
	result := Explanation{NotEvaluated: c.caveats}
	for i, at := range sites {
		why := cause{index: &s.index, class: c, at: spotAt(at), left: &at.vacancy}
		if reason := why.reject(ties); reason != "" {
			if causes == nil {
				causes, result.Rejected = make([]cause, 0, len(sites)-i), make([]Rejection, 0, len(sites)-i)
			}
			causes = append(causes, why)
			result.Rejected = append(result.Rejected, causes[len(causes)-1].rejection(reason))
			continue
		}
		fit := ranked{rank: c.nodeRules.rankAt(at), site: at}
		if ties != nil {
			fit.weight += metWeight(ties.softSite, why.at)
		}
		if at.isPool() {
			left.copyFrom(&at.room)
			left.subtract(c.demand, 1)
			fit.efficiency = s.efficiency(at, &left)
		} else if fit.weight += c.nodeRules.weightAt(at, true); ties != nil {
			fit.weight += metWeight(ties.softHost, why.at)
		}
		feasible = append(feasible, fit)
	}
	slices.SortFunc(feasible, func(a, b ranked) int {
		if order := a.compare(b.rank); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(b.site.priority(), a.site.priority()), cmp.Compare(b.efficiency, a.efficiency), a.site.index-b.site.index)
	})
	result.Feasible = slices.Grow(result.Feasible, len(feasible))
	for _, fit := range feasible {
		steps := joinSteps(c.nodeRules.stepsAt(fit.site), ties.appendSteps(nil, spotAt(fit.site)))
		result.Feasible = append(result.Feasible, Fit{fit.site.poolName(), fit.site.nodeName(), steps})
	}
	return result, nil
}
