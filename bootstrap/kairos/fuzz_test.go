package kairos_test

import (
	"bytes"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/internal/backendtest"
)

// embedded returns the cluster.config of a cloud-config, or "" if it cannot be read.
func embedded(config []byte) string {
	var outer struct{ Cluster struct{ Config string } }
	_ = yaml.Unmarshal(config, &outer)
	return outer.Cluster.Config
}

func FuzzMerge(f *testing.F) {
	for name := range files {
		f.Add(readFile(f, name))
	}
	f.Add(`{"joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": {"node-labels": "a\/b=c"}}}}`)
	f.Add("initConfiguration: &a {nodeRegistration: {taints: []}} # b\njoinConfiguration:\n  <<: *a\n")
	for _, base := range backendtest.SavedForms(cloudConfig("v1.34.3", node(argList))) {
		f.Add(base)
	}
	for _, scalar := range backendtest.AwkwardScalars() {
		f.Add(awkwardSpec(scalar))
	}
	for _, c := range refusals {
		if len(c.base) < 1000 {
			f.Add(c.base)
		}
	}
	r := backendtest.Register(f, "tier=db,empty=", "tier=db:NoSchedule")
	f.Fuzz(func(t *testing.T, text string) {
		base := []byte(strings.ReplaceAll(text, "SECRET", backendtest.Secret))
		for _, backend := range []kairos.Backend{v1beta1, v1beta2, cloud} {
			merged, err := backend.Merge(base, r)
			if err != nil {
				// A valid label key is shown where it is the fault.
				if text := err.Error(); !strings.HasPrefix(text, "base") || strings.Contains(text, backendtest.Secret) && !strings.Contains(text, ".io/") {
					t.Fatalf("%s: the error has no place, or has the secret: %v", backend.Format, err)
				}
				continue
			}
			if again, err := backend.Merge(merged, r); err != nil || !bytes.Equal(again, merged) {
				t.Fatalf("%s: a second merge gives %v and:\n%s\nafter:\n%s", backend.Format, err, again, merged)
			}
			keepsScalars(t, base, merged)
			if backend == cloud {
				keepsScalars(t, []byte(embedded(base)), []byte(embedded(merged)))
			}
			labels, taints, err := readers[backend](merged)
			if err != nil {
				// Merge does not judge the fields that it leaves alone.
				if _, _, baseErr := readers[backend](base); baseErr == nil && !bytes.Contains(base, []byte("...")) {
					t.Fatalf("%s: %v in:\n%s", backend.Format, err, merged)
				}
				continue
			}
			if value, set := labels["empty"]; !set || value != "" || labels["tier"] != "db" || !strings.Contains(backendtest.Summary(nil, taints), "tier=db:NoSchedule") {
				t.Fatalf("%s: the node gets %v and %v from:\n%s", backend.Format, labels, taints, merged)
			}
		}
	})
}

func keepsScalars(t *testing.T, base, merged []byte) {
	t.Helper()
	exempt := []string{"/cluster/config =", "/joinConfiguration = <nil>", "/nodeRegistration = <nil>", "/kubeletExtraArgs = <nil>", "/taints = <nil>", "labels"}
	if bytes.Contains(base, []byte("labels")) {
		exempt = append(exempt, "/kubeletExtraArgs/-/value =")
	}
	if lost, err := backendtest.LostScalars(base, merged, exempt...); err != nil || len(lost) > 0 {
		t.Fatalf("lost %q (%v) in:\n%s", lost, err, merged)
	}
}
