package karpenter_test

import (
	"maps"
	"slices"
	"testing"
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
		"Auto Mode's labels": {
			autoMode(requirement("eks.amazonaws.com/instance-category", "In", "g")), selecting("eks.amazonaws.com/compute-type: auto"),
			counts{"general/g5.xlarge": 1}, 0, 1,
		},
		"a label of AKS": {
			edit(nodePool, "karpenter.k8s.aws, kind: EC2", "karpenter.azure.com, kind: AKS"), selecting("kubernetes.azure.com/mode: user"),
			counts{"general/m6i.large": 1}, 0, 0.1,
		},
		"Cluster API": {machineDeployment, selecting(""), counts{"fixed/m6i.large": 3}, 0, 0.3},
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
	diskPod := edit(deployment("web", 1, "1", ""), "requests: {", "requests: {ephemeral-storage: 45Gi, ")
	claimPod := deployment("web", 1, "1", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")
	nvme := requirement("karpenter.k8s.aws/instance-local-nvme", "Gt", "100")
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
		"a volume's zone may go": {
			requiring(requirement(zone, "In", "a", "b")), requiring(requirement(zone, "In", "a")), claimPod, types, "warning not-evaluated", "in the zone b",
		},
		"by ID":            {nodePool, requiring(amd64, requirement("topology.k8s.aws/zone-id", "NotIn", "az2")), claimPod, types, "warning not-evaluated", "zone az2"},
		"by NotIn":         {nodePool, requiring(amd64, requirement(zone, "NotIn", "b")), claimPod, types, "warning not-evaluated", "in the zone b"},
		"by a first zone":  {nodePool, requiring(amd64, requirement(zone, "In", "a")), claimPod, types, "warning not-evaluated", "outside a"},
		"smaller types":    {nodePool, requiring(large), deployment("web", 1, "4", ""), types, "error workload-stranded", "cpu"},
		"no GPU types":     {nodePool, requiring(large), gpuPod, types, "error workload-stranded", "nvidia.com/gpu"},
		"no type at all":   {nodePool, requiring(requirement(generation, "Gt", "8")), gpuPod, types, "error workload-stranded", "allows none"},
		"a label not told": {nodePool, requiring(requirement("karpenter.k8s.aws/instance-hypervisor", "In", "nitro")), gpuPod, types, "warning not-evaluated", "hypervisor"},
		"lower limits":     {nodePool, inSpec("limits: {cpu: 8}"), deployment("web", 2, "7", ""), types, "warning replicas-unplaced", "at its limits"},
		"a limit of 0":     {nodePool, inSpec("limits: {cpu: 0}"), gpuPod, nil, "error workload-stranded", "limit of 0"},
		"a smaller disk":   {nodePool + nodeClass, edit(nodePool+nodeClass, "100Gi", "50Gi"), diskPod, types, "error workload-stranded", "ephemeral-storage"},
		"a smaller disk, by Nodes": {
			nodePool + nodeClass + node("n1", ""), edit(nodePool+nodeClass, "100Gi", "50Gi"), diskPod, nil, "warning workload-stranded", "ephemeral-storage",
		},
		"a label not told, and fewer types": {requiring(nvme), requiring(nvme, large), deployment("web", 1, "1", ""), types, "warning not-evaluated", "local-nvme"},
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
