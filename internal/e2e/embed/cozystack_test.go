package embed

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/internal/testenv"
)

// runJob renders testdata/job and runs its script, which prints a template.
func runJob(t *testing.T, chart string, values any) (name, config string) {
	t.Helper()
	var job batchv1.Job
	if err := yaml.UnmarshalStrict(mustTemplate(t, "job", chart, values), &job); err != nil {
		t.Fatal(err)
	}
	out, err := exec.CommandContext(t.Context(), testenv.Binary(t, "sh"), job.Spec.Template.Spec.Containers[0].Command[1:]...).Output()
	if err != nil {
		t.Fatal(err)
	}
	var printed struct {
		Metadata struct{ Name string }
		Spec     struct {
			Template struct{ Spec struct{ Data string } }
		}
	}
	if err := yaml.Unmarshal(out, &printed); err != nil {
		t.Fatal(err)
	}
	if printed.Metadata.Name != job.Name {
		t.Errorf("the script names the template %s, and the chart %s", printed.Metadata.Name, job.Name)
	}
	return printed.Metadata.Name, printed.Spec.Template.Spec.Data
}

func TestHereDocument(t *testing.T) {
	chart := withLibrary(t, "testdata/job")
	for _, p := range samplePools(t) {
		layout, errs := bootstrap.Policy{}.Resolve(*p.pool, nil)
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		name, config := runJob(t, chart, p.values)
		var got struct {
			Machine struct {
				NodeLabels map[string]string
				Kubelet    struct {
					ExtraConfig struct{ RegisterWithTaints []corev1.Taint }
				}
			}
		}
		got.Machine.NodeLabels = map[string]string{}
		if err := yaml.Unmarshal([]byte(config), &got); err != nil {
			t.Fatal(err)
		}
		r := layout.Registration
		if diff := cmp.Diff([]any{r.TemplateName("demo-gpu"), r.Labels(), r.Taints()},
			[]any{name, got.Machine.NodeLabels, got.Machine.Kubelet.ExtraConfig.RegisterWithTaints}); diff != "" {
			t.Errorf("%s (-Go +script):\n%s", p, diff)
		}
	}

	// Cozystack's template is immutable, and compared as text.
	const want = "machine:\n  type: worker\n  nodeLabels:\n    gpu: \"on\"\n  kubelet:\n    extraConfig:\n      maxPods: 110\n"
	name, config := runJob(t, chart, "{gpus: [{name: a/b}], roles: [a], labels: {node-restriction.kubernetes.io/a: b}}")
	if name != "demo-gpu" || config != want {
		t.Errorf("a GPU pool with no bootstrap labels has the template %s:\n%s", name, config)
	}
}

func TestDocsShowTestedLines(t *testing.T) {
	tested := string(readFile(t, "testdata/job/templates/job.yaml")) + string(readFile(t, exampleChart+"/templates/pool.yaml"))
	added := 0
	for line := range strings.Lines(string(readFile(t, "../../../docs/cozystack.md"))) {
		if strings.HasPrefix(line, "+") && strings.Contains(line, "{{") {
			added++
			if line = strings.TrimSpace(line[1:]); !strings.Contains(tested, line) {
				t.Errorf("no tested chart has the line %s", line)
			}
		}
	}
	if added == 0 {
		t.Error("the page shows no lines to add")
	}
}

func TestChartsPackage(t *testing.T) {
	// With no symbolic link, as in a Go module zip.
	charts := t.TempDir()
	for _, chart := range []string{libraryChart, policyChart, exampleChart} {
		copyChart(t, chart, filepath.Join(charts, filepath.Base(chart)))
	}
	sources := []string{filepath.Join(charts, "example-pool"), filepath.Join(charts, "nodekit-policy")}
	mustHelm := func(args ...string) {
		t.Helper()
		if _, err := helm(t, nil, args...); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.RemoveAll(filepath.Join(sources[0], "charts")); err != nil {
		t.Fatal(err)
	}
	mustHelm("dependency", "update", sources[0])
	if _, err := os.Stat(filepath.Join(exampleChart, "charts", "nodekit", "Chart.yaml")); err == nil {
		sources = append(sources, exampleChart)
	}

	mustHelm("lint", "--strict", libraryChart)
	mustHelm("package", libraryChart, "--destination", t.TempDir())
	for _, source := range sources {
		dir := t.TempDir()
		mustHelm("lint", "--strict", source)
		mustHelm("package", source, "--destination", dir, "--version", "1.2.3")
		if got := objects(t, mustTemplate(t, "release", filepath.Join(dir, filepath.Base(source)+"-1.2.3.tgz"), "")); len(got) < 2 {
			t.Errorf("%s renders %d objects", source, len(got))
		}
	}
}

func TestCozystackPackages(t *testing.T) {
	checkout := t.TempDir()
	packages := filepath.Join(checkout, "packages")
	vendor := func() ([]byte, error) {
		return exec.CommandContext(t.Context(), testenv.Binary(t, "sh"), "../../../packaging/cozystack/vendor.sh", checkout).CombinedOutput()
	}
	if out, err := vendor(); err == nil || !strings.Contains(string(out), "not a Cozystack checkout") {
		t.Fatalf("an empty folder gave %v: %s", err, out)
	}
	sources := filepath.Join(packages, "core", "platform", "sources")
	if err := os.MkdirAll(sources, 0o755); err != nil {
		t.Fatal(err)
	}
	if out, err := vendor(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	// A second run updates the charts, and keeps what the maintainer has set.
	stale := writeFile(t, filepath.Join(packages, "system/nodekit-policy/charts/nodekit-policy/templates/stale.yaml"), []byte(`{{ fail "stale" }}`))
	writeFile(t, filepath.Join(packages, "system/nodekit-policy/values.yaml"), []byte("nodekit-policy: {validationActions: [Warn]}\n"))
	if out, err := vendor(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if _, err := os.Stat(stale); err == nil {
		t.Error("a file that the chart no longer has is still there")
	}

	for name, c := range map[string]struct{ values, want string }{
		"nodekit-policy": {"", `validationActions: ["Warn"]`},
		"csinode-syncer": {"csinode-syncer: {image: example.com/nodekit, clusterID: a, binding: b}", "--cluster-id=a"},
	} {
		var source struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     struct {
				Variants []struct {
					Components []struct {
						Path    string
						Install struct{ ReleaseName string }
					}
				}
			}
		}
		if err := yaml.Unmarshal(readFile(t, filepath.Join(sources, name+".yaml")), &source); err != nil {
			t.Fatal(err)
		}
		component := source.Spec.Variants[0].Components[0]
		chart := filepath.Join(packages, component.Path)
		chartName := fromYAML(t, string(readFile(t, filepath.Join(chart, "Chart.yaml"))))["name"]
		if source.Kind != "PackageSource" || source.Metadata.Name != "cozystack."+name || chartName != "cozy-"+name {
			t.Errorf("%s %s has the chart %s", source.Kind, source.Metadata.Name, chartName)
		}
		if rendered := mustTemplate(t, component.Install.ReleaseName, chart, c.values); !strings.Contains(string(rendered), c.want) {
			t.Errorf("want %s in:\n%s", c.want, rendered)
		}
	}

	// Cozystack copies a library into the charts folder of each component that lists it.
	pool := filepath.Join(t.TempDir(), "job")
	copyChart(t, "testdata/job", pool)
	copyChart(t, filepath.Join(packages, "library", "cozy-nodekit"), filepath.Join(pool, "charts", "cozy-nodekit"))
	if _, config := runJob(t, pool, "labels: {tier: db}"); !strings.Contains(config, `"tier": "db"`) {
		t.Errorf("the label is not in:\n%s", config)
	}
}
