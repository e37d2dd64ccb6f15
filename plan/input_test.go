package plan_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/nodekit/nodekit/plan"
)

func TestTypedObjectsNeedNoKindAndStayAsTheyAre(t *testing.T) {
	old := &clusterv1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: clusterv1.MachineDeploymentSpec{ClusterName: "c"}}
	edited := old.DeepCopy()
	edited.Spec.Template.Spec.Taints = []clusterv1.MachineTaint{{Key: "db", Effect: corev1.TaintEffectNoSchedule, Propagation: clusterv1.MachineTaintPropagationAlways}}
	workloads := &appsv1.DeploymentList{Items: []appsv1.Deployment{{ObjectMeta: metav1.ObjectMeta{Name: "web"}}}}
	workloads.Items[0].Spec.Template.Spec.Containers = []corev1.Container{{Name: "c"}}
	given := workloads.DeepCopy()

	report, err := plan.Analyze(t.Context(), plan.Objects(old), plan.Objects(edited), plan.Options{Workloads: plan.Objects(nil, (*corev1.Pod)(nil), workloads)})
	if err != nil {
		t.Fatal(err)
	}
	if f := report.Findings[0]; f.Rule != "workload-stranded" || f.Object != "Deployment/default/web" || f.File != "objects[2]" || f.Line != 0 {
		t.Errorf("got %+v", f)
	}
	if !cmp.Equal(given, workloads) || old.Kind != "" {
		t.Error("an argument was changed")
	}
}

func TestErrors(t *testing.T) {
	one := objects(pool{}.String())
	for want, tt := range map[string]struct {
		before, after plan.Input
		opts          plan.Options
	}{
		"there is no pool here":                   {},
		"missing.yaml: ":                          {before: plan.Files("missing.yaml"), after: one},
		"objects[0]: this *v1.Ingress has no kin": {before: one, after: plan.Objects(&networkingv1.Ingress{})},
		"Options.InstanceTypes[0].capacity":       {one, one, plan.Options{InstanceTypes: []plan.InstanceType{{Name: "a"}}}},
		"Options.StartupTaintKeys[0]":             {one, one, plan.Options{StartupTaintKeys: list{"a:NoSchedule"}}},
		"Options.OS":                              {one, one, plan.Options{OS: "linux"}},
		"Options.Workloads: Required":             {one, one, plan.Options{WorkloadsBefore: one}},
		`no pool belongs to the cluster "d"`:      {one, one, plan.Options{Cluster: "d"}},
	} {
		if _, err := plan.Analyze(t.Context(), tt.before, tt.after, tt.opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := plan.Analyze(ctx, one, one, plan.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("with a cancelled context: %v", err)
	}
}
