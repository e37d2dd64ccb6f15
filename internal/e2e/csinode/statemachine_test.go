package csinode_test

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/nodekit/nodekit/csinode/syncer"
)

// stateMachine edits both clusters under a running syncer, breaks its connections
// and kills it. Whenever the faults end, the mirrors must come to equal their
// sources, with no foreign object written and nothing left for a further pass.
// A single pass whose reads fail must count every node, and call none in step that is not.
func stateMachine(t *testing.T, shared *binding) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{binding: newBinding(t, shared.physical, shared.virtual)}
		for _, n := range []string{"a", "b", "c"} {
			m.modelNodes = append(m.modelNodes, &modelNode{n: n, source: true, node: true})
			m.add(n)
		}
		defer m.clear()
		m.syncer = m.newSyncer(m.options(t)).start()
		defer func() { m.syncer.stop() }()

		t.Repeat(map[string]func(*rapid.T){
			"edit source": m.editSource, "change driver": m.changeDriver, "add or delete source": m.toggleSource,
			"add or delete Node": m.toggleNode, "relabel Node": m.relabelNode,
			"tamper with mirror": m.tamper, "add or delete foreign object": m.toggleForeign,
			"fail requests": m.failRequests, "break watches": m.breakWatches, "crash after a write": m.crash, "restart": m.restart,
			"take over before a write": m.takeOverBeforeAWrite, "sync ahead of the source cache": m.syncAheadOfSourceCache,
			"one pass with failed reads": m.passWithFailedReads,
			"await convergence": func(t *rapid.T) {
				if rapid.IntRange(0, 2).Draw(t, "await") == 0 {
					m.awaitConvergence()
				}
			},
			"": func(*rapid.T) { m.checkForeign() },
		})
		m.awaitConvergence()
	})
}

type model struct {
	*binding
	syncer     *testSyncer
	frozen     []*interceptor
	modelNodes []*modelNode
}

// modelNode is the expected state of one node.
type modelNode struct {
	n                         string
	source, node, mislabelled bool
	foreign                   *storagev1.CSINode // somebody's object under the mirror's name
	marked                    types.UID          // the mirror that somebody gave a label
}

func (m *model) options(t *rapid.T) syncer.Options {
	return syncer.Options{Workers: rapid.IntRange(1, 3).Draw(t, "workers"), AllowMassDelete: true}
}

func (m *model) pick(t *rapid.T) *modelNode {
	return m.modelNodes[rapid.IntRange(0, len(m.modelNodes)-1).Draw(t, "node")]
}

func (m *model) pickWithSource(t *rapid.T) *modelNode {
	s := m.pick(t)
	if !s.source {
		m.addSource(s.n)
		s.source = true
	}
	return s
}

var (
	anyKeys   = rapid.MapOf(rapid.SampledFrom([]string{"rack", "example.com/tier"}), rapid.SampledFrom([]string{"", "x", "y"}))
	anyDriver = rapid.Custom(func(t *rapid.T) storagev1.CSINodeDriver {
		d := driver(rapid.SampledFrom([]string{"disk", "Disk", "nfs"}).Draw(t, "name"), rapid.SampledFrom([]string{"i-1", "i-2"}).Draw(t, "nodeID"),
			rapid.Int32Range(0, 2).Draw(t, "count"), rapid.SliceOfDistinct(rapid.SampledFrom([]string{"region", "zone"}), rapid.ID).Draw(t, "keys")...)
		if rapid.Bool().Draw(t, "unlimited") {
			d.Allocatable = nil
		}
		return d
	})
	anyDrivers = rapid.SliceOfDistinct(anyDriver, func(d storagev1.CSINodeDriver) string { return d.Name })
)

func (m *model) editSource(t *rapid.T) {
	labels, annotations, drivers := anyKeys.Draw(t, "labels"), anyKeys.Draw(t, "annotations"), anyDrivers.Draw(t, "drivers")
	m.binding.editSource(m.pickWithSource(t).n, func(s *storagev1.CSINode) { s.Labels, s.Annotations, s.Spec.Drivers = labels, annotations, drivers })
}

// changeDriver stops the syncer meanwhile, or it would follow the kubelet's two
// steps and never have to replace an entry itself.
func (m *model) changeDriver(t *rapid.T) {
	s, onlyLimit := m.pickWithSource(t), rapid.Bool().Draw(t, "only the limit")
	m.syncer.stop()
	m.binding.editSource(s.n, func(source *storagev1.CSINode) {
		for i := range source.Spec.Drivers {
			if d := &source.Spec.Drivers[i]; onlyLimit {
				d.Allocatable = &storagev1.VolumeNodeResources{Count: new(rapid.Int32Range(3, 9).Draw(t, "count"))}
			} else {
				d.NodeID += "x"
			}
		}
	})
	m.syncer, m.frozen = m.newSyncer(m.options(t)), nil
	switch rapid.IntRange(0, 2).Draw(t, "trouble") {
	case 1:
		m.failRequests(t)
	case 2:
		m.crash(t)
	}
	m.syncer.launch().awaitAttemptOrFault()
}

// awaitAttemptOrFault lets a new syncer get to work, so that restarts are not all that a run tests.
func (p *testSyncer) awaitAttemptOrFault() {
	eventually(p.t, "the syncer has started", func() error {
		return unless(p.Ready() == nil && p.Status().Queued == 0 || p.log.String() != "" && p.Ready() != nil, "%v", p.Ready())
	})
}

func (m *model) toggleSource(t *rapid.T) {
	s := m.pick(t)
	if s.source = !s.source; s.source {
		m.addSource(s.n)
	} else {
		m.deleteSource(s.n)
	}
}

func (m *model) toggleNode(t *rapid.T) {
	s := m.pick(t)
	if s.node, s.mislabelled = !s.node, false; s.node {
		m.addNode(s.n)
	} else {
		m.deleteNode(s.n)
	}
}

func (m *model) relabelNode(t *rapid.T) {
	s := m.pick(t)
	key := rapid.SampledFrom([]string{bindingKey, clusterKey, nodeNameKey}).Draw(t, "key")
	if !s.node {
		return
	}
	s.mislabelled = !s.mislabelled
	m.editNode(s.n, func(n *corev1.Node) {
		if n.Labels = m.labels(s.n); s.mislabelled {
			delete(n.Labels, key)
		}
	})
}

func (m *model) tamper(t *rapid.T) {
	s, how := m.pick(t), rapid.SampledFrom([]string{"delete", "drivers", "label", "their label", "take over"}).Draw(t, "how")
	if s.foreign != nil {
		return
	}
	var edited *storagev1.CSINode
	var err error
	if how == "delete" {
		err = m.mirrors.Delete(t.Context(), m.nodeName(s.n), metav1.DeleteOptions{})
	} else {
		edited, err = edit(t.Context(), m.mirrors, m.nodeName(s.n), func(mirror *storagev1.CSINode) {
			switch _, hasRack := mirror.Labels["rack"]; {
			case how == "drivers":
				mirror.Spec.Drivers = []storagev1.CSINodeDriver{driver("stray", "x", 1)}
			case how == "label" && hasRack:
				mirror.Labels["rack"] = "edited"
			case how == "their label":
				mirror.Labels["theirs"] = "1"
			case how == "take over":
				mirror.Labels[bindingKey] = "other"
			}
		})
	}
	if apierrors.IsNotFound(err) {
		return
	}
	check(t, err)
	switch how {
	case "their label":
		s.marked = edited.UID
	case "take over":
		s.foreign = edited
	}
}

func (m *model) toggleForeign(t *rapid.T) {
	s := m.pick(t)
	if s.foreign != nil {
		m.checkForeign()
		m.deleteMirror(s.n)
		s.foreign = nil
		return
	}
	foreign, err := m.mirrors.Create(t.Context(), &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: m.nodeName(s.n)}}, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		s.foreign = must(foreign, err)(t)
	}
}

// mirrored gives a node a mirror that is in step, and leaves no fault in place.
func (m *model) mirrored(t *rapid.T) *modelNode {
	s := m.pickWithSource(t)
	if s.foreign != nil {
		m.deleteMirror(s.n)
	}
	if !s.node {
		m.addNode(s.n)
	} else if s.mislabelled {
		m.editNode(s.n, func(n *corev1.Node) { n.Labels = m.labels(s.n) })
	}
	s.node, s.mislabelled, s.foreign = true, false, nil
	m.awaitConvergence()
	must(m.syncer.SyncMirror(t.Context(), m.nodeName(s.n)))(t) // waits for a write that is under way
	return s
}

// takeOverBeforeAWrite changes a mirror's owner between the syncer's read and its
// write. Independent steps almost never meet in that window.
func (m *model) takeOverBeforeAWrite(t *rapid.T) {
	write := rapid.SampledFrom([]string{"delete", "update"}).Draw(t, "write")
	s := m.mirrored(t)
	var taken atomic.Pointer[storagev1.CSINode]
	ctx, name := t.Context(), m.nodeName(s.n)
	removeFault := m.syncer.virtual.inject(func(r request) bool { return r.isWrite() && r.verb == write && r.name == name },
		func(_ request, forward func() (*http.Response, error)) (*http.Response, error) {
			mirror, err := edit(ctx, m.mirrors, name, func(mirror *storagev1.CSINode) { mirror.Labels[bindingKey] = "other" })
			if err == nil {
				defer taken.CompareAndSwap(nil, mirror)
			}
			return forward()
		})
	defer removeFault()
	if write == "delete" {
		m.deleteNode(s.n)
		s.node = false
	} else {
		m.binding.editSource(s.n, func(source *storagev1.CSINode) {
			source.Labels = map[string]string{"version": source.ResourceVersion}
		})
	}
	eventually(t, "the syncer has tried to "+write, func() error { return unless(taken.Load() != nil, "it has not") })
	s.foreign = taken.Load()
}

// syncAheadOfSourceCache makes a mirror whose source the cache has not seen. Converging
// later would hide a deletion in between, so this looks at the mirror's UID.
func (m *model) syncAheadOfSourceCache(t *rapid.T) {
	s := m.mirrored(t)
	m.deleteSource(s.n)
	m.awaitAbsent(s.n)
	m.syncer.physical.freeze()
	defer m.syncer.physical.cutWatches()
	m.addSource(s.n)
	name := m.nodeName(s.n)
	must(m.syncer.SyncMirror(t.Context(), name))(t)
	uid, attempts := m.mirror(s.n).UID, len(m.syncer.attempts(name))
	m.editNode(s.n, func(n *corev1.Node) { n.Labels["version"] = n.ResourceVersion })
	m.syncer.awaitAttempts(name, attempts+1)
	check(t, unless(m.mirror(s.n).UID == uid, "%s was deleted because of a stale cache", name))
}

func (m *model) pickInterceptor(t *rapid.T) *interceptor {
	if rapid.IntRange(0, 2).Draw(t, "cluster") == 2 {
		return m.syncer.physical
	}
	return m.syncer.virtual
}

func (m *model) failRequests(t *rapid.T) {
	faults := map[string]fault{"lost reply": loseReply, "refused": refuse, "500": answer(500), "409": answer(409), "404": answer(404), "cut short": cutShort}
	f := faults[rapid.SampledFrom([]string{"lost reply", "refused", "500", "409", "404", "cut short"}).Draw(t, "fault")]
	first := rapid.IntRange(1, 8).Draw(t, "first")
	m.pickInterceptor(t).inject(between(first, first+rapid.IntRange(0, 2).Draw(t, "more"), func(r request) bool { return r.name != "" }), f)
}

func (m *model) breakWatches(t *rapid.T) {
	switch transport := m.pickInterceptor(t); rapid.SampledFrom([]string{"freeze", "cut", "expire"}).Draw(t, "how") {
	case "freeze":
		transport.freeze()
		m.frozen = append(m.frozen, transport)
	case "cut":
		transport.cutWatches()
	case "expire":
		transport.expireWatches()
	}
}

// crash lets one more write through and refuses the rest, as if the process had died.
func (m *model) crash(*rapid.T) {
	m.syncer.virtual.inject(between(2, math.MaxInt, request.isWrite), refuse)
}

func (m *model) restart(t *rapid.T) {
	m.syncer.stop()
	m.syncer, m.frozen = m.newSyncer(m.options(t)).start(), nil
}

// passWithFailedReads stops the running syncer, so that the pass is the only writer,
// and changes a source so that there is something to read again.
func (m *model) passWithFailedReads(t *rapid.T) {
	m.syncer.stop()
	s := m.pickWithSource(t)
	m.binding.editSource(s.n, func(source *storagev1.CSINode) {
		source.Spec.Drivers = []storagev1.CSINodeDriver{driver("disk", "i-"+source.ResourceVersion, 1)}
	})

	pass := m.newSyncer(m.options(t))
	faults := map[string]fault{"403": answer(403), "404": answer(404), "500": answer(500), "refused": refuse}
	f := faults[rapid.SampledFrom([]string{"403", "404", "500", "refused"}).Draw(t, "fault")]
	switch rapid.SampledFrom([]string{"virtual", "between two writes", "mirrors", "physical"}).Draw(t, "reads") {
	case "virtual":
		pass.virtual.inject(verb("get"), f)
	case "between two writes":
		pass.virtual.inject(afterFirstWrite(), f)
	case "mirrors":
		pass.virtual.inject(func(r request) bool { return r.verb == "get" && r.resource == "csinodes" }, f)
	case "physical":
		pass.physical.inject(verb("get"), f)
	}
	report, _ := pass.Once(t.Context()) // an early end must leave a true report too
	m.checkReport(report)
	m.restart(t)
}

// checkReport compares a report with the servers.
func (m *model) checkReport(report syncer.Report) {
	for _, s := range m.modelNodes {
		i := slices.IndexFunc(report.Results, func(r syncer.Result) bool { return r.Plan.Name == m.nodeName(s.n) })
		switch {
		case s.mislabelled:
		case i < 0:
			check(m.t, unless(!s.node, "%s is not in the report", m.nodeName(s.n)))
			if s.foreign == nil {
				check(m.t, m.absent(s.n))
			}
		case !report.Results[i].InStep():
			check(m.t, unless(report.Results[i].Err != nil && !report.InStep(), "%s is out of step with no error", m.nodeName(s.n)))
		case s.source && s.node:
			check(m.t, m.equal(s.n))
		case s.foreign == nil:
			check(m.t, m.absent(s.n))
		}
	}
}

func (m *model) checkForeign() {
	for _, s := range m.modelNodes {
		if s.foreign != nil {
			m.untouched(s.foreign)
		}
	}
}

func (m *model) awaitConvergence() {
	m.syncer.physical.removeFaults()
	m.syncer.virtual.removeFaults()
	for _, transport := range m.frozen {
		transport.expireWatches()
	}
	m.frozen = nil

	// A syncer whose caches lag may still undo a state that looks settled, so the
	// further pass is part of the condition. Its writes are refused, so that it repairs nothing.
	eventually(m.t, "the mirrors equal their sources, and a further pass writes nothing", func() error {
		var errs []error
		for _, s := range m.modelNodes {
			switch {
			case s.foreign != nil || s.mislabelled:
			case s.source && s.node:
				errs = append(errs, m.equal(s.n))
			default:
				errs = append(errs, m.absent(s.n))
			}
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
		further := m.newSyncer(syncer.Options{AllowMassDelete: true})
		further.virtual.inject(request.isWrite, answer(403))
		further.once()
		return unless(len(further.virtual.writes()) == 0, "a further pass tried %q", further.virtual.writes())
	})
	m.checkForeign()
	for _, s := range m.modelNodes {
		if mirror, err := m.mirrors.Get(m.t.Context(), m.nodeName(s.n), metav1.GetOptions{}); err == nil && mirror.UID == s.marked {
			check(m.t, unless(mirror.Labels["theirs"] == "1", "%s lost somebody's label", mirror.Name))
		}
	}
}

// clear keeps the lists short in a long run.
func (m *model) clear() {
	ctx := context.WithoutCancel(m.t.Context())
	for _, s := range m.modelNodes {
		_ = m.sources.Delete(ctx, m.sourceName(s.n), metav1.DeleteOptions{})
		_ = m.nodes.Delete(ctx, m.nodeName(s.n), metav1.DeleteOptions{})
		_ = m.mirrors.Delete(ctx, m.nodeName(s.n), metav1.DeleteOptions{})
	}
}
