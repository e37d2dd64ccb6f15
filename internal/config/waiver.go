package config

import (
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// Waiver accepts the findings of a rule. An empty Pool or Object matches any.
type Waiver struct {
	Rule, Pool, Object, Reason string
	Location                   report.Location
}

// Waivers applies the waivers of one run, and remembers which have matched.
type Waivers struct {
	offered []*Waiver
	matches map[*Waiver]int
}

// Offer registers waivers, so that Unused reports those that match nothing.
func (ws *Waivers) Offer(waivers []*Waiver) { ws.offered = append(ws.offered, waivers...) }

// Match reports whether any of the waivers accepts a finding.
func (ws *Waivers) Match(waivers []*Waiver, rule, pool, object string) (matched bool) {
	if ws.matches == nil {
		ws.matches = map[*Waiver]int{}
	}
	for _, w := range waivers {
		if w.Rule == rule && (w.Pool == "" || w.Pool == pool) && (w.Object == "" || w.Object == object) {
			ws.matches[w]++
			matched = true
		}
	}
	return matched
}

// Unused returns a note for each waiver that was offered and has matched nothing.
func (ws *Waivers) Unused() (notes report.Findings) {
	for _, w := range ws.offered {
		if ws.matches[w] == 0 {
			notes = append(notes, w.Location.Finding(report.Note, rules.WaiverUnused,
				"this waiver of "+w.Rule+" matches nothing", "correct its rule, pool or object, or remove it if no other command needs it"))
		}
	}
	return notes
}
