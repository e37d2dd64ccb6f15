package scheduling_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/scheduling"
)

func TestRejections(t *testing.T) {
	for _, c := range []struct {
		pool    scheduling.Pool
		daemon  *corev1.Pod
		pod     *corev1.Pod
		reason  scheduling.Reason
		message string
	}{
		{pool("p"), nil, pod("web", "1", `nodeName: n1`), scheduling.ReasonNodeName,
			"pool p is not the node n1 that the pod names"},
		{pool("p", "t=b", "u=x", "k:NoSchedule"), nil, pod("web", "1", `nodeSelector: {t: a, u: x, v: z}`), scheduling.ReasonNodeSelector,
			"pool p does not match the node selector t=a (it has t=b) and v=z (it has no such label)"},
		{pool("p", "kubernetes.io/hostname=h"), nil, pod("web", "1", `nodeSelector: {HOST: h}`), scheduling.ReasonNodeSelector,
			"pool p does not match the node selector kubernetes.io/hostname=h (it has a new hostname for each node)"},
		{pool("p", "t=c"), nil, pod("web", "1", `affinity: {nodeAffinity: {REQUIRED: `+tAOrB+`}}`), scheduling.ReasonNodeAffinity,
			"pool p does not match the required node affinity: t In [a] (it has t=c), or t In [b] (it has t=c)"},
		{pool("p", "k=v:NoSchedule", "j:NoExecute", "s:PreferNoSchedule"), nil, pod("web", "1"), scheduling.ReasonTaint,
			"pool p has the taints j:NoExecute and k=v:NoSchedule, which the pod does not tolerate"},
		{pool("p"), nil, pod("web", "", withResources(`{limits: {cpu: 5, memory: 17Gi, example.com/gpu: 1}}`)), scheduling.ReasonResources,
			"pool p has nodes with 4 cpu, and the pod needs 5; 16Gi memory, and the pod needs 17Gi; no example.com/gpu, and the pod needs 1"},
		{pool("p", "pods~1"), pod("agent", "500m"), pod("web", "4"), scheduling.ReasonResources,
			"pool p has nodes with 3500m of 4 cpu free, and the pod needs 4; 0 of 1 pod slots free"},
		{withAttachLimit(pool("p"), 0), nil, pod("web", "1", ephemeralVolume), scheduling.ReasonVolumeLimit,
			"pool p has 0 of 0 attachments of csi.example.com free, and the pod needs 1"},
		{pool("p"), pod("agent", "", `hostNetwork: true`, withPorts(`{containerPort: 80}`)), pod("web", "", withPorts(`{containerPort: 1, hostPort: 80, hostIP: 10.0.0.1}`)),
			scheduling.ReasonHostPort, "pool p has the host port 80/TCP in use"},
		{pool("p"), nil, pod("web", "1", spreadWeb("zone", "DoNotSchedule", "")), scheduling.ReasonTopologySpread,
			"pool p has no label zone, which the pod's spread constraint needs"},
		{pool("p"), pod("agent", "0"), pod("web", "1", requiredTerm("podAntiAffinity", "HOST", "agent", "")), scheduling.ReasonPodAntiAffinity,
			"pool p has 1 pod with app=agent on the node, which the pod's anti-affinity forbids"},
		{pool("p", "zone=a"), pod("agent", "0", requiredTerm("podAntiAffinity", "zone", "web", "")), pod("web", "1"), scheduling.ReasonPodAntiAffinity,
			"pool p has 1 pod in zone=a whose anti-affinity forbids pods with app=web"},
		{pool("p", "zone=a"), nil, pod("web", "1", requiredTerm("podAffinity", "zone", "db", "")), scheduling.ReasonPodAffinity,
			"pool p has no pod with app=db in zone=a, which the pod's affinity needs"},
	} {
		t.Run(string(c.reason), func(t *testing.T) {
			cluster := scheduling.Cluster{Pools: []scheduling.Pool{c.pool}, StorageClasses: diskClass()}
			if c.daemon != nil {
				cluster.DaemonSets = []*appsv1.DaemonSet{daemonSet(c.daemon)}
			}
			s := compile(t, cluster)
			for _, rejected := range [][]scheduling.Rejection{explain(t, s, c.pod).Rejected, solve(t, s, c.pod).Pods[0].Rejections()} {
				if equal(t, texts(rejected), []string{c.message}); len(rejected) == 1 {
					equal(t, rejected[0].Reason, c.reason)
				}
			}
		})
	}
}

func TestExplainNodes(t *testing.T) {
	edit := func(p *corev1.Pod, change func(*corev1.Pod)) *corev1.Pod { change(p); return p }
	terminating := func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }
	resizing := func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "c", Resources: &corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("3")}}}}
	}
	refused := func(p *corev1.Pod) {
		resizing(p)
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
	}
	const notOther = `namespaceSelector: {matchExpressions: [{key: team, operator: NotIn, values: [x]}]}`
	// Node a has the bound pod, and node b, in another zone, is empty.
	for name, c := range map[string]struct {
		bound, pod *corev1.Pod
		feasible   []string
	}{
		"a bound pod takes resources": {
			pod("old", "3"), pod("web", "2"), []string{"b"},
		},
		"a finished pod takes none": {
			edit(pod("old", "3"), func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }),
			pod("web", "2"),
			[]string{"a", "b"},
		},
		"a shrinking pod keeps its request": {
			edit(pod("old", "1"), resizing), pod("web", "2"), []string{"b"},
		},
		"a refused resize takes none": {
			edit(pod("old", "9"), refused), pod("web", "1"), []string{"a", "b"},
		},
		"no request fits an overcommitted node": {
			pod("old", "9"), pod("web", "0"), []string{"a", "b"},
		},
		"a sidecar's port conflicts": {
			pod("old", "0", `initContainers: [{name: s, restartPolicy: Always, ports: [{containerPort: 1, hostPort: 80}]}]`),
			pod("web", "", withPorts(`{containerPort: 1, hostPort: 80}`)),
			[]string{"b"},
		},
		"an init container's port does not": {
			pod("old", "0", `initContainers: [{name: s, ports: [{containerPort: 1, hostPort: 80}]}]`),
			pod("web", "", withPorts(`{containerPort: 1, hostPort: 80}`)),
			[]string{"a", "b"},
		},
		"protocols are separate": {
			pod("old", "", withPorts(`{containerPort: 1, hostPort: 80, protocol: UDP}`)),
			pod("web", "", withPorts(`{containerPort: 1, hostPort: 80}`)),
			[]string{"a", "b"},
		},
		"addresses are separate": {
			pod("old", "", withPorts(`{containerPort: 1, hostPort: 80, hostIP: "::"}`)),
			pod("web", "", withPorts(`{containerPort: 1, hostPort: 80, hostIP: 10.0.0.1}`)),
			[]string{"a", "b"},
		},
		"a hostname": {
			pod("old", "0"), pod("web", "1", `nodeSelector: {HOST: b}`), []string{"b"},
		},
		"a node name": {
			pod("old", "0"), pod("web", "1", `nodeName: a`), []string{"a"},
		},
		"spread": {
			pod("web", "0"), pod("web", "1", spreadWeb("zone", "DoNotSchedule", "")), []string{"b"},
		},
		"spread ignores a terminating pod": {
			edit(pod("web", "0"), terminating),
			pod("web", "1", spreadWeb("zone", "DoNotSchedule", "")),
			[]string{"a", "b"},
		},
		"spread ignores other namespaces": {
			inNamespace("other", pod("web", "0")),
			pod("web", "1", spreadWeb("zone", "DoNotSchedule", "")),
			[]string{"a", "b"},
		},
		"an empty spread selector counts no pod": {
			pod("web", "0"),
			pod("web", "1", `topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]`),
			[]string{"a", "b"},
		},
		"anti-affinity sees a terminating pod": {
			edit(pod("web", "0"), terminating), pod("web", "1", webAntiAffinity), []string{"b"},
		},
		"a bound pod's anti-affinity": {
			pod("old", "0", webAntiAffinity), pod("web", "1"), []string{"b"},
		},
		"affinity": {
			pod("db", "0"), pod("web", "1", requiredTerm("podAffinity", "zone", "db", "")), []string{"a"},
		},
		"affinity keeps to its namespace": {
			inNamespace("other", pod("db", "0")), pod("web", "1", requiredTerm("podAffinity", "zone", "db", "")), nil,
		},
		"affinity to a listed namespace": {
			inNamespace("other", pod("db", "0")),
			pod("web", "1", requiredTerm("podAffinity", "zone", "db", "namespaces: [other]")),
			[]string{"a"},
		},
		"affinity to a selected namespace": {
			inNamespace("other", pod("db", "0")),
			pod("web", "1", requiredTerm("podAffinity", "zone", "db", "namespaceSelector: {matchLabels: {team: x}}")),
			[]string{"a"},
		},
		"an unlisted namespace has its name": {
			inNamespace("third", pod("db", "0")),
			pod("web", "1", requiredTerm("podAffinity", "zone", "db", "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: third}}")),
			[]string{"a"},
		},
		"the first self-affine pod goes anywhere": {
			pod("db", "0"), pod("web", "1", requiredTerm("podAffinity", "zone", "web", "")), []string{"a", "b"},
		},
		"a self-affine pod needs the topology key": {
			pod("db", "0"), pod("web", "1", requiredTerm("podAffinity", "rack", "web", "")), nil,
		},
		"a negative namespace selector selects all": {
			inNamespace("other", pod("db", "0")),
			pod("web", "1", requiredTerm("podAntiAffinity", "zone", "db", notOther)),
			[]string{"b"},
		},
		"a bound pod's negative selector does not": {
			pod("db", "0", requiredTerm("podAntiAffinity", "zone", "web", notOther)),
			inNamespace("other", pod("web", "1")),
			[]string{"a", "b"},
		},
		"one pod must match all affinity terms": {
			pod("db", "0"),
			pod("web", "1", `affinity: {podAffinity: {REQUIRED: [
			{topologyKey: zone, labelSelector: {matchLabels: {app: db}}}, {topologyKey: zone, labelSelector: {matchLabels: {app: web}}}]}}`),
			nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := compile(t, scheduling.Cluster{
				Nodes:      []scheduling.Node{nodeLike(pool("a", "zone=a"), c.bound), nodeLike(pool("b", "zone=b"))},
				Namespaces: []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "other", Labels: map[string]string{"team": "x"}}}},
			})
			explanation, errs := s.ExplainNodes(c.pod)
			noErrors(t, errs)
			equal(t, names(explanation.Feasible), c.feasible)
			equal(t, len(solve(t, s, c.pod).Order), min(len(c.feasible), 1))
		})
	}
}

func TestCordonedNode(t *testing.T) {
	node := nodeLike(pool("a"))
	node.Object.Spec.Unschedulable = true
	s := compile(t, scheduling.Cluster{Nodes: []scheduling.Node{node}})
	solution := solve(t, s, pod("web", "1"), pod("tolerant", "1", `tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists}]`), pod("pinned", "1", `nodeName: a`))
	equal(t, texts(solution.Pods[0].Rejections()), []string{"node a is cordoned"})
	equal(t, placed(solution), counts{"": 1, "a": 2})
}

func TestRankingAndSteps(t *testing.T) {
	low := pool("low-priority", "t=a")
	low.Priority = -1
	s := compilePools(t, pool("softer", "t=a", "s:PreferNoSchedule", "r=1:PreferNoSchedule"), pool("soft", "s:PreferNoSchedule"), pool("soft-preferred", "t=a", "s:PreferNoSchedule"),
		pool("clean"), low, pool("big", "t=a", "cpu~16"), pool("gpu", "t=a", "example.com/gpu~1", "cpu~3"), pool("snug", "t=a"))
	web := pod("web", "1", prefers(`{key: t, operator: In, values: [a]}`))
	feasible := explain(t, s, web).Feasible
	equal(t, names(feasible), []string{"snug", "big", "gpu", "low-priority", "clean", "soft-preferred", "soft", "softer"})
	equal(t, feasible[0].Steps, nil)
	equal(t, texts(feasible[6].Steps), []string{"drop preferred node affinity term 0 (weight 50)", "tolerate s:PreferNoSchedule"})
	equal(t, texts(feasible[7].Steps), []string{"tolerate r=1:PreferNoSchedule", "tolerate s:PreferNoSchedule"})
}

func TestRelax(t *testing.T) {
	const term = `PREFERRED: [{weight: 7, podAffinityTerm: {topologyKey: HOST, labelSelector: {matchLabels: {app: APP}}}}]`
	web := pod("web", "1", `affinity: {
		nodeAffinity: {PREFERRED: [{weight: 1, preference: {matchExpressions: [{key: t, operator: Exists}]}}, {weight: 2, preference: {matchExpressions: [{key: u, operator: Exists}]}}]},
		podAffinity: {`+term+`}, podAntiAffinity: {`+term+`}}`, spreadWeb("zone", "ScheduleAnyway", ""))
	web.Spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm.LabelSelector.MatchLabels["app"] = "agent"
	s := compile(t, scheduling.Cluster{Pools: []scheduling.Pool{pool("p", "t=a", "s=1:PreferNoSchedule")}, DaemonSets: []*appsv1.DaemonSet{daemonSet(pod("agent", "0"))}})
	steps := explain(t, s, web).Feasible[0].Steps
	equal(t, texts(steps), []string{
		"drop preferred pod affinity term 0 (weight 7)", "drop preferred pod anti-affinity term 0 (weight 7)",
		"drop preferred node affinity term 1 (weight 2)", "drop ScheduleAnyway spread constraint 0", "tolerate s=1:PreferNoSchedule",
	})
	equal(t, solve(t, s, web).Pods[0].Steps, steps)
	equal(t, scheduling.Relax(web, steps), pod("web", "1", `tolerations: [{key: s, operator: Equal, value: "1", effect: PreferNoSchedule}]`,
		`affinity: {nodeAffinity: {PREFERRED: [{weight: 1, preference: {matchExpressions: [{key: t, operator: Exists}]}}]}, podAffinity: {}, podAntiAffinity: {}}`))

	hard := pod("web", "1", spreadWeb("zone", "DoNotSchedule", ""))
	equal(t, scheduling.Relax(hard, []scheduling.Step{
		{Kind: scheduling.StepDropSpread}, {Kind: scheduling.StepDropSpread, Index: -1}, {Kind: scheduling.StepDropNodeAffinity, Index: 9},
		{Kind: scheduling.StepTolerateTaint, Taint: corev1.Taint{Key: "k", Effect: corev1.TaintEffectNoSchedule}},
	}), hard)
}

func TestUnknownLabels(t *testing.T) {
	undecided := pool("a-vague", "feature.example/known=yes")
	undecided.UnknownLabels = []string{"zone", "feature.example/*"}
	s := compilePools(t, undecided, pool("known", "zone=a"))
	for entry, want := range map[string]struct {
		feasible []string
		caveats  int
	}{
		`nodeSelector: {zone: a}`:                                     {[]string{"known", "a-vague"}, 1},
		`nodeSelector: {zone: b}`:                                     {[]string{"a-vague"}, 1},
		`nodeSelector: {zone: b, t: a}`:                               {nil, 0},
		`nodeSelector: {zones: b}`:                                    {nil, 0},
		`nodeSelector: {feature.example/known: other}`:                {nil, 0},
		requires(`{key: feature.example/avx, operator: Exists}`):      {[]string{"a-vague"}, 1},
		requires(`{key: zone, operator: DoesNotExist}`):               {[]string{"a-vague"}, 1},
		prefers(`{key: zone, operator: In, values: [a]}`):             {[]string{"known", "a-vague"}, 1},
		spreadWeb("zone", "DoNotSchedule", ""):                        {[]string{"a-vague", "known"}, 1},
		requiredTerm("podAffinity", "zone", "db", ""):                 {[]string{"a-vague"}, 1},
		requires(`{key: HOST, operator: Exists}`):                     {[]string{"a-vague", "known"}, 0},
		requires(`{key: HOST, operator: NotIn, values: [some-node]}`): {[]string{"a-vague", "known"}, 0},
	} {
		t.Run(entry, func(t *testing.T) {
			explanation := explain(t, s, pod("web", "1", entry))
			equal(t, names(explanation.Feasible), want.feasible)
			equal(t, len(explanation.NotEvaluated), want.caveats)
		})
	}
}

func TestNotEvaluated(t *testing.T) {
	s := compilePools(t, pool("p"))
	for entry, want := range map[string][2]string{
		`schedulerName: volcano`:       {"scheduler-name", "spec.schedulerName"},
		`schedulingGates: [{name: g}]`: {"scheduling-gates", "spec.schedulingGates"},
		`resourceClaims: [{name: g}]`:  {"resource-claims", "spec.resourceClaims"},
		`priorityClassName: high`:      {"unknown-class", "spec.priorityClassName"},
		`runtimeClassName: sandbox`:    {"unknown-class", "spec.runtimeClassName"},
		`volumes: [{name: a, emptyDir: {}}, {name: b, persistentVolumeClaim: {claimName: c}}]`:       {"volume", "spec.volumes[1]"},
		prefers(`{key: gen, operator: Gt, values: [abc]}`):                                           {"broken-preference", "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0]"},
		requiredTerm("podAntiAffinity", "HOST", "db", "namespaceSelector: {matchLabels: {team: x}}"): {"unknown-label", "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0]"},
	} {
		t.Run(entry, func(t *testing.T) {
			solution := solve(t, s, pod("web", "1", entry), pod("web2", "1", `schedulerName: default-scheduler`))
			caveats := solution.Pods[0].NotEvaluated
			if len(caveats) != 1 {
				t.Fatalf("caveats: %v", caveats)
			}
			equal(t, [2]string{string(caveats[0].Kind), caveats[0].Field}, want)
			equal(t, explain(t, s, pod("web", "1", entry)).NotEvaluated, caveats)
			equal(t, solution.Pods[1].NotEvaluated, nil)
			equal(t, placed(solution), counts{"p": 2})
		})
	}
}

func TestExplainDaemonSet(t *testing.T) {
	s := compilePools(t, byPriority(
		pool("tiny", "t=a", "cpu~1m", "s:PreferNoSchedule"),
		pool("sick", "t=a", "node.kubernetes.io/disk-pressure:NoSchedule", "node.kubernetes.io/unreachable:NoExecute", "node.kubernetes.io/unschedulable:NoSchedule"),
		pool("offline", "t=a", "node.kubernetes.io/network-unavailable:NoSchedule"),
		pool("gpu", "t=a", "gpu=on:NoSchedule", "drain:NoExecute"),
		pool("other", "gpu=on:NoSchedule"))...)
	agent := daemonSet(pod("agent", "1", `nodeSelector: {t: a}`))
	got, errs := s.ExplainDaemonSet(agent)
	noErrors(t, errs)
	equal(t, names(got.Runs), []string{"tiny", "sick"})
	var reasons []scheduling.Reason
	for _, e := range got.Excluded {
		reasons = append(reasons, e.Reason)
	}
	equal(t, reasons, []scheduling.Reason{scheduling.ReasonTaint, scheduling.ReasonTaint, scheduling.ReasonNodeSelector})

	agent.Spec.Template.Spec.HostNetwork, agent.Spec.Template.Spec.Tolerations = true, got.Excluded[1].Tolerations
	got, errs = s.ExplainDaemonSet(agent)
	noErrors(t, errs)
	equal(t, names(got.Runs), []string{"tiny", "sick", "offline", "gpu"})

	_, errs = s.ExplainDaemonSet(daemonSet(pod("agent", "-1")))
	equal(t, paths(errs), []string{"spec.template.spec.containers[0].resources.requests[cpu]"})
}
