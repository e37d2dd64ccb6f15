package embed

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/testenv"
)

const beforeAdoption = "testdata/before-adoption"

// applyStep applies the diff of a numbered step in docs/guides/cozystack.md to a file.
// Its hunks, separated by "...", must match in order.
func applyStep(t *testing.T, step, file string) {
	t.Helper()
	_, diff, _ := strings.Cut(string(readFile(t, "../../../docs/guides/cozystack.md")), "\n## "+step+". ")
	_, diff, _ = strings.Cut(diff, "```diff\n")
	diff, _, found := strings.Cut(diff, "```")
	if !found {
		t.Fatalf("step %s has no diff", step)
	}
	done, rest := "", string(readFile(t, file))
	for hunk := range strings.SplitSeq(diff, " ...\n") {
		var from, to string
		for line := range strings.Lines(hunk) {
			if line[0] != '+' {
				from += line[1:]
			}
			if line[0] != '-' {
				to += line[1:]
			}
		}
		before, after, found := strings.Cut(rest, from)
		if !found {
			t.Fatalf("step %s: %s lacks:\n%s", step, filepath.Base(file), from)
		}
		done, rest = done+before+to, after
	}
	writeFile(t, file, []byte(done+rest))
}

// adopted returns the stand-in chart after the guide's edits, and after any optional steps.
func adopted(t *testing.T, optional ...string) string {
	t.Helper()
	chart := withLibrary(t, beforeAdoption)
	for step, file := range map[string]string{"3": "nodegroup.yaml", "4": "talos-reconcile-job.yaml"} {
		for _, step := range append([]string{step}, optional...) {
			applyStep(t, step, filepath.Join(chart, "templates", file))
		}
	}
	return chart
}

// talosTemplate is what the Job applies.
type talosTemplate struct{ Name, Data string }

// runJob renders the stand-in chart and runs its script, which prints a template.
func runJob(t *testing.T, chart string, values any) talosTemplate {
	t.Helper()
	rendered := objects(t, mustTemplate(t, "pool", chart, values))
	var job batchv1.Job
	if err := yaml.UnmarshalStrict(toJSON(t, rendered["Job"]), &job); err != nil {
		t.Fatal(err)
	}
	script := job.Spec.Template.Spec.Containers[0].Command[1:]
	out, err := exec.CommandContext(t.Context(), testenv.Binary(t, "sh"), script...).Output()
	if err != nil {
		t.Fatal(err)
	}
	printed := objects(t, out)["TalosConfigTemplate"]
	data, _, _ := unstructured.NestedString(printed.Object, "spec", "template", "spec", "data")
	reference, _, _ := unstructured.NestedString(rendered["MachineDeployment"].Object,
		"spec", "template", "spec", "bootstrap", "configRef", "name")
	if printed.GetName() != reference {
		t.Errorf("the script names the template %s, and the MachineDeployment %s", printed.GetName(), reference)
	}
	return talosTemplate{printed.GetName(), data}
}

// Cozystack's template is immutable, and compared as text.
func TestAdoptionKeepsTheTemplate(t *testing.T) {
	chart := adopted(t)
	for _, values := range []string{"", "{gpus: [{name: a/b}], roles: [a], labels: {node-restriction.kubernetes.io/a: b}}"} {
		if diff := cmp.Diff(runJob(t, beforeAdoption, values), runJob(t, chart, values)); diff != "" {
			t.Errorf("%s (-before +after):\n%s", values, diff)
		}
	}
}

func TestHereDocument(t *testing.T) {
	chart := adopted(t)
	for _, p := range samplePools(t) {
		layout, errs := bootstrap.Policy{}.Resolve(*p.pool, nil)
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		template := runJob(t, chart, p.values)
		var got struct {
			Machine struct {
				NodeLabels map[string]string
				Kubelet    struct {
					ExtraConfig struct{ RegisterWithTaints []corev1.Taint }
				}
			}
		}
		got.Machine.NodeLabels = map[string]string{}
		if err := yaml.Unmarshal([]byte(template.Data), &got); err != nil {
			t.Fatal(err)
		}
		r := layout.Registration
		if diff := cmp.Diff([]any{r.TemplateName("demo-gpu"), r.Labels(), r.Taints()},
			[]any{template.Name, got.Machine.NodeLabels, got.Machine.Kubelet.ExtraConfig.RegisterWithTaints}); diff != "" {
			t.Errorf("%s (-Go +script):\n%s", p, diff)
		}
	}
}

func TestPolicyOptionsReachATenant(t *testing.T) {
	platform := t.TempDir()
	writeFile(t, filepath.Join(platform, "Chart.yaml"), []byte("{apiVersion: v2, name: platform, version: 0.0.0}"))
	const secret = "kind: Secret\napiVersion: v1\nstringData:\n  values.yaml: |\n    _cluster:\n      root-host: example.com\n"
	applyStep(t, "6", writeFile(t, filepath.Join(platform, "templates", "apps.yaml"), []byte(secret)))
	render := func(platformValues string) error {
		rendered := objects(t, mustTemplate(t, "platform", platform, platformValues))["Secret"]
		text, _, _ := unstructured.NestedString(rendered.Object, "stringData", "values.yaml")
		// A tenant inherits this key, and no other.
		values := object{"_cluster": fromYAML(t, text)["_cluster"], "labels": object{"topology.kubernetes.io/rack": "r1"}}
		_, err := template(t, "pool", adopted(t), values)
		return err
	}
	wantError(t, render(""), "no route")
	if err := render(`nodekit: {syncLabels: ["/rack$"]}`); err != nil {
		t.Error(err)
	}
}

func TestContentSuffixFollowsTheText(t *testing.T) {
	chart := adopted(t, "7")
	var seen []talosTemplate
	for _, values := range []string{
		"", "version: v1.34", "talos: {version: v1.13.7}", "cpu: 200m", "gpus: [{name: a}]", "labels: {a: b}",
		"taints: [{key: a, effect: NoSchedule}]", "roles: [a]", "talos: {imageFactoryURL: 'https://example.com'}",
	} {
		got := runJob(t, chart, values)
		if slices.ContainsFunc(seen, func(other talosTemplate) bool { return (other.Name == got.Name) != (other.Data == got.Data) }) {
			t.Errorf("%s gives the name %s, which must change exactly when the text does", values, got.Name)
		}
		seen = append(seen, got)
	}
}
