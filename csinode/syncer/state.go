package syncer

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodekit/nodekit/csinode"
)

// mirrorState is what a Syncer remembers about one mirror. Convergence after a restart
// depends on none of it.
type mirrorState struct {
	// cacheStale is set from a write until the view is known to have caught up.
	// Meanwhile the mirror is read from the server.
	cacheStale bool
	// written is the version that the write left, or "" if its outcome is unknown.
	written string

	lastSource *storagev1.CSINode // when the mirror was last in step
	goneSince  time.Time          // when the source was first seen to be gone
	failure    string             // the last error, so that it is logged once

	// missingDriver is set while a write may have left the mirror without a driver's
	// entry, so that a failed read in a later attempt does not hide it.
	missingDriver bool
	// missingLabels is the last warning about topology labels, so that it is logged once.
	missingLabels string

	refused refusal

	// The Node whose mirror DeleteMirror removed, and until when it counts as gone.
	released      types.UID
	releasedUntil time.Time
}

// refusal is an attempt that wrote and was then refused, as when a driver's old
// entry is put back. The events of its own writes must not cut its backoff short,
// or the entry would be removed and restored without pause.
type refusal struct {
	source, mirror string // the resourceVersions that it left
	count          int
	until          time.Time
}

// holds reports whether the next attempt is not yet due, and would be the same.
func (r refusal) holds(state csinode.State) bool {
	source, _ := state.Source.Get()
	mirror, _ := state.Mirror.Get()
	return r.count > 0 && versionOf(source) == r.source && versionOf(mirror) == r.mirror && time.Now().Before(r.until)
}

// stateStore holds the state of each mirror, and lets one goroutine at a time work on it.
type stateStore struct {
	mu      sync.Mutex
	entries map[string]*entry
	failing atomic.Int64
}

type entry struct {
	mirrorState
	busy  chan struct{}
	users int // guarded by stateStore.mu
}

// with calls f with a mirror's state. It fails only if ctx ends first.
func (m *stateStore) with(ctx context.Context, name string, f func(*mirrorState)) error {
	m.mu.Lock()
	e := m.entries[name]
	if e == nil {
		if m.entries == nil {
			m.entries = map[string]*entry{}
		}
		e = &entry{busy: make(chan struct{}, 1)}
		m.entries[name] = e
	}
	e.users++
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if e.users--; e.users == 0 && e.mirrorState == (mirrorState{}) {
			delete(m.entries, name)
		}
	}()

	select {
	case e.busy <- struct{}{}:
		defer func() { <-e.busy }()
		f(&e.mirrorState)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *stateStore) names() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.entries))
}
