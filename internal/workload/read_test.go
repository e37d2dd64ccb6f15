package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/manifest"
)

func TestEachPodIsCountedOnce(t *testing.T) {
	object := func(kind, metadata, spec string) string {
		group := map[string]string{"Rollout": "argoproj.io", "HorizontalPodAutoscaler": "autoscaling"}[kind]
		return fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", cmp.Or(group, "apps"), kind, metadata, spec)
	}
	const whole = "selector: {}, template: {spec: {containers: [{name: c, image: a}]}}"
	web := func(replicas int) string {
		return object("Deployment", "web", fmt.Sprint("replicas: ", replicas, ", ", whole))
	}
	autoscaler := object("HorizontalPodAutoscaler", "h", "minReplicas: 5, scaleTargetRef: {kind: Deployment, name: web}")
	for _, tt := range []struct {
		documents []string
		// want has the name and the pending pods of each workload.
		want []string
	}{
		{[]string{web(2), web(2)}, []string{"web 2"}},
		{[]string{web(2), web(3)}, []string{"web 2", "web 0"}},
		{[]string{object("Deployment", "web", "replicas: 9"), web(2)}, []string{"web 2"}},
		{[]string{web(2), autoscaler}, []string{"web 5"}},
		{[]string{web(0), autoscaler}, []string{"web 0"}},
		{[]string{object("Rollout", "r", whole), object("ReplicaSet", "r-1, ownerReferences: [{kind: Rollout, name: r}]", whole)}, []string{"r 1"}},
		{[]string{web(0), object("Rollout", "r", "replicas: 4, workloadRef: {kind: Deployment, name: web}")}, []string{"web 4"}},
	} {
		documents, err := manifest.Parse("w.yaml", []byte(strings.Join(tt.documents, "\n---\n")))
		if err != nil {
			t.Fatal(err)
		}
		set, err := Read(t.Context(), documents, Options{})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, w := range set.Workloads {
			got = append(got, fmt.Sprint(w.Name, " ", w.Pending()))
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("%q\ngot %q, want %q", tt.documents, got, tt.want)
		}
	}
}
