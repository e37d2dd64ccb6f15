package csinode_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekit/nodekit/csinode"
)

const (
	name        = "vnode-c1-worker-1"
	managedBy   = "kubeocean.io/managed-by"
	bindingKey  = "kubeocean.io/cluster-binding"
	clusterKey  = "kubeocean.io/physical-cluster-id"
	nodeNameKey = "kubeocean.io/physical-node-name"
)

var now = time.Date(2026, 3, 1, 13, 0, 0, 0, time.FixedZone("CET", 3600))

func kubeocean(t testing.TB) *csinode.Identity {
	t.Helper()
	id, errs := csinode.Kubeocean("c1", "binding-1")
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	return id
}

func driver(name, nodeID string, count int32, keys ...string) storagev1.CSINodeDriver {
	return storagev1.CSINodeDriver{Name: name, NodeID: nodeID, TopologyKeys: keys, Allocatable: &storagev1.VolumeNodeResources{Count: &count}}
}

// world is one node in both clusters. A nil object is absent.
type world struct {
	source, last, mirror *storagev1.CSINode
	node                 *corev1.Node
}

// unmirrored returns a source as a kubelet writes it, and its virtual Node.
func unmirrored() *world {
	return &world{
		source: &storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{
				Name: "worker-1", UID: "source-uid", ResourceVersion: "7",
				Labels:          map[string]string{"rack": "r1", "example.com/tier": "gold"},
				Annotations:     map[string]string{corev1.MigratedPluginsAnnotationKey: "kubernetes.io/aws-ebs"},
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: "worker-1", UID: "aaa"}},
				Finalizers:      []string{"example.com/physical"},
			},
			Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
				driver("disk.example", "i-1", 64, "example.com/region", "example.com/zone"),
				{Name: "nfs.example", NodeID: "worker-1"},
			}},
		},
		node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			managedBy: "kubeocean", bindingKey: "binding-1", clusterKey: "c1", nodeNameKey: "worker-1",
			"example.com/region": "r", "example.com/zone": "",
		}}},
	}
}

func mirrored(t testing.TB) *world {
	w := unmirrored()
	w.sync(t, kubeocean(t))
	return w
}

func observe[T corev1.Node | storagev1.CSINode](object *T, name string) csinode.Observed[T] {
	if object == nil {
		return csinode.Absent[T](name)
	}
	return csinode.Found(object)
}

func (w *world) state(id *csinode.Identity) csinode.State {
	state := csinode.State{Node: observe(w.node, name), Mirror: observe(w.mirror, name), LastSource: w.last}
	state.Source = observe(w.source, id.SourceName(state.Node, state.Mirror))
	return state
}

func (w *world) plan(id *csinode.Identity) csinode.Plan { return csinode.Diff(id, w.state(id), now) }

// sync applies one plan.
func (w *world) sync(t testing.TB, id *csinode.Identity) {
	t.Helper()
	client := &recorder{stored: w.mirror}
	if _, err := csinode.Apply(t.Context(), client, w.plan(id), nil); err != nil {
		t.Fatal(err)
	}
	w.mirror = client.stored
}
