package filter

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A termIndex finds the values whose terms may select a pod, by something that each term requires.
type termIndex[T any] struct {
	values        []T
	byRequirement map[requirement][]int32
}

// A requirement is what a pod must have. A field that is empty stands for anything.
type requirement struct{ namespace, key, value string }

func (x *termIndex[T]) add(t *podspec.Term, value T) {
	if t.Selector == nil {
		return
	}
	if x.byRequirement == nil {
		x.byRequirement = map[requirement][]int32{}
	}
	namespaces := t.Namespaces
	if t.NamespaceSelector != nil {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		key, values := x.rarestLabel(t, namespace)
		for _, v := range values {
			r := requirement{namespace, key, v}
			x.byRequirement[r] = append(x.byRequirement[r], int32(len(x.values)))
		}
	}
	x.values = append(x.values, value)
}

// rarestLabel returns a key that the term requires, and the values that it allows. It
// takes the one with the fewest terms so far: charts give all their workloads some labels in common.
func (x *termIndex[T]) rarestLabel(t *podspec.Term, namespace string) (key string, values []string) {
	values = []string{""}
	fewest := Unlimited
	consider := func(k string, v ...string) {
		if len(v) == 0 {
			return
		}
		if n := len(x.byRequirement[requirement{namespace, k, v[0]}]); n < fewest {
			key, values, fewest = k, v, n
		}
	}
	for _, l := range t.MatchLabels {
		consider(l.Key, l.Value)
	}
	for _, r := range t.Selector.MatchExpressions {
		switch {
		case r.Operator == metav1.LabelSelectorOpIn:
			consider(r.Key, r.Values...)
		case r.Operator == metav1.LabelSelectorOpExists && fewest > 0:
			consider(r.Key, "")
		}
	}
	return key, values
}

// candidates visits each value once, in the order in which they were added.
func (x *termIndex[T]) candidates(namespace string, labels map[string]string, visit func(T)) {
	if len(x.values) == 0 {
		return
	}
	found := make([]int32, 0, 16)
	look := func(key, value string) {
		found = append(found, x.byRequirement[requirement{namespace, key, value}]...)
		found = append(found, x.byRequirement[requirement{"", key, value}]...)
	}
	look("", "")
	for key, value := range labels {
		look(key, value)
		look(key, "")
	}
	slices.Sort(found)
	for _, i := range slices.Compact(found) {
		visit(x.values[i])
	}
}
