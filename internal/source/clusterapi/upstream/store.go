package upstream

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// store answers the few reads that the webhooks and the generator make, for one call of theirs.
// It shows a cluster at rest: no Machine is left over from an earlier upgrade.
type store struct {
	client.Client

	classes      map[client.ObjectKey]*clusterv1.ClusterClass
	clusters     []clusterv1.Cluster
	controlPlane *unstructured.Unstructured
}

func (s *store) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	switch into := into.(type) {
	case *clusterv1.ClusterClass:
		if class := s.classes[key]; class != nil {
			class.DeepCopyInto(into)
			return nil
		}
	case *metav1.PartialObjectMetadata: // the control plane's CRD, for its contract, which bears on no worker
		into.SetLabels(map[string]string{clusterv1.GroupVersion.String(): s.controlPlane.GroupVersionKind().Version})
		return nil
	case *unstructured.Unstructured:
		s.controlPlane.DeepCopyInto(into)
		return nil
	}
	return apierrors.NewNotFound(schema.GroupResource{Resource: fmt.Sprintf("%T", into)}, key.Name)
}

func (s *store) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	if list, isClusters := into.(*clusterv1.ClusterList); isClusters {
		list.Items = s.clusters
	}
	return nil
}

// runningControlPlane returns a control plane that has reached a version.
func runningControlPlane(kind schema.GroupVersionKind, name, version string) *unstructured.Unstructured {
	machines := map[string]any{"apiGroup": "unused", "kind": "Unused", "name": name}
	controlPlane := &unstructured.Unstructured{Object: map[string]any{
		"spec": map[string]any{
			"version":         version,
			"machineTemplate": map[string]any{"spec": map[string]any{"infrastructureRef": machines}},
		},
		"status": map[string]any{"version": version},
	}}
	controlPlane.SetGroupVersionKind(kind)
	controlPlane.SetName(name)
	return controlPlane
}
