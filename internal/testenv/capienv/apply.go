package capienv

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// ClusterYAML is the Cluster c1, without a class, and with a control plane at v1.33.2.
const ClusterYAML = `apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: GenericCluster
metadata: {name: c1}
spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: GenericControlPlane
metadata: {name: c1}
spec: {version: v1.33.2}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: c1}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: GenericCluster, name: c1}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: GenericControlPlane, name: c1}
`

// Apply applies YAML documents in order, as "kubectl apply --server-side --force-conflicts -n namespace" does.
// It creates the namespace if need be, and stops at the first document that is refused.
func (e *Env) Apply(ctx context.Context, namespace, documents string) error {
	err := e.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	for document := range strings.SplitSeq(documents, "\n---\n") {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), object); err != nil {
			return err
		}
		if object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
		if err := e.ApplyObject(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// ApplyObject applies one object by server-side apply, and leaves in it what the server stored.
func (e *Env) ApplyObject(ctx context.Context, object *unstructured.Unstructured) error {
	name := object.GetKind() + " " + object.GetName()
	err := e.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"), client.ForceOwnership)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
