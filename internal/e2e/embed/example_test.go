package embed

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var systems = []string{"talos", "kairos"}

// samplePools are valid under the default policy: one with text that YAML misreads
// in every place, then some generated ones.
func samplePools(t *testing.T) []testPool {
	t.Helper()
	pools := []testPool{trickyPool()}
	b := batches(t)[0]
	for _, p := range b.pools {
		if p.pool == nil || len(p.pool.Labels) < 2 || len(pools) == 5 {
			continue
		}
		if _, errs := b.options.policy(t).Resolve(*p.pool, nil); len(errs) == 0 {
			pools = append(pools, p)
		}
	}
	return pools
}

func with(values, more object) object {
	merged := maps.Clone(values)
	maps.Copy(merged, more)
	return merged
}

func TestAdoptionChangesOnlyAnnotations(t *testing.T) {
	after, before := withLibrary(t, exampleChart), withLibrary(t, exampleChart)
	writeFile(t, filepath.Join(before, "templates", "pool.yaml"), readFile(t, "testdata/pool-without-library.yaml"))
	gained := regexp.MustCompile(`(?m)^ +capacity\.cluster-autoscaler\.kubernetes\.io/(labels|gpu-type|gpu-count): .*\n`)
	for _, os := range systems {
		for name, values := range map[string]string{
			"defaults":       "",
			"empty and null": "labels: null\ntaints: []",
			"roles and GPUs": "roles: [batch, edge]\ngpus: [{name: a/b}, {name: a/b}]\nresources: {cpu: 4, memory: 16Gi}",
			"gn1":            "instanceType: gn1.xlarge",
		} {
			t.Run(os+"/"+name, func(t *testing.T) {
				values := "os: " + os + "\n" + values
				want, got := mustTemplate(t, "gpu", before, values), mustTemplate(t, "gpu", after, values)
				if diff := cmp.Diff(string(want), gained.ReplaceAllString(string(got), "")); diff != "" {
					t.Errorf("(-without +with the library):\n%s", diff)
				}
			})
		}
	}
}

func (s server) testExampleChart(t *testing.T) {
	chart := withLibrary(t, exampleChart)
	for _, os := range systems {
		for _, p := range samplePools(t) {
			rendered := objects(t, mustTemplate(t, "gpu", chart, with(p.values, object{"os": os})))
			kinds := []string{"MachineDeployment"}
			if os == "kairos" { // Talos's and KubeVirt's CRDs are not Cluster API's
				kinds = append(kinds, "KubeadmConfigTemplate")
			}
			for _, kind := range kinds {
				if err := s.dryRunCreate(t.Context(), rendered[kind]); err != nil {
					t.Errorf("%s for %s: %v", kind, p, err)
				}
			}
		}
	}

	t.Run("v1beta2", func(t *testing.T) {
		const version = "bootstrap.cluster.x-k8s.io/v1beta2"
		single := withLibrary(t, "testdata/single")
		for _, p := range []testPool{trickyPool(), labelsOfSize(1024)} {
			text := output(t, mustTemplate(t, "single", single, object{"helper": "nodekit.kubeadm.nodeRegistration", "args": object{
				"pool": p.values, "apiVersion": version, "kubeletExtraArgs": object{"v": "2"},
			}}))
			err := s.dryRunCreate(t.Context(), &unstructured.Unstructured{Object: object{
				"apiVersion": version, "kind": "KubeadmConfigTemplate", "metadata": object{"name": "pool", "namespace": "default"},
				"spec": object{"template": object{"spec": object{"joinConfiguration": fromYAML(t, string(text))}}},
			}})
			if err != nil || !bytes.Contains(text, []byte("- name: \"v\"\n      value: \"2\"")) {
				t.Errorf("%v for:\n%s", err, text)
			}
		}
	})
}

func TestCommandReadsTheExampleChart(t *testing.T) {
	chart := withLibrary(t, exampleChart)
	for _, os := range systems {
		for i, p := range samplePools(t) {
			t.Run(fmt.Sprint(os, "/", i), func(t *testing.T) {
				rendered := mustTemplate(t, "gpu", chart, with(p.values, object{"os": os, "resources": object{"cpu": 4, "memory": "16Gi"}}))
				for _, finding := range nodekit(t, rendered, "validate", "-").Findings {
					if finding.Severity != "note" {
						t.Errorf("%+v", finding)
					}
				}
				want := nodekit(t, toJSON(t, with(p.values, object{"resources": object{"cpu": 4, "memory": "16Gi"}})), "render", "-").Pools
				got := nodekit(t, rendered, "render", "-").Pools
				if len(want) != 1 || len(got) != 1 {
					t.Fatalf("got %d pools from the chart's output and %d from its values", len(got), len(want))
				}
				if diff := cmp.Diff(want[0].layout, got[0].layout); diff != "" {
					t.Errorf("(-values +output):\n%s", diff)
				}
			})
		}
	}
}

// plan must say the same of the chart's values and of its output, and be right
// about the templates' names, which are what Cluster API acts on.
func TestPlanOnTheExampleChart(t *testing.T) {
	chart := withLibrary(t, exampleChart)
	const synced = "node-restriction.kubernetes.io/pool"
	for _, os := range systems {
		base := object{"name": "gpu", "os": os, "gpus": []object{{"name": "a/b"}}, "labels": object{"tier": "a", synced: "a"}}
		files := func(t *testing.T, values object) (valuesFile, outputFile string, names []string) {
			dir, rendered := t.TempDir(), mustTemplate(t, "gpu", chart, values)
			for _, item := range objects(t, rendered) {
				names = append(names, item.GetKind()+"/"+item.GetName())
			}
			slices.Sort(names)
			return writeFile(t, filepath.Join(dir, "values.json"), toJSON(t, values)), writeFile(t, filepath.Join(dir, "output.yaml"), rendered), names
		}
		oldValues, oldOutput, oldNames := files(t, base)
		for name, c := range map[string]struct {
			edit object
			want string
		}{
			"nothing":         {nil, "none"},
			"synced label":    {object{"labels": object{"tier": "a", synced: "b"}}, "in-place"},
			"bootstrap label": {object{"labels": object{"tier": "b", synced: "a"}}, "replace"},
			"taint":           {object{"taints": []object{{"key": "nvidia.com/gpu", "effect": "NoSchedule"}}}, "replace"},
			"role":            {object{"roles": []string{"batch"}}, "replace"},
		} {
			t.Run(os+"/"+name, func(t *testing.T) {
				newValues, newOutput, newNames := files(t, with(base, c.edit))
				if renamed := !slices.Equal(oldNames, newNames); renamed != (c.want == "replace") {
					t.Errorf("names go from %s to %s; want %s", oldNames, newNames, c.want)
				}
				for before, after := range map[string]string{oldValues: newValues, oldOutput: newOutput} {
					result := nodekit(t, nil, "plan", before, after)
					if len(result.Pools) != 1 || result.Pools[0].Action != c.want {
						t.Errorf("%s: got %+v; want %s", filepath.Base(after), result, c.want)
					}
				}
			})
		}
	}
}

func TestExampleChartTakesPolicyOptions(t *testing.T) {
	chart := withLibrary(t, exampleChart)
	const labels = "labels: {topology.kubernetes.io/rack: r1}\n"
	_, err := template(t, "gpu", chart, labels)
	wantError(t, err, "labels[topology.kubernetes.io/rack]: ", "no route")
	for _, policy := range []string{`_policy: {syncLabels: ["/rack$"]}`, `_cluster: {nodekit: {syncLabels: ["/rack$"]}}`} {
		rendered := mustTemplate(t, "gpu", chart, labels+policy)
		if !strings.Contains(string(rendered), `"topology.kubernetes.io/rack": "r1"`) || objects(t, rendered)["TalosConfigTemplate"].GetName() != "demo-gpu" {
			t.Errorf("want a synced label and the plain name in:\n%s", rendered)
		}
	}
}

func TestExampleChartRefusesHalfASize(t *testing.T) {
	chart := withLibrary(t, exampleChart)
	for _, values := range []string{"resources: {cpu: 8}", "resources: {memory: 32Gi}"} {
		_, err := template(t, "gpu", chart, values)
		wantError(t, err, "resources: only one of cpu and memory is given")
	}
}
