package karpenter_test

import (
	"fmt"
	"testing"

	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/nodepool"
	"github.com/nodekit/nodekit/internal/source"
)

func TestSizeOfANewNode(t *testing.T) {
	const types = `instanceTypes:
- {name: m6i.large, capacity: {cpu: 2, memory: 8Gi, pods: 29}}
- {name: i4g.large, capacity: {cpu: 2, memory: 16Gi, pods: 29}, labels: {karpenter.k8s.aws/instance-local-nvme: "468"}}`
	class := func(pairs ...string) string { return edit(nodeClass, pairs...) }
	bottlerocket := []string{"al2023@", "bottlerocket@"}
	for name, tt := range map[string]struct {
		arch, class string
		// want has the memory and the disk for pods in MiB, and the pod slots.
		want string
	}{
		"no class":          {"amd64", "", "6903 0 29"},
		"the volume":        {"amd64", nodeClass, "6903 91136 29"},
		"no volume":         {"amd64", class("/dev/xvda", "/dev/xvdc"), "6903 17408 29"},
		"the root volume":   {"amd64", class("/dev/xvdb", "/dev/xvdb, rootVolume: true, ebs: {volumeSize: 10Gi}"), "6903 8192 29"},
		"reserved disk":     {"amd64", class("#class", "kubelet: {kubeReserved: {ephemeral-storage: 3Gi}, evictionHard: {nodefs.available: 20%}}"), "6903 78848 29"},
		"maxPods":           {"amd64", class("#class", "kubelet: {maxPods: 110}"), "6903 91136 110"},
		"podsPerCore":       {"amd64", class("#class", "kubelet: {podsPerCore: 2}"), "6903 91136 4"},
		"Bottlerocket":      {"amd64", class(append(bottlerocket, "#class", "kubelet: {maxPods: 110, podsPerCore: 2}")...), "6012 17408 110"},
		"Windows":           {"amd64", class("al2023@v20260101", "windows2022@latest"), "6012 45056 110"},
		"instance store":    {"arm64", class("#class", "instanceStorePolicy: RAID0"), "14422 400663 29"},
		"no instance store": {"amd64", class("#class", "instanceStorePolicy: RAID0"), "6903 91136 29"},
	} {
		t.Run(name, func(t *testing.T) {
			catalog, err := instancetype.Read("types.yaml", parse(t, types))
			if err != nil {
				t.Fatal(err)
			}
			documents := parse(t, edit(nodePool, "amd64", tt.arch)+tt.class)
			fleet, err := source.Load(nodepool.Input{Options: nodepool.Options{InstanceTypes: catalog}, Documents: documents})
			if err != nil {
				t.Fatal(err)
			}
			size := fleet.Pools[0].Node.Allocatable
			if got := fmt.Sprint(size.Memory().Value()>>20, size.StorageEphemeral().Value()>>20, size.Pods().Value()); got != tt.want {
				t.Errorf("want %s, got %s", tt.want, got)
			}
		})
	}
}

func parse(t *testing.T, text string) []*manifest.Document {
	t.Helper()
	documents, err := manifest.Parse("input.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return documents
}
