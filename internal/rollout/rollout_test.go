package rollout_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/plan"
)

type testCase struct {
	// before is two nodes of the pool w unless it is set, and after is before at a new version.
	before, after document
	workloads     []document
	// want has the severity and rule of each of the rehearsal's findings, and result is that of the first rollout.
	want   []string
	result plan.RolloutResult
	// says is in the message, fix or place of one of those findings.
	says string
}

const (
	blocked         = "error rollout-blocked"
	mayBeBlocked    = "warning rollout-blocked"
	interrupted     = "warning workload-interrupted"
	restarts        = "note workload-interrupted"
	notEvaluated    = "warning not-evaluated"
	lost, mayBeLost = "error volume-lost", "warning volume-lost"
)

func run(t *testing.T, cases map[string]testCase) {
	t.Helper()
	rules := []string{
		"rollout-blocked", "workload-interrupted", "volume-lost", "pod-not-recreated", "drain-loop", "workload-stranded", "not-evaluated",
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			before := cmp.Or(c.before, pool("w", 2))
			if c.after == "" {
				c.after = before.upgraded()
			}
			report := analyze(t, before, c.after, c.workloads...)
			var got []string
			text := ""
			for _, f := range report.Findings {
				if slices.Contains(rules, f.Rule) && (f.Rule != "not-evaluated" || f.Severity != plan.SeverityNote) {
					got = append(got, string(f.Severity)+" "+f.Rule)
					text += fmt.Sprintf("%s:%d %s: %s; %s\n", f.Object, f.Line, f.Field, f.Message, f.Fix)
				}
			}
			if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(c.want))) || !strings.Contains(text, c.says) {
				t.Errorf("got %q, want %q that says %q:\n%s", got, c.want, c.says, text)
			}
			first := slices.IndexFunc(report.Pools, func(p plan.Pool) bool { return p.Rollout != nil })
			if first < 0 || report.Pools[first].Rollout.Result != cmp.Or(c.result, plan.RolloutCompletes) {
				t.Errorf("want the result %q, got %+v", c.result, report.Pools[max(first, 0)].Rollout)
			}
		})
	}
}

func of(documents ...document) []document { return documents }

var (
	twoPools     = join(pool("w", 2), pool("x", 2))
	oneOfTwoRoll = join(pool("w", 2).upgraded(), pool("x", 2))
)

func TestBudgetsThatNeverAllowAnEviction(t *testing.T) {
	single, strict := deployment("web", 1), budget("web", "minAvailable: 1")
	job := document("apiVersion: batch/v1\nkind: Job\nmetadata: {name: web}\n" +
		"spec: {template: {metadata: {labels: {app: web}}, spec: {restartPolicy: Never, " + container + "}}}")
	hpa := document("apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\n" +
		"spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 1, maxReplicas: 5}")
	run(t, map[string]testCase{
		"one replica": {
			workloads: of(single, strict), want: []string{blocked}, result: plan.RolloutBlocked,
			says: "PodDisruptionBudget/default/web:6 spec.minAvailable",
		},
		"on Cozystack": {
			before: cozystackPool, after: cozystackPool.with("v1.34", "v1.35"),
			workloads: of(single, strict), want: []string{blocked}, result: plan.RolloutBlocked, says: "run 2 replicas",
		},
		"two replicas":  {workloads: of(deployment("web", 2), strict)},
		"67% of 3 is 3": {workloads: of(deployment("web", 3), budget("web", "minAvailable: 67%")), want: []string{blocked}, result: plan.RolloutBlocked},
		"1% of 3 is 1":  {workloads: of(deployment("web", 3), budget("web", "maxUnavailable: 1%"))},
		"no limit":      {workloads: of(deployment("web", 3), budget("web", "")), want: []string{blocked}, result: plan.RolloutBlocked, says: "neither"},
		"two budgets": {
			workloads: of(deployment("web", 3), strict, strict.with("name: web", "name: all")),
			want:      []string{blocked}, result: plan.RolloutBlocked, says: "more than one budget",
		},
		"one budget given twice": {workloads: of(deployment("web", 2), strict, strict)},
		"every blocker": {
			workloads: of(single, strict, deployment("api", 2), budget("api", "maxUnavailable: 0"), deployment("ui", 2), budget("ui", "minAvailable: 1")),
			want:      []string{blocked, blocked}, result: plan.RolloutBlocked,
		},
		"a pod without a controller": {
			workloads: of(barePod, budget("web", "maxUnavailable: 1")),
			want:      []string{blocked, "warning pod-not-recreated"}, result: plan.RolloutBlocked, says: "no controller",
		},
		"another namespace": {workloads: of(single, strict.with("name: web", "name: web, namespace: other")), want: []string{restarts}},
		"an empty selector in v1beta1": {
			workloads: of(single, strict.with("policy/v1", "policy/v1beta1", "{matchLabels: {app: web}}", "{}")), want: []string{restarts},
		},
		"an invalid budget": {workloads: of(single, budget("web", "minAvailable: 120%")), want: []string{notEvaluated, restarts}},
		"on a pool that stays": {
			before: twoPools, after: oneOfTwoRoll, workloads: of(deployment("web", 1, onPool("x")), strict),
		},
		"on either pool": {
			before: twoPools, after: oneOfTwoRoll, workloads: of(single, strict), want: []string{mayBeBlocked}, result: plan.RolloutUnknown,
		},
		"both pools roll": {before: twoPools, workloads: of(single, strict), want: []string{blocked}, result: plan.RolloutBlocked},
		"a deleted pool": {
			before: twoPools, after: pool("x", 2), workloads: of(deployment("web", 4, onePerNode), budget("web", "minAvailable: 3")),
			want: []string{blocked}, result: plan.RolloutBlocked,
		},
		"a smaller pool": {after: pool("w", 1), workloads: of(single, strict), want: []string{mayBeBlocked}, result: plan.RolloutUnknown},
		"a timeout": {
			before:    pool("w", 2).with("failureDomain", "deletion: {nodeDrainTimeoutSeconds: 600}\n      failureDomain"),
			workloads: of(single, strict), want: []string{mayBeBlocked}, says: "timeout of 10m",
		},
		"a Job ends":          {workloads: of(job, strict), want: []string{mayBeBlocked}, result: plan.RolloutUnknown, says: "finishes"},
		"an autoscaler":       {workloads: of(single, strict, hpa), want: []string{mayBeBlocked}, result: plan.RolloutUnknown, says: "HorizontalPodAutoscaler"},
		"that cannot help":    {workloads: of(single, budget("web", "maxUnavailable: 0"), hpa), want: []string{blocked}, result: plan.RolloutBlocked},
		"budgets alone":       {workloads: of(budget("web", "maxUnavailable: 0")), want: []string{mayBeBlocked}, result: plan.RolloutUnknown},
		"loose budgets alone": {workloads: of(strict), result: plan.RolloutUnknown},
		"an operator's budget": {
			workloads: of(single, strict.with("name: web", "name: web, ownerReferences: [{apiVersion: db.example/v1, kind: DB, name: db, uid: u}]")),
			want:      []string{mayBeBlocked}, result: plan.RolloutUnknown,
		},
	})
}

func TestReplacementsThatFindNoNode(t *testing.T) {
	noSurge, oneAtATime := pool("w", 2).paced("0", "1"), budget("web", "maxUnavailable: 1")
	large := deployment("web", 4).with("100m", "1800m")
	run(t, map[string]testCase{
		"a spread without a surge": {
			before: noSurge, workloads: of(deployment("web", 4, spread), oneAtATime),
			want: []string{mayBeBlocked}, result: plan.RolloutBlocked, says: "Deployment/default/web:9 spec.template.spec.topologySpreadConstraints",
		},
		"that honors taints": {
			before: noSurge, workloads: of(deployment("web", 4, spread).with("maxSkew", "nodeTaintsPolicy: Honor, maxSkew"), oneAtATime),
		},
		"a spread with a surge":    {workloads: of(deployment("web", 4, spread), oneAtATime)},
		"that is not enough":       {workloads: of(deployment("web", 8, spread), oneAtATime), want: []string{mayBeBlocked}, result: plan.RolloutBlocked},
		"one a node, and no surge": {before: noSurge, workloads: of(deployment("web", 2, onePerNode), oneAtATime)},
		"full nodes with a surge":  {workloads: of(large, oneAtATime)},
		"full nodes without one":   {before: noSurge, workloads: of(large, oneAtATime), want: []string{blocked}, result: plan.RolloutBlocked, says: "maxSurge: 1"},
		"the autoscaler adds one":  {before: noSurge.autoscaled(2, 3), workloads: of(large, oneAtATime)},
		"only some placements": {
			before: noSurge, workloads: of(deployment("web", 2).with("100m", "1800m"), deployment("api", 2).with("100m", "1800m"), oneAtATime, budget("api", "maxUnavailable: 1")),
			want: []string{mayBeBlocked, mayBeBlocked}, result: plan.RolloutUnknown,
		},
		"pools share a budget and room": {
			before:    join(pool("w", 1).paced("0", "1"), pool("x", 1).paced("0", "1")),
			workloads: of(large, oneAtATime), want: []string{mayBeBlocked}, result: plan.RolloutBlocked,
		},
	})
}

func TestTheRealPlacement(t *testing.T) {
	nodes := join(node("w", 0), node("w", 1), node("x", 0), node("x", 1))
	web, strict := deployment("web", 2), budget("web", "minAvailable: 2")
	first, second := running("web", 0, "w-set-0"), running("web", 1, "w-set-1")
	cases := map[string]testCase{
		"on nodes that go":   {workloads: of(web, strict, first, running("web", 1, "x-set-0")), want: []string{blocked}, result: plan.RolloutBlocked, says: "web-h-0"},
		"on nodes that stay": {workloads: of(web, strict, running("web", 0, "x-set-0"), running("web", 1, "x-set-0"))},
		"apart":              {workloads: of(web, first, second)},
		"together":           {workloads: of(web, first, running("web", 1, "w-set-0")), want: []string{interrupted}},
		"pods alone":         {workloads: of(first, second, budget("web", "maxUnavailable: 1"))},
		"a lone unready pod": {
			workloads: of(deployment("web", 1), first.unready(), budget("web", "maxUnavailable: 1")),
			want:      []string{blocked}, result: plan.RolloutBlocked, says: "AlwaysAllow",
		},
		"that may always go": {
			workloads: of(deployment("web", 1), first.unready(), budget("web", "maxUnavailable: 1\n  unhealthyPodEvictionPolicy: AlwaysAllow")),
		},
		"an unready pod elsewhere": {
			workloads: of(web, first, running("web", 1, "x-set-0").unready(), budget("web", "maxUnavailable: 1")),
			want:      []string{blocked}, result: plan.RolloutBlocked, says: "web-h-1 is not ready",
		},
		"whose replacement may be ready": {
			workloads: of(web, first, second.unready(), budget("web", "maxUnavailable: 1")), want: []string{mayBeBlocked}, result: plan.RolloutBlocked,
		},
		"on every node of a smaller pool": {
			after: join(pool("w", 1), pool("x", 2)), workloads: of(web, strict, first, second), want: []string{blocked}, result: plan.RolloutBlocked,
		},
		"a static pod": {
			workloads: of(web, first, second, budget("etcd", "minAvailable: 1"),
				running("etcd", 0, "w-set-0").with("kind: ReplicaSet", "kind: Node", "  labels:", "  annotations: {kubernetes.io/config.mirror: x}\n  labels:")),
		},
		"a DaemonSet's pod": {
			workloads: of(web, first, second, budget("logs", "maxUnavailable: 0"), running("logs", 0, "w-set-0").with("ReplicaSet", "DaemonSet")),
		},
	}
	for name, c := range cases {
		c.before, c.after, c.workloads = twoPools, cmp.Or(c.after, oneOfTwoRoll), append(c.workloads, nodes)
		cases[name] = c
	}
	cases["nodes of no pool"] = testCase{
		workloads: of(node("other", 0), deployment("web", 1), running("web", 0, "other-set-0")), want: []string{notEvaluated}, result: plan.RolloutUnknown,
	}
	cases["a label that only the Nodes show"] = testCase{
		before: pool("w", 1),
		workloads: of(node("w", 0).with("labels: {", "labels: {example.com/disk: ssd, "), budget("web", "minAvailable: 1"),
			deployment("web", 2, "nodeSelector: {example.com/disk: ssd}")),
	}
	run(t, cases)
}

func TestWhatADrainLeavesOut(t *testing.T) {
	labelled := func(value string) document {
		return deployment("web", 1).with("{labels: {", "{labels: {cluster.x-k8s.io/drain: "+value+", ")
	}
	rule := func(name, behavior string) document {
		return document("apiVersion: cluster.x-k8s.io/v1beta2\nkind: MachineDrainRule\nmetadata: {name: " + name + "}\n" +
			"spec: {drain: {behavior: " + behavior + "}, pods: [{selector: {matchLabels: {app: web}}}]}")
	}
	strict := budget("web", "minAvailable: 1")
	stuck := of(deployment("web", 1), strict)
	run(t, map[string]testCase{
		"the label skip":         {workloads: of(labelled("skip"), strict), want: []string{restarts}},
		"an unknown value":       {workloads: of(labelled("later"), strict), want: []string{blocked}, result: plan.RolloutBlocked},
		"wait-completed":         {workloads: of(labelled("wait-completed")), want: []string{blocked}, result: plan.RolloutBlocked, says: "never finishes"},
		"a rule":                 {before: join(pool("w", 2), rule("a", "Skip")), workloads: stuck, want: []string{restarts}},
		"the label before rules": {before: join(pool("w", 2), rule("a", "Drain")), workloads: of(labelled("skip"), strict), want: []string{restarts}},
		"the first rule by name": {
			before: join(pool("w", 2), rule("b", "Skip"), rule("a", "Drain")), workloads: stuck, want: []string{blocked}, result: plan.RolloutBlocked,
		},
		"a rule for other machines": {
			before:    join(pool("w", 2), rule("a", "Skip").with("pods:", "machines: [{selector: {matchLabels: {gpu: a100}}}], pods:")),
			workloads: stuck, want: []string{blocked}, result: plan.RolloutBlocked,
		},
		"a rule for another namespace": {
			before:    join(pool("w", 2), rule("a", "Skip").with("{selector:", "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: b}}, selector:")),
			workloads: stuck, want: []string{blocked}, result: plan.RolloutBlocked,
		},
		"no drain at all": {
			before:    pool("w", 2).with("      labels:", "      annotations: {machine.cluster.x-k8s.io/exclude-node-draining: ''}\n      labels:"),
			workloads: of(deployment("web", 2), budget("web", "minAvailable: 2")), want: []string{interrupted},
		},
	})
}

func TestWhatGoesDown(t *testing.T) {
	run(t, map[string]testCase{
		"a single replica":       {workloads: of(deployment("web", 1)), want: []string{restarts}},
		"with no node to go to":  {before: pool("w", 1).paced("0", "1"), workloads: of(deployment("web", 1)), want: []string{interrupted}, says: "maxSurge: 1"},
		"replicas on one node":   {workloads: of(deployment("web", 2)), want: []string{interrupted}, says: "PodDisruptionBudget"},
		"too large for that":     {workloads: of(deployment("web", 2).with("100m", "3"))},
		"one a node":             {workloads: of(deployment("web", 2, onePerNode))},
		"two nodes at once":      {before: pool("w", 2).paced("2", "0"), workloads: of(deployment("web", 2, onePerNode)), want: []string{interrupted}},
		"two pools at once":      {before: twoPools, workloads: of(deployment("web", 2, onePerNode)), want: []string{interrupted}},
		"a budget that lets all": {workloads: of(deployment("web", 2), budget("web", "maxUnavailable: 2")), want: []string{interrupted}},
		"a renamed pool":         {after: pool("x", 2), workloads: of(deployment("web", 2, onePerNode)), want: []string{interrupted}},
		"no controller":          {workloads: of(barePod), want: []string{"warning pod-not-recreated"}, says: "Pod/default/web:1"},
		"a Helm test":            {workloads: of(barePod.with("labels:", "annotations: {helm.sh/hook: test}, labels:"))},
		"tolerating everything":  {workloads: of(deployment("web", 1, "tolerations: [{operator: Exists}]")), want: []string{"warning drain-loop", restarts}},
		"tolerating evictions":   {workloads: of(deployment("web", 1, "tolerations: [{operator: Exists, effect: NoExecute}]")), want: []string{restarts}},
	})
}

func TestVolumes(t *testing.T) {
	zonal := volume(csi, "topology.kubernetes.io/zone", "a")
	class := document("apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: disk}\nprovisioner: rancher.io/local-path")
	nodes := join(node("w", 0), node("w", 1), node("x", 0), node("x", 1))
	moved := pool("w", 2).with("failureDomain: a", "failureDomain: b")
	run(t, map[string]testCase{
		"local":                 {workloads: of(statefulSet(), localVolume("old")), want: []string{lost}, says: "pv:7 spec.nodeAffinity"},
		"alone":                 {workloads: of(localVolume("old")), want: []string{lost}, result: plan.RolloutUnknown},
		"of a CSI driver":       {workloads: of(statefulSet(), volume(csi, "topology.topolvm.io/node", "old")), want: []string{lost}},
		"of a class":            {workloads: of(statefulSet(), class), want: []string{lost}},
		"on either pool":        {before: twoPools, after: oneOfTwoRoll, workloads: of(statefulSet(), localVolume("old")), want: []string{mayBeLost}},
		"on a pool that stays":  {before: twoPools, after: oneOfTwoRoll, workloads: of(statefulSet(onPool("x")), localVolume("old"))},
		"on a Node that goes":   {before: twoPools, after: oneOfTwoRoll, workloads: of(statefulSet(), nodes, localVolume("w-set-1")), want: []string{lost}, says: "w-set-1"},
		"on a Node that stays":  {before: twoPools, after: oneOfTwoRoll, workloads: of(statefulSet(), nodes, localVolume("x-set-1"))},
		"in a zone that stays":  {workloads: of(statefulSet(), zonal), want: []string{restarts}},
		"in a zone that's left": {after: moved, workloads: of(statefulSet(), zonal), want: []string{"error workload-stranded"}, says: "cannot reach"},
		"with another pool there": {
			before: twoPools, after: join(moved, pool("x", 2)), workloads: of(statefulSet(), zonal), want: []string{restarts},
		},
	})
}
