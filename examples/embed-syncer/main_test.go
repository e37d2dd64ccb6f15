package main

import (
	"bufio"
	"context"
	"io"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/nodekit/nodekit/internal/testenv"
)

// One server plays both clusters: the source and its mirror have different names.
func TestRun(t *testing.T) {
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

	printed, out := io.Pipe()
	go func() {
		out.CloseWithError(run(ctx, []string{cluster.Kubeconfig, cluster.Kubeconfig, "c1", "prod"}, out))
	}()
	lines := bufio.NewReader(printed)
	if line, err := lines.ReadString('\n'); line != "create vnode-worker-1: mirror worker-1\n" {
		t.Fatalf("printed %q, error %v", line, err)
	}
	if _, err := client.StorageV1().CSINodes().Get(ctx, node.Name, metav1.GetOptions{}); err != nil {
		t.Error(err)
	}
	stop()
	if rest, err := io.ReadAll(lines); len(rest) > 0 || err != nil {
		t.Errorf("after being stopped it printed %q, error %v", rest, err)
	}
}
