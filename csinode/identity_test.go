package csinode_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/csinode"
)

func faults(_ *csinode.Identity, errs field.ErrorList) []string {
	var got []string
	for _, err := range errs {
		got = append(got, err.Field+": "+err.Type.String())
	}
	return slices.Compact(got)
}

func TestInvalidIdentities(t *testing.T) {
	for name, tc := range map[string]struct{ got, want []string }{
		"Kubeocean": {faults(csinode.Kubeocean("", strings.Repeat("b", 64))), []string{"clusterID: Required value", "binding: Invalid value"}},
		"empty":     {faults(csinode.NewIdentity(csinode.Protocol{})), []string{"Labels: Required value"}},
		"every fault": {faults(csinode.NewIdentity(csinode.Protocol{
			Labels:               map[string]string{"a b": "x", "owner": "-"},
			NodeLabels:           map[string]string{"": "x"},
			BindingLabel:         "binding",
			SourceLabel:          "owner",
			SourceName:           strings.ToLower,
			Annotations:          map[string]string{"nodekit.github.io/nodekit-copied-labels": "x"},
			SourceNameAnnotation: "source",
			SourceUIDAnnotation:  "source",
			SyncTimeAnnotation:   "a/b/c",
		})), []string{
			"Labels[a b]: Invalid value", "Labels[owner]: Invalid value", "NodeLabels[]: Invalid value", "BindingLabel: Invalid value",
			"SourceLabel: Duplicate value", "SourceName: Forbidden", "Annotations[nodekit.github.io/nodekit-copied-labels]: Duplicate value",
			"SourceUIDAnnotation: Duplicate value", "SyncTimeAnnotation: Invalid value",
		}},
	} {
		if diff := cmp.Diff(tc.want, tc.got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAnotherProtocol(t *testing.T) {
	labels := map[string]string{"example.com/managed-by": "tenant-a"}
	id, errs := csinode.NewIdentity(csinode.Protocol{Labels: labels, SourceName: func(virtual string) string {
		return strings.TrimPrefix(virtual, "vnode-c1-")
	}})
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	labels["example.com/managed-by"] = "changed afterwards"

	f := unmirrored()
	f.node.Labels, f.source.Labels, f.source.Annotations = nil, nil, nil
	f.sync(t, id)
	if diff := cmp.Diff(map[string]string{"example.com/managed-by": "tenant-a"}, f.mirror.Labels); diff != "" || len(f.mirror.Annotations) > 0 {
		t.Errorf("annotations %v; labels (-want +got):\n%s", f.mirror.Annotations, diff)
	}
	if got := summary(f.plan(id)); got != "in-step" {
		t.Errorf("the next plan is %q", got)
	}
	f.node = nil
	if got := summary(f.plan(kubeocean(t))); got != "unrelated" {
		t.Errorf("another identity plans %q", got)
	}
	if got := summary(f.plan(id)); got != "delete node-gone" {
		t.Errorf("without the Node the plan is %q", got)
	}
	if err := id.CheckSourceName(strings.Repeat("n", 70)); err != nil {
		t.Errorf("a name that goes into no label: %v", err)
	}
}

func TestCheckSourceName(t *testing.T) {
	for length, fits := range map[int]bool{63: true, 64: false} {
		if err := kubeocean(t).CheckSourceName(strings.Repeat("n", length)); (err == nil) != fits {
			t.Errorf("%d bytes: %v", length, err)
		}
	}
}
