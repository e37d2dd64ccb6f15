package karpenter_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/plan"
)

func TestCostOfAPlan(t *testing.T) {
	web, arm := deployment("web", 2, "7", ""), edit(nodePool, "amd64", "arm64")
	elsewhere := edit(node("managed", ""), "karpenter.sh/nodepool: general, ", "") +
		"---\napiVersion: v1\nkind: Pod\nmetadata: {name: dns}\n" +
		"spec: {nodeName: managed, containers: [{name: c, image: c, resources: {requests: {cpu: 1}}}]}\n"
	for name, tt := range map[string]struct {
		before, after, workloads string
		want                     *plan.Cost
	}{
		"other types":         {nodePool, arm, web, &plan.Cost{Before: 0.8, After: 0.6}},
		"no change":           {nodePool, nodePool, web, &plan.Cost{Before: 0.8, After: 0.8}},
		"more replicas":       {machineDeployment, edit(machineDeployment, "replicas: 3", "replicas: 5"), "", &plan.Cost{Before: 0.3, After: 0.5}},
		"without workloads":   {nodePool, arm, "", nil},
		"beside a fixed one":  {nodePool + machineDeployment, arm + machineDeployment, "", &plan.Cost{Before: 0.3, After: 0.3, UnpricedPools: []string{"general"}}},
		"deleted, with Nodes": {nodePool + node("n1", "") + machineDeployment, machineDeployment, "", &plan.Cost{Before: 0.4, After: 0.3}},
		"Nodes are missing": {
			nodePool + "status: {nodes: 2}\n" + node("n1", "") + machineDeployment, nodePool + machineDeployment, "",
			&plan.Cost{Before: 0.3, After: 0.3, UnpricedPools: []string{"general"}},
		},
		"pods on other Nodes":  {nodePool, arm, web + elsewhere, &plan.Cost{Before: 0.8, After: 0.6}},
		"those, and no change": {nodePool, nodePool, web + elsewhere, &plan.Cost{Before: 0.8, After: 0.8}},
		"one side unpriced": {
			nodePool + machineDeployment, nodePool + edit(machineDeployment, "m6i.large", "m5.large"), web,
			&plan.Cost{Before: 0.8, After: 0.8, UnpricedPools: []string{"fixed"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := runPlan(t, tt.before, tt.after, tt.workloads, "--instance-types", "types.yaml")
			if !reflect.DeepEqual(result.HourlyCost, tt.want) {
				t.Fatalf("want %+v, got %+v", tt.want, result.HourlyCost)
			}
			if tt.want == nil || tt.workloads != "" {
				return
			}
			for _, format := range []string{"text", "markdown", "github"} {
				text := clitest.Run(t, "", "plan", "before.yaml", "after.yaml", "--instance-types", "types.yaml", "-o", format).Stdout
				if !strings.Contains(text, fmt.Sprintf("$%.2f -> $%.2f", tt.want.Before, tt.want.After)) || strings.Contains(text, "whose cost is not known") != (tt.want.UnpricedPools != nil) {
					t.Errorf("the %s output is:\n%s", format, text)
				}
			}
		})
	}
}

func TestCostSaysWhatItLeavesOut(t *testing.T) {
	web := deployment("web", 2, "1", "")
	spot := requiring(amd64, requirement("karpenter.sh/capacity-type", "In", "spot"))
	nitro := requiring(amd64, requirement("karpenter.k8s.aws/instance-hypervisor", "In", "nitro"))
	for name, tt := range map[string]struct{ before, after, says string }{
		"pods without a node": {nodePool, inTemplate("taints: [{key: a, effect: NoSchedule}]"), "0 before the change, and 2 after it"},
		"no spot prices":      {nodePool, spot, "capacity-type=spot"},
		"none before":         {spot, nodePool, "capacity-type=spot"},
		"a label not told":    {nitro, nitro, "instance-hypervisor"},
	} {
		t.Run(name, func(t *testing.T) {
			wantFinding(t, runPlan(t, tt.before, tt.after, web, "--instance-types", "types.yaml").Findings, "note not-evaluated", tt.says)
		})
	}
	wantFinding(t, runSchedule(t, spot, web, catalogue).Findings, "note not-evaluated", "capacity-type=spot")

	priced := catalogue + "- {name: m6i.large, capacity: {cpu: 2, memory: 8Gi}, price: 0.04, labels: {karpenter.sh/capacity-type: spot}}\n"
	result := runSchedule(t, spot+node("n1", "karpenter.sh/capacity-type: spot"), web, priced)
	if len(result.Findings) > 0 || *result.HourlyCost != 0.08 {
		t.Errorf("want a Node and a new one at the spot price, got %+v at %v", result, *result.HourlyCost)
	}
}

func TestCostOfSeveralClusters(t *testing.T) {
	clitest.InFolder(t, map[string]string{
		"amd64.yaml": nodePool, "arm64.yaml": edit(nodePool, "amd64", "arm64"), "web.yaml": deployment("web", 2, "7", ""),
		"three.yaml": machineDeployment, "five.yaml": edit(machineDeployment, "replicas: 3", "replicas: 6") + "---\n" + nodePool,
		"types.yaml": catalogue,
		"nodekit.yaml": `version: 1
clusters:
- {name: a, before: [amd64.yaml], pools: [amd64.yaml]}
- {name: b, before: [amd64.yaml], pools: [arm64.yaml], workloads: [web.yaml], instanceTypes: types.yaml}
- {name: c, before: [three.yaml], pools: [five.yaml], instanceTypes: types.yaml}
`,
	})
	result := clitest.JSON[struct {
		planResult
		Clusters []planResult
	}](t, clitest.Run(t, "", "plan", "-o", "json"))
	got := []*plan.Cost{result.HourlyCost}
	for _, cluster := range result.Clusters {
		got = append(got, cluster.HourlyCost)
	}
	want := []*plan.Cost{
		{Before: 1.1, After: 1.2, UnpricedPools: []string{"general", "general"}},
		nil, {Before: 0.8, After: 0.6}, {Before: 0.3, After: 0.6, UnpricedPools: []string{"general"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", result)
	}
	if text := clitest.Run(t, "", "plan").Stdout; !strings.Contains(text, "$1.10 -> $1.20 an hour, without a/general and c/general") {
		t.Errorf("the output is:\n%s", text)
	}
}
