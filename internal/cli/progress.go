package cli

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/nodekit/nodekit/internal/report"
)

// progressLine shows on a terminal how a long read is getting on.
type progressLine struct {
	out io.Writer
	// interval is the time before the line is first drawn, and between two drawings.
	interval time.Duration

	mu    sync.Mutex
	last  time.Time
	drawn bool
}

const eraseLine = "\r\x1b[K"

// Reading implements manifest.Progress.
func (p *progressLine) Reading(name string, bytes int64, objects int) {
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
func (p *progressLine) Done() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drawn {
		fmt.Fprint(p.out, eraseLine)
	}
	p.last, p.drawn = time.Time{}, false
}
