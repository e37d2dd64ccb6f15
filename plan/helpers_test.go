package plan_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/plan"
)

type list = []string

// objects takes YAML, with one or several documents in each text.
func objects(texts ...string) plan.Input {
	var all []runtime.Object
	for _, text := range texts {
		for document := range strings.SplitSeq(text, "\n---\n") {
			object := &unstructured.Unstructured{}
			if err := yaml.Unmarshal([]byte(document), object); err != nil {
				panic(fmt.Sprintf("%v in:\n%s", err, document))
			}
			all = append(all, object)
		}
	}
	return plan.Objects(all...)
}

// pool is a MachineDeployment of 3 replicas, and its templates. Each template is named
// after its content, as a chart would name it. In annotations, @ is the capacity prefix.
type pool struct {
	name, annotations, size  string
	bootstrapKind, bootstrap string
	machineKind, machine     string
}

func (p pool) String() string {
	name, bootstrapKind, machineKind := cmp.Or(p.name, "a"), cmp.Or(p.bootstrapKind, "KubeadmConfigTemplate"), cmp.Or(p.machineKind, "AWSMachineTemplate")
	machine := cmp.Or(p.machine, "instanceType: m5.xlarge")
	return fmt.Sprintf(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: %[1]s, annotations: {%[2]s}},
  spec: {clusterName: c, %[3]s, selector: {}, template: {spec: {clusterName: c,
    bootstrap: {configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: %[4]s, name: %[5]s}},
    infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: %[7]s, name: %[8]s}}}}}
---
{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: %[4]s, metadata: {name: %[5]s}, spec: {template: {spec: {%[6]s}}}}
---
{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: %[7]s, metadata: {name: %[8]s}, spec: {template: {spec: {%[9]s}}}}`,
		name, strings.ReplaceAll(p.annotations, "@", "capacity.cluster-autoscaler.kubernetes.io/"), cmp.Or(p.size, "replicas: 3"),
		bootstrapKind, nameAfter(p.bootstrap), p.bootstrap, machineKind, nameAfter(machine), machine)
}

func nameAfter(content string) string { return fmt.Sprintf("t%x", crc32.ChecksumIEEE([]byte(content))) }

func pools(all ...pool) (texts list) {
	for _, p := range all {
		texts = append(texts, p.String())
	}
	return texts
}

func taints(items string) string {
	return "joinConfiguration: {nodeRegistration: {taints: [" + items + "]}}"
}

// workload has one container, unless spec lists its own.
func workload(kind, name string, replicas int, spec string) string {
	if !strings.Contains(spec, "containers:") {
		spec = "containers: [{name: c, image: app}], " + spec
	}
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s}}}}",
		kind, name, replicas, spec)
}

func deployment(spec string) string { return workload("Deployment", "web", 2, spec) }

func asking(resources string) string {
	return "containers: [{name: c, image: app, resources: {limits: {" + resources + "}}}]"
}

// planCase is a change, with the errors and warnings that it gives as "severity rule".
type planCase struct {
	before, after, workloads list
	want                     list
	// says is in the report.
	says string
	opts plan.Options
}

func (tt planCase) run(t *testing.T) plan.Report {
	t.Helper()
	if tt.workloads != nil {
		tt.opts.Workloads = objects(tt.workloads...)
	}
	report, err := plan.Analyze(t.Context(), objects(tt.before...), objects(tt.after...), tt.opts)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func (tt planCase) check(t *testing.T) {
	t.Helper()
	report := tt.run(t)
	var got list
	for _, f := range report.Findings {
		// The drain has tests of its own.
		if f.Severity != plan.SeverityNote && !strings.HasPrefix(f.Rule, "rollout-") && f.Rule != "workload-interrupted" && f.Rule != "drain-loop" {
			got = append(got, string(f.Severity)+" "+f.Rule)
		}
	}
	text := asJSON(t, report)
	if slices.Sort(got); !slices.Equal(got, tt.want) || !strings.Contains(text, tt.says) {
		t.Errorf("got %q, want %q and the words %q:\n%s", got, tt.want, tt.says, text)
	}
}

func asJSON(t interface{ Fatal(...any) }, report plan.Report) string {
	text, err := json.Marshal(report)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
