package impact

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/simulate"
)

// A change is a pool as it is simulated on each side. It is nil on a side where it
// can have no nodes.
type change struct {
	Pair
	// written is the pool as the input has it.
	written PoolPlan
	// ignored is set if the pool changes and has errors, so that it is simulated as it was.
	ignored bool
}

// newChange decides what stands for a pool that is invalid, has no size, or may have no nodes.
func newChange(written PoolPlan) change {
	c := change{Pair: written.Pair, written: written}
	if c.After != nil && !c.After.Valid() && c.Before != nil {
		c.ignored, c.After = c.differs(), c.Before
	}
	if c.After != nil && c.After.Node.Allocatable == nil {
		c.After = withSize(c.After, nil)
	}
	// Giving the old pool the new size keeps an unknown size from being reported as the cause of a loss.
	if c.Before != nil && c.Before.Node.Allocatable == nil {
		c.Before = withSize(c.Before, cmp.Or(c.After, c.Before).Node.Allocatable)
	}
	for _, p := range []**nodepool.Pool{&c.Before, &c.After} {
		if *p != nil && ((*p).Max == 0 || (*p).Name == "") {
			*p = nil
		}
	}
	return c
}

// withSize keeps the pool's own devices.
func withSize(p *nodepool.Pool, size corev1.ResourceList) *nodepool.Pool {
	sized := *p
	sized.Node.Allocatable = simulate.Unbounded(p)
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods} {
		if amount, known := size[name]; known {
			sized.Node.Allocatable[name] = amount
		}
	}
	return &sized
}

// differs reports whether pods could tell the two versions apart.
func (c change) differs() bool {
	from, to := c.Before, c.After
	if from == nil || to == nil {
		return from != to
	}
	return c.nodesDiffer() || from.Min != to.Min || from.Max != to.Max || from.Priority != to.Priority || !sameAdvertised(from.Advertised, to.Advertised) ||
		!nodepool.SameResources(limitsOf(from), limitsOf(to))
}

func limitsOf(p *nodepool.Pool) corev1.ResourceList {
	if p.Node.Launch == nil {
		return nil
	}
	return p.Node.Launch.Limits
}

// limitsFall reports whether a pool that is on both sides has a new or a lower limit.
func (c change) limitsFall() bool {
	for name, limit := range limitsOf(c.After) {
		if old, had := limitsOf(c.Before)[name]; !had || limit.Cmp(old) < 0 {
			return true
		}
	}
	return false
}

func sameAdvertised(a, b *nodepool.Advertised) bool {
	if a == nil || b == nil {
		return a == b
	}
	return maps.Equal(a.Labels, b.Labels) && sameTaints(a.Taints, b.Taints) && equality.Semantic.DeepEqual(a.Allocatable, b.Allocatable)
}

func sameTaints(a, b []corev1.Taint) bool { return sets.New(a...).Equal(sets.New(b...)) }

// changesNodes reports whether nodes come, go or become others. Room to grow is no such change.
func (c change) changesNodes() bool {
	if c.Before == nil || c.After == nil {
		return c.Before != c.After
	}
	return c.nodesDiffer() || c.After.Max < c.Before.Max || c.written.Action.Disruptive() && c.written.After.Valid()
}

// nodesDiffer is for a pool that is on both sides.
func (c change) nodesDiffer() bool {
	from, to := &c.Before.Node, &c.After.Node
	return c.machinesDiffer() || !maps.Equal(from.Labels, to.Labels) || !sameTaints(from.Taints, to.Taints) || !sameTaints(from.StartupTaints, to.StartupTaints)
}

// machinesDiffer reports a change that may show in labels and resources that are not simulated.
func (c change) machinesDiffer() bool {
	from, to := &c.Before.Node, &c.After.Node
	return from.Machine != to.Machine || from.InstanceType != to.InstanceType || from.Zone != to.Zone || from.OS != to.OS || from.Arch != to.Arch ||
		!equality.Semantic.DeepEqual(from.Allocatable, to.Allocatable) || !maps.Equal(from.AttachLimits, to.AttachLimits) ||
		!from.Launch.Equal(to.Launch)
}
