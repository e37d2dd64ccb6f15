package simulate

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestTolerationsReadBackAsTheyWere(t *testing.T) {
	want := []corev1.Toleration{{Key: "on", Value: "010", Effect: "NoExecute", TolerationSeconds: new(int64(5))}, {Key: "a/b", Operator: "Exists"}}
	var got []corev1.Toleration
	if err := yaml.UnmarshalStrict([]byte(Tolerations(want)), &got); err != nil || !cmp.Equal(got, want) {
		t.Errorf("%s reads as %v: %v", Tolerations(want), got, err)
	}
}

func TestUntolerated(t *testing.T) {
	taints := []corev1.Taint{{Key: "a", Effect: "NoSchedule"}, {Key: "b", Effect: "NoExecute"}, {Key: "c", Effect: "PreferNoSchedule"}, {Key: "invalid"}}
	if got := Untolerated([]corev1.Toleration{{Key: "a", Operator: "Exists"}}, taints); !cmp.Equal(got, taints[1:2]) {
		t.Errorf("got %v", got)
	}
}
