package csinode_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
)

// https://github.com/googlecloudrobotics/core/pull/69
func staleVirtualCache(t *testing.T, b *binding) {
	b.addMirrored("edited", "deleted", "taken")
	p := b.newSyncer(syncer.Options{}).start(b.nodeName("edited"), b.nodeName("deleted"), b.nodeName("taken"))
	p.virtual.freeze()
	relabel := func(n, rack string) { b.editSource(n, func(s *storagev1.CSINode) { s.Labels["rack"] = rack }) }

	b.editMirror("edited", func(m *storagev1.CSINode) { m.Labels["theirs"] = "1" })
	relabel("edited", "r2")
	b.awaitEqual("edited")
	relabel("edited", "r1") // now the frozen copy looks right, and is not
	b.awaitEqual("edited")
	check(t, unless(b.mirror("edited").Labels["theirs"] == "1", "the edit was lost"))

	b.deleteMirror("deleted")
	relabel("deleted", "r2")
	b.awaitEqual("deleted")

	taken := b.editMirror("taken", func(m *storagev1.CSINode) { m.Labels[bindingKey] = "other" })
	relabel("taken", "r2")
	p.awaitError(taken.Name, "is not this binding's")
	b.untouched(taken)
	// A server may find the object gone before or after it compares the UID.
	gone := p.virtual.writes()[3]
	check(t, unless(gone == "update 404 disk,nfs" || gone == "update 409 disk,nfs", "the write to a deleted mirror: %s", gone))
	p.wrote("update 409 disk,nfs", updated, updated, gone, created, "update 409 disk,nfs")
}

func ownerChangesJustBeforeAWrite(t *testing.T, b *binding) {
	b.addMirrored("delete", "replace")
	b.deleteNode("delete")
	b.changeNodeID("replace")
	p := b.newSyncer(syncer.Options{})
	for _, n := range []string{"delete", "replace"} {
		p.virtual.inject(writeTo(b.nodeName(n)), before(func() {
			_, err := edit(t.Context(), b.mirrors, b.nodeName(n), func(m *storagev1.CSINode) { m.Labels[bindingKey] = "other" })
			if err != nil {
				t.Error(err)
			}
		}))
	}
	p.once()
	p.wrote("delete 409", "update 409 nfs")
}

func staleSourceOrNodeCache(t *testing.T, b *binding) {
	// The source cache has not seen a source that exists, with its mirror.
	p := b.newSyncer(syncer.Options{}).start()
	p.physical.freeze()
	b.addMirrored("n1")
	eventually(t, "the live source was found", func() error {
		attempts := p.attempts(b.nodeName("n1"))
		return unless(len(attempts) > 0 && attempts[len(attempts)-1].Plan.Reason == csinode.ReasonInStep, "attempts: %v", attempts)
	})
	p.stop()
	p.wrote()

	// The Node cache has not seen a Node that exists.
	p = b.newSyncer(syncer.Options{})
	p.virtual.inject(func(r request) bool { return r.verb == "watch" && r.resource == "nodes" }, refuse)
	p.launch().awaitAttempts(b.nodeName("n1"), 1)
	b.addMirrored("n2")
	p.awaitAttempts(b.nodeName("n2"), 1)
	check(t, mentions(p.Ready(), "virtual cluster: watching Nodes", "refused"))
	p.stop()
	p.wrote()
}

func staleSourceCacheLacksADriver(t *testing.T, b *binding) {
	b.addMirrored("n1")
	name := b.nodeName("n1")
	p := b.newSyncer(syncer.Options{}).start(name)
	p.physical.freeze()
	b.editSource("n1", func(s *storagev1.CSINode) { s.Spec.Drivers = append(s.Spec.Drivers, driver("new", "i-1", 1)) })
	must(p.SyncMirror(t.Context(), name))(t)
	p.awaitAttempts(name, 3) // the third follows the mirror's event
	p.wrote("update 200 disk,nfs,new")
}

// https://github.com/loft-sh/vcluster/issues/863
func sourceCannotBeListed(t *testing.T, b *binding) {
	b.addMirrored("n1", "orphan")
	b.deleteNode("orphan")
	b.add("new")
	for cause, f := range map[string]fault{"refused": refuse, "401": answer(401), "403": answer(403), "404": answer(404), "unexpected EOF": cutShort} {
		p := b.newSyncer(syncer.Options{})
		p.physical.inject(everything, f)
		_, err := p.Once(t.Context())
		check(t, mentions(err, "physical cluster: listing CSINodes", cause))
		p.wrote()
	}

	p := b.newSyncer(syncer.Options{})
	p.physical.inject(between(1, 1, everything), answer(404))
	p.physical.inject(everything, answer(403))
	p.launch()
	eventually(t, "the syncer says why it is not ready", func() error { return mentions(p.Ready(), "physical cluster: listing CSINodes", "403") })
	check(t, mentions(p.log.String(), "physical cluster: listing CSINodes: injected 404"))
	p.wrote()
	p.physical.removeFaults()
	eventually(t, "the syncer is ready", p.Ready)
	b.awaitEqual("n1", "new")
	b.awaitAbsent("orphan")
}

func sourceBecomesUnreachable(t *testing.T, b *binding) {
	b.addMirrored("n1", "n2")
	mirror := b.mirror("n1")
	p := b.newSyncer(syncer.Options{}).start()

	// The cache says that the source is gone, and only a proxy confirms it.
	removeFault := p.physical.inject(verb("get"), func(request, func() (*http.Response, error)) (*http.Response, error) {
		response := reply(http.StatusNotFound, "no route")
		response.Header.Set("Content-Type", "text/plain")
		return response, nil
	})
	b.deleteSource("n1")
	p.awaitError(mirror.Name, "physical cluster: reading CSINode", b.sourceName("n1"))

	p.physical.inject(everything, refuse)
	removeFault()
	p.physical.cutWatches()
	eventually(t, "the syncer is not ready", func() error { return mentions(p.Ready(), "physical cluster", "CSINodes", "refused") })
	p.awaitError(mirror.Name, "physical cluster", "refused")
	p.wrote()

	p.physical.removeFaults()
	eventually(t, "the syncer is ready", p.Ready)
	b.awaitAbsent("n1")
}

func sourceListIsEmpty(t *testing.T, b *binding) {
	b.addMirrored("a", "b", "c", "d", "orphan")
	b.deleteSource("a", "b", "c", "d", "orphan")
	b.deleteNode("orphan")
	p := b.newSyncer(syncer.Options{})
	p.once()
	p.wrote("delete 200") // the mirror that has no Node
	p.awaitError(b.nodeName("a"), "virtual cluster", "mass deletion held", "4 of 4 virtual Nodes")
	_, err := p.SyncMirror(t.Context(), b.nodeName("a"))
	check(t, unless(errors.Is(err, syncer.ErrMassDelete), "a direct call: %v", err))

	p = b.newSyncer(syncer.Options{MaxMissingSources: 2}).start()
	p.awaitError(b.nodeName("d"), "mass deletion held")
	p.wrote()
	b.addSource("a") // a restore goes on, and what is left is within the limit
	b.addSource("b")
	b.awaitAbsent("c")
	b.awaitEqual("a", "b")
	b.awaitAbsent("d")
	p.stop()

	b.deleteSource("a", "b")
	b.newSyncer(syncer.Options{AllowMassDelete: true}).onceInStep().wrote("delete 200", "delete 200")
}

func sourcesVanishInABurst(t *testing.T, b *binding) {
	names := []string{"a", "b", "c", "d", "e"}
	b.addMirrored(names...)
	p := b.newSyncer(syncer.Options{Workers: 4, DeleteDelay: 2 * time.Second}).start()
	p.physical.freeze() // so that the burst is one, however slow the machine
	b.deleteSource(names...)
	p.physical.cutWatches()
	for _, n := range names {
		p.awaitError(b.nodeName(n), "5 of 5")
	}
	p.wrote()
	check(t, unless(p.Status().MissingSources == 5, "%+v", p.Status()))
}

func sourceDeletedWhileDown(t *testing.T, b *binding) {
	// Kubeocean cuts and hashes a long name, so the source's cannot be read from it.
	hashed := "vnode-" + b.clusterID + "-nnnnnnnnnnnnnnnnnnn-106adff88eee16e15545eb0ef17f4874"
	b.addSource("long")
	b.addNodeAs(hashed, b.labels("long"))
	b.addMirrored("both", "kept")
	b.deleteSource("long", "both")
	b.deleteNode("both")

	p := b.newSyncer(syncer.Options{}).start(hashed, b.nodeName("both"), b.nodeName("kept"))
	p.wrote("delete 200", "delete 200")
	check(t, unless(p.attempts(hashed)[0].Plan.Source == b.sourceName("long"), "the source's name was not recovered"))
	check(t, b.equal("kept"))
}

// https://github.com/kubernetes-sigs/vsphere-csi-driver/issues/3261
func watchExpiry(t *testing.T, b *binding) {
	b.addMirrored("node", "source", "mirror", "changed", "brief")
	b.deleteMirror("brief")
	b.deleteSource("brief")
	p := b.newSyncer(syncer.Options{}).start(b.nodeName("source"))

	// This mirror comes and goes while the watch is dead, so no event ever tells of it.
	p.virtual.freeze()
	b.addSource("brief")
	b.awaitEqual("brief")
	b.deleteMirror("brief")

	p.physical.freeze()
	b.deleteNode("node")
	b.deleteSource("source")
	b.deleteMirror("mirror")
	b.changeNodeID("changed")
	p.physical.expireWatches()
	p.virtual.expireWatches()
	b.awaitAbsent("node")
	b.awaitAbsent("source")
	b.awaitEqual("mirror", "changed", "brief")
	check(t, unless(len(p.physical.seen(verb("list"))) > 1, "there was no new list"))
}

func serverStopsAnswering(t *testing.T, b *binding) {
	b.add("a", "b", "c", "d")
	p := b.newSyncer(syncer.Options{})
	p.virtual.inject(afterFirstWrite(), refuse)
	report, err := p.Once(t.Context())
	check(t, mentions(err, "virtual cluster: stopped answering", "refused"))
	check(t, unless(len(report.Results) == 4 && report.Results[0].InStep(), "report: %v", report.Results))
	check(t, mentions(report.Results[3].Err, b.nodeName("d"), "was not written", "stopped answering"))
	p.wrote(created, "create 0 disk,nfs")
}
