package scheduling

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// isUninitialized reports whether only a node that has never been ready has the taint.
func isUninitialized(taint corev1.Taint) bool {
	switch taint.Key {
	case "node.cloudprovider.kubernetes.io/uninitialized", "node.cluster.x-k8s.io/uninitialized", "karpenter.sh/unregistered":
		return true
	}
	return false
}

// isStartupTaint takes the node's pool, which may be nil.
func isStartupTaint(taint corev1.Taint, pool *Pool) bool {
	if pool == nil {
		return isUninitialized(taint)
	}
	matches := func(other corev1.Taint) bool { return other.MatchTaint(&taint) }
	return (isUninitialized(taint) || slices.ContainsFunc(pool.StartupTaints, matches)) && !slices.ContainsFunc(pool.Taints, matches)
}

func (n *Node) isStarting(pool *Pool) bool {
	isStartup := func(taint corev1.Taint) bool { return isStartupTaint(taint, pool) }
	return n.Starting || pool != nil && slices.ContainsFunc(n.Object.Spec.Taints, isStartup)
}

// onceReady returns what a starting node will be. The pool may be nil.
func (n Node) onceReady(pool *Pool) Node {
	object := n.Object.DeepCopy()
	n.Object, n.Starting = object, true
	object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(taint corev1.Taint) bool {
		return isStartupTaint(taint, pool) || taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeNetworkUnavailable
	})
	if pool == nil {
		return n
	}
	for _, taint := range pool.Taints {
		if !slices.ContainsFunc(object.Spec.Taints, func(other corev1.Taint) bool { return other.MatchTaint(&taint) }) {
			object.Spec.Taints = append(object.Spec.Taints, taint)
		}
	}

	t := InstanceType{Labels: pool.Labels, Allocatable: pool.Allocatable}
	if possible := n.instanceTypes(pool); len(possible) > 0 {
		t = commonPart(possible)
	}
	expected := labels.Merge(nil, t.Labels)
	expected[corev1.LabelHostname] = object.Name
	object.Labels = labels.Merge(expected, object.Labels)

	// A device plugin adds its resource late, and the kubelet lists it as zero until then.
	size := corev1.ResourceList{}
	maps.Copy(size, t.Allocatable)
	for name, reported := range object.Status.Allocatable {
		if !reported.IsZero() {
			size[name] = reported
		}
	}
	object.Status.Allocatable = size

	limits := map[string]int{}
	maps.Copy(limits, pool.AttachLimits)
	maps.Copy(limits, n.AttachLimits)
	n.AttachLimits = limits
	return n
}

// instanceTypes returns those that agree with the node's name for its type and with its labels.
// Each has the pool's labels beside its own.
func (n *Node) instanceTypes(pool *Pool) (possible []InstanceType) {
	name := n.InstanceType
	label := n.Object.Labels[corev1.LabelInstanceTypeStable]
	if slices.ContainsFunc(pool.InstanceTypes, func(t InstanceType) bool { return t.Name == label }) {
		name = cmp.Or(name, label)
	}
	for _, t := range pool.sizes() {
		if (name == "" || t.Name == name) && !labels.Conflicts(t.Labels, n.Object.Labels) {
			t.Labels = labels.Merge(pool.Labels, t.Labels)
			possible = append(possible, t)
		}
	}
	return possible
}

// commonPart returns what a node is sure to have if it is of one of the types: the
// labels that they agree on, and the least of each resource.
func commonPart(types []InstanceType) InstanceType {
	common := InstanceType{Labels: maps.Clone(types[0].Labels), Allocatable: maps.Clone(types[0].Allocatable)}
	for _, t := range types[1:] {
		maps.DeleteFunc(common.Labels, func(key, value string) bool {
			other, ok := t.Labels[key]
			return !ok || other != value
		})
		for name, least := range common.Allocatable {
			if other := t.Allocatable[name]; podspec.Milli(&other) < podspec.Milli(&least) {
				common.Allocatable[name] = other
			}
		}
	}
	return common
}

// validateStarting refuses a starting node of which nothing would be known.
func (n *Node) validateStarting(pool *Pool, path *field.Path) field.ErrorList {
	if pool == nil || !n.Starting || len(n.Object.Status.Allocatable) > 0 && n.InstanceType == "" {
		return nil
	}
	if len(n.instanceTypes(pool)) != 1 {
		const detail = "must name, together with the node's labels, exactly one instance type of the pool"
		return field.ErrorList{field.Invalid(path.Child("instanceType"), n.InstanceType, detail)}
	}
	return nil
}
