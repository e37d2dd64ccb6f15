package disruption

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// Controller is an owner of pods, as the public type of that name describes it.
type Controller struct {
	Kind, Namespace, Name string
	Replicas              int
	Deployment            string
	WithoutScale          bool
}

func compareControllers(a, b *Controller) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

type controllerKey struct{ kind, namespace, name string }

// An Index finds the budgets that select a pod, and the controller whose replicas they count.
type Index struct {
	controllers map[controllerKey]*Controller
	// byLabel has each budget under a label that it requires, and others has the rest by namespace.
	byLabel map[namespacedLabel][]*budget
	others  map[string][]*budget
	size    int
	// shares numbers the pairs of a budget and a controller that were seen.
	shares map[share]int
}

type namespacedLabel struct{ namespace, key, value string }

type budget struct {
	id       int
	object   *policyv1.PodDisruptionBudget
	selector labels.Selector
}

// A share stands for the pods of one controller that one budget selects.
type share struct {
	budget     *budget
	controller *Controller
}

// NewIndex takes valid budgets. Those of one name must be equal, and count once.
func NewIndex(budgets []*policyv1.PodDisruptionBudget, controllers []Controller) *Index {
	x := &Index{
		controllers: make(map[controllerKey]*Controller, len(controllers)),
		byLabel:     map[namespacedLabel][]*budget{},
		others:      map[string][]*budget{},
		shares:      map[share]int{},
	}
	for i, c := range controllers {
		x.controllers[controllerKey{c.Kind, orDefault(c.Namespace), c.Name}] = &controllers[i]
	}
	compare := func(a, b *policyv1.PodDisruptionBudget) int {
		return cmp.Or(cmp.Compare(orDefault(a.Namespace), orDefault(b.Namespace)), cmp.Compare(a.Name, b.Name))
	}
	budgets = slices.SortedStableFunc(slices.Values(budgets), compare)
	budgets = slices.CompactFunc(budgets, func(a, b *policyv1.PodDisruptionBudget) bool { return compare(a, b) == 0 })
	for _, object := range budgets {
		selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
		if err == nil && object.Spec.Selector != nil {
			x.add(&budget{id: x.size, object: object, selector: selector})
			x.size++
		}
	}
	return x
}

func orDefault(namespace string) string { return cmp.Or(namespace, corev1.NamespaceDefault) }

func (x *Index) add(b *budget) {
	namespace, selector := orDefault(b.object.Namespace), b.object.Spec.Selector
	file := func(key, value string) {
		label := namespacedLabel{namespace, key, value}
		x.byLabel[label] = append(x.byLabel[label], b)
	}
	if len(selector.MatchLabels) > 0 {
		// The rarest label so far: charts give all their workloads some labels in common.
		uses := func(key string) int {
			return len(x.byLabel[namespacedLabel{namespace, key, selector.MatchLabels[key]}])
		}
		key := slices.MinFunc(slices.Sorted(maps.Keys(selector.MatchLabels)), func(a, b string) int { return uses(a) - uses(b) })
		file(key, selector.MatchLabels[key])
		return
	}
	for _, r := range selector.MatchExpressions {
		if r.Operator == metav1.LabelSelectorOpIn {
			for _, value := range slices.Compact(slices.Sorted(slices.Values(r.Values))) {
				file(r.Key, value)
			}
			return
		}
	}
	x.others[namespace] = append(x.others[namespace], b)
}

// A Member is a pod as its budgets see it. The zero value is a pod under no budget.
type Member struct {
	budgets []*budget
	// shares has an entry for each budget if the controller is known.
	shares     []int
	controller *Controller
	// assumed is set for a pod whose controller was not listed, and replica if that controller would count it.
	assumed, replica bool
}

// Member finds a pod's budgets. Calls must not run at the same time as one
// another, but may run beside any use of [Counts].
func (x *Index) Member(pod *corev1.Pod) (m Member) {
	if x.size == 0 {
		return m
	}
	namespace := orDefault(pod.Namespace)
	try := func(candidates []*budget) {
		for _, b := range candidates {
			if b.selector.Matches(labels.Set(pod.Labels)) {
				m.budgets = append(m.budgets, b)
			}
		}
	}
	try(x.others[namespace])
	for key, value := range pod.Labels {
		try(x.byLabel[namespacedLabel{namespace, key, value}])
	}
	slices.SortFunc(m.budgets, func(a, b *budget) int { return a.id - b.id })

	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || m.budgets == nil {
		return m
	}
	m.controller = x.controllerOf(pod, owner)
	if m.controller == nil {
		// A StatefulSet replaces a pod only once it is gone. Other controllers have done so already.
		m.assumed, m.replica = true, owner.Kind == "StatefulSet" || !podspec.IsTerminal(pod) && pod.DeletionTimestamp == nil
		return m
	}
	for _, b := range m.budgets {
		key := share{b, m.controller}
		if _, ok := x.shares[key]; !ok {
			x.shares[key] = len(x.shares)
		}
		m.shares = append(m.shares, x.shares[key])
	}
	return m
}

// controllerOf returns the controller whose replicas a budget counts for the pod, or nil if it is not known.
func (x *Index) controllerOf(pod *corev1.Pod, owner *metav1.OwnerReference) *Controller {
	key := controllerKey{owner.Kind, orDefault(pod.Namespace), owner.Name}
	c := x.controllers[key]
	deployment := ""
	switch {
	case c != nil:
		deployment = c.Deployment
	case owner.Kind == "ReplicaSet":
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
			deployment = name
		}
	case hasNoScale(owner):
		c = &Controller{Kind: owner.Kind, Name: owner.Name, WithoutScale: true}
		x.controllers[key] = c
	}
	return cmp.Or(x.controllers[controllerKey{"Deployment", key.namespace, deployment}], c)
}

// hasNoScale knows the built-in kinds. A Node owns the mirrors of its static pods.
func hasNoScale(owner *metav1.OwnerReference) bool {
	builtIn := func(kind, version string) bool {
		return owner.Kind == kind && (owner.APIVersion == version || owner.APIVersion == "")
	}
	return builtIn("Job", "batch/v1") || builtIn("DaemonSet", "apps/v1") || builtIn("Node", "v1")
}
