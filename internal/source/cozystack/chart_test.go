package cozystack_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// The verdicts here are those of Cozystack's charts, as Helm rendered them.

func pool(name, values string) string {
	return fmt.Sprintf("---\n{apiVersion: apps.cozystack.io/v1alpha1, kind: KubernetesNodes, metadata: {name: c-%s}, spec: {cluster: c, %s}}\n", name, values)
}

func release(values string) string {
	return "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: kubernetes-nodes-c-p}, spec: {values: {cluster: c, " + values + "}}}"
}

func cluster(values string) string {
	return "---\n{apiVersion: apps.cozystack.io/v1alpha1, kind: Kubernetes, metadata: {name: c}, spec: {" + values + "}}\n"
}

func group(values string) string {
	return "nodeGroups: {p: {minReplicas: 0, maxReplicas: 10, instanceType: u1.medium, diskSize: 20Gi, " + values + "}}"
}

func validate(t *testing.T, text string) report.Findings {
	t.Helper()
	return clitest.JSON[struct{ Findings report.Findings }](t, clitest.Run(t, text, "validate", "-", "-o", "json")).Findings
}

func plan(t *testing.T, before, after string, args ...string) clitest.Plan {
	t.Helper()
	clitest.InFolder(t, map[string]string{"before.yaml": before, "after.yaml": after})
	return clitest.JSON[clitest.Plan](t, clitest.Run(t, workloads, append([]string{"plan", "before.yaml", "after.yaml", "-o", "json"}, args...)...))
}

func withRule(findings report.Findings, rule string) report.Findings {
	return slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool { return f.Rule != rule })
}

const sized = "resources: {cpu: 4, memory: 16Gi}, "

func TestRefusesWhatTheChartRefuses(t *testing.T) {
	for values, field := range map[string]string{
		"kubelet: {evictionHardMemory: 500Mi}":                       "kubelet.evictionHardMemory",
		"kubelet: {evictionHardMemory: 10%}":                         "kubelet.evictionHardMemory",
		"kubelet: {evictionHardMemory: 1Gi, evictionSoftMemory: 1G}": "kubelet.evictionHardMemory",
		"kubelet: {evictionSoftMemory: 5%}":                          "kubelet.evictionSoftMemory",
		"kubelet: {evictionSoftMemory: 101%}":                        "kubelet.evictionSoftMemory",
		"kubelet: {evictionSoftMemory: lots}":                        "kubelet.evictionSoftMemory",
		"kubelet: {systemReservedCpu: 1}, instanceType: u1.xlarge":   "kubelet.systemReservedCpu",
		"kubelet: {kubeReservedCpu: '0.0001'}":                       "kubelet.kubeReservedCpu",
		"kubelet: {kubeReservedMemory: 0Mi}":                         "kubelet.kubeReservedMemory",
		"kubelet: {kubeReservedMemory: 100m}":                        "kubelet.kubeReservedMemory",
		"kubelet: {kubeReservedMemory: 4Gi}":                         "instanceType",
		"instanceType: u1.nano":                                      "instanceType",
		"podCpuLimit: 2":                                             "podCpuLimit",
		sized + "podCpuLimit: 0":                                     "podCpuLimit",
		sized + "podCpuLimit: abc":                                   "podCpuLimit",
		sized + "podCpuLimit: 1.5":                                   "podCpuLimit",
		sized + "podCpuRequest: '-1'":                                "podCpuRequest",
		sized + "podCpuLimit: 1500m, podCpuRequest: 2":               "podCpuRequest",
		sized + "podCpuLimit: 1, podCpuRequest: 0":                   "podCpuRequest",
		"resources: {cpu: 4000m, memory: 4Gi}":                       "resources.cpu",
		"diskSize: ''":                                               "diskSize",
		"version: '1.35'":                                            "version",
		"version: v1.35.6":                                           "version",
		"version: v1.30":                                             "version",
		"talos: {version: 1.13}":                                     "talos.version",
		"maxUnhealthy: 1":                                            "maxUnhealthy",
		"maxUnhealthy: half":                                         "maxUnhealthy",
		"nodeStartupTimeout: 10s":                                    "nodeStartupTimeout",
		"readyFalseTimeout: 0s":                                      "readyFalseTimeout",
		"maxNodeProvisionTime: 1.5h":                                 "maxNodeProvisionTime",
		"logSerialConsole: 'true'":                                   "logSerialConsole",
	} {
		for text, severity := range map[string]report.Severity{pool("p", values): report.Error, release(values): report.Error, "{" + values + "}": report.Warning} {
			got := validate(t, text)
			if len(got) != 1 || got[0].Severity != severity || !strings.HasSuffix(got[0].Field, field) || got[0].Fix == "" {
				t.Errorf("%s\nwant one %s at %s, got %+v", text, severity, field, got)
			}
		}
	}
}

func TestOtherVerdicts(t *testing.T) {
	for text, want := range map[string]string{
		pool("p", "kubelet: {evictionHardMemory: 500Mi, evictionSoftMemory: 1Gi, kubeReservedCpu: ''}"): "",
		pool("p", sized+"podCpuLimit: 0, podCpuRequest: 0"):                                             "",
		pool("p", "nodeStartupTimeout: 1.5h, readyFalseTimeout: 1h0m0s, maxUnhealthy: '0'"):             "",
		pool("p", "version: v1.36"):                                 "warning spec.version",
		pool("p", "ephemeralStorage: 1Gi"):                          "note spec.ephemeralStorage",
		release("podCpuLimit: null"):                                "error spec.values.podCpuLimit",
		release("diskSize: null"):                                   "",
		release("maxUnhealthy: null"):                               "error spec.values.maxUnhealthy",
		cluster(group("ephemeralStorage: 1Gi")):                     "error spec.nodeGroups[p].ephemeralStorage",
		cluster("nodeGroups: {p: {minReplicas: 1}}"):                "warning spec.nodeGroups[p]",
		cluster("nodeHealthCheck: {readyFalseTimeout: 0s}"):         "error spec.nodeHealthCheck.readyFalseTimeout",
		cluster("addons: {hami: {enabled: true}}"):                  "error spec.addons.hami.enabled",
		cluster("oidc: {mode: None}, images: {talosCsrSigner: ''}"): "",
	} {
		var got []string
		for _, f := range validate(t, text) {
			got = append(got, fmt.Sprint(f.Severity, " ", f.Field))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}

func TestEditsOfTheImmutableTemplate(t *testing.T) {
	const taint = "taints: [{key: a, effect: PreferNoSchedule}], "
	for _, c := range []struct {
		before, after, action string
		warned                bool
	}{
		{"", "version: v1.34", "replace", true},
		{"", "talos: {version: v1.13.7}", "replace", true},
		{"", "talos: {schematicID: abc}", "replace", true},
		{"", "instanceType: u1.2xmedium", "replace", true},
		{"", "instanceType: of-our-own", "replace", true},
		{sized + "instanceType: of-our-own", "instanceType: of-our-own", "replace", true},
		{sized, "resources: {cpu: 8, memory: 32Gi}", "replace", true},
		{"", "kubelet: {systemReservedCpu: 200m}", "unknown", true},
		{"", "instanceType: d1.medium", "replace", false},
		{"instanceType: u1.4xlarge", "instanceType: u1.8xlarge", "replace", false},
		{"", "talos: {imageFactoryURL: 'https://example.com'}", "replace", false},
		{"", taint + "version: v1.34, instanceType: u1.large", "replace", false},
		{"", "kubelet: {systemReservedCpu: 50m, kubeReservedMemory: 256Mi}", "none", false},
		{"", "talos: {imageFactoryURL: 'https://factory.talos.dev/', installerRepository: factory.talos.dev/installer/}", "none", false},
		{"", "maxUnhealthy: 50%, nodeStartupTimeout: 20m, readyUnknownTimeout: 5m, readyFalseTimeout: 10m, maxNodeProvisionTime: 30m", "none", false},
	} {
		got := plan(t, pool("p", c.before), pool("p", c.after))
		if warnings := withRule(got.Findings, rules.TemplateNameUnchanged); string(got.Pools[0].Action) != c.action || (len(warnings) > 0) != c.warned {
			t.Errorf("%+v: got %s and %+v", c, got.Pools[0].Action, warnings)
		}
	}
}

func TestClusterFieldsThatTouchNoMachine(t *testing.T) {
	for values, want := range map[string]string{
		"nodeHealthCheck: {maxUnhealthy: 50%, readyUnknownTimeout: 5m}, maxNodeProvisionTime: 30m": "none",
		"oidc: {mode: System}, images: {waitForKubeconfig: example.com/a}":                         "none",
		"nodeHealthCheck: {maxUnhealthy: '1'}":                                                     "in-place",
		"maxNodeProvisionTime: 1h":                                                                 "in-place",
	} {
		if got := plan(t, cluster(""), cluster(values)); string(got.Pools[0].Action) != want || len(got.Findings) > 0 {
			t.Errorf("%s: got %+v, want %s", values, got, want)
		}
	}
}

func TestAddonsLeftWithoutANode(t *testing.T) {
	const tainted = "taints: [{key: a, effect: NoSchedule}]"
	const all = "CoreDNS, Cilium's operator, metrics-server, konnectivity"
	tolerant := cluster("addons: {coredns: {valuesOverride: {coredns: {tolerations: [{operator: Exists}]}}}}, " + group(tainted))
	for name, c := range map[string]struct{ before, after, want string }{
		"the last pool is tainted":  {pool("a", tainted) + pool("b", ""), pool("a", tainted) + pool("b", tainted), all},
		"the untainted pool goes":   {pool("a", tainted) + pool("b", ""), pool("a", tainted), all},
		"it can have no nodes":      {pool("a", tainted) + pool("b", ""), pool("a", tainted) + pool("b", "maxReplicas: 0"), all},
		"CoreDNS has an override":   {cluster(""), tolerant, "for Cilium's operator, metrics-server"},
		"one is left":               {pool("a", "") + pool("b", ""), pool("a", tainted) + pool("b", ""), ""},
		"the implicit pool is left": {cluster("") + pool("a", ""), cluster("") + pool("a", tainted), ""},
		"it was so before":          {pool("a", tainted), pool("a", tainted+", maxReplicas: 3"), ""},
		"a soft taint":              {pool("a", ""), pool("a", "taints: [{key: a, effect: PreferNoSchedule}]"), ""},
	} {
		got := withRule(plan(t, c.before, c.after).Findings, rules.WorkloadStranded)
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || got[0].Severity != report.Warning || !strings.Contains(got[0].Message, c.want)) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestEditsToTheCluster(t *testing.T) {
	const ingress, role = "addons: {ingressNginx: {enabled: true}}, ", "roles: [ingress-nginx]"
	const operator, gpus = "addons: {gpuOperator: {enabled: true}}, ", "gpus: [{name: nvidia.com/a}]"
	stored := strings.Replace(cluster(""), "name: c", "name: c, uid: u", 1)
	for name, c := range map[string]struct{ before, after, want string }{
		"it goes":                      {cluster("") + pool("a", ""), pool("a", ""), "reference-missing"},
		"only a live cluster has it":   {stored + pool("a", ""), pool("a", ""), ""},
		"its group becomes an object":  {cluster(group("")), pool("p", ""), ""},
		"the last ingress role goes":   {cluster(ingress + group(role)), cluster(ingress + group("")), "workload-stranded"},
		"the implicit pool goes":       {cluster(ingress), cluster(ingress + group("")), "workload-stranded"},
		"the role moves":               {cluster(ingress + group(role)), cluster(ingress+group("")) + pool("a", role), ""},
		"there is no ingress":          {cluster(group(role)), cluster(group("")), ""},
		"the GPU operator goes":        {cluster(operator + group(gpus)), cluster(group(gpus)), "not-evaluated"},
		"it goes, and there is no GPU": {cluster(operator + group("")), cluster(group("")), ""},
	} {
		got := ""
		for _, f := range plan(t, c.before, c.after).Findings {
			if f.Severity != report.Note && f.Rule != rules.TemplateNameUnchanged {
				got += f.Rule
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyEnabledAddonsAreExcluded(t *testing.T) {
	got := validate(t, cluster("addons: {monitoringAgents: {enabled: true}}, "+group("taints: [{key: a, effect: NoSchedule}]")))
	if len(got) != 1 || !strings.Contains(got[0].Message, "fluent-bit") || !strings.Contains(got[0].Fix, "passes no tolerations") {
		t.Errorf("got %+v", got)
	}
}

const workloads = `
{apiVersion: v1, kind: Pod, metadata: {name: disk}, spec: {containers: [{name: c, resources: {requests: {ephemeral-storage: 1Gi}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: type}, spec: {nodeSelector: {node.kubernetes.io/instance-type: u1.xlarge}, containers: [{name: c}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: whole}, spec: {containers: [{name: c, resources: {requests: {cpu: 3501m}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: fits}, spec: {nodeSelector: {tier: db}, containers: [{name: c, resources: {requests: {cpu: 3500m}}}]}}
`

func TestScaleFromZero(t *testing.T) {
	const values = "instanceType: u1.xlarge, labels: {tier: db}, "
	var got []string
	for _, f := range withRule(plan(t, pool("p", values+"minReplicas: 1"), pool("p", values), "--workloads", "-").Findings, rules.ScaleFromZero) {
		got = append(got, strings.TrimPrefix(f.Object, "Pod/default/"))
	}
	if slices.Sort(got); !slices.Equal(got, []string{"disk", "type", "whole"}) {
		t.Errorf("got %q", got)
	}
}

func TestInstanceTypesOfTheCluster(t *testing.T) {
	withType := func(memory string) string {
		return pool("p", "instanceType: own") + "---\n{apiVersion: instancetype.kubevirt.io/v1beta1, kind: VirtualMachineClusterInstancetype, " +
			"metadata: {name: own}, spec: {cpu: {guest: 6}, memory: {guest: " + memory + "}, gpus: [{name: a, deviceName: nvidia.com/L4}]}}"
	}
	got := clitest.JSON[report.Validation](t, clitest.Run(t, withType("12Gi"), "validate", "-", "-o", "json"))
	if size := fmt.Sprint(got.Pools[0].Capacity); size != "map[cpu:6 memory:12Gi nvidia.com/gpu:1]" || len(got.Findings) > 0 {
		t.Errorf("got %+v", got)
	}
	if edited := plan(t, withType("12Gi"), withType("8Gi")).Pools[0]; len(edited.Changes) != 1 || *edited.Changes[0].To != "6 CPU, 8Gi" {
		t.Errorf("got %+v", edited)
	}
	unlisted := pool("p", "instanceType: own")
	for _, sides := range [][2]string{{unlisted, withType("12Gi")}, {withType("12Gi"), unlisted}} {
		if got := withRule(plan(t, sides[0], sides[1]).Findings, rules.TemplateNameUnchanged); len(got) > 0 {
			t.Errorf("listing the instance type on one side gives %+v", got)
		}
	}
	for name, want := range map[string]string{
		"u1.meduim": "write u1.medium", "U1.Large": "write u1.large", "u1-xlarge": "write u1.xlarge",
		"u1.3xlarge": "give the size", "c1.large": "give the size", "u2.large": "give the size",
	} {
		if got := validate(t, pool("p", "instanceType: "+name)); len(got) != 1 || !strings.HasPrefix(got[0].Fix, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
