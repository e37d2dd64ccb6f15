package cli_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/testenv"
)

// consequences returns what --workloads adds to a plan.
func consequences(t testing.TB, args ...string) report.Findings {
	t.Helper()
	result := clitest.Run(t, "", append(args, "-o", "json")...)
	findings := clitest.JSON[clitest.Plan](t, result).Findings
	if result.Code != min(findings.Count(report.Error), 1) {
		t.Fatalf("exit code %d: %s", result.Code, result.Stderr)
	}
	return slices.DeleteFunc(findings, func(f report.Finding) bool {
		return !slices.Contains([]string{
			"daemon-excluded", "daemon-stranded", "toleration-expires", "gpu-unavailable", "workload-stranded", "workload-last-resort", "preference-lost",
			"replicas-unplaced", "scale-from-zero", "not-evaluated", "workload-invalid", "duplicate-workload",
		}, f.Rule)
	})
}

func clusterPolicy(spec string) string {
	return "{apiVersion: nvidia.com/v1, kind: ClusterPolicy, metadata: {name: cluster-policy}, spec: {" + spec + "}}"
}

func TestPlanWorkloads(t *testing.T) {
	type list = []string
	const (
		hard     = `taints: [{key: team, value: "on", effect: NoSchedule}]`
		tolerate = `[{key: team, operator: Equal, value: "on", effect: NoSchedule}]`
		capacity = `@cpu: "4", @memory: 16Gi, `

		brieflyTolerant = "tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 60}]"
	)
	var (
		a, b      = sized("a", ""), sized("b", "")
		gpu       = "{name: g, " + oneGPU + "}"
		gpuWith   = func(fields string) string { return "{name: g, " + oneGPU + ", " + fields + "}" }
		web, logs = deployment("web", 1, ""), daemonSet("logs", "")
		hami      = daemonSet("hami-device-plugin", selectsGPUs)
		trainer   = deployment("ml", 1, anyTaint+", "+asking("nvidia.com/gpu: 1"))
		atZero    = func(annotations, registration string) list {
			return list{machines{annotations: annotations + scalesToNil, spec: registration}.String()}
		}
	)
	for name, tt := range map[string]struct {
		before, after, workloads, want list
		// says is in the messages and fixes.
		says list
	}{
		"a taint excludes a daemon": {
			list{a, b}, list{sized("a", hard), b}, list{logs, daemonSet("cni", anyTaint), web},
			list{"warning daemon-excluded a DaemonSet/logs"}, list{"does not tolerate the taint team=on:NoSchedule", tolerate},
		},
		"a soft taint excludes none":    {list{a, b}, list{sized("a", "taints: [{key: k, effect: PreferNoSchedule}]"), b}, list{logs, web}, nil, nil},
		"nor does one that was there":   {list{sized("a", hard), b}, list{sized("a", hard+", roles: [x]"), b}, list{logs}, nil, nil},
		"nor does deleting a pool":      {list{a, b}, list{b}, list{logs, web}, nil, nil},
		"nor a pool that has no nodes":  {list{a, b}, list{sized("a", hard+", maxReplicas: 0"), b}, list{logs}, nil, nil},
		"until it may have them":        {list{sized("a", hard+", maxReplicas: 0")}, list{sized("a", hard)}, list{logs}, list{"warning daemon-excluded a DaemonSet/logs"}, nil},
		"a new pool, but for its taint": {list{a}, list{a, sized("b", hard)}, list{logs, hami}, list{"warning daemon-excluded b DaemonSet/logs"}, nil},
		"a label excludes a daemon": {
			list{sized("a", "labels: {disk: ssd}")}, list{a}, list{daemonSet("trim", "nodeSelector: {disk: ssd}")},
			list{"warning daemon-excluded a DaemonSet/trim"}, list{"disk=ssd"},
		},
		"a daemon outgrows its nodes": {
			list{a}, list{"{name: a, instanceType: u1.small}"}, list{daemonSet("big", asking("cpu: 2"))}, list{"warning daemon-excluded a DaemonSet/big"}, list{"900m cpu"},
		},
		"a daemon that asks for an unknown resource": {
			list{a}, list{sized("a", hard)}, list{daemonSet("dpdk", asking("cpu: 1, hugepages-2Mi: 2Mi"))}, list{"warning daemon-excluded a DaemonSet/dpdk"}, nil,
		},

		"daemons outgrow their nodes together": {
			list{a}, list{"{name: a, instanceType: u1.small}"},
			list{daemonSet("agent", asking("cpu: 500m")), daemonSet("cni", "priorityClassName: system-node-critical, "+asking("cpu: 500m")), logs},
			list{"warning daemon-excluded a DaemonSet/agent"}, list{"400m of 900m cpu free", "do not fit on a node together"},
		},
		"or did so already": {
			list{"{name: a, allocatable: {cpu: 4}}"}, list{"{name: a, allocatable: {cpu: 5}}"},
			list{daemonSet("d1", asking("cpu: 3")), daemonSet("d2", asking("cpu: 2")), daemonSet("d3", asking("cpu: 1"))}, nil, nil,
		},
		"which hides no taint": {
			list{a}, list{sized("a", hard)}, list{daemonSet("d1", anyTaint+", "+asking("cpu: 3")), daemonSet("d2", asking("cpu: 2"))},
			list{"warning daemon-excluded a DaemonSet/d2"}, list{tolerate},
		},
		"a toleration runs out": {
			list{a, b}, list{sized("a", "taints: [{key: k, effect: NoExecute}]"), b},
			list{
				daemonSet("logs", brieflyTolerant), deployment("web", 1, brieflyTolerant), deployment("elsewhere", 1, "nodeSelector: {x: z}, "+brieflyTolerant),
				deployment("fixed", 1, strings.Replace(brieflyTolerant, "[", "[{key: k, operator: Exists}, ", 1)),
			},
			list{"warning toleration-expires a DaemonSet/logs", "warning toleration-expires a Deployment/web"}, list{"k:NoExecute for 60 seconds"},
		},
		"a Job outlives its CronJob's suspension": {
			list{a}, list{sized("a", hard)},
			list{
				"{apiVersion: batch/v1, kind: CronJob, metadata: {name: c}, spec: {suspend: true, jobTemplate: {spec: {" + template("c", "") + "}}}}",
				"{apiVersion: batch/v1, kind: Job, metadata: {name: c-1" + ownedBy("CronJob", "c") + "}, spec: {" + template("c", "") + "}}",
				pod("c-1-x"+ownedBy("Job", "c-1"), "", "Running"),
			},
			list{"warning workload-stranded a CronJob/c", "error workload-stranded a Job/c-1"}, nil,
		},
		"a daemon's only pool is replaced": {
			list{sized("a", "roles: [ingress]")}, list{b}, list{daemonSet("nginx", `nodeSelector: {node-role.kubernetes.io/ingress: ""}`), logs},
			list{"warning daemon-stranded a DaemonSet/nginx"}, list{"ran only on a", "pool b does not match"},
		},
		"what serves GPUs goes with them": {list{gpu, a}, list{a}, list{hami, daemonSet("dcgm", selectsGPUs)}, nil, nil},
		"an operator's Deployment does not stand for what it owns": {
			list{a, b}, list{sized("a", hard), sized("b", hard)},
			list{
				deployment("operator", 1, anyTaint),
				strings.Replace(logs, "name: logs", "name: logs"+ownedBy("Deployment", "operator"), 1),
				"{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db" + ownedBy("Deployment", "operator") + "}, spec: {" + template("db", "") + "}}",
				pod("db-0"+ownedBy("StatefulSet", "db"), "", "Running"),
			},
			list{"warning daemon-excluded a DaemonSet/logs", "warning daemon-excluded b DaemonSet/logs", "error workload-stranded a StatefulSet/db"}, nil,
		},

		"the operator finds no GPU without feature discovery": {
			list{gpu}, list{gpuWith(hard)}, list{clusterPolicy("daemonsets: {tolerations: " + tolerate + "}"), daemonSet("nfd-worker", ""), trainer},
			list{"error daemon-excluded g DaemonSet/nfd-worker", "error workload-stranded g Deployment/ml"}, list{"loses its GPUs"},
		},
		"a plugin of its own needs none": {
			list{gpu}, list{gpuWith(hard)},
			list{clusterPolicy("daemonsets: {tolerations: " + tolerate + "}, driver: {enabled: false}, toolkit: {enabled: false}"), daemonSet("nvidia-device-plugin", anyTaint), daemonSet("nfd-worker", ""), trainer},
			list{"warning daemon-excluded g DaemonSet/nfd-worker"}, nil,
		},
		"HAMi's plugin takes the GPUs with it": {
			list{gpu, a}, list{gpuWith(gpuTaint), a}, list{hami, clusterPolicy("devicePlugin: {enabled: false}"), trainer},
			list{"error daemon-excluded g DaemonSet/hami-device-plugin", "error workload-stranded g Deployment/ml"},
			list{"loses its GPUs", "in spec.addons.hami.valuesOverride, set hami.devicePlugin.tolerations to", "g has no usable GPU without hami-device-plugin"},
		},
		"so do the operator's DaemonSets, and their default stays in the fix": {
			list{gpu, a}, list{gpuWith(hard), sized("a", hard)},
			list{clusterPolicy(""), "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: nvidia-driver-daemonset" + ownedBy("ClusterPolicy", "cluster-policy") + "}, spec: {" + template("d", "") + "}}"},
			list{"error daemon-excluded g ClusterPolicy//cluster-policy"}, list{"[{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}, " + tolerate[1:]},
		},
		"the operator's own tolerations": {list{gpu}, list{gpuWith(hard)}, list{clusterPolicy("daemonsets: {tolerations: " + tolerate + "}")}, nil, nil},
		"another plugin keeps the GPUs": {
			list{gpu}, list{gpuWith(gpuTaint)}, list{hami, clusterPolicy(""), trainer}, list{"warning daemon-excluded g DaemonSet/hami-device-plugin"}, nil,
		},
		"a plugin on a pool without GPUs": {
			list{gpu, a}, list{gpuWith(hard), sized("a", hard)}, list{daemonSet("nvidia-device-plugin-daemonset", ""), daemonSet("sriov-device-plugin", selectsGPUs)},
			list{"error daemon-excluded g DaemonSet/nvidia-device-plugin-daemonset", "warning daemon-excluded a DaemonSet/nvidia-device-plugin-daemonset", "warning daemon-excluded g DaemonSet/sriov-device-plugin"}, nil,
		},
		"a tainted pool gains GPUs":        {list{sized("g", hard)}, list{gpuWith(hard)}, list{hami}, list{"error daemon-excluded g DaemonSet/hami-device-plugin"}, nil},
		"GPUs that no plugin selects":      {list{a}, list{a, "{name: g, instanceType: gn1.xlarge}"}, list{hami}, list{"warning gpu-unavailable g DaemonSet/hami-device-plugin"}, nil},
		"a pod that shares a GPU needs it": {list{gpu, a}, list{a}, list{deployment("ml", 1, asking("nvidia.com/gpumem: 100"))}, list{"error workload-stranded g Deployment/ml"}, nil},
		"another model of GPU": {
			list{gpu}, list{strings.Replace(gpu, "L4", "T4", 1)}, list{deployment("ml", 1, "nodeSelector: {nvidia.com/gpu.product: L4}"), web},
			list{"note not-evaluated g Deployment/ml"}, list{"nvidia.com/gpu.product"},
		},

		"stranded by a label": {
			list{sized("a", `labels: {tier: "1"}`), b}, list{sized("a", "labels: {level: one}"), b}, list{deployment("web", 1, `nodeSelector: {tier: "1"}`)},
			list{"error workload-stranded a Deployment/web"}, list{"each of a and b does not match the node selector tier=1", `keep {tier: "1"} on the nodes of a`},
		},
		"by a taint":       {list{a}, list{sized("a", hard)}, list{web}, list{"error workload-stranded a Deployment/web"}, list{tolerate}},
		"by size":          {list{a}, list{"{name: a, instanceType: u1.small}"}, list{deployment("web", 1, asking("cpu: 1"))}, list{"error workload-stranded a Deployment/web"}, list{"900m"}},
		"by deletion":      {list{a, sized("b", hard)}, list{sized("b", hard)}, list{web}, list{"error workload-stranded a Deployment/web"}, list{"a is deleted; b has the taint"}},
		"by the last pool": {list{a}, list{"{apiVersion: v1, kind: Service}"}, list{web, logs}, list{"error workload-stranded a Deployment/web", "warning not-evaluated"}, nil},
		"by a maximum of 0": {
			list{a}, list{sized("a", "maxReplicas: 0")}, list{web, deployment("idle", 0, "")},
			list{"error workload-stranded a Deployment/web", "warning workload-stranded a Deployment/idle"}, list{"a may have no nodes"},
		},
		"by its partner": {
			list{a}, list{sized("a", hard)}, list{web, deployment("cache", 1, anyTaint+", "+beside("web"))},
			list{"error workload-stranded a Deployment/cache", "error workload-stranded a Deployment/web"}, nil,
		},
		"with a partner that was not given": {list{a}, list{sized("a", hard)}, list{deployment("cache", 1, beside("db"))}, list{"error workload-stranded a Deployment/cache"}, nil},
		"a bound pod, and not one that is over": {
			list{a}, list{sized("a", hard)}, list{pod("p", "nodeName: n1", "Running"), pod("q", "nodeName: n1", "Succeeded")}, list{"error workload-stranded a Pod/p"}, nil,
		},
		"not by a rename": {list{a, sized("c", hard)}, list{b, sized("c", hard)}, list{web}, nil, nil},
		"nor without a pool before": {
			list{a}, list{sized("a", hard)},
			list{deployment("never", 1, "nodeSelector: {a: b}"), deployment("fpga", 1, asking("example.com/fpga: 1")), deployment("host", 1, "nodeSelector: {kubernetes.io/hostname: n1}")},
			list{"note not-evaluated Deployment/fpga", "note not-evaluated Deployment/host"}, nil,
		},
		"a pool of an unknown zone may do": {
			list{sized("a", "zone: z1"), b}, list{b}, list{deployment("web", 1, "nodeSelector: {topology.kubernetes.io/zone: z1}")},
			list{"note not-evaluated a Deployment/web", "warning not-evaluated a Deployment/web"}, nil,
		},

		"only a soft-tainted pool is left": {
			list{a}, list{sized("a", "taints: [{key: spot, effect: PreferNoSchedule}]")}, list{web, deployment("any", 1, anyTaint)},
			list{"warning workload-last-resort a Deployment/web"}, list{"[{key: spot, operator: Exists, effect: PreferNoSchedule}]"},
		},
		"a preference is lost": {
			list{sized("a", "labels: {ssd: x}"), b}, list{a, b},
			list{deployment("web", 1, "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 7, preference: {matchExpressions: [{key: ssd, operator: Exists}]}}]}}")},
			list{"warning preference-lost a Deployment/web"}, list{"node affinity term 0 (weight 7)"},
		},
		"replicas pass the maximum": {
			list{a}, list{sized("a", "maxReplicas: 2")}, list{deployment("web", 5, asking("cpu: 2"))},
			list{"warning replicas-unplaced a Deployment/web"}, list{"room for 4 of 5 replicas, and had it for 5: a is full at 2 nodes"},
		},
		"replicas that did not fit before": {list{sized("a", "maxReplicas: 1")}, list{sized("a", "maxReplicas: 2")}, list{deployment("web", 9, asking("cpu: 2"))}, nil, nil},
		"a gain on another pool hides no loss": {
			list{sized("a", "maxReplicas: 1, labels: {t: x, web: x}"), sized("b", "maxReplicas: 1, labels: {t: x}"), sized("c", "maxReplicas: 1, labels: {t: z}")},
			list{sized("a", "maxReplicas: 1, labels: {t: x, web: x}"), sized("c", "maxReplicas: 9, labels: {t: z}")},
			list{
				deployment("db", 1, "priorityClassName: system-cluster-critical, nodeSelector: {t: x}, affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: web, operator: DoesNotExist}]}}]}}, "+asking("cpu: 3")),
				deployment("web", 1, "nodeSelector: {web: x}, "+asking("cpu: 3")), deployment("batch", 9, "nodeSelector: {t: z}, "+asking("cpu: 3")),
			},
			list{"warning preference-lost b Deployment/db", "error replicas-unplaced a Deployment/web"}, nil,
		},
		"a spread loses a zone": {
			list{sized("a", "zone: z1"), sized("b", "zone: z2")}, list{sized("a", "zone: z1")},
			list{deployment("web", 4, "topologySpreadConstraints: [{maxSkew: 1, minDomains: 2, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]")},
			list{"warning replicas-unplaced b Deployment/web"}, list{"maxSkew is 1"},
		},

		"the annotations lose a label": {
			atZero(capacity+"@labels: tier=db, ", nodeLabels("tier=db")), atZero(capacity, nodeLabels("tier=db")), list{deployment("db", 1, "nodeSelector: {tier: db}"), web},
			list{"warning scale-from-zero md Deployment/db"}, list{`{capacity.cluster-autoscaler.kubernetes.io/labels: "tier=db"}`},
		},
		"or the GPU": {
			atZero(capacity+`@gpu-count: "1", @gpu-type: nvidia.com/gpu, `, ""), atZero(capacity+`@gpu-count: "1", `, ""), list{trainer},
			list{"warning scale-from-zero md Deployment/ml"}, list{"gpu-type: nvidia.com/gpu"},
		},
		"or keep a taint": {
			atZero(capacity, ""), atZero(capacity+`@taints: "k:NoSchedule", `, ""), list{web}, list{"warning scale-from-zero md Deployment/web"}, list{"remove the annotation"},
		},
		"or lack one": {
			append(atZero(capacity+`@taints: "k:NoSchedule", `, joinWith("taints: [{key: k, effect: NoSchedule}]")), a), append(atZero(capacity, joinWith("taints: [{key: k, effect: NoSchedule}]")), a),
			list{web, deployment("worker", 1, "")}, list{"warning scale-from-zero md Deployment/web"}, list{"in vain for Deployment/default/web and 1 other workload"},
		},
		"or never had the label": {
			atZero(capacity, nodeLabels("tier=db")), atZero(`@cpu: "8", @memory: 16Gi, `, nodeLabels("tier=db")), list{deployment("db", 1, "nodeSelector: {tier: db}")}, nil, nil,
		},

		"an invalid pool stays as it was": {list{a}, list{sized("a", "taints: [{key: a b, effect: NoSchedule}]")}, list{web, logs}, list{"note not-evaluated a"}, nil},
		"one that was invalid is judged": {
			list{sized("a", "taints: [{key: k}]")}, list{sized("a", hard)}, list{web}, list{"error workload-stranded a Deployment/web"}, nil,
		},
		"a pool of no size is judged by the rest": {
			list{a}, list{"{name: a, instanceType: x9.huge, " + hard + "}"}, list{web, deployment("big", 1, anyTaint+", "+asking("cpu: 3"))},
			list{"error workload-stranded a Deployment/web", "warning not-evaluated a"}, list{"give the size as"},
		},
		"a size that was unknown strands nothing": {
			list{"{name: a, instanceType: x9.huge}"}, list{a}, list{deployment("big", 1, asking("cpu: 64"))}, list{"note not-evaluated a"}, nil,
		},
		"faults in the workloads do not fail a change": {
			list{a}, list{a, b}, list{deployment("bad", 1, "tolerations: [{operator: Equal}]"), web, deployment("web", 2, "")},
			list{"note workload-invalid Deployment/bad", "note duplicate-workload Deployment/web"}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			clitest.InFolder(t, map[string]string{"old.yaml": stream(tt.before...), "new.yaml": stream(tt.after...), "work.yaml": stream(tt.workloads...)})
			findings := consequences(t, "plan", "old.yaml", "new.yaml", "--workloads", "work.yaml")
			text := fmt.Sprint(findings)
			if diff := cmp.Diff(slices.Sorted(slices.Values(tt.want)), slices.Sorted(slices.Values(describeFindings(findings)))); diff != "" {
				t.Errorf("(-want +got):\n%s%s", diff, text)
			}
			for _, want := range tt.says {
				if !strings.Contains(text, want) {
					t.Errorf("%s\nlacks %q", text, want)
				}
			}
			if i := slices.IndexFunc(findings, func(f report.Finding) bool { return f.File == "" || f.Line == 0 && f.Object != "" }); i >= 0 {
				t.Errorf("%+v has no place", findings[i])
			}
			if unchanged := consequences(t, "plan", "old.yaml", "old.yaml", "--workloads", "work.yaml"); len(unchanged) > 0 {
				t.Errorf("without the change: %v", unchanged)
			}
		})
	}
}

func TestAStrandedWorkloadHasAReasonForEachPool(t *testing.T) {
	var pools []string
	for i := range 60 {
		pools = append(pools, sized(fmt.Sprint("p", i), fmt.Sprintf("taints: [{key: k%d, effect: NoSchedule}]", i)))
	}
	clitest.InFolder(t, map[string]string{"old.yaml": stream(append(slices.Clone(pools), sized("a", ""))...), "new.yaml": stream(pools...), "work.yaml": deployment("web", 1, "")})
	findings := consequences(t, "plan", "old.yaml", "new.yaml", "--workloads", "work.yaml")
	for i := range pools {
		if want := fmt.Sprintf("p%d has the taint k%[1]d:NoSchedule", i); len(findings) != 1 || !strings.Contains(findings[0].Message, want) {
			t.Fatalf("%v\nlacks %q", findings, want)
		}
	}
}

func TestAddonsWithoutWorkloads(t *testing.T) {
	type list = []string
	const (
		other  = "taints: [{key: reserved, value: ml, effect: NoSchedule}]"
		hami   = "hami-device-plugin"
		fluent = "cozy-monitoring-agents-fluent-bit"
	)
	everywhere := list{fluent, "ingress-nginx-controller", "node-agent"}
	with := func(more ...string) list { return slices.Sorted(slices.Values(slices.Concat(everywhere, more))) }
	cluster := func(addons string) string {
		return "{apiVersion: apps.cozystack.io/v1alpha1, kind: Kubernetes, metadata: {name: c}, spec: {addons: {" + addons + "}, nodeGroups: {g: {" + oneGPU + ", " + gpuTaint + "}}}}"
	}
	for name, tt := range map[string]struct {
		pool string
		want list
	}{
		"the GPU taint":       {"{" + oneGPU + ", " + gpuTaint + "}", with(hami)},
		"another key":         {"{" + oneGPU + ", " + other + "}", with(hami, "cluster-policy", "gpu-operator-node-feature-discovery-worker")},
		"no GPUs":             {"{" + other + "}", with()},
		"NoExecute":           {"{taints: [{key: k, effect: NoExecute}]}", with("cozy-monitoring-agents-prometheus-node-exporter")},
		"a soft taint":        {"{" + oneGPU + ", taints: [{key: k, effect: PreferNoSchedule}]}", nil},
		"Cluster API":         {machines{spec: joinWith("taints: [{key: k, effect: NoSchedule}]")}.String(), nil},
		"the cluster's own":   {cluster("gpuOperator: {enabled: true}, hami: {enabled: true}"), list{hami}},
		"fixed or turned off": {cluster("velero: {enabled: false}, monitoringAgents: {enabled: true}, gpuOperator: {enabled: true}, hami: {enabled: true, valuesOverride: {hami: {devicePlugin: {" + anyTaint + "}}}}"), list{fluent}},
	} {
		t.Run(name, func(t *testing.T) {
			clitest.InFolder(t, map[string]string{"pool.yaml": tt.pool, "none/.keep": "", "work.yaml": daemonSet("cni", anyTaint)})
			for _, run := range []struct{ args, want list }{
				{list{"validate", "pool.yaml"}, tt.want},
				{list{"plan", "none", "pool.yaml"}, tt.want},
				{list{"plan", "pool.yaml", "pool.yaml"}, nil},
				{list{"plan", "none", "pool.yaml", "--workloads", "work.yaml"}, nil},
			} {
				var got list
				for _, f := range consequences(t, run.args...) {
					if f.Rule != "daemon-excluded" {
						continue
					}
					if got = append(got, f.Object[strings.LastIndex(f.Object, "/")+1:]); f.Severity != report.Warning || !strings.HasSuffix(f.Field, "taints[0]") || !strings.Contains(f.Message, "3c780ac") {
						t.Errorf("%v gave %+v", run.args, f)
					}
				}
				if slices.Sort(got); !slices.Equal(got, run.want) {
					t.Errorf("%v warns of %q, want %q", run.args, got, run.want)
				}
			}
		})
	}
}

func TestAnOverrideServesEveryPool(t *testing.T) {
	clitest.InFolder(t, map[string]string{"pools.yaml": stream(sized("a", "taints: [{key: a, effect: NoSchedule}]"), sized("b", "taints: [{key: b, effect: NoSchedule}]"))})
	const want = "in spec.addons.velero.valuesOverride, set velero.nodeAgent.tolerations to [{key: a, operator: Exists, effect: NoSchedule}, {key: b, operator: Exists, effect: NoSchedule}]"
	findings := consequences(t, "validate", "pools.yaml")
	if got := slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool { return f.Fix != want }); len(got) != 2 {
		t.Errorf("want the fix %q for both pools: %v", want, findings)
	}
}

func TestTheSampleFleetLosesItsGPUs(t *testing.T) {
	t.Chdir(testenv.Root(t))
	args := []string{"plan", "examples/fleet/before", "examples/fleet/after", "--workloads", "examples/fleet/workloads"}
	want := []string{"error daemon-excluded prod-gpu DaemonSet/cozy-hami/hami-device-plugin", "error workload-stranded prod-gpu Deployment/ml/ranker"}
	if diff := cmp.Diff(want, describeFindings(consequences(t, args...))); diff != "" {
		t.Error(diff)
	}
	result := clitest.Run(t, "", append(args, "--fail-on", "never")...)
	lines := strings.Split(strings.TrimSpace(result.Stdout), "\n")
	if result.Code != 0 || len(lines) > 48 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > printers.Width }) {
		t.Errorf("exit code %d, and this does not fit a terminal:\n%s", result.Code, result.Stdout)
	}
}
