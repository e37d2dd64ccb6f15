package csinode_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/csinode"
)

func TestDiff(t *testing.T) {
	disk := func(f *fixture) *storagev1.CSINodeDriver { return &f.source.Spec.Drivers[0] }
	terminating := &metav1.Time{Time: now}
	for _, tc := range []struct {
		name string
		edit func(*fixture)
		want string // the steps, or else the reason
		err  string
	}{
		{"unchanged", func(*fixture) {}, "in-step", ""},
		{"order of drivers and keys", func(f *fixture) {
			slices.Reverse(disk(f).TopologyKeys)
			slices.Reverse(f.source.Spec.Drivers)
		}, "in-step", ""},
		{"nil against empty", func(f *fixture) {
			f.source.Spec.Drivers[1].TopologyKeys = []string{}
			f.source.Spec.Drivers[1].Allocatable = &storagev1.VolumeNodeResources{}
		}, "in-step", ""},
		{"old timestamp", func(f *fixture) { f.mirror.Annotations["kubeocean.io/last-sync-time"] = "yesterday" }, "in-step", ""},
		{"no bookkeeping at all", func(f *fixture) { f.mirror.Annotations = maps.Clone(f.source.Annotations) }, "in-step", ""},
		{"others' keys", func(f *fixture) { f.mirror.Labels["team"], f.mirror.Annotations["note"] = "a", "b" }, "in-step", ""},
		{"source that is itself a mirror", func(f *fixture) {
			f.source.Labels[clusterKey], f.source.Annotations["nodekit.github.io/nodekit-copied-labels"] = "deeper", "x"
		}, "in-step", ""},
		{"terminating Node", func(f *fixture) { f.node.DeletionTimestamp = terminating }, "in-step", ""},

		{"no mirror", func(f *fixture) { f.mirror = nil }, "create mirror-missing", ""},
		{"new label with an empty value", func(f *fixture) { f.source.Labels["empty"] = "" }, "update metadata-changed", ""},
		{"dropped label", func(f *fixture) { delete(f.source.Labels, "rack") }, "update metadata-changed", ""},
		{"source re-created", func(f *fixture) { f.source.UID = "another" }, "update metadata-changed", ""},
		{"wrong bookkeeping", func(f *fixture) { f.mirror.Annotations["kubeocean.io/physical-cluster-name"] = "x" }, "update metadata-changed", ""},
		{"record lists a key that is nowhere", func(f *fixture) { f.mirror.Annotations["nodekit.github.io/nodekit-copied-labels"] += ",zone" }, "update metadata-changed", ""},
		{"driver added", func(f *fixture) { f.mirror.Spec.Drivers = nil }, "update driver-added", ""},
		{"drivers: null", func(f *fixture) { f.source.Spec.Drivers = nil }, "update driver-removed", ""},
		{"names that differ in case are two drivers", func(f *fixture) { disk(f).Name = "Disk.example" }, "update driver-added", ""},
		{"count changed", func(f *fixture) { *disk(f).Allocatable.Count = 8 }, "update limit-changed", ""},
		{"count 0 is a limit", func(f *fixture) { f.source.Spec.Drivers[1] = driver("nfs.example", "worker-1", 0) }, "update limit-changed", ""},
		{"nodeID changed", func(f *fixture) { disk(f).NodeID = "i-2" }, "replace-driver driver-changed disk.example", ""},
		{"key swapped", func(f *fixture) { disk(f).TopologyKeys[0] = "rack" }, "replace-driver driver-changed disk.example", ""},
		{"everything at once", func(f *fixture) {
			f.source.Labels["rack"], disk(f).NodeID, f.source.Spec.Drivers[1].TopologyKeys = "r2", "i-2", []string{"zone"}
		}, "update metadata-changed, replace-driver driver-changed disk.example, replace-driver driver-changed nfs.example", ""},

		{"source gone", func(f *fixture) { f.source = nil }, "delete source-gone", ""},
		{"source terminating", func(f *fixture) { f.source.DeletionTimestamp = terminating }, "delete source-gone", ""},
		{"Node gone", func(f *fixture) { f.node = nil }, "delete node-gone", ""},
		{"both gone", func(f *fixture) { f.node, f.source = nil, nil }, "delete node-gone", ""},
		{"deletion under way", func(f *fixture) { f.node, f.mirror.DeletionTimestamp = nil, terminating }, "already-deleted", ""},
		{"no source yet", func(f *fixture) { f.source, f.mirror = nil, nil }, "no-source", ""},
		{"no Node yet", func(f *fixture) { f.node, f.mirror = nil, nil }, "unrelated", ""},
		{"an ordinary node", func(f *fixture) { f.node.Labels, f.mirror.Labels = nil, nil }, "unrelated", ""},
		{"another binding's Node", func(f *fixture) { f.node.Labels[bindingKey], f.mirror = "other", nil }, "unrelated", ""},
		{"another binding's orphan", func(f *fixture) { f.node, f.mirror.Labels[bindingKey] = nil, "other" }, "unrelated", ""},
		{"orphan without the name label", func(f *fixture) { f.node = nil; delete(f.mirror.Labels, nodeNameKey) }, "unrelated", ""},
		{"foreign object and no source", func(f *fixture) { f.source, f.mirror.Labels = nil, nil }, "no-source", ""},

		{"Node of another cluster ID", func(f *fixture) { f.node.Labels[clusterKey], f.mirror = "c2", nil }, "node-mismatch",
			`virtual cluster: Node "vnode-c1-worker-1" does not match this binding: label kubeocean.io/physical-cluster-id is "c2", not "c1"`},
		{"Node without the name label", func(f *fixture) { delete(f.node.Labels, nodeNameKey) }, "node-mismatch", nodeNameKey + " is missing"},
		{"Node lost every label, and the source is gone", func(f *fixture) { f.node.Labels, f.source = nil, nil }, "node-mismatch", managedBy + " is missing"},
		{"Node names an impossible source", func(f *fixture) { f.node.Labels[nodeNameKey], f.source = "Worker_1", nil }, "node-mismatch", `"Worker_1", which cannot be`},
		{"foreign object", func(f *fixture) { f.mirror.Labels = nil }, "foreign-object", `virtual cluster: CSINode "vnode-c1-worker-1" is not`},
		{"another binding's mirror", func(f *fixture) { f.mirror.Labels[bindingKey] = "other" }, "foreign-object", `is "other", not "binding-1"`},
		{"mirror of another source", func(f *fixture) { f.mirror.Labels[nodeNameKey], f.source = "worker-2", nil }, "foreign-object", `is "worker-2", not "worker-1"`},
		{"terminating mirror", func(f *fixture) {
			f.mirror.DeletionTimestamp, f.mirror.Finalizers = terminating, []string{"example.com/hold"}
		}, "mirror-terminating", "example.com/hold"},
		{"the wrong source was read", func(f *fixture) { f.source.Name = "worker-2" }, "unreadable", `got an answer about "worker-2"`},
		{"the wrong mirror was read", func(f *fixture) { f.mirror.Name = "other" }, "unreadable", `got an answer about "other"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := mirrored(t)
			tc.edit(f)
			plan := f.plan(kubeocean(t))
			if got := summary(plan); got != tc.want {
				t.Errorf("plan is %q, want %q", got, tc.want)
			}
			if (plan.Err != nil) != (tc.err != "") || plan.Err != nil && !strings.Contains(plan.Err.Error(), tc.err) {
				t.Errorf("error is %v, want %q", plan.Err, tc.err)
			}
		})
	}
}

func summary(plan csinode.Plan) string {
	if len(plan.Steps) == 0 {
		return string(plan.Reason)
	}
	var steps []string
	for _, s := range plan.Steps {
		steps = append(steps, strings.TrimSpace(fmt.Sprintf("%s %s %s", s.Action, s.Reason, s.Driver)))
	}
	return strings.Join(steps, ", ")
}

func TestUnreadableIsNeverAbsent(t *testing.T) {
	id, resource := kubeocean(t), storagev1.Resource("csinodes")
	for what, err := range map[string]error{
		"nil object, nil error": nil,
		"refused connection":    errors.New("connection refused"),
		"401":                   apierrors.NewUnauthorized("expired"),
		"403":                   apierrors.NewForbidden(resource, "worker-1", errors.New("no")),
		"a proxy's 404":         apierrors.NewGenericServerResponse(http.StatusNotFound, "GET", resource, "worker-1", "<html>", 0, true),
		"resource not served":   &apierrors.StatusError{ErrStatus: metav1.Status{Code: 404, Reason: metav1.StatusReasonNotFound, Details: &metav1.StatusDetails{}}},
		"404 for another name":  apierrors.NewNotFound(resource, "somebody-else"),
	} {
		for object, spoil := range map[string]func(*csinode.State){
			"physical cluster: reading CSINode": func(s *csinode.State) { s.Source = csinode.Observe[storagev1.CSINode](nil, err) },
			"virtual cluster: reading CSINode":  func(s *csinode.State) { s.Mirror = csinode.Observe[storagev1.CSINode](nil, err) },
			"virtual cluster: reading":          func(s *csinode.State) { s.Node = csinode.Observe[corev1.Node](nil, err) },
		} {
			state := mirrored(t).state(id)
			spoil(&state)
			if plan := csinode.Diff(id, state, now); summary(plan) != "unreadable" || !strings.HasPrefix(plan.Err.Error(), object) {
				t.Errorf("%s, %s: plan is %q with error %v", object, what, summary(plan), plan.Err)
			}
		}
	}

	state := mirrored(t).state(id)
	for what, plan := range map[string]csinode.Plan{
		"zero state":    csinode.Diff(id, csinode.State{}, now),
		"nil identity":  csinode.Diff(nil, state, now),
		"zero identity": csinode.Diff(&csinode.Identity{}, state, now),
	} {
		if summary(plan) != "unreadable" || plan.InStep() {
			t.Errorf("%s: plan is %q", what, summary(plan))
		}
	}

	// A typed client returns an empty object beside its error.
	state.Source = csinode.Observe(&storagev1.CSINode{}, fmt.Errorf("wrapped: %w", apierrors.NewNotFound(resource, "worker-1")))
	if got := summary(csinode.Diff(id, state, now)); got != "delete source-gone" {
		t.Errorf("after a true NotFound the plan is %q", got)
	}
}

// The labels and annotations of a mirror outlive every release. A change to this
// file makes running syncers disown or rewrite their mirrors.
func TestStoredFormat(t *testing.T) {
	want, err := os.ReadFile("testdata/mirror.yaml")
	if err != nil {
		t.Fatal(err)
	}
	f := mirrored(t)
	f.mirror.UID, f.mirror.ResourceVersion = "", ""
	got, err := yaml.Marshal(f.mirror)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("a new mirror (-want +got):\n%s", diff)
	}
}

func TestDroppedKeysWithoutARecord(t *testing.T) {
	f := mirrored(t)
	f.mirror.Annotations = maps.Clone(f.source.Annotations)
	f.mirror.Labels["team"], f.mirror.Labels["example.com/tier"] = "theirs", "edited"
	f.last = f.source.DeepCopy()
	f.source.Labels, f.source.Annotations = nil, nil
	f.sync(t, kubeocean(t))
	for key, want := range map[string]bool{"rack": false, "team": true, "example.com/tier": true} {
		if _, got := f.mirror.Labels[key]; got != want {
			t.Errorf("label %s present: %t, want %t", key, got, want)
		}
	}
	if _, ok := f.mirror.Annotations[corev1.MigratedPluginsAnnotationKey]; ok {
		t.Error("the kubelet's annotation outlived the source's")
	}
}

func TestOnePlanConverges(t *testing.T) {
	id := kubeocean(t)
	keys := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "x.io/c", managedBy, nodeNameKey, "nodekit.github.io/nodekit-copied-labels"}), rapid.SampledFrom([]string{"", "a", "b"}))
	drivers := rapid.SliceOfDistinct(rapid.Custom(func(t *rapid.T) storagev1.CSINodeDriver {
		d := driver(rapid.SampledFrom([]string{"a", "A", "b"}).Draw(t, "name"), rapid.SampledFrom([]string{"1", "2"}).Draw(t, "nodeID"),
			rapid.Int32Range(0, 1).Draw(t, "count"), rapid.SliceOfDistinct(rapid.SampledFrom([]string{"rack", "zone"}), rapid.ID).Draw(t, "keys")...)
		if rapid.Bool().Draw(t, "unlimited") {
			d.Allocatable = nil
		}
		return d
	}), func(d storagev1.CSINodeDriver) string { return d.Name })
	unordered := cmp.Options{
		cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare),
		cmpopts.SortSlices(func(a, b storagev1.CSINodeDriver) bool { return a.Name < b.Name }),
	}

	rapid.Check(t, func(rt *rapid.T) {
		f := mirrored(t)
		f.mirror.Labels["theirs"], f.mirror.Annotations["theirs"], f.mirror.Finalizers = "1", "2", []string{"example.com/hold"}
		for range 3 {
			f.source.Labels, f.source.Annotations, f.source.Spec.Drivers = keys.Draw(rt, "labels"), keys.Draw(rt, "annotations"), drivers.Draw(rt, "drivers")
			if rapid.Bool().Draw(rt, "tamper") {
				f.mirror.Spec.Drivers = drivers.Draw(rt, "tampered")
			}
			source, mirror, given := f.source.DeepCopy(), f.mirror.DeepCopy(), f.mirror
			f.sync(t, id)
			if !cmp.Equal(source, f.source) || !cmp.Equal(mirror, given) {
				rt.Fatal("an argument was changed")
			}

			wantLabels := maps.Clone(source.Labels)
			for _, key := range []string{managedBy, bindingKey, clusterKey, nodeNameKey} {
				wantLabels[key] = f.node.Labels[key]
			}
			wantLabels["theirs"] = "1"
			if diff := cmp.Diff(wantLabels, f.mirror.Labels) + cmp.Diff(source.Spec, f.mirror.Spec, unordered); diff != "" {
				rt.Fatalf("-want +got:\n%s", diff)
			}
			for _, key := range []string{"a", "b", "x.io/c", corev1.MigratedPluginsAnnotationKey} {
				want, wanted := source.Annotations[key]
				if got, ok := f.mirror.Annotations[key]; got != want || ok != wanted {
					rt.Fatalf("annotation %s is %q (%t), want %q (%t)", key, got, ok, want, wanted)
				}
			}
			if f.mirror.Annotations["theirs"] != "2" || len(f.mirror.Finalizers) != 1 {
				rt.Fatalf("somebody's annotation or finalizer was lost: %v", f.mirror)
			}
			if plan := f.plan(id); !plan.InStep() {
				rt.Fatalf("the next plan is %q", summary(plan))
			}
		}
	})
}

func TestUnchangedDiffAllocatesNothing(t *testing.T) {
	id := kubeocean(t)
	state := mirrored(t).state(id)
	if n := testing.AllocsPerRun(10, func() { csinode.Diff(id, state, now) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkDiff(b *testing.B) {
	id, f := kubeocean(b), mirrored(b)
	b.Run("unchanged", func(b *testing.B) {
		state := f.state(id)
		for b.Loop() {
			if !csinode.Diff(id, state, now).InStep() {
				b.Fatal("out of step")
			}
		}
	})
	// What a syncer that copies the object and compares it pays.
	b.Run("unchanged-by-copy-and-DeepEqual", func(b *testing.B) {
		for b.Loop() {
			want := f.mirror.DeepCopy()
			want.Spec = *f.source.Spec.DeepCopy()
			maps.Copy(want.Labels, f.source.Labels)
			maps.Copy(want.Annotations, f.source.Annotations)
			if !equality.Semantic.DeepEqual(want, f.mirror) {
				b.Fatal("out of step")
			}
		}
	})
	b.Run("replace-driver", func(b *testing.B) {
		f := mirrored(b)
		f.source.Spec.Drivers[0].NodeID = "i-2"
		state := f.state(id)
		for b.Loop() {
			if csinode.Diff(id, state, now).InStep() {
				b.Fatal("in step")
			}
		}
	})
}

func TestMissingTopologyLabels(t *testing.T) {
	id, f := kubeocean(t), unmirrored()
	f.source.Spec.Drivers[1].TopologyKeys = []string{"rack", "example.com/region"}
	delete(f.node.Labels, "example.com/region")
	f.sync(t, id)
	plan := f.plan(id)
	if diff := cmp.Diff([]string{"example.com/region", "rack"}, plan.MissingTopologyLabels); diff != "" || !plan.InStep() {
		t.Errorf("in step: %t; labels (-want +got):\n%s", plan.InStep(), diff)
	}
}

func TestAPlanKeepsItsNameWhenNothingIsRead(t *testing.T) {
	failure := errors.New("connection refused")
	plan := csinode.Diff(kubeocean(t), csinode.State{
		Node:   csinode.ObserveNamed[corev1.Node](name, nil, failure),
		Mirror: csinode.ObserveNamed[storagev1.CSINode](name, nil, failure),
	}, now)
	if plan.Name != name || plan.Reason != csinode.ReasonUnreadable || !errors.Is(plan.Err, failure) {
		t.Errorf("got %+v", plan)
	}
}
