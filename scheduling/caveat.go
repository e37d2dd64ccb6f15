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
	// CaveatVolume is a claimed volume: its binding, zone and access mode, and
	// its attach limit too when its driver is not known.
	CaveatVolume CaveatKind = "volume"
	// CaveatResourceClaims is dynamic resource allocation.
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
