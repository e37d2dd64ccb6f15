package impact

import (
	"cmp"
	"slices"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// Pair is a pool before and after. One of the two is nil if it is created or deleted.
type Pair struct{ Before, After *nodepool.Pool }

// Pool returns the pool as it last stands.
func (p Pair) Pool() *nodepool.Pool { return cmp.Or(p.After, p.Before) }

// Pairs matches the pools of two fleets by identity.
func Pairs(before, after []*nodepool.Pool) []Pair {
	// Two files that each hold a nameless pool are two versions of it, whatever they are called.
	if len(before) == 1 && len(after) == 1 && before[0].Anonymous && after[0].Anonymous && before[0].ID.Cluster == after[0].ID.Cluster {
		return []Pair{{before[0], after[0]}}
	}
	unmatched := make(map[nodepool.ID]*nodepool.Pool, len(before))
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
	slices.SortFunc(pairs, func(a, b Pair) int { return nodepool.Compare(a.Pool(), b.Pool()) })
	return pairs
}

// missingNamespaces explains a pool that is both deleted and created because one
// side is from a cluster, and the other leaves its namespace to kubectl.
func missingNamespaces(pairs []Pair) report.Findings {
	bare := map[nodepool.ID]Pair{}
	for _, pair := range pairs {
		if id := pair.Pool().ID; id.Namespace == "" && (pair.Before == nil || pair.After == nil) {
			bare[id] = pair
		}
	}
	var findings report.Findings
	for _, pair := range pairs {
		id := pair.Pool().ID
		other, found := bare[nodepool.ID{Cluster: id.Cluster, Pool: id.Pool}]
		if p := other.Pool(); found && p.Kind != "" && (pair.Before == nil && other.After == nil || pair.After == nil && other.Before == nil) {
			findings = append(findings, p.Finding(report.Note, rules.NotEvaluated, p.Locations.Metadata,
				"this pool has no namespace, so it is not compared with the one in "+rules.Quote(id.Namespace), "set metadata.namespace, if the two are one pool"))
		}
	}
	return findings
}
