//go:build unix

package ssa_test

import (
	"fmt"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/nodekit/nodekit/ssa"
)

// deployment returns a Deployment of about n fields, half in a map and half in a keyed
// list: as its author wrote it, as it is stored, and as a dry run returns it.
func deployment(n int) (last, live, dry *appsv1.Deployment) {
	last = &appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}}
	last.Name, last.Labels = "web", map[string]string{"app": "web"}
	pod, set := &last.Spec.Template.Spec, fieldpath.NewSet()
	pod.NodeSelector, pod.Containers = map[string]string{}, []corev1.Container{{Name: "web"}}
	own := func(parts ...any) {
		set.Insert(fieldpath.MakePathOrDie(append([]any{"spec", "template", "spec"}, parts...)...))
	}
	web := fieldpath.KeyByFields("name", "web")
	own("containers", web)
	own("containers", web, "name")
	for i := range n / 2 {
		key := fmt.Sprint("key-", i)
		pod.NodeSelector[key] = "value"
		own("nodeSelector", key)
	}
	for i := range n / 6 {
		name := fmt.Sprint("VAR_", i)
		pod.Containers[0].Env = append(pod.Containers[0].Env, corev1.EnvVar{Name: name, Value: "value"})
		item := fieldpath.KeyByFields("name", name)
		own("containers", web, "env", item)
		own("containers", web, "env", item, "name")
		own("containers", web, "env", item, "value")
	}
	dry = last.DeepCopy()
	dry.Name, dry.Spec.Template.Spec.DNSPolicy = "unused", corev1.DNSClusterFirst
	dry.ManagedFields = entries{at("apps/v1", applied("app", string(must(set.ToJSON()))))}

	live = dry.DeepCopy()
	live.Name, live.ResourceVersion, live.Spec.Template.Spec.Hostname = "web", "1", "set-by-another"
	own("dnsPolicy")
	own("hostname")
	live.ManagedFields = entries{
		at("apps/v1", applied("app", `{"f:metadata":{"f:labels":{"f:app":{}}}}`)),
		at("apps/v1", updated("old", string(must(set.ToJSON())))),
	}
	return last, live, dry
}

// measure reports allocations and CPU time, which a busy machine distorts less than the clock's.
func measure(b *testing.B) (stop func()) {
	cpu := func() int64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.ReportAllocs()
	start := cpu()
	return func() { b.ReportMetric(float64(cpu()-start)/float64(b.N), "cpu-ns/op") }
}

func BenchmarkPlan(b *testing.B) {
	for _, form := range []string{"typed", "unstructured"} {
		for _, n := range []int{100, 1000, 10_000} {
			convert := func(d *appsv1.Deployment) ssa.Object {
				if form == "typed" {
					return d
				}
				return &unstructured.Unstructured{Object: must(runtime.DefaultUnstructuredConverter.ToUnstructured(d))}
			}
			typedLast, typedLive, typedDry := deployment(n)
			last, live, dry := convert(typedLast), convert(typedLive), convert(typedDry)
			whole, selective, old := oldToApp(ssa.StrategyWhole), oldToApp(ssa.StrategySelective), sets.New("old")
			appFields := *typedLive.ManagedFields[0].FieldsV1
			for _, peer := range []struct {
				name  string
				patch func() []byte
			}{
				{"csaupgrade", func() []byte {
					defer func() { *typedLive.ManagedFields[0].FieldsV1 = appFields }() // it edits a typed argument
					return must(csaupgrade.UpgradeManagedFieldsPatch(live, old, "app"))
				}},
				{"whole", func() []byte { return must(whole.Plan(live, nil, nil)).Patch }},
				{"selective", func() []byte { return must(selective.Plan(live, last, dry)).Patch }},
				{"selective-offline", func() []byte { return must(selective.Plan(live, last, nil)).Patch }},
			} {
				b.Run(fmt.Sprintf("%s/fields=%d/%s", form, n, peer.name), func(b *testing.B) {
					defer measure(b)()
					for b.Loop() {
						if peer.patch() == nil {
							b.Fatal("no patch")
						}
					}
				})
			}
		}
	}
}

func BenchmarkNeedsMigration(b *testing.B) {
	opts := ssa.MachineSetOptions(ssa.StrategySelective)
	opts.InProgressAnnotation = "in-progress"
	lifecycle, live := valid(ssa.NewLifecycle(opts)), load("two-manager-layout")
	typed := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ManagedFields: live.GetManagedFields()}}
	for _, obj := range []ssa.Object{typed, live} {
		name := "typed"
		if obj == ssa.Object(live) {
			name = "unstructured"
		}
		b.Run(name, func(b *testing.B) {
			defer measure(b)()
			for b.Loop() {
				if lifecycle.NeedsMigration(obj) {
					b.Fatal("the object needs nothing")
				}
			}
		})
	}
}
