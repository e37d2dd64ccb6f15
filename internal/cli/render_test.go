package cli_test

import (
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/cli/clitest"
)

func TestRender(t *testing.T) {
	const base = "version: v1alpha1\nmachine:\n  type: worker\n  token: hunter2.secret\n"
	clitest.InFolder(t, map[string]string{
		"pools/gpu.yaml":  nodesObject(`labels: {rev: "1.10"}`, "taints: [{key: a, effect: NoSchedule}]", "gpus: [{name: x}]"),
		"pools/edge.yaml": "os: kairos\nlabels: {site: ams}",
		"pools/bare.yaml": "roles: [a]",
		"pools/bad.yaml":  "labels: {a: on}",
		"base.yaml":       base,
		"tainted.yaml":    base + "  nodeTaints: {a: NoSchedule}\n",
		"leaky.yaml":      "kind: A\nhunter2.secret: a\nhunter2.secret: b\n",
		"broken.yaml":     base + "\ta: b\n",
	})
	for args, want := range map[string]clitest.Result{
		"pools/gpu.yaml":                                 {Stdout: "machine:\n  nodeLabels:\n    \"gpu\": \"on\"\n    \"rev\": \"1.10\"\n"},
		"pools --pool gpu":                               {Stdout: "registerWithTaints"},
		"pools --pool t/my-prod-gpu --os kairos":         {Stdout: `value: "gpu=on,rev=1.10"`},
		"pools --pool edge --format capi-v1beta1":        {Stdout: `node-labels: "site=ams"`},
		"pools --pool edge --format cloud-config":        {Stdout: "#cloud-config"},
		"pools/gpu.yaml --base base.yaml":                {Stdout: "token: hunter2.secret"},
		"pools/bare.yaml --base base.yaml":               {Stdout: base},
		"pools/bare.yaml":                                {Stderr: "has no bootstrap labels or taints"},
		"pools/bare.yaml -o json":                        {Stdout: `"node-role.kubernetes.io/a": ""`},
		"pools/bad.yaml":                                 {Code: 1, Stderr: `quote it: "on"`},
		"pools -o json":                                  {Code: 1, Stdout: `"pools": []`},
		"pools/gpu.yaml --base tainted.yaml":             {Code: 1, Stderr: "at tainted.yaml:5 machine.nodeTaints\n  NodeRestriction"},
		"pools/gpu.yaml --base leaky.yaml":               {Code: 2, Stderr: "leaky.yaml:3: the key"},
		"pools/gpu.yaml --base broken.yaml":              {Code: 2, Stderr: "broken.yaml:5: YAML does not allow a tab"},
		"pools/gpu.yaml --base pools":                    {Code: 2, Stderr: "this is a folder"},
		"pools":                                          {Code: 2, Stderr: "choose one with --pool: bad, bare, edge, t/my-prod-gpu"},
		"pools --pool cpu":                               {Code: 2, Stderr: `there is no pool "cpu"`},
		"pools/gpu.yaml --format cloud-config":           {Code: 2, Stderr: "--format is for Kairos"},
		"pools/gpu.yaml --os flatcar":                    {Code: 2, Stderr: "use one of: talos, kairos"},
		"pools/gpu.yaml --sync-label (":                  {Code: 2, Stderr: "--sync-label: error parsing regexp"},
		"pools/gpu.yaml --allow-key a --reserve-key a,b": {Code: 2, Stderr: "both allowed and reserved"},
	} {
		got := clitest.Run(t, "", append([]string{"render"}, strings.Fields(args)...)...)
		matches := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		if got.Code != want.Code || !matches(got.Stdout, want.Stdout) || !matches(got.Stderr, want.Stderr) || strings.Contains(got.Stderr, "hunter2") {
			t.Errorf("render %s:\ngot  %+v\nwant %+v", args, got, want)
		}
	}
}

func TestRenderForTalos114(t *testing.T) {
	const pool = "labels: {tier: db}"
	if got := clitest.Run(t, pool, "render", "-", "--format", "talos-1.14"); !strings.HasPrefix(got.Stdout, "apiVersion: v1alpha1\nkind: KubeNodeConfig\n") {
		t.Errorf("got %+v", got)
	}
	if got := clitest.Run(t, pool, "render", "-", "--format", "talos-1.14", "--os", "kairos"); got.Code != 2 || !strings.Contains(got.Stderr, "is for Talos") {
		t.Errorf("got %+v", got)
	}
}
