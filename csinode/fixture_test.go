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

// fixture is one node in both clusters. A nil object is absent.
type fixture struct {
	source, last, mirror *storagev1.CSINode
	node                 *corev1.Node
}

// unmirrored returns a source as a kubelet writes it, and its virtual Node.
func unmirrored() *fixture {
	return &fixture{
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

func mirrored(t testing.TB) *fixture {
	f := unmirrored()
	f.sync(t, kubeocean(t))
	return f
}

func observe[T corev1.Node | storagev1.CSINode](object *T, name string) csinode.Observed[T] {
	if object == nil {
		return csinode.Absent[T](name)
	}
	return csinode.Found(object)
}

func (f *fixture) state(id *csinode.Identity) csinode.State {
	state := csinode.State{Node: observe(f.node, name), Mirror: observe(f.mirror, name), LastSource: f.last}
	state.Source = observe(f.source, id.SourceName(state.Node, state.Mirror))
	return state
}

func (f *fixture) plan(id *csinode.Identity) csinode.Plan { return csinode.Diff(id, f.state(id), now) }

// sync applies one plan.
func (f *fixture) sync(t testing.TB, id *csinode.Identity) {
	t.Helper()
	client := &recorder{stored: f.mirror}
	if _, err := csinode.Apply(t.Context(), client, f.plan(id), nil); err != nil {
		t.Fatal(err)
	}
	f.mirror = client.stored
}
