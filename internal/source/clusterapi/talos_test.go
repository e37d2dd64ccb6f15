package clusterapi

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

// readTalosSpec returns a summary of the labels and taints, and the findings.
func readTalosSpec(t rapid.TB, spec string) (string, report.Findings) {
	documents, err := manifest.Parse("spec.yaml", []byte(spec))
	if err != nil {
		t.Fatal(err)
	}
	p := poolspec.New("p", documents[0])
	config, err := readTalos(&template{spec: p.Own()})
	if err != nil {
		t.Fatal(err)
	}
	labels := map[string]string{}
	for key, l := range config.labels {
		labels[key] = l.value
	}
	var taints []corev1.Taint
	for _, taint := range config.taints {
		taints = append(taints, taint.Taint)
	}
	return summarizeTalos(labels, taints), p.Findings
}

func summarizeTalos(labels map[string]string, taints []corev1.Taint) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		items = append(items, key+"="+labels[key])
	}
	for _, taint := range taints {
		items = append(items, taint.ToString())
	}
	return strings.Join(items, " ")
}

func TestReadTalos(t *testing.T) {
	const (
		worker   = "generateType: worker\n"
		addLabel = "[{op: add, path: /machine/nodeLabels, value: {a: b}}]"
		node     = "apiVersion: v1alpha1, kind: KubeNodeConfig"
		kubelet  = "apiVersion: v1alpha1, kind: KubeletConfig"
	)
	patches := func(list ...string) string { return "strategicPatches: ['" + strings.Join(list, "', '") + "']\n" }
	for spec, want := range map[string]string{
		"generateType: wroker":        "; error generateType",
		"generateType: none":          "; error data",
		worker + "talosVersion: next": "; error talosVersion",

		"generateType: none\ndata: '# to do'":                                        "; error data",
		worker + patches("machine: {kubelet: {skipNodeRegistration: yes}}"):          "; error strategicPatches[0].machine.kubelet.skipNodeRegistration",
		worker + patches("machine: {kubelet: {skipNodeRegistration: false}}"):        "",
		worker + patches("{"+node+", skipNodeRegistration: true}"):                   "; note strategicPatches[0].kind; error strategicPatches[0].skipNodeRegistration",
		worker + patches("machine: {kubelet: {extraConfig: {registerNode: false}}}"): "; warning strategicPatches[0].machine.kubelet.extraConfig.registerNode",

		worker + "talosVersion: v1.11\nconfigPatches: " + addLabel:                                        "a=b",
		worker + "talosVersion: v1.12\nconfigPatches: " + addLabel:                                        "; error configPatches",
		worker + "configPatches: " + addLabel:                                                             "a=b; warning configPatches",
		worker + "talosVersion: v1.11\nconfigPatches: [{op: add, path: /machine/nodeLabels/a, value: b}]": "; error configPatches[0].path",
		worker + "talosVersion: v1.11\nconfigPatches: [{op: add, path: /machine/files/-, value: {}}]":     "; error configPatches[0].path",
		worker + "talosVersion: v1.11\nconfigPatches: [{op: add, path: /machine/install/disk, value: b}]": "",
		worker + "talosVersion: v1.11\n" + patches(addLabel):                                              "a=b",

		worker + patches("machine: [{nodeLabels: {a: b}}]"):                   "; error strategicPatches[0].machine",
		worker + patches("machine: {kubelet: [{extraConfig: {maxPods: 9}}]}"): "; error strategicPatches[0].machine.kubelet",
		worker + patches("machine: {kubelet: {extraConfig: maxPods=9}}"):      "; error strategicPatches[0].machine.kubelet.extraConfig",

		worker + "talosVersion: v1.13\n" + patches("{apiVersion: v1alpha1, kind: HostnameConfig, $patch: delete}", addLabel): "a=b",

		worker + "talosVersion: v1.13\n" + patches("machine: {nodeTaints: {a: NoSchedule}}"): "; error strategicPatches[0].machine.nodeTaints[a]",
		worker + "talosVersion: v1.14\n" + patches("machine: {nodeTaints: {a: NoSchedule}}"): "a:NoSchedule",

		worker + patches("{"+node+`, labels: {a: b, c: d}, taints: {t: "v:NoSchedule"}}`, "{"+node+", labels: {c: {$patch: delete}}}"): "a=b t=v:NoSchedule; note strategicPatches[0].kind",
		worker + patches("{"+kubelet+", config: {registerWithTaints: [{key: t, effect: NoExecute}]}}"):                                 "t:NoExecute; note strategicPatches[0].kind",
		worker + patches("{"+node+"}", "machine: {nodeLabels: {a: b}}"):                                                                "; note strategicPatches[0].kind; error strategicPatches[1].machine.nodeLabels",
	} {
		got, findings := readTalosSpec(t, spec)
		for _, f := range findings {
			got += fmt.Sprint("; ", f.Severity, " ", f.Field)
		}
		if got != want {
			t.Errorf("%s\ngot  %s\nwant %s", spec, got, want)
		}
	}
}

// talosPatch draws a strategic or a JSON patch, on few enough paths that they meet.
func talosPatch(t *rapid.T) string {
	const (
		taintA, taintB = `{"key": "a", "effect": "NoSchedule"}`, `{"key": "b", "value": "v", "effect": "NoExecute"}`
		list           = "machine/kubelet/extraConfig/registerWithTaints"
	)
	type edit struct{ path, value string }
	edits := []edit{
		{"machine/nodeLabels", `{}`}, {"machine/nodeLabels", `{"a": "1", "b": "2"}`},
		{"machine/nodeLabels/a", `""`}, {"machine/nodeLabels/a", `"3"`}, {"machine/nodeLabels/b", `"4"`},
		{"machine/kubelet", `{}`}, {"machine/kubelet/extraConfig", `{}`}, {"machine/kubelet/extraConfig/maxPods", `50`},
		{"machine/kubelet/extraConfig", `{"registerWithTaints": [` + taintA + `]}`},
		{list, `[]`}, {list, "[" + taintB + "]"}, {list, "[" + taintA + "," + taintB + "]"},
	}
	switch op := rapid.SampledFrom([]string{"merge", "merge", "merge", "delete", "add", "add", "replace", "remove", "copy", "other"}).Draw(t, "op"); op {
	case "other":
		return `{"apiVersion": "v1alpha1", "kind": "HostnameConfig", "auto": "stable"}`
	case "copy":
		op = rapid.SampledFrom([]string{"copy", "move"}).Draw(t, "op")
		return `[{"op": "add", "path": "/machine/env", "value": {"c": "5"}}, {"op": "` + op + `", "from": "/machine/env", "path": "/machine/nodeLabels"}]`
	case "merge", "delete":
		e := rapid.SampledFrom(edits).Draw(t, "edit")
		if op == "delete" {
			e.value = `{"$patch": "delete"}`
		}
		for _, step := range slices.Backward(strings.Split(e.path, "/")) {
			e.value = fmt.Sprintf(`{%q: %s}`, step, e.value)
		}
		return e.value
	default:
		edits = append(edits, edit{list + "/-", taintA}, edit{list + "/0", taintB}, edit{list + "/1", taintA}, edit{list + "/-1", taintB}, edit{list + "/0/value", `"w"`})
		e := rapid.SampledFrom(edits).Draw(t, "edit")
		return fmt.Sprintf(`[{"op": %q, "path": "/%s", "value": %s}]`, op, e.path, e.value)
	}
}

func patchWithMachinery(data string, texts []string) (string, error) {
	var patches []configpatcher.Patch
	for _, text := range texts {
		patch, err := configpatcher.LoadPatch([]byte(text))
		if err != nil {
			return "", err
		}
		patches = append(patches, patch)
	}
	// The provider decodes data before it patches it.
	config, err := configpatcher.WithBytes([]byte(data)).Config()
	if err != nil {
		return "", err
	}
	out, err := configpatcher.Apply(configpatcher.WithConfig(config), patches)
	if err == nil {
		config, err = out.Config()
	}
	if err != nil {
		return "", err
	}
	var taints []corev1.Taint
	text, err := json.Marshal(config.Machine().Kubelet().ExtraConfig()["registerWithTaints"])
	if err == nil {
		err = json.Unmarshal(text, &taints)
	}
	return summarizeTalos(config.Machine().NodeLabels(), taints), err
}

func TestTalosPatchesAgreeWithTheMachinery(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := "version: v1alpha1\nmachine: {type: worker, " + rapid.SampledFrom([]string{
			"", "kubelet: {image: a}", "nodeLabels: {}, kubelet: {extraConfig: {}}",
			"nodeLabels: {a: z}, kubelet: {extraConfig: {registerWithTaints: [{key: z, effect: NoSchedule}]}}",
		}).Draw(t, "base") + "}"
		patches := rapid.SliceOfN(rapid.Custom(talosPatch), 1, 5).Draw(t, "patches")
		spec, err := json.Marshal(map[string]any{"generateType": "none", "data": data, "strategicPatches": patches})
		if err != nil {
			t.Fatal(err)
		}
		got, findings := readTalosSpec(t, string(spec))
		want, err := patchWithMachinery(data, patches)
		if (err != nil) != (len(findings) > 0) || err == nil && got != want {
			t.Fatalf("got %q and %+v; the machinery gives %q and %v", got, findings, want, err)
		}
	})
}

func TestMissingParentsInData(t *testing.T) {
	const bare = "version: v1alpha1\nmachine: {type: worker}\ncluster: {clusterName: c}\n"
	const fuller = "version: v1alpha1\nmachine: {type: worker, install: {wipe: true}}\ncluster: {network: {dnsDomain: a}}\n"
	for _, data := range []string{bare, fuller} {
		for _, patch := range []string{
			`[{"op": "add", "path": "/machine/install/disk", "value": "/dev/sda"}]`,
			`[{"op": "add", "path": "/machine/install", "value": {}}, {"op": "add", "path": "/machine/install/disk", "value": "a"}]`,
			`[{"op": "remove", "path": "/machine/install"}]`,
			`[{"op": "add", "path": "/cluster/network/dnsDomain", "value": "b"}]`,
			`[{"op": "add", "path": "/machine/certSANs/-", "value": "a"}]`,
			`[{"op": "remove", "path": "/machine/token"}]`,
		} {
			spec, err := json.Marshal(map[string]any{"generateType": "none", "data": data, "strategicPatches": []string{patch}})
			if err != nil {
				t.Fatal(err)
			}
			_, findings := readTalosSpec(t, string(spec))
			if _, err := patchWithMachinery(data, []string{patch}); (err != nil) != (len(findings) > 0) {
				t.Errorf("%s on %q: got %+v; the machinery gives %v", patch, data, findings, err)
			}
		}
	}
}
