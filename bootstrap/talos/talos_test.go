package talos_test

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/bootstrap/talos"
	"github.com/nodekit/nodekit/internal/backendtest"
)

//go:embed testdata/worker.yaml
var worker string

var (
	backend = talos.Backend{}
	read    = backendtest.Reader(backendtest.ReadTalos)
)

func TestConformance(t *testing.T) {
	for name, base := range map[string]string{"worker": worker, "bare": "machine: {type: worker}\n"} {
		t.Run(name, func(t *testing.T) {
			bootstraptest.Run(t, bootstraptest.Subject{Backend: backend, Base: []byte(base), Read: read})
		})
	}
}

func TestMergeOnlyAddsLines(t *testing.T) {
	want := strings.NewReplacer(
		"        rack: r1\n", "        rack: r1\n        \"tier\": \"db\"\n",
		"                  effect: NoSchedule\n", "                  effect: NoSchedule\n"+
			"                - key: \"hold\"\n                  effect: \"NoExecute\"\n",
	).Replace(worker)
	got := backendtest.Merge(t, backend, worker, backendtest.Register(t, "tier=db", "hold:NoExecute"))
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Error(diff)
	}
}

// https://github.com/siderolabs/talos/issues/8193
func TestTaintsGoThroughTheKubelet(t *testing.T) {
	patch, err := backend.Render(backendtest.Register(t, "tier=db", "tier=db:NoSchedule"))
	if got := read.Summary(t, patch); err != nil || got != "tier=db tier=db:NoSchedule" || bytes.Contains(patch, []byte("nodeTaints")) {
		t.Errorf("got %v and:\n%s", err, patch)
	}
}

func TestMergeReadsBack(t *testing.T) {
	const plain = "a=,tier=db tier=db:NoSchedule"
	for name, c := range map[string]struct{ base, want string }{
		"null sections":               {"machine:\n  nodeLabels:\n  kubelet:\n    extraConfig: ~\n", plain},
		"null machine":                {"machine:\n", plain},
		"empty sections":              {"machine: {nodeLabels: {}, nodeTaints: {}, kubelet: {extraConfig: {registerWithTaints: []}}}", plain},
		"an empty value replaces one": {"machine: {nodeLabels: {a: set, tier: web}}", plain},
		"the same taint":              {"machine: {kubelet: {extraConfig: {registerWithTaints: [{key: tier, value: db, effect: NoSchedule}]}}}", plain},
		"another effect": {
			"machine: {kubelet: {extraConfig: {registerWithTaints: [{key: tier, value: on, effect: NoExecute}]}}}", plain + ",tier=on:NoExecute",
		},
		"machine config last":        {"kind: HostnameConfig\napiVersion: v1alpha1\nauto: stable\n---\nmachine: {}\n", plain},
		"version directive":          {"%YAML 1.2\n---\nmachine: {}\n", plain},
		"document end alone":         {"machine: {}\n...\nkind: HostnameConfig\napiVersion: v1alpha1\nauto: stable\n", plain},
		"node-labels that agrees":    {"machine: {kubelet: {extraArgs: {node-labels: 'tier=web, tier = db,a,other=1'}}}", plain},
		"control plane's own fields": {"machine: {type: controlplane, nodeTaints: {tier: 'db:NoSchedule'}, nodeLabels: {k8s.io/x: z}}", "a=,k8s.io/x=z,tier=db tier=db:NoSchedule"},
		"merge keys": {
			"machine:\n  nodeAnnotations: &all {rack: r1, tier: web}\n  env: &more {rack: r2, row: w1}\n  nodeLabels:\n    <<: [*all, *more]\n    row: w2\n",
			"a=,rack=r1,row=w2,tier=db tier=db:NoSchedule",
		},
		"JSON objects in a row": {`{"machine": {}}{"apiVersion": "v1alpha1", "kind": "HostnameConfig", "auto": "stable"}`, plain},
	} {
		t.Run(name, func(t *testing.T) {
			merged := backendtest.Merge(t, backend, c.base, backendtest.Register(t, "a=,tier=db", "tier=db:NoSchedule"))
			if got := read.Summary(t, merged); got != c.want {
				t.Errorf("got %s, want %s, in:\n%s", got, c.want, merged)
			}
		})
	}
}

func TestBaseThatHoldsEverythingIsUntouched(t *testing.T) {
	forms := backendtest.SavedForms(worker)
	forms["odd layout"] = "machine:   {nodeLabels: {rack:   r1},\n\n  kubelet: {extraConfig: {registerWithTaints: [{effect: NoSchedule, value: '', key: example.com/booting}]}}}"
	for name, base := range forms {
		for _, r := range []bootstrap.Registration{{}, backendtest.Register(t, "rack=r1", "example.com/booting:NoSchedule")} {
			if got := backendtest.Merge(t, backend, base, r); string(got) != base {
				t.Errorf("%s became:\n%s", name, got)
			}
		}
	}
	const unrendered = "machine:\n  token: {{ .Token }}\n"
	if got := backendtest.Merge(t, backend, unrendered, bootstrap.Registration{}); string(got) != unrendered {
		t.Errorf("with nothing to add, got:\n%s", got)
	}
}

func TestSavedFormsGiveOneResult(t *testing.T) {
	r := backendtest.Register(t, "tier=db", "hold:NoExecute")
	want := backendtest.Merge(t, backend, worker, r)
	for name, base := range backendtest.SavedForms(worker) {
		if diff := cmp.Diff(string(want), string(backendtest.Merge(t, backend, base, r))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestJSONStaysJSON(t *testing.T) {
	const base = "\t{\n\t\"machine\": {\"env\": {\"A\": \"\\/\\ud83d\\ude00<\"}, \"kubelet\": {\"extraConfig\": {\"n\": [1.10, 1e3, true, null]}}}\n}"
	var got bytes.Buffer
	if err := json.Compact(&got, backendtest.Merge(t, backend, base, backendtest.Register(t, "a=on"))); err != nil {
		t.Fatal(err)
	}
	const want = `{"machine":{"env":{"A":"/😀<"},"kubelet":{"extraConfig":{"n":[1.10,1e3,true,null]}},"nodeLabels":{"a":"on"}}}`
	if got.String() != want {
		t.Errorf("got  %s\nwant %s", &got, want)
	}
}

func TestEditsDoNotLeakThroughAnchors(t *testing.T) {
	for _, base := range []string{
		"machine:\n  nodeLabels: &shared {tier: web}\n  nodeAnnotations: *shared\n",
		"machine:\n  nodeAnnotations: &shared {tier: web}\n  nodeLabels: *shared\n",
		"machine:\n  nodeLabels: {tier: &shared web}\n  nodeAnnotations: {tier: *shared}\n",
		"machine:\n  nodeLabels: &shared {tier: web}\n  nodeAnnotations: {<<: *shared}\n",
	} {
		merged := backendtest.Merge(t, backend, base, backendtest.Register(t, "tier=db,new=1"))
		var got struct {
			Machine struct {
				Labels      map[string]string `json:"nodeLabels"`
				Annotations map[string]string `json:"nodeAnnotations"`
			} `json:"machine"`
		}
		if err := backendtest.Decode(merged, &got); err != nil || fmt.Sprint(got.Machine) != "{map[new:1 tier:db] map[tier:web]}" {
			t.Errorf("%s\ngives %v and:\n%s", base, err, merged)
		}
	}
}

func awkwardBase(scalar string) string {
	return "machine:\n  nodeLabels: {gpu: on, rev: 1.10, 010: a}\n  nodeAnnotations:\n    note: " + scalar +
		"\n  # a comment\n  kubelet:\n    extraConfig: {a: , b: 12:30:45, c: no}\n---\nkind: FromANewerTalos\nspec:\n    note: " + scalar + "\n"
}

func TestScalarsOfTheBaseReadTheSame(t *testing.T) {
	for _, scalar := range backendtest.AwkwardScalars() {
		base := []byte(awkwardBase(scalar))
		if _, err := backendtest.Scalars(base); err != nil {
			t.Fatalf("%q: %v", scalar, err)
		}
		merged := backendtest.Merge(t, backend, string(base), backendtest.Register(t, "tier=db", "hold:NoExecute"))
		if lost, err := backendtest.LostScalars(base, merged); err != nil || len(lost) > 0 {
			t.Errorf("%q: lost %q (%v) in:\n%s", scalar, lost, err, merged)
		}
	}
}

// https://github.com/aws/karpenter-provider-aws/pull/6405
func TestOutputIsTextInBothYAMLVersions(t *testing.T) {
	r := backendtest.Register(t, "cache=on,rev=1.10,y=", "on=010:NoSchedule")
	patch, err := backend.Render(r)
	if err != nil {
		t.Fatal(err)
	}
	for _, config := range [][]byte{patch, backendtest.Merge(t, backend, "machine: {nodeLabels: {cache: on}}", r)} {
		scalars, err := backendtest.Scalars(config)
		if err != nil {
			t.Fatal(err)
		}
		const taint = "kubelet/extraConfig/registerWithTaints/-/"
		for path, want := range map[string]string{
			"nodeLabels/cache": "on", "nodeLabels/rev": "1.10", "nodeLabels/y": "", taint + "key": "on", taint + "value": "010",
		} {
			if scalar := fmt.Sprintf("/machine/%s = string %q", path, want); !scalars["1.1"+scalar] || !scalars["1.2"+scalar] {
				t.Errorf("no %s in:\n%s", scalar, config)
			}
		}
	}
}

func BenchmarkResolveAndRender(b *testing.B) {
	pool := backendtest.BenchmarkPool()
	b.ReportAllocs()
	for b.Loop() {
		layout, errs := bootstrap.Policy{}.Resolve(pool, nil)
		if _, err := backend.Render(layout.Registration); err != nil || len(errs) > 0 {
			b.Fatal(err, errs)
		}
	}
}

func BenchmarkMerge(b *testing.B) {
	base, r := []byte(worker), backendtest.Resolve(b, backendtest.BenchmarkPool()).Registration
	b.ReportAllocs()
	for b.Loop() {
		if _, err := backend.Merge(base, r); err != nil {
			b.Fatal(err)
		}
	}
}
