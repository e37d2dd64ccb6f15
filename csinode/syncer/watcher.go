package syncer

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// watcher is an informer that reports whether its list and watch still work. A plain one
// stays "synced" for ever, and retries a refused connection without an error.
type watcher struct {
	resource resource
	informer cache.SharedIndexInformer
	log      *slog.Logger
	onList   func()

	mu  sync.Mutex
	err error
}

var errNoAnswerYet = errors.New("no answer yet")

func newWatcher(r resource, log *slog.Logger, onList func()) (*watcher, error) {
	w := &watcher{resource: r, log: log, onList: onList, err: r.wrapError("watching", errNoAnswerYet)}
	lw := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}, w)
	w.informer = cache.NewSharedIndexInformerWithOptions(lw, r.example, cache.SharedIndexInformerOptions{Indexers: r.indexers})
	return w, errors.Join(
		w.informer.SetTransform(func(object any) (any, error) {
			trim(object)
			return object, nil
		}),
		// list and watch have logged the error, with the cluster's name.
		w.informer.SetWatchErrorHandlerWithContext(func(context.Context, *cache.Reflector, error) {}),
	)
}

// IsWatchListSemanticsUnSupported makes the informer fill its cache through list.
func (*watcher) IsWatchListSemanticsUnSupported() bool { return true }

func (w *watcher) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	list, err := w.resource.list(ctx)
	if err != nil {
		w.setHealth(ctx, err)
		return nil, err
	}
	w.onList()
	return list, nil
}

func (w *watcher) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	events, err := w.resource.watch(ctx, opts)
	if err == nil {
		w.setHealth(ctx, nil)
	} else if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) { // these only call for a new list
		w.setHealth(ctx, w.resource.wrapError("watching", err))
	}
	return events, err
}

func (w *watcher) setHealth(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	w.mu.Lock()
	previous := w.err
	w.err = err
	w.mu.Unlock()
	if err != nil {
		w.log.ErrorContext(ctx, "Cannot read a cluster", "cluster", w.resource.cluster, "resource", w.resource.plural, "err", err)
	} else if previous != nil && !errors.Is(previous, errNoAnswerYet) {
		w.log.InfoContext(ctx, "Reading the cluster again", "cluster", w.resource.cluster, "resource", w.resource.plural)
	}
}

func (w *watcher) health() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// onChange calls f for each object that is added or deleted after the first list,
// and for each update that passes the predicate. It returns the handler's HasSynced.
func (w *watcher) onChange(predicate func(before, after any) bool, f func(name string)) (cache.InformerSynced, error) {
	notify := func(object any) {
		// This unwraps the tombstone of a deletion that the watch missed.
		if name, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object); err == nil {
			f(name)
		}
	}
	registration, err := w.informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, initial bool) {
			if !initial {
				notify(object)
			}
		},
		UpdateFunc: func(before, after any) {
			if predicate(before, after) {
				notify(after)
			}
		},
		DeleteFunc: notify,
	})
	if err != nil {
		return nil, err
	}
	return registration.HasSynced, nil
}
