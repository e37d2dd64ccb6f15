package rollout

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/scheduling"
)

// All rehearsals together simulate about workBudget pods and nodes. So a small cluster is rehearsed
// many times, and a large one twice.
const (
	workBudget        = 10_000
	minRuns, manyRuns = 2, 64
)

// observations are what the rehearsals found.
type observations struct {
	// stalls has the first for each budget, by its index.
	stalls []*stall
	// outages are those of the first rehearsal, by the app's index.
	outages []outage
	// unplaced are the pods that had no node at its end, by pod.representative.
	unplaced map[*corev1.Pod][]*pod
}

// run is one rehearsal.
type run struct {
	*analysis
	sim *scheduling.Simulation
	// random is nil in the first rehearsal, which takes the nodes in order and lets the engine place the pods.
	random *rand.Rand
	// fastMachines is set if a new node is ready before a drain gets anywhere. Usually it is the other way round.
	fastMachines bool
	// anyNode is set if a pod may go to an old node though a new one has room.
	anyNode bool
	// slowCordon is set if nodes that go at once are cordoned one by one, so that a pod can move from one to the next.
	slowCordon bool

	machines []*machines
	// newNodes and allNodes are the nodes to choose from at random. Some may be gone.
	newNodes, allNodes []string
	drains
	pending
	ordered
	observations
	// isReady is by the pod's index, and ready counts those pods for each app.
	isReady []bool
	ready   []int
	err     error
}

// runAll rehearses the rollout with several placements, orders and timings.
func (a *analysis) runAll(ctx context.Context) (observations, error) {
	runs := 1 // only a budget makes the end of a drain depend on them
	if len(a.budgets) > 0 {
		runs = min(max(workBudget/(len(a.pods)+len(a.start.all)+1), minRuns), manyRuns)
	}
	var all observations
	stopped := make([]int, len(a.pools))
	for i := range runs {
		r := a.newRun(i)
		if err := r.run(ctx); err != nil {
			return all, err
		}
		if i == 0 {
			all = r.observations
			all.unplaced = r.groups
		}
		for b, s := range r.stalls {
			all.stalls[b] = cmp.Or(all.stalls[b], s)
		}
		for _, m := range r.machines {
			if m.stoppedBy != nil && m.pool.stoppedBy == nil {
				m.pool.steps, m.pool.stoppedBy = m.steps, m.stoppedBy
			}
			if m.stalled {
				stopped[m.index]++
			}
		}
	}
	for _, p := range a.pools {
		if stopped[p.index] == runs && p.settings.DrainTimeout == 0 {
			p.raiseVerdict(alwaysBlocked)
		}
	}
	return all, nil
}

func (a *analysis) newRun(number int) *run {
	r := &run{
		analysis: a, allNodes: slices.Clone(a.start.all), isReady: make([]bool, len(a.pods)), ready: make([]int, len(a.apps)),
		ordered:      ordered{notCreated: map[*app]map[*pod]bool{}},
		drains:       drains{draining: map[string]*drain{}, queues: make([]evictionQueue, len(a.budgets))},
		observations: observations{stalls: make([]*stall, len(a.budgets)), outages: make([]outage, len(a.apps))},
	}
	if number > 0 {
		r.random = rand.New(rand.NewPCG(uint64(number), 0)) //nolint:gosec // the same input must give the same plan
		variant := number / int(placements)
		r.fastMachines, r.anyNode = variant%2 == 1, variant%4 >= 2
		r.slowCordon = r.anyNode && variant%8 >= 4
	}
	r.sim = a.start.place(placement(number)%placements, r.random)
	for _, p := range a.pools {
		r.machines = append(r.machines, r.newMachines(p))
	}
	for _, p := range a.pods {
		if p.startsReady() {
			r.isReady[p.index] = true
			r.ready[p.app.index]++
		} else if p.node == "" {
			r.addPending(p)
		}
	}
	return r
}

// run always ends: each turn cordons or deletes a node, moves a pod off a draining one
// for good, creates or places a pod, or adds one of a bounded number of nodes.
func (r *run) run(ctx context.Context) error {
	for r.err == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		for _, m := range r.machines {
			r.scale(m)
		}
		r.cordon()
		if r.fastMachines && r.finishStarting() {
			continue
		}
		evicted := r.evict()
		switch {
		case r.deleteDrained(), evicted, len(r.uncordoned) > 0, r.createInOrder(), r.finishStarting(), r.retryPending(true):
		case len(r.draining) > 0:
			r.forcePastBlocker()
		default:
			return r.err
		}
	}
	return r.err
}

// recordError keeps an error of the simulation. Any such error is a bug in this package.
func (r *run) recordError(err error) { r.err = errors.Join(r.err, err) }

// record adds a step to the drawing of a pool's rollout, which keeps the first and the last few.
func (m *machines) record(event string) {
	const first, most = 2, 6
	if m.stoppedBy != nil || !m.isDrained() {
		return
	}
	step := report.RolloutStep{Number: 1, Old: len(m.old), Draining: m.draining, Starting: m.starting, New: m.ready, Event: event}
	if len(m.steps) > 0 {
		last := &m.steps[len(m.steps)-1]
		if last.Old == step.Old && last.Draining == step.Draining && last.Starting == step.Starting && last.New == step.New {
			last.Event = event
			return
		}
		step.Number += last.Number
	}
	if len(m.steps) == most {
		m.steps = slices.Delete(m.steps, first, first+1)
	}
	m.steps = append(m.steps, step)
}
