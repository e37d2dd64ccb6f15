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

// mirrorState is what a Syncer remembers about one mirror. After a restart, the mirror converges without it.
type mirrorState struct {
	// cacheStale is set from a write until the view is known to have caught up.
	// Meanwhile the mirror is read from the server.
	cacheStale bool
	// writtenVersion is the resourceVersion after that write, or "" if its outcome is unknown.
	writtenVersion string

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
	deletedForNode types.UID
	deletedUntil   time.Time
}

// refusal is an attempt that wrote and was then refused, as when a driver's old
// entry is put back. The events of its own writes must not cut its backoff short,
// or the entry would be removed and restored without pause.
type refusal struct {
	source, mirror string // their resourceVersions after the attempt
	count          int
	until          time.Time
}

// inBackoff reports whether the backoff is still running, and neither object has changed since.
func (r refusal) inBackoff(state csinode.State) bool {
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
func (s *stateStore) with(ctx context.Context, name string, f func(*mirrorState)) error {
	s.mu.Lock()
	e := s.entries[name]
	if e == nil {
		if s.entries == nil {
			s.entries = map[string]*entry{}
		}
		e = &entry{busy: make(chan struct{}, 1)}
		s.entries[name] = e
	}
	e.users++
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		e.users--
		if e.users == 0 && e.mirrorState == (mirrorState{}) {
			delete(s.entries, name)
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

func (s *stateStore) names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.entries))
}
