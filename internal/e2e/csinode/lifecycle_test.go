package csinode_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
)

func sourceHasNoDrivers(t *testing.T, b *binding) {
	b.add("n1")
	b.editSource("n1", func(s *storagev1.CSINode) { s.Spec.Drivers = nil })
	b.newSyncer(syncer.Options{}).onceInStep().wrote("create 201")
	b.editSource("n1", func(s *storagev1.CSINode) { s.Spec = b.newSource("n1").Spec })
	b.newSyncer(syncer.Options{}).onceInStep().wrote(updated)
	b.editSource("n1", func(s *storagev1.CSINode) { s.Spec.Drivers = nil })
	b.newSyncer(syncer.Options{}).onceInStep().onceInStep().wrote("update 200")
	check(t, b.equal("n1"))
}

func physicalNodeRecreated(t *testing.T, b *binding) {
	b.addMirrored("n1")
	uid := b.mirror("n1").UID
	p := b.newSyncer(syncer.Options{}).start(b.nodeName("n1"))
	p.physical.freeze()
	b.deleteSource("n1")
	b.addSource("n1")
	p.physical.cutWatches() // the delete event comes late, when the name is taken again
	b.awaitEqual("n1")
	p.stop()
	check(t, unless(b.mirror("n1").UID == uid && len(p.virtual.seen(request.isWrite)) == 1, "writes: %q", p.virtual.writes()))
}

// https://github.com/kubernetes/kubernetes/issues/120063
func virtualNodeRecreated(t *testing.T, b *binding) {
	b.addMirrored("n1")
	p := b.newSyncer(syncer.Options{}).start(b.nodeName("n1"))
	b.deleteNode("n1")
	b.awaitAbsent("n1")
	b.addNode("n1")
	b.awaitEqual("n1")
	b.deleteMirror("n1")
	b.awaitEqual("n1")
	b.deleteNode("n1")
	b.addNode("n1")
	b.awaitEqual("n1")
	owned := p.virtual.seen(func(r request) bool { return r.sent != nil && len(r.sent.OwnerReferences) > 0 })
	check(t, unless(len(owned) == 0, "an owner was sent: %v", owned))
}

// https://github.com/loft-sh/vcluster/issues/773
func virtualNodeLateRelabelledOrTerminating(t *testing.T, b *binding) {
	b.addSource("n1")
	p := b.newSyncer(syncer.Options{}).start()
	b.addNode("n1")
	b.awaitEqual("n1")

	for key, value := range b.labels("n1") {
		mirror := b.mirror("n1")
		b.editNode("n1", func(n *corev1.Node) { delete(n.Labels, key) })
		p.awaitError(mirror.Name, "virtual cluster: Node", key+" is missing")
		attempts := len(p.attempts(mirror.Name))
		b.editSource("n1", func(s *storagev1.CSINode) { s.Labels["rack"] += "x" })
		b.editNode("n1", func(n *corev1.Node) { n.Labels["nudge"] += "x" })
		p.awaitAttempts(mirror.Name, attempts+1)
		b.untouched(mirror)
		b.editNode("n1", func(n *corev1.Node) { n.Labels[key] = value })
		b.awaitEqual("n1")
	}

	b.editNode("n1", func(n *corev1.Node) { n.Finalizers = []string{"kubeocean.io/vnode"} })
	b.deleteNode("n1")
	b.changeNodeID("n1")
	b.awaitEqual("n1")
	check(t, unless(len(p.virtual.seen(verb("delete"))) == 0, "the mirror was deleted while its Node drained"))
	b.editNode("n1", func(n *corev1.Node) { n.Finalizers = nil })
	b.awaitAbsent("n1")
}

func twoBindings(t *testing.T, b *binding) {
	b.addMirrored("n1")
	ours := b.mirror("n1")

	// Another cluster ID and Node for the same physical name: a mirror of its own.
	other := newBinding(t, b.physical, b.virtual)
	labels := other.labels("n1")
	labels[nodeNameKey] = b.sourceName("n1")
	other.addNodeAs(other.nodeName("n1"), labels)
	other.newSyncer(syncer.Options{}).onceInStep().wrote(created)

	// The same cluster ID under another binding: the name clashes.
	clash := newBinding(t, b.physical, b.virtual)
	clash.clusterID = b.clusterID
	clash.newSyncer(syncer.Options{}).onceInStep().wrote()
	b.deleteNode("n1")
	clash.newSyncer(syncer.Options{}).onceInStep().wrote()
	clash.addNode("n1")
	p := clash.newSyncer(syncer.Options{})
	p.once()
	p.awaitError(ours.Name, "is not this binding's", b.name)
	_, err := p.DeleteMirror(t.Context(), ours.Name)
	check(t, err)
	p.wrote()
	b.untouched(ours)
}

func foreignObjectHasTheName(t *testing.T, b *binding) {
	b.add("n1")
	foreign := b.create(b.mirrors, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: b.nodeName("n1")}})
	p := b.newSyncer(syncer.Options{}).start()
	p.awaitError(foreign.Name, "virtual cluster: CSINode", foreign.Name, "managed-by is missing")
	p.wrote()
	b.deleteMirror("n1")
	b.awaitEqual("n1")
}

func mirrorEditedOrDeleted(t *testing.T, b *binding) {
	b.addMirrored("n1")
	p := b.newSyncer(syncer.Options{}).start(b.nodeName("n1"))
	b.deleteMirror("n1")
	b.awaitEqual("n1")
	b.editMirror("n1", func(m *storagev1.CSINode) {
		m.Labels["rack"], m.Labels["theirs"], m.Annotations["theirs"] = "edited", "1", "2"
		m.Spec.Drivers = []storagev1.CSINodeDriver{driver("stray", "x", 1)}
	})
	b.awaitEqual("n1")
	p.stop()

	b.editSource("n1", func(s *storagev1.CSINode) { s.Labels, s.Annotations = nil, nil })
	b.newSyncer(syncer.Options{}).onceInStep()
	check(t, b.equal("n1"))
	mirror := b.mirror("n1")
	check(t, unless(mirror.Labels["theirs"] == "1" && mirror.Annotations["theirs"] == "2", "others' keys were lost"))
}

func mirrorTerminating(t *testing.T, b *binding) {
	b.addMirrored("n1")
	b.editMirror("n1", func(m *storagev1.CSINode) { m.Finalizers = []string{"example.com/hold"} })
	b.deleteMirror("n1")
	b.changeNodeID("n1")
	p := b.newSyncer(syncer.Options{}).start()
	p.awaitError(b.nodeName("n1"), "example.com/hold")
	b.add("later")
	b.awaitEqual("later")
	asked := p.virtual.seen(func(r request) bool { return r.name == b.nodeName("n1") })
	check(t, unless(len(asked) == 0, "requests while waiting: %v", asked))
	b.editMirror("n1", func(m *storagev1.CSINode) { m.Finalizers = nil })
	b.awaitEqual("n1")
}

// https://github.com/loft-sh/vcluster/issues/1288
// https://github.com/loft-sh/vcluster/issues/51
func namesThatCannotBeValid(t *testing.T, b *binding) {
	long := strings.Repeat("n", 70-len(b.sourceName("")))
	const dotted = "node-0001-rack-00017.dc1.storage.example-company.internal" // cut and hashed, it would hold ".-"
	p := b.newSyncer(syncer.Options{}).start()
	b.addSource(long)
	defer b.deleteSource(long)
	b.add(dotted)
	b.awaitEqual(dotted)
	eventually(t, "the long name is logged", func() error {
		return mentions(p.log.String(), "physical cluster", b.sourceName(long), "70 bytes")
	})
	check(t, mentions(p.once().Unmirrorable[b.sourceName(long)], "at most 63"))

	mirror := b.mirror(dotted)
	b.editNode(dotted, func(n *corev1.Node) { n.Labels[nodeNameKey] = "Not_A_Name" })
	p.awaitError(mirror.Name, "virtual cluster: Node", mirror.Name, `"Not_A_Name", which cannot be`)
	p.wrote(created)
}

func restartResyncAndTakeover(t *testing.T, b *binding) {
	b.addMirrored("ours")

	// As Kubeocean leaves it, but for the order of drivers and keys, and an empty allocatable.
	source := b.addSource("taken")
	b.addNode("taken")
	old := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: b.nodeName("taken"), Labels: b.labels("taken"), Annotations: map[string]string{
		"kubeocean.io/last-sync-time": "2025-01-01T08:00:00+08:00", nodeNameKey: source.Name, uidKey: string(source.UID),
	}}, Spec: source.Spec}
	maps.Copy(old.Labels, source.Labels)
	maps.Copy(old.Annotations, source.Annotations)
	old.Spec.Drivers[1].Allocatable = &storagev1.VolumeNodeResources{}
	slices.Reverse(old.Spec.Drivers[0].TopologyKeys)
	slices.Reverse(old.Spec.Drivers)
	b.create(b.mirrors, old)

	b.newSyncer(syncer.Options{}).onceInStep().wrote()
	p := b.newSyncer(syncer.Options{Resync: 50 * time.Millisecond}).start()
	p.awaitAttempts(b.nodeName("ours"), 3)
	p.awaitAttempts(old.Name, 3)
	p.wrote()
	check(t, unless(len(p.virtual.seen(verb("get")))+len(p.physical.seen(verb("get"))) == 0, "a resync read from a server"))

	// It has no record of copied keys, yet loses the one that its source drops.
	b.editSource("taken", func(s *storagev1.CSINode) { s.Labels = nil })
	p.stopAfter(func() error { return unless(b.mirror("taken").Labels["rack"] == "", "the label is still there") })
	check(t, unless(len(p.virtual.seen(request.isWrite)) == 1, "writes: %q", p.virtual.writes()))
	mirror := b.mirror("taken")
	check(t, unless(cmp.Equal(old.Spec, mirror.Spec) && mirror.Annotations["kubeocean.io/physical-cluster-name"] == b.name, "%v", mirror))
}

func (p *testSyncer) stopAfter(condition func() error) {
	p.t.Helper()
	eventually(p.t, "the syncer has done its work", condition)
	p.stop()
}

func nodeControllerCallsDirectly(t *testing.T, b *binding) {
	name := "vnode-" + b.clusterID + "-any-name"
	b.addNodeAs(name, b.labels("n1"))
	p := b.newSyncer(syncer.Options{})
	result := must(p.SyncMirror(t.Context(), name))(t)
	check(t, unless(result.Plan.Reason == csinode.ReasonNoSource, "reason %s", result.Plan.Reason))
	b.addSource("n1")
	must(p.SyncMirror(t.Context(), name))(t)
	must(p.SyncMirror(t.Context(), name))(t)
	p.physical.inject(everything, refuse) // a binding is often torn down because its cluster is gone
	must(p.DeleteMirror(t.Context(), name))(t)
	must(p.DeleteMirror(t.Context(), name))(t)
	p.wrote(created, "delete 200")
	check(t, b.nodes.Delete(t.Context(), name, metav1.DeleteOptions{}))

	// A running syncer does not undo the call, until the Node is asked for or is a new one.
	b.addMirrored("n2")
	p = b.newSyncer(syncer.Options{}).start(b.nodeName("n2"))
	must(p.DeleteMirror(t.Context(), b.nodeName("n2")))(t)
	b.create(b.mirrors, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: b.nodeName("later"), Labels: b.labels("later")}})
	b.awaitAbsent("later") // so the earlier event on the same watch has been handled
	check(t, b.absent("n2"))
	must(p.SyncMirror(t.Context(), b.nodeName("n2")))(t)
	check(t, b.equal("n2"))
	must(p.DeleteMirror(t.Context(), b.nodeName("n2")))(t)
	b.deleteNode("n2")
	b.addNode("n2")
	b.awaitEqual("n2")
}

// Without a label for it, a physical name may be longer than 63 bytes.
func anotherProtocol(t *testing.T, b *binding) {
	id, errs := csinode.NewIdentity(csinode.Protocol{
		Labels:     map[string]string{"example.com/mirror-of": b.clusterID},
		NodeLabels: map[string]string{"example.com/tenant": b.clusterID},
		SourceName: func(virtual string) string { return strings.TrimPrefix(virtual, "vnode-") },
	})
	check(t, errs.ToAggregate())
	long := strings.Repeat("n", 70)
	b.addSource(long)
	defer b.deleteSource(long)
	b.addNodeAs(b.nodeName(long), map[string]string{"example.com/tenant": b.clusterID})
	p := b.newSyncerAs(id, syncer.Options{}).start(b.nodeName(long))
	if diff := cmp.Diff(map[string]string{"example.com/mirror-of": b.clusterID, "rack": "r1"}, b.mirror(long).Labels); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}
	b.deleteNode(long)
	p.stopAfter(func() error { return b.absent(long) })
}
