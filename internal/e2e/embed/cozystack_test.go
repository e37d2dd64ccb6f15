package embed

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/testenv"
)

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
	pool := adopted(t)
	if err := os.RemoveAll(filepath.Join(pool, "charts")); err != nil {
		t.Fatal(err)
	}
	copyChart(t, filepath.Join(packages, "library", "cozy-nodekit"), filepath.Join(pool, "charts", "cozy-nodekit"))
	if config := runJob(t, pool, "labels: {tier: db}").Data; !strings.Contains(config, `"tier": "db"`) {
		t.Errorf("the label is not in:\n%s", config)
	}
}
