package impact

import (
	"slices"
	"testing"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
)

// changes is a definition whose diff is itself.
type changes []report.Change

func (c changes) Diff(*nodepool.Pool) nodepool.Diff { return nodepool.Diff{Changes: c} }

func comparePools(before, after nodepool.Pool) *Plan {
	return Compare(&nodepool.Fleet{Pools: []*nodepool.Pool{&before}}, &nodepool.Fleet{Pools: []*nodepool.Pool{&after}})
}

func TestAPoolTakesTheEffectAndPlaceOfItsWorstChange(t *testing.T) {
	at := func(line int, effect report.Action) report.Change {
		return report.Change{Location: report.Location{Line: line}, Effect: effect}
	}
	edited := nodepool.Pool{Definition: changes{at(1, report.InPlace), at(2, report.Replace), at(3, report.Unknown)}}
	if got := comparePools(nodepool.Pool{}, edited).Pools[0]; got.Action != report.Replace || got.Location.Line != 2 {
		t.Errorf("got %+v", got)
	}
	if got := comparePools(nodepool.Pool{Source: "other"}, edited).Pools[0]; got.Action != report.Unknown {
		t.Errorf("from another source: %+v", got)
	}
}

func TestNodesAreRemovedOnlyBelowTheSizeThatAPoolHas(t *testing.T) {
	before := nodepool.Pool{Size: 4, Max: 10, Replicas: new(2)}
	for _, tt := range []struct {
		most     int
		replicas *int
		want     bool
	}{{10, new(2), false}, {4, nil, false}, {3, nil, true}, {10, new(3), true}, {10, new(4), false}} {
		findings := comparePools(before, nodepool.Pool{Max: tt.most, Replicas: tt.replicas, Definition: changes{}}).Findings
		if slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Rule == "nodes-removed" }) != tt.want {
			t.Errorf("%+v gives %v", tt, findings)
		}
	}
}
