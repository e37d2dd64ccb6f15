package syncer

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const pageSize = 500

// resource is one of the three collections that a Syncer reads. None is
// filtered by label, or an object that lost a label would look deleted.
type resource struct {
	cluster, plural string
	example         runtime.Object
	indexers        cache.Indexers
	page            func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch           func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func newResource[L runtime.Object](
	cluster, plural string, example runtime.Object, client listWatcher[L], timeout time.Duration,
) resource {
	return resource{
		cluster: cluster, plural: plural, example: example,
		watch: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			return openWatch(ctx, timeout, client.Watch, opts)
		},
		page: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			return client.List(ctx, opts)
		},
	}
}

// openWatch fails unless the server starts the watch in time. After timeouts and
// dropped connections client-go returns an empty watch and no error, so an informer
// would go on asking an unreachable cluster for ever, and look healthy.
func openWatch(
	ctx context.Context, timeout time.Duration, open cache.WatchFuncWithContext, opts metav1.ListOptions,
) (watch.Interface, error) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(timeout, cancel)
	events, err := open(ctx, opts)
	switch {
	case !timer.Stop():
		err = fmt.Errorf("no answer within %v", timeout)
	case err == nil && reflect.TypeOf(events) == reflect.TypeOf(watch.NewEmptyWatch()):
		err = errors.New("the connection was dropped or timed out")
	case err == nil:
		return cancellingWatch{events, cancel}, nil
	}
	if events != nil {
		events.Stop()
	}
	cancel()
	return nil, err
}

// cancellingWatch releases its request's context when it is stopped.
type cancellingWatch struct {
	watch.Interface
	cancel context.CancelFunc
}

func (w cancellingWatch) Stop() {
	w.Interface.Stop()
	w.cancel()
}

func (s *Syncer) resources() (sources, nodes, mirrors resource) {
	timeout := s.opts.RequestTimeout
	sources = newResource("physical", "CSINodes", &storagev1.CSINode{}, s.physical.StorageV1().CSINodes(), timeout)
	nodes = newResource("virtual", "Nodes", &corev1.Node{}, s.virtual.CoreV1().Nodes(), timeout)
	nodes.indexers = nodeIndexers(s.id)
	mirrors = newResource("virtual", "CSINodes", &storagev1.CSINode{}, s.virtual.StorageV1().CSINodes(), timeout)
	return sources, nodes, mirrors
}

func (r resource) wrapError(verb string, err error) error {
	return fmt.Errorf("%s cluster: %s %s: %w", r.cluster, verb, r.plural, err)
}

// list returns the whole collection or an error. Unlike an informer's own first
// list it is a consistent read, and holds only one page of untrimmed objects.
func (r resource) list(ctx context.Context) (*metainternal.List, error) {
	all := &metainternal.List{}
	for opts := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := r.page(ctx, opts)
		if err != nil {
			return nil, r.wrapError("listing", err)
		}
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			trim(item)
			all.Items = append(all.Items, item)
			return nil
		})
		if err != nil {
			return nil, r.wrapError("listing", err)
		}
		listMeta := page.(metav1.ListInterface)
		all.ResourceVersion = listMeta.GetResourceVersion()
		opts.Continue = listMeta.GetContinue()
		if opts.Continue == "" {
			return all, nil
		}
	}
}

// trim drops the fields that Diff does not read, to save memory.
// The server keeps its managedFields when an update has none.
func trim(object any) {
	switch o := object.(type) {
	case *corev1.Node:
		*o = corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: o.Name, UID: o.UID, ResourceVersion: o.ResourceVersion, Labels: o.Labels}}
	case *storagev1.CSINode:
		o.ManagedFields = nil
	}
}
