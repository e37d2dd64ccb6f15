package scheduling

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Solve places a batch of pods on the nodes that there are, and on as few new
// ones as it can find a way to. Pods of higher priority are placed first, and
// no pod is preempted. A pod that is invalid or fits nowhere is reported in the
// solution and does not hold up the others. The only error is the context's.
//
// Pods are told apart by namespace, name and UID. A pod with spec.nodeName can
// go only to that existing node; if it is bound already, it belongs in
// [Node.Pods]. The pods may share their maps and slices.
func (s *Scheduler) Solve(ctx context.Context, pods []*corev1.Pod) (*Solution, error) {
	classes, err := s.classify(ctx, pods)
	if err != nil {
		return nil, err
	}
	valid := make([]*class, 0, len(classes))
	for i, c := range classes {
		if i%checkInterval == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if c.invalid == nil {
			s.measure(c)
			valid = append(valid, c)
		}
	}
	slices.SortFunc(valid, compareClasses)

	best := s.bestRun(ctx, valid, len(pods))
	if slices.ContainsFunc(valid, (*class).prefersHosts) {
		best = best.capHostPreferences(valid, len(pods))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return best.solution(classes, len(pods)), nil
}

func compareClasses(a, b *class) int {
	switch {
	case a.priority != b.priority:
		return cmp.Compare(b.priority, a.priority)
	case a.size != b.size:
		return cmp.Compare(b.size, a.size)
	}
	return strings.Compare(a.key, b.key)
}

// bestRun tries the orders that could pay off.
func (s *Scheduler) bestRun(ctx context.Context, classes []*class, pods int) *run {
	best := s.settle(ctx, classes, mixed)
	try := func(order order) {
		if ctx.Err() != nil {
			return
		}
		if other := s.settle(ctx, classes, order); other.outcome().compare(best.outcome()) < 0 {
			best = other
		}
	}
	if best.wasTight() && slices.ContainsFunc(classes, func(c *class) bool { return c.choices != classes[0].choices }) {
		try(choosyFirst)
	}
	if len(classes) > 1 && best.wasLoose() && best.affordsFirstFit(pods) {
		try(largestFirst)
	}
	if len(best.nodes) > len(s.start)+1 && classes[0].priority != classes[len(classes)-1].priority && s.hasChoiceOfSize() {
		return best.sizeAcrossPriorities(classes)
	}
	return best
}

// hasChoiceOfSize reports whether pools of one priority differ in size.
func (s *Scheduler) hasChoiceOfSize() bool {
	for i := 1; i < len(s.pools); i++ {
		if a, b := s.pools[i-1], s.pools[i]; a.priority() == b.priority() && !a.allocatable.equal(&b.allocatable) {
			return true
		}
	}
	return false
}

// sizeAcrossPriorities tries the nodes that the batch would get if its pods had
// one priority. A run chooses pools for one priority at a time, so a few
// important pods get small nodes where they could have shared a large one.
func (r *run) sizeAcrossPriorities(classes []*class) *run {
	if r.ctx.Err() != nil {
		return r
	}
	copies, flat := make([]class, len(classes)), make([]*class, len(classes))
	for i, c := range classes {
		copies[i], flat[i] = *c, &copies[i]
		copies[i].priority = 0
	}
	slices.SortFunc(flat, compareClasses)
	sized := r.settle(r.ctx, flat, mixed)
	if r.ctx.Err() != nil || sized.outcome().cost >= r.outcome().cost {
		return r
	}
	other := r.converge(r.ctx, classes, plan{ahead: sized.added(), nodesOnly: true})
	if other.isSettled() && other.outcome().compare(r.outcome()) < 0 {
		return other
	}
	return r
}

func (r *run) affordsFirstFit(pods int) bool {
	return len(r.groups) <= firstFitBudget*(pods+1000)/max(len(r.nodes), 1)
}

func (s *Scheduler) measure(c *class) {
	var reference *site
	for _, t := range c.nodeRules.tiers {
		for _, pool := range t.pools {
			if pool.limit > 0 && pool.holds(c.demand) {
				c.choices++
				reference = cmp.Or(reference, pool)
			}
		}
	}
	if len(s.sites) > len(s.pools) {
		for i := range c.nodeRules.allowed.all() {
			if at := s.sites[i]; !at.isPool() && at.holds(c.demand) {
				c.choices++
				reference = cmp.Or(reference, at)
			}
		}
	}
	if reference != nil {
		c.size = share(c.cpu, reference.allocatable.cpu) + share(c.memory, reference.allocatable.memory)
	}
}

func share(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

// An order is a way to go through the pods of one priority. None is best for every batch.
type order int

const (
	// mixed packs together the pods that want the same pools. It is usually the cheapest.
	mixed order = iota
	// choosyFirst keeps a pod that has a choice from taking the last room of one that has none.
	choosyFirst
	// largestFirst is first-fit by decreasing CPU, which is hard to beat when memory is of no concern.
	largestFirst
)

// firstFitBudget is the number of looks at a node, for each pod, that largestFirst may cost.
const firstFitBudget = 64

// An outcome is what runs are compared by.
type outcome struct {
	// losses has, for each priority from the highest, the unplaced pods and then the soft taints tolerated.
	losses []int
	// weight leaves out the preferences on hosts, which hostWeight adds up.
	weight, hostWeight int
	cost               float64
}

func (r *run) outcome() outcome {
	o := outcome{weight: r.weight, hostWeight: r.hostWeight}
	for i := range r.groups {
		if i == 0 || r.groups[i].priority != r.groups[i-1].priority {
			o.losses = append(o.losses, 0, 0)
		}
		o.losses[len(o.losses)-2] += r.groups[i].left
		o.losses[len(o.losses)-1] += r.groups[i].softTaints
	}
	// Adding up by pool gives the same nodes the same cost, in whichever order they came.
	added := make([]int, len(r.pools))
	for _, pool := range r.added() {
		added[pool.index]++
	}
	for i, pool := range r.pools {
		o.cost += float64(float64(added[i]) * worth(pool.allocatable.cpu, pool.allocatable.memory))
	}
	return o
}

// compare is negative when o is the better. The dearer of two has to meet more
// preferences both with those on hosts and without them.
func (o outcome) compare(other outcome) int {
	weight := cmp.Compare(other.weight+other.hostWeight, o.weight+o.hostWeight)
	cost := cmp.Compare(o.cost, other.cost)
	if weight == -cost && weight != cmp.Compare(other.weight, o.weight) {
		weight = 0
	}
	return cmp.Or(slices.Compare(o.losses, other.losses), weight, cost)
}

// leftSomeOut reports whether a pod is unplaced that would have had a place by itself.
func (r *run) leftSomeOut() bool {
	for i := range r.groups {
		if g := &r.groups[i]; g.left > 0 && g.choices > 0 {
			return true
		}
	}
	return false
}

// wasTight reports whether pods competed for room that is limited.
func (r *run) wasTight() bool {
	return r.leftSomeOut() || len(r.start) > 0 && (len(r.nodes) > len(r.start) || r.softTaints > 0) ||
		slices.ContainsFunc(r.pools, func(pool *site) bool { return pool.limit > 0 && r.sizes[pool.index] >= pool.limit })
}

// wasLoose reports whether a tighter packing could be worth looking for.
func (r *run) wasLoose() bool {
	idle, used := 0.0, 0
	for _, n := range r.nodes {
		if n.placed > 0 {
			size := &n.site.allocatable
			idle += max(min(share(n.cpu, size.cpu), share(n.memory, size.memory), share(n.pods, size.pods)), 0)
			used++
		}
	}
	return r.leftSomeOut() || len(r.nodes) > len(r.start) && idle >= max(1, float64(used)/100)
}
