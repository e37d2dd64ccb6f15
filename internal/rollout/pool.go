package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/simulate"
)

// A verdict is what is known of a pool's drains, the best first.
type verdict int

const (
	notRehearsed verdict = iota
	completes
	timesOut
	mayBeBlocked
	// alwaysBlocked is a drain that ended in no rehearsal, though nothing proves that it cannot.
	alwaysBlocked
	blocked
)

// pool is a Change, with the sizes that a rehearsal goes from and to.
type pool struct {
	Change
	index int
	name  string
	// settings are the new ones, which reach the old machines too. They are nil if the
	// platform's way of removing nodes is not known.
	settings *nodepool.Rollout
	// size is the number of nodes at the start.
	size int

	verdict verdict
	// steps lead up to the first drain that stopped in a rehearsal, which was for the pod stoppedBy.
	steps     []report.RolloutStep
	stoppedBy *pod
}

func newPool(change Change) *pool {
	latest := cmp.Or(change.After, change.Before)
	p := &pool{Change: change, name: latest.Name, settings: latest.Rollout}
	switch {
	case change.Before == nil:
		p.Action, p.Held = report.Create, false
	case change.After == nil:
		p.Action, p.Held, p.size = report.Delete, false, change.Before.Size
	default:
		p.size = change.Before.Size
	}
	return p
}

func (a *analysis) addPool(change Change) {
	p := newPool(change)
	p.index = len(a.pools)
	if change.Before != nil {
		a.byName[change.Before.Name] = p
		for _, node := range change.Before.Nodes {
			a.byNode[node.Name] = p
		}
	}
	a.pools, a.byName[p.name] = append(a.pools, p), p
}

func (p *pool) hasNodes() bool { return p.Before != nil && len(p.Before.Nodes) > 0 }

// target returns the number of nodes at the end, if the autoscaler does nothing.
func (p *pool) target() int {
	switch {
	case p.After == nil:
		return 0
	case p.Before == nil:
		return p.After.Size
	case p.Action == report.None:
		return p.size
	case p.After.Replicas != nil && !equality.Semantic.DeepEqual(p.Before.Replicas, p.After.Replicas):
		return *p.After.Replicas
	case p.After.Node.Launch != nil && p.After.Replicas == nil: // a limit removes no node
		return p.size
	case p.After.Max >= p.Before.Max && p.Action != report.Replace: // nodes past the maximum are not this change's doing
		return max(p.size, p.After.Min)
	}
	return min(max(p.size, p.After.Min), p.After.Max)
}

func (p *pool) isReplaced() bool { return p.Action == report.Replace && !p.Held }

// losesAllNodes reports whether no node stays, however many the pool has.
func (p *pool) losesAllNodes() bool {
	switch {
	case p.Before == nil:
		return false
	case p.After == nil, p.isReplaced():
		return true
	}
	return p.target() == 0 && (p.size > 0 || p.After.Max == 0 && p.Before.Max > 0)
}

// leaving returns the number of nodes that go.
func (p *pool) leaving() int {
	if p.losesAllNodes() {
		return p.size
	}
	return max(p.size-p.target(), 0)
}

func (p *pool) losesNodes() bool { return p.losesAllNodes() || p.leaving() > 0 }

// mayLoseNodes is also true of a lower maximum, since the pool's size may yet be derived from the workloads.
func (p *pool) mayLoseNodes() bool {
	return p.losesNodes() || p.Before != nil && p.After.Max < p.Before.Max
}

// isDrained reports whether the pool loses nodes in a way that is known.
func (p *pool) isDrained() bool { return p.settings != nil && p.losesNodes() }

func (p *pool) limits() (surge, unavailable int) {
	if p.Action != report.Replace || p.settings == nil {
		return 0, p.leaving()
	}
	return p.limitsAt(p.target())
}

// limitsAt returns the surge and maxUnavailable for a size. The nodes that Only left out count
// towards a percentage too.
func (p *pool) limitsAt(size int) (surge, unavailable int) {
	return p.settings.Limits(size + p.staying)
}

// maxConcurrentDrains returns the most nodes that drain at one time.
func (p *pool) maxConcurrentDrains() int {
	surge, unavailable := p.limits()
	if !p.isReplaced() {
		return p.leaving()
	}
	return min(p.size, max(surge, p.size-p.target())+unavailable)
}

func (p *pool) peak() int {
	surge, _ := p.limits()
	return max(p.size, p.target()+min(surge, p.size))
}

func (p *pool) raiseVerdict(v verdict) {
	if p.uncertain {
		v = min(v, mayBeBlocked)
	}
	p.verdict = max(p.verdict, v)
}

// markMayNotEnd records a drain that may not end by itself. With a drain timeout, it ends then.
func (p *pool) markMayNotEnd() {
	if p.settings.DrainTimeout > 0 {
		p.raiseVerdict(timesOut)
	} else {
		p.raiseVerdict(mayBeBlocked)
	}
}

// rollout returns nil if no node goes.
func (p *pool) rollout() *report.Rollout {
	if !p.losesNodes() && (!p.Held || p.Action != report.Replace) {
		return nil
	}
	r := &report.Rollout{Nodes: p.leaving(), PeakNodes: p.peak() + p.staying, Steps: p.steps}
	r.MaxSurge, r.MaxUnavailable = p.limits()
	if !p.losesNodes() {
		r.Result, r.Nodes, r.PeakNodes = report.RolloutHeld, p.size, max(p.size, p.target())
		r.Summary = "leaves " + report.Plural(p.size, "node") + " out of date; held"
		return r
	}
	if p.Blocked {
		p.verdict = blocked
	}
	var outcome string
	r.Result, outcome = p.outcome()
	r.Summary = p.pace() + "; " + outcome
	return r
}

func (p *pool) pace() string {
	verb, nodes := "removes ", report.Plural(p.leaving(), "node")
	if p.isReplaced() {
		verb = "replaces "
	}
	if p.uncertain {
		verb += "some of "
	}
	switch {
	case p.size == 0 && p.Before.Max == nodepool.Unlimited:
		return verb + "the nodes that it has"
	case p.size == 0 && p.Before.Max > 0:
		return fmt.Sprintf("%s0 to %s", verb, report.Plural(p.Before.Max, "node"))
	case p.size == 0, p.settings == nil, !p.isReplaced() && p.leaving() == 1:
		return verb + nodes
	case !p.isReplaced():
		return verb + nodes + " at once"
	case p.maxConcurrentDrains() == 1:
		return fmt.Sprintf("%s%s, 1 at a time, %d at the peak", verb, nodes, p.peak()+p.staying)
	}
	return fmt.Sprintf("%s%s, up to %d at a time, %d at the peak", verb, nodes, p.maxConcurrentDrains(), p.peak()+p.staying)
}

func (p *pool) outcome() (report.RolloutResult, string) {
	switch p.verdict {
	case completes:
		return report.RolloutCompletes, "completes"
	case timesOut:
		return report.RolloutCompletes, "completes after a drain timeout"
	case mayBeBlocked:
		return report.RolloutUnknown, "may be blocked"
	case alwaysBlocked:
		return report.RolloutBlocked, "blocked in every rehearsal"
	case blocked:
		return report.RolloutBlocked, "blocked"
	}
	return report.RolloutUnknown, "the drain was not rehearsed"
}

// surgeFindings tells of the extra machines, for which there may be no quota or hardware.
func (p *pool) surgeFindings() report.Findings {
	if !p.isReplaced() || p.settings == nil {
		return nil
	}
	extra, when := p.peak()-max(p.size, p.target()), ""
	hasGPUs := slices.ContainsFunc([]string{gpu.NVIDIA, gpu.AMD, gpu.Intel}, p.After.Node.AlwaysHasGPUs)
	if p.size == 0 && hasGPUs && p.After.Max != nodepool.Unlimited { // it may well have nodes
		largest := min(p.Before.Max, p.After.Max)
		surge, _ := p.settings.Limits(largest)
		extra, when = min(surge, largest), "at the pool's largest, "
	}
	machines := report.Plural(extra, "extra machine")
	switch {
	case extra > 0 && hasGPUs:
		machines += " with GPUs"
	case extra <= 1:
		return nil
	}
	return report.Findings{p.After.Finding(report.Note, rules.RolloutSurge, p.settings.Location,
		when+"the rollout asks for "+machines+" at once", "check that the quota and the hosts have room for that")}
}

// checkSize warns of more nodes than can be simulated, and reports whether there are few enough.
func (a *analysis) checkSize() bool {
	total := 0
	for _, p := range a.pools {
		if total += max(p.size, p.target()); total > simulate.MaxStartingNodes {
			a.report(p, cmp.Or(p.After, p.Before).Locations.Pool.Finding(report.Warning, rules.NotEvaluated,
				fmt.Sprintf("the pools have more than the limit of %d nodes, so no rollout was rehearsed", simulate.MaxStartingNodes),
				"check the pool's replicas"))
			return false
		}
	}
	return true
}

// reportUnmatchedPools warns of a pool whose pods may be on Nodes that are not known to be its own.
func (a *analysis) reportUnmatchedPools() {
	workers := sets.New[string]()
	for _, node := range a.Nodes {
		if _, isControlPlane := node.Object.Labels[controlPlaneRole]; !isControlPlane && a.byNode[node.Object.Name] == nil {
			workers.Insert(node.Object.Name)
		}
	}
	others := slices.ContainsFunc(a.pods, func(p *pod) bool { return p.bound && workers.Has(p.node) })
	for _, p := range a.pools {
		switch {
		case !p.losesNodes():
		case p.settings == nil:
			a.report(p, cmp.Or(p.After, p.Before).Locations.Pool.Finding(report.Warning, rules.NotEvaluated,
				"how this pool's nodes are drained is not known, so the rollout was not rehearsed", ""))
		case others && !p.hasNodes() && (p.size > 0 || len(a.byNode) == 0 && p.Before.Node.Launch == nil):
			a.report(p, p.Before.Locations.Pool.Finding(report.Warning, rules.NotEvaluated,
				"no Node in the input is known to be of this pool, so the pods on its nodes were not drained",
				"give the pool's Nodes with all their labels and annotations, or give no Nodes"))
		case len(a.Set.Workloads) > 0 || len(a.pods) > 0:
			p.raiseVerdict(completes)
		}
	}
}
