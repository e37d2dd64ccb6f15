package ctrlssa

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodekit/nodekit/ssa"
)

// ClientFor returns an ssa.Client for the kind and namespace of obj, as ssa.Migrator and
// ssa.Write take one. reader must have no cache.
func ClientFor(c client.Client, reader client.Reader, obj client.Object) (ssa.Client, error) {
	if c == nil || reader == nil {
		return nil, errors.New("a client and a reader are required")
	}
	kind, err := kindOf(c, obj)
	if err != nil {
		return nil, err
	}
	return resourceClient{c, reader, kind, obj.GetNamespace()}, nil
}

func kindOf(c client.Client, obj client.Object) (schema.GroupVersionKind, error) {
	if v := reflect.ValueOf(obj); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return schema.GroupVersionKind{}, errors.New("the object is nil")
	}
	kind, err := c.GroupVersionKindFor(obj)
	if err != nil {
		return kind, fmt.Errorf("finding the kind of %s: %w", client.ObjectKeyFromObject(obj), err)
	}
	return kind, nil
}

// resourceClient works on unstructured objects, since a Go type drops the fields that it does not know.
type resourceClient struct {
	writer    client.Writer
	reader    client.Reader
	kind      schema.GroupVersionKind
	namespace string
}

var errSubresource = errors.New("subresources are not supported")

func (c resourceClient) object(name string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(c.kind)
	u.SetNamespace(c.namespace)
	u.SetName(name)
	return u
}

func (c resourceClient) Get(
	ctx context.Context, name string, options metav1.GetOptions, subresources ...string,
) (*unstructured.Unstructured, error) {
	if len(subresources) > 0 {
		return nil, errSubresource
	}
	u := c.object(name)
	if err := c.reader.Get(ctx, client.ObjectKeyFromObject(u), u, &client.GetOptions{Raw: &options}); err != nil {
		return nil, err
	}
	return u, nil
}

func (c resourceClient) Patch(
	ctx context.Context, name string, pt types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string,
) (*unstructured.Unstructured, error) {
	if len(subresources) > 0 {
		return nil, errSubresource
	}
	u := c.object(name)
	err := c.writer.Patch(ctx, u, client.RawPatch(pt, data), &client.PatchOptions{
		DryRun: options.DryRun, Force: options.Force, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation,
	})
	if err != nil {
		return nil, err
	}
	return u, nil
}
