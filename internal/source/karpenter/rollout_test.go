package karpenter_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/plan"
)

func TestRollout(t *testing.T) {
	const annotation = `annotations: {karpenter.sh/do-not-disrupt: "true"}`
	const budget = "---\napiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web}\nspec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}\n"
	var eleven string
	for i := range 11 {
		eleven += node(fmt.Sprint("n", i), zone+": "+[]string{"a", "b"}[i/9])
	}
	relabel := func(pool string) string { return edit(pool, "team: a", "team: b") }
	zones := func(values ...string) string { return requiring(amd64, requirement(zone, "In", values...)) }
	web, grace := deployment("web", 2, "100m", ""), inTemplate("terminationGracePeriod: 1h")
	pinned := edit(web, "metadata: {labels:", "metadata: {"+annotation+", labels:")
	static := func(limit string) string { return inSpec("replicas: 2\n  limits: {nodes: " + limit + "}") }
	daemon := func(selector string) string {
		return edit(deployment("agent", 1, "10m", "nodeSelector: {"+selector+"}"),
			"Deployment", "DaemonSet", "  replicas: 1\n", "", "metadata: {labels:", "metadata: {"+annotation+", labels:")
	}
	underBudget := edit(daemon(""), annotation+", ", "") + edit(budget, "maxUnavailable: 0", "maxUnavailable: 1", "app: web", "app: agent")
	apart := "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"[{topologyKey: " + zone + ", labelSelector: {matchLabels: {app: web}}}]}}"
	podOn := func(node string) string {
		return "---\napiVersion: v1\nkind: Pod\nmetadata: {name: p, " + annotation + "}\nspec: {nodeName: " + node + ", containers: [{name: c, image: c}]}\n"
	}
	for name, tt := range map[string]struct {
		before, after, workloads string
		// want has the result, the nodes that go, the surge and the peak.
		want string
		// blocked is the severity of rollout-blocked.
		blocked report.Severity
	}{
		"10% rounds up":       {nodePool + eleven, relabel(nodePool), web, "completes 11 2 13", ""},
		"the tightest budget": {nodePool + eleven, relabel(inSpec(budgets(`{nodes: "50%"}, {nodes: "3"}, {nodes: "0", reasons: [Empty]}`))), web, "completes 11 3 14", ""},
		"a budget of 0":       {nodePool + eleven, relabel(inSpec(budgets(`{nodes: "0"}`))), pinned, "held 11 0 11", ""},
		"without workloads":   {nodePool, relabel(nodePool), "", "unknown 0 0 0", ""},
		"simulated nodes":     {nodePool, relabel(nodePool), web, "completes 1 1 2", ""},

		"a pod's annotation":        {nodePool, relabel(nodePool), pinned, "blocked 1 1 2", report.Error},
		"a PodDisruptionBudget":     {nodePool, relabel(nodePool), web + budget, "blocked 1 1 2", report.Error},
		"a pod that is not evicted": {nodePool, relabel(nodePool), deployment("web", 2, "100m", "tolerations: [{operator: Exists}]") + budget, "completes 1 1 2", ""},
		"on a finished pod":         {nodePool + eleven, relabel(nodePool), web + podOn("n0") + "status: {phase: Succeeded}\n", "completes 11 2 13", ""},
		"a grace period":            {grace, relabel(grace), pinned, "completes 1 1 2", report.Warning},
		"a grace period too late":   {nodePool, grace, pinned, "blocked 1 1 2", report.Error},
		"a node's annotation":       {grace + edit(eleven, "name: n0", "name: n0\n  "+annotation), relabel(grace), "", "blocked 11 2 13", report.Error},
		"the template's annotation": {edit(nodePool, "labels:", annotation+"\n      labels:"), nodePool, "", "blocked 0 0 0", report.Error},
		"at the limit":              {nodePool + eleven, relabel(inSpec("limits: {cpu: 22}")), "", "unknown 11 2 13", ""},
		"above the limit":           {nodePool + eleven, relabel(inSpec("limits: {cpu: 21}")), "", "unknown 11 2 13", report.Warning},
		"already above the limit": {
			inSpec("limits: {cpu: 3}") + "status: {nodes: 4}\n", relabel(inSpec("limits: {cpu: 100}")), web + budget, "blocked 4 1 5", report.Error,
		},
		"replicas at the limit":    {static("2"), relabel(static("2")), "", "blocked 2 1 3", report.Error},
		"replicas below the limit": {static("3"), relabel(static("3")), "", "unknown 2 1 3", ""},
		"Auto Mode's grace period": {autoMode(amd64), relabel(autoMode(amd64)), pinned, "completes 1 1 2", report.Warning},

		"a pod without a place": {nodePool, inTemplate("taints: [{key: a, effect: NoSchedule}]"), web, "blocked 1 1 2", report.Warning},
		"too few zones":         {zones("a", "b"), edit(relabel(zones("a", "b")), `, "b"]`, "]"), deployment("web", 2, "100m", apart), "unknown 2 1 3", report.Warning},
		"large Nodes at the limit": {
			inSpec("limits: {nodes: 1}") + edit(node("n1", ""), "m6i.large", "m6i.2xlarge", "cpu: 2,", "cpu: 8,", "1930m", "7910m"),
			relabel(inSpec("limits: {nodes: 1}")), deployment("web", 2, "3", ""), "completes 1 1 2", "",
		},
		"a daemon's annotation":        {nodePool, relabel(nodePool), web + daemon(""), "blocked 1 1 2", report.Error},
		"a daemon on some nodes":       {nodePool, relabel(nodePool), web + daemon("karpenter.k8s.aws/instance-category: g"), "unknown 1 1 2", report.Warning},
		"a daemon's budget":            {nodePool, relabel(nodePool), web + underBudget, "blocked 1 1 2", report.Error},
		"a daemon that is not evicted": {nodePool, relabel(nodePool), web + edit(underBudget, "nodeSelector: {}", "tolerations: [{operator: Exists}]"), "completes 1 1 2", ""},
		"a daemon elsewhere":           {nodePool, relabel(nodePool), web + daemon("team: c"), "completes 1 1 2", ""},
		"a daemon and a grace period":  {grace, relabel(grace), web + daemon(""), "completes 1 1 2", report.Warning},

		"some nodes":               {zones("a", "b") + eleven, zones("a"), podOn("n0"), "completes 2 2 13", ""},
		"some nodes, with the pod": {zones("a", "b") + eleven, zones("a"), podOn("n10"), "blocked 2 2 13", report.Error},
		"some nodes, not known":    {zones("a", "b"), zones("a"), pinned, "unknown 1 1 2", report.Warning},
	} {
		t.Run(name, func(t *testing.T) {
			result := runPlan(t, tt.before, tt.after, tt.workloads, "--instance-types", "types.yaml")
			var blocked report.Severity
			for _, f := range result.Findings {
				if f.Rule == "rollout-blocked" {
					blocked = f.Severity
				}
			}
			r := result.Pools[0].Rollout
			if r == nil || fmt.Sprintf("%s %d %d %d", r.Result, r.Nodes, r.MaxSurge, r.PeakNodes) != tt.want || blocked != tt.blocked {
				t.Errorf("want %s %s, got %+v with %+v", tt.want, tt.blocked, r, result.Findings)
			}
		})
	}
}

func TestScheduledBudget(t *testing.T) {
	office := inSpec(budgets(`{nodes: "0", schedule: "0 9 * * mon-fri", duration: 8h}`))
	clitest.InFolder(t, map[string]string{"before.yaml": office, "after.yaml": edit(office, "team: a", "team: b")})
	for hour, held := range map[int]bool{8: false, 9: true, 16: true, 17: false} {
		wednesday := time.Date(2026, time.March, 4, hour, 0, 0, 0, time.UTC)
		result, err := plan.Analyze(t.Context(), plan.Files("before.yaml"), plan.Files("after.yaml"), plan.Options{Now: wednesday})
		if err != nil || strings.Contains(fmt.Sprint(result.Findings), "until 2026-03-04T17:00:00Z") != held {
			t.Errorf("at %d o'clock: %+v, %v", hour, result, err)
		}
	}
}
