package podspec

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A Class is a set of pods that are interchangeable for scheduling.
type Class struct {
	Key string
	// Members are the indexes of the pods, by name.
	Members []int32
	// Invalid is set in place of Pod.
	Invalid field.ErrorList
	Pod

	ends  partEnds
	count int
	// validContainers is found while the first pod is in the CPU's cache.
	validContainers bool
}

// InUse is what the pods that are on nodes have to do with a batch.
type InUse struct {
	// LabelKeys are those that their anti-affinity terms look at.
	LabelKeys iter.Seq[string]
	// Volume reports whether one of them uses the volume of an ID.
	Volume func(id string) bool
}

// A batch is the state of one call to Classify.
type batch struct {
	*Parts
	pods  []*corev1.Pod
	inUse InUse

	byKey   map[string]int32
	classes []*Class
	// validNodeRules and validPodRules have the verdict on each part.
	validNodeRules, validPodRules map[string]bool
	specPath                      *field.Path

	// watched are the keys of the labels that some term looks at. Other labels,
	// such as the name of a StatefulSet's pod, make no difference.
	watched sets.Set[string]
	// firstWatched has up to fewLabels of them, sorted.
	firstWatched []string
	// outdated is the number of classes that were made before the last key was watched.
	outdated int32

	volumes     []Volume
	volumeUsers map[string]int
}

// fewLabels is the number of keys up to which looking each up beats going through a pod's labels.
const fewLabels = 8

// Classify returns the classes of a batch, in no particular order. The only error is the context's.
func (c *Compiler) Classify(ctx context.Context, pods []*corev1.Pod, inUse InUse) ([]*Class, error) {
	b := batch{
		Parts: c.NewParts(), pods: pods, inUse: inUse, byKey: map[string]int32{}, watched: sets.New[string](),
		validNodeRules: map[string]bool{}, validPodRules: map[string]bool{}, specPath: field.NewPath("spec"),
	}
	b.watch(inUse.LabelKeys)
	classOf := make([]int32, len(pods))
	for i, pod := range pods {
		if i%prefetchBlock == 0 {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			b.prefetch(pods[i:min(i+prefetchBlock, len(pods))])
		}
		classOf[i] = b.classOf(pod)
	}
	for i, pod := range pods {
		if classOf[i] < b.outdated {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			classOf[i] = b.classOf(pod)
		}
		b.classes[classOf[i]].count++
	}

	classes, members := b.classes[b.outdated:], make([]int32, len(pods))
	for _, class := range classes {
		class.Members, members = members[:0:class.count], members[class.count:]
	}
	for i, n := range classOf {
		b.classes[n].Members = append(b.classes[n].Members, int32(i))
	}
	for i, class := range classes {
		if i%256 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		slices.SortFunc(class.Members, func(x, y int32) int { return cmp.Or(compareNames(pods[x], pods[y]), int(x-y)) })
		b.finish(class)
	}
	return classes, nil
}

func (b *batch) classOf(pod *corev1.Pod) int32 {
	w := &b.writer
	w.key = w.key[:0]
	var ends partEnds
	if pod != nil {
		b.volumes = b.appendVolumes(b.volumes[:0], pod)
		b.dropUnsharedIDs(b.volumes)
		ends = b.write(pod, b.volumes)
		b.writeLabels(pod.Labels)
		if pod.Spec.Resources != nil {
			w.boolean(losesToRounding(&pod.Spec)) // the one fault that rounded quantities hide
		}
	}
	if i, ok := b.byKey[string(w.key)]; ok {
		return i
	}
	class := &Class{Key: string(w.key), ends: ends}
	class.validContainers = pod != nil && len(validateContainers(&pod.Spec, b.specPath)) == 0
	i := int32(len(b.classes))
	b.byKey[class.Key], b.classes = i, append(b.classes, class)

	part := class.Key[ends.nodeRules:ends.podRules]
	if _, seen := b.validPodRules[part]; seen || pod == nil {
		return i
	}
	b.validPodRules[part] = len(validatePodRules(pod, b.specPath)) == 0
	if b.validPodRules[part] {
		before := len(b.watched)
		for _, rule := range b.podRulesOf(part).rules {
			b.watch(rule.Term.LabelKeys)
		}
		if len(b.watched) > before {
			b.byKey, b.outdated = map[string]int32{}, i+1
		}
	}
	return i
}

// finish validates a class on its first pod, and compiles it from its key.
func (b *batch) finish(class *Class) {
	pod := b.pods[class.Members[0]]
	if pod == nil || !b.isValid(class, pod) {
		class.Invalid = Validate(pod, nil)
		return
	}
	var rest *codec
	class.Pod, rest = b.compile(class.Key, class.ends)
	rest.labels(&class.Labels)
}

func (b *batch) isValid(class *Class, pod *corev1.Pod) bool {
	part := class.Key[:class.ends.nodeRules]
	valid, seen := b.validNodeRules[part]
	if !seen {
		valid = len(validateNodeRules(&pod.Spec, b.specPath)) == 0
		b.validNodeRules[part] = valid
	}
	return valid && class.validContainers && b.validPodRules[class.Key[class.ends.nodeRules:class.ends.podRules]]
}

func (b *batch) watch(keys iter.Seq[string]) {
	for key := range keys {
		if b.watched.Has(key) {
			continue
		}
		b.watched.Insert(key)
		if len(b.watched) <= fewLabels {
			b.firstWatched = sets.List(b.watched)
		}
	}
}

// writeLabels writes the watched labels in the form that codec.labels reads.
func (b *batch) writeLabels(labels map[string]string) {
	var buffer [fewLabels]Label
	list := buffer[:0]
	if len(b.watched) > fewLabels {
		list = slices.DeleteFunc(AppendLabels(list, labels), func(l Label) bool { return !b.watched.Has(l.Key) })
	} else {
		for _, key := range b.firstWatched {
			if value, ok := labels[key]; ok {
				list = append(list, Label{key, value})
			}
		}
	}
	b.writer.number(len(list))
	for i := range list {
		b.writer.label(&list[i])
	}
}

// compareNames puts shorter names first, so that web-2 is placed before web-10.
func compareNames(a, b *corev1.Pod) int {
	switch {
	case a == nil: // and so is b, as they are of one class
		return 0
	case len(a.Name) != len(b.Name):
		return len(a.Name) - len(b.Name)
	case a.Name != b.Name:
		return strings.Compare(a.Name, b.Name)
	}
	return cmp.Compare(a.UID, b.UID)
}
