package cozystack

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// rolloutOf returns the strategy that the chart gives every pool. No value changes it, but for maxReplicas.
func rolloutOf(p *poolspec.Pool) *nodepool.Rollout {
	return &nodepool.Rollout{
		MaxSurge: intstr.FromInt(p.Max), MaxUnavailable: intstr.FromInt32(1),
		Location: p.Locations.Max, DrainRules: poolspec.DrainLabelRules(),
	}
}
