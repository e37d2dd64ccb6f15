package impact

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/coverage"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
)

// Validate says what is wrong with a fleet, and what is known of its nodes.
func Validate(fleet *nodepool.Fleet) report.Validation {
	result := report.Validation{
		Findings: append(fleet.Findings(), Addons(Pairs(nil, fleet.Pools), fleet.Addons)...).Sorted(),
		Pools:    make([]report.ValidatedPool, len(fleet.Pools)),
		Coverage: coverage.Of(fleet, nil),
	}
	for i, p := range fleet.Pools {
		result.Pools[i] = describePool(p)
	}
	return result
}

func describePool(p *nodepool.Pool) report.ValidatedPool {
	described := report.ValidatedPool{Name: p.Name, Namespace: p.ID.Namespace, Cluster: p.ID.Cluster, Kind: p.Kind, Valid: p.Valid()}
	if !p.Node.RegistrationUnknown {
		described.Labels, described.Taints = p.Node.DistinctLabels(), []report.Taint{}
		for _, taint := range slices.Concat(p.Node.Taints, p.Node.StartupTaints) {
			described.Taints = append(described.Taints, report.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	if p.Node.Capacity != nil {
		described.Capacity = make(map[corev1.ResourceName]string, len(p.Node.Capacity))
		for name, amount := range p.Node.Capacity {
			described.Capacity[name] = amount.String()
		}
	}
	return described
}
