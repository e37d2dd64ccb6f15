package scheduling

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A class is a set of pods that are interchangeable for scheduling.
type class struct {
	key string
	// pod stands for all the members.
	pod *corev1.Pod
	// members are the indexes of the pods, by name.
	members []int32
	count   int

	// invalid is set in place of all that follows.
	invalid field.ErrorList

	*demand
	nodeRules *nodeRules
	podRules  []podRule
	priority  int32
	caveats   []Caveat

	// choices is the number of pools and existing nodes that the pod could use.
	choices int
	// size is the pod's share of the first pool that holds it, CPU and memory added up.
	size float64
}

func (s *Scheduler) newClass(pod *corev1.Pod, node *nodeRules, rules []podRule, isShared func(string) bool) *class {
	c := &class{pod: pod, demand: s.newDemand(pod, false, isShared), nodeRules: node, podRules: rules}
	c.priority, _ = s.priorityOf(&pod.Spec)
	c.caveats = s.caveatsOf(c)
	return c
}

// A classifier sorts pods into classes. Workloads that differ in size often
// share their rules, so those are validated and compiled apart, once each.
type classifier struct {
	*Scheduler
	isShared func(string) bool
	spec     *field.Path

	buffer  keyBuffer
	byKey   map[string]int32
	classes []*class
	// A nil entry is invalid.
	nodeRules map[string]*nodeRules
	podRules  map[string]*[]podRule
	tiers     map[string][]*tier

	// watched are the keys of the labels that some term looks at, sorted. Other
	// labels, such as the name of a StatefulSet's pod, make no difference.
	watched []string
	// outdated is the number of classes that were made before the last key was watched.
	outdated int32
}

// classify returns the classes of a batch, in no particular order.
func (s *Scheduler) classify(ctx context.Context, pods []*corev1.Pod) ([]*class, error) {
	x := classifier{
		Scheduler: s, isShared: s.sharedVolumes(pods), spec: field.NewPath("spec"),
		byKey: map[string]int32{}, nodeRules: map[string]*nodeRules{}, podRules: map[string]*[]podRule{}, tiers: map[string][]*tier{},
	}
	for _, g := range s.guards {
		x.watch(g.term)
	}
	classOf := make([]int32, len(pods))
	names := nameList{ends: make([]int, 1, len(pods)+1)}
	for i, pod := range pods {
		if i%prefetchBlock == 0 {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			x.prefetch(pods[i:min(i+prefetchBlock, len(pods))])
		}
		classOf[i] = x.classOf(pod)
		names.add(pod)
	}
	for i, pod := range pods {
		if classOf[i] < x.outdated {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			classOf[i] = x.classOf(pod)
		}
		x.classes[classOf[i]].count++
	}

	members := make([]int32, len(pods))
	for _, c := range x.classes {
		c.members, members = members[:0:c.count], members[c.count:]
	}
	for i, n := range classOf {
		c := x.classes[n]
		c.members = append(c.members, int32(i))
	}
	for _, c := range x.classes {
		slices.SortFunc(c.members, func(a, b int32) int {
			if order := names.compare(a, b); order != 0 || c.pod == nil {
				return order
			}
			return cmp.Or(cmp.Compare(pods[a].UID, pods[b].UID), int(a-b))
		})
	}
	return x.classes[x.outdated:], ctx.Err()
}

func (x *classifier) classOf(pod *corev1.Pod) int32 {
	key, nodeEnd, podEnd := x.buffer[:0], 0, 0
	if pod != nil {
		key = key.nodeRules(&pod.Spec)
		nodeEnd = len(key)
		key = key.podRules(pod)
		podEnd = len(key)
		key = x.appendOwnKey(key, pod, x.isShared).watchedLabels(pod.Labels, x.watched)
		x.buffer = key
	}
	if i, ok := x.byKey[string(key)]; ok {
		return i
	}
	text, watched := string(key), len(x.watched)
	c := x.compile(pod, text[:nodeEnd], text[nodeEnd:podEnd])
	c.key = text
	i := int32(len(x.classes))
	x.byKey[text], x.classes = i, append(x.classes, c)
	if len(x.watched) > watched {
		x.byKey, x.outdated = map[string]int32{}, i+1
	}
	return i
}

func (x *classifier) compile(pod *corev1.Pod, nodeKey, podKey string) *class {
	if pod == nil {
		return &class{invalid: Validate(nil, nil)}
	}
	node, seen := x.nodeRules[nodeKey]
	if !seen {
		if len(validateNodeRules(&pod.Spec, x.spec)) == 0 {
			node = x.newNodeRules(&pod.Spec)
			node.tiers = x.shareTiers(x.newTiers(node))
		}
		x.nodeRules[nodeKey] = node
	}
	rules, seen := x.podRules[podKey]
	if !seen {
		if len(validatePodRules(pod, x.spec)) == 0 {
			rules = new(newPodRules(pod))
			for _, rule := range *rules {
				x.watch(rule.term)
			}
		}
		x.podRules[podKey] = rules
	}
	if node == nil || rules == nil || len(validateDemand(&pod.Spec, x.spec)) > 0 {
		return &class{pod: pod, invalid: Validate(pod, nil)}
	}
	return x.newClass(pod, node, *rules, x.isShared)
}

// shareTiers returns one list for all the rules that come to the same, so that their pods are packed as one kind.
func (x *classifier) shareTiers(tiers []*tier) []*tier {
	var key keyBuffer
	for _, t := range tiers {
		key = key.number(int(t.softTaints)).number(int(t.weight)).flag(t.doubtful).bits(t.sites)
	}
	if known, ok := x.tiers[string(key)]; ok {
		return known
	}
	x.tiers[string(key)] = tiers
	return tiers
}

func (x *classifier) watch(term *podTerm) {
	for key := range term.labelKeys {
		if i, found := slices.BinarySearch(x.watched, key); !found {
			x.watched = slices.Insert(x.watched, i, key)
		}
	}
}

// A nameList keeps the pods' names together, for sorting without cache misses.
type nameList struct {
	text []byte
	ends []int
}

func (l *nameList) add(pod *corev1.Pod) {
	if pod != nil {
		if l.text == nil {
			l.text = make([]byte, 0, cap(l.ends)*min(len(pod.Name)+4, 64))
		}
		l.text = append(l.text, pod.Name...)
	}
	l.ends = append(l.ends, len(l.text))
}

// compare puts shorter names first, so that web-2 is placed before web-10.
func (l *nameList) compare(i, j int32) int {
	a, b := l.text[l.ends[i]:l.ends[i+1]], l.text[l.ends[j]:l.ends[j+1]]
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return bytes.Compare(a, b)
}
