package talos_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/backendtest"
)

func FuzzMerge(f *testing.F) {
	f.Add(worker)
	f.Add(`{"machine": {"nodeLabels": {"a": "\/"}}}`)
	f.Add("machine:\n  nodeAnnotations: &a {b: c} # d\n  nodeLabels:\n    <<: *a\n")
	for _, base := range backendtest.SavedForms("machine:\n  type: worker\n") {
		f.Add(base)
	}
	for _, scalar := range backendtest.AwkwardScalars() {
		f.Add(awkwardBase(scalar))
	}
	for _, c := range refusals {
		f.Add(c.base)
	}
	r := backendtest.Register(f, "tier=db,empty=", "tier=db:NoSchedule")
	f.Fuzz(func(t *testing.T, base string) {
		base = strings.ReplaceAll(base, "SECRET", backendtest.Secret)
		merged, err := backend.Merge([]byte(base), r)
		if err != nil {
			// A valid label key is shown where it is the fault.
			if text := err.Error(); !strings.HasPrefix(text, "base") || strings.Contains(text, backendtest.Secret) && !strings.Contains(text, ".io/") {
				t.Fatalf("the error has no place, or has the secret: %v", err)
			}
			return
		}
		if again, err := backend.Merge(merged, r); err != nil || !bytes.Equal(again, merged) {
			t.Fatalf("a second merge gives %v and:\n%s\nafter:\n%s", err, again, merged)
		}
		lost, err := backendtest.LostScalars([]byte(base), merged, "/nodeLabels/tier =", "/nodeLabels/empty =",
			"/machine = <nil>", "/nodeLabels = <nil>", "/kubelet = <nil>", "/extraConfig = <nil>", "/registerWithTaints = <nil>")
		if err != nil || len(lost) > 0 {
			t.Fatalf("lost %q (%v) in:\n%s", lost, err, merged)
		}
		labels, taints, err := read(merged)
		if err != nil && (bytes.Contains(merged, []byte("kind")) || string(merged) == base) {
			return // Merge does not judge the other documents, or mend what it need not edit
		}
		if value, set := labels["empty"]; err != nil || !set || value != "" || labels["tier"] != "db" || !slices.Contains(taints, r.Taints()[0]) {
			t.Fatalf("Talos reads %v, %v (%v) in:\n%s", labels, taints, err, merged)
		}
	})
}
