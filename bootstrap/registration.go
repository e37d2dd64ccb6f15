package bootstrap

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/taints"
)

// OSBackend writes a [Registration] in an operating system's bootstrap format.
// A backend fails rather than drop or alter a label or taint. This interface will
// never gain a method; package bootstraptest checks an implementation.
type OSBackend interface {
	// Render returns a config fragment that holds r and nothing else, or nil when
	// r is empty. Equal registrations give equal bytes.
	Render(r Registration) ([]byte, error)
	// Merge returns base, a whole config, with r added. It removes nothing, so
	// base should be the config as it is without any pool's labels and taints.
	// When base already holds all of r, the result is base byte for byte.
	// A fault in base should be a [*MergeError].
	Merge(base []byte, r Registration) ([]byte, error)
}

// Registration is the labels and taints that a node registers with. Only
// [Policy.Resolve] and [Registration.UnmarshalJSON] make one, so it is valid and
// sorted. It is immutable, and the zero value is empty.
type Registration struct {
	labels      map[string]string
	taints      []corev1.Taint
	fingerprint string
}

// newRegistration takes ownership of userLabels, and adds platformLabels to it.
func newRegistration(userLabels, platformLabels map[string]string, userTaints []corev1.Taint) Registration {
	r := Registration{labels: userLabels, taints: slices.SortedFunc(slices.Values(userTaints), compareTaints)}
	userSetAny := !r.IsEmpty()
	maps.Copy(r.labels, platformLabels)
	if userSetAny {
		// A change to this text or its hash replaces every user's nodes.
		sum := sha256.Sum256([]byte("labels:" + joinLabels(r.labels) + "\ntaints:" + joinTaints(r.taints) + "\n"))
		r.fingerprint = hex.EncodeToString(sum[:5])
	}
	return r
}

// IsEmpty reports whether there is nothing to register.
func (r Registration) IsEmpty() bool { return len(r.labels) == 0 && len(r.taints) == 0 }

// Equal reports whether two registrations have the same labels, taints and fingerprint.
func (r Registration) Equal(other Registration) bool {
	return r.fingerprint == other.fingerprint && maps.Equal(r.labels, other.labels) && slices.Equal(r.taints, other.taints)
}

// Labels returns a copy of the labels, the platform's included. It is never nil.
func (r Registration) Labels() map[string]string {
	labels := make(map[string]string, len(r.labels))
	maps.Copy(labels, r.labels)
	return labels
}

// Taints returns a copy of the taints, sorted by key and then effect.
func (r Registration) Taints() []corev1.Taint { return slices.Clone(r.taints) }

// Fingerprint identifies the registration in a template's name, since Cluster API
// replaces nodes only when that name changes. It is the first 10 hexadecimal
// digits of the SHA-256 of two lines, each ending in a newline:
//
//	labels:a=1,b=
//	taints:c=2:NoSchedule,d:NoExecute
//
// Labels are sorted by key, and taints by key and then effect. It is empty when
// the user set no bootstrap label and no taint, so that adopting this package
// replaces no node; otherwise it covers the platform's labels too. The algorithm
// will not change.
func (r Registration) Fingerprint() string { return r.fingerprint }

// TemplateName returns base with "-" and the fingerprint added, or base alone
// when the fingerprint is empty.
func (r Registration) TemplateName(base string) string {
	if r.fingerprint == "" {
		return base
	}
	return base + "-" + r.fingerprint
}

func compareTaints(a, b corev1.Taint) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Effect, b.Effect), cmp.Compare(a.Value, b.Value))
}

// joinLabels keeps the "=" of an empty value: the autoscaler drops an item without one.
func joinLabels(labels map[string]string) string {
	items := slices.Sorted(maps.Keys(labels))
	for i, key := range items {
		items[i] = key + "=" + labels[key]
	}
	return strings.Join(items, ",")
}

func joinTaints(list []corev1.Taint) string {
	items := make([]string, len(list))
	for i, taint := range list {
		items[i] = taints.Format(taint)
	}
	return strings.Join(items, ",")
}
