package coverage

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/workload"
)

func TestOneFileForPoolsAndWorkloadsSkipsOnlyWhatNeitherRead(t *testing.T) {
	unread := func(kind string, line int) report.Unchecked {
		return report.Unchecked{Location: report.Location{File: "all.yaml", Line: line}, Kind: kind, Reason: report.KindNotRead}
	}
	pool, rollout, certificate := unread("HelmRelease", 1), unread("Rollout", 10), unread("Certificate", 20)
	fleet := &nodepool.Fleet{Pools: []*nodepool.Pool{{}}, Files: sets.New("all.yaml"), Unchecked: []report.Unchecked{rollout, certificate}}
	set := &workload.Set{
		Workloads: []*workload.Workload{{}, {Kind: "Job", Invalid: true}}, Files: []string{"all.yaml"},
		Unchecked: []report.Unchecked{pool, certificate}, MakePods: []report.Unchecked{pool},
	}
	got := Of(fleet, set)
	want := []report.Skipped{{Kind: "Job", Count: 1, Reason: "invalid"}, {Kind: "Certificate", Count: 1, Reason: report.KindNotRead}}
	if got.Pools != 1 || got.Workloads != 1 || !slices.Equal(got.Skipped, want) {
		t.Errorf("got %+v", got)
	}
	if findings := Findings(report.Warning, fleet, set); len(findings) > 0 {
		t.Errorf("the pool's own release gives %v", findings)
	}
}
