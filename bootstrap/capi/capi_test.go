package capi_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Cluster API still serves it
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/bootstraptest"
	"github.com/nodekit/nodekit/bootstrap/capi"
	"github.com/nodekit/nodekit/internal/backendtest"
)

const (
	capacity = "capacity.cluster-autoscaler.kubernetes.io/"
	poolKey  = "node-restriction.kubernetes.io/pool"
)

func mustSet(t rapid.TB, md *clusterv1.MachineDeployment, pool bootstrap.Pool) {
	t.Helper()
	if err := capi.SetV1Beta2(md, backendtest.Resolve(t, pool)); err != nil {
		t.Fatal(err)
	}
}

func deployment() *clusterv1.MachineDeployment {
	md := &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{
		Namespace: "tenant", Name: "db",
		Labels:      map[string]string{"node-role.kubernetes.io/team": "top-level"},
		Annotations: map[string]string{capacity + "cpu": "4", "example.com/note": "theirs"},
	}}
	md.Spec.Selector.MatchLabels = map[string]string{clusterv1.ClusterNameLabel: "demo"}
	md.Spec.Template.Labels = map[string]string{clusterv1.ClusterNameLabel: "demo", "node-role.kubernetes.io/set-by-an-administrator": ""}
	md.Spec.Template.Annotations = map[string]string{capacity + "labels": "on=the-template"}
	return md
}

// Objects in clusters hold this text, so it can never change.
func TestRecordFormat(t *testing.T) {
	for want, layout := range map[string]bootstrap.Layout{
		`{"labels":["node-restriction.kubernetes.io/pool","node-role.kubernetes.io/edge"],"annotations":["` +
			capacity + `gpu-count","` + capacity + `gpu-type","` + capacity + `labels"]}`: backendtest.Resolve(t, bootstrap.Pool{
			Roles: []string{"edge"}, Labels: map[string]string{poolKey: "a", "tier": "gold"}, GPUCount: 1,
		}),
		`{"annotations":["` + capacity + `labels"]}`: backendtest.Resolve(t, bootstrap.Pool{Labels: map[string]string{"tier": "gold"}}),
		`{"labels":["a"]}`:                           {MachineLabels: map[string]string{"a": ""}},
	} {
		md := deployment()
		if err := capi.SetV1Beta2(md, layout); err != nil {
			t.Fatal(err)
		}
		if got := md.Annotations["nodekit.github.io/nodekit-keys"]; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAnySequenceOfPoolsLeavesTheLast(t *testing.T) {
	pools := bootstraptest.ValidPool()
	rapid.Check(t, func(t *rapid.T) {
		md, old := deployment(), &clusterv1beta1.MachineDeployment{ObjectMeta: deployment().ObjectMeta}
		old.Spec.Selector, old.Spec.Template.Labels = deployment().Spec.Selector, deployment().Spec.Template.Labels
		for _, pool := range append(rapid.SliceOfN(pools, 1, 4).Draw(t, "pools"), bootstrap.Pool{}) {
			layout := backendtest.Resolve(t, pool)
			if err := capi.SetV1Beta2(md, layout); err != nil {
				t.Fatal(err)
			}
			if err := capi.SetV1Beta1(old, layout); err != nil {
				t.Fatal(err)
			}
			if !maps.Equal(old.Annotations, md.Annotations) || !maps.Equal(old.Spec.Template.Labels, md.Spec.Template.Labels) {
				t.Fatalf("the two versions differ:\n%v\n%v", old, md)
			}
			want := deployment()
			maps.Copy(want.Spec.Template.Labels, layout.MachineLabels)
			maps.Copy(want.Annotations, layout.Annotations)
			if len(layout.Annotations) > 0 {
				want.Annotations[capi.KeysAnnotation] = md.Annotations[capi.KeysAnnotation]
			}
			if diff := cmp.Diff(want, md); diff != "" {
				t.Fatalf("(-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(backendtest.Resolve(t, pool), layout, cmpopts.IgnoreUnexported(bootstrap.Registration{})); diff != "" {
				t.Fatalf("the layout was edited:\n%s", diff)
			}
		}
	})
}

// https://github.com/kubernetes-sigs/cluster-api/issues/1719
func TestRoleGoesOnTheTemplateAndInTheAnnotation(t *testing.T) {
	md := &clusterv1.MachineDeployment{}
	mustSet(t, md, bootstrap.Pool{Roles: []string{"batch"}})
	if diff := cmp.Diff(map[string]string{"node-role.kubernetes.io/batch": ""}, md.Spec.Template.Labels); diff != "" {
		t.Error(diff)
	}
	if got := md.Annotations[capacity+"labels"]; got != "node-role.kubernetes.io/batch=" {
		t.Errorf("the autoscaler is told %q", got)
	}
}

// https://github.com/kubernetes/autoscaler/issues/6452
func TestRemovedTaintLeavesNoAnnotation(t *testing.T) {
	md := &clusterv1.MachineDeployment{}
	mustSet(t, md, bootstrap.Pool{Taints: []corev1.Taint{{Key: "hold", Effect: corev1.TaintEffectNoSchedule}}})
	if got := md.Annotations[capacity+"taints"]; got != "hold:NoSchedule" {
		t.Fatalf("the autoscaler is told %q", got)
	}
	mustSet(t, md, bootstrap.Pool{})
	if diff := cmp.Diff(&clusterv1.MachineDeployment{}, md); diff != "" {
		t.Error(diff)
	}
}

func TestKeyOfTheLayoutIsAdopted(t *testing.T) {
	md := deployment()
	md.Spec.Template.Labels[poolKey] = "by-hand"
	mustSet(t, md, bootstrap.Pool{Labels: map[string]string{poolKey: "a"}})
	if got := md.Spec.Template.Labels[poolKey]; got != "a" {
		t.Errorf("the label is %q", got)
	}
	mustSet(t, md, bootstrap.Pool{})
	if diff := cmp.Diff(deployment(), md); diff != "" {
		t.Error(diff)
	}
}

func TestSharedMapsAreNotEdited(t *testing.T) {
	shared := map[string]string{"app": "db"}
	md := &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Annotations: shared}}
	md.Spec.Selector.MatchLabels, md.Spec.Template.Labels = shared, shared
	layout := backendtest.Resolve(t, bootstrap.Pool{Roles: []string{"db"}})
	if err := capi.SetV1Beta2(md, layout); err != nil {
		t.Fatal(err)
	}
	md.Spec.Template.Labels["later"], md.Annotations["later"] = "", ""
	if len(shared) != 1 || len(layout.MachineLabels) != 1 || len(layout.Annotations) != 1 {
		t.Errorf("the selector is %v and the layout %v", shared, layout)
	}
}

func wantRefusal(t *testing.T, md *clusterv1.MachineDeployment, layout bootstrap.Layout, want string) {
	t.Helper()
	before := md.DeepCopy()
	if err := capi.SetV1Beta2(md, layout); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "tenant/db") {
		t.Errorf("got %v, want an error that names the object and has %q", err, want)
	}
	if diff := cmp.Diff(before, md); diff != "" {
		t.Errorf("the object changed:\n%s", diff)
	}
}

func TestSelectorIsNeverBroken(t *testing.T) {
	expression := func(operator metav1.LabelSelectorOperator, values ...string) metav1.LabelSelector {
		return metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: poolKey, Operator: operator, Values: values}}}
	}
	exact := metav1.LabelSelector{MatchLabels: map[string]string{poolKey: "a"}}
	none, a, b := map[string]string{}, map[string]string{poolKey: "a"}, map[string]string{poolKey: "b"}
	for name, c := range map[string]struct {
		selector metav1.LabelSelector
		from, to map[string]string
		refused  bool
	}{
		"removed":             {exact, a, none, true},
		"changed":             {exact, a, b, true},
		"kept":                {exact, a, a, false},
		"first set":           {exact, none, a, false},
		"first set wrongly":   {exact, none, b, true},
		"not the pool's":      {exact, none, none, false},
		"changed, any value":  {expression(metav1.LabelSelectorOpExists), a, b, false},
		"removed, any value":  {expression(metav1.LabelSelectorOpExists), a, none, true},
		"changed within In":   {expression(metav1.LabelSelectorOpIn, "a", "b"), a, b, false},
		"changed into NotIn":  {expression(metav1.LabelSelectorOpNotIn, "b"), a, b, true},
		"added but forbidden": {expression(metav1.LabelSelectorOpDoesNotExist), none, a, true},
	} {
		t.Run(name, func(t *testing.T) {
			md := deployment()
			mustSet(t, md, bootstrap.Pool{Labels: c.from})
			md.Spec.Selector = c.selector
			to := bootstrap.Pool{Roles: []string{"db"}, Labels: c.to}
			if c.refused {
				wantRefusal(t, md, backendtest.Resolve(t, to), "labels["+poolKey+"]: Forbidden: spec.selector requires")
				return
			}
			mustSet(t, md, to)
			if got := md.Spec.Template.Labels[poolKey]; got != c.to[poolKey] {
				t.Errorf("the label is %q", got)
			}
		})
	}
}

func TestDamagedRecordChangesNothing(t *testing.T) {
	for _, text := range []string{
		"", "null", "a,b", `["a"]`, `{"labels":["a"]`, `{"labels":["a"]} {}`, `{"labels":"a"}`, `{"labels":[1]}`, `{"labels":[null]}`,
		`{"Labels":["a"]}`, `{"taints":["a"]}`, `{"labels":["a"],"labels":["b"]}`, `{"labels":["a b"]}`, `{"annotations":["a/b/c"]}`,
		`{"annotations":["` + capi.KeysAnnotation + `"]}`,
	} {
		t.Run(text, func(t *testing.T) {
			md := deployment()
			md.Annotations[capi.KeysAnnotation] = text
			wantRefusal(t, md, backendtest.Resolve(t, bootstrap.Pool{Roles: []string{"db"}}), "metadata.annotations["+capi.KeysAnnotation+"] is damaged")
		})
	}
}

func TestBadArguments(t *testing.T) {
	wantRefusal(t, deployment(), bootstrap.Layout{MachineLabels: map[string]string{"a b": ""}}, `"a b" is not a label key`)
	wantRefusal(t, deployment(), bootstrap.Layout{Annotations: map[string]string{capi.KeysAnnotation: "{}"}}, "itself")
	md := deployment()
	md.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Near"}}
	wantRefusal(t, md, bootstrap.Layout{}, "spec.selector")
	if capi.SetV1Beta1(nil, bootstrap.Layout{}) == nil || capi.SetV1Beta2(nil, bootstrap.Layout{}) == nil {
		t.Error("nil was accepted")
	}
}
