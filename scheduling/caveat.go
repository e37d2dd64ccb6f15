package scheduling

import (
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// Caveat is something about a pod that was not evaluated. The answer beside it
// assumes that it does not stand in the way.
type Caveat struct {
	Kind CaveatKind
	// Field is a path in the pod, such as spec.volumes[0].
	Field   string
	Message string
}

// CaveatKind says what was not evaluated. Later releases may add kinds.
type CaveatKind string

const (
	// CaveatUnknownLabel is a rule on one of a pool's UnknownLabels, or on the
	// labels of namespaces when the Cluster lists none.
	CaveatUnknownLabel CaveatKind = "unknown-label"
	// CaveatVolume is a claim that is not bound to one of the Cluster's volumes, or
	// that is ReadWriteOncePod. The message says what is not checked.
	CaveatVolume CaveatKind = "volume"
	// CaveatResourceClaims is dynamic resource allocation, by a claim or by an
	// extended resource that a DeviceClass serves.
	CaveatResourceClaims CaveatKind = "resource-claims"
	// CaveatSchedulerName is a pod of another scheduler, judged by kube-scheduler's rules.
	CaveatSchedulerName CaveatKind = "scheduler-name"
	// CaveatSchedulingGates is a gated pod, judged as if its gates were gone.
	CaveatSchedulingGates CaveatKind = "scheduling-gates"
	// CaveatUnknownClass is a PriorityClass or RuntimeClass that the Cluster does not list.
	CaveatUnknownClass CaveatKind = "unknown-class"
	// CaveatBrokenPreference is a preferred term that the API server admits and
	// kube-scheduler cannot parse, such as Gt with a word. It is met nowhere.
	CaveatBrokenPreference CaveatKind = "broken-preference"
	// CaveatDeclaredFeatures is a pod that Kubernetes 1.36 places only on a node that declares a feature.
	CaveatDeclaredFeatures CaveatKind = "declared-features"
	// CaveatGang is a pod of a group that may be placed only as a whole.
	CaveatGang CaveatKind = "gang"
)

// String returns the field and the message.
func (c Caveat) String() string { return c.Field + ": " + c.Message }

func newCaveats(caveats []podspec.Caveat) []Caveat {
	if len(caveats) == 0 {
		return nil
	}
	list := make([]Caveat, len(caveats))
	for i, c := range caveats {
		list[i] = Caveat{CaveatKind(c.Kind), c.Field, c.Message}
	}
	return list
}
