package rollout

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/nodekit/nodekit/internal/nodepool"
)

// skipAll stands for the rules of a pool whose nodes are not drained.
var skipAll = []nodepool.DrainRule{{Behavior: nodepool.Skip, Pods: []nodepool.PodSelector{{}}}}

func (p *pool) drainRules() []nodepool.DrainRule {
	if p.settings.SkipDrain {
		return skipAll
	}
	return p.settings.DrainRules
}

// readDrainRules lists the different sets of rules. Most pools have the same.
func (a *analysis) readDrainRules() {
	a.namespaceLabels = map[string]labels.Set{}
	for _, namespace := range a.cluster.Namespaces {
		a.namespaceLabels[namespace.Name] = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: namespace.Name})
	}
	for _, p := range a.pools {
		isSame := func(rules []nodepool.DrainRule) bool { return reflect.DeepEqual(rules, p.drainRules()) }
		if p.settings != nil && !slices.ContainsFunc(a.ruleSets, isSame) {
			a.ruleSets = append(a.ruleSets, p.drainRules())
		}
	}
}

// drainRule returns what the drain of one of a pool's nodes does with a pod.
func (a *analysis) drainRule(of *pool, p *pod) nodepool.DrainRule {
	return a.firstRule(of.drainRules(), p)
}

// anyDrainApplies reports whether the drain of any pool applies one of the behaviors to a pod.
func (a *analysis) anyDrainApplies(p *pod, behaviors []nodepool.DrainBehavior) bool {
	return slices.ContainsFunc(a.ruleSets, func(rules []nodepool.DrainRule) bool {
		return slices.Contains(behaviors, a.firstRule(rules, p).Behavior)
	})
}

func (a *analysis) firstRule(rules []nodepool.DrainRule, p *pod) nodepool.DrainRule {
	for _, rule := range rules {
		for _, selector := range rule.Pods {
			if a.selects(selector, p.object) {
				return rule
			}
		}
	}
	return nodepool.DrainRule{}
}

func (a *analysis) selects(s nodepool.PodSelector, object *corev1.Pod) bool {
	switch {
	case s.Labels != nil && !s.Labels.Matches(labels.Set(object.Labels)):
		return false
	case s.Annotations != nil && !s.Annotations.Matches(labels.Set(object.Annotations)):
		return false
	case s.NamespaceLabels != nil && !s.NamespaceLabels.Matches(a.labelsOfNamespace(object.Namespace)):
		return false
	}
	return s.Tolerates == nil || corev1helpers.TolerationsTolerateTaint(klog.Logger{}, object.Spec.Tolerations, s.Tolerates, false)
}

func (a *analysis) labelsOfNamespace(name string) labels.Set {
	name = cmp.Or(name, corev1.NamespaceDefault)
	if a.namespaceLabels[name] == nil {
		a.namespaceLabels[name] = labels.Set{corev1.LabelMetadataName: name}
	}
	return a.namespaceLabels[name]
}
