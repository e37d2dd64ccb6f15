package cli

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nodekit/nodekit/internal/report"
)

// progress follows a long read.
type progress struct {
	// out is a terminal to show it on, or nil.
	out io.Writer
	// interval is the time before the line is first drawn, and between two drawings.
	interval time.Duration

	mu    sync.Mutex
	last  time.Time
	drawn bool
}

const eraseLine = "\r\x1b[K"

const manyObjects = 20_000

// collectSooner keeps the garbage beside a large cluster's objects from doubling their memory.
var collectSooner = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(35)
	}
})

// Reading implements manifest.Progress.
func (p *progress) Reading(name string, bytes int64, objects int) {
	if objects > manyObjects {
		collectSooner()
	}
	if p.out == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if p.last.IsZero() {
		p.last = now
	}
	if now.Sub(p.last) >= p.interval {
		// A line that wrapped could not be erased.
		fmt.Fprintf(p.out, "%sReading %.36s: %d MB, %s", eraseLine, report.Safe(name), bytes/1e6, report.Plural(objects, "object"))
		p.last, p.drawn = now, true
	}
}

// Done implements manifest.Progress.
func (p *progress) Done() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drawn {
		fmt.Fprint(p.out, eraseLine)
	}
	p.last, p.drawn = time.Time{}, false
}
