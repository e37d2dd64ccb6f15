package csinode_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/csinode/syncer"
)

// Every other scenario shows that the chart's permissions are enough.
func everyPermissionIsUsed(t *testing.T, b *binding) {
	b.add("n1")
	p := b.newSyncer(syncer.Options{}).start(b.nodeName("n1"))
	b.editSource("n1", func(s *storagev1.CSINode) { s.Labels = nil })
	b.awaitEqual("n1")
	b.deleteNode("n1")
	p.stopAfter(func() error { return b.absent("n1") })

	for release, transport := range map[string]*interceptor{"source": p.physical, "syncer": p.virtual} {
		granted, used := map[string]bool{}, map[string]bool{}
		role := must(b.virtual.admin.RbacV1().ClusterRoles().Get(t.Context(), "csinode-syncer:"+namespace+":"+release, metav1.GetOptions{}))(t)
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					granted[verb+" "+resource] = true
				}
			}
		}
		for _, r := range transport.seen(everything) {
			used[r.verb+" "+r.resource] = true
		}
		if diff := cmp.Diff(slices.Sorted(maps.Keys(granted)), slices.Sorted(maps.Keys(used))); diff != "" {
			t.Errorf("%s (-granted +used):\n%s", release, diff)
		}
	}
}

func podIsRestricted(t *testing.T, b *binding) {
	ctx, core := t.Context(), b.virtual.admin.CoreV1()
	must(core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: b.name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}, metav1.CreateOptions{}))(t)
	spec := must(b.virtual.admin.AppsV1().Deployments(namespace).Get(ctx, "syncer", metav1.GetOptions{}))(t).Spec.Template.Spec
	admit := func() error {
		_, err := core.Pods(b.name).Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "syncer"}, Spec: spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	check(t, admit())
	check(t, unless(*spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem, "the root file system is writable"))
	spec.SecurityContext.RunAsNonRoot = nil
	check(t, mentions(admit(), "PodSecurity")) // so the check is on
}

func TestChartValues(t *testing.T) {
	for values, want := range map[string]string{
		"image=":                         "image is required",
		"clusterID=":                     "clusterID is required",
		"binding=":                       "binding is required",
		"physicalKubeconfig.secretName=": "secretName is required",
		"binding=a b":                    "binding",
		"worker=2":                       "worker",
		"resync=300":                     "resync",
		"allowMassDelete=true,maxMissingSources=2": "exclude each other",
	} {
		if out, err := helm(t, "template", "s", "--set="+requiredValues, "--set="+values); err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: error %v, output:\n%s", values, err, out)
		}
	}

	out := must(helm(t, "template", "s", "--set="+requiredValues, "--set=maxMissingSources=2000000", "--set-string=clusterID=007"))(t)
	check(t, mentions(out, "type: Recreate", "--max-missing-sources=2000000", `"--cluster-id=007"`))
	if strings.Contains(out, "leases") || strings.Contains(out, "metrics") {
		t.Errorf("leader election or metrics are on by default:\n%s", out)
	}
}
