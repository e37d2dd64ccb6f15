package csinode_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/csinode"
	"github.com/nodekit/nodekit/csinode/syncer"
)

const (
	created = "create 201 disk,nfs"
	removed = "update 200 nfs"
	updated = "update 200 disk,nfs"
)

func driverChanged(t *testing.T, b *binding) {
	b.addMirrored("n1")
	uid := b.mirror("n1").UID
	for _, change := range []func(*storagev1.CSINodeDriver){
		func(d *storagev1.CSINodeDriver) { d.NodeID = "i-2" },
		func(d *storagev1.CSINodeDriver) { d.TopologyKeys = nil },
		func(d *storagev1.CSINodeDriver) { d.TopologyKeys, d.Allocatable = []string{"zone"}, nil },
	} {
		b.editSource("n1", func(s *storagev1.CSINode) { change(&s.Spec.Drivers[0]) })
		b.newSyncer(syncer.Options{}).onceInStep().wrote(removed, updated)
		check(t, b.equal("n1"))
	}
	check(t, unless(b.mirror("n1").UID == uid, "the UID changed"))

	// What a syncer that sends one update gets, and the reason for all of the above.
	_, err := edit(t.Context(), b.mirrors, b.nodeName("n1"), func(m *storagev1.CSINode) { m.Spec.Drivers[0].NodeID = "i-3" })
	check(t, mentions(err, "field is immutable"))
}

// https://github.com/kubernetes/kubernetes/issues/95911
func manyNodesChangeAtOnce(t *testing.T, b *binding) {
	names := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
	b.addMirrored(names...)
	b.changeNodeID(names...)
	b.add("a2", "d2") // a new entry elsewhere would wake the waiting pods, too
	p := b.newSyncer(syncer.Options{Workers: 8})
	p.virtual.inject(request.isWrite, before(func() { time.Sleep(10 * time.Millisecond) })) // a slow server makes an overlap likely
	p.onceInStep()

	writes := p.virtual.seen(request.isWrite)
	check(t, unless(len(writes) == 18, "%d writes", len(writes)))
	for i, w := range writes {
		if len(w.sent.Spec.Drivers) < 2 && (w.verb == "create" || writes[i+1].name != w.name) {
			t.Errorf("write %d left %s without its entry, and the next did not restore it", i, w.name)
		}
	}
	b.awaitEqual(names...)
}

// https://github.com/kubernetes/kubernetes/issues/111007
func onlyTheLimitChanged(t *testing.T, b *binding) {
	b.addMirrored("n1")
	uid := b.mirror("n1").UID
	const refused = "update 422 disk,nfs"
	for _, tc := range []struct {
		change    func(*storagev1.CSINode)
		immutable []string
	}{
		// The keys come in another order, which the server would take for a change.
		{func(s *storagev1.CSINode) { s.Spec.Drivers[0] = driver("disk", "i-1", 8, "zone", "region") }, []string{refused, removed, updated}},
		{func(s *storagev1.CSINode) { s.Spec.Drivers[0].Allocatable, s.Labels = nil, nil }, []string{refused, updated, removed, updated}},
	} {
		b.editSource("n1", tc.change)
		if p := b.newSyncer(syncer.Options{}).onceInStep(); b.virtual.mutableLimits {
			p.wrote(updated)
		} else {
			p.wrote(tc.immutable...)
		}
		check(t, b.equal("n1"))
	}
	check(t, unless(b.mirror("n1").UID == uid, "the UID changed"))
}

// restrict installs an admission policy for one mirror, which every driver d must
// satisfy, and waits until it refuses a driver "other" with the nodeID "bad".
func (b *binding) restrict(n, expression string, operations ...admissionv1.OperationType) {
	b.t.Helper()
	ctx, meta := b.t.Context(), metav1.ObjectMeta{Name: b.nodeName(n)}
	api := b.virtual.admin.AdmissionregistrationV1()
	must(api.ValidatingAdmissionPolicies().Create(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
			ResourceNames: []string{meta.Name},
			RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: operations,
				Rule:       admissionv1.Rule{APIGroups: []string{"storage.k8s.io"}, APIVersions: []string{"v1"}, Resources: []string{"csinodes"}},
			},
		}}},
		Validations: []admissionv1.Validation{{Expression: fmt.Sprintf("object.spec.drivers.all(d, d.name != 'other' && (%s))", expression), Message: "house rule"}},
	}}, metav1.CreateOptions{}))(b.t)
	must(api.ValidatingAdmissionPolicyBindings().Create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}, metav1.CreateOptions{}))(b.t)
	eventually(b.t, "the policy is in force", func() error {
		mirror := b.mirror(n)
		mirror.Spec.Drivers = append(mirror.Spec.Drivers, driver("other", "bad", 1))
		_, err := b.mirrors.Update(ctx, mirror, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return mentions(err, "house rule")
	})
}

func replacementWouldBeDenied(t *testing.T, b *binding) {
	names := []string{"both", "update", "listed", "hidden"}
	b.addMirrored(names...)
	b.restrict("both", "d.name != 'disk' || d.nodeID == 'i-1'", admissionv1.Create, admissionv1.Update)
	b.restrict("update", "d.nodeID != 'i-1x'", admissionv1.Update)
	b.restrict("listed", "d.name in ['disk', 'nfs']", admissionv1.Create, admissionv1.Update)
	b.restrict("hidden", "d.name != 'disk' || d.nodeID == 'i-1'", admissionv1.Update) // no dry run can show this one
	both, update := b.mirror("both"), b.mirror("update")
	b.changeNodeID(names...)

	p := b.newSyncer(syncer.Options{})
	check(t, unless(!p.once().InStep(), "in step"))
	for _, kept := range []*storagev1.CSINode{both, update} {
		b.untouched(kept)
		p.awaitError(kept.Name, "virtual cluster", kept.Name, "keeping the old entry", "house rule")
	}
	check(t, b.equal("listed"))
	p.awaitError(b.nodeName("hidden"), "restored the old entry", "house rule")
	check(t, unless(b.mirror("hidden").Spec.Drivers[0].NodeID == "i-1", "the old entry is not back"))

	// A refused driver holds up no other change to its mirror.
	b.editSource("both", func(s *storagev1.CSINode) { s.Labels["rack"] = "r2" })
	p.once()
	check(t, unless(b.mirror("both").Labels["rack"] == "r2", "the label was held up"))
}

// Restoring the old entry causes events, which must not bring the retry forward.
func restoredEntryIsLeftAlone(t *testing.T, b *binding) {
	b.addMirrored("n1")
	b.restrict("n1", "d.name != 'disk' || d.nodeID != 'i-1x'", admissionv1.Update)
	b.changeNodeID("n1")
	p := b.newSyncer(syncer.Options{DeleteDelay: 100 * time.Millisecond}).start()
	p.awaitAttempts(b.nodeName("n1"), 2)
	p.awaitError(b.nodeName("n1"), "restored the old entry")
	writes := p.virtual.seen(request.isWrite) // three for each attempt
	pause := writes[3].at.Sub(writes[2].at)
	check(t, unless(pause >= 5*time.Second, "the entry was removed again after %v", pause))

	b.changeNodeID("n1")
	b.awaitEqual("n1")
}

// No server stores such a source, but a newer one may accept what this one does not.
func replacementIsInvalid(t *testing.T, b *binding) {
	b.addMirrored("n1")
	id, _ := csinode.Kubeocean(b.clusterID, b.name)
	mirror, node := b.mirror("n1"), csinode.Observe(b.nodes.Get(t.Context(), b.nodeName("n1"), metav1.GetOptions{}))
	for _, bad := range []storagev1.CSINodeDriver{driver("disk", "", 1), driver("disk", "i-1", 1, "zone", "zone"), driver("disk", "i-1", -1, "region", "zone")} {
		source := must(b.sources.Get(t.Context(), b.sourceName("n1"), metav1.GetOptions{}))(t)
		source.Spec.Drivers[0] = bad
		plan := csinode.Diff(id, csinode.State{Node: node, Mirror: csinode.Found(mirror), Source: csinode.Found(source)}, time.Now())
		_, err := csinode.Apply(t.Context(), b.mirrors, plan, nil)
		check(t, unless(apierrors.IsInvalid(err), "error %v", err))
		b.untouched(mirror)
	}
}

// https://github.com/piraeusdatastore/piraeus-operator/pull/243
func crashBetweenTheWrites(t *testing.T, b *binding) {
	b.addMirrored("a", "z")
	uid := b.mirror("z").UID
	b.editSource("z", func(s *storagev1.CSINode) { s.Spec.Drivers[0].TopologyKeys = []string{"rack", "region", "zone"} })
	dying := b.newSyncer(syncer.Options{})
	dying.virtual.inject(between(2, math.MaxInt, request.isWrite), refuse)
	dying.start().awaitError(b.nodeName("z"), csinode.ErrDriverMissing.Error())
	dying.stop()
	check(t, unless(slices.Equal(driverNames(b.mirror("z")), []string{"nfs"}), "the entry was not removed"))

	// The next process knows nothing, yet repairs z before it touches a, even when that takes a while.
	b.changeNodeID("a")
	next := b.newSyncer(syncer.Options{Workers: 4})
	next.virtual.inject(between(1, 4, writeTo(b.nodeName("z"))), answer(503))
	next.start()
	b.awaitEqual("a", "z")
	next.stop()
	const failed = "update 0 nfs,disk"
	next.wrote(failed, failed, failed, failed, "update 200 nfs,disk", removed, updated)
	check(t, unless(b.mirror("z").UID == uid, "the UID changed"))
}

func cancelBetweenTheWrites(t *testing.T, b *binding) {
	b.addMirrored("a", "b")
	b.changeNodeID("a", "b")
	p := b.newSyncer(syncer.Options{})
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	defer cancel()
	p.virtual.inject(request.isWrite, before(cancel))
	check(t, p.Start(ctx))
	p.wrote(removed, updated) // it finished a, and did not begin b
	check(t, b.equal("a"))
	check(t, unless(p.Ready() != nil && p.Start(t.Context()) != nil, "a stopped syncer is ready, or starts again"))
}

func errorBetweenTheWrites(t *testing.T, b *binding) {
	b.addMirrored("a", "b")
	b.changeNodeID("a", "b")
	b.add("c")
	second := b.mirror("b")
	p := b.newSyncer(syncer.Options{})
	removeFault := p.virtual.inject(between(2, math.MaxInt, writeTo(b.nodeName("a"))), answer(500))
	p.start().awaitError(b.nodeName("b"), "postponed until", b.nodeName("a"))
	b.awaitEqual("c")
	p.awaitAttempts(b.nodeName("a"), 3)
	b.untouched(second)
	check(t, unless(errors.Is(p.attempts(b.nodeName("a"))[2].Err, csinode.ErrDriverMissing), "the retries are not urgent"))
	removeFault()
	b.awaitEqual("a", "b")
}

func replyLost(t *testing.T, b *binding) {
	b.add("n1")
	for _, tc := range []struct {
		change func()
		lose   int
		want   []string
	}{
		{func() {}, 1, []string{created}},
		{func() { b.editSource("n1", func(s *storagev1.CSINode) { s.Labels = nil }) }, 1, []string{updated}},
		{func() { b.changeNodeID("n1") }, 2, []string{removed, updated}},
		{func() { b.changeNodeID("n1") }, 1, []string{removed, "update 200 nfs,disk"}},
		{func() { b.deleteNode("n1") }, 1, []string{"delete 200"}},
	} {
		tc.change()
		p := b.newSyncer(syncer.Options{})
		p.virtual.inject(between(tc.lose, tc.lose, request.isWrite), loseReply)
		p.onceInStep().wrote(tc.want...)
	}
	check(t, b.absent("n1"))
}

func passingErrors(t *testing.T, b *binding) {
	hang := func(_ request, forward func() (*http.Response, error)) (*http.Response, error) {
		time.Sleep(3100 * time.Millisecond)
		return forward() // by now its deadline has passed
	}
	b.add("409", "429", "500", "hang", "ok")
	p := b.newSyncer(syncer.Options{Workers: 2, RequestTimeout: 3 * time.Second})
	for n, f := range map[string]fault{"409": answer(409), "429": answer(429), "500": answer(500)} {
		p.virtual.inject(writeTo(b.nodeName(n)), f)
	}
	p.virtual.inject(between(1, 1, writeTo(b.nodeName("hang"))), hang)
	p.start()
	b.awaitEqual("ok")
	p.awaitAttempts(b.nodeName("409"), 1) // it ended, so the re-reading is bounded
	p.awaitAttempts(b.nodeName("429"), 2)
	p.awaitAttempts(b.nodeName("500"), 3)
	p.awaitAttempts(b.nodeName("hang"), 1)
	p.virtual.removeFaults()
	b.awaitEqual("409", "429", "500", "hang")

	check(t, mentions(p.attempts(b.nodeName("hang"))[0].Err, "deadline exceeded"))
	pause := func(n string, i int) time.Duration {
		writes := p.virtual.seen(writeTo(b.nodeName(n)))
		return writes[i+1].at.Sub(writes[i].at)
	}
	check(t, unless(pause("429", 0) >= time.Second, "retried a 429 after %v", pause("429", 0)))
	check(t, unless(pause("500", 1) >= 400*time.Millisecond, "retried a second 500 after %v", pause("500", 1)))
}

func lastingErrors(t *testing.T, b *binding) {
	b.addMirrored("403", "422")
	b.add("ok")
	b.changeNodeID("403")
	forbidden, invalid := b.mirror("403"), b.mirror("422")
	// The source's annotations are just within the server's limit, so the mirror's are not.
	b.editSource("422", func(s *storagev1.CSINode) {
		s.Annotations = map[string]string{"big": fmt.Sprintf("%0*d", 256<<10-len("big"), 0)}
	})
	p := b.newSyncer(syncer.Options{})
	p.virtual.inject(func(r request) bool { return r.verb == "update" && r.name == forbidden.Name }, answer(403))
	p.start()
	b.awaitEqual("ok")
	p.awaitError(forbidden.Name, "virtual cluster", forbidden.Name, "injected 403")
	p.awaitError(invalid.Name, "virtual cluster", invalid.Name, "Too long")
	check(t, unless(p.Ready() == nil && p.Status().Failing == 2, "ready: %v, status %+v", p.Ready(), p.Status()))

	p.awaitAttempts(invalid.Name, 2)
	writes := p.virtual.seen(writeTo(invalid.Name))
	check(t, unless(writes[1].at.Sub(writes[0].at) >= 5*time.Second, "a lasting error was retried at once"))
	b.untouched(forbidden)
	b.untouched(invalid)
	b.deleteSource("422") // it is large, and would slow the other scenarios' lists
	b.awaitAbsent("422")
	eventually(t, "one failure is left", func() error { return unless(p.Status().Failing == 1, "%+v", p.Status()) })
}
