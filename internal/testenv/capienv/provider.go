package capienv

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	providerVersion     = "v1beta2"
	infrastructureGroup = "infrastructure.cluster.x-k8s.io"
	provisioned         = `{"status":{"initialization":{"provisioned":true}}}`
)

var (
	genericCluster      = schema.GroupKind{Group: infrastructureGroup, Kind: "GenericCluster"}
	genericMachine      = schema.GroupKind{Group: infrastructureGroup, Kind: "GenericMachine"}
	genericControlPlane = schema.GroupKind{Group: "controlplane.cluster.x-k8s.io", Kind: "GenericControlPlane"}
	kubeadmConfig       = schema.GroupKind{Group: "bootstrap.cluster.x-k8s.io", Kind: "KubeadmConfig"}
)

// provider stands in for the infrastructure, control plane and bootstrap providers.
// Everything is ready at once.
type provider struct {
	client     client.Client
	kubeconfig []byte
	editNode   func(*unstructured.Unstructured, *corev1.Node)
}

func (p provider) setUp(manager ctrl.Manager) error {
	for kind, provision := range map[schema.GroupKind]func(context.Context, *unstructured.Unstructured) error{
		genericCluster:      p.cluster,
		genericControlPlane: p.controlPlane,
		genericMachine:      p.machine,
		kubeadmConfig:       p.bootstrap,
	} {
		empty := &unstructured.Unstructured{}
		empty.SetGroupVersionKind(kind.WithVersion(providerVersion))
		reconciler := reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
			object := empty.DeepCopy()
			if err := p.client.Get(ctx, request.NamespacedName, object); err != nil {
				return ctrl.Result{}, client.IgnoreNotFound(err)
			}
			_, initialized, _ := unstructured.NestedMap(object.Object, "status", "initialization")
			if object.GetDeletionTimestamp() != nil || initialized && kind != genericControlPlane {
				return ctrl.Result{}, nil
			}
			return ctrl.Result{}, client.IgnoreNotFound(provision(ctx, object))
		})
		if err := ctrl.NewControllerManagedBy(manager).For(empty).WithOptions(concurrently).Complete(reconciler); err != nil {
			return err
		}
	}
	return nil
}

// cluster writes a kubeconfig that points back at the management cluster.
func (p provider) cluster(ctx context.Context, object *unstructured.Unstructured) error {
	name := object.GetLabels()[clusterv1.ClusterNameLabel]
	if name == "" {
		return nil // no Cluster has claimed it yet
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: object.GetNamespace(),
			Name:      name + "-kubeconfig",
			Labels:    map[string]string{clusterv1.ClusterNameLabel: name},
		},
		Data: map[string][]byte{"value": p.kubeconfig},
	}
	if err := p.client.Create(ctx, secret); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return p.client.Status().Patch(ctx, object, mergePatch(provisioned))
}

func (p provider) controlPlane(ctx context.Context, object *unstructured.Unstructured) error {
	wanted, _, _ := unstructured.NestedString(object.Object, "spec", "version")
	running, found, _ := unstructured.NestedString(object.Object, "status", "version")
	if found && running == wanted {
		return nil
	}
	// With neither externalManagedControlPlane nor control plane Machines, drains are skipped.
	const status = `{"status":{"version":%q,"externalManagedControlPlane":true,"initialization":{"controlPlaneInitialized":true}}}`
	return p.client.Status().Patch(ctx, object, mergePatch(fmt.Sprintf(status, wanted)))
}

func (p provider) bootstrap(ctx context.Context, object *unstructured.Unstructured) error {
	const status = `{"status":{"dataSecretName":%q,"initialization":{"dataSecretCreated":true}}}`
	return p.client.Status().Patch(ctx, object, mergePatch(fmt.Sprintf(status, object.GetName())))
}

// machine creates a ready Node, and gives the machine its provider ID.
func (p provider) machine(ctx context.Context, object *unstructured.Unstructured) error {
	name := object.GetNamespace() + "." + object.GetName()
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Spec:       corev1.NodeSpec{ProviderID: "generic://" + name},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionTrue},
			{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse},
			{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse},
			{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse},
		}},
	}
	if p.editNode != nil {
		p.editNode(object, node)
	}
	if err := p.client.Create(ctx, node); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	if err := p.client.Patch(ctx, object, mergePatch(fmt.Sprintf(`{"spec":{"providerID":%q}}`, node.Spec.ProviderID))); err != nil {
		return err
	}
	return p.client.Status().Patch(ctx, object, mergePatch(provisioned))
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}
