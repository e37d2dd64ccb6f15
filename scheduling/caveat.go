package scheduling

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Caveat is something about a pod that was not evaluated. The answer beside it
// assumes that it does not stand in the way.
type Caveat struct {
	Kind CaveatKind
	// Field is a path in the pod, such as spec.volumes[0].
	Field   string
	Message string
}

// CaveatKind says what was not evaluated. Later releases may add kinds.
type CaveatKind string

const (
	// CaveatUnknownLabel is a rule on one of a pool's UnknownLabels, or on the
	// labels of namespaces when the Cluster lists none.
	CaveatUnknownLabel CaveatKind = "unknown-label"
	// CaveatVolume is a claimed volume: its binding, zone and access mode, and
	// its attach limit too when its driver is not known.
	CaveatVolume CaveatKind = "volume"
	// CaveatResourceClaims is dynamic resource allocation.
	CaveatResourceClaims CaveatKind = "resource-claims"
	// CaveatSchedulerName is a pod of another scheduler, judged by kube-scheduler's rules.
	CaveatSchedulerName CaveatKind = "scheduler-name"
	// CaveatSchedulingGates is a gated pod, judged as if its gates were gone.
	CaveatSchedulingGates CaveatKind = "scheduling-gates"
	// CaveatUnknownClass is a PriorityClass or RuntimeClass that the Cluster does not list.
	CaveatUnknownClass CaveatKind = "unknown-class"
	// CaveatBrokenPreference is a preferred term that the API server admits and
	// kube-scheduler cannot parse, such as Gt with a word. It is met nowhere.
	CaveatBrokenPreference CaveatKind = "broken-preference"
)

// String returns the field and the message.
func (c Caveat) String() string { return c.Field + ": " + c.Message }

func unknownLabel(field, key string) Caveat {
	return Caveat{CaveatUnknownLabel, field, fmt.Sprintf("the label %s is not known before a node exists", key)}
}

func (s *Scheduler) caveatsOf(c *class) []Caveat {
	caveats := slices.Clip(c.nodeRules.caveats)
	add := func(kind CaveatKind, field, message string) { caveats = append(caveats, Caveat{kind, field, message}) }
	for i := range c.podRules {
		rule := &c.podRules[i]
		if unknown := s.index.unknownAt(rule.term.key); unknown != nil && unknown.intersects(c.nodeRules.allowed) {
			caveats = append(caveats, unknownLabel(rule.entryPath(field.NewPath("spec")).String(), rule.term.key))
		}
		if len(s.namespaces) == 0 && needsNamespaceLabels(rule.term.namespaceSelector) {
			add(CaveatUnknownLabel, rule.entryPath(field.NewPath("spec")).String(), "no namespaces were given, so each is taken to have no label but its name")
		}
	}
	s.doubtfulGuards.candidates(c.pod.Labels, func(g *guard) {
		if s.selects(g.term, namespaceOf(c.pod), c.pod.Labels) && s.index.unknownAt(g.term.key).intersects(c.nodeRules.allowed) {
			caveat := unknownLabel("metadata.labels", g.term.key)
			if caveat.Message = "another pod's anti-affinity selects this one, and " + caveat.Message; !slices.Contains(caveats, caveat) {
				caveats = append(caveats, caveat)
			}
		}
	})
	spec := &c.pod.Spec
	for i := range spec.Volumes {
		if v := &spec.Volumes[i]; isClaim(v) {
			message := "the volume's binding, zone and access mode are not checked"
			if _, _, known := s.storage.resolve(namespaceOf(c.pod), v); !known {
				message += ", nor its attach limit, as its driver is not known"
			}
			add(CaveatVolume, fmt.Sprintf("spec.volumes[%d]", i), message)
		}
	}
	if len(spec.ResourceClaims) > 0 {
		add(CaveatResourceClaims, "spec.resourceClaims", "resource claims are not checked")
	}
	if spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName {
		add(CaveatSchedulerName, "spec.schedulerName", fmt.Sprintf("the scheduler %q may have other rules than kube-scheduler", spec.SchedulerName))
	}
	if len(spec.SchedulingGates) > 0 {
		add(CaveatSchedulingGates, "spec.schedulingGates", "the pod is not scheduled until its gates are removed")
	}
	if _, known := s.priorityOf(spec); !known {
		add(CaveatUnknownClass, "spec.priorityClassName", fmt.Sprintf("the PriorityClass %q was not given, so the priority is taken to be 0", spec.PriorityClassName))
	}
	if spec.RuntimeClassName != nil && s.runtimeClassOf(spec) == nil && len(spec.Overhead) == 0 {
		add(CaveatUnknownClass, "spec.runtimeClassName", fmt.Sprintf("the RuntimeClass %q was not given, so its overhead and node selector are left out", *spec.RuntimeClassName))
	}
	return slices.Clip(caveats)
}

func needsNamespaceLabels(selector *metav1.LabelSelector) bool {
	if selector == nil {
		return false
	}
	for key := range selector.MatchLabels {
		if key != corev1.LabelMetadataName {
			return true
		}
	}
	return slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key != corev1.LabelMetadataName })
}
