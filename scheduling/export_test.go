package scheduling

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling/internal/binpack"
)

// SolveWithout is Solve with one of the passes left out.
func (s *Scheduler) SolveWithout(ctx context.Context, pass string, pods []*corev1.Pod) (*Solution, error) {
	return solve(ctx, s.cluster.Start, pods, slices.DeleteFunc(binpack.Passes(), func(p binpack.Pass) bool { return p.Name == pass }))
}
