package filter

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// This file has VolumeZone too, whose rule podspec states as node selector terms.

// matchVolumes narrows Allowed alone: a spread's nodeAffinityPolicy takes no notice of volumes.
func (r *NodeRules) matchVolumes(m *matcher) {
	if r.spec.NodeName != "" {
		return // the pod goes past the scheduler
	}
	for i := range r.spec.Volumes {
		reached := m.matchVolume(&r.spec.Volumes[i])
		r.Allowed.And(reached.possible)
		r.uncertain.Or(m.complement(reached.sure))
	}
}

func (m *matcher) matchVolume(v *podspec.VolumeTopology) match {
	field := fmt.Sprintf("spec.volumes[%d]", v.Index)
	reached := m.nothing()
	for _, term := range v.Terms {
		if len(term.MatchExpressions) == 0 && len(term.MatchFields) > 0 {
			return m.everything()
		}
		matched := m.matchTerm(&corev1.NodeSelectorTerm{MatchExpressions: term.MatchExpressions}, field)
		reached.sure.Or(matched.sure)
		reached.possible.Or(matched.possible)
	}
	return reached
}

func (r *Rejection) describeVolumeTopology() string {
	rules := r.pod.NodeRules
	m := matcher{templateIndex: rules.index}
	for _, v := range rules.spec.Volumes {
		if m.matchVolume(&v).possible.Has(r.At.Template.Index) {
			continue
		}
		if v.Zone {
			v.Terms = v.Terms[:1]
		}
		var clauses []string
		for _, term := range v.Terms {
			clauses = append(clauses, r.describeTerm(&term))
		}
		needs := strings.Join(clauses, ", or ")
		if v.Class != "" {
			return fmt.Sprintf("cannot get the volume %s, as the storage class %s allows only %s", v.Name, v.Class, needs)
		}
		return fmt.Sprintf("cannot reach the volume %s, which needs %s", v.Name, needs)
	}
	return "cannot reach the pod's volumes"
}
