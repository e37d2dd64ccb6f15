package rollout

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/scheduling"
)

// nearlyAsLarge allows for a running Node, which has a little more memory than is estimated for its type.
const nearlyAsLarge = 0.9

// replacementTypes chooses the instance type of the node that replaces an old one.
type replacementTypes struct {
	// keys are the node labels that some rule asks about.
	keys []string
	// types are those after the change, by pool.
	types map[string][]scheduling.InstanceType
	// chosen is by the pool, and by what tells an old node from others.
	chosen map[[2]string]string
}

func newReplacementTypes(pools []scheduling.Pool, keys []string) *replacementTypes {
	r := &replacementTypes{keys: keys, types: map[string][]scheduling.InstanceType{}, chosen: map[[2]string]string{}}
	for _, p := range pools {
		r.types[p.Name] = p.InstanceTypes
	}
	return r
}

// of returns "" for a pool that has no choice.
func (r *replacementTypes) of(pool string, old *scheduling.PlannedNode) string {
	if len(r.types[pool]) < 2 {
		return ""
	}
	// A smaller or a cheaper type may not hold the pods that were packed onto a simulated node.
	if !old.Existing && slices.ContainsFunc(r.types[pool], func(t scheduling.InstanceType) bool { return t.Name == old.InstanceType }) {
		return old.InstanceType
	}
	key := [2]string{pool, old.InstanceType}
	if old.Existing {
		labels := old.Object().Labels
		key[1] = labels[corev1.LabelInstanceTypeStable]
		for _, name := range r.keys {
			if name != corev1.LabelHostname {
				key[1] += " " + labels[name]
			}
		}
	}
	if _, known := r.chosen[key]; !known {
		r.chosen[key] = r.closest(r.types[pool], old.Object())
	}
	return r.chosen[key]
}

// closest returns the cheapest type that has a node's labels and size, or else the one that comes nearest to that.
func (r *replacementTypes) closest(types []scheduling.InstanceType, old *corev1.Node) string {
	distance := func(t scheduling.InstanceType) (otherLabels int, shortfall float64) {
		for _, key := range r.keys {
			if value, has := t.Labels[key]; has && value != old.Labels[key] {
				otherLabels++
			}
		}
		for name, had := range old.Status.Allocatable {
			if !had.IsZero() && (name == corev1.ResourceCPU || name == corev1.ResourceMemory || gpu.VendorOf(name) != "") {
				has := t.Allocatable[name]
				shortfall = max(shortfall, nearlyAsLarge-has.AsApproximateFloat64()/had.AsApproximateFloat64())
			}
		}
		return otherLabels, shortfall
	}
	return slices.MinFunc(types, func(a, b scheduling.InstanceType) int {
		aLabels, aShortfall := distance(a)
		bLabels, bShortfall := distance(b)
		return cmp.Or(aLabels-bLabels, cmp.Compare(aShortfall, bShortfall),
			cmp.Compare(cmp.Or(a.Price, math.Inf(1)), cmp.Or(b.Price, math.Inf(1))),
			a.Allocatable.Cpu().Cmp(*b.Allocatable.Cpu()), a.Allocatable.Memory().Cmp(*b.Allocatable.Memory()))
	}).Name
}
