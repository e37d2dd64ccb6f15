package binpack

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A Pass looks for a better run than the best so far, and returns one of the two.
type Pass struct {
	Name    string
	improve func(s *solver, best *run) *run
}

// Passes returns the passes in their order. TestEachPassIsNeeded has a batch for each that is worse off without it.
func Passes() []Pass {
	return []Pass{
		// Other strategies.
		{"one-at-a-time", (*solver).tryOneAtATime},
		{"most-constrained-first", (*solver).tryMostConstrainedFirst},
		{"largest-first", (*solver).tryLargestFirst},
		{"largest-types", (*solver).tryLargestTypes},
		{"across-priorities", (*solver).tryAcrossPriorities},
		// Repairs, for pods that a topology spread kept from a node that the final set of nodes allows.
		{"without-absent-nodes", (*solver).retryWithoutAbsentNodes},
		{"without-nodes-ahead", (*solver).retryWithoutNodesAhead},
		{"on-all-nodes", (*solver).retryOnAllNodes},
		{"untainted-pools", (*solver).retryUntaintedPools},
		{"unschedulable", (*solver).retryUnschedulable},
		// This one solves the batch anew, with all the passes above.
		{"without-host-preferences", (*solver).tryWithoutHostPreferences},
		// This one comes last, since any other may end on a run that needs it.
		{"cheaper-types", (*solver).retryOnCheaperTypes},
	}
}

// smallBatch is the number of pods up to which another run is cheap, and saving one node is worth it.
const smallBatch = 500

// tryOneAtATime places the pods that have rules about other pods first and one at a time. They can then choose among
// pools that bulk packing treats as separate subproblems.
func (s *solver) tryOneAtATime(best *run) *run {
	if !best.packedRules || !best.hasLosses() && (s.pods > smallBatch || !best.grew()) {
		return best
	}
	return best.better(s.converge(s.firstPlan(strategy{oneAtATime: true})))
}

// tryMostConstrainedFirst helps where pods with many choices have used up the nodes of pods with few.
func (s *solver) tryMostConstrainedFirst(best *run) *run {
	tight := best.hasLosses() || best.grew() && len(s.start.Nodes) > 0
	if !tight || !slices.ContainsFunc(s.classes, func(c class) bool { return c.choices != s.classes[0].choices }) {
		return best
	}
	return best.better(s.converge(s.firstPlan(strategy{mostConstrainedFirst: true, oneAtATime: best.oneAtATime})))
}

// firstFitBudget is the number of node checks for each pod that largestFirst may cost.
const firstFitBudget = 64

func (s *solver) affordsFirstFit(best *run) bool {
	return len(s.classes) <= firstFitBudget*(s.pods+1000)/max(len(best.Nodes), 1)
}

// tryLargestFirst tries first-fit decreasing. It helps where interleaving left nodes partly idle, or where the nodes
// are nearly enough for the batch.
func (s *solver) tryLargestFirst(best *run) *run {
	sequential := slices.ContainsFunc(best.groups, func(g group) bool { return g.search != nil })
	if len(s.classes) < 2 || !s.affordsFirstFit(best) || !best.leftSomeOut() && (!sequential || !best.hasIdleCapacity()) {
		return best
	}
	return best.better(s.converge(s.firstPlan(strategy{largestFirst: true})))
}

// hasIdleCapacity reports whether the run added nodes, and its unused capacity comes to at least one
// node and 1% of all.
func (r *run) hasIdleCapacity() bool {
	idle, used := 0.0, 0
	for _, n := range r.Nodes {
		if size := &n.Template.Allocatable; r.placed[n.Index] > 0 {
			idle += max(min(share(n.CPU, size.CPU), share(n.Memory, size.Memory), share(n.Pods, size.Pods)), 0)
			used++
		}
	}
	return r.grew() && idle >= max(1, float64(used)/100)
}

// tryLargestTypes is for a pool that used up its nodes on instance types that are cheap but small.
func (s *solver) tryLargestTypes(best *run) *run {
	if !best.hasLosses() || !slices.ContainsFunc(s.growable, func(t *filter.Template) bool {
		return len(t.Pool.Templates) > 1 && best.Headroom(t.Pool)[0] <= 0
	}) {
		return best
	}
	st := best.strategy
	st.largestTypes = true
	return best.better(s.converge(s.firstPlan(st)))
}

// tryAcrossPriorities packs the batch as if its pods had one priority. A run adds nodes for one
// priority at a time, so a few important pods get small nodes where they could have shared a large one.
func (s *solver) tryAcrossPriorities(best *run) *run {
	if !best.grew() || s.classes[s.sorted[0]].priority == s.classes[s.sorted[len(s.sorted)-1]].priority {
		return best
	}
	flat := s.converge(s.firstPlan(strategy{ignorePriority: true}))
	if flat == nil || best.better(flat) == best {
		return best
	}
	if !flat.hasLosses() { // no pod took another's place, so only the order must change
		slices.SortStableFunc(flat.bindings, func(a, b Binding) int {
			return cmp.Compare(s.classes[b.Class].priority, s.classes[a.Class].priority)
		})
		if ordered := s.replay(flat); ordered != nil {
			return best.better(ordered)
		}
	}
	return best.better(s.converge(plan{ahead: flat.added(), nodesOnly: true}))
}

// retryWithoutAbsentNodes repeats the run with spreads counting only its final nodes. A pod may have been left out,
// or put under a soft taint, because of a domain that never got a node, or got one too late for minDomains.
func (s *solver) retryWithoutAbsentNodes(best *run) *run {
	if !best.hasLosses() {
		return best
	}
	cameLate := len(best.added()) > len(best.ahead) && s.hasRule(func(r podspec.Rule) bool { return r.MinDomains > 1 })
	if !cameLate && !best.countedAbsentNodes() {
		return best
	}
	return best.notWorse(s.converge(plan{strategy: best.strategy, ahead: best.added(), nodesOnly: true}))
}

// retryWithoutNodesAhead repeats the run with no node added ahead, since such a node may have kept a pod out.
func (s *solver) retryWithoutNodesAhead(best *run) *run {
	if len(best.ahead) == 0 || !best.leftSomeOut() {
		return best
	}
	return best.notWorse(s.converge(plan{strategy: best.strategy, nodesOnly: true, cautious: true}))
}

// retryOnAllNodes repeats the run with all of its nodes added ahead. Pods that prefer separate hosts are placed
// first, and so could not use the nodes that were added later.
func (s *solver) retryOnAllNodes(best *run) *run {
	added := best.added()
	if len(best.unmet) == 1 || len(added) <= len(best.ahead) || !s.hasRule(isHostPreference) {
		return best
	}
	other := s.converge(plan{strategy: best.strategy, ahead: added, nodesOnly: best.nodesOnly})
	if other == nil || len(other.added()) > len(added) {
		return best
	}
	return best.notWorse(other)
}

// maxProbes bounds the runs that a pass spends on trying single nodes, or changes of instance type.
const maxProbes = 32

// retryUntaintedPools repeats a cautious run with a node ahead of each instance type
// that it refused to add, and that would have spared a pod a soft taint.
func (s *solver) retryUntaintedPools(best *run) *run {
	if !best.cautious || !best.displacedSome() {
		return best
	}
	for i, probes := 0, 0; i < len(s.growable) && probes < maxProbes; i++ {
		t := s.growable[i]
		if !best.CanAdd(t) || !best.Invalidates(t) || !slices.ContainsFunc(best.bindings, func(b Binding) bool {
			pod := s.classes[b.Class].Pod
			return pod.NodeRules.Allowed.Has(t.Index) && t.Holds(pod.Requests) &&
				pod.NodeRules.Rank(t).SoftTaints < pod.NodeRules.Rank(best.Nodes[b.Node].Template).SoftTaints
		}) {
			continue
		}
		probes++
		next := s.converge(plan{strategy: best.strategy, ahead: append(best.added(), t), nodesOnly: true, cautious: true})
		if next == nil {
			break
		}
		if next.losesLessThan(best) {
			best, i = next, -1
		}
	}
	return best
}

// retryUnschedulable tries the unplaced pods once more, on the run's final nodes. A cautious run also refuses some
// nodes that would do no harm, so it then tries adding each of those.
func (s *solver) retryUnschedulable(best *run) *run {
	if !best.leftSomeOut() || !best.cautious && !best.countedAbsentNodes() {
		return best
	}
	best = cmp.Or(s.replay(best), best)
	for i, probes := 0, 0; i < len(s.growable) && probes < maxProbes && s.ctx.Err() == nil; i++ {
		t := s.growable[i]
		if !best.CanAdd(t) || !slices.ContainsFunc(best.sequential.waiting, func(g *group) bool {
			return g.Pod.OnNewNode(g.Constraints, best.Next(t)).Reason == ""
		}) {
			continue
		}
		probes++
		if next := best.better(s.replay(best, t)); next != best {
			best, i = next, -1
		}
	}
	return best
}

// retryOnCheaperTypes makes the changes of instance type that rightsize skipped, and offers the capacity that they
// free to the pods that did not get their first choice.
func (s *solver) retryOnCheaperTypes(best *run) *run {
	st := best.strategy
	for probes := 0; probes < maxProbes && best.hasLosses() && best.retype(false); probes++ {
		best = s.retryUnschedulable(cmp.Or(s.replay(best), best))
		if !best.hasLosses() {
			break
		}
		other := s.converge(plan{strategy: st, ahead: best.added(), nodesOnly: true})
		if other != nil && other.losesLessThan(best) {
			best = s.retryUnschedulable(other)
		}
	}
	return best
}

// maxDeferrals bounds how often replay retries the bindings that are not valid yet.
const maxDeferrals = 8

// replay repeats a run's placements with extra nodes and without unused ones, and goes
// on with the pods that are left. It returns nil if a placement no longer holds.
func (s *solver) replay(from *run, extra ...*filter.Template) *run {
	r := s.newRun(plan{ahead: append(from.added(), extra...), nodesOnly: true, cautious: true})
	if r == nil {
		return nil
	}
	moved, kept := make([]*filter.Node, len(from.Nodes)), r.Nodes
	for i, n := range from.Nodes {
		if !from.isUnused(n) {
			moved[i], kept = kept[0], kept[1:]
		}
	}
	pending := from.bindings
	for range maxDeferrals {
		var deferred []Binding
		for _, b := range pending {
			g, n := &r.groups[b.Class], moved[b.Node]
			for ; b.Count > 0 && g.Failed(n.Candidate()) == nil && !r.cancelled(); b.Count-- {
				r.commit(g, n, 1)
			}
			if b.Count > 0 {
				deferred = append(deferred, b)
			}
		}
		pending = deferred
	}
	if len(pending) > 0 {
		return nil
	}
	for _, i := range s.sorted {
		if g := &r.groups[i]; g.left > 0 && g.choices > 0 {
			r.wait(g)
		}
	}
	r.retryWaiting()
	if r.stopped {
		return nil
	}
	r.rightsize()
	return r
}

func isHostPreference(r podspec.Rule) bool { return r.Soft && r.OnHost() }

// packingNoise is the share of the cost by which two packings differ by chance. No preference is
// given up to save less than that.
const packingNoise = 0.01

// tryWithoutHostPreferences makes sure that preferences by hostname cost nothing. No node is added for them, but
// pods that spread out can leave no node with enough capacity for a large pod. If the batch does better without
// them, it returns the run that meets most of them at that cost.
func (s *solver) tryWithoutHostPreferences(best *run) *run {
	if len(best.added()) == 0 && !best.hasLosses() {
		return best
	}
	stripped := s.withoutHostPreferences()
	if stripped == nil {
		return best
	}
	plain := stripped.solve()
	isAffordable := func(r *run) bool {
		o := r.outcome()
		o.cost *= 1 - packingNoise
		return plain.outcome().compare(o) >= 0
	}
	if plain == nil || isAffordable(best) {
		return best
	}
	if apart := s.converge(s.firstPlan(strategy{keepApart: true})); apart != nil && !apart.hasLosses() && isAffordable(apart) {
		return apart
	}
	best = cmp.Or(s.replay(plain), best)
	for _, st := range []strategy{{}, {largestFirst: true}} {
		if s.ctx.Err() != nil || st.largestFirst && !s.affordsFirstFit(best) {
			break
		}
		if other := s.converge(plan{strategy: st, ahead: plain.added(), nodesOnly: true}); other.needsNoRepair() {
			best = best.better(other)
		}
	}
	return best
}

// withoutHostPreferences returns nil if there are none.
func (s *solver) withoutHostPreferences() *solver {
	var stripped *solver
	for i := range s.classes {
		pod := s.classes[i].Pod
		if pod.NodeRules.MaxHostWeight() == 0 && !slices.ContainsFunc(pod.Spec.Rules, isHostPreference) {
			continue
		}
		if stripped == nil {
			stripped = new(*s)
			stripped.classes = slices.Clone(s.classes)
		}
		pod = new(*pod)
		pod.Spec, pod.NodeRules = new(*pod.Spec), pod.NodeRules.WithoutHostPreferences()
		pod.Spec.Rules = slices.DeleteFunc(slices.Clone(pod.Spec.Rules), isHostPreference)
		stripped.classes[i].Pod = pod
	}
	return stripped
}
