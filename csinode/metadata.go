package csinode

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// keySet is the labels, or the annotations, of a source and its mirror.
type keySet struct {
	noun                 string
	source, last, mirror map[string]string
	own                  []string // the identity's keys, which are never copied
	kubeletKey           string   // only a kubelet sets this key, so the mirror can have it only from the source
	record               string   // the mirror's list of copied keys
	recorded             bool
}

func (id *Identity) keySets(source, last, mirror *storagev1.CSINode) (labels, annotations keySet) {
	labels = keySet{noun: "label", source: source.Labels, mirror: mirror.Labels, own: id.ownLabels}
	labels.record, labels.recorded = mirror.Annotations[copiedLabelsKey]
	annotations = keySet{
		noun: "annotation", source: source.Annotations, mirror: mirror.Annotations, own: id.ownAnnotations,
		kubeletKey: corev1.MigratedPluginsAnnotationKey,
	}
	annotations.record, annotations.recorded = mirror.Annotations[copiedAnnotationsKey]
	if last != nil {
		labels.last, annotations.last = last.Labels, last.Annotations
	}
	return labels, annotations
}

func (k *keySet) copies(key string) bool {
	_, ok := k.source[key]
	return ok && !slices.Contains(k.own, key)
}

// dropped returns the mirror's keys that came from the source and have left it.
func (k *keySet) dropped() []string {
	var keys []string
	consider := func(key string) {
		if _, kept := k.source[key]; kept {
			return
		}
		if _, ok := k.mirror[key]; ok && !slices.Contains(k.own, key) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	consider(k.kubeletKey)
	if k.recorded {
		for key := range strings.SplitSeq(k.record, ",") {
			consider(key)
		}
		return keys
	}
	for key, value := range k.last {
		if k.mirror[key] == value {
			consider(key)
		}
	}
	return keys
}

// changes describes what copy would do. It does not allocate if there is no change.
func (k *keySet) changes() []string {
	var changes []string
	copied := 0
	for key, want := range k.source {
		if slices.Contains(k.own, key) {
			continue
		}
		copied++
		if got, ok := k.mirror[key]; !ok || got != want {
			changes = append(changes, "set "+k.noun+" "+key)
		}
	}
	for _, key := range k.dropped() {
		changes = append(changes, "remove "+k.noun+" "+key)
	}
	// With a wrong record, a later sync would remove another writer's key, or keep a key that the source dropped.
	if len(changes) == 0 && k.recorded && !k.recordLists(copied) {
		changes = append(changes, "correct the record of copied "+k.noun+"s")
	}
	slices.Sort(changes)
	return changes
}

// recordLists reports whether the record is exactly the n copied keys.
func (k *keySet) recordLists(n int) bool {
	previous := ""
	for key := range strings.SplitSeq(k.record, ",") {
		if key <= previous || !k.copies(key) {
			return false
		}
		previous = key
		n--
	}
	return n == 0
}

// copy brings the mirror's map in step, in place, and returns the new record.
func (k *keySet) copy() string {
	for _, key := range k.dropped() {
		delete(k.mirror, key)
	}
	var keys []string
	for key, value := range k.source {
		if k.copies(key) {
			k.mirror[key] = value
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return strings.Join(keys, ",")
}

// metadataChanges describes the differences that need a write. A missing bookkeeping
// annotation does not, so that adopting another syncer's mirrors writes nothing.
func (id *Identity) metadataChanges(source, last, mirror *storagev1.CSINode) []string {
	labels, annotations := id.keySets(source, last, mirror)
	changes := append(labels.changes(), annotations.changes()...)
	check := func(key, want string) {
		if got, ok := mirror.Annotations[key]; ok && got != want {
			changes = append(changes, "set annotation "+key)
		}
	}
	for _, annotation := range id.annotations {
		check(annotation.key, annotation.value)
	}
	check(id.protocol.SourceNameAnnotation, source.Name)
	check(id.protocol.SourceUIDAnnotation, string(source.UID))
	return changes
}

// setMetadata gives mirror the source's keys and the identity's, and keeps all others.
func (id *Identity) setMetadata(mirror, source, last *storagev1.CSINode, now time.Time) {
	if mirror.Labels == nil {
		mirror.Labels = map[string]string{}
	}
	if mirror.Annotations == nil {
		mirror.Annotations = map[string]string{}
	}
	annotate := func(key, value string) {
		if key != "" && value != "" {
			mirror.Annotations[key] = value
		} else {
			delete(mirror.Annotations, key)
		}
	}
	labels, annotations := id.keySets(source, last, mirror)
	annotate(copiedLabelsKey, labels.copy())
	annotate(copiedAnnotationsKey, annotations.copy())

	for _, label := range id.labels {
		mirror.Labels[label.key] = label.value
	}
	if key := id.protocol.SourceLabel; key != "" {
		mirror.Labels[key] = source.Name
	}
	for _, annotation := range id.annotations {
		mirror.Annotations[annotation.key] = annotation.value
	}
	annotate(id.protocol.SourceNameAnnotation, source.Name)
	annotate(id.protocol.SourceUIDAnnotation, string(source.UID))
	annotate(id.protocol.SyncTimeAnnotation, now.UTC().Format(time.RFC3339))
}
