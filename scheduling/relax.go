package scheduling

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/toleration"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// Step is one thing that a pod gives up to run in a place. A list of steps has
// the unmet preferences first, in the order of the kinds below, and the soft
// taints last. It is empty when the pod gives up nothing.
type Step struct {
	Kind StepKind
	// Index is the place of a dropped rule in its list in the pod's spec, and
	// Weight is its weight.
	Index  int
	Weight int32
	// Taint is set for [StepTolerateTaint] alone.
	Taint corev1.Taint
}

// StepKind says what a [Step] gives up.
type StepKind string

const (
	// StepDropPodAffinity drops a preferred pod affinity term.
	StepDropPodAffinity StepKind = "drop-pod-affinity"
	// StepDropPodAntiAffinity drops a preferred pod anti-affinity term.
	StepDropPodAntiAffinity StepKind = "drop-pod-anti-affinity"
	// StepDropNodeAffinity drops a preferred node affinity term.
	StepDropNodeAffinity StepKind = "drop-node-affinity"
	// StepDropSpread drops a ScheduleAnyway topology spread constraint.
	StepDropSpread StepKind = "drop-spread"
	// StepTolerateTaint tolerates a PreferNoSchedule taint.
	StepTolerateTaint StepKind = "tolerate-taint"
)

// String describes the step in a phrase.
func (s Step) String() string {
	what := string(s.Kind)
	switch s.Kind {
	case StepTolerateTaint:
		return "tolerate " + s.Taint.ToString()
	case StepDropSpread:
		return fmt.Sprintf("drop ScheduleAnyway spread constraint %d", s.Index)
	case StepDropPodAffinity:
		what = "pod affinity"
	case StepDropPodAntiAffinity:
		what = "pod anti-affinity"
	case StepDropNodeAffinity:
		what = "node affinity"
	}
	return fmt.Sprintf("drop preferred %s term %d (weight %d)", what, s.Index, s.Weight)
}

// Relax returns a copy of the pod without the preferences that the steps drop,
// and with a toleration for each of their taints. The steps must come from an
// answer about this pod. It never loosens a hard rule, whatever the steps say.
func Relax(pod *corev1.Pod, steps []Step) *corev1.Pod {
	if pod == nil {
		return nil
	}
	pod = pod.DeepCopy()
	spec := &pod.Spec
	if a := spec.Affinity; a != nil {
		if a.PodAffinity != nil {
			drop(&a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution, steps, StepDropPodAffinity)
		}
		if a.PodAntiAffinity != nil {
			drop(&a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution, steps, StepDropPodAntiAffinity)
		}
		if a.NodeAffinity != nil {
			drop(&a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution, steps, StepDropNodeAffinity)
		}
	}
	drop(&spec.TopologySpreadConstraints, slices.DeleteFunc(slices.Clone(steps), func(s Step) bool {
		return uint(s.Index) >= uint(len(spec.TopologySpreadConstraints)) || spec.TopologySpreadConstraints[s.Index].WhenUnsatisfiable != corev1.ScheduleAnyway
	}), StepDropSpread)
	for _, s := range steps {
		if s.Kind == StepTolerateTaint && s.Taint.Effect == corev1.TaintEffectPreferNoSchedule && !filter.Tolerates(spec.Tolerations, &s.Taint) {
			spec.Tolerations = append(spec.Tolerations, toleration.For(s.Taint))
		}
	}
	return pod
}

func drop[T any](list *[]T, steps []Step, kind StepKind) {
	var kept []T
	for i, item := range *list {
		if !slices.ContainsFunc(steps, func(s Step) bool { return s.Kind == kind && s.Index == i }) {
			kept = append(kept, item)
		}
	}
	*list = kept
}

// newSteps returns what a pod gives up on a template, given the rules between pods that it misses there.
func newSteps(rules *filter.NodeRules, t *filter.Template, unmet []*podspec.Rule) (steps []Step) {
	if rules.HasSoftRules() || t.HasAddedTaints() {
		for index, weight := range rules.Unmet(t) {
			steps = append(steps, Step{Kind: StepDropNodeAffinity, Index: index, Weight: weight})
		}
		for _, taint := range rules.Untolerated(t, true) {
			steps = append(steps, Step{Kind: StepTolerateTaint, Taint: taint})
		}
	}
	if len(unmet) == 0 {
		return slices.Clip(steps)
	}
	kinds := [...]StepKind{podspec.Affinity: StepDropPodAffinity, podspec.AntiAffinity: StepDropPodAntiAffinity, podspec.Spread: StepDropSpread}
	for _, rule := range unmet {
		steps = append(steps, Step{Kind: kinds[rule.Kind], Index: rule.Index, Weight: rule.Weight})
	}
	order := []StepKind{StepDropPodAffinity, StepDropPodAntiAffinity, StepDropNodeAffinity, StepDropSpread, StepTolerateTaint}
	slices.SortStableFunc(steps, func(a, b Step) int {
		return cmp.Or(slices.Index(order, a.Kind)-slices.Index(order, b.Kind), a.Index-b.Index)
	})
	return slices.Clip(steps)
}

// A stepCache lets the pods of a batch share their steps.
type stepCache map[stepKey][]Step

type stepKey struct {
	rules    *filter.NodeRules
	template *filter.Template
}

func (c stepCache) get(rules *filter.NodeRules, t *filter.Template, unmet []*podspec.Rule) []Step {
	if len(unmet) > 0 || !rules.HasSoftRules() {
		return newSteps(rules, t, unmet)
	}
	steps, known := c[stepKey{rules, t}]
	if !known {
		steps = newSteps(rules, t, nil)
		c[stepKey{rules, t}] = steps
	}
	return steps
}
