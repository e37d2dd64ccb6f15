// Package impact works out what a change to a fleet of pools does: to the nodes,
// and to what runs on them.
package impact

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/fleet"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/report"
)

// Pair is a pool before and after. One of the two is nil if it is created or deleted.
type Pair struct{ Before, After *pool.Pool }

// Pool returns the pool as it last stands.
func (p Pair) Pool() *pool.Pool { return cmp.Or(p.After, p.Before) }

// Pairs matches the pools of two fleets by identity.
func Pairs(before, after []*pool.Pool) []Pair {
	// Two files that each hold a nameless pool are two versions of it, whatever they are called.
	if len(before) == 1 && len(after) == 1 && namedByArgument(before[0]) && namedByArgument(after[0]) && before[0].ID.Cluster == after[0].ID.Cluster {
		return []Pair{{before[0], after[0]}}
	}
	unmatched := make(map[pool.ID]*pool.Pool, len(before))
	for _, p := range before {
		unmatched[p.ID] = p
	}
	pairs := make([]Pair, 0, len(after))
	for _, p := range after {
		pairs = append(pairs, Pair{unmatched[p.ID], p})
		delete(unmatched, p.ID)
	}
	for _, p := range unmatched {
		pairs = append(pairs, Pair{Before: p})
	}
	slices.SortFunc(pairs, func(a, b Pair) int { return fleet.Compare(a.Pool(), b.Pool()) })
	return pairs
}

func namedByArgument(p *pool.Pool) bool { return p.Unnamed && !p.Document.InFolder }

// Plan says what happens to each pool's nodes. Its findings are the errors of the
// pools after the change, and whatever else the change brings.
func Plan(pairs []Pair, policy bootstrap.Policy) report.Plan {
	plan := report.Plan{Pools: make([]report.PoolPlan, len(pairs))}
	for i, pair := range pairs {
		c := comparison{Pair: pair, policy: policy, changes: []report.Change{}}
		action := c.run()
		p := pair.Pool()
		plan.Pools[i] = report.PoolPlan{
			Name: p.Name, Namespace: p.ID.Namespace, Action: action, Changes: c.changes,
			File: p.Document.File, Line: p.Line,
		}
		plan.Findings = append(append(plan.Findings, c.findings...), newFindings(pair)...)
	}
	plan.Findings = plan.Findings.Sorted()
	return plan
}

func newFindings(pair Pair) report.Findings {
	type fault struct{ rule, field, message string }
	old := map[fault]bool{}
	var findings report.Findings
	if pair.Before != nil {
		for _, f := range pair.Before.Findings {
			old[fault{f.Rule, f.Field, f.Message}] = true
			if f.Rule == fleet.RuleDuplicate {
				f.Severity, f.Fix = report.Warning, ""
				f.Message += "; the plan starts from that one"
				findings = append(findings, f)
			}
		}
	}
	if pair.After != nil {
		for _, f := range pair.After.Findings {
			if f.Severity == report.Error || !old[fault{f.Rule, f.Field, f.Message}] {
				findings = append(findings, f)
			}
		}
	}
	return findings
}
