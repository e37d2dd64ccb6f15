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
	"github.com/nodekit/nodekit/internal/rules"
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
	plan := report.Plan{Pools: make([]report.PoolPlan, 0, len(pairs))}
	for _, pair := range pairs {
		c := comparison{Pair: pair, policy: policy, changes: []report.Change{}}
		plan.Pools = append(plan.Pools, c.plan(c.run()))
		plan.Findings = append(append(plan.Findings, c.findings...), newFindings(pair)...)
	}
	planUnread(&plan, pairs)
	plan.Findings = append(plan.Findings, missingNamespaces(pairs)...).Sorted()
	return plan
}

// plan places the pool at its worst change, since a pull request shows an
// annotation only beside the lines of its diff.
func (c *comparison) plan(action report.Action) report.PoolPlan {
	p := c.Pool()
	at := p.Locate("")
	if len(c.changes) > 0 {
		at = c.places[c.changes[0].Field]
	}
	return report.PoolPlan{Name: p.Name, Namespace: p.ID.Namespace, Action: action, Changes: c.changes, File: at.Document.File, Line: at.Line}
}

// planUnread adds the objects that make nodes and are not read as pools, if they change.
func planUnread(plan *report.Plan, pairs []Pair) {
	var before, after []*pool.Pool
	var anyBefore, anyAfter bool
	for _, pair := range pairs {
		if pair.Before != nil {
			before, anyBefore = pair.Before.Unread, true
		}
		if pair.After != nil {
			after, anyAfter = pair.After.Unread, true
		}
	}
	for _, pair := range Pairs(before, after) {
		// A side without pools does not tell of its other objects.
		if anyBefore && anyAfter {
			c := comparison{Pair: pair, changes: []report.Change{}}
			action := c.run()
			if action == report.None {
				continue
			}
			plan.Pools = append(plan.Pools, c.plan(action))
		}
		plan.Findings = append(plan.Findings, pair.Pool().Findings...)
	}
	if len(plan.Pools) > len(pairs) {
		slices.SortStableFunc(plan.Pools, func(a, b report.PoolPlan) int { return cmp.Compare(a.Name, b.Name) })
	}
}

// missingNamespaces explains a pool that is both deleted and created because one
// side is from a cluster, and the other leaves its namespace to kubectl.
func missingNamespaces(pairs []Pair) report.Findings {
	bare := map[pool.ID]Pair{}
	for _, pair := range pairs {
		if id := pair.Pool().ID; id.Namespace == "" && (pair.Before == nil || pair.After == nil) {
			bare[id] = pair
		}
	}
	var findings report.Findings
	for _, pair := range pairs {
		id := pair.Pool().ID
		other, found := bare[pool.ID{Cluster: id.Cluster, Pool: id.Pool}]
		if p := other.Pool(); found && p.Document.Kind != "" && (pair.Before == nil && other.After == nil || pair.After == nil && other.Before == nil) {
			findings = append(findings, p.Finding(report.Note, rules.NotEvaluated, p.Locate("metadata"),
				"this pool has no namespace, so it is not compared with the one in "+rules.Quote(id.Namespace), "set metadata.namespace, if the two are one pool"))
		}
	}
	return findings
}

func newFindings(pair Pair) report.Findings {
	type fault struct{ rule, field, message string }
	old := map[fault]bool{}
	var findings report.Findings
	if pair.Before != nil {
		for _, f := range pair.Before.Findings {
			old[fault{f.Rule, f.Field, f.Message}] = true
			if f.Rule == rules.DuplicatePool {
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
