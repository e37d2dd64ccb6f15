package csinode

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

var (
	// ErrDriverMissing is in the error of an [Apply] that may have left its mirror
	// without a driver's entry. The scheduler sees no limit on that node, so read
	// the mirror again and retry at once. The next plan adds the entry.
	ErrDriverMissing = errors.New("the mirror may lack a driver's entry")
	// ErrPostponed is in the error of an [Apply] that did not start a replacement,
	// because another mirror lacks an entry. Retry after that one is repaired.
	ErrPostponed = errors.New("replacement postponed")
)

// Gate serializes the driver replacements in one virtual cluster.
//
// Between the two writes of a replacement the node has no attach limit, and a
// new entry on any other node makes the scheduler retry the pods that wait for
// one. So a replacement excludes every other write through the same Gate, and
// none starts while an earlier one is unfinished.
type Gate struct {
	writers *semaphore.Weighted

	mu sync.Mutex
	// The mirrors that lack an entry: true if it was removed through this Gate.
	missingDriver map[string]bool
}

const (
	shared    = 1
	exclusive = math.MaxInt64
)

// NewGate returns a Gate for all the callers of [Apply] on one virtual cluster.
func NewGate() *Gate {
	return &Gate{writers: semaphore.NewWeighted(exclusive), missingDriver: map[string]bool{}}
}

// Expect reports whether a plan adds a driver to an existing mirror and, if so,
// postpones all replacements until a plan for that mirror is applied or refused.
// A crash in mid-replacement leaves such a mirror, so a controller that starts
// passes every plan to Expect before it applies any.
func (g *Gate) Expect(plan Plan) bool {
	if plan.Reason != ReasonDriverAdded {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, known := g.missingDriver[plan.Name]; !known {
		g.missingDriver[plan.Name] = false
	}
	return true
}

func (g *Gate) enter(ctx context.Context, weight int64) (leave func(), err error) {
	if err := g.writers.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	return func() { g.writers.Release(weight) }, nil
}

// postponed returns an error while any mirror lacks an entry.
func (g *Gate) postponed() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.missingDriver) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(g.missingDriver)))
	return fmt.Errorf("%w until CSINode %q has all its drivers", ErrPostponed, first)
}

func (g *Gate) removedEntry(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.missingDriver[name] = true
}

func (g *Gate) repaired(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.missingDriver, name)
}

// failed records a failed write, and reports whether the mirror still blocks replacements.
// If the server refuses to add a driver, the mirror would block them for ever, so the Gate forgets it.
// The exception is an entry that was removed through this Gate: the next node might lose its own the same way.
func (g *Gate) failed(name string, err error) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	removedHere, missingDriver := g.missingDriver[name]
	if missingDriver && !removedHere && isRefusal(err) {
		delete(g.missingDriver, name)
		return false
	}
	return missingDriver
}
