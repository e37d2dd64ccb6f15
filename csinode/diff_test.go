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
	disk := func(w *world) *storagev1.CSINodeDriver { return &w.source.Spec.Drivers[0] }
	terminating := &metav1.Time{Time: now}
	for _, tc := range []struct {
		name string
		edit func(*world)
		want string // the steps, or else the reason
		err  string
	}{
		{"unchanged", func(*world) {}, "in-step", ""},
		{"order of drivers and keys", func(w *world) {
			slices.Reverse(disk(w).TopologyKeys)
			slices.Reverse(w.source.Spec.Drivers)
		}, "in-step", ""},
		{"nil against empty", func(w *world) {
			w.source.Spec.Drivers[1].TopologyKeys = []string{}
			w.source.Spec.Drivers[1].Allocatable = &storagev1.VolumeNodeResources{}
		}, "in-step", ""},
		{"old timestamp", func(w *world) { w.mirror.Annotations["kubeocean.io/last-sync-time"] = "yesterday" }, "in-step", ""},
		{"no bookkeeping at all", func(w *world) { w.mirror.Annotations = maps.Clone(w.source.Annotations) }, "in-step", ""},
		{"others' keys", func(w *world) { w.mirror.Labels["team"], w.mirror.Annotations["note"] = "a", "b" }, "in-step", ""},
		{"source that is itself a mirror", func(w *world) {
			w.source.Labels[clusterKey], w.source.Annotations["nodekit.github.io/nodekit-copied-labels"] = "deeper", "x"
		}, "in-step", ""},
		{"terminating Node", func(w *world) { w.node.DeletionTimestamp = terminating }, "in-step", ""},

		{"no mirror", func(w *world) { w.mirror = nil }, "create mirror-missing", ""},
		{"new label with an empty value", func(w *world) { w.source.Labels["empty"] = "" }, "update metadata-changed", ""},
		{"dropped label", func(w *world) { delete(w.source.Labels, "rack") }, "update metadata-changed", ""},
		{"source re-created", func(w *world) { w.source.UID = "another" }, "update metadata-changed", ""},
		{"wrong bookkeeping", func(w *world) { w.mirror.Annotations["kubeocean.io/physical-cluster-name"] = "x" }, "update metadata-changed", ""},
		{"record lists a key that is nowhere", func(w *world) { w.mirror.Annotations["nodekit.github.io/nodekit-copied-labels"] += ",zone" }, "update metadata-changed", ""},
		{"driver added", func(w *world) { w.mirror.Spec.Drivers = nil }, "update driver-added", ""},
		{"drivers: null", func(w *world) { w.source.Spec.Drivers = nil }, "update driver-removed", ""},
		{"names that differ in case are two drivers", func(w *world) { disk(w).Name = "Disk.example" }, "update driver-added", ""},
		{"count changed", func(w *world) { *disk(w).Allocatable.Count = 8 }, "update limit-changed", ""},
		{"count 0 is a limit", func(w *world) { w.source.Spec.Drivers[1] = driver("nfs.example", "worker-1", 0) }, "update limit-changed", ""},
		{"nodeID changed", func(w *world) { disk(w).NodeID = "i-2" }, "replace-driver driver-changed disk.example", ""},
		{"key swapped", func(w *world) { disk(w).TopologyKeys[0] = "rack" }, "replace-driver driver-changed disk.example", ""},
		{"everything at once", func(w *world) {
			w.source.Labels["rack"], disk(w).NodeID, w.source.Spec.Drivers[1].TopologyKeys = "r2", "i-2", []string{"zone"}
		}, "update metadata-changed, replace-driver driver-changed disk.example, replace-driver driver-changed nfs.example", ""},

		{"source gone", func(w *world) { w.source = nil }, "delete source-gone", ""},
		{"source terminating", func(w *world) { w.source.DeletionTimestamp = terminating }, "delete source-gone", ""},
		{"Node gone", func(w *world) { w.node = nil }, "delete node-gone", ""},
		{"both gone", func(w *world) { w.node, w.source = nil, nil }, "delete node-gone", ""},
		{"deletion under way", func(w *world) { w.node, w.mirror.DeletionTimestamp = nil, terminating }, "already-deleted", ""},
		{"no source yet", func(w *world) { w.source, w.mirror = nil, nil }, "no-source", ""},
		{"no Node yet", func(w *world) { w.node, w.mirror = nil, nil }, "unrelated", ""},
		{"an ordinary node", func(w *world) { w.node.Labels, w.mirror.Labels = nil, nil }, "unrelated", ""},
		{"another binding's Node", func(w *world) { w.node.Labels[bindingKey], w.mirror = "other", nil }, "unrelated", ""},
		{"another binding's orphan", func(w *world) { w.node, w.mirror.Labels[bindingKey] = nil, "other" }, "unrelated", ""},
		{"orphan without the name label", func(w *world) { w.node = nil; delete(w.mirror.Labels, nodeNameKey) }, "unrelated", ""},
		{"foreign object and no source", func(w *world) { w.source, w.mirror.Labels = nil, nil }, "no-source", ""},

		{"Node of another cluster ID", func(w *world) { w.node.Labels[clusterKey], w.mirror = "c2", nil }, "node-mismatch",
			`virtual cluster: Node "vnode-c1-worker-1" does not match this binding: label kubeocean.io/physical-cluster-id is "c2", not "c1"`},
		{"Node without the name label", func(w *world) { delete(w.node.Labels, nodeNameKey) }, "node-mismatch", nodeNameKey + " is missing"},
		{"Node lost every label, and the source is gone", func(w *world) { w.node.Labels, w.source = nil, nil }, "node-mismatch", managedBy + " is missing"},
		{"Node names an impossible source", func(w *world) { w.node.Labels[nodeNameKey], w.source = "Worker_1", nil }, "node-mismatch", `"Worker_1", which cannot be`},
		{"foreign object", func(w *world) { w.mirror.Labels = nil }, "foreign-object", `virtual cluster: CSINode "vnode-c1-worker-1" is not`},
		{"another binding's mirror", func(w *world) { w.mirror.Labels[bindingKey] = "other" }, "foreign-object", `is "other", not "binding-1"`},
		{"mirror of another source", func(w *world) { w.mirror.Labels[nodeNameKey], w.source = "worker-2", nil }, "foreign-object", `is "worker-2", not "worker-1"`},
		{"terminating mirror", func(w *world) {
			w.mirror.DeletionTimestamp, w.mirror.Finalizers = terminating, []string{"example.com/hold"}
		}, "mirror-terminating", "example.com/hold"},
		{"the wrong source was read", func(w *world) { w.source.Name = "worker-2" }, "unreadable", `got an answer about "worker-2"`},
		{"the wrong mirror was read", func(w *world) { w.mirror.Name = "other" }, "unreadable", `got an answer about "other"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := mirrored(t)
			tc.edit(w)
			plan := w.plan(kubeocean(t))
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
	w := mirrored(t)
	w.mirror.UID, w.mirror.ResourceVersion = "", ""
	got, err := yaml.Marshal(w.mirror)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("a new mirror (-want +got):\n%s", diff)
	}
}

func TestDroppedKeysWithoutARecord(t *testing.T) {
	w := mirrored(t)
	w.mirror.Annotations = maps.Clone(w.source.Annotations)
	w.mirror.Labels["team"], w.mirror.Labels["example.com/tier"] = "theirs", "edited"
	w.last = w.source.DeepCopy()
	w.source.Labels, w.source.Annotations = nil, nil
	w.sync(t, kubeocean(t))
	for key, want := range map[string]bool{"rack": false, "team": true, "example.com/tier": true} {
		if _, got := w.mirror.Labels[key]; got != want {
			t.Errorf("label %s present: %t, want %t", key, got, want)
		}
	}
	if _, ok := w.mirror.Annotations[corev1.MigratedPluginsAnnotationKey]; ok {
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
		w := mirrored(t)
		w.mirror.Labels["theirs"], w.mirror.Annotations["theirs"], w.mirror.Finalizers = "1", "2", []string{"example.com/hold"}
		for range 3 {
			w.source.Labels, w.source.Annotations, w.source.Spec.Drivers = keys.Draw(rt, "labels"), keys.Draw(rt, "annotations"), drivers.Draw(rt, "drivers")
			if rapid.Bool().Draw(rt, "tamper") {
				w.mirror.Spec.Drivers = drivers.Draw(rt, "tampered")
			}
			source, mirror, given := w.source.DeepCopy(), w.mirror.DeepCopy(), w.mirror
			w.sync(t, id)
			if !cmp.Equal(source, w.source) || !cmp.Equal(mirror, given) {
				rt.Fatal("an argument was changed")
			}

			wantLabels := maps.Clone(source.Labels)
			for _, key := range []string{managedBy, bindingKey, clusterKey, nodeNameKey} {
				wantLabels[key] = w.node.Labels[key]
			}
			wantLabels["theirs"] = "1"
			if diff := cmp.Diff(wantLabels, w.mirror.Labels) + cmp.Diff(source.Spec, w.mirror.Spec, unordered); diff != "" {
				rt.Fatalf("-want +got:\n%s", diff)
			}
			for _, key := range []string{"a", "b", "x.io/c", corev1.MigratedPluginsAnnotationKey} {
				want, wanted := source.Annotations[key]
				if got, ok := w.mirror.Annotations[key]; got != want || ok != wanted {
					rt.Fatalf("annotation %s is %q (%t), want %q (%t)", key, got, ok, want, wanted)
				}
			}
			if w.mirror.Annotations["theirs"] != "2" || len(w.mirror.Finalizers) != 1 {
				rt.Fatalf("somebody's annotation or finalizer was lost: %v", w.mirror)
			}
			if plan := w.plan(id); !plan.InStep() {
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
	id, w := kubeocean(b), mirrored(b)
	b.Run("unchanged", func(b *testing.B) {
		state := w.state(id)
		for b.Loop() {
			if !csinode.Diff(id, state, now).InStep() {
				b.Fatal("out of step")
			}
		}
	})
	// What a syncer that copies the object and compares it pays.
	b.Run("unchanged-by-copy-and-DeepEqual", func(b *testing.B) {
		for b.Loop() {
			want := w.mirror.DeepCopy()
			want.Spec = *w.source.Spec.DeepCopy()
			maps.Copy(want.Labels, w.source.Labels)
			maps.Copy(want.Annotations, w.source.Annotations)
			if !equality.Semantic.DeepEqual(want, w.mirror) {
				b.Fatal("out of step")
			}
		}
	})
	b.Run("replace-driver", func(b *testing.B) {
		w := mirrored(b)
		w.source.Spec.Drivers[0].NodeID = "i-2"
		state := w.state(id)
		for b.Loop() {
			if csinode.Diff(id, state, now).InStep() {
				b.Fatal("in step")
			}
		}
	})
}

func TestMissingTopologyLabels(t *testing.T) {
	id, w := kubeocean(t), unmirrored()
	w.source.Spec.Drivers[1].TopologyKeys = []string{"rack", "example.com/region"}
	delete(w.node.Labels, "example.com/region")
	w.sync(t, id)
	plan := w.plan(id)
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
