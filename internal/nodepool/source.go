package nodepool

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
)

// Source reads the pools of one platform.
type Source interface {
	// Name is what messages call the platform.
	Name() string
	// Kinds lists the kinds that define its pools. Pools may refer to objects of others.
	Kinds() []schema.GroupKind
	// Read adds to the fleet what the input has of the platform, each pool validated. The
	// error joins a *manifest.Error for each document that cannot be read.
	Read(in *Input, fleet *Fleet) error
}

// Definition is a pool as its source read it.
type Definition interface {
	// Diff says what it does to go from an earlier pool of the same source to this one.
	Diff(before *Pool) Diff
}

// Diff is what an edit to a pool does on its platform.
type Diff struct {
	Changes  []report.Change
	Findings report.Findings
	// Held says why no node is replaced yet, if a change would otherwise replace them.
	Held string
	// Partial is set if only some nodes are replaced. Nodes names those, if the input lists the pool's.
	Partial bool
	Nodes   []string
	// Blocked is set if Findings tell of a node that is never drained.
	Blocked bool
	// MachineNotCompared is set if Findings tell that a side lacks what describes the machine.
	MachineNotCompared bool
}

// Options says how pools are judged.
type Options struct {
	Policy bootstrap.Policy
	// OS and Format override what each pool says, unless they are empty.
	OS, Format string
	// InstanceTypes are the user's, and come before any other knowledge of a machine.
	InstanceTypes instancetype.Catalog
	// StartupTaints are the keys of further startup taints.
	StartupTaints []string
	// Now is the time for dates and schedules.
	Now time.Time
}

// Input is what a source reads.
type Input struct {
	Options
	Documents []*manifest.Document
	Objects   manifest.Index
	// Nodes are the ones that run now, from any of a command's inputs.
	Nodes []*corev1.Node
	// Others are the documents of the command's other inputs, which may tell more of those nodes.
	Others []*manifest.Document
	// IsBefore is set for the old side of a plan, and Before is that side's fleet on the new one.
	IsBefore bool
	Before   *Fleet
	// Used holds the documents that a source has read as part of a pool.
	Used sets.Set[*manifest.Document]
	// Ctx, if set, can interrupt the reading.
	Ctx context.Context
}

// Context returns Ctx, or else a context that never ends.
func (in *Input) Context() context.Context {
	if in.Ctx == nil {
		return context.Background()
	}
	return in.Ctx
}
