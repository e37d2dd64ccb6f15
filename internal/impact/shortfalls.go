package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/scheduling"
)

// A shortfall is a workload that still has a pool, and more unplaced pods than it had.
type shortfall struct {
	*judgement
	// shrank is the best of the workload's own pools that was lost or shrank, if one did.
	shrank string
}

func (a *analysis) reportShortfalls(ctx context.Context, shortfalls []shortfall, moreUnplaced unplacedByPool) error {
	// Where room was short already, packing anew may only leave out another workload's pods instead.
	shortfalls = slices.DeleteFunc(shortfalls, func(s shortfall) bool { return s.shrank == "" && moreUnplaced.of(s.now.Feasible[0].Pool).pods <= 0 })
	// The engine says of a pool at its maximum only that it is full, so the cause is found by trial.
	byTaints, err := a.improvedBy(ctx, shortfalls, honorTaints)
	if err != nil {
		return err
	}
	byTopology, err := a.improvedBy(ctx, shortfalls, dropTopologyRules)
	if err != nil {
		return err
	}
	for _, s := range shortfalls {
		switch {
		case byTaints[s.index]:
			s.report("spec.topologySpreadConstraints",
				"its topology spread counts nodes whose taints it does not tolerate, and those stay empty",
				"set nodeTaintsPolicy: Honor in its topologySpreadConstraints")
		case byTopology[s.index]:
			s.report("", s.topologyCause(), "keep enough nodes and zones for its spread and affinity, or loosen those")
		default:
			s.report("", s.fullPools(), "raise the maximum size of a pool that it fits, or add one")
		}
	}
	return nil
}

// improvedBy returns the workloads that have more pods placed once their own are edited.
func (a *analysis) improvedBy(ctx context.Context, shortfalls []shortfall, edit func(*corev1.PodSpec) (changed bool)) (map[int]bool, error) {
	edited := map[int]*corev1.Pod{}
	for _, s := range shortfalls {
		if pod := s.Pod.DeepCopy(); edit(&pod.Spec) {
			edited[s.index] = pod
		}
	}
	if len(edited) == 0 {
		return nil, nil
	}
	solution, err := a.after.SolveWith(ctx, edited)
	if err != nil {
		return nil, err
	}
	improved := map[int]bool{}
	for _, s := range shortfalls {
		unplaced, _ := solution.Unplaced(s.index)
		improved[s.index] = edited[s.index] != nil && unplaced < s.now.unplaced
	}
	return improved, nil
}

func honorTaints(spec *corev1.PodSpec) (changed bool) {
	for i := range spec.TopologySpreadConstraints {
		c := &spec.TopologySpreadConstraints[i]
		if c.NodeTaintsPolicy == nil || *c.NodeTaintsPolicy != corev1.NodeInclusionPolicyHonor {
			c.NodeTaintsPolicy, changed = new(corev1.NodeInclusionPolicyHonor), true
		}
	}
	return changed
}

func dropTopologyRules(spec *corev1.PodSpec) (changed bool) {
	changed = len(spec.TopologySpreadConstraints) > 0
	spec.TopologySpreadConstraints = nil
	if a := spec.Affinity; a != nil && (a.PodAffinity != nil || a.PodAntiAffinity != nil) {
		a.PodAffinity, a.PodAntiAffinity, changed = nil, nil, true
	}
	return changed
}

const mostCauses = 3

func (s shortfall) topologyCause() string {
	var causes []string
	for _, r := range s.now.example.Rejections() {
		if len(causes) < mostCauses && r.Reason != scheduling.ReasonPoolFull && hasPool(s.now.Feasible, r.Pool) {
			causes = append(causes, r.Message())
		}
	}
	return cmp.Or(strings.Join(causes, "; "), "there is room, but its topology spread or pod affinity rules out each node that its pools may have")
}

func (s shortfall) fullPools() string {
	var causes []string
	for _, fit := range s.now.Feasible[:min(len(s.now.Feasible), mostCauses)] {
		if p := s.is[fit.Pool].After; len(limitsOf(p)) > 0 {
			causes = append(causes, fit.Pool+" is at its limits")
		} else {
			causes = append(causes, fmt.Sprintf("%s is full at %s", fit.Pool, report.Plural(p.Max, "node")))
		}
	}
	if more := len(s.now.Feasible) - len(causes); more > 0 {
		causes = append(causes, "no room on "+report.Plural(more, "other pool"))
	}
	return strings.Join(causes, "; ")
}

// report points at a field of the pod, or else at the number of replicas.
func (s shortfall) report(field, cause, fix string) {
	if field == "" {
		field = s.CountField()
	} else {
		field = s.Field(field)
	}
	placed := s.Replicas - s.now.unplaced
	message := fmt.Sprintf("%s has room for %d of %s", s.Object(), placed, report.Plural(s.Replicas, "replica"))
	if s.then.replicas > 0 {
		message += fmt.Sprintf(", and had it for %d", s.then.replicas-s.then.unplaced)
	}
	message += ": " + cause
	severity := report.Warning
	if elsewhere := s.otherPlaces(); elsewhere != "" {
		message += "; " + elsewhere
	} else if placed == 0 {
		severity = report.Error
	}
	finding := s.Finding(severity, rules.ReplicasUnplaced, field, message, fix)
	finding.Pool, finding.Cause = s.now.Feasible[0].Pool, cause
	if s.shrank != "" {
		finding.Pool = s.nameOf(s.shrank)
	}
	s.findings = append(s.findings, finding)
}

// unplacedByPool has how many more pods lack room than before. Pools that serve one such
// workload share a count, so that a gain elsewhere cannot hide a loss.
type unplacedByPool map[string]*unplacedCount

type unplacedCount struct {
	pods       int
	mergedInto *unplacedCount
}

func (u unplacedByPool) of(pool string) *unplacedCount {
	at := cmp.Or(u[pool], &unplacedCount{})
	for at.mergedInto != nil {
		at = at.mergedInto
	}
	u[pool] = at
	return at
}

func (u unplacedByPool) add(fits []scheduling.Fit, pods int) {
	if pods == 0 {
		return
	}
	shared := u.of(fits[0].Pool)
	shared.pods += pods
	for _, fit := range fits[1:] {
		if other := u.of(fit.Pool); other != shared {
			shared.pods, other.mergedInto = shared.pods+other.pods, shared
		}
	}
}
