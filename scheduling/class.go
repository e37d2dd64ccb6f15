package scheduling

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A class is a set of pods that are interchangeable for scheduling.
type class struct {
	key string
	// pod stands for all the members.
	pod     *corev1.Pod
	members []member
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

// A member is a pod of the batch.
type member struct {
	name  string
	index int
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
}

// classify returns the classes of a batch. Neither their order nor that of
// their members depends on the order of the pods.
func (s *Scheduler) classify(ctx context.Context, pods []*corev1.Pod) ([]*class, error) {
	x := classifier{
		Scheduler: s, isShared: s.sharedVolumes(pods), spec: field.NewPath("spec"),
		byKey: map[string]int32{}, nodeRules: map[string]*nodeRules{}, podRules: map[string]*[]podRule{},
	}
	classOf, names := make([]int32, len(pods)), make([]string, len(pods))
	for i, pod := range pods {
		if i%checkInterval == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if classOf[i] = x.classOf(pod); pod != nil {
			names[i] = pod.Name
		}
	}
	x.splitByLabels(pods, classOf)

	for _, i := range classOf {
		x.classes[i].count++
	}
	members := make([]member, len(pods))
	for _, c := range x.classes {
		c.members, members = members[:0:c.count], members[c.count:]
	}
	for i, class := range classOf {
		c := x.classes[class]
		c.members = append(c.members, member{names[i], i})
	}
	for _, c := range x.classes {
		// Shorter names go first, so that web-2 is placed before web-10.
		slices.SortFunc(c.members, func(a, b member) int {
			if len(a.name) != len(b.name) {
				return len(a.name) - len(b.name)
			}
			if order := strings.Compare(a.name, b.name); order != 0 || c.pod == nil {
				return order
			}
			return cmp.Or(cmp.Compare(pods[a.index].UID, pods[b.index].UID), a.index-b.index)
		})
	}
	return x.classes, ctx.Err()
}

func (x *classifier) classOf(pod *corev1.Pod) int32 {
	key, nodeEnd, podEnd := x.buffer[:0], 0, 0
	if pod != nil {
		key = key.nodeRules(&pod.Spec)
		nodeEnd = len(key)
		key = key.podRules(pod)
		podEnd = len(key)
		key = x.appendOwnKey(key, pod, x.isShared)
		x.buffer = key
	}
	if i, ok := x.byKey[string(key)]; ok {
		return i
	}
	text := string(key)
	c := x.compile(pod, text[:nodeEnd], text[nodeEnd:podEnd])
	c.key = text
	return x.add(text, c)
}

func (x *classifier) add(key string, c *class) int32 {
	i := int32(len(x.classes))
	x.byKey[key], x.classes = i, append(x.classes, c)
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
			node.tiers = x.newTiers(node)
		}
		x.nodeRules[nodeKey] = node
	}
	rules, seen := x.podRules[podKey]
	if !seen {
		if len(validatePodRules(pod, x.spec)) == 0 {
			rules = new(newPodRules(pod))
		}
		x.podRules[podKey] = rules
	}
	if node == nil || rules == nil || len(validateDemand(&pod.Spec, x.spec)) > 0 {
		return &class{pod: pod, invalid: Validate(pod, nil)}
	}
	return x.newClass(pod, node, *rules, x.isShared)
}

// splitByLabels divides the classes by the labels that some term looks at.
// Other labels, such as the name of a StatefulSet's pod, make no difference.
func (x *classifier) splitByLabels(pods []*corev1.Pod, classOf []int32) {
	used := sets.New[string]()
	for _, g := range x.guards {
		for key := range g.term.labelKeys {
			used.Insert(key)
		}
	}
	for _, rules := range x.podRules {
		for i := 0; rules != nil && i < len(*rules); i++ {
			for key := range (*rules)[i].term.labelKeys {
				used.Insert(key)
			}
		}
	}
	if len(used) == 0 {
		return
	}
	keys := slices.Sorted(maps.Keys(used))
	// The first labels seen in a class stay in it, and others move to a copy.
	original := make([]string, len(x.classes))
	kept := make([]string, len(x.classes))
	clear(x.byKey)
	var labels []label
	for i, pod := range pods {
		n := classOf[i]
		c := x.classes[n]
		if c.invalid != nil {
			continue
		}
		key := x.buffer[:0].number(int(n))
		prefix := len(key)
		if len(keys) <= 8 {
			key = key.labelValues(pod, keys)
		} else {
			labels = appendLabels(labels[:0], pod.Labels)
			for _, l := range labels {
				if used.Has(l.key) {
					key = key.text(l.key).text(l.value)
				}
			}
		}
		x.buffer = key
		if kept[n] == "" {
			original[n], kept[n] = c.key, string(key)
			c.key += kept[n][prefix:]
		} else if kept[n] != string(key) {
			moved, ok := x.byKey[string(key)]
			if !ok {
				split := *c
				split.pod, split.key = pod, original[n]+string(key[prefix:])
				moved = x.add(string(key), &split)
			}
			classOf[i] = moved
		}
	}
}
