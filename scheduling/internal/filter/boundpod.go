package filter

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// A BoundPod is a pod that is on a node, or that a DaemonSet will put there. It never changes.
type BoundPod struct {
	// ID is its place in Cluster.BoundPods, or comes from Live.Register.
	ID int
	// Either Object or DaemonSet is set.
	Object    *corev1.Pod
	DaemonSet *appsv1.DaemonSet
	Requests  *Requests

	namespace   string
	labels      map[string]string
	terminating bool
	rules       []podspec.Rule
	// templates are where the Cluster has it.
	templates []*Template
}

// boundPods finds the pods of a Cluster that concern a rule or a batch.
type boundPods struct {
	all []*BoundPod
	// byLabel is built for the first rule between pods.
	byLabel func() *podIndex

	antiAffinityIndex
	// uncertainAntiAffinity has those on a label that some pools cannot know.
	uncertainAntiAffinity termIndex[*podspec.Term]
	labelKeys             sets.Set[string]
	volumes               sets.Set[string]
}

// An antiAffinityIndex has each distinct required anti-affinity term, and the pods that have it by its ID.
type antiAffinityIndex struct {
	antiAffinity termIndex[*podspec.Term]
	owners       map[string][]*BoundPod
}

func (x *antiAffinityIndex) addOwner(pod *BoundPod) {
	for term := range pod.antiAffinity {
		if x.owners[term.ID] == nil {
			x.antiAffinity.add(term, term)
		}
		x.owners[term.ID] = append(x.owners[term.ID], pod)
	}
}

// BoundPods returns the pods of the existing nodes, and then one for each DaemonSet that has a place.
func (c *Cluster) BoundPods() []*BoundPod { return c.bound.all }

// NewBoundPod compiles a pod that takes room. The parts come from the Cluster's Compiler.
func (c *Cluster) NewBoundPod(parts *podspec.Parts, pod *corev1.Pod) *BoundPod {
	spec := parts.Bound(pod)
	return &BoundPod{
		Object: pod, Requests: c.newRequests(&spec),
		namespace: spec.Namespace, labels: spec.Labels, rules: spec.Rules, terminating: pod.DeletionTimestamp != nil,
	}
}

// antiAffinity yields the terms of the pod's required anti-affinity.
func (p *BoundPod) antiAffinity(yield func(*podspec.Term) bool) {
	for i := range p.rules {
		if r := &p.rules[i]; r.Kind == podspec.AntiAffinity && !r.Soft && !yield(r.Term) {
			return
		}
	}
}

func (c *Cluster) addBoundPods(nodes []ExistingNode, daemonSets []*appsv1.DaemonSet) {
	type daemonAt struct {
		namespace, name string
		template        int
	}
	running := sets.New[daemonAt]()
	parts := c.Compiler.NewParts()
	for i, node := range nodes {
		index := len(c.Simulated) + i
		for _, object := range node.Pods {
			if podspec.IsTerminal(object) {
				c.Templates[index].Finished = append(c.Templates[index].Finished, object)
				continue
			}
			pod := c.NewBoundPod(parts, object)
			pod.templates = c.Templates[index : index+1]
			c.bound.all = append(c.bound.all, pod)
			for _, owner := range object.OwnerReferences {
				if owner.Kind == "DaemonSet" {
					running.Insert(daemonAt{pod.namespace, owner.Name, index})
				}
			}
		}
	}

	daemonSets = slices.Clone(daemonSets)
	slices.SortStableFunc(daemonSets, func(a, b *appsv1.DaemonSet) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, daemonSet := range daemonSets {
		pod := c.NewBoundPod(parts, podspec.DaemonPod(daemonSet))
		pod.Object, pod.DaemonSet = nil, daemonSet
		for i := range c.NewNodeRules(podspec.DaemonRules(daemonSet)).Allowed.All() {
			if t := c.Templates[i]; t.IsSimulated() || !running.Has(daemonAt{pod.namespace, daemonSet.Name, i}) {
				pod.templates, t.DaemonSets = append(pod.templates, t), append(t.DaemonSets, daemonSet)
			}
		}
		if len(pod.templates) > 0 {
			c.bound.all = append(c.bound.all, pod)
		}
	}
	c.indexBoundPods()
}

func (c *Cluster) indexBoundPods() {
	b := &c.bound
	b.byLabel = sync.OnceValue(func() *podIndex { return newPodIndex(b.all) })
	b.owners, b.labelKeys, b.volumes = map[string][]*BoundPod{}, sets.New[string](), sets.New[string]()
	var terms []*podspec.Term
	for i, pod := range b.all {
		pod.ID = i
		for _, t := range pod.templates {
			t.Take(pod.Requests, 1)
			t.BoundPods = append(t.BoundPods, pod)
		}
		for _, volume := range pod.Requests.Shared {
			b.volumes.Insert(volume.id)
		}
		for term := range pod.antiAffinity {
			if b.owners[term.ID] == nil {
				terms = append(terms, term)
			}
			b.owners[term.ID] = append(b.owners[term.ID], pod)
		}
	}
	slices.SortFunc(terms, func(a, b *podspec.Term) int { return cmp.Compare(a.ID, b.ID) })
	for _, term := range terms {
		b.antiAffinity.add(term, term)
		if c.index.label(term.TopologyKey).unknown != nil {
			b.uncertainAntiAffinity.add(term, term)
		}
		for key := range term.LabelKeys {
			b.labelKeys.Insert(key)
		}
	}
}

// InUse returns what podspec needs to know of the bound pods to classify a batch.
func (c *Cluster) InUse() podspec.InUse {
	return podspec.InUse{LabelKeys: maps.Keys(c.bound.labelKeys), Volume: c.bound.volumes.Has}
}

// A podIndex finds bound pods by a namespace or a label.
type podIndex struct {
	all         []*BoundPod
	byNamespace map[string][]*BoundPod
	byKey       map[string][]*BoundPod
	byLabel     map[podspec.Label][]*BoundPod
}

func newPodIndex(pods []*BoundPod) *podIndex {
	x := &podIndex{nil, map[string][]*BoundPod{}, map[string][]*BoundPod{}, map[podspec.Label][]*BoundPod{}}
	for _, pod := range pods {
		x.add(pod)
	}
	return x
}

func (x *podIndex) add(pod *BoundPod) {
	x.all, x.byNamespace[pod.namespace] = append(x.all, pod), append(x.byNamespace[pod.namespace], pod)
	for key, value := range pod.labels {
		label := podspec.Label{Key: key, Value: value}
		x.byKey[key], x.byLabel[label] = append(x.byKey[key], pod), append(x.byLabel[label], pod)
	}
}

// candidates returns a short list that has all the pods that the term selects.
func (x *podIndex) candidates(term *podspec.Term) []*BoundPod {
	if term.Selector == nil {
		return nil
	}
	best := x.all
	consider := func(pods []*BoundPod) {
		if len(pods) < len(best) {
			best = pods
		}
	}
	if len(term.Namespaces) == 1 && term.NamespaceSelector == nil {
		consider(x.byNamespace[term.Namespaces[0]])
	}
	for _, label := range term.MatchLabels {
		consider(x.byLabel[label])
	}
	for _, r := range term.Selector.MatchExpressions {
		switch {
		case r.Operator == metav1.LabelSelectorOpIn && len(r.Values) == 1:
			consider(x.byLabel[podspec.Label{Key: r.Key, Value: r.Values[0]}])
		case r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpExists:
			consider(x.byKey[r.Key])
		}
	}
	return best
}
