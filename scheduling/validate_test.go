package scheduling_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/scheduling"
)

func TestValidate(t *testing.T) {
	const term = "affinity.nodeAffinity.REQUIRED.nodeSelectorTerms[0]."
	matchFields := func(r string) string {
		return `affinity: {nodeAffinity: {REQUIRED: {nodeSelectorTerms: [{matchFields: [` + r + `]}]}}}`
	}
	s := compilePools(t, pool("p"))
	for _, c := range [][2]string{
		{`nodeName: Not_A_Name`, "nodeName"},
		{`nodeSelector: {"bad key": "bad value"}`, "nodeSelector nodeSelector"},
		{`tolerations: [{key: k, operator: Gt, value: "1"}]`, "tolerations[0].operator"},
		{`tolerations: [{value: v}]`, "tolerations[0].operator"},
		{`tolerations: [{key: k, operator: Exists, value: v}]`, "tolerations[0].operator"},
		{`tolerations: [{key: k}, {key: k, effect: Never}]`, "tolerations[1].effect"},
		{`tolerations: [{key: k, tolerationSeconds: 1}]`, "tolerations[0].effect"},
		{`affinity: {nodeAffinity: {REQUIRED: {}}}`, "affinity.nodeAffinity.REQUIRED.nodeSelectorTerms"},
		{requires(`{key: k, operator: In}`), term + "matchExpressions[0].values"},
		{requires(`{key: k, operator: Exists, values: [v]}`), term + "matchExpressions[0].values"},
		{requires(`{key: k, operator: Gt, values: ["1", "2"]}`), term + "matchExpressions[0].values"},
		{requires(`{key: k, operator: Gt, values: ["-1"]}`), term + "matchExpressions[0].values[0]"},
		{requires(`{key: k, operator: Gt, values: [abc]}`), ""},
		{requires(`{key: k, operator: Near}`), term + "matchExpressions[0].operator"},
		{prefers(`{key: k, operator: Gt, values: ["-1"]}`), ""},
		{`affinity: {nodeAffinity: {PREFERRED: [{weight: 0, preference: {}}]}}`, "affinity.nodeAffinity.PREFERRED[0].weight"},
		{matchFields(`{key: metadata.name, operator: In, values: [a, b]}`), term + "matchFields[0].values"},
		{matchFields(`{key: metadata.uid, operator: In, values: [a]}`), term + "matchFields[0].key"},
		{matchFields(`{key: metadata.name, operator: Exists}`), term + "matchFields[0].operator"},
		{requiredTerm("podAffinity", `""`, "web", ""), "affinity.podAffinity.REQUIRED[0].topologyKey"},
		{requiredTerm("podAntiAffinity", "zone", "web", "matchLabelKeys: [app]"), "affinity.podAntiAffinity.REQUIRED[0].matchLabelKeys[0]"},
		{requiredTerm("podAntiAffinity", "zone", "web", "matchLabelKeys: [v], mismatchLabelKeys: [v]"), "affinity.podAntiAffinity.REQUIRED[0].matchLabelKeys[0]"},
		{`affinity: {podAffinity: {PREFERRED: [{weight: 101, podAffinityTerm: {topologyKey: z, matchLabelKeys: [v]}}]}}`,
			"affinity.podAffinity.PREFERRED[0].weight affinity.podAffinity.PREFERRED[0].podAffinityTerm.matchLabelKeys"},
		{requiredTerm("podAffinity", "zone", "web", "matchLabelKeys: [v, v]"), ""},
		{`affinity: {podAffinity: {REQUIRED: [{topologyKey: z, labelSelector: {}, matchLabelKeys: [app, app]}]}}`, "affinity.podAffinity.REQUIRED[0].matchLabelKeys[0]"},
		{spreadWeb("zone", "ScheduleAnyway", "minDomains: 2"), "topologySpreadConstraints[0].minDomains"},
		{spreadWeb("zone", "Maybe", "nodeTaintsPolicy: Obey"), "topologySpreadConstraints[0].whenUnsatisfiable topologySpreadConstraints[0].nodeTaintsPolicy"},
		{`topologySpreadConstraints: [{topologyKey: z, whenUnsatisfiable: DoNotSchedule}, {maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule}]`,
			"topologySpreadConstraints[0].maxSkew topologySpreadConstraints[0].{topologyKey, whenUnsatisfiable}"},
		{withResources(`{requests: {example.com/gpu: 1}}`), "containers[0].resources.limits"},
		{withResources(`{requests: {example.com/gpu: 1}, limits: {example.com/gpu: 2}}`), "containers[0].resources.requests"},
		{withResources(`{limits: {example.com/gpu: 500m}}`), "containers[0].resources.limits[example.com/gpu]"},
		{withResources(`{requests: {cpu: 2}, limits: {cpu: 1}}`), "containers[0].resources.requests"},
		{withResources(`{requests: {gpu: 1, memory: -1}}`), "containers[0].resources.requests[gpu] containers[0].resources.requests[memory]"},
		{withResources(`{limits: {hugepages-2Mi: 2Mi}}`), "containers[0].resources"},
		{`resources: {requests: {cpu: 500m}}`, "resources.requests[cpu]"},
		{`resources: {limits: {cpu: 500m}}`, "resources.requests"},
		{`resources: {limits: {ephemeral-storage: 1}}`, "resources.limits[ephemeral-storage]"},
		{withResources(`{limits: {cpu: 1, hugepages-2Mi: 4Mi}}`), ""},
		{withResources(`{limits: {cpu: 1, hugepages-2Mi: 3Mi}}`), "containers[0].resources.limits[hugepages-2Mi]"},
		{withResources(`{limits: {cpu: 1, hugepages-1.5e-999999999: 0}}`), "containers[0].resources.limits[hugepages-1.5e-999999999]"},
		{`resources: {limits: {cpu: 1}}, containers: [{name: a, resources: {requests: {cpu: "0.4996"}}}, {name: b, resources: {requests: {cpu: "0.0004"}}}]`, "resources.requests[cpu]"},
		{`resources: {limits: {cpu: 1}}, containers: [{name: a, resources: {requests: {cpu: "0.4996"}}}, {name: b, resources: {requests: {cpu: "0.0005"}}}]`, ""},
		{withPorts(`{hostPort: 80}`), "containers[0].ports[0].containerPort"},
		{withPorts(`{containerPort: 80}, {containerPort: 70000, protocol: tcp}`), "containers[0].ports[1].containerPort containers[0].ports[1].protocol"},
		{`resources: {limits: {hugepages-2Mi: 2Mi}}, ` + withResources(`{}`), "resources"},
		{`resources: {limits: {hugepages-2Mi: 2Mi}}`, ""},
		{`overhead: {cpu: -1}`, "overhead[cpu]"},
		{withPorts(`{containerPort: 1, hostPort: 70000}`), "containers[0].ports[0].hostPort"},
		{withPorts(`{containerPort: 1, hostPort: 80}, {containerPort: 2, hostPort: 80}`), "containers[0].ports[1].hostPort"},
		{`hostNetwork: true, ` + withPorts(`{containerPort: 1, hostPort: 80}`), "containers[0].ports[0].hostPort"},
	} {
		t.Run(c[0], func(t *testing.T) {
			p := pod("web", "1", c[0])
			errs := scheduling.Validate(p, nil)
			equal(t, strings.ReplaceAll(strings.Join(paths(errs), " "), "spec.", ""), shorthand.Replace(c[1]))
			equal(t, solve(t, s, pod("valid", "1"), p).Pods[1].Invalid, errs)
		})
	}
}

func TestNewReportsEveryFault(t *testing.T) {
	negative := withAttachLimit(withMinMax(pool("a", "cpu~-1", "k:Never", ":NoSchedule"), 2, 1), -1)
	stray := nodeLike(pool("n"), nil)
	stray.Pool = "gone"
	s, errs := scheduling.New(scheduling.Cluster{
		Pools:      []scheduling.Pool{negative, {Name: "a", MinNodes: 2_000_000_000}, {}},
		Nodes:      []scheduling.Node{stray, nodeLike(pool("n")), {}},
		DaemonSets: []*appsv1.DaemonSet{nil, daemonSet(pod("agent", "-1"))},
	})
	equal(t, s == nil, true)
	equal(t, paths(errs), []string{
		"pools[0].taints[0].effect", "pools[0].taints[1].key", "pools[0].allocatable[cpu]", "pools[0].attachLimits[csi.example.com]", "pools[0].maxNodes",
		"pools[1].name", "pools[1].minNodes", "pools[2].name",
		"nodes[0].pool", "nodes[0].pods[0]", "nodes[1].object.metadata.name", "nodes[2].object",
		"daemonSets[0]", "daemonSets[1].spec.template.spec.containers[0].resources.requests[cpu]",
	})
}

func TestAdmit(t *testing.T) {
	s := compile(t, scheduling.Cluster{
		Pools: []scheduling.Pool{pool("plain"), pool("sandboxed", "t=a", "k:NoSchedule")},
		RuntimeClasses: []*nodev1.RuntimeClass{{
			ObjectMeta: metav1.ObjectMeta{Name: "sandbox"},
			Overhead:   &nodev1.Overhead{PodFixed: corev1.ResourceList{"cpu": resource.MustParse("250m")}},
			Scheduling: &nodev1.Scheduling{NodeSelector: map[string]string{"t": "a"}, Tolerations: []corev1.Toleration{{Key: "k"}}},
		}},
	})
	const spread = `topologySpreadConstraints: [{maxSkew: 1, topologyKey: HOST, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [app, absent], labelSelector: `
	template := pod("web", "", `runtimeClassName: sandbox, hostNetwork: true, resources: {limits: {cpu: 3, memory: 1Gi}}`, spread+`{}}]`,
		`tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists}]`,
		`containers: [{name: a, ports: [{containerPort: 80}], resources: {limits: {cpu: "0.0004"}}}, {name: b, resources: {requests: {cpu: 0}, limits: {cpu: 2}}}]`)
	want := pod("web", "", `runtimeClassName: sandbox, hostNetwork: true, priority: 0, overhead: {cpu: 250m}, nodeSelector: {t: a}`,
		`resources: {limits: {cpu: 3, memory: 1Gi}, requests: {cpu: 1m, memory: 1Gi}}`, spread+`{matchExpressions: [{key: app, operator: In, values: [web]}]}}]`,
		`tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists}, {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}, {key: k}]`,
		`containers: [{name: a, ports: [{containerPort: 80, hostPort: 80, protocol: TCP}], resources: {requests: {cpu: 1m}, limits: {cpu: 1m}}}, {name: b, resources: {requests: {cpu: 0}, limits: {cpu: 2}}}]`)
	equal(t, s.Admit(template), want)
	equal(t, names(explain(t, s, template).Feasible), []string{"sandboxed"})

	pages := s.Admit(pod("pages", "", `resources: {requests: {cpu: 1}}`, withResources(`{limits: {memory: 1Gi, hugepages-2Mi: 4Mi}}`)))
	equal(t, pages.Spec.Resources, pod("pages", "1", `resources: {requests: {cpu: 1, memory: 1Gi, hugepages-2Mi: 4Mi}, limits: {hugepages-2Mi: 4Mi}}`).Spec.Resources)

	// Each container is rounded up before the sum.
	tiny := pod("tiny", "", `containers: [{name: a, resources: {requests: {cpu: "0.0004"}}}, {name: b, resources: {requests: {cpu: "0.0004"}}}]`)
	equal(t, names(explain(t, compilePools(t, pool("one", "cpu~1m"), pool("two", "cpu~2m")), tiny).Feasible), []string{"two"})
}

func TestWithoutInvalidDaemonSets(t *testing.T) {
	valid := daemonSet(pod("valid", "1"))
	cluster, errs := scheduling.Cluster{
		Pools: []scheduling.Pool{pool("p")}, DaemonSets: []*appsv1.DaemonSet{daemonSet(pod("invalid", "-1")), valid},
	}.WithoutInvalidDaemonSets()
	equal(t, errs[0].Field, "daemonSets[0].spec.template.spec.containers[0].resources.requests[cpu]")
	equal(t, solve(t, compile(t, cluster), pod("web", "1")).Nodes[0].DaemonSets, []*appsv1.DaemonSet{valid})
}
