package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/nodekit/nodekit/internal/testenv"
)

// One server plays both clusters: the source and its mirror have different names.
func TestAStandbyIsReadyAndTakesOver(t *testing.T) {
	cluster := testenv.Start(t, testenv.Options{})
	client := kubernetes.NewForConfigOrDie(cluster.Config)
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	source := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "worker-1"}}
	if _, err := client.StorageV1().CSINodes().Create(ctx, source, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "vnode-worker-1", Labels: map[string]string{
		"kubeocean.io/managed-by": "kubeocean", "kubeocean.io/cluster-binding": "prod",
		"kubeocean.io/physical-cluster-id": "c1", "kubeocean.io/physical-node-name": "worker-1",
	}}}
	if _, err := client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}

	leases := client.CoordinationV1().Leases("default")
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "embed-syncer"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("another replica"), LeaseDurationSeconds: new(int32(3600))},
	}
	if _, err := leases.Create(ctx, lease, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}

	probes, metrics := freeAddress(t), freeAddress(t)
	ended := make(chan error, 1)
	go func() {
		defer stop()
		ended <- run(ctx, []string{cluster.Kubeconfig, cluster.Kubeconfig, "c1", "prod"}, probes, metrics)
	}()
	await := func(url, want string) {
		t.Helper()
		var page string
		if err := wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) {
			page = fetch(url)
			return strings.Contains(page, want), nil
		}); err != nil {
			t.Fatalf("%s lacks %q (the program ended with %v):\n%s", url, want, <-ended, page)
		}
	}
	await(probes+"/readyz", "200 OK")
	await(metrics+"/metrics", "nodekit_csinode_leader 0")
	if _, err := client.StorageV1().CSINodes().Get(ctx, node.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("a standby wrote the mirror (error: %v)", err)
	}

	if err := leases.Delete(ctx, lease.Name, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	await(metrics+"/metrics", `nodekit_csinode_steps_total{action="create"} 1`)
	await(metrics+"/metrics", "nodekit_csinode_leader 1")
	await(probes+"/readyz", "200 OK")
	if _, err := client.StorageV1().CSINodes().Get(ctx, node.Name, metav1.GetOptions{}); err != nil {
		t.Error(err)
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

// freeAddress is needed because a manager does not say which ports it was given.
func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	return listener.Addr().String()
}

// fetch returns a page after its status, or an error's text.
func fetch(url string) string {
	response, err := http.Get("http://" + url)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return response.Status + "\n" + string(body)
}
