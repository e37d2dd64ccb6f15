package cozystack_test

import (
	"fmt"
	"testing"

	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/source"
)

func TestVersionSkew(t *testing.T) {
	load := func(controlPlane, pool string, before *nodepool.Fleet) *nodepool.Fleet {
		documents, err := manifest.Parse("pools.yaml", fmt.Appendf(nil, `
{apiVersion: apps.cozystack.io/v1alpha1, kind: Kubernetes, metadata: {name: c}, spec: {version: %s}}
---
{apiVersion: apps.cozystack.io/v1alpha1, kind: KubernetesNodes, metadata: {name: c-a}, spec: {cluster: c, %s}}`, controlPlane, pool))
		if err != nil {
			t.Fatal(err)
		}
		fleet, err := source.Load(nodepool.Input{Documents: documents, Before: before})
		if err != nil {
			t.Fatal(err)
		}
		return fleet
	}
	for _, tt := range []struct {
		from, to string
		want     report.Severity
	}{
		{"version: v1.33", "version: v1.34", ""},
		{"version: v1.34", "version: v1.35", report.Error},
		{"version: v1.34", "", report.Error}, // the chart's default is v1.35
		{"version: v1.35", "version: v1.35, maxReplicas: 20", report.Warning},
	} {
		var got report.Severity
		for _, finding := range load("v1.34", tt.to, load("v1.34", tt.from, nil)).ClusterFindings {
			got = finding.Severity
		}
		if got != tt.want {
			t.Errorf("%+v: got %q", tt, got)
		}
	}
}
