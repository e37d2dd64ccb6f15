package kustomize_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
	"github.com/nodekit/nodekit/internal/kustomize"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/testenv"
)

var overlay = map[string]string{
	"base/kustomization.yaml": "resources: [apps.yaml]\n",
	"base/apps.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web-api}
spec:
  template:
    spec:
      containers:
      - name: app
        image: api:1
`,
	"prod/kustomization.yaml": `namespace: shop
namePrefix: prod-
resources: [../base]
components: [../spot]
patches: [{path: sidecar.yaml}]
images: [{name: api, newTag: "2"}]
configMapGenerator: [{name: settings, literals: ["url=https://example.com"]}]
transformers: [labels.yaml]
`,
	"prod/sidecar.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web-api}\nspec: {template: {spec: {containers: [{name: proxy, image: proxy}]}}}\n",
	"prod/labels.yaml":  "apiVersion: builtin\nkind: LabelTransformer\nmetadata: {name: l}\nlabels: {env: prod}\nfieldSpecs: [{path: metadata/labels, create: true}]\n",
	"prod/notes.yaml":   "kind: NotListed\n",
	"spot/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n" +
		`patches: [{target: {name: web}, patch: '[{"op": "add", "path": "/spec", "value": {"replicas": 3}}]'}]`,
}

func load(t *testing.T, exclude []string, paths ...string) *manifest.Contents {
	t.Helper()
	reader := manifest.NewReader(nil)
	reader.Build, reader.Exclude = kustomize.Build, exclude
	contents, err := reader.Load(t.Context(), paths...)
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

func canonical(documents []*manifest.Document) (objects []string) {
	for _, d := range documents {
		objects = append(objects, d.Root.Canonical())
	}
	return slices.Sorted(slices.Values(objects))
}

func TestBuildEqualsKubectls(t *testing.T) {
	kubectl := testenv.Binary(t, "kubectl")
	clitest.InFolder(t, overlay)
	out, err := exec.CommandContext(t.Context(), kubectl, "kustomize", "prod").Output()
	if err != nil {
		t.Fatal(err)
	}
	want, err := manifest.Parse("kubectl", out)
	if err != nil {
		t.Fatal(err)
	}
	for _, paths := range [][]string{{"prod"}, {"prod/kustomization.yaml"}, {"prod/", "./prod"}} {
		if got := canonical(load(t, nil, paths...).Documents); !slices.Equal(got, canonical(want)) || len(got) != 3 {
			t.Errorf("%s: got\n%s\nwant\n%s", paths, got, canonical(want))
		}
	}
}

func TestObjectsPointAtTheirSource(t *testing.T) {
	clitest.InFolder(t, overlay)
	contents := load(t, nil, "prod")
	var got []string
	for _, d := range contents.Documents {
		const containers = "spec.template.spec.containers"
		got = append(got, fmt.Sprint(filepath.ToSlash(d.File), d.Root.Line(), d.Root.LineOf(containers+"[0].image"), d.Root.LineOf(containers+"[1].image")))
	}
	// The proxy, which the patch put first, has the line of the list that it joined.
	if want := []string{"base/apps.yaml1 1 1", "base/apps.yaml5 12 13", "prod/kustomization.yaml0 0 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := fmt.Sprint(manifest.ListUnchecked([]*manifest.Contents{contents})); got != "[prod/notes.yaml] []" {
		t.Errorf("got %s", got)
	}
	if documents := load(t, []string{"base"}, "prod").Documents; len(documents) != 1 {
		t.Errorf("without base: %s", canonical(documents))
	}
}

func TestWhatIsNotBuiltIsReadWithAWarning(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("asked for %s", r.URL) }))
	defer server.Close()
	url := strings.Replace(server.URL, "//", "//me:hunter2@", 1) + "/org/repo"
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	for text, want := range map[string]string{
		"resources: [URL]":                                "remote",
		"Resources: [git::URL.git]":                       "remote",
		"bases: [URL]":                                    "remote",
		"components: [URL]":                               "remote",
		"crds: [URL]":                                     "remote",
		"configurations: [URL]":                           "remote",
		"openapi: {path: URL}":                            "remote",
		"patches: [{path: URL}]":                          "remote",
		"patchesStrategicMerge: [URL]":                    "remote",
		"replacements: [{path: URL}]":                     "remote",
		"secretGenerator: [{name: a, files: [k=URL]}]":    "remote",
		"configMapGenerator: [{name: a, env: URL}]":       "remote",
		"generators: [URL]":                               "remote",
		"transformers: [../in/remote.txt]":                "remote",
		"transformers: [../in/plugin.txt]":                "plugin",
		"transformers: [../spot]":                         "plugin",
		"helmCharts: [{name: a, repo: URL}]":              "Helm",
		"resources: [gone.yaml]":                          `"gone.yaml", which is missing`,
		"resources: [../in/bomb.txt]":                     "aliases expand",
		"resources: [../prod]":                            "cycle",
		"resorces: [apps.yaml]":                           `unknown field "resorces"`,
		"patches: [{patch: 'password: hunter2'}]":         "kustomize build will say why",
		"resources: [apps.yaml, ../in/null-metadata.txt]": "build fails",
	} {
		t.Run(text, func(t *testing.T) {
			files := maps.Clone(overlay)
			maps.Copy(files, map[string]string{
				"base/kustomization.yaml": strings.ReplaceAll(text, "URL", url),
				"in/remote.txt":           "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\nPath: " + url,
				"in/plugin.txt":           "apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata: {name: p}",
				"in/bomb.txt":             "kind: A\nmetadata: {name: a}\n" + bomb,
				"in/null-metadata.txt":    "kind: A\nmetadata: [hunter2]",
			})
			clitest.InFolder(t, files)
			contents := load(t, nil, "prod")
			got := fmt.Sprint(contents.Findings)
			if len(contents.Findings) != 1 || !strings.Contains(got, want) || strings.Contains(got, "hunter2") || len(contents.Documents) != 4 {
				t.Errorf("got %d documents and %s, want %s", len(contents.Documents), got, want)
			}
		})
	}
}
