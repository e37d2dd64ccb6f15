package kairos_test

import (
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/internal/backendtest"
)

var lineNumber = regexp.MustCompile(`^base:\d+:`)

// agree checks a typed merge against Backend.Merge, and that it leaves its argument alone.
func agree[Spec any](t rapid.TB, backend kairos.Backend, merge func(Spec, bootstrap.Registration) (Spec, error), base string, r bootstrap.Registration) {
	var argument, original, want Spec
	for _, spec := range []*Spec{&argument, &original} {
		if err := backendtest.Decode([]byte(base), spec); err != nil {
			t.Fatal(err)
		}
	}
	got, err := merge(argument, r)
	text, textErr := backend.Merge([]byte(base), r)
	switch {
	case textErr != nil:
		if wantErr := lineNumber.ReplaceAllString(textErr.Error(), "base:"); err == nil || err.Error() != wantErr {
			t.Fatalf("got the error %v, want %s", err, wantErr)
		}
	case err != nil:
		t.Fatal(err)
	default:
		if err := backendtest.Decode(text, &want); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-text +typed):\n%s", diff)
	}
	if diff := cmp.Diff(original, argument); diff != "" {
		t.Fatalf("the argument was edited:\n%s", diff)
	}
}

func TestTypedMergeAgreesWithText(t *testing.T) {
	maps := []string{"{}", readFile(t, "capi-v1beta1.yaml"), node("kubeletExtraArgs: {node-labels: team=a, node_labels: tier=b}")}
	lists := []string{"{}", readFile(t, "capi-v1beta2.yaml"), node("taints: []"),
		node("kubeletExtraArgs: [{name: node-labels, value: team=a}, {name: v, value: '2'}, {name: node_labels}]")}
	registrations := bootstraptest.Registration()
	rapid.Check(t, func(t *rapid.T) {
		r := registrations.Draw(t, "registration")
		agree(t, v1beta1, kairos.MergeV1Beta1, rapid.SampledFrom(maps).Draw(t, "v1beta1"), r)
		agree(t, v1beta2, kairos.MergeV1Beta2, rapid.SampledFrom(lists).Draw(t, "v1beta2"), r)
	})
}

func TestTypedMergeRefusesAlike(t *testing.T) {
	r := backendtest.Register(t, "tier=db", "tier=db:NoSchedule")
	for _, name := range []string{"taints flag in a map", "role in node-labels", "taint twice", "101 taints in v1beta1", "control plane"} {
		agree(t, v1beta1, kairos.MergeV1Beta1, refusals[name].base, r)
	}
	for _, name := range []string{"taints flag in a list", "taint with another value", "101 taints", "101 arguments", "labels too long together", "control plane"} {
		agree(t, v1beta2, kairos.MergeV1Beta2, refusals[name].base, r)
	}
}
