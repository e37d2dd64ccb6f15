package csinode

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// These two annotations list the keys that came from the source, sorted and
// joined by commas. They are stored in clusters, so they can never change.
const (
	copiedLabelsKey      = "nodekit.github.io/nodekit-copied-labels"
	copiedAnnotationsKey = "nodekit.github.io/nodekit-copied-annotations"
)

// Protocol is how a project marks its virtual Nodes and its mirrors.
// Only Labels is required.
type Protocol struct {
	// Labels are set on every mirror. An object that lacks one is somebody
	// else's, and is never written to.
	Labels map[string]string
	// NodeLabels are what a virtual Node must carry to get a mirror. When there
	// are none, every Node qualifies.
	NodeLabels map[string]string
	// BindingLabel is the key in NodeLabels that identifies this binding. A Node
	// that has it right and another label wrong is an error, and is not skipped.
	BindingLabel string

	// SourceLabel is the key of a label that holds the physical node's name, on
	// both the virtual Node and the mirror.
	SourceLabel string
	// SourceName, in place of SourceLabel, derives the physical node's name from
	// the virtual one, or returns "" for a name that is not this binding's. It
	// must be pure. With neither, a node has the same name in both clusters.
	SourceName func(virtualName string) string

	// Annotations are fixed bookkeeping annotations for every mirror.
	Annotations map[string]string
	// SourceNameAnnotation is the key under which to record the source's name.
	SourceNameAnnotation string
	// SourceUIDAnnotation is the key under which to record the source's UID.
	SourceUIDAnnotation string
	// SyncTimeAnnotation is the key under which to record the time of a write.
	SyncTimeAnnotation string
}

// Identity is a validated [Protocol]. It is immutable.
type Identity struct {
	protocol Protocol
	// The protocol's maps again, in key order: faster to walk, and messages
	// built from them are stable.
	labels, nodeLabels, annotations []pair
	// The keys that the identity writes. The source's values for them are ignored.
	ownLabels, ownAnnotations []string
}

type pair struct{ key, value string }

// Kubeocean returns the identity of one Kubeocean ClusterBinding. Mirrors that
// Kubeocean's own syncer made for it are recognised, and are not rewritten.
func Kubeocean(clusterID, binding string) (*Identity, field.ErrorList) {
	errs := requiredLabelValue(clusterID, field.NewPath("clusterID"))
	errs = append(errs, requiredLabelValue(binding, field.NewPath("binding"))...)
	if len(errs) > 0 {
		return nil, errs
	}
	labels := map[string]string{
		"kubeocean.io/managed-by":          "kubeocean",
		"kubeocean.io/cluster-binding":     binding,
		"kubeocean.io/physical-cluster-id": clusterID,
	}
	return NewIdentity(Protocol{
		Labels:               labels,
		NodeLabels:           labels,
		BindingLabel:         "kubeocean.io/cluster-binding",
		SourceLabel:          "kubeocean.io/physical-node-name",
		Annotations:          map[string]string{"kubeocean.io/physical-cluster-name": binding},
		SourceNameAnnotation: "kubeocean.io/physical-node-name",
		SourceUIDAnnotation:  "kubeocean.io/physical-csinode-uid",
		SyncTimeAnnotation:   "kubeocean.io/last-sync-time",
	})
}

// NewIdentity validates a protocol, and returns every fault in it.
func NewIdentity(p Protocol) (*Identity, field.ErrorList) {
	p.Labels, p.NodeLabels, p.Annotations = maps.Clone(p.Labels), maps.Clone(p.NodeLabels), maps.Clone(p.Annotations)
	id := &Identity{
		protocol:       p,
		labels:         sortedPairs(p.Labels),
		nodeLabels:     sortedPairs(p.NodeLabels),
		annotations:    sortedPairs(p.Annotations),
		ownAnnotations: []string{copiedLabelsKey, copiedAnnotationsKey},
	}
	var errs field.ErrorList
	invalid := func(path *field.Path, value string, messages []string) {
		for _, message := range messages {
			errs = append(errs, field.Invalid(path, value, message))
		}
	}
	reserve := func(keys *[]string, path *field.Path, key string) {
		invalid(path, key, validation.IsQualifiedName(key))
		if slices.Contains(*keys, key) {
			errs = append(errs, field.Duplicate(path, key))
		}
		*keys = append(*keys, key)
	}

	if len(p.Labels) == 0 {
		errs = append(errs, field.Required(field.NewPath("Labels"), "without a label, every CSINode would count as a mirror"))
	}
	for _, label := range id.labels {
		path := field.NewPath("Labels").Key(label.key)
		reserve(&id.ownLabels, path, label.key)
		invalid(path, label.value, validation.IsValidLabelValue(label.value))
	}
	for _, label := range id.nodeLabels {
		path := field.NewPath("NodeLabels").Key(label.key)
		invalid(path, label.key, validation.IsQualifiedName(label.key))
		invalid(path, label.value, validation.IsValidLabelValue(label.value))
	}
	if _, ok := p.NodeLabels[p.BindingLabel]; p.BindingLabel != "" && !ok {
		invalid(field.NewPath("BindingLabel"), p.BindingLabel, []string{"must be a key of NodeLabels"})
	}
	if p.SourceLabel != "" {
		reserve(&id.ownLabels, field.NewPath("SourceLabel"), p.SourceLabel)
		if p.SourceName != nil {
			errs = append(errs, field.Forbidden(field.NewPath("SourceName"), "may not be set together with SourceLabel"))
		}
	}
	for _, annotation := range id.annotations {
		reserve(&id.ownAnnotations, field.NewPath("Annotations").Key(annotation.key), annotation.key)
	}
	for _, annotation := range []struct{ field, key string }{
		{"SourceNameAnnotation", p.SourceNameAnnotation},
		{"SourceUIDAnnotation", p.SourceUIDAnnotation},
		{"SyncTimeAnnotation", p.SyncTimeAnnotation},
	} {
		if annotation.key != "" {
			reserve(&id.ownAnnotations, field.NewPath(annotation.field), annotation.key)
		}
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return id, nil
}

// SourceName returns the name of the physical CSINode to read for a virtual Node
// and its mirror. It is the one that the Node names or, failing that, the one
// that the mirror names. It is "" when neither object is this identity's.
func (id *Identity) SourceName(node Observed[corev1.Node], mirror Observed[storagev1.CSINode]) string {
	if node.object != nil {
		if name := id.sourceOf(node.object.Name, node.object.Labels, id.nodeLabels); name != "" {
			return name
		}
	}
	if mirror.object != nil {
		return id.sourceOf(mirror.object.Name, mirror.object.Labels, id.labels)
	}
	return ""
}

// CheckSourceName returns an error when no virtual Node could ever refer to a
// physical node of this name, because the name does not fit in a label.
func (id *Identity) CheckSourceName(name string) error {
	if key := id.protocol.SourceLabel; key != "" && len(name) > validation.LabelValueMaxLength {
		return fmt.Errorf("physical cluster: CSINode %q cannot be mirrored: "+
			"its name has %d bytes, and the label %s that must hold it takes at most %d",
			name, len(name), key, validation.LabelValueMaxLength)
	}
	return nil
}

// sourceOf returns the physical name that an object refers to, or "" when the
// object lacks a required label.
func (id *Identity) sourceOf(name string, labels map[string]string, required []pair) string {
	for _, want := range required {
		if got, ok := labels[want.key]; !ok || got != want.value {
			return ""
		}
	}
	switch {
	case id.protocol.SourceLabel != "":
		return labels[id.protocol.SourceLabel]
	case id.protocol.SourceName != nil:
		return id.protocol.SourceName(name)
	}
	return name
}

// isMeantFor reports whether a Node names this binding, whatever else is wrong with it.
func (id *Identity) isMeantFor(node *corev1.Node) bool {
	key := id.protocol.BindingLabel
	got, ok := node.Labels[key]
	return ok && got == id.protocol.NodeLabels[key]
}

// describeMismatch says which labels keep an object from being this identity's.
// If source is "", any source name is accepted.
func (id *Identity) describeMismatch(labels map[string]string, required []pair, source string) string {
	var faults []string
	check := func(want pair) {
		if got, ok := labels[want.key]; !ok {
			faults = append(faults, fmt.Sprintf("label %s is missing", want.key))
		} else if got != want.value {
			faults = append(faults, fmt.Sprintf("label %s is %q, not %q", want.key, got, want.value))
		}
	}
	for _, want := range required {
		check(want)
	}
	if key := id.protocol.SourceLabel; key != "" && source != "" {
		check(pair{key, source})
	} else if key != "" && labels[key] == "" {
		faults = append(faults, fmt.Sprintf("label %s is missing or empty", key))
	}
	return strings.Join(faults, "; ")
}

func requiredLabelValue(value string, path *field.Path) field.ErrorList {
	if value == "" {
		return field.ErrorList{field.Required(path, "")}
	}
	var errs field.ErrorList
	for _, message := range validation.IsValidLabelValue(value) {
		errs = append(errs, field.Invalid(path, value, message))
	}
	return errs
}

func sortedPairs(m map[string]string) []pair {
	pairs := make([]pair, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		pairs = append(pairs, pair{key, m[key]})
	}
	return pairs
}
