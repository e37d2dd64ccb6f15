package syncer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/nodekit/nodekit/csinode"
)

// These tests send no request. The syncer meets real servers in internal/e2e/csinode.

func newOffline(opts Options) (*Syncer, field.ErrorList) {
	id, _ := csinode.Kubeocean("c1", "b1")
	client := kubernetes.New(nil)
	return New(client, client, id, opts)
}

func TestNew(t *testing.T) {
	s, errs := newOffline(Options{})
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	if s.opts.Workers != 1 || s.opts.Resync != 300*time.Second {
		t.Errorf("defaults: %+v", s.opts)
	}
	if s.Ready() == nil || s.Status() != (Status{}) {
		t.Error("ready before Start")
	}
	if _, err := s.SyncMirror(t.Context(), "../nodes"); err == nil || !strings.Contains(err.Error(), "cannot be the name of a Node") {
		t.Errorf("an impossible name: %v", err)
	}

	_, errs = New(nil, nil, nil, Options{Workers: -1, Resync: -1, RequestTimeout: -1, MaxMissingSources: -1, DeleteDelay: -1})
	var got []string
	for _, err := range errs {
		got = append(got, err.Field)
	}
	if want := []string{"physical", "virtual", "id", "Workers", "Resync", "RequestTimeout", "MaxMissingSources", "DeleteDelay"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want faults in %v", errs, want)
	}
}

func TestMassDeleteLimit(t *testing.T) {
	for _, tc := range []struct {
		nodes, missing, limit int
		held                  bool
	}{
		{1, 1, 0, false}, {2, 1, 0, false}, {2, 2, 0, true}, {4, 3, 0, false}, {5, 4, 0, true},
		{100, 50, 0, false}, {100, 51, 0, true},
		{100, 2, 2, false}, {100, 3, 2, true}, {2, 2, 2, false},
	} {
		if got := (sourceCount{nodes: tc.nodes, missing: tc.missing}).exceeds(tc.limit); got != tc.held {
			t.Errorf("%+v: held is %t", tc, got)
		}
	}
}

func TestBackoff(t *testing.T) {
	forbidden := apierrors.NewForbidden(storagev1.Resource("csinodes"), "n", errors.New("no"))
	for _, tc := range []struct {
		err     error
		earlier int
		want    time.Duration
	}{
		{context.DeadlineExceeded, 0, 200 * time.Millisecond},
		{context.DeadlineExceeded, 3, 1600 * time.Millisecond},
		{context.DeadlineExceeded, 1000, 5 * time.Minute},
		{fmt.Errorf("wrapped: %w", apierrors.NewTooManyRequests("busy", 7)), 0, 7 * time.Second},
		{forbidden, 0, 5 * time.Second},
		{errors.Join(forbidden, csinode.ErrDriverMissing), 0, 50 * time.Millisecond},
		{csinode.ErrDriverMissing, 1000, 5 * time.Second},
		{ErrMassDelete, 1000, 30 * time.Second},
	} {
		var delays []time.Duration
		for range 20 {
			delays = append(delays, backoff(tc.err, tc.earlier))
		}
		if least, most := slices.Min(delays), slices.Max(delays); least < tc.want || most > tc.want*12/10 || least == most {
			t.Errorf("%v after %d failures: %v to %v, want %v with jitter", tc.err, tc.earlier, least, most, tc.want)
		}
	}
}

func TestAMissingDriverJumpsTheQueue(t *testing.T) {
	r := newRetries()
	queue := r.queue()
	defer queue.ShutDown()
	r.failed("failed", errors.New("timeout"))
	r.failed("lacking", csinode.ErrDriverMissing)
	for _, name := range []string{"new", "failed", "lacking"} {
		queue.Add(name)
	}
	for _, want := range []string{"lacking", "new", "failed"} {
		if got, _ := queue.Get(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestStateStore(t *testing.T) {
	var m stateStore
	stopped, stop := context.WithCancel(t.Context())
	stop()
	err := m.with(t.Context(), "busy", func(n *mirrorState) {
		n.cacheStale = true
		if m.with(stopped, "busy", func(*mirrorState) {}) == nil {
			t.Error("two callers worked on one mirror")
		}
		if err := m.with(t.Context(), "other", func(*mirrorState) {}); err != nil {
			t.Error(err)
		}
	})
	if got := m.names(); err != nil || !slices.Equal(got, []string{"busy"}) {
		t.Errorf("remembers %v, error %v", got, err)
	}
}

// BenchmarkResync is one periodic pass over 5,000 mirrors that are in step.
func BenchmarkResync(b *testing.B) {
	s, errs := newOffline(Options{Logger: slog.New(slog.DiscardHandler)})
	if len(errs) > 0 {
		b.Fatal(errs)
	}
	store := func(indexers cache.Indexers) cache.Indexer {
		return cache.NewIndexer(cache.MetaNamespaceKeyFunc, indexers)
	}
	v := &view{id: s.id, sources: store(nil), nodes: store(nodeIndexers(s.id)), mirrors: store(nil)}
	spec := storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: "disk.example", NodeID: "i-1", TopologyKeys: []string{"zone"}}}}
	for i := range 5000 {
		source := fmt.Sprint("worker-", i)
		meta := metav1.ObjectMeta{Name: "vnode-" + source, Labels: map[string]string{
			"kubeocean.io/managed-by": "kubeocean", "kubeocean.io/cluster-binding": "b1",
			"kubeocean.io/physical-cluster-id": "c1", "kubeocean.io/physical-node-name": source,
		}}
		if err := errors.Join(
			v.sources.Add(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: source}, Spec: spec}),
			v.nodes.Add(&corev1.Node{ObjectMeta: meta}),
			v.mirrors.Add(&storagev1.CSINode{ObjectMeta: meta, Spec: spec}),
		); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		for _, name := range v.names(s.mirrors.names()) {
			if result := s.sync(b.Context(), v, name); result.Plan.Reason != csinode.ReasonInStep {
				b.Fatal(result)
			}
		}
	}
}
