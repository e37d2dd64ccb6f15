package bootstrap_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/internal/backendtest"
	"github.com/nodekit/nodekit/labels"
	"github.com/nodekit/nodekit/taints"
)

const capacity = "capacity.cluster-autoscaler.kubernetes.io/"

var (
	policy bootstrap.Policy
	gpuOn  = map[string]string{"gpu": "on"}
)

func clone(pool bootstrap.Pool) bootstrap.Pool {
	pool.Roles, pool.Taints = slices.Clone(pool.Roles), slices.Clone(pool.Taints)
	pool.Labels, pool.PlatformLabels = maps.Clone(pool.Labels), maps.Clone(pool.PlatformLabels)
	return pool
}

// The vectors were computed apart from this package. They are in users' template
// names: if this test fails, the change replaces their nodes.
func TestFingerprintVectors(t *testing.T) {
	data, err := os.ReadFile("testdata/fingerprints.json")
	if err != nil {
		t.Fatal(err)
	}
	var vectors []struct {
		bootstrap.Pool
		Name, Fingerprint string
	}
	if err := json.Unmarshal(data, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("%d vectors: %v", len(vectors), err)
	}
	for _, vector := range vectors {
		if got := backendtest.Resolve(t, vector.Pool).Registration.Fingerprint(); got != vector.Fingerprint {
			t.Errorf("%s: got %q, want %q", vector.Name, got, vector.Fingerprint)
		}
	}
}

// https://github.com/kubernetes-sigs/cluster-api/issues/1719
// https://github.com/kubernetes/autoscaler/issues/8712
func TestRolesAndSyncedLabelsReachTheAutoscalerAndNotTheKubelet(t *testing.T) {
	got := backendtest.Resolve(t, bootstrap.Pool{Roles: []string{"edge"}, Labels: map[string]string{"node-restriction.kubernetes.io/pool": "a"}})
	if want := map[string]string{"node-role.kubernetes.io/edge": "", "node-restriction.kubernetes.io/pool": "a"}; !maps.Equal(got.MachineLabels, want) {
		t.Errorf("machine labels: %v", got.MachineLabels)
	}
	if want := map[string]string{capacity + "labels": "node-restriction.kubernetes.io/pool=a,node-role.kubernetes.io/edge="}; !maps.Equal(got.Annotations, want) {
		t.Errorf("annotations: %v", got.Annotations)
	}
	if !got.Registration.IsEmpty() {
		t.Errorf("registration: %v", got.Registration)
	}
}

func TestGPUPoolKeepsItsName(t *testing.T) {
	got := backendtest.Resolve(t, bootstrap.Pool{PlatformLabels: gpuOn, GPUCount: 2})
	want := map[string]string{capacity + "labels": "gpu=on", capacity + "gpu-type": "nvidia.com/gpu", capacity + "gpu-count": "2"}
	if !maps.Equal(got.Annotations, want) || !maps.Equal(got.Registration.Labels(), gpuOn) || got.Registration.TemplateName("gpu") != "gpu" {
		t.Errorf("got %+v", got)
	}
}

func TestPlatformLabelsStayInBootstrapWhateverIsSynced(t *testing.T) {
	everything, _ := labels.NewPolicy(labels.Options{SyncLabels: []string{".*"}})
	got, errs := bootstrap.Policy{Labels: everything}.Resolve(bootstrap.Pool{PlatformLabels: gpuOn}, nil)
	if errs != nil || !maps.Equal(got.Registration.Labels(), gpuOn) {
		t.Errorf("got %+v, %v", got, errs)
	}
}

func TestEveryFaultHasItsPath(t *testing.T) {
	layout, errs := policy.Resolve(bootstrap.Pool{
		Roles:          []string{"a b"},
		Labels:         map[string]string{"gpu": "off", "kubernetes.io/os": "linux"},
		PlatformLabels: map[string]string{"gpu": "on", "k8s.io/a": "b c"},
		Taints:         []corev1.Taint{{Key: "a"}},
		GPUCount:       -1,
		GPUType:        "gpu",
	}, field.NewPath("spec"))
	var got []string
	for _, err := range errs {
		got = append(got, err.Field+" "+err.Origin)
	}
	want := []string{
		"spec.roles[0] role-name", "spec.labels[kubernetes.io/os] label-owned", "spec.labels[gpu] label-owned",
		"spec.platformLabels[k8s.io/a] label-no-route", "spec.platformLabels[k8s.io/a] label-value",
		"spec.taints[0].effect taint-effect", "spec.gpuCount gpu", "spec.gpuType gpu",
	}
	if diff := cmp.Diff(want, got) + cmp.Diff(bootstrap.Layout{}, layout); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOrderChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pool := bootstraptest.ValidPool().Draw(t, "pool")
		shuffled := clone(pool)
		shuffled.Roles = rapid.Permutation(pool.Roles).Draw(t, "roles")
		shuffled.Taints = rapid.Permutation(pool.Taints).Draw(t, "taints")
		if diff := cmp.Diff(backendtest.Resolve(t, pool), backendtest.Resolve(t, shuffled)); diff != "" {
			t.Fatal(diff)
		}
		if plan, _ := policy.Plan(pool, shuffled, nil); plan.Effect() != bootstrap.EffectNone {
			t.Fatalf("plan: %+v", plan.Changes)
		}
	})
}

func TestAnnotationsHoldEveryLabelAndTaint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pool := bootstraptest.ValidPool().Draw(t, "pool")
		layout := backendtest.Resolve(t, pool)
		var wantLabels, wantTaints []string
		for _, set := range []map[string]string{pool.Labels, pool.PlatformLabels} {
			for key, value := range set {
				wantLabels = append(wantLabels, key+"="+value)
			}
		}
		for _, role := range pool.Roles {
			wantLabels = append(wantLabels, "node-role.kubernetes.io/"+role+"=")
		}
		for _, taint := range pool.Taints {
			wantTaints = append(wantTaints, taint.ToString())
		}
		for name, want := range map[string][]string{"labels": wantLabels, "taints": wantTaints} {
			text, present := layout.Annotations[capacity+name]
			got := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(got, want) || present != (len(want) > 0) {
				t.Fatalf("%s: got %q, want %q", name, got, want)
			}
		}
		if got := len(layout.MachineLabels) + len(layout.Registration.Labels()); got != len(wantLabels) {
			t.Fatalf("%d labels take %d routes", len(wantLabels), got)
		}
		for _, taint := range layout.Registration.Taints() {
			if parsed, err := taints.Parse(taints.Format(taint)); err != nil || parsed != taint {
				t.Fatalf("%v reads back as %v, %v", taint, parsed, err)
			}
		}
	})
}

func TestArgumentsAndResultsShareNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.OneOf(bootstraptest.ValidPool(), bootstraptest.InvalidPool()).Draw(t, "from")
		to := bootstraptest.ValidPool().Draw(t, "to")
		fromCopy, toCopy := clone(from), clone(to)
		plan, _ := policy.Plan(from, to, nil)
		if diff := cmp.Diff(fromCopy, from) + cmp.Diff(toCopy, to); diff != "" {
			t.Fatalf("an argument was edited:\n%s", diff)
		}
		clear(to.Labels)
		clear(to.PlatformLabels)
		clear(to.Taints)
		clear(plan.Layout.Registration.Labels())
		clear(plan.Layout.Registration.Taints())
		clear(plan.Layout.NodeLabels())
		if diff := cmp.Diff(backendtest.Resolve(t, toCopy), plan.Layout); diff != "" {
			t.Fatalf("the layout changed with what was passed in or handed out:\n%s", diff)
		}
	})
}
