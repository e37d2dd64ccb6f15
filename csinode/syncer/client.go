package syncer

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/csinode"
)

// get reads one object from its server.
func get[T corev1.Node | storagev1.CSINode](
	ctx context.Context, timeout time.Duration, read func(context.Context, string, metav1.GetOptions) (*T, error), name string,
) csinode.Observed[T] {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	object, err := read(ctx, name, metav1.GetOptions{})
	return csinode.ObserveNamed(name, object, err)
}

// timedClient bounds each write. A timeout on the whole client would cut watches too.
type timedClient struct {
	client  csinode.Client
	timeout time.Duration
}

func (c timedClient) Create(ctx context.Context, node *storagev1.CSINode, opts metav1.CreateOptions) (*storagev1.CSINode, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.client.Create(ctx, node, opts)
}

func (c timedClient) Update(ctx context.Context, node *storagev1.CSINode, opts metav1.UpdateOptions) (*storagev1.CSINode, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.client.Update(ctx, node, opts)
}

func (c timedClient) Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.client.Delete(ctx, name, opts)
}

func (s *Syncer) getNode(ctx context.Context, name string) csinode.Observed[corev1.Node] {
	return get(ctx, s.opts.RequestTimeout, s.virtual.CoreV1().Nodes().Get, name)
}

func (s *Syncer) getMirror(ctx context.Context, name string) csinode.Observed[storagev1.CSINode] {
	return get(ctx, s.opts.RequestTimeout, s.virtual.StorageV1().CSINodes().Get, name)
}
