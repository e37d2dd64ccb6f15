package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/testenv"
)

// An ellipsis stands for the package's own wording.
const (
	dataPods = `data/report fits on 0 of 3 nodes
  resources: node general … 500m of 4 cpu … 3
  taint: node gpu … dedicated=gpu:NoSchedule…
  resources: node spot … 2 cpu… 3
`
	shopPods = `shop/cache fits on 0 of 3 nodes
  pod-anti-affinity: node general … app=database…
  taint: node gpu …
  volume-limit: node spot … disk.example.com…
  Not evaluated: spec.volumes[0]: …
shop/web fits on 1 of 3 nodes
  Fits: node spot
    …spot:PreferNoSchedule
  resources: node general … 500m of 4 cpu … 1
  taint: node gpu …
  Not evaluated: spec.schedulingGates: …
`
)

func TestRun(t *testing.T) {
	cluster := testenv.Start(t, testenv.Options{APIServerFlags: map[string]string{
		"disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
	}})
	create := exec.CommandContext(t.Context(), testenv.Binary(t, "kubectl"),
		"--kubeconfig", cluster.Kubeconfig, "--cache-dir", t.TempDir(), "create", "--validate=false", "-f", "testdata/cluster.yaml")
	if out, err := create.CombinedOutput(); err != nil {
		t.Fatalf("kubectl: %v\n%s", err, out)
	}

	for _, tc := range []struct{ name, namespace, want string }{
		{"all namespaces", "", dataPods + shopPods},
		{"one namespace, beside the pods of the others", "shop", shopPods},
		{"nothing pending", "default", "No pod is waiting for a node.\n"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var out strings.Builder
			if err := run(t.Context(), cluster.Kubeconfig, tc.namespace, &out); err != nil {
				t.Fatal(err)
			}
			pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(tc.want), "…", ".*") + "$"
			if !regexp.MustCompile(pattern).MatchString(out.String()) {
				t.Errorf("got:\n%s\nwant:\n%s", &out, tc.want)
			}
		})
	}

	t.Run("a refused read is an error, not an empty cluster", func(t *testing.T) {
		_, kubeconfig := cluster.User(t, "visitor")
		var out strings.Builder
		err := run(t.Context(), kubeconfig, "", &out)
		if err == nil || !strings.Contains(err.Error(), "listing nodes: nodes is forbidden") || out.Len() > 0 {
			t.Errorf("got error %v and output %q", err, &out)
		}
	})
}
