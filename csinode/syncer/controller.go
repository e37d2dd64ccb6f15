package syncer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodekit/nodekit/csinode"
)

// controller is the part of a Syncer that lives while Start runs.
type controller struct {
	*Syncer
	view      *view
	watchers  []*watcher
	hasSynced []cache.InformerSynced
	synced    atomic.Bool
	retries   *retries
	queue     workqueue.TypedRateLimitingInterface[string] // of virtual Node names
}

// Start keeps the mirrors in step until ctx ends, and then returns nil. It reacts
// to the source, the virtual Node and the mirror. It writes nothing before it has
// read all three in full, and keeps retrying while a cluster is unreachable: see
// [Syncer.Ready]. A replacement under way is finished before Start returns.
//
// Start can be called once.
func (s *Syncer) Start(ctx context.Context) error {
	if s.started.Swap(true) {
		return errors.New("the syncer was already started")
	}
	c := &controller{Syncer: s, retries: newRetries()}
	c.queue = c.retries.queue()
	var running sync.WaitGroup
	defer running.Wait()
	defer c.queue.ShutDown()
	if err := c.subscribe(ctx); err != nil {
		return err
	}
	s.controller.Store(c)
	defer s.controller.Store(nil)

	for _, w := range c.watchers {
		running.Go(func() { w.informer.RunWithContext(ctx) })
	}
	if !c.waitForCaches(ctx) {
		return nil
	}
	for _, name := range s.initialOrder(ctx, c.view) {
		c.queue.Add(name)
	}
	c.synced.Store(true)
	s.log.InfoContext(ctx, "Mirroring CSINodes", "nodes", c.view.count().nodes, "workers", s.opts.Workers)
	for _, err := range s.unmirrorable(c.view) {
		c.warnUnmirrorable(ctx, err)
	}
	for range s.opts.Workers {
		running.Go(func() {
			for c.processNextItem(ctx) {
			}
		})
	}

	resync := time.NewTicker(s.opts.Resync)
	defer resync.Stop()
	for {
		select {
		case <-resync.C:
			c.enqueueAll()
		case <-ctx.Done():
			return nil
		}
	}
}

// waitForCaches is cache.WaitForCacheSync without its pauses of 100 ms.
func (c *controller) waitForCaches(ctx context.Context) bool {
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(c.hasSynced, func(hasSynced cache.InformerSynced) bool { return !hasSynced() }), nil
	}) == nil
}

// subscribe makes the informers. An event only queues a name, so a late event does no harm.
func (c *controller) subscribe(ctx context.Context) error {
	c.view = &view{id: c.id, watched: true}
	var errs []error
	addInformer := func(r resource, predicate func(before, after any) bool, changed func(name string)) cache.Indexer {
		// An object that was created and deleted while a watch was down causes no event,
		// yet a worker may have read it from the server. So a relist queues every name.
		w, err := newWatcher(r, c.log, c.enqueueAll)
		hasSynced, subscribeErr := w.onChange(predicate, changed)
		errs = append(errs, err, subscribeErr)
		c.watchers, c.hasSynced = append(c.watchers, w), append(c.hasSynced, hasSynced)
		return w.informer.GetIndexer()
	}
	sources, nodes, mirrors := c.resources()
	c.view.sources = addInformer(sources, versionChanged, func(source string) {
		c.view.changed.Store(true)
		for _, name := range c.view.nodesOf(source) {
			c.queue.Add(name)
		}
		if _, exists, _ := c.view.sources.GetByKey(source); exists {
			c.warnUnmirrorable(ctx, c.id.CheckSourceName(source))
		}
	})
	c.view.nodes = addInformer(nodes, nodeChanged, func(name string) {
		c.view.changed.Store(true)
		c.queue.Add(name)
	})
	c.view.mirrors = addInformer(mirrors, versionChanged, c.queue.Add)
	return errors.Join(errs...)
}

func versionChanged(before, after any) bool {
	// A relist sends an update for unchanged objects too. Fake clients leave the version empty.
	a, b := before.(metav1.Object), after.(metav1.Object)
	return b.GetResourceVersion() == "" || a.GetResourceVersion() != b.GetResourceVersion() || a.GetUID() != b.GetUID()
}

// nodeChanged ignores status updates.
func nodeChanged(before, after any) bool {
	a, b := before.(*corev1.Node), after.(*corev1.Node)
	return a.UID != b.UID || !maps.Equal(a.Labels, b.Labels)
}

func (c *controller) warnUnmirrorable(ctx context.Context, err error) {
	if err != nil {
		c.log.WarnContext(ctx, "Source cannot be mirrored", "cluster", "physical", "err", err)
	}
}

func (c *controller) enqueueAll() {
	if c.synced.Load() {
		for _, name := range c.view.names(c.mirrors.names()) {
			c.queue.Add(name)
		}
	}
}

func (c *controller) processNextItem(ctx context.Context) bool {
	name, stopped := c.queue.Get()
	if stopped {
		return false
	}
	defer c.queue.Done(name)
	if ctx.Err() != nil {
		return false
	}
	switch result := c.sync(ctx, c.view, name); {
	case result.Err == nil || waitsForEvent(result.Plan):
		c.queue.Forget(name)
	case errors.Is(result.Err, errDelayed):
		c.queue.AddAfter(name, c.opts.DeleteDelay)
	default:
		c.retry(name, result.Err)
	}
	return true
}

func (c *controller) retry(name string, err error) {
	c.retries.failed(name, err)
	c.queue.AddRateLimited(name)
}

// initialOrder returns the names for a first pass. The mirrors that lack a driver come
// first and postpone all replacements: an earlier process may have died in one.
func (s *Syncer) initialOrder(ctx context.Context, v *view) []string {
	var urgent, rest []string
	for _, name := range v.names(s.mirrors.names()) {
		state := v.state(name)
		if mirror, _ := state.Mirror.Get(); mirror != nil && s.gate.Expect(csinode.Diff(s.id, state, time.Time{})) {
			urgent = append(urgent, name)
			// The gate now waits for this name, so keep it in the state store even if its objects are deleted.
			_ = s.mirrors.with(context.WithoutCancel(ctx), name, func(m *mirrorState) { m.cacheStale = true })
		} else {
			rest = append(rest, name)
		}
	}
	return append(urgent, rest...)
}
