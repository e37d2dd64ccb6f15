package rollout_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/plan"
)

func TestThePaceNeedsNoWorkloads(t *testing.T) {
	gpus := cozystackPool.with("minReplicas: 2", "minReplicas: 1, gpus: [{name: nvidia.com/L40S}]")
	v1beta1 := pool("w", 4).with("v1beta2\nkind: MachineDeployment", "v1beta1\nkind: MachineDeployment",
		"rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}",
		"apiGroup: bootstrap.cluster.x-k8s.io", "apiVersion: bootstrap.cluster.x-k8s.io/v1beta2",
		"apiGroup: infrastructure.cluster.x-k8s.io", "apiVersion: infrastructure.cluster.x-k8s.io/v1beta2")
	for name, c := range map[string]struct {
		before, after document
		// want has the nodes, the surge, the unavailable and the peak.
		want        [4]int
		says, surge string
	}{
		"the default":        {before: pool("w", 12), want: [4]int{12, 1, 0, 13}, says: "replaces 12 nodes, 1 at a time, 13 at the peak; the drain was not rehearsed"},
		"percentages":        {before: pool("w", 5).paced("25%", "25%"), want: [4]int{5, 2, 1, 7}, says: "up to 3 at a time", surge: "2 extra machines"},
		"both come to 0":     {before: pool("w", 3).paced("0", "25%"), want: [4]int{3, 0, 1, 3}},
		"more than the pool": {before: pool("w", 2).paced("5", "5"), want: [4]int{2, 5, 2, 4}, surge: "2 extra machines"},
		"v1beta1":            {before: v1beta1, want: [4]int{4, 0, 2, 4}},
		"Cozystack":          {before: cozystackPool, after: cozystackPool.with("v1.34", "v1.35"), want: [4]int{2, 4, 1, 4}, surge: "2 extra machines"},
		"one GPU":            {before: gpus, after: gpus.with("v1.34", "v1.35"), want: [4]int{1, 4, 1, 2}, surge: "1 extra machine with GPUs"},
		"smaller":            {before: pool("w", 5), after: pool("w", 2), want: [4]int{3, 0, 3, 5}, says: "removes 3 nodes at once"},
		"held":               {before: pool("w", 2).with("replicas:", "paused: true\n  replicas:"), want: [4]int{2, 1, 0, 2}, says: "held"},
		"deleted":            {before: twoPools, after: pool("x", 2), want: [4]int{2, 0, 2, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.after == "" {
				c.after = c.before.upgraded()
			}
			report := analyze(t, c.before, c.after)
			r := report.Pools[0].Rollout
			if r == nil || [4]int{r.Nodes, r.MaxSurge, r.MaxUnavailable, r.PeakNodes} != c.want || !strings.Contains(r.Summary, c.says) {
				t.Errorf("got %+v, want %v and %q", r, c.want, c.says)
			}
			note := slices.IndexFunc(report.Findings, func(f plan.Finding) bool { return f.Rule == "rollout-surge" })
			if note >= 0 != (c.surge != "") || note >= 0 && !strings.Contains(report.Findings[note].Message, c.surge) {
				t.Errorf("want a surge of %q, got %+v", c.surge, report.Findings)
			}
		})
	}
}

func TestAPoolThatKeepsItsNodesHasNoRollout(t *testing.T) {
	for _, after := range of(pool("w", 2), pool("w", 3), pool("w", 2).paced("0", "1")) {
		if r := analyze(t, pool("w", 2), after, deployment("web", 1), budget("web", "minAvailable: 1")); r.Pools[0].Rollout != nil || len(r.Findings) > 0 {
			t.Errorf("got %+v and %+v", r.Pools[0].Rollout, r.Findings)
		}
	}
}

// The rows were observed on Cluster API's controllers, with a budget that blocks every drain.
func TestABlockedRolloutStopsWhereClusterAPIDoes(t *testing.T) {
	for _, c := range []struct {
		replicas           int
		surge, unavailable string
		old, new, draining int
	}{{3, "1", "0", 2, 1, 1}, {3, "0", "1", 2, 0, 1}, {4, "2", "1", 2, 2, 2}} {
		before := pool("w", c.replicas).paced(c.surge, c.unavailable)
		steps := analyze(t, before, before.upgraded(), deployment("web", c.replicas, onePerNode), budget("web", "maxUnavailable: 0")).Pools[0].Rollout.Steps
		if last := steps[len(steps)-1]; last.Old != c.old || last.New != c.new || last.Draining != c.draining || last.Starting != 0 {
			t.Errorf("%+v: got %+v", c, steps)
		}
	}
}
