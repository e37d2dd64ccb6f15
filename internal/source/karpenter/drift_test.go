package karpenter_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/plan"
)

const (
	zone       = "topology.kubernetes.io/zone"
	generation = "karpenter.k8s.aws/instance-generation"
)

func TestDrift(t *testing.T) {
	const (
		none, inPlace, unknown, replace = plan.ActionNone, plan.ActionInPlace, plan.ActionUnknown, plan.ActionReplace
		taintA, taintB                  = "{key: a, effect: NoSchedule}", "{key: b, effect: NoSchedule}"
	)
	zones := func(values ...string) string { return requiring(requirement(zone, "In", values...)) }
	nodes := node("n1", zone+": a, extra: x") + node("n2", zone+": b, extra: x")
	claim := "---\napiVersion: karpenter.sh/v1\nkind: NodeClaim\nstatus: {nodeName: n3}\nmetadata: {name: c, labels: " +
		"{karpenter.sh/nodepool: general, node.kubernetes.io/instance-type: m6i.large, " + zone + ": b}}\n"
	withClass := nodePool + nodeClass
	groups := func(terms string) string { return edit(withClass, "#class", "securityGroupSelectorTerms: ["+terms+"]") }
	userData := func(text string) string { return edit(withClass, "#class", `userData: "`+text+`"`) }
	otherClass := strings.NewReplacer("karpenter.k8s.aws", "karpenter.azure.com", "EC2", "AKS").Replace(withClass)

	for name, tt := range map[string]struct {
		before, after string
		want          plan.Action
		// finding is "severity rule", and says a part of its message.
		finding, says string
	}{
		"label":               {after: edit(nodePool, "team: a", "team: b"), want: replace},
		"annotation":          {after: edit(nodePool, "labels:", "annotations: {a: hunter2}\n      labels:"), want: replace},
		"taint":               {after: inTemplate("taints: [" + taintA + "]"), want: replace},
		"taint becomes early": {before: inTemplate("taints: [" + taintA + "]"), after: inTemplate("startupTaints: [" + taintA + "]"), want: replace},
		"taints reordered":    {before: inTemplate("taints: [" + taintA + "," + taintB + "]"), after: inTemplate("taints: [" + taintB + "," + taintA + "]"), want: none},
		"empty list":          {after: inTemplate("taints: []"), want: replace, finding: "note nodes-drift", says: "empty field"},
		"default expiry":      {after: inTemplate("expireAfter: 43200m"), want: none},
		"no expiry":           {after: inTemplate("expireAfter: Never"), want: replace},
		"grace period of 0":   {after: inTemplate("terminationGracePeriod: 0s"), want: replace},
		"class name":          {after: edit(nodePool, "name: default", "name: other"), want: replace},
		"class kind":          {after: edit(nodePool, "EC2NodeClass", "NodeClass"), want: replace, finding: "error edit-refused"},
		"becomes static":      {after: inSpec("replicas: 2"), want: inPlace, finding: "error edit-refused"},
		"weight and limits":   {after: inSpec("weight: 5\n  limits: {cpu: 10}"), want: inPlace},
		"default budget":      {after: inSpec(budgets(`{nodes: "10%"}`)), want: none},
		"own labels":          {after: edit(nodePool, "{name: general}", "{name: general, namespace: x, labels: {a: b}}"), want: none},
		"limit below size":    {before: nodePool + nodes, after: inSpec("limits: {nodes: 1}"), want: inPlace},

		"Auto Mode's expiry":   {before: autoMode(amd64), after: edit(autoMode(amd64), "#template", "expireAfter: 336h"), want: none},
		"another architecture": {after: edit(nodePool, "[amd64]", "[amd64, arm64]"), want: inPlace, finding: "note not-evaluated", says: "launch arm64"},
		"widened":              {before: zones("a"), after: zones("b", "a"), want: inPlace},
		"values reordered":     {before: zones("a", "b"), after: zones("b", "a"), want: none},
		"swapped":              {before: zones("a"), after: zones("b"), want: replace, finding: "note nodes-drift", says: "every node"},
		"narrowed":             {before: zones("a", "b", "c"), after: zones("a"), want: replace, finding: "note nodes-drift", says: zone + " is b or c"},
		"bound raised": {
			before: requiring(requirement(generation, "Gt", "2")), after: requiring(requirement(generation, "Gte", "6")),
			want: replace, finding: "note nodes-drift", says: "is 3 to 5",
		},
		"bound rewritten":      {before: requiring(requirement(generation, "Gt", "2")), after: requiring(requirement(generation, "Gte", "3")), want: none},
		"NotIn of a new key":   {after: requiring(amd64, requirement("x", "NotIn", "a")), want: inPlace},
		"Exists of a new key":  {after: requiring(amd64, requirement("x", "Exists")), want: replace, finding: "note nodes-drift", says: "without x"},
		"the pool's own label": {after: requiring(amd64, requirement("team", "In", "a", "b")), want: inPlace},
		"implied by the names": {
			before: requiring(requirement("karpenter.k8s.aws/instance-family", "In", "m6i")),
			after:  requiring(requirement("karpenter.k8s.aws/instance-family", "In", "m6i"), requirement(generation, "Gt", "5")), want: inPlace,
		},
		"implied by the class":   {before: withClass, after: requiring(amd64, requirement("kubernetes.io/os", "In", "linux")) + nodeClass, want: inPlace},
		"narrowed, with Nodes":   {before: zones("a", "b") + nodes, after: zones("a"), want: replace, finding: "note nodes-drift", says: "1 of the pool's 2 nodes will drift, those whose " + zone + " is b: n2"},
		"narrowed, with a claim": {before: zones("a", "b") + claim, after: zones("a"), want: replace, finding: "note nodes-drift", says: ": n3"},
		"narrowed past no Node":  {before: zones("a", "b", "c") + nodes, after: zones("a", "b"), want: inPlace, finding: "note nodes-drift", says: "has none"},
		"label of the Node only": {before: nodePool + nodes, after: requiring(amd64, requirement("extra", "Exists")), want: replace, finding: "note nodes-drift", says: "n1 and n2"},

		"user data":               {before: withClass, after: edit(withClass, "#class", "userData: hunter2"), want: replace},
		"false is not none":       {before: withClass, after: edit(withClass, "#class", "detailedMonitoring: false"), want: replace},
		"class defaults":          {before: withClass, after: edit(withClass, "#class", "amiFamily: AL2023\n  metadataOptions: {httpTokens: required}"), want: none},
		"class rewritten":         {before: withClass, after: edit(withClass, "100Gi", "102400Mi", "{id: subnet-1}, {id: subnet-2}", "{id: subnet-2}, {id: subnet-1}"), want: none},
		"not hashed":              {before: withClass, after: edit(withClass, "#class", "ipPrefixCount: 1"), want: inPlace},
		"pinned AMI":              {before: withClass, after: edit(withClass, "v20260101", "v20260202"), want: replace},
		"latest AMI":              {before: withClass, after: edit(withClass, "v20260101", "latest"), want: unknown, finding: "warning not-evaluated"},
		"subnet":                  {before: withClass, after: edit(withClass, "subnet-2", "subnet-3"), want: unknown, finding: "warning not-evaluated"},
		"one more subnet":         {before: withClass, after: edit(withClass, "{id: subnet-2}", "{id: subnet-2}, {tags: {a: b}}"), want: inPlace},
		"one more security group": {before: groups("{id: sg-1}"), after: groups("{id: sg-1}, {id: sg-2}"), want: replace},
		"security groups by tag":  {before: groups("{id: sg-1}"), after: groups("{id: sg-1}, {tags: {a: b}}"), want: unknown, finding: "warning not-evaluated"},
		"another AMI family":      {before: withClass, after: edit(withClass, "al2023@v20260101", "bottlerocket@latest"), want: replace},
		"a taint in userData": {
			before: withClass, after: userData("--register-with-taints=hunter2:NoSchedule"),
			want: replace, finding: "warning not-evaluated", says: "userData",
		},
		"in a table of userData": {
			before: userData(`[settings.kubernetes.node-taints]\na = 1`), after: userData(`[settings.kubernetes.node-taints]\na = 2`),
			want: replace, finding: "warning not-evaluated", says: "userData",
		},
		"beside a setting in userData": {before: userData(`max-pods = 9\nmotd = 1`), after: userData(`max-pods = 9\nmotd = 2`), want: replace},

		"class removed":    {before: withClass, after: nodePool, want: none, finding: "error reference-missing"},
		"class added":      {after: withClass, want: none, finding: "warning not-evaluated"},
		"another provider": {before: otherClass, after: edit(otherClass, "#class", "userData: hunter2"), want: unknown, finding: "warning not-evaluated"},
	} {
		t.Run(name, func(t *testing.T) {
			if tt.before == "" {
				tt.before = nodePool
			}
			result := runPlan(t, tt.before, tt.after, "")
			if len(result.Pools) != 1 || result.Pools[0].Action != tt.want {
				t.Errorf("want %s, got %+v", tt.want, result.Pools)
			}
			if tt.finding != "" {
				wantFinding(t, result.Findings, tt.finding, tt.says)
			} else if len(result.Findings) > 0 {
				t.Errorf("want no findings, got %+v", result.Findings)
			}
			if text, _ := json.Marshal(result); strings.Contains(string(text), "hunter2") {
				t.Errorf("a secret is shown: %s", text)
			}
		})
	}
}
