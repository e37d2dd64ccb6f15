package kairos_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/internal/backendtest"
)

var (
	v1beta1 = kairos.Backend{Format: kairos.FormatCAPIV1Beta1}
	v1beta2 = kairos.Backend{Format: kairos.FormatCAPIV1Beta2}
	cloud   = kairos.Backend{Format: kairos.FormatCloudConfig}

	readers = map[kairos.Backend]backendtest.Reader{
		v1beta1: backendtest.ReadV1Beta1, v1beta2: backendtest.ReadV1Beta2, cloud: backendtest.ReadCloudConfig,
	}
	// files are in testdata. Each has the label rack=r1 and the taint example.com/booting:NoSchedule.
	files = map[string]kairos.Backend{
		"capi-v1beta1.yaml": v1beta1, "capi-v1beta2.yaml": v1beta2, "cloud-config.yaml": cloud, "cloud-config-1.30.yaml": cloud,
	}
)

func readFile(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func forEachFile(t *testing.T, test func(t *testing.T, backend kairos.Backend, base string)) {
	for name, backend := range files {
		t.Run(name, func(t *testing.T) { test(t, backend, readFile(t, name)) })
	}
}

// node wraps the fields of nodeRegistration, which start on line 3.
func node(fields ...string) string {
	return "joinConfiguration:\n  nodeRegistration:\n    " + strings.Join(fields, "\n    ") + "\n"
}

// cloudConfig wraps a spec, which starts on line 7.
func cloudConfig(version, spec string) string {
	return "#cloud-config\ncluster:\n  role: worker\n  cluster_token: SECRET\n  config: |\n    clusterConfiguration: {kubernetesVersion: " +
		version + "}\n    " + strings.ReplaceAll(spec, "\n", "\n    ") + "\n"
}

func TestConformance(t *testing.T) {
	forEachFile(t, func(t *testing.T, backend kairos.Backend, base string) {
		bootstraptest.Run(t, bootstraptest.Subject{Backend: backend, Base: []byte(base), Read: readers[backend]})
	})
}

// Helm templates reproduce these bytes.
func TestRenderLayout(t *testing.T) {
	r := backendtest.Register(t, "b=,a=on", "z:NoExecute")
	taints := []string{"taints:", `  - key: "z"`, `    effect: "NoExecute"`}
	list := node(append([]string{"kubeletExtraArgs:", `  - name: "node-labels"`, `    value: "a=on,b="`}, taints...)...)
	for backend, want := range map[kairos.Backend]string{
		{}:      list,
		v1beta2: list,
		v1beta1: node(append([]string{"kubeletExtraArgs:", `  node-labels: "a=on,b="`}, taints...)...),
		cloud:   "#cloud-config\ncluster:\n  config: |\n    " + strings.ReplaceAll(strings.TrimSpace(list), "\n", "\n    ") + "\n",
	} {
		got, err := backend.Render(r)
		if diff := cmp.Diff(want, string(got)); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", backend.Format, err, diff)
		}
	}
}

func TestRenderAgreesWithMerge(t *testing.T) {
	registrations := bootstraptest.Registration()
	rapid.Check(t, func(t *rapid.T) {
		r := registrations.Draw(t, "registration")
		for backend := range readers {
			fragment, err := backend.Render(r)
			if err != nil {
				t.Fatal(err)
			}
			base := ""
			if backend == cloud { // an empty cloud-config lacks the version
				base = string(fragment)
			}
			if merged := backendtest.Merge(t, backend, base, r); !bytes.Equal(merged, fragment) {
				t.Fatalf("%s: Render gives:\n%s\nand Merge:\n%s", backend.Format, fragment, merged)
			}
		}
	})
}

func TestMergeChangesOnlyItsOwnLines(t *testing.T) {
	forEachFile(t, func(t *testing.T, backend kairos.Backend, base string) {
		want := strings.NewReplacer("rack=r1", `"rack=r1,tier=db"`, "name: node-labels", `name: "node-labels"`).Replace(base)
		if diff := cmp.Diff(want, string(backendtest.Merge(t, backend, base, backendtest.Register(t, "tier=db")))); diff != "" {
			t.Error(diff)
		}
	})
}

func TestSavedForms(t *testing.T) {
	held, r := backendtest.Register(t, "rack=r1", "example.com/booting:NoSchedule"), backendtest.Register(t, "tier=db", "hold:NoExecute")
	forEachFile(t, func(t *testing.T, backend kairos.Backend, base string) {
		want := backendtest.Merge(t, backend, base, r)
		for name, form := range backendtest.SavedForms(base) {
			if diff := cmp.Diff(string(want), string(backendtest.Merge(t, backend, form, r))); diff != "" {
				t.Errorf("%s:\n%s", name, diff)
			}
			for _, r := range []bootstrap.Registration{{}, held} {
				if got := backendtest.Merge(t, backend, form, r); string(got) != form {
					t.Errorf("%s holds everything, and became:\n%s", name, got)
				}
			}
		}
	})
}

func TestMergeReadsBack(t *testing.T) {
	const plain = "a=,tier=db tier=db:NoSchedule"
	for name, c := range map[string]struct {
		backend    kairos.Backend
		base, want string
	}{
		"comments alone":      {v1beta2, "# nothing yet\n", plain},
		"null sections":       {v1beta2, node("kubeletExtraArgs:", "taints:"), plain},
		"empty sections":      {v1beta1, node("kubeletExtraArgs: {}", "taints: []"), plain},
		"JSON":                {v1beta2, `{"joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": [{"name": "node-labels"}]}}}`, plain},
		"lenient node-labels": {v1beta1, node("kubeletExtraArgs: {node-labels: ' a = set,bare,,tier=x,tier=z'}"), "a=,bare=,tier=db tier=db:NoSchedule"},
		"underscored":         {v1beta1, node("kubeletExtraArgs: {node_labels: 'b=1,tier=web', node-labels: c=2}"), "a=,b=1,c=2,tier=db tier=db:NoSchedule"},
		"repeated node-labels": {
			cloud, cloudConfig("v1.31.0", node("kubeletExtraArgs: [{name: node-labels, value: 'a=,b=1'}, {name: v, value: '2'}, {name: node-labels, value: tier=db}]")),
			"a=,b=1,tier=db tier=db:NoSchedule",
		},
		"filled in at boot": {v1beta1, node("kubeletExtraArgs: {node-labels: 'zone={{ ds.zone }}'}"), "a=,tier=db,zone={{ ds.zone }} tier=db:NoSchedule"},
		"another effect":    {v1beta2, node("taints: [{key: tier, value: web, effect: NoExecute, timeAdded: null}]"), plain + ",tier=web:NoExecute"},
		"control plane that lists its taints": {
			v1beta2, node("taints: []") + "  controlPlane: {}\n", plain,
		},
		"config on one line": {cloud, `{"cluster": {"config": "{\"clusterConfiguration\": {\"kubernetesVersion\": \"1.30.0\"}}"}}`, plain},
		"folded config":      {cloud, "cluster:\n  config: >\n    clusterConfiguration:\n      kubernetesVersion: v1.34.3\n", plain},
	} {
		t.Run(name, func(t *testing.T) {
			merged := backendtest.Merge(t, c.backend, c.base, backendtest.Register(t, "a=,tier=db", "tier=db:NoSchedule"))
			if got := readers[c.backend].Summary(t, merged); got != c.want {
				t.Errorf("got %s, want %s, in:\n%s", got, c.want, merged)
			}
			if bytes.Count(merged, []byte("labels")) != 1 {
				t.Errorf("want one node-labels in:\n%s", merged)
			}
		})
	}
}

// Kairos passes over a file that lacks its header.
func TestCloudConfigHasOneHeader(t *testing.T) {
	body := strings.TrimPrefix(cloudConfig("v1.34.3", ""), "#cloud-config\n")
	for _, start := range []string{"", "#cloud-config\n", "#cloud-config\n\n", "#cloud-config\n---\n", "#cloud-config\n---\n---\n", "## template: jinja\n#cloud-config\n"} {
		merged := string(backendtest.Merge(t, cloud, start+body, backendtest.Register(t, "tier=db")))
		if strings.Count(merged, "#cloud-config\n") != 1 || !strings.HasPrefix(strings.TrimPrefix(merged, "## template: jinja\n"), "#cloud-config\n") {
			t.Errorf("%q gives:\n%s", start, merged)
		}
	}
}

func TestEditsDoNotLeakThroughAnchors(t *testing.T) {
	const base = "initConfiguration:\n  nodeRegistration: &node\n    kubeletExtraArgs: {node-labels: rack=r1}\n    taints: []\n"
	for _, join := range []string{"*node", "{<<: *node, name: w}"} {
		merged := backendtest.Merge(t, v1beta1, base+"joinConfiguration:\n  nodeRegistration: "+join, backendtest.Register(t, "tier=db", "hold:NoExecute"))
		if !strings.HasPrefix(string(merged), strings.Replace(base, " &node", "", 1)) || readers[v1beta1].Summary(t, merged) != "rack=r1,tier=db hold:NoExecute" {
			t.Errorf("got:\n%s", merged)
		}
	}
}

func awkwardSpec(scalar string) string {
	return "clusterConfiguration:\n    kubernetesVersion: v1.34.3\n    note: " + scalar + "\n" + node("name: "+scalar)
}

func TestScalarsOfTheBaseReadTheSame(t *testing.T) {
	r := backendtest.Register(t, "tier=db", "hold:NoExecute")
	for _, scalar := range backendtest.AwkwardScalars() {
		spec := awkwardSpec(scalar)
		outer := fmt.Sprintf("env:\n    note: %s\ncluster:\n  config: %q\n", scalar, spec)
		merged := backendtest.Merge(t, cloud, outer, r)
		for _, pair := range [][2][]byte{
			{[]byte(spec), backendtest.Merge(t, v1beta2, spec, r)}, {[]byte(outer), merged}, {[]byte(spec), []byte(embedded(merged))},
		} {
			base, got := pair[0], pair[1]
			if _, err := backendtest.Scalars(base); err != nil {
				t.Fatalf("%q: %v", scalar, err)
			}
			if lost, err := backendtest.LostScalars(base, got, "/cluster/config ="); err != nil || len(lost) > 0 {
				t.Errorf("%q: lost %q (%v) in:\n%s", scalar, lost, err, got)
			}
		}
	}
}

func BenchmarkResolveAndRender(b *testing.B) {
	pool := backendtest.BenchmarkPool()
	for _, backend := range []kairos.Backend{v1beta1, v1beta2, cloud} {
		b.Run(string(backend.Format), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				layout, errs := bootstrap.Policy{}.Resolve(pool, nil)
				if _, err := backend.Render(layout.Registration); err != nil || len(errs) > 0 {
					b.Fatal(err, errs)
				}
			}
		})
	}
}
