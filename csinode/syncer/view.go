package syncer

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/nodekit/nodekit/csinode"
)

// view is a copy of both clusters that was once complete, and may be stale.
type view struct {
	id                      *csinode.Identity
	sources, nodes, mirrors cache.Indexer
	// watched says that informers keep the view fresh.
	watched bool

	changed     atomic.Bool // since the sources were counted
	mu          sync.Mutex
	sourceCount *sourceCount
}

const bySource = "source"

func nodeIndexers(id *csinode.Identity) cache.Indexers {
	return cache.Indexers{bySource: func(object any) ([]string, error) {
		if name := id.SourceName(csinode.Found(object.(*corev1.Node)), csinode.Observed[storagev1.CSINode]{}); name != "" {
			return []string{name}, nil
		}
		return nil, nil
	}}
}

// snapshot lists both clusters.
func (s *Syncer) snapshot(ctx context.Context) (*view, error) {
	var err error
	load := func(r resource) cache.Indexer {
		if err != nil {
			return nil
		}
		list, listErr := r.list(ctx)
		if err = listErr; err != nil {
			return nil
		}
		store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, r.indexers)
		for _, item := range list.Items {
			if err = store.Add(item); err != nil {
				return nil
			}
		}
		return store
	}
	sources, nodes, mirrors := s.resources()
	v := &view{id: s.id, sources: load(sources), nodes: load(nodes), mirrors: load(mirrors)}
	if err != nil {
		return nil, err
	}
	return v, nil
}

func lookup[T corev1.Node | storagev1.CSINode](store cache.Store, name string) csinode.Observed[T] {
	object, exists, err := store.GetByKey(name)
	if err == nil && !exists {
		return csinode.Absent[T](name)
	}
	typed, _ := object.(*T)
	return csinode.Observe(typed, err)
}

func (v *view) state(name string) csinode.State {
	state := csinode.State{Node: lookup[corev1.Node](v.nodes, name), Mirror: lookup[storagev1.CSINode](v.mirrors, name)}
	state.Source = lookup[storagev1.CSINode](v.sources, v.id.SourceName(state.Node, state.Mirror))
	return state
}

// names returns extra and the name of every virtual Node and CSINode, sorted.
func (v *view) names(extra []string) []string {
	names := slices.Concat(v.nodes.ListKeys(), v.mirrors.ListKeys(), extra)
	slices.Sort(names)
	return slices.Compact(names)
}

// nodesOf returns the names of the virtual Nodes that refer to a source.
func (v *view) nodesOf(source string) []string {
	names, _ := v.nodes.IndexKeys(bySource, source) // fails only for an unknown index
	return names
}

// count caches its result until a Node or a source changes, since every held deletion calls it.
func (v *view) count() sourceCount {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed.Swap(false) || v.sourceCount == nil {
		v.sourceCount = &sourceCount{}
		for _, name := range v.nodes.ListIndexFuncValues(bySource) {
			n := len(v.nodesOf(name))
			v.sourceCount.nodes += n
			source, _ := lookup[storagev1.CSINode](v.sources, name).Get()
			if source == nil || source.DeletionTimestamp != nil {
				v.sourceCount.missing += n
			}
		}
	}
	return *v.sourceCount
}
