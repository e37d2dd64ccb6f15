package scheduling

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/internal/toleration"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// DaemonExplanation says where a DaemonSet runs. Each pool and each existing
// node is in exactly one of Runs and Excluded, the pools first.
type DaemonExplanation struct {
	// Runs has no steps: the DaemonSet controller ignores preferences and soft taints.
	Runs         []Fit
	Excluded     []Exclusion
	NotEvaluated []Caveat
}

// Exclusion says why a DaemonSet does not run on a pool or a node. Its reason
// is [ReasonTaint] only when taints alone are in the way, and otherwise
// [ReasonNodeName], [ReasonNodeSelector] or [ReasonNodeAffinity].
type Exclusion struct {
	Rejection
	// Taints are the NoSchedule and NoExecute taints that are not tolerated,
	// whatever the reason, and Tolerations has the toleration to add for each.
	Taints      []corev1.Taint
	Tolerations []corev1.Toleration
}

// ExplainDaemonSet says where the DaemonSet controller would create a pod, by
// its own rules: the template's node name, selector and required node
// affinity, and its tolerations with those that the controller adds. Whether
// that pod then has room is not asked. It runs on a pool if it does on one of
// the pool's instance types. The DaemonSet need not be in the
// [Cluster]. The error is that of [Validate] for the template.
func (s *Scheduler) ExplainDaemonSet(daemonSet *appsv1.DaemonSet) (DaemonExplanation, field.ErrorList) {
	if daemonSet == nil {
		return DaemonExplanation{}, field.ErrorList{field.Required(field.NewPath("spec"), "the DaemonSet is nil")}
	}
	if errs := Validate(podspec.DaemonPod(daemonSet), field.NewPath("spec", "template")); len(errs) > 0 {
		return DaemonExplanation{}, errs
	}
	c := s.cluster
	rules := c.NewNodeRules(podspec.DaemonRules(daemonSet))
	pod := &filter.Pod{NodeRules: rules}
	result := DaemonExplanation{NotEvaluated: newCaveats(rules.Caveats)}
	existing := c.Templates[len(c.Simulated):]
	var causes []cause
	for i, places := 0, len(c.Pools)+len(existing); i < places; i++ {
		var t *filter.Template
		if i < len(c.Pools) {
			t = rules.Closest(c.Pools[i])
		} else {
			t = existing[i-len(c.Pools)]
		}
		if rules.Allowed.Has(t.Index) {
			result.Runs = append(result.Runs, Fit{Pool: t.PoolName(), Node: t.NodeName()})
			continue
		}
		if causes == nil {
			causes, result.Excluded = make([]cause, 0, places-i), make([]Exclusion, 0, places-i)
		}
		causes = append(causes, cause{Rejection: pod.OnTemplate(t), asPool: t.IsSimulated()})
		excluded := Exclusion{Rejection: causes[len(causes)-1].rejection(t.NodeName()), Taints: rules.Untolerated(t, false)}
		for _, taint := range excluded.Taints {
			excluded.Tolerations = append(excluded.Tolerations, toleration.For(taint))
		}
		result.Excluded = append(result.Excluded, excluded)
	}
	return result, nil
}

// WithoutInvalidDaemonSets returns the cluster without the DaemonSets that [New]
// would refuse, and their faults, with paths such as daemonSets[2].spec.template.
// No room is then set aside for their pods, unless they are among a node's.
func (c Cluster) WithoutInvalidDaemonSets() (Cluster, field.ErrorList) {
	var errs field.ErrorList
	var valid []*appsv1.DaemonSet
	for i, daemonSet := range c.DaemonSets {
		path := field.NewPath("daemonSets").Index(i)
		if daemonSet == nil {
			errs = append(errs, field.Required(path, "must not be nil"))
		} else if faults := Validate(podspec.DaemonPod(daemonSet), path.Child("spec", "template")); len(faults) > 0 {
			errs = append(errs, faults...)
		} else {
			valid = append(valid, daemonSet)
		}
	}
	c.DaemonSets = valid
	return c, errs
}
