package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodekit/nodekit/internal/cli"
	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/printers"
	"github.com/nodekit/nodekit/internal/report"
)

// The helpers below write each object on one line, so that its line is its place in a stream times two, less one.

func stream(documents ...string) string { return strings.Join(documents, "\n---\n") + "\n" }

// sized is a plain pool of 4 CPUs.
func sized(name, fields string) string {
	return "{name: " + name + ", allocatable: {cpu: 4, memory: 16Gi}, " + fields + "}"
}

func asking(resources string) string {
	return "containers: [{name: c, resources: {limits: {" + resources + "}}}]"
}

func podSpec(spec string) string {
	if !strings.Contains(spec, "containers:") {
		spec = "containers: [{name: c}], " + spec
	}
	return "{" + spec + "}"
}

func template(name, spec string) string {
	return "template: {metadata: {labels: {app: " + name + "}}, spec: " + podSpec(spec) + "}"
}

func deployment(name string, replicas int, spec string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: %d, %s}}", name, replicas, template(name, spec))
}

func daemonSet(name, spec string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: %s}, spec: {%s}}", name, template(name, spec))
}

func pod(metadata, spec, phase string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: %s, status: {phase: %q}}", metadata, podSpec(spec), phase)
}

func ownedBy(kind, name string) string {
	return fmt.Sprintf(", ownerReferences: [{kind: %s, name: %s, controller: true}]", kind, name)
}

func nodeObject(name, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s}}, spec: {%s}, status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}}", name, spec)
}

func beside(app string) string {
	return "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: " + app + "}}}]}}"
}

const (
	oneGPU      = "instanceType: u1.xlarge, gpus: [{name: nvidia.com/L4}]"
	gpuTaint    = "taints: [{key: nvidia.com/gpu, effect: NoSchedule}]"
	anyTaint    = "tolerations: [{operator: Exists}]"
	selectsGPUs = `nodeSelector: {gpu: "on"}`
)

// describeFindings gives the severity, rule, pool and object of each finding.
func describeFindings(findings report.Findings) (lines []string) {
	for _, f := range findings {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Pool, " ", strings.Replace(f.Object, "/default/", "/", 1))), " "))
	}
	return lines
}

func describeSchedule(schedule report.Schedule) (lines []string) {
	for _, w := range schedule.Workloads {
		line := strings.Replace(w.Object, "/default/", "/", 1)
		for _, name := range slices.Sorted(maps.Keys(w.Placed)) {
			line += fmt.Sprintf(" %s:%d", name, w.Placed[name])
		}
		if w.Unplaced > 0 {
			line += fmt.Sprintf(" unplaced:%d", w.Unplaced)
			for _, r := range w.Rejected {
				line += " " + r.Pool + "=" + r.Reason
			}
		}
		lines = append(lines, line)
	}
	for _, p := range schedule.Pools {
		if p.NewNodes > 0 {
			lines = append(lines, fmt.Sprintf("%s +%d", p.Name, p.NewNodes))
		}
	}
	return append(lines, describeFindings(schedule.Findings)...)
}

func TestSchedule(t *testing.T) {
	type list = []string
	job := func(metadata, spec, status string) string {
		return "{apiVersion: batch/v1, kind: Job, metadata: {name: " + metadata + "}, spec: {" + spec + template("j", "") + "}, status: {" + status + "}}"
	}
	cronJob := func(name, spec string) string {
		return "{apiVersion: batch/v1, kind: CronJob, metadata: {name: " + name + "}, spec: {" + spec + "jobTemplate: {spec: {parallelism: 2, " + template("j", "") + "}}}}"
	}
	replicaSet := func(metadata string, replicas int) string {
		return fmt.Sprintf("{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: %s}, spec: {replicas: %d, %s}}", metadata, replicas, template("web", ""))
	}
	started := list{sized("a", "minReplicas: 1")}
	for name, tt := range map[string]struct {
		pools, workloads, want list
		code                   int
	}{
		"pools start at their minimum and grow to their maximum": {
			list{sized("a", "minReplicas: 1, maxReplicas: 3")}, list{deployment("web", 7, asking("cpu: 2"))},
			list{"Deployment/web a:6 unplaced:1 a=pool-full", "a +2"}, 1,
		},
		"daemons take room, and are counted by node": {
			list{sized("a", "")}, list{daemonSet("logs", asking("cpu: 1")), deployment("web", 2, asking("cpu: 2"))},
			list{"DaemonSet/logs a:2", "Deployment/web a:2", "a +2"}, 0,
		},
		"priority chooses the pool that grows": {
			list{sized("a", ""), sized("b", "priority: 5")}, list{deployment("web", 1, "")}, list{"Deployment/web b:1", "b +1"}, 0,
		},
		"a pool with a maximum of 0 takes nothing": {
			list{sized("a", "maxReplicas: 0")}, list{deployment("web", 1, "")}, list{"Deployment/web unplaced:1 a=pool-full"}, 1,
		},
		"an instance type has the chart's allocatable": {
			list{"{name: a, instanceType: u1.xlarge}"},
			list{deployment("fits", 1, asking("cpu: 3600m, memory: 13599Mi")), deployment("over", 1, asking("memory: 13600Mi"))},
			list{"Deployment/fits a:1", "Deployment/over unplaced:1 a=resources", "a +1"}, 1,
		},
		"nodes have the kubelet's and the cloud controller's labels": {
			list{"{name: a, instanceType: u1.large, zone: z1, roles: [edge]}"},
			list{
				deployment("all", 1, `nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64, node.kubernetes.io/instance-type: u1.large, topology.kubernetes.io/zone: z1, node-role.kubernetes.io/edge: ""}`),
				deployment("elsewhere", 1, "nodeSelector: {topology.kubernetes.io/zone: z2}"),
			},
			list{"Deployment/all a:1", "Deployment/elsewhere unplaced:1 a=node-selector", "a +1"}, 1,
		},
		"a label that cannot be known rejects no pool": {
			started, list{deployment("zone", 1, "nodeSelector: {topology.kubernetes.io/zone: z}"), deployment("avx", 1, "nodeSelector: {x.feature.node.kubernetes.io/avx: a}")},
			list{"Deployment/avx a:1", "Deployment/zone a:1", "note not-evaluated Deployment/zone", "note not-evaluated Deployment/avx"}, 0,
		},
		"GPU discovery labels only a pool with GPUs": {
			list{sized("a", "priority: 9"), "{name: g, " + oneGPU + "}"}, list{deployment("l4", 1, "nodeSelector: {nvidia.com/gpu.product: L4}")},
			list{"Deployment/l4 g:1", "g +1", "note not-evaluated Deployment/l4"}, 0,
		},
		"an unknown instance type": {
			append(list{"{name: b, instanceType: x9.huge}"}, started...), list{deployment("web", 1, "")}, list{"Deployment/web a:1", "error pool-size b"}, 1,
		},
		"an invalid pool": {
			append(list{sized("b", "taints: [{key: k}]")}, started...), list{deployment("web", 1, "")}, list{"Deployment/web a:1", "error taint-effect b"}, 1,
		},
		"a pod that would be refused holds up no other": {
			started, list{deployment("bad", 2, "tolerations: [{operator: Equal}]"), daemonSet("worse", "tolerations: [{key: a, operator: Gt}]"), deployment("minus", -1, ""), deployment("web", 1, "")},
			list{
				"DaemonSet/worse", "Deployment/bad unplaced:2", "Deployment/minus", "Deployment/web a:1",
				"error workload-invalid Deployment/bad", "error workload-invalid DaemonSet/worse", "error workload-invalid Deployment/minus",
			}, 1,
		},
		"owned objects are counted once": {
			started, list{
				deployment("web", 2, ""), replicaSet("web-abc"+ownedBy("Deployment", "web"), 2),
				pod("web-abc-1"+ownedBy("ReplicaSet", "web-abc"), "nodeName: n1", "Running"),
				pod("web-def-1, labels: {pod-template-hash: def}"+ownedBy("ReplicaSet", "web-def"), "nodeName: n1", "Running"),
				replicaSet("gone-abc"+ownedBy("Deployment", "gone"), 0), replicaSet("gone-def"+ownedBy("Deployment", "gone"), 3),
				cronJob("cron", ""), job("cron-29"+ownedBy("CronJob", "cron"), "", ""), pod("cron-30-x"+ownedBy("Job", "cron-30"), "", "Pending"),
			},
			list{"CronJob/cron a:2", "Deployment/web a:2", "ReplicaSet/gone-def a:3"}, 0,
		},
		"what is over is passed over, and what is idle needs no room": {
			started, list{
				pod("done", "", "Succeeded"), pod("failed", "", "Failed"), pod(`leaving, deletionTimestamp: "2026-01-01T00:00:00Z"`, "", "Running"),
				pod("static"+ownedBy("Node", "n1"), "nodeName: n1", "Running"),
				job("complete", "", `conditions: [{type: Complete, status: "True"}]`), job("half", "parallelism: 5, completions: 4, ", "succeeded: 1"),
				cronJob("paused", "suspend: true, "), deployment("zero", 0, asking("cpu: 99")),
			},
			list{"CronJob/paused", "Deployment/zero", "Job/half a:3"}, 0,
		},
		"a pod that was bound is placed anew, and a daemon's pods are one DaemonSet": {
			started, list{
				pod("bound", "nodeName: n1", "Running"), pod("pinned", "nodeName: n1", ""),
				pod("logs-1"+ownedBy("DaemonSet", "logs"), "nodeName: n1", "Running"), pod("logs-2"+ownedBy("DaemonSet", "logs"), "nodeName: n2", "Running"),
			},
			list{"DaemonSet/logs a:1", "Pod/bound a:1", "Pod/pinned a:1", "note not-evaluated Pod/pinned", "note not-evaluated DaemonSet/logs"}, 0,
		},
		"the same workload twice": {
			started, list{deployment("same", 1, ""), deployment("same", 1, ""), deployment("other", 1, ""), deployment("other", 5, "")},
			list{"Deployment/other a:1", "Deployment/same a:1", "warning duplicate-workload Deployment/other"}, 0,
		},
		"a kind that is not read": {
			started, list{deployment("web", 1, ""), "{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: r}, spec: {" + template("r", "") + "}}"},
			list{"Deployment/web a:1", "note not-evaluated Service/r"}, 0,
		},
		"Nodes with their pods": {
			list{
				nodeObject("n1", ""), nodeObject("n2", ""), nodeObject("n3", "unschedulable: true"),
				pod("other", "nodeName: n1, "+asking("cpu: 3"), "Running"), pod("done", "nodeName: n2, "+asking("cpu: 4"), "Succeeded"),
				pod("web-abc-1, labels: {pod-template-hash: abc}"+ownedBy("ReplicaSet", "web-abc"), "nodeName: n2, "+asking("cpu: 2"), "Running"),
			},
			list{deployment("web", 3, asking("cpu: 2")), pod("here", "nodeName: n1, "+asking("cpu: 1"), "Running")},
			list{"Deployment/web n2:2 unplaced:1 n1=resources n2=resources n3=unschedulable", "Pod/here n1:1"}, 1,
		},
		"a CSINode limits attachments": {
			list{nodeObject("n1", ""), "{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: n1}, spec: {drivers: [{name: d, allocatable: {count: 2}}]}}"},
			list{
				"{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: d}",
				"{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 3, volumeClaimTemplates: [{spec: {storageClassName: fast}}], " + template("db", "") + "}}",
			},
			list{"StatefulSet/db n1:2 unplaced:1 n1=volume-limit", "note not-evaluated StatefulSet/db"}, 1,
		},
		"a Node without a size": {
			list{nodeObject("n1", ""), "{apiVersion: v1, kind: Node, metadata: {name: n2}}"}, list{deployment("web", 1, "")},
			list{"Deployment/web n1:1", "error pool-size n2 Node//n2"}, 1,
		},
		"classes give priority, overhead and a selector": {
			list{sized("a", "maxReplicas: 1"), sized("b", "labels: {vm: kata}, maxReplicas: 1, taints: [{key: vm, effect: NoSchedule}]")},
			list{
				"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}",
				"{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, overhead: {podFixed: {cpu: 1}}, scheduling: {nodeSelector: {vm: kata}, " + anyTaint + "}}",
				deployment("big", 1, asking("cpu: 4")), deployment("first", 1, "priorityClassName: high, "+asking("cpu: 1")),
				deployment("vm", 2, "runtimeClassName: kata, "+asking("cpu: 2")),
			},
			list{"Deployment/big unplaced:1 a=pool-full b=taint", "Deployment/first a:1", "Deployment/vm b:1 unplaced:1 a=node-selector b=pool-full", "a +1", "b +1"}, 1,
		},
		"a namespace has its labels": {
			list{sized("a", "")}, list{
				"{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {team: ml}}}",
				deployment("web", 2, "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {}, namespaceSelector: {matchLabels: {team: ml}}}]}}"),
			},
			list{"Deployment/web a:2", "a +2"}, 0,
		},
		"GPUs need their plugin": {
			list{"{name: g, " + oneGPU + ", " + gpuTaint + "}"}, list{daemonSet("nvidia-device-plugin", ""), deployment("ml", 1, anyTaint+", "+asking("nvidia.com/gpu: 1"))},
			list{"DaemonSet/nvidia-device-plugin", "Deployment/ml unplaced:1 g=resources", "warning gpu-unavailable g DaemonSet/nvidia-device-plugin"}, 1,
		},
		"HAMi shares a GPU ten ways among pods that ask for a part": {
			list{sized("a", ""), "{name: g, " + oneGPU + "}"},
			list{daemonSet("hami-device-plugin", selectsGPUs), deployment("part", 11, asking("nvidia.com/gpu: 1, nvidia.com/gpumem: 1000"))},
			list{"DaemonSet/hami-device-plugin g:2", "Deployment/part g:11", "g +2", "note not-evaluated Deployment/part"}, 0,
		},
		"resources that no pool lists": {
			list{sized("a", ""), "{name: g, " + oneGPU + "}"}, list{deployment("fpga", 1, asking("example.com/fpga: 1")), deployment("mig", 1, asking("nvidia.com/mig-1g.5gb: 1"))},
			list{"Deployment/fpga unplaced:1 a=resources g=resources", "Deployment/mig g:1", "g +1", "note not-evaluated Deployment/fpga", "note not-evaluated Deployment/mig"}, 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			clitest.InFolder(t, map[string]string{"pools.yaml": stream(tt.pools...), "work.yaml": stream(tt.workloads...)})
			args := []string{"schedule", "--pools", "pools.yaml", "--workloads", "work.yaml"}
			result := clitest.Run(t, "", append(args, "-o", "json")...)
			schedule := clitest.JSON[report.Schedule](t, result)
			if diff := cmp.Diff(tt.want, describeSchedule(schedule)); diff != "" || result.Code != tt.code {
				t.Errorf("exit code %d, want %d (-want +got):\n%s%s", result.Code, tt.code, diff, result.Stderr)
			}
			text := clitest.Run(t, "", args...)
			if text.Code != tt.code || len(schedule.Findings) > 0 && !strings.Contains(text.Stdout, "Findings: "+printers.CountFindings(schedule.Findings)+".") {
				t.Errorf("the text disagrees: %+v", text)
			}
		})
	}
}

// The recorded verdicts of kube-scheduler hold through the whole command.
func TestScheduleRecordedCases(t *testing.T) {
	data, err := os.ReadFile("../../scheduling/testdata/kube-scheduler.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Name  string
		Pools []struct {
			Name                        string
			Labels, Taints, Allocatable json.RawMessage
		}
		Pod      json.RawMessage
		Feasible []string
	}
	if err := json.Unmarshal(data, &cases); err != nil || len(cases) == 0 {
		t.Fatalf("read %d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			var nodes []string
			for _, p := range c.Pools {
				nodes = append(nodes, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %q, "labels": %s}, "spec": {"taints": %s}, "status": {"allocatable": %s}}`,
					p.Name, p.Labels, p.Taints, p.Allocatable))
			}
			clitest.InFolder(t, map[string]string{"pod.json": string(c.Pod)})
			result := clitest.Run(t, strings.Join(nodes, "\n"), "schedule", "--pools", "-", "--workloads", "pod.json", "-o", "json")
			got := clitest.JSON[report.Schedule](t, result).Workloads[0]
			if slices.Sort(c.Feasible); !slices.Equal(got.Feasible, c.Feasible) || len(got.Feasible)+len(got.Rejected) != len(c.Pools) || len(got.Placed) != min(len(c.Feasible), 1) {
				t.Errorf("got %+v, want feasible %v", got, c.Feasible)
			}
		})
	}
}

func TestScheduleJSON(t *testing.T) {
	clitest.InFolder(t, map[string]string{
		"pools.yaml": stream(sized("hard", "taints: [{key: k, effect: NoSchedule}]"), sized("soft", "taints: [{key: spot, value: x, effect: PreferNoSchedule}]")),
		"work.yaml": stream(
			deployment("web", 2, "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 7, preference: {matchExpressions: [{key: ssd, operator: Exists}]}}]}}"),
			deployment("cache", 1, anyTaint+", "+beside("web")),
		),
	})
	result := clitest.Run(t, "", "schedule", "--pools", "pools.yaml", "--workloads", "work.yaml", "-o", "json")
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(result.Stdout)); err != nil {
		t.Fatal(err)
	}
	want := `{"findings":[],"workloads":[` +
		`{"object":"Deployment/default/cache","replicas":1,"feasible":["soft"],"placed":{"soft":1},"unplaced":0,"relaxed":[],` +
		`"rejected":[{"pool":"hard","reason":"pod-affinity","message":"pool hard has no pod with app=web on the node, which the pod's affinity needs"}]},` +
		`{"object":"Deployment/default/web","replicas":2,"feasible":["soft"],"placed":{"soft":2},"unplaced":0,"relaxed":[` +
		`{"pool":"soft","pods":2,"kind":"drop-node-affinity","weight":7,"taint":"","message":"drop preferred node affinity term 0 (weight 7)"},` +
		`{"pool":"soft","pods":2,"kind":"tolerate-taint","weight":0,"taint":"spot=x:PreferNoSchedule","message":"tolerate spot=x:PreferNoSchedule"}],` +
		`"rejected":[{"pool":"hard","reason":"taint","message":"pool hard has the taint k:NoSchedule, which the pod does not tolerate"}]}],` +
		`"pools":[{"name":"hard","nodes":0,"newNodes":0,"maxNodes":10},{"name":"soft","nodes":1,"newNodes":1,"maxNodes":10}],"coverage":{"pools":2,"workloads":2,"skipped":[]}}`
	if diff := cmp.Diff(want, compact.String()); diff != "" {
		t.Error(diff)
	}
}

func TestScheduleText(t *testing.T) {
	clitest.InFolder(t, map[string]string{
		"pools.yaml": stream(sized("db", "taints: [{key: db, effect: NoSchedule}]"), sized("spot", "maxReplicas: 1, taints: [{key: spot, effect: PreferNoSchedule}]")),
		"work.yaml":  stream(deployment(`"w\eb"`, 2, asking("cpu: 3")), "{apiVersion: v1, kind: Service}"),
	})
	result := clitest.Run(t, "", "schedule", "--pools", "pools.yaml", "--workloads", "work.yaml")
	want := `WORKLOAD                    PODS  POOLS
Deployment/default/w\x1bb      2  spot:1
  1 pod on spot must tolerate spot:PreferNoSchedule
  1 pod unplaced
    - pool spot is at its maximum of 1 node, and none can take the pod: node
      spot-sim-1 has 1 of 4 cpu free, and the pod needs 3
    - pool db has the taint db:NoSchedule, which the pod does not tolerate

POOL  NODES    NEW    MAX  CPU           MEMORY
db        0      0     10
spot      1      1      1  █████░░  75%  ░░░░░░░   0%

Schedule: 1 pod placed, 1 unplaced, 1 new node.
Coverage: checked 2 pools and 1 workload; nothing skipped.
`
	if diff := cmp.Diff(want, result.Stdout); diff != "" {
		t.Error(diff)
	}
}

func TestWorkloadInputThatCannotBeUsed(t *testing.T) {
	one, web := sized("a", ""), deployment("web", 1, "")
	for name, tt := range map[string]struct{ pools, workloads, want string }{
		"no workload":            {one, "{apiVersion: v1, kind: Service}", "work.yaml: there is no workload here"},
		"only a namespace":       {one, "{apiVersion: v1, kind: Namespace, metadata: {name: a}}", "work.yaml: there is no workload here"},
		"no pool":                {web, web, "pools.yaml: there is no pool here"},
		"several clusters":       {stream(sized("a", "cluster: one"), sized("b", "cluster: two")), web, "choose one with --cluster: one, two"},
		"two pools of one name":  {stream(sized("a", "cluster: one"), one), web, `is also called "a"`},
		"too many replicas":      {one, stream(web, deployment("big", 2_000_000_000, "")), "work.yaml:3: spec.replicas: the workloads have 2000000001 replicas in all, past the limit of 500000"},
		"too many nodes":         {sized("a", "minReplicas: 2000000000, maxReplicas: 2000000000"), web, "pools.yaml:1: minReplicas: with a minimum of 2000000000, the pools start with more than the limit of 100000 nodes"},
		"a quantity without end": {one, deployment("web", 1, asking(`cpu: "1e999999999"`)), "work.yaml:1: spec.template.spec.containers[0].resources.limits[cpu]: the quantity"},
		"an unquoted boolean":    {one, deployment("web", 1, "nodeSelector: {gpu: on}"), "nodeSelector[gpu]: this is a boolean, not a string; quote it"},
	} {
		t.Run(name, func(t *testing.T) {
			clitest.InFolder(t, map[string]string{"pools.yaml": tt.pools, "work.yaml": tt.workloads})
			for _, command := range [][]string{{"schedule", "--pools", "pools.yaml"}, {"plan", "pools.yaml", "pools.yaml"}} {
				if result := clitest.Run(t, "", append(command, "--workloads", "work.yaml")...); result.Code != 2 || !strings.Contains(result.Stderr, tt.want) {
					t.Errorf("%s gave %+v, want exit code 2 and %q", command[0], result, tt.want)
				}
			}
		})
	}
}

func TestScheduleOneCluster(t *testing.T) {
	clitest.InFolder(t, map[string]string{"pools.yaml": stream(sized("a", "cluster: one"), sized("b", "cluster: two")), "more.yaml": deployment("db", 1, "")})
	result := clitest.Run(t, deployment("web", 1, ""), "schedule", "--cluster", "two", "-o", "json", "--pools", "pools.yaml", "--workloads", "-", "more.yaml")
	if diff := cmp.Diff([]string{"Deployment/db b:1", "Deployment/web b:1", "b +1"}, describeSchedule(clitest.JSON[report.Schedule](t, result))); diff != "" {
		t.Error(diff)
	}
}

// impatient is cancelled once it has been asked a number of times.
type impatient struct {
	context.Context
	left int
}

func (c *impatient) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestAnInterruptAtAnyPointPrintsNoResult(t *testing.T) {
	clitest.InFolder(t, map[string]string{
		"old.yaml": sized("a", ""), "new.yaml": sized("a", "maxReplicas: 20"), "work.yaml": stream(deployment("web", 20, asking("cpu: 1")), daemonSet("logs", "")),
	})
	for _, command := range [][]string{{"schedule", "--pools", "new.yaml"}, {"plan", "old.yaml", "new.yaml"}} {
		for patience := 0; ; patience++ {
			var stdout, stderr bytes.Buffer
			code := cli.Run(&impatient{t.Context(), patience}, append(command, "--workloads", "work.yaml"), strings.NewReader(""), &stdout, &stderr)
			if code == 0 && patience > 5 {
				break
			}
			if code != 130 || stdout.Len() > 0 {
				t.Fatalf("%s, after %d checks: exit code %d, output %q", command[0], patience, code, stdout.String())
			}
		}
	}
}

func TestScheduleOverfillsNoNodeWithDaemons(t *testing.T) {
	clitest.InFolder(t, map[string]string{
		"pools.yaml": sized("a", "minReplicas: 2"), "work.yaml": stream(daemonSet("d1", asking("cpu: 3")), daemonSet("d2", asking("cpu: 3"))),
	})
	result := clitest.Run(t, "", "schedule", "--pools", "pools.yaml", "--workloads", "work.yaml", "-o", "json")
	want := []string{"DaemonSet/d1 a:2", "DaemonSet/d2 unplaced:2 a=resources"}
	if got := describeSchedule(clitest.JSON[report.Schedule](t, result)); result.Code != 1 || len(got) < 2 || !slices.Equal(got[:2], want) {
		t.Errorf("exit code %d and %q, want 1 and %q", result.Code, got, want)
	}
}
