package karpenter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/report"
)

func TestValidate(t *testing.T) {
	const capacityType = "karpenter.sh/capacity-type"
	for name, tt := range map[string]struct{ input, want string }{
		"valid":                     {nodePool + nodeClass, ""},
		"labels that only we allow": {edit(nodePool, "team: a", "node-role.kubernetes.io/gpu: '', kubernetes.io/os: linux"), ""},
		"every operator": {requiring(requirement("a", "NotIn", "x"), requirement("b", "Exists"), requirement("c", "DoesNotExist"),
			requirement("d", "Gt", "1"), requirement("d", "Lt", "5"), requirement("e", "Gte", "0"), requirement("e", "Lte", "0")), ""},
		"budgets": {inSpec(budgets(`{nodes: "100%"}, {nodes: "0", reasons: [Empty], schedule: "@daily", duration: 1h30m0s}`)), ""},

		"operator":                 {requiring(requirement("a", "Equals", "x")), "error invalid-value 11"},
		"In without values":        {requiring(requirement("a", "In")), "error invalid-value 11"},
		"Gt of a word":             {requiring(requirement("a", "Gt", "x")), "error invalid-value 11"},
		"Lte of two":               {requiring(requirement("a", "Lte", "1", "2")), "error invalid-value 11"},
		"unquoted number":          {requiring("{key: a, operator: Gt, values: [2]}"), "error not-a-string 11"},
		"hostname":                 {requiring(requirement("kubernetes.io/hostname", "Exists")), "error label-reserved 11"},
		"Karpenter's domain":       {requiring(requirement("karpenter.sh/zone", "Exists")), "error label-reserved 11"},
		"the provider's domain":    {requiring(requirement("karpenter.k8s.aws/instance-famly", "Exists")), "error label-reserved 11"},
		"no known capacity type":   {requiring(requirement(capacityType, "In", "ondemand")), "error invalid-value 11"},
		"one wrong capacity type":  {requiring(requirement(capacityType, "In", "ondemand", "spot")), "warning invalid-value 11"},
		"reserved capacity":        {requiring(requirement(capacityType, "In", "reserved")), "note not-evaluated 11"},
		"minValues":                {requiring("{key: a, operator: Exists, minValues: 2}"), "note not-evaluated 11"},
		"minValues above values":   {requiring("{key: a, operator: In, values: [x], minValues: 2}"), "error invalid-value 11"},
		"minValues above 50":       {requiring("{key: a, operator: Exists, minValues: 51}"), "error invalid-value 11"},
		"contradiction":            {requiring(amd64, requirement("beta.kubernetes.io/arch", "In", "arm64")), "warning pool-size 11"},
		"label fails requirement":  {requiring(requirement("team", "In", "b")), "warning invalid-value 11"},
		"no requirements":          {edit(nodePool, "requirements:\n      - "+amd64, ""), "error invalid-value 8"},
		"nodepool label":           {edit(nodePool, "team: a", "karpenter.sh/nodepool: a"), "error label-reserved 7"},
		"class without a group":    {edit(nodePool, "group: karpenter.k8s.aws, ", ""), "error invalid-value 9"},
		"taint without an effect":  {inTemplate("taints: [{key: a}]"), "error taint-effect 12"},
		"taint in both lists":      {inTemplate("taints: [{key: a, effect: NoSchedule}]\n      startupTaints: [{key: a, effect: NoSchedule}]"), "error taint-duplicate 13"},
		"expiry in days":           {inTemplate("expireAfter: 30d"), "error invalid-value 12"},
		"misspelt field":           {inTemplate("startupTaint: []"), "error misspelt-field 12"},
		"field of another version": {inTemplate("kubelet: {maxPods: 5}"), "warning unknown-field 12"},
		"weight":                   {inSpec("weight: 0"), "error invalid-value 13"},
		"limit":                    {inSpec("limits: {cpu: lots}"), "error invalid-value 13"},
		"static with a weight":     {inSpec("replicas: 2\n  weight: 1"), "error invalid-value 14"},
		"budget above 100%":        {inSpec(budgets(`{nodes: "101%"}`)), "error invalid-value 13"},
		"unquoted budget":          {inSpec(budgets(`{nodes: 0}`)), "error not-a-string 13"},
		"reason":                   {inSpec(budgets(`{reasons: [Drift]}`)), "error invalid-value 13"},
		"schedule alone":           {inSpec(budgets(`{schedule: "@daily"}`)), "error invalid-value 13"},
		"hour 25":                  {inSpec(budgets(`{schedule: "0 25 * * *", duration: 1h}`)), "error invalid-value 13"},
		"time zone":                {inSpec(budgets(`{schedule: "TZ=CET 0 9 * * *", duration: 1h}`)), "error invalid-value 13"},
		"@every":                   {inSpec(budgets(`{schedule: "@every 1h", duration: 1h}`)), "error invalid-value 13"},
		"window in seconds":        {inSpec(budgets(`{schedule: "@daily", duration: 30s}`)), "error invalid-value 13"},
		"no consolidateAfter":      {inSpec("disruption: {budgets: []}"), "warning invalid-value 13"},
	} {
		t.Run(name, func(t *testing.T) {
			result := clitest.JSON[report.Validation](t, clitest.Run(t, tt.input, "validate", "-", "-o", "json"))
			var got []string
			for _, f := range result.Findings {
				got = append(got, fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Line))
			}
			if strings.Join(got, ", ") != tt.want || len(result.Pools) != 1 || len(result.Coverage.Skipped) > 0 {
				t.Errorf("want %q, got %+v", tt.want, result)
			}
		})
	}
}

func TestMisspeltClassName(t *testing.T) {
	for name, want := range map[string]int{"defaultt": 1, "other": 0} {
		input := edit(nodePool, "name: default", "name: "+name) + nodeClass
		result := clitest.JSON[report.Validation](t, clitest.Run(t, input, "validate", "-", "-o", "json"))
		if result.Findings.Count(report.Warning) != want {
			t.Errorf("%s: got %+v", name, result.Findings)
		}
	}
}

// A value of the wrong type, anywhere, is an error or a change, and never a panic.
func TestWrongTypes(t *testing.T) {
	whole := edit(nodePool+nodeClass, "#spec", budgets(`{nodes: "1"}`)+"\n  limits: {cpu: 10}", "#template", "taints: []", "#class", "kubelet: {maxPods: 5}")
	lines := strings.Split(whole, "\n")
	for i, line := range lines[3:] {
		key, value, _ := strings.Cut(line, ": ")
		for _, wrong := range []string{"[[1], null, {}]", "{a: [1]}", "-1", "null"} {
			if value == "" || strings.Contains(key, "{") || !strings.HasPrefix(key, " ") {
				continue
			}
			edited := strings.Join(slices.Replace(slices.Clone(lines), i+3, i+4, key+": "+wrong), "\n")
			for _, sides := range [][2]string{{whole, edited}, {edited, whole}} {
				result := runPlan(t, sides[0], sides[1], deployment("web", 1, "1", ""), "--instance-types", "types.yaml")
				if sides[0] == whole && len(result.Findings) == 0 && len(result.Pools[0].Changes) == 0 {
					t.Errorf("%s: %s went unnoticed", key, wrong)
				}
			}
		}
	}
}

func TestRenderIsRefused(t *testing.T) {
	if result := clitest.Run(t, nodePool, "render", "-", "--os", "talos"); result.Code != 1 || !strings.Contains(result.Stderr, "backend-limit") {
		t.Errorf("got %+v", result)
	}
}
