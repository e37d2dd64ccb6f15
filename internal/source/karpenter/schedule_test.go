package karpenter_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/plan"
)

const machineDeployment = `---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: fixed}
spec:
  clusterName: c
  replicas: 3
  template:
    spec:
      clusterName: c
      bootstrap: {dataSecretName: s}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: fixed}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: fixed}
spec: {template: {spec: {instanceType: m6i.large}}}
`

func TestSchedule(t *testing.T) {
	type counts = map[string]int
	selecting := func(selector string) string { return deployment("web", 1, "1", "nodeSelector: {"+selector+"}") }
	spread := "topologySpreadConstraints: [{maxSkew: 1, topologyKey: slot, whenUnsatisfiable: DoNotSchedule, minDomains: 3, labelSelector: {matchLabels: {app: web}}}]"
	named := func(name, field string) string { return "---\n" + edit(inSpec(field), "general", name) }
	for name, tt := range map[string]struct {
		pools, workloads string
		// buys counts nodes by pool/type.
		buys     counts
		unplaced int
		cost     float64
	}{
		"the cheapest that fits":   {nodePool, deployment("web", 1, "1", ""), counts{"general/m6i.large": 1}, 0, 0.1},
		"reservations count":       {nodePool, deployment("web", 1, "2", ""), counts{"general/m6i.2xlarge": 1}, 0, 0.4},
		"any architecture":         {requiring(requirement(generation, "Gte", "6")), deployment("web", 1, "4", ""), counts{"general/m7g.2xlarge": 1}, 0, 0.3},
		"a label of the type":      {nodePool, selecting("karpenter.k8s.aws/instance-gpu-count: '1'"), counts{"general/g5.xlarge": 1}, 0, 1},
		"a type that is ruled out": {nodePool, selecting("beta.kubernetes.io/arch: arm64"), counts{}, 1, 0},
		"a key that is not named":  {nodePool, selecting("slot: a"), counts{}, 1, 0},
		"a node has one value": {
			requiring(requirement("slot", "Exists")), deployment("a", 1, "100m", "nodeSelector: {slot: a}") + deployment("b", 1, "100m", "nodeSelector: {slot: b}"),
			counts{"general/m6i.large": 2}, 0, 0.2,
		},
		"a zone that is ruled out": {requiring(requirement(zone, "NotIn", "a")), selecting(zone + ": a"), counts{}, 1, 0},
		"spread over open values":  {requiring(requirement("slot", "In", "1", "2", "3")), deployment("web", 3, "100m", spread), counts{"general/m6i.large": 3}, 0, 0.3},
		"startup taint":            {inTemplate("startupTaints: [{key: a, effect: NoSchedule}]"), selecting("team: a"), counts{"general/m6i.large": 1}, 0, 0.1},
		"taint":                    {inTemplate("taints: [{key: a, effect: NoSchedule}]"), selecting("team: a"), counts{}, 1, 0},
		// Two nodes have 16 CPUs, of which 15.82 are allocatable.
		"limits are on capacity": {inSpec("limits: {cpu: 15}"), deployment("web", 2, "7", ""), counts{"general/m6i.2xlarge": 1}, 1, 0.4},
		"a limit on nodes":       {inSpec("limits: {nodes: 1}"), deployment("web", 2, "7", ""), counts{"general/m6i.2xlarge": 1}, 1, 0.4},
		"Nodes use up limits":    {inSpec("limits: {cpu: 9}") + node("n1", ""), deployment("web", 1, "7", ""), counts{"n1/m6i.large": 1}, 1, 0.1},
		"weight":                 {named("a", "weight: 2") + named("b", "weight: 1"), selecting(""), counts{"a/m6i.large": 1}, 0, 0.1},
		"the last name":          {named("a", "") + named("b", ""), selecting(""), counts{"b/m6i.large": 1}, 0, 0.1},
		"static":                 {inSpec("replicas: 2"), deployment("web", 3, "1", ""), counts{"general/m6i.large": 2}, 1, 0.2},
		"Cluster API":            {machineDeployment, selecting(""), counts{"fixed/m6i.large": 3}, 0, 0.3},
	} {
		t.Run(name, func(t *testing.T) {
			result := runSchedule(t, tt.pools, tt.workloads, catalogue)
			buys := counts{}
			for _, p := range result.Pools {
				for name, count := range p.InstanceTypes {
					buys[p.Name+"/"+name] = count
				}
			}
			if !maps.Equal(buys, tt.buys) || result.Unplaced() != tt.unplaced || result.HourlyCost == nil || *result.HourlyCost != tt.cost {
				t.Errorf("want %v and %d unplaced at %v, got %+v", tt.buys, tt.unplaced, tt.cost, result)
			}
		})
	}
}

func TestScheduleWithoutSizes(t *testing.T) {
	result := runSchedule(t, nodePool, deployment("huge", 1, "900", "")+deployment("other", 1, "1", "nodeSelector: {team: b}"), "")
	if result.Workloads[0].Unplaced != 0 || result.Workloads[1].Unplaced != 1 || result.HourlyCost != nil || result.Pools[0].InstanceTypes != nil {
		t.Errorf("got %+v", result)
	}
	wantFinding(t, result.Findings, "warning not-evaluated", "every pod is taken to fit")
}

func TestScheduleNamesUnpricedPools(t *testing.T) {
	result := runSchedule(t, nodePool+machineDeployment, deployment("web", 1, "4", ""), edit(catalogue, ", price: 0.1", ""))
	if result.HourlyCost == nil || *result.HourlyCost != 0.4 || !slices.Equal(result.UnpricedPools, []string{"fixed"}) {
		t.Errorf("got %+v", result)
	}
	wantFinding(t, result.Findings, "note not-evaluated", "leaves out fixed")
}

func TestWorkloadsInAPlan(t *testing.T) {
	gpuPod := edit(deployment("web", 1, "1", ""), "requests:", "limits: {nvidia.com/gpu: 1}, requests:")
	types := []string{"--instance-types", "types.yaml"}
	large := requirement("karpenter.k8s.aws/instance-size", "In", "large")
	for name, tt := range map[string]struct {
		before, after, workloads string
		flags                    []string
		finding, says            string
	}{
		"a taint, without sizes": {nodePool, inTemplate("taints: [{key: a, effect: NoSchedule}]"), gpuPod, nil, "error workload-stranded", "taint"},
		"a zone goes": {
			nodePool, requiring(amd64, requirement(zone, "NotIn", "a")), deployment("web", 1, "1", "nodeSelector: {"+zone+": a}"), nil, "error workload-stranded", zone,
		},
		"smaller types":    {nodePool, requiring(large), deployment("web", 1, "4", ""), types, "error workload-stranded", "cpu"},
		"no GPU types":     {nodePool, requiring(large), gpuPod, types, "error workload-stranded", "nvidia.com/gpu"},
		"no type at all":   {nodePool, requiring(requirement(generation, "Gt", "8")), gpuPod, types, "error workload-stranded", "allows none"},
		"a label not told": {nodePool, requiring(requirement("karpenter.k8s.aws/instance-hypervisor", "In", "nitro")), gpuPod, types, "warning not-evaluated", "hypervisor"},
		"lower limits":     {nodePool, inSpec("limits: {cpu: 8}"), deployment("web", 2, "7", ""), types, "warning replicas-unplaced", "at its limits"},
		"a limit of 0":     {nodePool, inSpec("limits: {cpu: 0}"), gpuPod, nil, "error workload-stranded", "limit of 0"},
		"more is reserved": {
			nodePool + nodeClass, edit(nodePool+nodeClass, "#class", "kubelet: {systemReserved: {cpu: '1'}}"), deployment("web", 1, "7", ""), types, "error workload-stranded", "cpu",
		},
		"types from Nodes are an assumption": {
			nodePool + edit(node("n1", ""), "m6i.large", "m6i.2xlarge", "cpu: 2,", "cpu: 8,", "1930m", "7910m") + node("n2", ""), requiring(large),
			deployment("web", 1, "4", ""), nil, "warning workload-stranded", "only the instance types of the Nodes",
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantFinding(t, runPlan(t, tt.before, tt.after, tt.workloads, tt.flags...).Findings, tt.finding, tt.says)
		})
	}
}

func TestCostOfAPlan(t *testing.T) {
	web, arm := deployment("web", 2, "7", ""), edit(nodePool, "amd64", "arm64")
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

// BenchmarkPlan plans 20 NodePools over 1,000 offerings, with 5,000 workloads.
func BenchmarkPlan(b *testing.B) {
	for _, narrowed := range []int{1, 20} {
		b.Run(fmt.Sprint("narrowed=", narrowed), func(b *testing.B) { benchmarkPlan(b, narrowed) })
	}
}

func benchmarkPlan(b *testing.B, narrowed int) {
	var types, before, after, workloads strings.Builder
	types.WriteString("instanceTypes:\n")
	for i := range 1000 {
		offering, size, family := i%4, i/4%10, i/40
		cores := 2 * (size + 1) * (size + 1)
		fmt.Fprintf(&types, "- {name: %c%d%c.%dxlarge, capacity: {cpu: %d, memory: %dGi}, price: %.4f, labels: {%s: z%d, karpenter.sh/capacity-type: %s, kubernetes.io/arch: amd64}}\n",
			"cmr"[family%3], 5+family/3%3, "aid"[family/9], size+1, cores, cores<<(1+family%3),
			float64(cores*(40+10*(family%3)+family))/float64(1000*(1+offering/2)), zone, offering%2, []string{"on-demand", "spot"}[offering/2])
	}
	for i := range 20 {
		pool := "---\n" + edit(inSpec("limits: {cpu: 100000}"), "general", fmt.Sprint("pool", i), "team: a", fmt.Sprint("team: t", i))
		before.WriteString(pool)
		if i < narrowed {
			pool = edit(pool, amd64, amd64+"\n      - "+requirement(generation, "Gt", "5"))
		}
		after.WriteString(pool)
	}
	for i := range 5000 {
		selector := fmt.Sprint("team: t", i%20) + []string{"", ", " + zone + ": z1", ", karpenter.sh/capacity-type: on-demand"}[i%3]
		workloads.WriteString(edit(deployment(fmt.Sprint("w", i), 1+i%5, fmt.Sprint(100+i%37*100, "m"), "nodeSelector: {"+selector+"}"),
			"requests: {", fmt.Sprintf("requests: {memory: %dMi, ", 256*(1+i%23))))
	}
	clitest.InFolder(b, map[string]string{"types.yaml": types.String(), "before.yaml": before.String(), "after.yaml": after.String(), "workloads.yaml": workloads.String()})
	b.ReportAllocs()
	for b.Loop() {
		result := clitest.JSON[planResult](b, clitest.Run(b, "", "plan", "before.yaml", "after.yaml", "--workloads", "workloads.yaml", "--instance-types", "types.yaml", "-o", "json"))
		if result.HourlyCost == nil || result.Findings.Count(report.Error) > 0 {
			b.Fatalf("got %+v", result)
		}
	}
}
