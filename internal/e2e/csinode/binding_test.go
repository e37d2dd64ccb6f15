package csinode_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	typedstoragev1 "k8s.io/client-go/kubernetes/typed/storage/v1"
	"k8s.io/client-go/util/retry"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
)

const (
	bindingKey  = "kubeocean.io/cluster-binding"
	clusterKey  = "kubeocean.io/physical-cluster-id"
	nodeNameKey = "kubeocean.io/physical-node-name"
	uidKey      = "kubeocean.io/physical-csinode-uid"
)

var bindings atomic.Int64

// binding is one scenario's share of the servers, seen as an administrator. Its
// methods take a short name n for the source ID-n and the virtual Node vnode-ID-n.
type binding struct {
	t                 tester
	physical, virtual *server
	clusterID, name   string
	sources, mirrors  typedstoragev1.CSINodeInterface
	nodes             typedcorev1.NodeInterface
}

func newBinding(t tester, physical, virtual *server) *binding {
	i := bindings.Add(1)
	return &binding{
		t: t, physical: physical, virtual: virtual, clusterID: fmt.Sprint("c", i), name: fmt.Sprint("binding-", i),
		sources: physical.admin.StorageV1().CSINodes(), mirrors: virtual.admin.StorageV1().CSINodes(), nodes: virtual.admin.CoreV1().Nodes(),
	}
}

func (b *binding) sourceName(n string) string { return b.clusterID + "-" + n }
func (b *binding) nodeName(n string) string   { return "vnode-" + b.sourceName(n) }

func (b *binding) labels(n string) map[string]string {
	return map[string]string{"kubeocean.io/managed-by": "kubeocean", bindingKey: b.name, clusterKey: b.clusterID, nodeNameKey: b.sourceName(n)}
}

func driver(name, nodeID string, count int32, keys ...string) storagev1.CSINodeDriver {
	return storagev1.CSINodeDriver{Name: name, NodeID: nodeID, TopologyKeys: keys, Allocatable: &storagev1.VolumeNodeResources{Count: &count}}
}

// newSource is what a kubelet writes, with a label besides.
func (b *binding) newSource(n string) *storagev1.CSINode {
	return &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{
			Name:            b.sourceName(n),
			Labels:          map[string]string{"rack": "r1"},
			Annotations:     map[string]string{corev1.MigratedPluginsAnnotationKey: "kubernetes.io/aws-ebs"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: b.sourceName(n), UID: "aaa"}},
		},
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver("disk", "i-1", 64, "region", "zone"), {Name: "nfs", NodeID: n}}},
	}
}

func (b *binding) create(client typedstoragev1.CSINodeInterface, object *storagev1.CSINode) *storagev1.CSINode {
	b.t.Helper()
	return must(client.Create(b.t.Context(), object, metav1.CreateOptions{}))(b.t)
}

func (b *binding) addSource(n string) *storagev1.CSINode { return b.create(b.sources, b.newSource(n)) }

func (b *binding) addNode(n string) {
	b.t.Helper()
	b.addNodeAs(b.nodeName(n), b.nodeLabels(n))
}

// nodeLabels has a label for each of a source's topology keys.
func (b *binding) nodeLabels(n string) map[string]string {
	labels := b.labels(n)
	labels["region"], labels["zone"] = "r", "z"
	return labels
}

func (b *binding) addNodeAs(name string, labels map[string]string) {
	b.t.Helper()
	must(b.nodes.Create(b.t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}, metav1.CreateOptions{}))(b.t)
}

// add creates sources and virtual Nodes.
func (b *binding) add(names ...string) {
	b.t.Helper()
	for _, n := range names {
		b.addSource(n)
		b.addNode(n)
	}
}

// addMirrored creates their mirrors too.
func (b *binding) addMirrored(names ...string) {
	b.t.Helper()
	b.add(names...)
	b.newSyncer(syncer.Options{}).onceInStep()
}

type editor[T any] interface {
	Get(context.Context, string, metav1.GetOptions) (*T, error)
	Update(context.Context, *T, metav1.UpdateOptions) (*T, error)
}

func edit[T any](ctx context.Context, client editor[T], name string, change func(*T)) (result *T, err error) {
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	err = retry.RetryOnConflict(backoff, func() error {
		object, err := client.Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			change(object)
			result, err = client.Update(ctx, object, metav1.UpdateOptions{})
		}
		return err
	})
	return result, err
}

// editSource changes a source. Like a kubelet it first removes the entries that
// change, so to show a syncer only the end state, freeze its watch or start it later.
func (b *binding) editSource(n string, change func(*storagev1.CSINode)) {
	b.t.Helper()
	old := must(b.sources.Get(b.t.Context(), b.sourceName(n), metav1.GetOptions{}))(b.t)
	next := old.DeepCopy()
	change(next)
	old.Spec.Drivers = slices.DeleteFunc(old.Spec.Drivers, func(d storagev1.CSINodeDriver) bool {
		return slices.ContainsFunc(next.Spec.Drivers, func(e storagev1.CSINodeDriver) bool { return e.Name == d.Name && !cmp.Equal(d, e) })
	})
	next.ResourceVersion = must(b.sources.Update(b.t.Context(), old, metav1.UpdateOptions{}))(b.t).ResourceVersion
	must(b.sources.Update(b.t.Context(), next, metav1.UpdateOptions{}))(b.t)
}

func (b *binding) changeNodeID(names ...string) {
	b.t.Helper()
	for _, n := range names {
		b.editSource(n, func(s *storagev1.CSINode) { s.Spec.Drivers[0].NodeID += "x" })
	}
}

func (b *binding) editMirror(n string, change func(*storagev1.CSINode)) *storagev1.CSINode {
	b.t.Helper()
	return must(edit(b.t.Context(), b.mirrors, b.nodeName(n), change))(b.t)
}

func (b *binding) editNode(n string, change func(*corev1.Node)) {
	b.t.Helper()
	must(edit(b.t.Context(), b.nodes, b.nodeName(n), change))(b.t)
}

func (b *binding) deleteSource(names ...string) {
	b.t.Helper()
	for _, n := range names {
		check(b.t, b.sources.Delete(b.t.Context(), b.sourceName(n), metav1.DeleteOptions{}))
	}
}

func (b *binding) deleteNode(n string) {
	b.t.Helper()
	check(b.t, b.nodes.Delete(b.t.Context(), b.nodeName(n), metav1.DeleteOptions{}))
}

func (b *binding) deleteMirror(n string) {
	b.t.Helper()
	check(b.t, b.mirrors.Delete(b.t.Context(), b.nodeName(n), metav1.DeleteOptions{}))
}

func (b *binding) mirror(n string) *storagev1.CSINode {
	b.t.Helper()
	return must(b.mirrors.Get(b.t.Context(), b.nodeName(n), metav1.GetOptions{}))(b.t)
}

// equal compares a mirror with its source, without the code under test.
func (b *binding) equal(n string) error {
	source, err := b.sources.Get(b.t.Context(), b.sourceName(n), metav1.GetOptions{})
	if err != nil {
		return err
	}
	mirror, err := b.mirrors.Get(b.t.Context(), b.nodeName(n), metav1.GetOptions{})
	if err != nil {
		return err
	}
	labels := b.labels(n)
	maps.Copy(labels, source.Labels)
	diff := cmp.Diff(source.Spec, mirror.Spec, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare),
		cmpopts.SortSlices(func(a, b storagev1.CSINodeDriver) bool { return a.Name < b.Name }))
	diff += cmp.Diff(labels, mirror.Labels, cmpopts.IgnoreMapEntries(func(key, _ string) bool { return key == "theirs" }))
	copied := maps.Clone(mirror.Annotations)
	maps.DeleteFunc(copied, func(key, _ string) bool {
		return key == "theirs" || strings.HasPrefix(key, "kubeocean.io/") || strings.HasPrefix(key, "nodekit.github.io/nodekit-")
	})
	diff += cmp.Diff(source.Annotations, copied, cmpopts.EquateEmpty())
	diff += cmp.Diff(string(source.UID), mirror.Annotations[uidKey]) + cmp.Diff(0, len(mirror.OwnerReferences))
	return unless(diff == "", "%s (-source +mirror):\n%s", mirror.Name, diff)
}

func (b *binding) absent(n string) error {
	_, err := b.mirrors.Get(b.t.Context(), b.nodeName(n), metav1.GetOptions{})
	return unless(apierrors.IsNotFound(err), "%s is not gone (error: %v)", b.nodeName(n), err)
}

func (b *binding) awaitEqual(names ...string) {
	b.t.Helper()
	for _, n := range names {
		eventually(b.t, "the mirror equals its source", func() error { return b.equal(n) })
	}
}

func (b *binding) awaitAbsent(n string) {
	b.t.Helper()
	eventually(b.t, "the mirror is gone", func() error { return b.absent(n) })
}

// untouched fails if an object has changed since it was read.
func (b *binding) untouched(before *storagev1.CSINode) {
	b.t.Helper()
	if now := must(b.mirrors.Get(b.t.Context(), before.Name, metav1.GetOptions{}))(b.t); now.ResourceVersion != before.ResourceVersion {
		b.t.Fatalf("%s was written (-before +after):\n%s", before.Name, cmp.Diff(before, now))
	}
}

// testSyncer is a syncer with interceptors on both its clients.
type testSyncer struct {
	*syncer.Syncer
	t                 tester
	physical, virtual *interceptor
	log               lockedBuffer
	stop              func()

	mu      sync.Mutex
	results map[string][]syncer.Result
}

func (b *binding) newSyncer(opts syncer.Options) *testSyncer {
	b.t.Helper()
	id, errs := csinode.Kubeocean(b.clusterID, b.name)
	check(b.t, errs.ToAggregate())
	return b.newSyncerAs(id, opts)
}

func (b *binding) newSyncerAs(id *csinode.Identity, opts syncer.Options) *testSyncer {
	b.t.Helper()
	p := &testSyncer{t: b.t, physical: &interceptor{}, virtual: &interceptor{}, results: map[string][]syncer.Result{}}
	if opts.DeleteDelay == 0 {
		opts.DeleteDelay = time.Millisecond
	}
	opts.Logger = slog.New(slog.NewTextHandler(&p.log, nil))
	opts.OnResult = func(r syncer.Result) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.results[r.Plan.Name] = append(p.results[r.Plan.Name], r)
	}
	mirrors, errs := syncer.New(p.physical.client(b.physical.asPhysical.config), p.virtual.client(b.virtual.asVirtual.config), id, opts)
	check(b.t, errs.ToAggregate())
	p.Syncer = mirrors
	b.t.Cleanup(func() {
		if b.t.Failed() {
			b.t.Logf("a syncer's writes: %q\nits log:\n%s", p.virtual.writes(), p.log.String())
		}
	})
	return p
}

// launch starts the syncer. Unless a scenario says otherwise it resyncs after
// five minutes, so whatever a scenario sees it do, it does because of an event.
func (p *testSyncer) launch() *testSyncer {
	ctx, cancel := context.WithCancel(p.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- p.Start(ctx) }()
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			p.t.Errorf("Start: %v", err)
		}
	})
	p.t.Cleanup(p.stop)
	return p
}

// start also waits until it is ready, and has made a first attempt on the named Nodes.
func (p *testSyncer) start(nodeNames ...string) *testSyncer {
	p.t.Helper()
	eventually(p.t, "the syncer is ready", p.launch().Ready)
	for _, name := range nodeNames {
		p.awaitAttempts(name, 1)
	}
	return p
}

func (p *testSyncer) attempts(nodeName string) []syncer.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.results[nodeName])
}

func (p *testSyncer) awaitAttempts(nodeName string, n int) {
	p.t.Helper()
	eventually(p.t, "the syncer has looked at "+nodeName, func() error {
		return unless(len(p.attempts(nodeName)) >= n, "fewer than %d attempts", n)
	})
}

// awaitError waits until the latest attempt failed with all these words.
func (p *testSyncer) awaitError(nodeName string, words ...string) {
	p.t.Helper()
	eventually(p.t, "the syncer reports "+nodeName, func() error {
		attempts := p.attempts(nodeName)
		if len(attempts) == 0 {
			return errors.New("no attempt")
		}
		return mentions(attempts[len(attempts)-1].Err, words...)
	})
}

func mentions(text any, words ...string) error {
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(text), word) {
			return fmt.Errorf("%q is missing from: %v", word, text)
		}
	}
	return nil
}

func (p *testSyncer) once() syncer.Report {
	p.t.Helper()
	return must(p.Once(p.t.Context()))(p.t)
}

func (p *testSyncer) onceInStep() *testSyncer {
	p.t.Helper()
	for _, result := range p.once().Results {
		if !result.InStep() {
			p.t.Fatalf("%s is out of step: %v", result.Plan.Name, result.Err)
		}
	}
	return p
}

func (p *testSyncer) wrote(want ...string) {
	p.t.Helper()
	if diff := cmp.Diff(want, p.virtual.writes()); diff != "" {
		p.t.Fatalf("writes (-want +got):\n%s", diff)
	}
}
