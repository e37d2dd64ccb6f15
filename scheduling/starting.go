package scheduling

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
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

	t, _ := n.instanceType(pool)
	expected := labels.Merge(pool.Labels, t.Labels)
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

// instanceType finds the one type that agrees with the node's name for it and with its labels.
func (n *Node) instanceType(pool *Pool) (found InstanceType, ok bool) {
	if len(pool.InstanceTypes) == 0 {
		return InstanceType{Allocatable: pool.Allocatable}, n.InstanceType == ""
	}
	name := n.InstanceType
	label := n.Object.Labels[corev1.LabelInstanceTypeStable]
	if slices.ContainsFunc(pool.InstanceTypes, func(t InstanceType) bool { return t.Name == label }) {
		name = cmp.Or(name, label)
	}
	matches := 0
	for _, t := range pool.InstanceTypes {
		if (name == "" || t.Name == name) && !labels.Conflicts(t.Labels, n.Object.Labels) {
			found = t
			matches++
		}
	}
	if matches != 1 {
		return InstanceType{}, false
	}
	return found, true
}

// validateStarting refuses a starting node of which nothing would be known.
func (n *Node) validateStarting(pool *Pool, path *field.Path) field.ErrorList {
	if pool == nil || !n.Starting || len(n.Object.Status.Allocatable) > 0 && n.InstanceType == "" {
		return nil
	}
	if _, ok := n.instanceType(pool); !ok {
		const detail = "must name, together with the node's labels, exactly one instance type of the pool"
		return field.ErrorList{field.Invalid(path.Child("instanceType"), n.InstanceType, detail)}
	}
	return nil
}
