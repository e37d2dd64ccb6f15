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
		"a Job ends":    {workloads: of(job, strict), want: []string{mayBeBlocked}, result: plan.RolloutUnknown, says: "finishes"},
		"an autoscaler": {workloads: of(single, strict, hpa), want: []string{mayBeBlocked}, result: plan.RolloutUnknown, says: "HorizontalPodAutoscaler"},
		"one of KEDA": {
			workloads: of(single, strict, "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: web}\nspec: {scaleTargetRef: {name: web}, minReplicaCount: 2}"),
		},
		"perhaps on the control plane": {
			workloads: of(deployment("web", 1, "tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]"), strict),
			want:      []string{mayBeBlocked}, result: plan.RolloutUnknown,
		},
		"a status that tells of other pods": {
			workloads: of(deployment("api", 0), strict+"\nstatus: {observedGeneration: 1, expectedPods: 1, currentHealthy: 1, disruptionsAllowed: 0}"),
			want:      []string{mayBeBlocked}, result: plan.RolloutUnknown, says: "not in the input",
		},
		"that cannot help":    {workloads: of(single, budget("web", "maxUnavailable: 0"), hpa), want: []string{blocked}, result: plan.RolloutBlocked},
		"budgets alone":       {workloads: of(budget("web", "maxUnavailable: 0")), want: []string{mayBeBlocked}, result: plan.RolloutUnknown},
		"loose budgets alone": {workloads: of(strict), result: plan.RolloutUnknown},
		"an operator's budget": {
			workloads: of(single, strict.with("name: web", "name: web, ownerReferences: [{apiVersion: db.example/v1, kind: DB, name: db, uid: u}]")),
			want:      []string{mayBeBlocked}, result: plan.RolloutUnknown,
		},
	})
}

func TestPodsThatDoNotLast(t *testing.T) {
	single, pair := deployment("web", 1), deployment("web", 2)
	byCount, byReplicas := budget("web", "minAvailable: 1"), budget("web", "maxUnavailable: 1")
	hook := func(annotations string) document {
		return job.with("{name: web}", "{name: web, annotations: {"+annotations+"}}")
	}
	finished := running("web", 9, "gone").with("apps/v1, kind: ReplicaSet", "batch/v1, kind: Job", "Running", "Succeeded")
	run(t, map[string]testCase{
		"a Job is no second replica": {
			workloads: of(single, job, byCount), want: []string{mayBeBlocked}, result: plan.RolloutUnknown, says: "only while a pod of Job/default/web runs",
		},
		"nor is a hook":   {workloads: of(single, hook("helm.sh/hook: pre-upgrade"), byCount), want: []string{blocked}, result: plan.RolloutBlocked},
		"nor a Helm test": {workloads: of(single, barePod.with("labels:", "annotations: {helm.sh/hook: test}, labels:"), byCount), want: []string{blocked}, result: plan.RolloutBlocked},
		"nor a pod of an update": {
			workloads: of(single, running("web", 0, "a"), running("web", 1, "b"), byCount),
			want:      []string{mayBeBlocked}, result: plan.RolloutUnknown, says: "more pods than replicas",
		},
		"a finished Job cannot be counted": {
			workloads: of(pair, finished, byReplicas), want: []string{mayBeBlocked}, result: plan.RolloutUnknown, says: "web-h-9, which has finished",
		},
		"where no replicas count":  {workloads: of(pair, finished, byCount)},
		"a ReplicaSet's can":       {workloads: of(pair, finished.with("batch/v1, kind: Job", "apps/v1, kind: ReplicaSet"), byReplicas)},
		"a hook that stays":        {workloads: of(pair, hook("helm.sh/hook: pre-upgrade"), byReplicas), want: []string{mayBeBlocked}, result: plan.RolloutUnknown},
		"a hook that Helm deletes": {workloads: of(pair, hook("helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded"), byReplicas)},
		"a drain waits for a finished pod": {
			workloads: of(pair, byCount, finished.with("labels: {", "labels: {cluster.x-k8s.io/drain: wait-completed, ")),
			want:      []string{mayBeBlocked}, result: plan.RolloutUnknown, says: "though it has finished",
		},
	})
}

func TestAWorkloadThatTheChangeAddsMayMissTheOldNodes(t *testing.T) {
	before, after := plan.Files(write(t, "a.yaml", pool("w", 2))), plan.Files(write(t, "b.yaml", pool("w", 2).upgraded()))
	opts := plan.Options{Workloads: plan.Files(write(t, "w.yaml", join(deployment("web", 1), budget("web", "minAvailable: 1"))))}
	for old, want := range map[string]plan.Severity{"web": plan.SeverityError, "api": plan.SeverityWarning} {
		opts.WorkloadsBefore = plan.Files(write(t, "old.yaml", deployment(old, 1)))
		if report, err := plan.Analyze(t.Context(), before, after, opts); err != nil || len(blockers(report, want)) != 1 {
			t.Errorf("with %s before, want one %s, got %+v and %v", old, want, report.Findings, err)
		}
	}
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
		"too many to rehearse": {
			before: pool("w", 2_000_000_000).autoscaled(1, 2_000_000_000), workloads: of(large),
			want: []string{notEvaluated}, result: plan.RolloutUnknown, says: "limit of 100000 nodes",
		},
		"nodes that are smaller than the annotations say": {
			before: pool("w", 3), after: pool("w", 1).upgraded(),
			workloads: of(deployment("web", 3).with("100m", "2"), budget("web", "minAvailable: 2"),
				join(node("w", 0), node("w", 1), node("w", 2)).with(`"4"`, "3900m")),
			want: []string{blocked}, result: plan.RolloutBlocked,
		},
		"unless they differ": {
			before: pool("w", 3), after: pool("w", 1).upgraded(),
			workloads: of(deployment("web", 3).with("100m", "2"), budget("web", "minAvailable: 2"),
				node("w", 0), node("w", 1), node("w", 2).with(`"4"`, "2")),
			want: []string{mayBeBlocked}, result: plan.RolloutUnknown,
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
		"a pod that is starting": {workloads: of(web, first, running("web", 1, "w-set-0").waiting("ContainerCreating"), budget("web", "maxUnavailable: 1"))},
		"a pod that fails to": {
			workloads: of(web, first, running("web", 1, "w-set-0").waiting("ImagePullBackOff"), budget("web", "maxUnavailable: 1")),
			want:      []string{mayBeBlocked}, result: plan.RolloutBlocked, says: "web-h-1 is not ready",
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
	cases["nodes of no pool, and a pool that may be empty"] = testCase{
		before: pool("w", 0).autoscaled(0, 3), workloads: cases["nodes of no pool"].workloads, want: []string{notEvaluated}, result: plan.RolloutUnknown,
	}
	cases["a pod moves to a node that is cordoned a moment later"] = testCase{
		before: pool("w", 2).paced("0", "2"),
		workloads: of(node("w", 0), node("w", 1), deployment("web", 3), budget("web", "maxUnavailable: 1"),
			first, running("web", 1, "w-set-0"), running("web", 2, "w-set-0")),
		want: []string{mayBeBlocked}, result: plan.RolloutUnknown,
	}
	cases["a label that only the Nodes show"] = testCase{
		before: pool("w", 1),
		workloads: of(node("w", 0).with("labels: {", "labels: {example.com/disk: ssd, "), budget("web", "minAvailable: 1"),
			deployment("web", 2, "nodeSelector: {example.com/disk: ssd}")),
	}
	run(t, cases)
}

func TestAStatefulSetCreatesItsPodsInOrder(t *testing.T) {
	db := deployment("db", 3).with("Deployment", "StatefulSet")
	replica := func(ordinal int, node string) document {
		return running("db", ordinal, node).with("ReplicaSet", "StatefulSet", "db-h", "db")
	}
	pods := join(node("w", 0), node("w", 1), node("x", 0), node("x", 1), budget("db", "maxUnavailable: 2"),
		replica(0, "x-set-0").unready(), replica(1, "w-set-0"), replica(2, "w-set-1"))
	run(t, map[string]testCase{
		"OrderedReady": {
			before: twoPools, after: oneOfTwoRoll, workloads: of(db, pods), want: []string{mayBeBlocked}, result: plan.RolloutBlocked, says: "db-0 is not ready",
		},
		"Parallel": {before: twoPools, after: oneOfTwoRoll, workloads: of(db+"\n  podManagementPolicy: Parallel", pods)},
	})
}

func TestNodesThatAreInNoPool(t *testing.T) {
	tainted := pool("w", 1).with("kind: KubeadmConfigTemplate, name: w}", "kind: KubeadmConfigTemplate, name: t}",
		"KubeadmConfigTemplate\nmetadata: {name: w}\nspec: {template: {spec: {",
		"KubeadmConfigTemplate\nmetadata: {name: t}\nspec: {template: {spec: {joinConfiguration: {nodeRegistration: {taints: [{key: a, effect: NoSchedule}]}}")
	nodes, web := join(node("w", 0), node("other", 0)), deployment("web", 1)
	cases := map[string]testCase{
		"its pods run there": {workloads: of(nodes, web, running("web", 0, "other-set-0"))},
		"they may move there": {
			workloads: of(nodes, web, running("web", 0, "w-set-0")), want: []string{"warning workload-stranded", restarts}, says: "other-set-0",
		},
		"unless it is cordoned": {
			workloads: of(node("w", 0), node("other", 0)+"\nspec: {unschedulable: true}", web, running("web", 0, "w-set-0")),
			want:      []string{"error workload-stranded"},
		},
		"they may be the pool's own": {
			workloads: of(node("other", 0), web, running("web", 0, "other-set-0")),
			want:      []string{"error workload-stranded", notEvaluated}, result: plan.RolloutUnknown,
		},
	}
	for name, c := range cases {
		c.before, c.after = pool("w", 1), tainted
		cases[name] = c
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

func TestADeletedClusterIsNotDrained(t *testing.T) {
	const cluster = document("{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: c}}")
	const other = document("{apiVersion: v1, kind: Namespace, metadata: {name: default}}")
	for name, c := range map[string]struct {
		before, after document
		drained       bool
	}{
		"the Cluster goes":            {join(cluster, pool("w", 2)), other, false},
		"the Cluster stays":           {join(cluster, pool("w", 2)), cluster, true},
		"the Cluster is not given":    {pool("w", 2), other, true},
		"a pool of the Cluster stays": {join(cluster, pool("w", 2), pool("x", 0)), pool("x", 0), true},
	} {
		report := analyze(t, c.before, c.after, deployment("web", 1), budget("web", "minAvailable: 1"))
		isBlocked := slices.ContainsFunc(report.Findings, func(f plan.Finding) bool { return f.Rule == "rollout-blocked" })
		if isBlocked != c.drained {
			t.Errorf("%s: blocked is %t: %+v", name, isBlocked, report.Findings)
		}
	}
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
		"naming its node": {
			workloads: of(deployment("web", 1, "nodeName: w-set-0")), want: []string{"warning drain-loop"}, result: plan.RolloutUnknown, says: "spec.template.spec.nodeName",
		},
		"tolerating evictions": {workloads: of(deployment("web", 1, "tolerations: [{operator: Exists, effect: NoExecute}]")), want: []string{restarts}},
	})
}

func TestVolumes(t *testing.T) {
	zonal := volume(csi, "topology.kubernetes.io/zone", "a")
	class := document("apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: disk}\nprovisioner: rancher.io/local-path")
	nodes := join(node("w", 0), node("w", 1), node("x", 0), node("x", 1))
	moved := pool("w", 2).with("failureDomain: a", "failureDomain: b")
	run(t, map[string]testCase{
		"local":           {workloads: of(statefulSet(), localVolume("old")), want: []string{lost}, says: "pv:7 spec.nodeAffinity"},
		"alone":           {workloads: of(localVolume("old")), want: []string{lost}, result: plan.RolloutUnknown},
		"of a CSI driver": {workloads: of(statefulSet(), volume(csi, "topology.topolvm.io/node", "old")), want: []string{lost}},
		"of a class":      {workloads: of(statefulSet(), class), want: []string{lost}},
		"of a class that is not listed": {
			workloads: of(statefulSet().with("storageClassName: disk", "storageClassName: local-path")), want: []string{mayBeLost}, says: "not in the input",
		},
		"of a class, in a dump without claims": {
			workloads: of(statefulSet(), class, node("w", 0), node("w", 1),
				running("db", 0, "w-set-0", "volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]").with("ReplicaSet", "StatefulSet", "db-h", "db")),
			want: []string{lost},
		},
		"on either pool":         {before: twoPools, after: oneOfTwoRoll, workloads: of(statefulSet(), localVolume("old")), want: []string{mayBeLost}},
		"on a pool that stays":   {before: twoPools, after: oneOfTwoRoll, workloads: of(statefulSet(onPool("x")), localVolume("old"))},
		"on a Node that goes":    {before: twoPools, after: oneOfTwoRoll, workloads: of(statefulSet(), nodes, localVolume("w-set-1")), want: []string{lost}, says: "w-set-1"},
		"on a Node that stays":   {before: twoPools, after: oneOfTwoRoll, workloads: of(statefulSet(), nodes, localVolume("x-set-1"))},
		"on a Node that is gone": {before: twoPools, after: oneOfTwoRoll, workloads: of(statefulSet(onPool("w")), nodes, localVolume("old")), want: []string{interrupted}},
		"not in the input":       {workloads: of(statefulSet()), want: []string{restarts}},
		"and its zone is left":   {after: moved, workloads: of(statefulSet()), want: []string{notEvaluated, restarts}, says: "no pool left in the zone a"},
		"and its pool gets a zone": {
			before: pool("w", 2).with("failureDomain: a", ""), after: moved, workloads: of(statefulSet()),
			want: []string{notEvaluated, restarts}, says: "no pool left outside b",
		},
		"which its Nodes are in": {
			before: pool("w", 2).with("failureDomain: a", ""), after: pool("w", 2), workloads: of(statefulSet(), node("w", 0), node("w", 1)),
			want: []string{restarts},
		},
		"which all zones share": {after: moved, workloads: of(statefulSet().with("storageClassName: disk", "accessModes: [ReadWriteMany]")), want: []string{restarts}},
		"in a zone that stays":  {workloads: of(statefulSet(), zonal), want: []string{restarts}},
		"in a zone that's left": {after: moved, workloads: of(statefulSet(), zonal), want: []string{"error workload-stranded"}, says: "cannot reach"},
		"with another pool there": {
			before: twoPools, after: join(moved, pool("x", 2)), workloads: of(statefulSet(), zonal), want: []string{restarts},
		},
	})
}
