package cli

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/internal/config"
	"github.com/nodekit/nodekit/internal/report"
)

// combiner makes one report of the findings and coverage of several targets, less what is waived.
type combiner struct {
	config *config.Config
	// labelled is set if each finding's message must name its cluster.
	labelled bool
	// whole is set if all of the configuration's clusters are checked.
	whole    bool
	waivers  config.Waivers
	findings report.Findings
	coverage report.Coverage
}

func newCombiner(c *config.Config, targets []target, output string) *combiner {
	return &combiner{
		config: c, labelled: len(targets) > 1 && output != outputJSON, whole: len(targets) >= len(c.Clusters),
		coverage: report.Coverage{Skipped: []report.Skipped{}},
	}
}

// add takes a target's result, and returns it with the waivers applied.
func (c *combiner) add(t target, findings report.Findings, coverage report.Coverage) (report.Findings, report.Coverage) {
	c.waivers.Offer(t.Ignore)
	waivers, kept := slices.Concat(c.config.Ignore, t.Ignore), report.Findings{}
	for _, f := range findings {
		if c.waivers.Match(waivers, f.Rule, f.Pool, f.Object) {
			continue
		}
		kept = append(kept, f)
		if c.labelled {
			f.Message, f.Cause = "in "+t.Name+": "+f.Message, t.Name+" "+cmp.Or(f.Cause, f.Message+f.Fix)
		}
		c.findings = append(c.findings, f)
	}
	if waived := len(findings) - len(kept); waived > 0 {
		coverage.Skipped = addSkipped(coverage.Skipped, report.Skipped{Kind: "finding", Count: waived, Reason: "waived"})
	}
	c.coverage.Pools += coverage.Pools
	c.coverage.Workloads += coverage.Workloads
	c.coverage.Skipped = addSkipped(c.coverage.Skipped, coverage.Skipped...)
	return kept, coverage
}

// poolName returns what the combined report calls a target's pool.
func (c *combiner) poolName(t target, name string) string {
	if c.labelled {
		return t.Name + "/" + name
	}
	return name
}

func (c *combiner) result(further ...report.Finding) (report.Findings, report.Coverage) {
	if c.whole { // or else they may be for another cluster
		c.waivers.Offer(c.config.Ignore)
	}
	findings := c.findings
	for _, f := range further {
		if c.waivers.Match(c.config.Ignore, f.Rule, f.Pool, f.Object) {
			c.coverage.Skipped = addSkipped(c.coverage.Skipped, report.Skipped{Kind: "finding", Count: 1, Reason: "waived"})
		} else {
			findings = append(findings, f)
		}
	}
	return append(findings, c.waivers.Unused()...).Sorted(), c.coverage
}

// addSkipped keeps the list sorted by reason and kind.
func addSkipped(list []report.Skipped, more ...report.Skipped) []report.Skipped {
	for _, skipped := range more {
		at, found := slices.BinarySearchFunc(list, skipped, func(a, b report.Skipped) int {
			return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Kind, b.Kind))
		})
		if found {
			list[at].Count += skipped.Count
		} else {
			list = slices.Insert(list, at, skipped)
		}
	}
	return list
}
