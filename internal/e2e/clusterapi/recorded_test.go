package clusterapi_test

import (
	"maps"
	"strings"
	"testing"
)

const (
	registration = "KubeadmConfigTemplate/std/$spec/joinConfiguration/nodeRegistration"
	arguments    = registration + "/kubeletExtraArgs"
	sorted       = arguments + ` = [{name: v, value: "1"}, {name: w, value: "1"}]`
	unsorted     = arguments + ` = [{name: w, value: "1"}, {name: v, value: "1"}]`
	otherConfig  = "KubeadmConfigTemplate/a > b ; $machine/bootstrap/configRef/name = b ; KubeadmConfigTemplate/b/$spec"
)

// kubeadmAt sets the apiVersion of the class's kubeadm template, and classAsksFor that of the references to it.
func kubeadmAt(version string) string {
	return "KubeadmConfigTemplate/std/apiVersion = bootstrap.cluster.x-k8s.io/" + version
}

func classAsksFor(version string) string {
	apiVersion := "apiVersion = bootstrap.cluster.x-k8s.io/" + version
	return "$class/workers/machineDeployments/0/bootstrap/templateRef/" + apiVersion + " ; $gpuClass/bootstrap/templateRef/" + apiVersion
}

var (
	// The patch for labels is written for v1beta2.
	classAtV1Beta1 = "$class/patches/2 ; " + kubeadmAt("v1beta1") + " ; " + classAsksFor("v1beta1") + " ; " + arguments + ` = {w: "1", v: "1"}`
	classAtV1Beta2 = kubeadmAt("v1beta2") + " ; " + classAsksFor("v1beta2")

	// longName is valid alone, and too long for a label once the cluster's name is put before it.
	longName = strings.Repeat("n", 63)

	isStopped = outcomes{"": stopped}
)

func ofTopology(general, gpu outcome) outcomes { return outcomes{"c1-general": general, "c1-gpu": gpu} }

// recorded are edits that are easy to get wrong, with what the real controllers do.
// "make clusterapi-differential" runs them on the controllers again.
var recorded = map[string]struct {
	base, before, after string
	want                outcomes
}{
	"arguments-reordered": {"topology", sorted, unsorted, ofTopology(replaced, kept)},
	"format-written-out":  {"topology", "", "KubeadmConfigTemplate/std/$spec/format = cloud-config", ofTopology(kept, kept)},
	"taints-written-out":  {"topology", "", registration + "/taints = []", ofTopology(replaced, replaced)},
	"migrated-in-order":   {"topology", classAtV1Beta1, classAtV1Beta2 + " ; " + sorted, ofTopology(kept, kept)},
	"migrated-reordered":  {"topology", classAtV1Beta1, classAtV1Beta2 + " ; " + unsorted, ofTopology(kept, kept)},
	"template-migrated":   {"topology", classAtV1Beta1, kubeadmAt("v1beta2") + " ; " + sorted, ofTopology(kept, kept)},
	"class-migrated":      {"topology", classAtV1Beta1, classAsksFor("v1beta2"), ofTopology(kept, kept)},
	"empty-v1beta1-list":  {"topology", classAtV1Beta1, "KubeadmConfigTemplate/std/$spec/files = []", ofTopology(kept, kept)},
	"variables-defaulted": {"topology", "", "$topology/variables = []", ofTopology(kept, kept)},
	"deferral-with-no-upgrade": {
		"topology", `$general/$defer = ""`, "$class/patches/1/enabledIf = 'true'", ofTopology(kept, replaced),
	},
	"long-pool-name": {"topology", "", "$gpu/name = " + longName, outcomes{"c1-general": kept, "c1-gpu": deleted, "c1-" + longName: created}},

	"patch-repeats-an-argument": {
		"topology", "", `$class/patches/2/definitions/0/jsonPatches/- = {op: add, value: {name: node-labels, value: a=b},` +
			` path: /spec/template/spec/joinConfiguration/nodeRegistration/kubeletExtraArgs/-}`, isStopped,
	},
	"control-plane-template-missing": {"topology", "", "$class/controlPlane/templateRef/name = missing", isStopped},
	"condition-too-long":             {"topology", "", `$class/patches/1/enabledIf = "true` + strings.Repeat(" ", 256) + `"`, isStopped},
	"unused-class-invalid":           {"topology", "", "ClusterClass/std > next ; ClusterClass/next/spec/variables/0", isStopped},
	"gate-misspelt":                  {"deployment", "", "$machine/readinessGates = [{conditionType: a b}]", isStopped},
	"file-repeated":                  {"deployment", "", otherConfig + "/files = [{path: /a, content: a}, {path: /a, content: b}]", isStopped},
	"empty-v1beta2-list":             {"deployment", "", otherConfig + "/files = []", isStopped},
	"empty-v1beta2-map":              {"deployment", "", otherConfig + "/ntp = {}", isStopped},
	"argument-not-a-string":          {"deployment", "", otherConfig + "/joinConfiguration/nodeRegistration/kubeletExtraArgs/0 = {name: v, value: 1}", isStopped},

	"labels-emptied":         {"topology", "$gpu/metadata/labels/a = b", "$gpu/metadata/labels = {}", isStopped},
	"labels-null":            {"topology", "$gpu/metadata/labels/a = b", "$gpu/metadata/labels = null", isStopped},
	"labels-null-from-none":  {"topology", "", "$gpu/metadata = {labels: null, annotations: {a: b}}", isStopped},
	"metadata-emptied":       {"topology", "$gpu/metadata/labels/a = b", "$gpu/metadata = {}", isStopped},
	"md-annotations-emptied": {"deployment", "$md/spec/template/metadata/annotations/a = b", "$md/spec/template/metadata/annotations = {}", isStopped},
	"v1beta1-name-removed":   {"deployment", toV1Beta1, "$machine/clusterName ; $machine/failureDomain = a", outcomes{"md": replaced}},
	"null-at-v1beta1":        {"deployment", toV1Beta1, "$md/spec/template/metadata/annotations = null", outcomes{"md": kept}},
	"md-annotations-null":    {"deployment", "$md/spec/template/metadata/annotations/a = b", "$md/spec/template/metadata/annotations = null", isStopped},
}

func TestRecordedEdits(t *testing.T) {
	for name, r := range recorded {
		before := load(t, r.base).edit(t, r.before)
		report := analyze(t, before, before.edit(t, r.after))
		if got := planned(report); !maps.Equal(got, r.want) {
			t.Errorf("%s: got %v, want %v\n%+v", name, got, r.want, report.Findings)
		}
	}
}
