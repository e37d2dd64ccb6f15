package karpenter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/plan"
)

// nodePool has the requirements on line 11, the template's further fields on 12, and the spec's on 13.
const nodePool = `apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec:
  template:
    metadata:
      labels: {team: a}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
      - {key: kubernetes.io/arch, operator: In, values: [amd64]}
      #template
  #spec
`

const nodeClass = `---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: nodes
  amiSelectorTerms: [{alias: al2023@v20260101}]
  subnetSelectorTerms: [{id: subnet-1}, {id: subnet-2}]
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 100Gi}}, {deviceName: /dev/xvdb}]
  #class
`

const catalogue = `instanceTypes:
- {name: m6i.large, capacity: {cpu: 2, memory: 8Gi, pods: 29}, price: 0.1}
- {name: m6i.2xlarge, capacity: {cpu: 8, memory: 32Gi, pods: 58}, price: 0.4}
- {name: m7g.2xlarge, capacity: {cpu: 8, memory: 32Gi, pods: 58}, price: 0.3}
- {name: g5.xlarge, capacity: {cpu: 4, memory: 16Gi, pods: 58, nvidia.com/gpu: 1}, price: 1}
`

const amd64 = "{key: kubernetes.io/arch, operator: In, values: [amd64]}"

// edit replaces the first of each old text with the new one that follows it.
func edit(text string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			panic("no " + pair[0] + " in " + text)
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

// requiring returns the pool with these requirements in place of its own.
func requiring(requirements ...string) string {
	return edit(nodePool, amd64, strings.Join(requirements, "\n      - "))
}

func requirement(key, operator string, values ...string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = fmt.Sprintf("%q", value)
	}
	return fmt.Sprintf("{key: %s, operator: %s, values: [%s]}", key, operator, strings.Join(quoted, ", "))
}

// autoMode returns a pool of EKS Auto Mode with these requirements.
func autoMode(requirements ...string) string {
	return edit(requiring(requirements...), "karpenter.k8s.aws, kind: EC2NodeClass", "eks.amazonaws.com, kind: NodeClass")
}

func inTemplate(field string) string { return edit(nodePool, "#template", field) }
func inSpec(field string) string     { return edit(nodePool, "#spec", field) }

func budgets(list string) string {
	return "disruption: {consolidateAfter: 0s, budgets: [" + list + "]}"
}

// deployment has pods of some CPU, with further fields of their spec.
func deployment(name string, replicas int, cpu, fields string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: c, image: c, resources: {requests: {cpu: %[3]q}}}], %[4]s}
`, name, replicas, cpu, fields)
}

func node(name, labels string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Node
metadata:
  name: %[1]s
  labels: {kubernetes.io/hostname: %[1]s, karpenter.sh/nodepool: general, team: a, kubernetes.io/arch: amd64, node.kubernetes.io/instance-type: m6i.large, %[2]s}
status: {capacity: {cpu: 2, memory: 7Gi, pods: 29}, allocatable: {cpu: 1930m, memory: 6Gi, pods: 29}}
`, name, labels)
}

type planResult struct {
	clitest.Plan
	HourlyCost *plan.Cost
}

// runPlan has the catalogue in types.yaml.
func runPlan(t *testing.T, before, after, workloads string, flags ...string) planResult {
	t.Helper()
	clitest.InFolder(t, map[string]string{"before.yaml": before, "after.yaml": after, "workloads.yaml": workloads, "types.yaml": catalogue})
	if workloads != "" {
		flags = append(flags, "--workloads", "workloads.yaml")
	}
	return clitest.JSON[planResult](t, clitest.Run(t, "", append([]string{"plan", "before.yaml", "after.yaml", "-o", "json"}, flags...)...))
}

func runSchedule(t *testing.T, pools, workloads, types string) report.Schedule {
	t.Helper()
	clitest.InFolder(t, map[string]string{"pools.yaml": pools, "workloads.yaml": workloads, "types.yaml": types})
	args := []string{"schedule", "--pools", "pools.yaml", "--workloads", "workloads.yaml", "-o", "json"}
	if types != "" {
		args = append(args, "--instance-types", "types.yaml")
	}
	return clitest.JSON[report.Schedule](t, clitest.Run(t, "", args...))
}

// wantFinding takes "severity rule", and a part of the message.
func wantFinding(t *testing.T, findings report.Findings, kind, says string) {
	t.Helper()
	if !slices.ContainsFunc(findings, func(f report.Finding) bool {
		return string(f.Severity)+" "+f.Rule == kind && strings.Contains(f.Message, says)
	}) {
		t.Errorf("no %s says %q among %+v", kind, says, findings)
	}
}
