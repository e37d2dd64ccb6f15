package clusterapi_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/plan"
)

// verdict lists the pools that change, and the rules of the errors and warnings.
func verdict(report plan.Report) string {
	var words, rules []string
	for _, pool := range report.Pools {
		if pool.Action != plan.ActionNone {
			words = append(words, strings.TrimPrefix(pool.Name, "c1-")+":"+string(pool.Action))
		}
	}
	for _, f := range report.Findings {
		// The stand-in machines have no size.
		if f.Severity != plan.SeverityNote && !strings.HasPrefix(f.Message, "the machine changes") {
			rules = append(rules, string(f.Severity)+":"+f.Rule)
		}
	}
	slices.Sort(rules)
	return strings.Join(append(words, slices.Compact(rules)...), " ")
}

// An edit's verdict must be want, or contain the rest of a want that starts with "...".
type edit struct{ before, after, want string }

func check(t *testing.T, base string, edits []edit) {
	for _, e := range edits {
		before := load(t, base).edit(t, e.before)
		report := analyze(t, before, before.edit(t, e.after))
		got := verdict(report)
		if part, partial := strings.CutPrefix(e.want, "..."); got != e.want && (!partial || !strings.Contains(got, part)) {
			t.Errorf("from %q\nby %q\ngot  %s\nwant %s\n%+v", e.before, e.after, got, e.want, report.Findings)
		}
	}
}

const (
	refused  = "...error:edit-refused"
	bump     = "$machine/version = v1.33.2"
	onDelete = "$md/spec/rollout/strategy/type = OnDelete"
	isHeld   = "md:replace warning:rollout-held"
)

func TestMachineDeployment(t *testing.T) {
	const initialTaint = "$machine/taints = [{key: k, effect: NoSchedule, propagation: OnInitialization}]"
	check(t, "deployment", []edit{
		{"", bump, "md:replace"},
		{"$md/spec/replicas = 0", bump, "md:in-place"},

		{"", "Cluster/c1", "warning:reference-missing"},
		{"", "GenericControlPlane/c1", "warning:reference-missing"},
		{"", "GenericCluster/c1 ; Cluster/c1/spec/infrastructureRef", "warning:reference-missing"},
		{"", "Cluster/c1 ; $md > other", "other:create warning:reference-missing"},
		{"Cluster/c1/metadata/uid = a", "Cluster/c1", ""},

		{"", "$md/spec/rollout/strategy = {type: RollingUpdate, rollingUpdate: {maxSurge: 0}}", refused},
		{"", "$md/spec/rollout/strategy/type = Recreate", refused},
		{"", "$md/spec/template/metadata/labels/pool = b", refused},
		{"", "$md/spec/machineNaming/template = x", refused},
		{"", "$md/spec/clusterName = c2 ; $machine/clusterName = c2", refused},
		{"", "$machine/version = v1.33", refused},
		{"", "$machine/bootstrap", refused},
		{"", "$machine/nodeDrainTimeout = 5m", refused},
		{"", "$machine/deletion/nodeDrainTimeoutSeconds = -1", refused},
		{"", "$machine/taints = [{key: k, effect: NoSchedule}]", refused},
		{"$machine/clusterName", bump, "md:replace"},
		{"", `$md/spec/machineNaming/template = "{{ .random }}{{ range 1000000000000 }}{{ end }}"`, "md:in-place warning:not-evaluated"},

		{onDelete, bump, isHeld},
		{"", bump + " ; $md/spec/paused = true", isHeld},
		{`$md/$paused = ""`, bump, isHeld},
		{"Cluster/c1/spec/paused = true", bump, isHeld},
		{"", `$md/spec/rollout/after = "2099-01-01T00:00:00Z"`, isHeld},
		{"", `$md/spec/rollout/after = "2099-01-01T00:00:00Z" ; ` + bump, "md:replace"},
		{`$md/spec/rollout/after = "2021-01-01T00:00:00Z"`, `$md/spec/rollout/after = "2020-01-01T00:00:00Z"`, "md:in-place"},
		{onDelete, "$md/spec/rollout", "md:unknown warning:not-evaluated"},
		{"Cluster/c1/spec/paused = true", "Cluster/c1/spec/paused", "md:unknown warning:not-evaluated"},
		{onDelete + " ; $md/spec/paused = true", "$md/spec/paused", "md:in-place"},

		{"", "$machine/version = v1.34.0", "md:replace error:version-skew"},
		{"", "$machine/version = v1.32.0", "md:replace error:version-skew"},
		{"$machine/bootstrap = {dataSecretName: a}", "$machine/version = v1.30.0", "md:replace"},
		{"$machine/bootstrap = {dataSecretName: a}", "$machine/version = v1.29.0", "md:replace error:version-skew"},
		{"", "GenericControlPlane/c1/spec/version = v1.34.0", "warning:version-skew"},
		{"GenericControlPlane/c1/spec/version = v1.34.0", "$md/spec/replicas = 2", "md:in-place error:version-skew"},
		{"GenericControlPlane/c1/spec/version = v1.34.0", "$md > other", "other:create error:version-skew warning:version-skew"},

		{"", "$md/spec/selector/matchLabels/pool = b ; $md/spec/template/metadata/labels/pool = b", "md:in-place error:selector-changed"},
		{"$md/spec/template/metadata/labels/more = b", "$md/spec/selector/matchLabels/more = b", "md:in-place"},
		{"", initialTaint, "md:in-place warning:feature-gate warning:taint-not-propagated"},
		{initialTaint, "$machine/taints", "md:in-place warning:taint-not-propagated"},
		{initialTaint, "$machine/taints/0/propagation = Always", "md:in-place"},

		{toV1Beta1 + " ; $machine/nodeDrainTimeout = 5m", "$machine/nodeDrainTimeout = 300s ; $md/spec/revisionHistoryLimit = 5", ""},
		{toV1Beta1, "$machine/infrastructureRef/namespace = other ; $machine/readinessGates = []", ""},
		{"", "GenericMachineTemplate/a/$spec/disks = []", ""},
		{"", "$md/spec/selector/matchLabels = null", "md:in-place"},
		{"$md/metadata/uid = a", "$md/spec/template/metadata/annotations = null", ""},
	})
}

func TestFieldsThatMovedAreNoChange(t *testing.T) {
	base := load(t, "deployment")
	before := base.edit(t, toV1Beta1, "$machine/nodeDrainTimeout = 5m", "$md/spec/minReadySeconds = 5",
		"$md/spec/strategy = {rollingUpdate: {maxSurge: 2, deletePolicy: Oldest}}", `$md/spec/rolloutAfter = "2020-01-01T01:00:00+01:00"`)
	after := base.edit(t, "$machine/deletion/nodeDrainTimeoutSeconds = 300", "$machine/minReadySeconds = 5", "$md/spec/deletion/order = Oldest",
		`$md/spec/rollout = {after: "2020-01-01T00:00:00Z", strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}}`)
	if report := analyze(t, before, after); verdict(report) != "" {
		t.Errorf("%s: %+v", verdict(report), report)
	}
}

const (
	large      = "$topology/variables = [{name: size, value: large}]"
	newDefault = "$class/variables/0/schema/openAPIV3Schema/default = large"
	both       = "general:replace gpu:replace"
)

func patchWith(template string) string {
	return "$class/patches/- = {name: new, $onGPU: [{op: add, path: /spec/template/spec/x, valueFrom: {template: '" + template + "'}}]}]}"
}

func TestTopology(t *testing.T) {
	const (
		upgrade  = "$topology/version = v1.34.0"
		external = "$class/patches/- = {name: ext, external: {generatePatchesExtension: e, discoverVariablesExtension: v}}"
		unknown  = "general:unknown gpu:unknown warning:not-evaluated"
		pools    = `GenericMachineTemplate/gpu > pool ; GenericMachineTemplate/pool/$spec = {awsLaunchTemplate: {instanceType: m5.large}}` +
			` ; GenericMachineTemplate/pool/kind = AWSMachinePoolTemplate ; $topology/workers/machinePools = [{class: p, name: p}]` +
			` ; $class/workers/machinePools = [{class: p, infrastructure: {templateRef: {apiVersion: $infrastructure/v1beta2, kind: AWSMachinePoolTemplate, name: pool}},` +
			` bootstrap: {templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: std}}}]`
	)
	check(t, "topology", []edit{
		{"", "", ""},
		{"", large, both},
		{"$gpu/variables/overrides = [{name: size, value: small}]", large, "general:replace"},
		{"", "$gpu/variables/overrides = [{name: spot, value: true}]", "gpu:replace"},
		{"", "$topology/variables = [{name: unused, value: z}, {name: size, value: small}]", ""},
		{large, "$topology/variables", both},
		{"", newDefault, "warning:default-pending"},
		{"$topology/variables = [{name: node, value: {note: a}}]", "$class/variables/2/schema/openAPIV3Schema/properties/labels/default = pool=c", "warning:default-pending"},
		{"", "GenericMachineTemplate/gpu/$spec/image = two", "gpu:replace"},
		{"", "GenericMachineTemplate/gpu/$spec/size = overwritten", ""},
		{"", "ClusterClass/std > next ; $topology/classRef/name = next", ""},
		{"", "$gpu/replicas = 2", "gpu:in-place"},
		{patchWith("{{ .builtin.machineDeployment.replicas }}"), "$gpu/replicas = 2", "gpu:replace"},
		{patchWith("{{ .builtin.machineDeployment.name }}"), "$gpu/replicas = 2", "gpu:in-place"},
		{"", "$gpu/name = other", "gpu:delete other:create"},
		{pools, "AWSMachinePoolTemplate/pool/$spec/awsLaunchTemplate/instanceType = m5.xlarge", "p:replace"},
		{
			pools + " ; GenericClusterTemplate/std/kind = AWSClusterTemplate ; $class/infrastructure/templateRef/kind = AWSClusterTemplate",
			"AWSClusterTemplate/std/$spec/additionalTags/team = a", "p:replace",
		},

		{"", upgrade, both},
		{`$general/$hold = ""`, upgrade, both + " warning:rollout-held"},
		{`$gpu/$defer = ""`, "$gpu/metadata", "gpu:unknown warning:not-evaluated"},
		{"$gpuClass/rollout/strategy/type = OnDelete", large, both + " warning:rollout-held"},

		{"", "$topology/version = v1.35.0", refused},
		{"", "$topology/version = v1.33.0", refused},
		{"", "$topology/variables = [{name: size, value: huge}]", refused},
		{"", "$gpu/class = none", refused},
		{"", "$gpuClass/class = other", refused},
		{"", "$class/variables/3", refused},
		{"", "$topology ; Cluster/c1/spec/paused = false", refused},
		{"", "$class/patches/0/definitions/0/jsonPatches/0/path = /spec/template/spec/no/such", refused},
		{"", "$class/workers/machineDeployments/0 ; $general", "general:delete"},
		{"ClusterClass/std > next", "$topology/classRef/name = next", ""},
		{"", "$topology/classRef/name = typo", "...error:reference-missing"},
		{"", "$gpuClass/infrastructure/templateRef/name = typo", "...error:reference-missing"},

		{"ClusterClass/std", "", ""},
		{"ClusterClass/std", large, unknown},
		{"ClusterClass/std", upgrade, both + " warning:not-evaluated"},
		{external, "", ""},
		{"", external, unknown},
		{external, "$class/patches/0", unknown},
		{patchWith("{{ .builtin.machineDeployment.metadata.labels.team }}") + " ; $gpuClass/metadata/labels/team = a", "$gpuClass/metadata/labels/team = b", "gpu:replace"},
		{"$class/kubernetesVersions = [v1.33.1, v1.34.0, v1.35.0]", "$topology/version = v1.35.0", both},
		{"$class/kubernetesVersions = [v1.33.1, v1.34.0]", "$topology/version = v1.34.1", refused},
		{"$class/upgrade/external/generateUpgradePlanExtension = e", "$topology/version = v1.35.0", both},
		{"$class/patches/2/definitions/0/jsonPatches/0/path = /spec/template/spec/by/default", large, "general:replace gpu:unknown warning:not-evaluated"},
		{external, "$topology/variables = [{name: discovered, value: 1}]", unknown},
		{"GenericControlPlaneTemplate/std", large, both},
		{patchWith(`{{ fail "no" }}`), "", "warning:edit-refused"},
		{patchWith(`{{ fail "no" }}`), large, "general:unknown gpu:unknown warning:edit-refused warning:not-evaluated"},
	})
}

func TestPatchesAreBounded(t *testing.T) {
	const unknown = "gpu:unknown warning:not-evaluated"
	var edits []edit
	for template, want := range map[string]string{
		`{{ randInt 0 9 }}`:                                                               unknown,
		`{{ dict "a" 1 "b" 2 | keys }}`:                                                   unknown,
		`{{ dict "a" 1 "b" 2 | keys | sortAlpha }}`:                                       "gpu:replace",
		`{{ range until 100 }}{{ printf "%d" . }}x{{ end }}`:                              "gpu:replace",
		`{{ range 1000000000000 }}{{ end }}`:                                              unknown,
		`{{ repeat 100000000000 "a" }}`:                                                   unknown,
		`{{ until 100000000000 }}`:                                                        unknown,
		`{{ seq 100000000000 }}`:                                                          unknown,
		`{{ printf "%999999d%999999d" 1 2 }}`:                                             unknown,
		`{{ $a := "a" }}{{ range 99 }}{{ $a = cat $a $a }}{{ end }}`:                      unknown,
		`{{ $a := list }}{{ range 99 }}{{ $a = list $a $a }}{{ end }}{{ $a }}`:            unknown,
		`{{ $d := dict }}{{ set $d "self" $d }}`:                                          unknown,
		`{{ define "a" }}{{ template "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`: "...gpu:unknown",
		`[&a {{ repeat 500000 "a" }}{{ repeat 100 ", *a" }}]`:                             unknown,
		`{{ env "HOME" }}`:                                                                refused,
		`{{ getHostByName "localhost" }}`:                                                 refused,
	} {
		edits = append(edits, edit{"", patchWith(template), want})
	}
	check(t, "topology", edits)
}

func TestAClassInAnotherNamespace(t *testing.T) {
	before := load(t, "topology").edit(t, "$topology/classRef/namespace = classes")
	for _, object := range before {
		object.SetNamespace("classes")
	}
	before = before.edit(t, "Cluster/c1/metadata/namespace = team")
	if got := verdict(analyze(t, before, before.edit(t, "GenericMachineTemplate/gpu/$spec/image = two"))); got != "gpu:replace" {
		t.Error(got)
	}
}

func TestADumpHasEachPoolOnce(t *testing.T) {
	files := load(t, "topology")
	generated := load(t, "deployment").edit(t, "Cluster/c1", "$md/metadata = {name: c1-gpu-x7k2p, labels: {"+
		`topology.cluster.x-k8s.io/owned: "", topology.cluster.x-k8s.io/deployment-name: gpu}}`)
	dump := append(files.edit(t, "Cluster/c1/spec/controlPlaneRef = {apiGroup: a.example.com, kind: A, name: a}"), generated...)
	if got := verdict(analyze(t, dump, files.edit(t, large))); got != both {
		t.Error(got)
	}
}

func TestNotesNameTheCauseAtItsLine(t *testing.T) {
	before := load(t, "topology").edit(t, "Cluster/c1 > c2")
	for _, tt := range []struct{ edit, rule, message, line string }{
		{large, "change-cause", `the variable "size", through the patch "size",`, "value: large"},
		{"$gpu/variables/overrides = [{name: spot, value: true}]", "change-cause", `the variable "spot"`, "value: true"},
		{"$topology/variables = [{name: node, value: {labels: pool=b}}]", "change-cause", `"node.labels"`, "labels: pool=b"},
		{patchWith("1"), "change-cause", `the patch "new" changes`, "- op: add"},
		{"$class/patches/2/definitions/0/selector/matchResources/machineDeploymentClass/names = ['*'] ; " +
			`$class/patches/2/definitions/0/jsonPatches/0/valueFrom/template = '[{name: v, value: {{ .unused }} }]'`, "change-cause", `the patch "labels" changes`, "- op: add"},
		{"KubeadmConfigTemplate/std/$spec/preKubeadmCommands = [a]", "class-rollout", "replaces 4 pools in 2 clusters", "preKubeadmCommands:"},
		{newDefault, "default-pending", `"size"`, "default: large"},
		{"GenericControlPlaneTemplate/std/$spec/flavour = other", "control-plane-changed", "not simulated", "topology:"},
		{"$topology/variables = [{name: size, value: huge}]", "edit-refused", "supported values", "value: huge"},
	} {
		findings := analyze(t, before, before.edit(t, tt.edit)).Findings
		i := slices.IndexFunc(findings, func(f plan.Finding) bool { return f.Rule == tt.rule && strings.Contains(f.Message, tt.message) })
		if i < 0 {
			t.Errorf("%s: %+v", tt.edit, findings)
			continue
		}
		text, err := os.ReadFile(findings[i].File)
		must(t, err)
		if line := strings.TrimSpace(strings.Split(string(text), "\n")[findings[i].Line-1]); line != tt.line {
			t.Errorf("%s: %+v is at %q", tt.edit, findings[i], line)
		}
	}
}

func TestTheControlPlaneIsNotedBehindAnExternalPatch(t *testing.T) {
	before := load(t, "topology").edit(t, "$class/patches/- = {name: ext, external: {generatePatchesExtension: e}}")
	if findings := analyze(t, before, before.edit(t, "GenericControlPlaneTemplate/std/$spec/flavour = other")).Findings; !hasMessage(findings, "not simulated") {
		t.Errorf("%+v", findings)
	}
}

func TestVariablesStayOutOfTheReport(t *testing.T) {
	const secret = "hunter2-hunter2"
	before := load(t, "topology")
	for _, more := range []string{
		patchWith("{{ .unused }}"), patchWith("{{ fail .unused }}"), patchWith("[{{ .unused }}"), "ClusterClass/std",
		"$class/variables/3/schema/openAPIV3Schema = {type: string, format: ipv4}",
		"$class/variables/3/schema/openAPIV3Schema = {type: string, enum: [a]}",
		"$class/variables/3/schema/openAPIV3Schema = {type: integer}", "$class/variables/3",
	} {
		report := analyze(t, before, before.edit(t, "$topology/variables = [{name: unused, value: "+secret+"}]", more))
		text, err := json.Marshal(report)
		must(t, err)
		if verdict(report) == "" || strings.Contains(string(text), secret) {
			t.Errorf("%s: %s", more, text)
		}
	}
}

func hasMessage(findings []plan.Finding, text string) bool {
	return slices.ContainsFunc(findings, func(f plan.Finding) bool { return strings.Contains(f.Message, text) })
}

func TestAClassThatNoClusterUses(t *testing.T) {
	alone := plan.Files(load(t, "topology").edit(t, "Cluster/c1").write(t))
	if _, err := plan.Analyze(t.Context(), alone, alone, plan.Options{}); err == nil || !strings.Contains(err.Error(), "the Clusters that use it") {
		t.Errorf("a class alone: %v", err)
	}
	before := load(t, "topology").edit(t, "ClusterClass/std > spare")
	if got := verdict(analyze(t, before, before.edit(t, "ClusterClass/spare/spec/patches/0"))); got != "ClusterClass/spare:unknown warning:not-evaluated" {
		t.Errorf("an edit to it: %s", got)
	}
	// It has no nodes in this cluster, so it takes none of its pods.
	after := before.edit(t, "$general", "$topology/variables = [{name: node, value: {labels: pool=b}}]")
	report, err := plan.Analyze(t.Context(), plan.Files(before.write(t)), plan.Files(after.write(t)), plan.Options{Workloads: podOn(t, "pool: a")})
	must(t, err)
	if !strings.Contains(verdict(report), "error:workload-stranded") {
		t.Errorf("beside a cluster: %+v", report.Findings)
	}
}

func TestAnAzureZoneHasItsLocation(t *testing.T) {
	before := load(t, "deployment").edit(t, "GenericCluster/c1/spec/location = EastUS ; $machine/failureDomain = '1'",
		"GenericMachineTemplate/a/$spec = {vmSize: Standard_D4s_v3} ; GenericMachineTemplate/a/kind = AzureMachineTemplate",
		"$machine/infrastructureRef/kind = AzureMachineTemplate")
	after := before.edit(t, "$machine/failureDomain = '2'")
	options := plan.Options{Workloads: podOn(t, "topology.kubernetes.io/zone: eastus-1")}
	report, err := plan.Analyze(t.Context(), plan.Files(before.write(t)), plan.Files(after.write(t)), options)
	must(t, err)
	if !strings.Contains(verdict(report), "error:workload-stranded") {
		t.Errorf("%+v", report.Findings)
	}
}
