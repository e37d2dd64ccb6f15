package scheduling

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/scheduling/internal/binpack"
	"github.com/nodekit/nodekit/scheduling/internal/filter"
	"github.com/nodekit/nodekit/scheduling/internal/podspec"
)

// Solve places a batch of pods on the nodes that there are, and on new ones that
// cost as little as it can find a way to. Pods of higher priority are placed first, and
// no pod is preempted. A pod that is invalid or fits nowhere is reported in the
// solution and does not hold up the others. The only error is the context's.
//
// Pods are told apart by namespace, name and UID. A pod with spec.nodeName can
// go only to that existing node; if it is bound already, it belongs in
// [Node.Pods]. The pods may share their maps and slices.
func (s *Scheduler) Solve(ctx context.Context, pods []*corev1.Pod) (*Solution, error) {
	return solve(ctx, s.cluster.Start, pods, binpack.Passes())
}

func solve(ctx context.Context, start *filter.Snapshot, pods []*corev1.Pod, passes []binpack.Pass) (*Solution, error) {
	b, err := newBatch(ctx, start, pods)
	if err != nil {
		return nil, err
	}
	result, err := binpack.Solve(ctx, start, b.classes, passes)
	if err != nil {
		return nil, err
	}
	return newSolution(b, result, len(start.Nodes)), nil
}

// A batch is pods that are sorted into classes.
type batch struct {
	pods int
	// classes are the valid ones, and members has the indexes of the pods of each.
	classes []binpack.Class
	members [][]int32
	invalid []*podspec.Class
}

func newBatch(ctx context.Context, start *filter.Snapshot, pods []*corev1.Pod) (*batch, error) {
	classes, err := start.Compiler.Classify(ctx, pods, start.InUse())
	if err != nil {
		return nil, err
	}
	b := &batch{pods: len(pods), classes: make([]binpack.Class, 0, len(classes)), members: make([][]int32, 0, len(classes))}
	rules := map[*podspec.NodeRules]*filter.NodeRules{}
	for i, c := range classes {
		if i%256 == 255 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if c.Invalid != nil {
			b.invalid = append(b.invalid, c)
			continue
		}
		if rules[c.NodeRules] == nil {
			rules[c.NodeRules] = start.NewNodeRules(c.NodeRules)
		}
		b.classes = append(b.classes, binpack.Class{Pod: start.NewPod(&c.Pod, rules[c.NodeRules]), Count: len(c.Members), Key: c.Key})
		b.members = append(b.members, c.Members)
	}
	return b, nil
}
